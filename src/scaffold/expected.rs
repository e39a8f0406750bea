//! What scaffolded code will describe once it is compiled, so that `create` needs no compiler.

use serde_json::Value;

use super::admission::Registered;
use crate::{
    crd::schema::Shape,
    diagnostic::Result,
    formats::yaml,
    model::{
        config::{Api, Template},
        description::{
            Controller, Crd, DerivedCrd, Description, Webhook, WebhookOptions, WebhookType,
        },
        rule::Rule,
    },
    project::templates,
};

const CONDITION: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.Condition";
/// The verbs of `Owns` and `Manages`.
pub const OWNING: [&str; 6] = ["create", "delete", "get", "list", "patch", "watch"];

pub fn add_crd(description: &mut Description, type_path: String, variables: &Value) -> Result<()> {
    let definition = templates::render("api/crd.yaml.tera", variables)?;
    let crd = Crd {
        derived: DerivedCrd {
            type_path,
            definition: yaml::parse_template(&definition)?,
            ..DerivedCrd::default()
        },
        shapes: [(
            ".status.conditions[*]".to_owned(),
            Shape::BuiltIn(CONDITION.to_owned()),
        )]
        .into(),
        exact: false,
    };
    description
        .crds
        .retain(|other| other.type_path != crd.type_path);
    description.crds.push(crd);
    Ok(())
}

pub fn add_controller(description: &mut Description, api: &Api) {
    let group = api.api_group();
    let cluster_wide = !api.namespaced;
    let own = |suffix: &str, verbs: &[&str]| {
        Rule::new(
            group,
            &format!("{}{suffix}", api.plural),
            verbs,
            cluster_wide,
        )
    };
    let mut rules = vec![
        own("", &["get", "list", "watch"]).because("The objects to reconcile"),
        Rule::new("events.k8s.io", "events", &["create"], cluster_wide).because("Events"),
    ];
    let mut crds = description.crds.iter();
    if crds
        .any(|other| other.identity() == (group, &api.plural, &api.version) && other.has_status())
    {
        rules.push(own("/status", &["patch"]).because("The status"));
    }
    if api.template == Template::Workload {
        rules.push(Rule::new("apps", "deployments", &OWNING, false).because("Owns<Deployment>"));
        rules.push(Rule::new("", "services", &OWNING, false).because("Owns<Service>"));
        rules.push(own("/finalizers", &["update"]).because("Owner references on children"));
    }
    let controllers = &mut description.controllers;
    controllers.retain(|controller| controller.group != group || controller.kind != *api.kind);
    controllers.push(Controller {
        group: group.to_owned(),
        kind: api.kind.to_string(),
        rules,
    });
}

pub fn add_webhook(
    description: &mut Description,
    api: &Api,
    type_: WebhookType,
    registered: &Registered,
) {
    let group = api.api_group();
    let route = format!(
        "{}-{}-{}",
        group.replace('.', "-"),
        api.version,
        api.kind.to_lowercase()
    );
    let hub = api
        .converts_to
        .as_deref()
        .filter(|_| type_ == WebhookType::Conversion);
    let mut webhook = Webhook {
        group: group.to_owned(),
        kind: api.kind.to_string(),
        plural: api.plural.to_string(),
        version: api.version.to_string(),
        type_,
        path: match type_ {
            WebhookType::Defaulting => format!("/mutate-{route}"),
            WebhookType::Validation => format!("/validate-{route}"),
            WebhookType::Conversion => "/convert".to_owned(),
        },
        fail_open: false,
        hub: hub.map(str::to_owned),
        options: WebhookOptions::default(),
    };
    let operations = registered
        .operations
        .map(|all| all.iter().map(|operation| operation.to_uppercase()));
    webhook.options.operations = operations.map(Vec::from_iter);
    let mut crds = description.crds.iter();
    let own = crds.find(|other| other.identity() == (group, &api.plural, &api.version));
    let has_scale = own.is_none_or(Crd::has_scale);
    if registered.scale_field.is_some() && has_scale {
        let rule = Rule::new(group, &api.plural, &["get"], !api.namespaced);
        webhook.options.rules = vec![rule.because("Validating a change of the scale")];
        webhook.options.scale_path = Some(format!("{}/scale", webhook.path));
    }
    description
        .webhooks
        .retain(|other| other.identity() != webhook.identity());
    description.webhooks.push(webhook);
}
