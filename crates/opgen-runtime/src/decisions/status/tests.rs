use k8s_openapi::jiff::Timestamp;
use opgen_common::json::list;
use serde_json::{Value, json};

use super::{Authored, Report, StatusShape, is_changed_copy};
use crate::decisions::summary::{Phase, Summary};

const EARLIER: &str = "1970-01-01T00:00:01Z";
const NOW: &str = "1970-01-01T00:00:02Z";
const STANDARD_FIELDS: &str = "type status reason message lastTransitionTime observedGeneration";

fn shape_of(subresources: Value, status_fields: Value) -> StatusShape {
    let schema = json!({"properties": {"status": {"properties": status_fields}}});
    let version = json!({
        "name": "v1",
        "served": true,
        "storage": true,
        "subresources": subresources,
        "schema": {"openAPIV3Schema": schema},
    });
    let crd = json!({"spec": {"versions": [version]}});
    StatusShape::of(&serde_json::from_value(crd).unwrap())
}

fn with_conditions(fields: &str) -> StatusShape {
    let fields: Value = fields.split(' ').map(|name| (name, json!({}))).collect();
    let status = json!({"conditions": {"items": {"properties": fields}}});
    shape_of(json!({"status": {}}), status)
}

fn whole(fields: Value) -> Authored {
    Authored::Whole(serde_json::from_value(fields).unwrap())
}

/// The `status` of the patch for an object at generation 2.
fn patch(shape: &StatusShape, live: &Value, authored: Authored, phase: Phase) -> Option<Value> {
    let summary = Summary {
        phase,
        reason: "Why".to_owned(),
        message: "because".to_owned(),
        subject: String::new(),
    };
    let now: Timestamp = NOW.parse().unwrap();
    Some(
        shape.patch(
            live,
            &json!(2),
            authored,
            Report {
                summary: Some(&summary),
                removed: &[],
            },
            now,
        )?["status"]
            .take(),
    )
}

fn condition(type_: &str, status: &str, since: &str) -> Value {
    json!({
        "type": type_,
        "status": status,
        "reason": "Why",
        "message": "because",
        "lastTransitionTime": since,
        "observedGeneration": 2,
    })
}

#[test]
fn a_returned_status_replaces_our_own_and_is_merged_into_anothers() {
    let own = shape_of(json!({"status": {}}), json!({}));
    let live = json!({"a": 1, "b": {"c": 2, "d": 3}});
    let partial = Authored::Partial;
    for (shape, authored, expected) in [
        (&own, whole(live.clone()), None),
        (
            &own,
            whole(json!({"a": 1.0, "b": {"c": 2, "d": 3}, "e": null})),
            None,
        ),
        (
            &own,
            whole(json!({"b": {"c": 5}})),
            Some(json!({"a": null, "b": {"c": 5, "d": null}})),
        ),
        (&own, partial(json!(null)), None),
        (&own, partial(json!({"a": null})), None),
        (
            &own,
            partial(json!({"a": 5})),
            Some(json!({"a": 5, "b": {"c": 2, "d": 3}})),
        ),
        (&StatusShape::Foreign, whole(json!({"a": 1})), None),
        (
            &StatusShape::Foreign,
            whole(json!({"b": {"c": 5}})),
            Some(json!({"a": 1, "b": {"c": 5, "d": 3}})),
        ),
        (&StatusShape::Untouched, whole(json!({"a": 5})), None),
    ] {
        assert_eq!(patch(shape, &live, authored, Phase::Ready), expected);
    }
}

#[test]
fn only_what_the_schema_has_is_written() {
    let status = || json!({"status": {}});
    let generation = |type_: &str| json!({"observedGeneration": {"type": type_}});
    let brief = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    for (shape, expected) in [
        (shape_of(json!({}), generation("integer")), None),
        (shape_of(status(), generation("string")), None),
        (
            shape_of(status(), generation("integer")),
            Some(json!({"observedGeneration": 2})),
        ),
        (with_conditions("type status"), Some(brief)),
        (with_conditions("type message"), None),
    ] {
        assert_eq!(
            patch(&shape, &json!(null), whole(json!({})), Phase::Ready),
            expected
        );
    }
}

#[test]
fn reconciling_or_stalled_is_there_only_while_ready_is_false() {
    let shape = with_conditions(STANDARD_FIELDS);
    let live = ["Reconciling", "Stalled"].map(|type_| condition(type_, "True", EARLIER));
    for (phase, expected) in [
        (Phase::Ready, "Ready=True"),
        (Phase::Waiting, "Reconciling=True Ready=False"),
        (Phase::Retrying, "Reconciling=True Ready=False"),
        (Phase::Stalled, "Stalled=True Ready=False"),
    ] {
        let status = patch(
            &shape,
            &json!({"conditions": live}),
            whole(json!({})),
            phase,
        )
        .unwrap();
        let conditions = list(&status["conditions"]).iter();
        let found = Vec::from_iter(
            conditions.map(|condition| format!("{}={}", condition["type"], condition["status"])),
        );
        assert_eq!(found.join(" ").replace('"', ""), expected);
    }
}

