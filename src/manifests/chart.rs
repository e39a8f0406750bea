//! The generated files of the Helm chart. Its templates are the same whatever the kinds: they read
//! those from `files/`, so nothing that an author wrote is ever run as a template.

use serde_json::{Value, json};

use super::{
    alerts, dashboard,
    files::{Files, NOTICE, yaml_file},
    install::Install,
    values_schema,
};
use crate::{
    diagnostic::{Context, Result},
    formats::{json::to_json, yaml},
    project::{Project, templates},
};

/// The values of a fresh chart, whatever the author has made of theirs.
pub fn default_values(project: &Project) -> Result<Value> {
    let template = "project/chart/values.yaml.tera";
    yaml::parse_template(&templates::render(template, &project.variables())?)
}

pub fn files(project: &Project, install: &Install) -> Result<Files> {
    let config = &project.config;
    let folder = config.chart_folder();
    let mut files = Files::new();
    let mut add = |path: &str, text| files.insert(format!("{folder}/{path}"), text);

    for (path, text) in templates::render_folder("chart", &project.variables())? {
        add(path, format!("{{{{- /* {NOTICE} */ -}}}}\n{text}"));
    }
    for crd in &install.crds {
        add(
            &format!("files/crds/{}", crd.file_name()),
            yaml_file(std::slice::from_ref(&crd.definition))?,
        );
    }
    let defaults = default_values(project)?;
    let extension = format!("{folder}/values.extra.schema.json");
    let extra = project.staged.read(&extension)?;
    let extra = serde_json::from_str(extra.as_deref().unwrap_or("{}"));
    let cure =
        "make it a JSON object, as in {\"properties\": {\"myValue\": {\"type\": \"string\"}}}";
    let extra = extra.context_and_cure(format!("cannot read {extension}"), cure)?;
    add(
        "values.schema.json",
        to_json(&values_schema::of(&defaults, &install.flags, extra))?,
    );
    add(
        "files/dashboard.json",
        to_json(&dashboard::of(&config.name))?,
    );
    add("files/alerts.yaml", yaml_file(&[alerts::of(&config.name)])?);

    let mut data = json!(install);
    data["crds"] = install.crds.iter().map(|crd| crd.name()).collect();
    data["defaults"] = defaults;
    add("files/bundle.yaml", yaml_file(&[data])?);
    Ok(files)
}
