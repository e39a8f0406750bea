//! ValidatingAdmissionPolicies that narrow the operator's `patch` on its webhook configurations and CRDs.
//!
//! RBAC grants `patch` on a whole object. The operator needs it only to publish its certificate and to take
//! over a conversion. With all of it, it could have every write to the cluster sent to a server of its choice.

use k8s_openapi::api::rbac::v1::PolicyRule;
use serde_json::{Value, json};

pub const KIND: &str = "ValidatingAdmissionPolicy";
pub const BINDING_KIND: &str = "ValidatingAdmissionPolicyBinding";

const INJECT_FROM: &str = "cert-manager.io/inject-ca-from";
/// All that a webhook has, but for `clientConfig.caBundle`.
const WEBHOOK_FIELDS: [&str; 13] = [
    "name",
    "admissionReviewVersions",
    "clientConfig.?service",
    "clientConfig.?url",
    "failurePolicy",
    "matchConditions",
    "matchPolicy",
    "namespaceSelector",
    "objectSelector",
    "reinvocationPolicy",
    "rules",
    "sideEffects",
    "timeoutSeconds",
];
const CRD_CLIENT: &str = "spec.?conversion.?webhook.?clientConfig";

/// For the objects that `rule` grants. Its reader limits it to the names of the install's configurations.
pub fn for_configurations(project: &str, rule: &PolicyRule) -> Value {
    let list = |object: &str| format!("variables.{object}.?webhooks.orValue([])");
    let new = list("new");
    let old = list("old");
    let same_fields = unchanged("new", "old", &WEBHOOK_FIELDS);
    let checks = [
        format!("{new}.map(webhook, webhook.name) == {old}.map(webhook, webhook.name)"),
        format!("{new}.all(new, {old}.exists(old, {same_fields}))"),
        unchanged_in_object(&["metadata.?annotations"]),
    ];
    let message = "the operator may change only the caBundle of its webhooks";
    policy(project, rule, &checks, message)
}

/// For the CRDs that `rule` grants. The operator may point their conversion at its own namespace.
pub fn for_crds(project: &str, rule: &PolicyRule) -> Value {
    let own_namespace = "request.userInfo.username.split(':')[2]";
    let annotations =
        |object: &str| format!("variables.{object}.metadata.?annotations.orValue({{}})");
    let new = annotations("new");
    let old = annotations("old");
    let checks = [
        unchanged_in_object(&[
            "spec.?group",
            "spec.?names",
            "spec.?preserveUnknownFields",
            "spec.?scope",
            "spec.?versions",
            "spec.?conversion.?strategy",
            "spec.?conversion.?webhook.?conversionReviewVersions",
            &format!("{CRD_CLIENT}.?url"),
            &format!("{CRD_CLIENT}.?service.?path"),
            &format!("{CRD_CLIENT}.?service.?port"),
        ]),
        format!(
            "{} || variables.new.{CRD_CLIENT}.?service.orValue({{}})[?'namespace'].orValue('') == {own_namespace}",
            unchanged_in_object(&[CRD_CLIENT])
        ),
        format!("{old}.all(key, key in {new} || key == '{INJECT_FROM}')"),
        format!(
            "{new}.all(key, key in {old} && {new}[key] == {old}[key] \
             || key == '{INJECT_FROM}' && {new}[key].startsWith({own_namespace} + '/'))"
        ),
    ];
    let message = "the operator may only point the conversion at a Service in its own namespace, and set its caBundle";
    policy(project, rule, &checks, message)
}

pub fn binding(policy_name: &str) -> Value {
    json!({"policyName": policy_name, "validationActions": ["Deny"]})
}

fn policy(project: &str, rule: &PolicyRule, checks: &[String], message: &str) -> Value {
    // An owner reference would have the object collected as garbage, and a CRD takes all its objects along.
    let metadata = unchanged_in_object(&[
        "metadata.?finalizers",
        "metadata.?labels",
        "metadata.?ownerReferences",
    ]);
    let checks = checks.iter().chain([&metadata]);
    let validations =
        checks.map(|check| json!({"expression": check, "message": message, "reason": "Forbidden"}));
    let mut resources = json!({
        "apiGroups": rule.api_groups,
        "apiVersions": ["v1"],
        "operations": ["UPDATE"],
        "resources": rule.resources,
        "scope": "*",
    });
    if let Some(names) = &rule.resource_names {
        resources["resourceNames"] = json!(names);
    }
    json!({
        "failurePolicy": "Fail",
        // With its defaults spelt out, or every apply would replace it.
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
            "resourceRules": [resources],
        },
        "matchConditions": [{"name": "is-the-operator", "expression": is_the_operator(project)}],
        // Without `dyn`, the server would warn of each field that only the other kind of webhook has.
        "variables": [
            {"name": "new", "expression": "dyn(object)"},
            {"name": "old", "expression": "dyn(oldObject)"},
        ],
        "validations": Vec::from_iter(validations),
    })
}

/// kustomize cannot rename inside an expression, so it allows for any namespace, prefix and suffix. An account
/// that may patch every object of the kind has that power from elsewhere, and may be the installer's.
fn is_the_operator(project: &str) -> String {
    format!(
        "request.userInfo.username.matches('^system:serviceaccount:[^:]+:.*{project}-controller-manager') && \
         !authorizer.group(request.resource.group).resource(request.resource.resource).check('patch').allowed()"
    )
}

fn unchanged_in_object(paths: &[&str]) -> String {
    unchanged("variables.new", "variables.old", paths)
}

fn unchanged(new: &str, old: &str, paths: &[&str]) -> String {
    let comparisons = paths
        .iter()
        .map(|path| format!("{new}.?{path} == {old}.?{path}"));
    Vec::from_iter(comparisons).join(" && ")
}

#[cfg(test)]
mod tests {
    use k8s_openapi::{
        api::admissionregistration::v1::{MutatingWebhook, ValidatingWebhook},
        schemars::schema_for,
    };

    #[test]
    fn every_field_of_a_webhook_is_guarded() {
        for schema in [schema_for!(MutatingWebhook), schema_for!(ValidatingWebhook)] {
            let schema = schema.to_value();
            for field in schema["properties"].as_object().unwrap().keys() {
                let mut guarded = super::WEBHOOK_FIELDS.iter();
                assert!(guarded.any(|path| path.starts_with(field)), "{field}");
            }
        }
    }
}
