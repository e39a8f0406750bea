//! The example as its author sees it.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{platform::*, *};

#[test]
fn the_role_is_exactly_what_the_parameters_need() {
    let role = &yaml_documents(&PLATFORM.project.read("config/rbac/role.yaml"))[0];
    let mut granted: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for rule in items(&role["rules"]) {
        let words = |field: &str| items(&rule[field]).iter().map(|it| it.as_str().unwrap());
        for group in words("apiGroups") {
            for resource in words("resources") {
                let verbs = granted.entry(format!("{group}/{resource}")).or_default();
                verbs.extend(words("verbs"));
            }
        }
    }
    let lines = granted
        .into_iter()
        .map(|(resource, verbs)| format!("{resource}: {}\n", Vec::from_iter(verbs).join(" ")));
    assert_eq!(String::from_iter(lines), include_str!("role.txt"));
}

#[test]
fn the_source_has_no_raw_client_no_rule_of_its_own_and_no_unwrap() {
    for (path, text) in snapshot(&example().join("src")) {
        // PostgreSQL has a `Client`, and kube a `Rule` for CEL.
        let text = text.replace("validation = Rule::new", "");
        assert_lacks(&text, &["Rule", ".rule(", "Api<", "Api::", "kube::Client"]);
        assert_lacks(&text, &[".unwrap()", ".expect(", "panic!", "std::env"]);
        assert!(
            path.starts_with("postgres/") || !text.contains("Client"),
            "{path}"
        );
        let imports = text.split(';').filter(|it| it.contains("use kube"));
        assert_lacks(String::from_iter(imports), &["Client"]);
    }
}

#[test]
fn its_own_tests_pass() {
    let tested = PLATFORM.project.make("test OPGEN=not-installed").ok();
    assert_eq!(tested.stdout.matches("ok. 1 passed").count(), 3);
}

#[test]
fn verify_passes_on_its_samples() {
    let (project, postgres) = (&PLATFORM.project, postgres::Postgres::start());
    point_samples_at(project, &postgres);
    project.opgen("verify -- --pool-size=2").ok();
    assert_eq!(postgres.databases(), [""; 0]);
}
