//! The webhooks' part of an install. Names that depend on the release are filled in by its reader.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::rbac::v1::PolicyRule, apimachinery::pkg::apis::meta::v1::LabelSelectorRequirement,
};
use opgen_common::stored::OPERATOR_LABEL;
use serde::Serialize;
use serde_json::{Value, json};

use super::{admission_policy, crds::GeneratedCrd, rbac::allow};
use crate::{
    formats::json::{list, text},
    model::description::{Description, Webhook, WebhookType},
};

const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";
const NAME_LABEL: &str = "app.kubernetes.io/name";
/// Starts the name of an entry for the objects that pass for the operator's own. The chart knows it too.
const LABELLED: &str = "labelled.";
/// The ends of the names of the admission policies.
pub const CONFIGURATION_POLICY: &str = "ca-bundle";
const CONVERSION_POLICY: &str = "conversion";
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
    /// The spec of each admission policy, by the end of its name.
    pub policies: BTreeMap<&'static str, Value>,
}

impl Webhooks {
    pub fn new(project: &str, description: &Description, crds: &[GeneratedCrd]) -> Option<Self> {
        description.webhooks.first()?;
        let mut configurations: BTreeMap<_, Vec<Value>> = BTreeMap::new();
        let mut labelled = Vec::new();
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
            let is_own = crds
                .iter()
                .any(|crd| crd.group == webhook.group && crd.kind == webhook.kind);
            let entries = configurations.entry(kind).or_default();
            let mut usual = vec![entry(webhook, verb, operations)];
            usual.extend(scale_entry(webhook));
            for mut entry in usual {
                if !is_own {
                    labelled.push((kind, split_off_labelled(&mut entry, project)));
                }
                entries.push(entry);
            }
        }
        for (kind, entry) in labelled {
            configurations.entry(kind).or_default().push(entry);
        }

        let resources = configurations
            .keys()
            .map(|kind| format!("{}s", kind.to_lowercase()));
        let configuration_rule = PolicyRule {
            resources: Some(resources.collect()),
            ..allow("admissionregistration.k8s.io", "", &WATCH_AND_PATCH)
        };
        let converted = crds.iter().filter(|crd| crd.is_converted);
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
        let mut policies = BTreeMap::new();
        if !configurations.is_empty() {
            let policy = admission_policy::for_configurations(project, &configuration_rule);
            policies.insert(CONFIGURATION_POLICY, policy);
        }
        if !converted_crds.is_empty() {
            let [on_crds, _] = &conversion_rules;
            policies.insert(
                CONVERSION_POLICY,
                admission_policy::for_crds(project, on_crds),
            );
        }
        Some(Self {
            policies,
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

/// The reader must leave the operator's own namespace out of such an entry.
pub fn is_for_labelled(entry: &Value) -> bool {
    text(&entry["name"]).starts_with(LABELLED)
}

/// While a webhook on somebody else's kind is down, what brings it and the cluster back must not need it. That is
/// `kube-system`, and the objects that have the operator's label and are in its namespace.
///
/// A pair of selectors cannot say "all but those". So `entry` keeps the objects without the label, and the entry that
/// is returned takes those with it. A match condition could say it, but kustomize cannot change a namespace in one.
fn split_off_labelled(entry: &mut Value, project: &str) -> Value {
    entry["namespaceSelector"] = namespace_selector("NotIn", "kube-system");
    let mut labelled = entry.clone();
    labelled["name"] = format!("{LABELLED}{}", text(&entry["name"])).into();
    if text(&entry["rules"][0]["resources"][0]).ends_with("/scale") {
        // A Scale has no labels, but it has the name and the selector of its workload.
        let is_other = format!(
            "!object.metadata.name.contains('{project}-controller-manager') && (!has(object.status.selector) \
             || !('{NAME_LABEL}={project}' in object.status.selector.split(',')))"
        );
        let is_alike = format!("!({is_other})");
        entry["matchConditions"] = json!([{"name": "not-the-operator", "expression": is_other}]);
        labelled["matchConditions"] =
            json!([{"name": "like-the-operator", "expression": is_alike}]);
    } else {
        require(
            &mut entry["objectSelector"],
            term(OPERATOR_LABEL, "NotIn", project),
        );
        require(
            &mut labelled["objectSelector"],
            term(OPERATOR_LABEL, "In", project),
        );
    }
    labelled
}

/// Has `entry` leave out `namespace`.
pub fn leave_out(entry: &mut Value, namespace: &str) {
    require(
        &mut entry["namespaceSelector"],
        term(NAMESPACE_LABEL, "NotIn", namespace),
    );
}

fn require(selector: &mut Value, term: LabelSelectorRequirement) {
    let mut terms = list(&selector["matchExpressions"]).to_vec();
    terms.push(json!(term));
    selector["matchExpressions"] = terms.into();
}

fn entry(webhook: &Webhook, verb: &str, usual_operations: &[&str]) -> Value {
    let group = Some(webhook.group.as_str()).filter(|group| !group.is_empty());
    let plural = &webhook.plural;
    let version = &webhook.version;
    let options = &webhook.options;
    let operations = options.operations.as_ref();
    let mut entry = json!({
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
            "operations": operations.map_or(json!(usual_operations), |operations| json!(operations)),
            "scope": "*",
        }],
    });
    let chosen = json!({"objectSelector": options.object_selector, "timeoutSeconds": options.timeout_seconds});
    json_patch::merge(&mut entry, &chosen);
    entry
}

/// It is an entry of its own, as a Scale has no labels: the runtime applies the author's selector.
fn scale_entry(webhook: &Webhook) -> Option<Value> {
    let path = webhook.options.scale_path.as_ref()?;
    let mut entry = entry(webhook, "validate-scale", &[]);
    entry["rules"][0]["resources"] = json!([format!("{}/scale", webhook.plural)]);
    entry["rules"][0]["operations"] = json!(["UPDATE"]);
    entry["clientConfig"]["service"]["path"] = json!(path);
    json_patch::merge(&mut entry, &json!({"objectSelector": null}));
    Some(entry)
}

pub fn namespace_selector(operator: &str, namespace: &str) -> Value {
    json!({"matchExpressions": [term(NAMESPACE_LABEL, operator, namespace)]})
}

fn term(key: &str, operator: &str, value: &str) -> LabelSelectorRequirement {
    LabelSelectorRequirement {
        key: key.to_owned(),
        operator: operator.to_owned(),
        values: Some(vec![value.to_owned()]),
    }
}
