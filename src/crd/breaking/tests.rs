use serde_json::{Map, Value, json};

use super::changes;
use crate::crd::{
    VersionView,
    corpus::corpus,
    edit_schema,
    schema::{self, SchemaBuf},
};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

type Node = Map<String, Value>;

/// Edits a schema, or returns `None` if it does not apply there.
type Mutation = fn(&mut Node) -> Option<()>;

fn shift(node: &mut Node, keyword: &str, by: f64) -> Option<()> {
    node[keyword] = json!(node.get(keyword)?.as_f64()? + by);
    Some(())
}

fn set(node: &mut Node, type_: &str, keyword: &str, value: Value) -> Option<()> {
    (node.get("type")? == type_).then(|| drop(node.insert(keyword.to_owned(), value)))
}

/// With the change that must be reported; none for the compatible ones.
const MUTATIONS: [(&str, Mutation); 22] = [
    ("field-removed", |it| {
        let fields = it.get_mut("properties")?.as_object_mut()?;
        fields.remove(&fields.keys().next_back()?.clone()).map(drop)
    }),
    ("type-changed", |it| {
        set(it, "string", "type", json!("boolean"))
    }),
    ("newly-required", |it| {
        set(it, "object", "required", json!(["another"]))
    }),
    ("enum-value-removed", |it| {
        it.get_mut("enum")?.as_array_mut()?.pop().map(drop)
    }),
    ("enum-added", |it| {
        (!it.contains_key("enum")).then(|| set(it, "string", "enum", json!(["only"])))?
    }),
    ("default-changed", |it| it.remove("default").map(drop)),
    ("default-changed", |it| {
        set(it, "string", "default", json!("another"))
    }),
    ("bound-tightened", |it| shift(it, "minimum", 1.0)),
    ("bound-tightened", |it| shift(it, "maxItems", -1.0)),
    ("bound-tightened", |it| {
        set(it, "string", "minLength", json!(9999))
    }),
    ("bound-tightened", |it| {
        set(it, "object", "maxProperties", json!(0))
    }),
    ("pattern-changed", |it| {
        set(it, "string", "pattern", json!("^another$"))
    }),
    ("rule-added", |it| {
        set(
            it,
            "object",
            "x-kubernetes-validations",
            json!([{"rule": "false"}]),
        )
    }),
    ("list-type-changed", |it| {
        it.remove("x-kubernetes-list-type")
            .filter(|it| it != "atomic")
            .map(drop)
    }),
    ("unknown-fields-dropped", |it| it.remove(PRESERVE).map(drop)),
    ("", |it| it.remove("description").map(drop)),
    ("", |it| it.remove("required").map(drop)),
    ("", |it| it.remove("x-kubernetes-validations").map(drop)),
    ("", |it| it.remove("pattern").map(drop)),
    ("", |it| shift(it, "maxLength", 1.0)),
    ("", |it| {
        it.get_mut("enum")?
            .as_array_mut()
            .map(|it| it.push(json!("another")))
    }),
    ("", |it| {
        let is_closed = !it.contains_key(PRESERVE);
        let fields = it.get_mut("properties").filter(|_| is_closed)?;
        fields["another"] = json!({"type": "string"});
        Some(())
    }),
];

#[test]
fn seeded_mutations_of_whole_crds_are_classified_correctly() {
    let mut random = fastrand::Rng::with_seed(6);
    let (crds, mut tried) = (corpus(), [0; MUTATIONS.len()]);
    for (file, crd) in &crds {
        let old = std::slice::from_ref(crd);
        assert!(changes(old, old).is_empty(), "{file}");
        for (index, (expected, mutate)) in MUTATIONS.iter().enumerate() {
            let mut new = crd.clone();
            let version = &mut new["spec"]["versions"][0];
            let mut places = Vec::new();
            VersionView::new(version).schema().walk(|path, node| {
                if path.starts_with(".spec.")
                    && places.len() < 50
                    && let Some(mut node) = node.json().as_object().cloned()
                    && mutate(&mut node).is_some()
                {
                    places.push((path.to_owned(), node));
                }
                true
            });
            let Some((path, mutated)) = random.choice(places) else {
                continue;
            };
            edit_schema(version, |root| {
                root.walk_mut(|here, node| {
                    if here == path {
                        *node = SchemaBuf::from_json(mutated.clone().into());
                    }
                })
            });
            tried[index] += 1;
            let found = changes(old, &[new]);
            let changes: Vec<&str> = found.iter().map(|it| it.change).collect();
            assert_eq!(changes.concat(), *expected, "{file} {path}");
            assert!(
                found.iter().all(|it| schema::is_within(&it.path, &path)),
                "{found:?}"
            );
        }
    }
    assert!(!tried.contains(&0), "{tried:?}");
}

#[test]
fn changes_that_reach_beyond_one_keyword_are_classified_correctly() {
    let object = |fields: Value| json!({"type": "object", "properties": fields});
    let with = |mut node: Value, keyword: &str, value: Value| {
        node[keyword] = value;
        node
    };
    let version = |root: Value| json!({"name": "v1", "schema": {"openAPIV3Schema": root}});
    let spec = |node: Value| version(object(json!({"spec": node})));
    let flag = json!({"type": "boolean"});
    let (one, two) = (
        object(json!({"a": flag})),
        object(json!({"a": flag, "b": flag})),
    );
    let small = spec(with(one.clone(), "default", json!({"a": true})));
    let large = |a| spec(with(two.clone(), "default", json!({"a": a, "b": false})));
    let required = version(with(
        object(json!({"spec": one})),
        "required",
        json!(["spec"]),
    ));
    let defaulted = spec(with(one.clone(), "default", json!({})));
    let name = object(json!({"name": {"type": "string", "maxLength": 20}}));
    let open = |fields| version(with(object(fields), PRESERVE, json!(true)));
    let status = version(object(json!({"status": one})));
    let separate = with(status.clone(), "subresources", json!({"status": {}}));
    let number = |format| spec(json!({"type": "number", "format": format}));
    for (old, new, expected) in [
        (&small, &large(true), ""),
        (&small, &large(false), "default-changed"),
        (&required, &defaulted, ""),
        (&spec(one.clone()), &defaulted, "default-changed"),
        (
            &version(object(json!({}))),
            &version(object(json!({"metadata": name}))),
            "bound-tightened",
        ),
        (
            &open(json!({})),
            &open(json!({"kind": {"type": "string"}})),
            "",
        ),
        (
            &open(json!({})),
            &open(json!({"spec": one})),
            "type-changed",
        ),
        (&status, &separate, "subresource-added"),
        (&version(object(json!({}))), &separate, ""),
        (&number("float"), &number("double"), ""),
    ] {
        let [before, after] = [old, new].map(|it| [json!({"spec": {"versions": [it]}})]);
        let changes = changes(&before, &after).into_iter().map(|it| it.change);
        assert_eq!(String::from_iter(changes), expected, "{old} to {new}");
    }
}
