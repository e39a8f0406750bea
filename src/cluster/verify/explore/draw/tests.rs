use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;
use crate::{
    crd::schema::{Schema, Shapes, violations},
    formats::yaml::flow,
};

const SCHEMA: &str =
    "{type: object, properties: {spec: {type: object, required: [size], properties: {
    size: {type: integer, minimum: 1, maximum: 5},
    tier: {type: string, enum: [a, b, c]},
    label: {type: string, maxLength: 8},
    image: {type: string, default: 'nginx:1'},
    secretName: {type: string},
    tags: {type: array, maxItems: 4, items: {type: string}},
    env: {type: object, additionalProperties: {type: string}},
    db: {type: object, required: [host], properties: {host: {type: string}, port: {type: integer}}},
    tls: {type: object, required: [hosts], properties: {
        hosts: {type: array, minItems: 1, items: {type: string}}, strict: {type: boolean}}},
    users: {type: array, items: {type: object, required: [name], properties: {
        name: {type: string, pattern: '^u-[0-9]+$'}}}}}}}}";
const SAMPLE: &str = "{apiVersion: a/v1, kind: App, metadata: {name: shop},
    spec: {size: 2, tier: a, label: x, tags: [t], db: {host: localhost, port: 5432}}}";

fn plan(seed: u64) -> Plan {
    let given = BTreeMap::from([("App.spec.secretName".to_owned(), vec![json!("login")])]);
    let schema = flow(SCHEMA);
    let source = Source {
        kind: "App",
        schema: Schema::new(&schema),
        shapes: &Shapes::new(),
        sample: &flow(SAMPLE),
        other_samples: &[json!({"spec": {"label": "other"}})],
        given: &given,
    };
    Plan::new(&source, seed)
}

fn objects(seed: u64) -> Vec<Value> {
    let plan = plan(seed);
    let sample = flow(SAMPLE);
    let walks = plan
        .cases
        .iter()
        .flat_map(|case| plan.walk(case, &sample).unwrap());
    walks.map(|step| step.object).collect()
}

#[test]
fn each_field_gets_its_bounds_its_choices_and_its_absence() {
    let plan = plan(0);
    for (path, expected) in [
        (".spec.size", "[3, 1, 5]"),
        (".spec.tier", "[b, null, c]"),
        (".spec.label", "[xb, null, '', aaaaaaaa, Aé_b c, other]"),
        (".spec.secretName", "[login]"),
        (".spec.db.host", "[one.invalid]"),
        (".spec.db.port", "[]"),
        (".spec.tls", "[{hosts: [one.invalid]}]"),
        (".spec.tls.strict", "[true]"),
        (
            ".spec.tags",
            "[[t, tb], null, [tb, tbb], [], [tbb, tb, t], [t, t], [t, tb, tbb, tbbb]]",
        ),
    ] {
        let field = plan.fields.iter().find(|field| field.path == path).unwrap();
        let values = Vec::from_iter(field.changes.iter().map(|change| &change.to));
        assert_eq!(json!(values), flow(expected), "{path}");
    }
}

#[test]
fn a_seed_gives_the_same_cases_and_another_gives_others() {
    assert_eq!(objects(7), objects(7));
    assert_ne!(objects(7), objects(8));
}

#[test]
fn every_object_fits_the_schema_and_leads_to_no_new_address() {
    let schema = flow(SCHEMA);
    let objects = Vec::from_iter((0..5).flat_map(objects));
    for object in &objects {
        let found = violations(Schema::new(&schema), object, true);
        assert!(found.is_empty(), "{object}: {}", found[0].message);
        let db = &object["spec"]["db"];
        let is_nowhere = db["host"]
            .as_str()
            .is_none_or(|host| host.ends_with(".invalid"));
        assert!(
            is_nowhere || *db == flow("{host: localhost, port: 5432}"),
            "{db}"
        );
    }
    let has = |pointer, holds: fn(&str) -> bool| {
        objects.iter().any(|object| {
            object
                .pointer(pointer)
                .and_then(Value::as_str)
                .is_some_and(holds)
        })
    };
    assert!(has("/metadata/name", |name| name.len() == 253));
    assert!(has("/spec/image", |image| image == "no-such-image"));
    assert!(has("/spec/users/2/name", |name| name.starts_with("u-")));
}

#[test]
fn every_field_is_tried_before_any_is_tried_again() {
    let plan = plan(3);
    let count = plan
        .fields
        .iter()
        .filter(|field| !field.changes.is_empty())
        .count();
    let is_first = |case: &Case| matches!(case, Case::Edit { change: 0, .. });
    assert!(plan.cases[..count].iter().all(is_first));
}
