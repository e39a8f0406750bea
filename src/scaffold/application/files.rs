//! Puts the kind, its code, its sample and its tests into the project.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{code, operator::Operator, options::Options, prediction, report::Report};
use crate::{
    diagnostic::{Error, Result},
    formats::{json::text, yaml},
    model::{
        config::{Api, Template},
        description::Description,
    },
    project::{Project, templates},
    rust::source::{self, Registration},
    scaffold::{
        Prediction, Request,
        api::variables,
        layout::Layout,
        request::{Resolved, Types},
    },
};

pub fn add(
    project: &mut Project,
    description: &mut Description,
    request: Request,
    options: &Options,
    report: &mut Report,
) -> Result<Prediction> {
    let request = Request {
        template: Some(Template::Blank),
        ..request
    };
    let Resolved {
        api, index, types, ..
    } = request.resolve(&project.config, project.replaces_scaffolds)?;
    if !matches!(types, Types::Fresh) {
        return Err(Error::new(
            "a new version of a kind starts as a copy of the last, and not from manifests",
            "drop --from-manifests, or choose another --kind",
        ));
    }
    let layout = Layout::of(&project.config, &api, index)?;
    project.set_api(&api, index)?;
    let operator = Operator::design(project, description, &api.group, options, report)?;

    let mut variables = variables(project, &api, &layout)?;
    variables["has_pods"] = true.into();
    let code = code::write(&operator, &api.kind.type_name(), &layout, &variables)?;
    for (module, text) in [
        (&layout.types, &code.types),
        (&layout.controller, &code.controller),
    ] {
        source::declare_modules(&mut project.staged, module)?;
        project.scaffold_without_template(&source::module_file(&project.staged, module)?, text)?;
    }
    let folder = format!("src/{}", layout.controller.join("/"));
    remove_earlier(project, &folder)?;
    for (path, text) in &code.parts {
        project.scaffold_without_template(&format!("{folder}/{path}"), text)?;
    }
    project.scaffold_without_template(
        &layout.test,
        &templates::render("api/test.rs.tera", &variables)?,
    )?;
    project.scaffold_without_template(
        &layout.sample,
        &sample(&operator, &api, text(&variables["sample_name"]))?,
    )?;
    add_fixtures(project, &operator, &layout)?;

    let crate_name = project.config.name.crate_name();
    let type_path = layout.type_path(&api);
    let is_exact = prediction::add(
        description,
        &operator,
        &api,
        format!("{crate_name}::{type_path}"),
        &variables,
    )?;
    for registration in [
        Registration::Crd(type_path),
        Registration::Controller(layout.controller.join("::")),
    ] {
        source::register(&mut project.staged, &crate_name, &registration)?;
    }
    Ok(if is_exact && index.is_none() {
        Prediction::Exact
    } else {
        Prediction::Approximate
    })
}

/// What an earlier run wrote there, and nobody has edited.
fn remove_earlier(project: &mut Project, folder: &str) -> Result<()> {
    for path in project.copied_under(folder) {
        let text = project.staged.read(&path)?.unwrap_or_default();
        if path != format!("{folder}/mod.rs") && project.is_pristine(&path, &text)? {
            project.staged.set_exact(&path, None)?;
            project.forget(&path)?;
        }
    }
    Ok(())
}

/// With the release's name, its children have the names that the input has.
fn sample(operator: &Operator, api: &Api, usual_name: &str) -> Result<String> {
    let fields = operator.spec.fields.iter();
    let scalars = fields.filter(|field| {
        !matches!(
            field.default,
            Value::Null | Value::Object(_) | Value::Array(_)
        )
    });
    let spec = Map::from_iter(scalars.map(|field| (field.wire.clone(), field.default.clone())));
    yaml::documents(&[json!({
        "apiVersion": format!("{}/{}", api.group, api.version),
        "kind": api.kind,
        "metadata": {"name": operator.names.release.as_deref().unwrap_or(usual_name)},
        "spec": spec,
    })])
}

/// Without these no child could be made in a test, or no pod.
fn add_fixtures(project: &mut Project, operator: &Operator, layout: &Layout) -> Result<()> {
    let namespaces = operator
        .children
        .iter()
        .filter_map(|child| child.fixed_namespace.as_ref());
    let namespaces = BTreeSet::from_iter(
        namespaces.filter(|namespace| !namespace.starts_with("kube-") && *namespace != "default"),
    );
    let objects = namespaces
        .into_iter()
        .map(|namespace| ("Namespace", namespace))
        .chain(
            operator
                .foreign_accounts
                .iter()
                .map(|account| ("ServiceAccount", account)),
        );
    let objects =
        Vec::from_iter(objects.map(
            |(kind, name)| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}),
        ));
    if objects.is_empty() {
        return Ok(());
    }
    let path = format!(
        "{}/{}_prerequisites.yaml",
        opgen_control_plane::Fixtures::FOLDER,
        layout.name
    );
    let heading =
        "# What the application needs to find, for local runs and tests. It is never shipped.\n";
    project.scaffold_without_template(&path, &format!("{heading}{}", yaml::documents(&objects)?))
}
