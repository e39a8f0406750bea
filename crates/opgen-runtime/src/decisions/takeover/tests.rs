use std::sync::LazyLock;

use k8s_openapi::api::apps::v1::Deployment;
use kube::core::Status;
use opgen_common::json::list;
use serde_json::{Value, json};

use super::Managers;
use crate::{
    decisions::field_set::{all_of, reaches, unite},
    model::kind::Kind,
};

static KIND: LazyLock<Kind> = LazyLock::new(Kind::of::<Deployment>);
static BODY: LazyLock<Value> = LazyLock::new(|| {
    let metadata = json!({"ownerReferences": [{"uid": "web-uid"}]});
    json!({"apiVersion": "apps/v1", "metadata": metadata, "spec": {"strategy": {"type": "Recreate"}}})
});

/// Each field is a path with spaces, or `reference`.
fn entry(manager: &str, fields: &[&str]) -> Value {
    let mut set = Value::Null;
    for field in fields {
        let more = match *field {
            "reference" => {
                json!({"f:metadata": {"f:ownerReferences": {"k:{\"uid\":\"web-uid\"}": {}}}})
            }
            path => all_of(&Vec::from_iter(path.split(' ')), &Value::Null),
        };
        unite(&mut set, &more);
    }
    json!({"manager": manager, "operation": "Update", "apiVersion": "apps/v1", "fieldsV1": set})
}

fn managers(entries: Value) -> Managers<'static> {
    let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}});
    let live = json!({"metadata": {"managedFields": entries}, "spec": {"strategy": strategy, "replicas": 1}});
    Managers::new("shop", &KIND, &BODY, live)
}

fn owners(managers: &Managers, path: &str) -> String {
    let patch = managers.patch();
    let path = Vec::from_iter(path.split(' '));
    let entries = list(&patch["metadata"]["managedFields"]).iter();
    let owning = entries.filter(|entry| reaches(&entry["fieldsV1"], &path));
    Vec::from_iter(owning.map(|entry| entry["manager"].as_str().unwrap())).join(" ")
}

fn refusal(field: &str) -> Status {
    serde_json::from_value(json!({"code": 422, "details": {"causes": [{"field": field}]}})).unwrap()
}

const HASH: &str = "metadata annotations opgen/applied-hash";
const LABEL: &str = "metadata labels app.kubernetes.io/managed-by";

#[test]
fn the_former_writer_is_known_by_what_it_owns_and_not_by_its_name() {
    let mut older = entry("go", &["reference", "spec paused"]);
    older["apiVersion"] = "apps/v1beta1".into();
    for (entries, expected) in [
        (json!([entry("go", &["reference", "spec paused"])]), "shop"),
        (json!([entry("restore", &[HASH, "spec paused"])]), "shop"),
        (json!([entry("manager", &["spec paused"])]), "manager"),
        (json!([entry("editor", &[LABEL, "spec paused"])]), "editor"),
        (
            json!([
                entry("shop", &["reference"]),
                entry("restore", &[LABEL, "spec paused"])
            ]),
            "shop",
        ),
        (
            json!([
                entry("go", &["reference", "spec paused"]),
                entry("mesh", &["spec paused"])
            ]),
            "shop mesh",
        ),
        (json!([entry("first", &[HASH]), older]), "go"),
    ] {
        let mut managers = managers(entries.clone());
        managers.take_over();
        assert_eq!(owners(&managers, "spec paused"), expected, "{entries}");
    }
}

#[test]
fn what_must_last_stays_with_a_former_writer_that_then_counts_as_a_third_party() {
    let lasting = [
        "spec replicas",
        "spec selector",
        "metadata finalizers",
        "metadata annotations deployment.kubernetes.io/revision",
        "spec template metadata annotations kubectl.kubernetes.io/restartedAt",
    ];
    let mut first = managers(json!([entry(
        "go",
        &[&lasting[..], &["reference", HASH, "spec paused"]].concat()
    )]));
    assert!(first.take_over() && first.retire_former_writers());
    for field in lasting {
        assert_eq!(owners(&first, field), "go");
    }
    let mut second = managers(first.patch()["metadata"]["managedFields"].take());
    assert!(!second.take_over() && !second.retire_former_writers());
}

#[test]
fn only_what_the_server_refuses_to_drop_is_given_back() {
    let fields = ["reference", "spec a b", "spec c", "spec strategy type"];
    for (refused, expected) in [
        ("spec.a", ["go", "shop", "shop"]),
        ("spec.a[3].b.d", ["go", "shop", "shop"]),
        ("spec", ["go", "go", "shop"]),
        ("<nil>", ["go", "go", "shop"]),
        ("spec.ab", ["shop", "shop", "shop"]),
        ("spec.strategy.type", ["shop", "shop", "shop"]),
    ] {
        let mut managers = managers(json!([entry("go", &fields)]));
        managers.take_over();
        assert_eq!(
            managers.give_back(&refusal(refused)),
            expected.contains(&"go")
        );
        assert_eq!(
            [1, 2, 3].map(|index| owners(&managers, fields[index])),
            expected,
            "{refused}"
        );
    }
}

#[test]
fn a_default_is_claimed_only_beside_a_changed_type_and_if_nobody_owns_it() {
    let field = "spec strategy rollingUpdate maxSurge";
    for (entries, refused, expected) in [
        (json!([]), "spec.strategy.rollingUpdate", "shop"),
        (json!([]), "spec.strategy", "shop"),
        (json!([]), "spec", ""),
        (json!([]), "spec.replicas", ""),
        (
            json!([entry("admin", &[field])]),
            "spec.strategy.rollingUpdate",
            "admin",
        ),
    ] {
        let mut managers = managers(entries);
        assert_eq!(
            managers.claim_defaults(&refusal(refused)),
            expected == "shop"
        );
        assert_eq!(owners(&managers, field), expected, "{refused}");
    }
}