#[test]
fn a_transition_time_moves_only_with_the_conditions_status() {
    let shape = with_conditions(STANDARD_FIELDS);
    for (stored, field, value, expected) in [
        ("True", "reason", json!("Why"), None),
        ("True", "message", json!("other"), Some(EARLIER)),
        ("True", "observedGeneration", json!(1), Some(EARLIER)),
        ("False", "reason", json!("Why"), Some(NOW)),
    ] {
        let mut ready = condition("Ready", stored, EARLIER);
        ready[field] = value;
        let found = patch(
            &shape,
            &json!({"conditions": [ready]}),
            whole(json!({})),
            Phase::Ready,
        );
        let expected =
            expected.map(|since| json!({"conditions": [condition("Ready", "True", since)]}));
        assert_eq!(found, expected, "{ready}");
    }
}

#[test]
fn conditions_are_merged_by_type_and_the_runtimes_own_cannot_be_set() {
    let theirs = json!({"type": "Scanned", "status": "True", "observedGeneration": 1});
    let live = json!({"conditions": [theirs, condition("Backed", "True", EARLIER)]});
    let authored = json!({"conditions": [
        condition("Ready", "False", NOW),
        condition("Stalled", "True", NOW),
        condition("Sized", "False", NOW),
        condition("Backed", "True", NOW),
    ]});
    let expected = json!({"conditions": [
        theirs,
        condition("Backed", "True", EARLIER),
        condition("Sized", "False", NOW),
        condition("Ready", "True", NOW),
    ]});
    let shape = with_conditions(STANDARD_FIELDS);
    let found = patch(&shape, &live, whole(authored.clone()), Phase::Ready);
    assert_eq!(found.as_ref(), Some(&expected));
    assert_eq!(
        patch(&shape, &expected, whole(authored), Phase::Ready),
        None
    );
}

#[test]
fn a_status_is_carried_over_to_a_newer_object_unless_it_would_undo_anothers() {
    let own = with_conditions(STANDARD_FIELDS);
    let [scanned, rescanned, backed] = [
        ("Scanned", "False"),
        ("Scanned", "True"),
        ("Backed", "True"),
    ]
    .map(|(type_, status)| condition(type_, status, NOW));
    let at = |generation: u8, status: Value| json!({"metadata": {"generation": generation}, "status": status});
    let read = at(2, json!({"conditions": [scanned]}));
    let authored = json!({"conditions": [scanned, backed]});
    for (shape, status, expected) in [
        (&own, read["status"].clone(), Some(authored.clone())),
        (
            &own,
            json!({"conditions": [rescanned]}),
            Some(json!({"conditions": [backed]})),
        ),
        (
            &own,
            json!({"conditions": [scanned], "observedGeneration": 3}),
            None,
        ),
        (
            &own,
            json!({"conditions": [scanned], "observedGeneration": 70}),
            Some(authored.clone()),
        ),
        (
            &StatusShape::Foreign,
            json!({"conditions": [scanned], "phase": "Up"}),
            Some(authored.clone()),
        ),
        (
            &StatusShape::Foreign,
            json!({"conditions": [rescanned]}),
            None,
        ),
    ] {
        let found = match shape.rebased(whole(authored.clone()), &read, &at(3, status.clone())) {
            Some(Authored::Whole(fields)) => Some(Value::Object(fields)),
            _ => None,
        };
        assert_eq!(found, expected, "{status}");
    }
}

#[test]
fn what_the_server_refuses_of_a_condition_is_left_out() {
    let first = json!({"type": "A", "reason": "no"});
    let second = json!({"type": "B"});
    let patch = |conditions: Value| json!({"status": {"conditions": conditions}});
    for (field, expected) in [
        (
            "status.conditions[0].reason",
            Some(json!([{"type": "A"}, second])),
        ),
        ("conditions[0].type", Some(json!([second]))),
        ("status.conditions[1]", Some(json!([first]))),
        ("status.conditions[1].reason", None),
        ("status.conditions[2].type", None),
        ("status.phase", None),
    ] {
        let refusal = json!({"code": 422, "details": {"causes": [{"field": field}]}});
        let refusal = serde_json::from_value(refusal).unwrap();
        let found = with_conditions(STANDARD_FIELDS)
            .without_refused(patch(json!([first, second])), &refusal);
        assert_eq!(found, expected.map(patch), "{field}");
    }
}

#[test]
fn a_status_is_a_copy_only_if_it_has_all_that_the_runtime_wrote() {
    let ready = condition("Ready", "True", EARLIER);
    let stored = json!({"id": "a", "observedGeneration": 2, "conditions": [ready]});
    for (status, expected) in [
        (
            json!({"id": "", "observedGeneration": 2, "conditions": [ready]}),
            true,
        ),
        (json!({"id": "", "observedGeneration": 2}), false),
        (json!({"id": "", "conditions": [ready]}), false),
    ] {
        assert_eq!(is_changed_copy(&status, &stored), expected, "{status}");
    }
}
