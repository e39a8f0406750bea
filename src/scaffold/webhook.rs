//! Webhooks. Each has a file of its own, so adding one never touches another's code.

use serde_json::{Value, json};

use super::{
    Prediction,
    admission::Registered,
    api::{variables, write_module},
    expected,
    layout::Layout,
    request::find_kind,
    version::types_of,
};
use crate::{
    diagnostic::{Error, Result},
    model::{
        config::Api,
        description::{Description, WebhookType},
        names::{Group, Kind, Version, rustfmt_order},
    },
    project::Project,
    rust::source::{self, KindTypes, Registration},
};

pub struct WebhookRequest {
    pub kind: Kind,
    pub group: Option<Group>,
    pub version: Option<Version>,
    pub defaulting: bool,
    pub validation: bool,
    pub spokes: Vec<Version>,
}

pub fn add(
    project: &mut Project,
    description: &mut Description,
    request: &WebhookRequest,
) -> Result<Prediction> {
    let group = request.group.as_deref();
    let version = request.version.as_deref();
    let (mut api, index) = find_kind(&project.config, &request.kind, group, version)?;
    let layout = Layout::of(&project.config, &api, index)?;
    let variables = variables(project, &api, &layout)?;

    let types = [
        (request.defaulting, WebhookType::Defaulting),
        (request.validation, WebhookType::Validation),
    ];
    for (_, type_) in types.into_iter().filter(|(wanted, _)| *wanted) {
        let name = type_.name();
        let has = |other: &Api| {
            if type_ == WebhookType::Defaulting {
                other.defaulting
            } else {
                other.validation
            }
        };
        let mut versions = project
            .config
            .apis
            .iter()
            .filter(|other| other.is_same_kind(&api));
        if versions.any(|other| {
            has(other) && !(project.replaces_scaffolds && other.version == api.version)
        }) {
            return Err(already_there(&format!(
                "{} already has a {name} webhook",
                api.kind
            )));
        }
        let registered = Registered::new(project, &api, &layout, type_)?;
        write(
            project,
            &layout,
            name,
            &format!("webhook/{name}.rs.tera"),
            &registered.added_to(variables.clone()),
        )?;
        expected::add_webhook(description, &api, type_, &registered);
    }
    api.defaulting |= request.defaulting;
    api.validation |= request.validation;
    project.set_api(&api, index)?;

    for spoke in &request.spokes {
        add_conversion(project, description, &api, spoke)?;
    }
    // Admission webhooks name only their type's metadata, which no edit of the author's changes.
    Ok(
        if request.spokes.is_empty() && !project.replaces_scaffolds {
            Prediction::Exact
        } else {
            Prediction::Approximate
        },
    )
}

fn write(
    project: &mut Project,
    layout: &Layout,
    name: &str,
    template: &str,
    variables: &Value,
) -> Result<()> {
    let path = layout.webhook(name);
    write_module(project, &path, template, variables)?;
    let registration = Registration::Webhook(path.join("::"));
    source::register(
        &mut project.staged,
        &project.config.name.crate_name(),
        &registration,
    )
}

fn already_there(cause: &str) -> Error {
    Error::new(
        cause,
        "edit it under src/webhooks, or pass --force to write it again and lose your edits",
    )
}

fn add_conversion(
    project: &mut Project,
    description: &mut Description,
    hub: &Api,
    version: &Version,
) -> Result<()> {
    let kind = &hub.kind;
    let place = |version: &Version| {
        let mut apis = project.config.apis.iter();
        let place = apis.position(|other| {
            other.resource && other.is_same_kind(hub) && other.version == *version
        });
        place.ok_or_else(|| {
            Error::new(
                format!("this project defines no {kind} in {version}"),
                format!("add it with `opgen create api --kind {kind} --version {version}`"),
            )
        })
    };
    let hub_index = place(&hub.version)?;
    let spoke_index = place(version)?;
    let mut spoke = project.config.apis[spoke_index].clone();
    let versions = project
        .config
        .apis
        .iter()
        .filter(|other| other.is_same_kind(hub));
    let mut hubs = versions.filter_map(|other| other.converts_to.as_ref());
    if let Some(other) = hubs.find(|other| **other != hub.version) {
        let cause = format!("the hub of {kind} is {other}, and a kind has only one");
        return Err(Error::new(cause, format!("pass `--version {other}`")));
    }
    if hub_index == spoke_index {
        let cause = format!("{version} cannot be both the hub and a spoke");
        return Err(Error::new(
            cause,
            "name the hub with --version, and another version with --spoke",
        ));
    }
    if spoke.converts_to.replace(hub.version.clone()).is_some() && !project.replaces_scaffolds {
        return Err(already_there(&format!(
            "{kind} already has a conversion for {version}"
        )));
    }

    let (hub_types, hub_layout) = types_of(project, hub_index)?;
    let (spoke_types, spoke_layout) = types_of(project, spoke_index)?;
    let mut imports = [(&hub_layout, "hub"), (&spoke_layout, "spoke")]
        .map(|(layout, alias)| format!("{} as {alias}", layout.types.join("::")));
    imports.sort_by(|a, b| rustfmt_order(a, b));
    let ways = json!([
        conversion(("Spoke", &spoke_types), ("Hub", &hub_types)),
        conversion(("Hub", &hub_types), ("Spoke", &spoke_types)),
    ]);
    let variables = json!({
        "type_name": kind.type_name(),
        "hub": hub.version,
        "spoke": version,
        "imports": imports,
        "recasts": ways.to_string().contains("recast("),
        "ways": ways,
        "sample_path": spoke_layout.sample,
    });
    let name = format!("conversion-{version}");
    write(
        project,
        &spoke_layout,
        &name,
        "webhook/conversion.rs.tera",
        &variables,
    )?;
    expected::add_webhook(
        description,
        &spoke,
        WebhookType::Conversion,
        &Registered::default(),
    );
    project.set_api(&spoke, Some(spoke_index))
}

/// Field by field, so that renaming or adding one later is a compile error and not a silent loss.
fn conversion(from: (&str, &KindTypes), to: (&str, &KindTypes)) -> Value {
    let sources = from.1.spec_fields();
    let fields = to.1.spec_fields().into_iter().map(|field| {
        let name = &field.name;
        match sources.iter().find(|source| source.name == *name) {
            None => format!("{name}: Default::default(), // The other version has no such field."),
            Some(it) if it.portable_type.is_some() && it.portable_type == field.portable_type => {
                format!("{name}: from.spec.{name},")
            }
            Some(_) => format!("{name}: recast(from.spec.{name})?,"),
        }
    });
    let status = to.1.has_status().then(|| {
        if from.1.has_status() {
            "recast(from.status)?"
        } else {
            "None"
        }
    });
    json!({"status": status, "from": from.0, "to": to.0, "spec": to.1.spec_name(), "fields": fields.collect::<Vec<_>>()})
}
