use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use serde_json::json;

use super::*;
use crate::formats::yaml::flow;

/// Judges a Widget of generation 2 that has a finalizer of the operator, and that status if it is not empty.
fn standing(status: &str, has_child: bool) -> &'static str {
    let mut entries =
        vec![json!({"manager": "operator", "fieldsV1": {"f:metadata": {"f:finalizers": {}}}})];
    entries.extend(
        (!status.is_empty()).then(|| json!({"manager": "operator", "subresource": "status"})),
    );
    let object = json!({
        "metadata": {"generation": 2, "managedFields": entries},
        "status": flow(&format!("{{{status}}}")),
    });
    let resource = |api_version, kind: &str| {
        Resource::new(
            api_version,
            &APIResource {
                kind: kind.to_owned(),
                ..APIResource::default()
            },
            &[],
        )
    };
    let (config_map, child) = (resource("v1", "ConfigMap"), json!({}));
    let signs = Signs {
        resource: &resource("example.com/v1", "Widget"),
        object: &object,
        promises_ready: false,
        children: Vec::from_iter(has_child.then_some((&config_map, &child))),
        last: None,
    };
    match signs.standing() {
        Standing::Ready(_) => "ready",
        Standing::Unclear(_) => "unclear",
        Standing::SaysUnready(_) => "unready",
        _ => "other",
    }
}

#[test]
fn a_write_alone_does_not_make_an_object_ready() {
    for (status, alone, with_a_child) in [
        ("", "unclear", "ready"),
        ("copies: 3", "ready", "ready"),
        ("phase: Synced", "ready", "ready"),
        ("phase: Provisioning", "unclear", "ready"),
        ("phase: Pending", "unclear", "unclear"),
        ("phase: Failed", "unready", "unready"),
        ("ready: false", "unready", "unready"),
        (
            "conditions: [{type: Synced, status: 'True', reason: NoError}]",
            "ready",
            "ready",
        ),
        (
            "conditions: [{type: Synced, status: 'False'}]",
            "unclear",
            "ready",
        ),
        (
            "conditions: [{type: Synced, status: 'False', reason: ReconcileError}]",
            "unclear",
            "unclear",
        ),
        (
            "conditions: [{type: Degraded, status: 'True'}]",
            "unclear",
            "unclear",
        ),
        (
            "conditions: [{type: Degraded, status: 'False'}]",
            "unclear",
            "ready",
        ),
        (
            "conditions: [{type: Ready, status: 'True', observedGeneration: 2}]",
            "ready",
            "ready",
        ),
        (
            "conditions: [{type: Ready, status: 'True', observedGeneration: 1}]",
            "unready",
            "unready",
        ),
    ] {
        assert_eq!(
            [standing(status, false), standing(status, true)],
            [alone, with_a_child],
            "{status}"
        );
    }
}
