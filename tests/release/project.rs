//! What an author finds in a released project, with today's opgen.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    help,
    install::render,
    releases::{POLICY, assert_kept},
    support::{local::Program::Helm4, *},
    upgrade::UPGRADES,
};

#[test]
fn an_upgraded_project_and_its_tests_compile_without_warnings() {
    for upgrade in &*UPGRADES {
        let clippy = "clippy --locked --all-targets -- -D warnings";
        let outcome = upgrade.upgraded.project.run("cargo", clippy);
        let (version, errors) = (&upgrade.version, outcome.stderr);
        assert!(
            outcome.code == Some(0),
            "{errors}\nCode written for {version} no longer compiles cleanly.\n{POLICY}"
        );
    }
}

#[test]
fn an_upgrade_keeps_the_roles_but_for_the_rule_that_the_changelog_names() {
    let grants = |project: &Project| -> BTreeMap<String, Value> {
        let mut grants = BTreeMap::new();
        let files = snapshot(&project.root.join("config/rbac")).into_values();
        let base = files.flat_map(|text| yaml_documents(&text)).collect();
        for (source, objects) in [("config/rbac", base), ("chart", render(project, ""))] {
            for object in objects {
                let (kind, name) = (&object["kind"], &object["metadata"]["name"]);
                for field in ["rules", "roleRef", "subjects"] {
                    if let Some(value) = object.get(field) {
                        grants.insert(format!("{source}: {field} of {kind} {name}"), value.clone());
                    }
                }
            }
        }
        assert!(!grants.is_empty());
        grants
    };
    // The project has claims among its children, which need this to be judged.
    let gained = json!({"apiGroups": [""], "resources": ["events"], "verbs": ["list"]});
    for upgrade in &*UPGRADES {
        let mut upgraded = grants(&upgrade.upgraded.project);
        let manager_roles = upgraded
            .iter_mut()
            .filter(|(name, _)| name.contains("rules of") && name.ends_with("-manager-role\""));
        for (name, rules) in manager_roles {
            let rules = rules.as_array_mut().unwrap();
            let place = rules.iter().position(|rule| *rule == gained);
            rules.remove(place.unwrap_or_else(|| panic!("{name} lacks {gained}")));
        }
        assert_unchanged(
            &format!("upgrading from {}", upgrade.version),
            &grants(&upgrade.released.project),
            &upgraded,
        );
    }
}

#[test]
fn an_upgrade_keeps_what_the_webhooks_are_called_for_and_gen_says_how_to_choose() {
    let registrations = |project: &Project| -> BTreeMap<String, Value> {
        let objects = yaml_documents(&project.read("config/manager/webhooks.yaml"));
        let entries = objects.iter().flat_map(|it| items(&it["webhooks"]));
        entries
            .map(|it| (it["name"].to_string(), it.clone()))
            .collect()
    };
    for upgrade in &*UPGRADES {
        let mut released = registrations(&upgrade.released.project);
        assert!(released.len() >= 2);
        let upgraded = &upgrade.upgraded.project;
        let mut upgraded_entries = registrations(upgraded);
        // What the operator's labels exempt is the subject of tests/cluster/powers.rs.
        upgraded_entries.retain(|name, _| !name.starts_with("\"labelled."));
        for entry in released.values_mut() {
            if let Some(Value::Array(terms)) = entry.pointer_mut("/objectSelector/matchExpressions")
            {
                terms.retain(|term| term["key"] != "app.kubernetes.io/name");
            }
        }
        assert_unchanged("upgrading", &released, &upgraded_entries);
        let advice = "add `.on([Operation::Create, Operation::Update]).with_scale()`";
        assert_has(upgraded.opgen("gen --dry-run").ok().stderr, &[advice]);
    }
}

#[test]
fn an_upgrade_keeps_the_crds_compatible() {
    for upgrade in &*UPGRADES {
        let released = upgrade.released.project.root.join("config/crd/bases");
        let names = snapshot(&released).into_keys();
        assert!(names.len() >= 3);
        for name in names {
            let old = released.join(&name);
            let diff = format!("diff-crd {} config/crd/bases/{name}", old.display());
            let outcome = upgrade.upgraded.project.opgen(&diff);
            let (version, found) = (&upgrade.version, outcome.stdout + &outcome.stderr);
            assert!(
                outcome.code == Some(0),
                "upgrading from {version} breaks {name}:\n{found}{POLICY}"
            );
        }
    }
}

#[test]
fn the_upgraded_chart_accepts_and_uses_the_released_values() {
    for upgrade in &*UPGRADES {
        let (released, upgraded) = (&upgrade.released.project, &upgrade.upgraded.project);
        // All the old defaults too, as `helm upgrade --reuse-values` passes them.
        let defaults = released.root.join("charts/released-operator/values.yaml");
        let values = format!("-f {} -f deploy/production.yaml", defaults.display());
        let lint = upgraded.helm(Helm4, &format!("lint --strict CHART {values}"));
        let (version, found) = (&upgrade.version, lint.stdout + &lint.stderr);
        assert!(
            lint.code == Some(0),
            "the chart refuses the values of {version}:\n{found}{POLICY}"
        );
        let [before, after] =
            [released, upgraded].map(|it| Value::from(render(it, &values)).to_string());
        let production = yaml_documents(&released.read("deploy/production.yaml"));
        for value in leaves(&production[0]) {
            assert_has(&before, &[&value]);
            assert!(
                after.contains(&value),
                "after upgrading from {version}, the chart ignores the value {value}.\n{POLICY}"
            );
        }
    }
}

#[test]
fn released_manager_flags_stay() {
    let operator = &UPGRADES.last().unwrap().upgraded;
    let help_of = |words: &str| {
        let help = format!("{words} --help");
        operator
            .project
            .run(&operator.executable, &help)
            .ok()
            .stdout
    };
    assert_kept("manager-flags", &help::facts("manager", &help_of));
}

fn leaves(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => fields.values().flat_map(leaves).collect(),
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::String(text) => vec![text.clone()],
        other => vec![other.to_string()],
    }
}

#[track_caller]
fn assert_unchanged(step: &str, old: &BTreeMap<String, Value>, new: &BTreeMap<String, Value>) {
    let patch = json_patch::diff(&serde_json::json!(old), &serde_json::json!(new));
    let changes: Vec<String> = patch.iter().map(|it| format!("{it:.300}")).collect();
    let changes = changes.join("\n  ").replace("~1", "/");
    assert!(patch.is_empty(), "{step} changes:\n  {changes}\n{POLICY}");
}
