//! The files of one kind.

use serde_json::{Value, json};

use super::{
    Request,
    built_in::BuiltIn,
    expected,
    layout::Layout,
    request::{Resolved, Types},
    version,
};
use crate::{
    diagnostic::{Context, Result},
    formats::yaml,
    model::{
        config::{Api, Template},
        description::Description,
    },
    project::{Project, templates},
    rust::source::{self, Registration},
};

const DEFAULT_IMAGE: &str = "nginx:1.22";
const DEFAULT_PORT: u16 = 80;

/// Whether the updated description is surely what the code would give.
#[derive(PartialEq)]
pub enum Prediction {
    Exact,
    /// The new code builds on the author's, which may have changed since it was scaffolded.
    Approximate,
}

/// Scaffolds a kind, and adds to `description` what the new code would describe.
pub fn add(
    project: &mut Project,
    description: &mut Description,
    request: Request,
) -> Result<Prediction> {
    let resolved = request.resolve(&project.config, project.replaces_scaffolds)?;
    let Resolved { api, index, .. } = &resolved;
    let layout = Layout::of(&project.config, api, *index)?;
    let variables = variables(project, api, &layout)?;
    let crate_name = project.config.name.crate_name();

    if let Types::CopyOf(previous) = resolved.types {
        version::copy(project, description, previous, api, &layout)?;
    }
    if let Types::Fresh = resolved.types {
        write_module(project, &layout.types, "api/types.rs.tera", &variables)?;
        let sample = templates::render("api/sample.yaml.tera", &variables)?;
        project.scaffold(&layout.sample, &sample)?;
        let type_path = layout.type_path(api);
        expected::add_crd(
            description,
            format!("{crate_name}::{type_path}"),
            &variables,
        )?;
        source::register(
            &mut project.staged,
            &crate_name,
            &Registration::Crd(type_path),
        )?;
    }
    if resolved.writes_controller {
        add_controller(project, description, api, &layout)?;
    }

    project.set_api(api, *index)?;
    Ok(match (index, &resolved.types) {
        (None, Types::Fresh | Types::Existing) => Prediction::Exact,
        _ => Prediction::Approximate,
    })
}

pub(super) fn add_controller(
    project: &mut Project,
    description: &mut Description,
    api: &Api,
    layout: &Layout,
) -> Result<()> {
    let api = &api.as_controller();
    let variables = &variables(project, api, layout)?;
    write_module(
        project,
        &layout.controller,
        controller_template(api),
        variables,
    )?;
    // The test reads conditions of a shape that only the scaffolded types are sure to have.
    if api.resource && !api.imported {
        project.scaffold(
            &layout.test,
            &templates::render("api/test.rs.tera", variables)?,
        )?;
    }
    expected::add_controller(description, api);
    let registration = Registration::Controller(layout.controller.join("::"));
    source::register(
        &mut project.staged,
        &project.config.name.crate_name(),
        &registration,
    )
}

pub(super) fn controller_template(api: &Api) -> &'static str {
    match api.template {
        Template::Workload => "api/workload_controller.rs.tera",
        Template::Blank => "api/blank_controller.rs.tera",
    }
}

pub(super) fn write_module(
    project: &mut Project,
    path: &[String],
    template: &str,
    variables: &Value,
) -> Result<()> {
    source::declare_modules(&mut project.staged, path)?;
    let file = source::module_file(&project.staged, path)?;
    project.scaffold(&file, &templates::render(template, variables)?)
}

pub(super) fn variables(project: &Project, api: &Api, layout: &Layout) -> Result<Value> {
    let built_in = BuiltIn::find(Some(&api.group), &api.kind).filter(|_| !api.has_types());
    let image = api.image.as_deref().unwrap_or(DEFAULT_IMAGE);
    let conditions = templates::raw("api/conditions.schema.json")?;
    let conditions: Value = serde_json::from_str(conditions).or_bug()?;
    let project_variables = project.variables();
    // Two kinds of one name would otherwise conflict over their samples' children.
    let sample_name = layout.name.replace('_', "");
    Ok(json!({
        "name": project_variables["name"],
        "crate_name": project_variables["crate_name"],
        "requires_spec": project.workloads_require_spec()?,
        "group": api.group,
        "version": api.version,
        "kind": api.kind,
        "kind_yaml": yaml::scalar(&api.kind)?,
        "plural": api.plural,
        "namespaced": api.namespaced,
        "workload": api.template == Template::Workload,
        "image": image,
        "image_yaml": yaml::scalar(image)?,
        "port": api.image_container_port.unwrap_or(DEFAULT_PORT),
        "returns_status": api.resource && !api.imported,
        "imported": api.imported,
        "spec": null,
        "has_pods": false,
        "type_name": built_in.as_ref().map_or(api.kind.type_name(), |built_in| built_in.kind.to_owned()),
        "module": layout.types.join("::"),
        "type_module": built_in.map_or(format!("crate::{}", layout.types.join("::")), |built_in| built_in.module_path()),
        "domain": project.config.domain,
        "sample_path": layout.sample,
        "sample_name": format!("{sample_name}-sample"),
        "conditions_schema": conditions.to_string(),
    }))
}
