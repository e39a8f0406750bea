use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{Authored, StatusShape};
use crate::{
    decisions::summary::{Phase, Summary},
    json::items,
};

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
    let fields: Value = fields.split(' ').map(|it| (it, json!({}))).collect();
    let status = json!({"conditions": {"items": {"properties": fields}}});
    shape_of(json!({"status": {}}), status)
}

fn whole(fields: Value) -> Authored {
    Authored::Whole(serde_json::from_value(fields).unwrap())
}

/// The `status` of the patch for an object at generation 2.
fn patch(shape: &StatusShape, live: &Value, authored: Authored, phase: Phase) -> Option<Value> {
    let object = json!({"metadata": {"generation": 2}, "status": live});
    let summary = Summary {
        phase,
        reason: "Why",
        message: "because".to_owned(),
        subject: String::new(),
    };
    let now: Timestamp = NOW.parse().unwrap();
    Some(shape.patch(&object, authored, &summary, now)?["status"].take())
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
    let live = ["Reconciling", "Stalled"].map(|it| condition(it, "True", EARLIER));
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
        let conditions = items(&status["conditions"]).iter();
        let found = Vec::from_iter(conditions.map(|it| format!("{}={}", it["type"], it["status"])));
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
