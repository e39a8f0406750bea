//! The webhooks' part of an install. Names that depend on the release are filled in by its reader.

use std::collections::BTreeMap;

use k8s_openapi::api::rbac::v1::PolicyRule;
use serde::Serialize;
use serde_json::{Value, json};

use super::{crds::GeneratedCrd, rbac::allow};
use crate::model::description::{Description, Webhook, WebhookType};

/// A watch on one name is allowed by a rule that is limited to that name.
const WATCH_AND_PATCH: [&str; 3] = ["list", "patch", "watch"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhooks {
    /// The entries of each kind of configuration.
    pub configurations: BTreeMap<&'static str, Vec<Value>>,
    pub converted_crds: Vec<String>,
    pub conversion: Value,
    /// These two are to be limited to the install's Secret and configurations.
    pub secret_rule: PolicyRule,
    pub configuration_rule: Option<PolicyRule>,
    pub conversion_rules: Vec<PolicyRule>,
}

impl Webhooks {
    pub fn new(project: &str, description: &Description, crds: &[GeneratedCrd]) -> Option<Self> {
        description.webhooks.first()?;
        let mut configurations: BTreeMap<_, Vec<Value>> = BTreeMap::new();
        for webhook in &description.webhooks {
            let (kind, verb, operations): (_, _, &[&str]) = match webhook.type_ {
                WebhookType::Defaulting => (
                    "MutatingWebhookConfiguration",
                    "default",
                    &["CREATE", "UPDATE"],
                ),
                WebhookType::Validation => (
                    "ValidatingWebhookConfiguration",
                    "validate",
                    &["CREATE", "UPDATE", "DELETE"],
                ),
                WebhookType::Conversion => continue,
            };
            let mut entry = entry(webhook, verb, operations);
            if !crds
                .iter()
                .any(|it| it.group == webhook.group && it.kind == webhook.kind)
            {
                // While the webhook is down, what brings it and the cluster back must not need it.
                entry["objectSelector"] = selector("app.kubernetes.io/name", "NotIn", project);
                entry["namespaceSelector"] = namespace_selector("NotIn", "kube-system");
            }
            configurations.entry(kind).or_default().push(entry);
        }

        let resources = configurations
            .keys()
            .map(|it| format!("{}s", it.to_lowercase()));
        let configuration_rule = PolicyRule {
            resources: Some(resources.collect()),
            ..allow("admissionregistration.k8s.io", "", &WATCH_AND_PATCH)
        };
        let converted = crds.iter().filter(|it| it.is_converted);
        let converted_crds: Vec<String> = converted.map(GeneratedCrd::name).collect();
        let conversion_rules = [
            PolicyRule {
                resource_names: Some(converted_crds.clone()),
                ..allow(
                    "apiextensions.k8s.io",
                    "customresourcedefinitions",
                    &["get", "list", "patch", "watch"],
                )
            },
            // To notice that the release which served the conversion has gone.
            allow("", "services", &["get"]),
        ];
        Some(Self {
            conversion: json!({
                "strategy": "Webhook",
                "webhook": {
                    "clientConfig": {"service": {"path": "/convert"}},
                    "conversionReviewVersions": ["v1"],
                },
            }),
            secret_rule: allow("", "secrets", &["create", "list", "patch", "watch"]),
            configuration_rule: (!configurations.is_empty()).then_some(configuration_rule),
            conversion_rules: Vec::from_iter(
                conversion_rules
                    .into_iter()
                    .filter(|_| !converted_crds.is_empty()),
            ),
            configurations,
            converted_crds,
        })
    }
}

fn entry(webhook: &Webhook, verb: &str, operations: &[&str]) -> Value {
    let group = Some(webhook.group.as_str()).filter(|it| !it.is_empty());
    let (plural, version) = (&webhook.plural, &webhook.version);
    json!({
        "name": format!("{verb}.{version}.{plural}.{}", group.unwrap_or("core")),
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"path": webhook.path}},
        "failurePolicy": if webhook.fail_open { "Ignore" } else { "Fail" },
        "sideEffects": "None",
        // With its default spelt out, or every apply would replace this list and conflict over it.
        "rules": [{
            "apiGroups": [webhook.group],
            "apiVersions": [version],
            "resources": [plural],
            "operations": operations,
            "scope": "*",
        }],
    })
}

pub fn namespace_selector(operator: &str, namespace: &str) -> Value {
    selector("kubernetes.io/metadata.name", operator, namespace)
}

fn selector(key: &str, operator: &str, value: &str) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]})
}
