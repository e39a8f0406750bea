//! The last part of `docs/api.md`: the permissions, for whoever installs the operator.

use k8s_openapi::api::rbac::v1::PolicyRule;

use super::{install::Install, markdown::escaped};
use crate::model::{description::Description, rule::Rule};

const HEADING: &str = "| Controller | Resource | Verbs | Where | Why |\n|---|---|---|---|---|\n";
const OWN_NAMESPACE: &str = "the operator's namespace";

pub fn of(description: &Description, install: &Install) -> String {
    let mut rows = Vec::new();
    for controller in &description.controllers {
        let who = qualified(&controller.kind, &controller.group);
        rows.extend(controller.rules.iter().map(|rule| declared(&who, rule)));
    }
    for webhook in &description.webhooks {
        let kind = qualified(&webhook.kind, &webhook.group);
        let who = format!("the {} webhook of {kind}", webhook.type_.name());
        rows.extend(
            webhook
                .options
                .rules
                .iter()
                .map(|rule| declared(&who, rule)),
        );
    }
    rows.extend(description.rules.iter().map(|rule| declared("tasks", rule)));
    rows.extend(of_the_manager(install));
    let line = |row: &[String; 5]| {
        let cells = row.each_ref().map(|cell| escaped(cell));
        format!("| {} |\n", cells.join(" | "))
    };
    let rows: String = rows.iter().map(line).collect();
    format!("\n## Permissions\n\n{HEADING}{rows}")
}

fn declared(who: &str, rule: &Rule) -> [String; 5] {
    let mut resource = if rule.non_resource {
        format!("the URL {}", rule.resource)
    } else {
        qualified(&rule.resource, &rule.group)
    };
    if let Some(names) = &rule.limit.names {
        resource += &format!(" named {}", names.join(", "));
    }
    let scope = match &rule.limit.namespace {
        Some(namespace) => &format!("the namespace {namespace}"),
        None if rule.limit.own_namespace => OWN_NAMESPACE,
        None if rule.cluster_wide => "cluster",
        None if rule.reads_by_name => "watched and read namespaces",
        None => "watched namespaces",
    };
    let reason = match rule.reason.as_str() {
        "" => "Calls through kube::Client".to_owned(),
        reason if rule.optional => format!("{reason}, if that kind is installed"),
        reason => reason.to_owned(),
    };
    let verbs = Vec::from_iter(rule.verbs.iter().cloned()).join(", ");
    [who.to_owned(), resource, verbs, scope.to_owned(), reason]
}

/// What the process needs, whatever its controllers do.
fn of_the_manager(install: &Install) -> Vec<[String; 5]> {
    let mut rows = Vec::new();
    let mut add = |rules: &[PolicyRule], scope: &str, reason: &str| {
        rows.extend(rules.iter().map(|rule| {
            let [resources, group] = [&rule.resources, &rule.api_groups]
                .map(|names| names.as_deref().unwrap_or_default().join(", "));
            let resource = qualified(&resources, &group);
            let verbs = rule.verbs.join(", ");
            ["the manager", &resource, &verbs, scope, reason].map(str::to_owned)
        }));
    };
    add(
        &install.rules.leader_election,
        OWN_NAMESPACE,
        "Leader election",
    );
    add(
        &install.rules.metrics_auth,
        "cluster",
        "Checking who reads the metrics",
    );
    if let Some(webhooks) = &install.webhooks {
        let secret = std::slice::from_ref(&webhooks.secret_rule);
        add(
            secret,
            OWN_NAMESPACE,
            "Keeping the webhook certificate, in its own Secret only",
        );
        let reason = "Publishing the webhook certificate, in its own objects only";
        add(webhooks.configuration_rule.as_slice(), "cluster", reason);
        add(&webhooks.conversion_rules, "cluster", reason);
    }
    rows
}

fn qualified(name: &str, group: &str) -> String {
    match group {
        "" => name.to_owned(),
        group => format!("{name} ({group})"),
    }
}
