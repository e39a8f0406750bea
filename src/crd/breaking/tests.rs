use serde_json::{Map, Value, json};

use super::changes;
use crate::crd::{
    VersionView,
    corpus::corpus,
    edit_schema,
    schema::{self, SchemaBuf},
};
use crate::formats::yaml::flow;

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
    ("field-removed", |node| {
        let fields = node.get_mut("properties")?.as_object_mut()?;
        fields.remove(&fields.keys().next_back()?.clone()).map(drop)
    }),
    ("type-changed", |node| {
        set(node, "string", "type", json!("boolean"))
    }),
    ("newly-required", |node| {
        set(node, "object", "required", json!(["another"]))
    }),
    ("enum-value-removed", |node| {
        node.get_mut("enum")?.as_array_mut()?.pop().map(drop)
    }),
    ("enum-added", |node| {
        (!node.contains_key("enum")).then(|| set(node, "string", "enum", json!(["only"])))?
    }),
    ("default-changed", |node| node.remove("default").map(drop)),
    ("default-changed", |node| {
        set(node, "string", "default", json!("another"))
    }),
    ("bound-tightened", |node| shift(node, "minimum", 1.0)),
    ("bound-tightened", |node| shift(node, "maxItems", -1.0)),
    ("bound-tightened", |node| {
        set(node, "string", "minLength", json!(9999))
    }),
    ("bound-tightened", |node| {
        set(node, "object", "maxProperties", json!(0))
    }),
    ("pattern-changed", |node| {
        set(node, "string", "pattern", json!("^another$"))
    }),
    ("rule-added", |node| {
        set(
            node,
            "object",
            "x-kubernetes-validations",
            json!([{"rule": "false"}]),
        )
    }),
    ("list-type-changed", |node| {
        node.remove("x-kubernetes-list-type")
            .filter(|list_type| list_type != "atomic")
            .map(drop)
    }),
    ("unknown-fields-dropped", |node| {
        node.remove(PRESERVE).map(drop)
    }),
    ("", |node| node.remove("description").map(drop)),
    ("", |node| node.remove("required").map(drop)),
    ("", |node| node.remove("x-kubernetes-validations").map(drop)),
    ("", |node| node.remove("pattern").map(drop)),
    ("", |node| shift(node, "maxLength", 1.0)),
    ("", |node| {
        node.get_mut("enum")?
            .as_array_mut()
            .map(|values| values.push(json!("another")))
    }),
    ("", |node| {
        let is_closed = !node.contains_key(PRESERVE);
        let fields = node.get_mut("properties").filter(|_| is_closed)?;
        fields["another"] = json!({"type": "string"});
        Some(())
    }),
];

#[test]
fn seeded_mutations_of_whole_crds_are_classified_correctly() {
    let mut random = fastrand::Rng::with_seed(6);
    let crds = corpus();
    let mut tried = [0; MUTATIONS.len()];
    for (file, crd) in &crds {
        let old = std::slice::from_ref(crd);
        let unchanged = changes(old, old);
        assert!(
            unchanged.breaking.is_empty() && unchanged.notes.is_empty(),
            "{file}"
        );
        for (index, (expected, mutate)) in MUTATIONS.iter().enumerate() {
            let mut new = crd.clone();
            let version = &mut new["spec"]["versions"][0];
            let mut places = Vec::new();
            let mut always_given = Vec::new();
            VersionView::new(version).schema().walk(|path, node| {
                let required = node
                    .required()
                    .filter(|name| node.property(name).default().is_none());
                always_given.extend(required.map(|name| format!("{path}.{name}")));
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
            // As they are converted, each version is judged alone.
            let converted = |mut crd: Value| {
                crd["spec"]["conversion"] = json!({"strategy": "Webhook"});
                [crd]
            };
            let found = changes(&converted(crd.clone()), &converted(new));
            let found = Vec::from_iter(found.breaking.into_iter().chain(found.notes));
            let changes: Vec<&str> = found.iter().map(|change| change.change).collect();
            // No object lacks such a field, so none gets its new default.
            let is_idle = *expected == "default-changed" && always_given.contains(&path);
            let expected = if is_idle { "" } else { expected };
            assert_eq!(changes.concat(), expected, "{file} {path}");
            assert!(
                found
                    .iter()
                    .all(|change| schema::is_within(&change.path, &path)),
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
    let version =
        |root: Value| json!({"name": "v1", "served": true, "schema": {"openAPIV3Schema": root}});
    let spec = |node: Value| version(object(json!({"spec": node})));
    let flag = json!({"type": "boolean"});
    let one = object(json!({"a": flag}));
    let two = object(json!({"a": flag, "b": flag}));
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
        let [before, after] = [old, new].map(|version| [json!({"spec": {"versions": [version]}})]);
        let changes = changes(&before, &after)
            .breaking
            .into_iter()
            .map(|change| change.change);
        assert_eq!(String::from_iter(changes), expected, "{old} to {new}");
    }
}

/// The breaking changes, and then the notes in brackets.
fn verdict(old: Value, new: Value) -> String {
    let found = changes(&[old], &[new]);
    let breaking = found.breaking.iter().map(|change| change.change.to_owned());
    let notes = found
        .notes
        .iter()
        .map(|change| format!("({})", change.change));
    Vec::from_iter(breaking.chain(notes)).join(" ")
}

fn version_with(name: &str, flags: &str, spec: &str) -> Value {
    let root = json!({"type": "object", "properties": {"spec": flow(spec)}});
    let [served, storage] = ["served", "stored"].map(|flag| flags.contains(flag));
    json!({"name": name, "served": served, "storage": storage, "schema": {"openAPIV3Schema": root}})
}

#[test]
fn only_what_refuses_an_object_or_changes_its_meaning_is_breaking() {
    let table = "
{type: integer, format: uint32, minimum: 0} | {type: integer, format: int64, minimum: 0, maximum: 4294967295} |
{type: integer, format: uint32} | {type: integer, format: int32} | format-changed
{type: integer, format: int32} | {type: integer, format: int32, maximum: 2147483647} |
{type: integer} | {type: integer, format: int64} |
{type: integer} | {type: integer, format: int32} | format-changed
{type: integer, minimum: 1, maximum: 9} | {type: integer, minimum: 1, maximum: 9, format: int32} |
{type: integer, minimum: 0, exclusiveMinimum: true} | {type: integer, minimum: 1} |
{type: number, minimum: 0, exclusiveMinimum: true} | {type: number, minimum: 1} | bound-tightened
{type: integer, multipleOf: 4} | {type: integer, multipleOf: 2} |
{type: integer, multipleOf: 2} | {type: integer, multipleOf: 4} | bound-tightened
{type: string} | {type: string, format: ours} |
{type: string} | {type: string, format: date-time} | format-changed
{type: integer} | {type: number} | (type-changed)
{type: number} | {type: integer} | type-changed
{type: string} | {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]} | (type-changed)
{type: string} | {type: string, default: ''} | (default-changed)
{type: string, default: a} | {type: string, default: ''} | default-changed
{type: boolean} | {type: boolean, default: false} | default-changed
{default: [a, b], x-kubernetes-list-type: set} | {default: [b, a], x-kubernetes-list-type: set} |
{default: [a, b]} | {default: [b, a]} | default-changed
{type: object} | {type: object, x-kubernetes-map-type: atomic} | (list-type-changed)
{properties: {}} | {required: [a], properties: {a: {default: 1}}} |
{properties: {}} | {required: [a], properties: {a: {}}} | newly-required
{properties: {a: {}}} | {required: [a], properties: {a: {default: 1}}} | default-changed
{required: [a], properties: {a: {}}} | {properties: {a: {default: 1}}} |
{properties: {a: {type: string}}} | {additionalProperties: {type: string}} |
{properties: {a: {type: string}}} | {additionalProperties: {type: boolean}} | type-changed
{properties: {a: {}}} | {x-kubernetes-preserve-unknown-fields: true} | (field-removed)
{oneOf: [{required: [a]}], properties: {a: {}}} | {oneOf: [{required: [a]}, {required: [b]}], properties: {a: {}, b: {}}} |
{oneOf: [{required: [a]}], properties: {a: {}, b: {}}} | {oneOf: [{required: [a]}, {required: [b]}], properties: {a: {}, b: {}}} | alternatives-changed
{type: number, multipleOf: 0.3} | {type: number, multipleOf: 0.1} |
{type: string, enum: [ab, cd]} | {type: string, enum: [ab, cd], maxLength: 2, pattern: '^[a-d]+$'} |
{type: string, enum: [ab, cd]} | {type: string, enum: [ab, cd], maxLength: 1} | bound-tightened
{x-kubernetes-int-or-string: true} | {x-kubernetes-int-or-string: true, not: {enum: [0]}} | alternatives-changed
{required: [a], properties: {a: {default: ''}}} | {required: [a], properties: {a: {}}} | newly-required (default-changed)
{maxProperties: 1, properties: {a: {}}} | {maxProperties: 1, properties: {a: {}, b: {default: 1}}} | default-changed
{not: {required: [a]}, properties: {a: {}}} | {not: {required: [a]}, properties: {a: {default: ''}}} | default-changed (default-changed)
{allOf: [{minimum: 1}, {maximum: 2}]} | {allOf: [{minimum: 1}]} |
{allOf: [{minimum: 1}]} | {allOf: [{minimum: 1}, {maximum: 2}]} | alternatives-changed";
    for row in table.lines().skip(1) {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        let crd = |spec| json!({"spec": {"versions": [version_with("v1", "served stored", spec)]}});
        assert_eq!(verdict(crd(cells[0]), crd(cells[1])), cells[2], "{row}");
    }
}

#[test]
fn a_new_rule_is_compatible_if_only_a_new_field_can_break_it() {
    for (rule, expected) in [
        ("!has(self.new) || self.new > self.old", ""),
        ("!(has(self.old) && has(self.new))", ""),
        ("has(self.new) ? self.old == 1 : true", ""),
        ("has(self.new) == has(oldSelf.new)", ""),
        ("has(self.new) || has(self.old)", "rule-added"),
        ("!has(self.old) || has(self.new)", "rule-added"),
        ("!has(self.new) && self.old > 1", "rule-added"),
        ("!has(self.defaulted) || self.old > 1", "rule-added"),
    ] {
        let fields = "old: {}, new: {}, defaulted: {default: 1}";
        let new =
            format!("{{properties: {{{fields}}}, x-kubernetes-validations: [{{rule: {rule:?}}}]}}");
        let crd = |spec| json!({"spec": {"versions": [version_with("v1", "served stored", spec)]}});
        assert_eq!(
            verdict(crd("{properties: {old: {}}}"), crd(&new)),
            expected,
            "{rule}"
        );
    }
}

#[test]
fn a_changed_rule_is_compatible_if_the_old_one_implies_it() {
    let verdict_of = |sides: [(&str, Value); 2]| {
        let [old, new] = sides.map(|(fields, rule)| {
            let spec = format!("{{properties: {{{fields}}}, x-kubernetes-validations: [{rule}]}}");
            json!({"spec": {"versions": [version_with("v1", "served stored", &spec)]}})
        });
        verdict(old, new)
    };
    let two = "a: {}, b: {}";
    let three = "a: {}, b: {}, c: {}";
    let table = r#"
self.a=="x" ; self.a == 'x' ;
self.a == 'x' ; self.a == 'y' ; rule-added
has(self.a) || has(self.b) ; has(self.a) || has(self.c) || has(self.b) ;
has(self.a) || has(self.b) ; has(self.a) || has(self.c) ; rule-added
has(self.a) && self.b > 1 ; self.b > 1 ;
self.b > 1 ; has(self.a) && self.b > 1 ; rule-added
[has(self.a), has(self.b)].exists_one(x, x) ; [has(self.a), has(self.b), has(self.c)].exists_one(x, x) ;
[has(self.a)].exists_one(x, !x) ; [has(self.a), has(self.c)].exists_one(x, !x) ; rule-added
[has(self.a)].exists_one(x, x) ; [has(self.a), has(self.b)].exists_one(x, x) ; rule-added"#;
    for row in table.lines().skip(1) {
        let cells = Vec::from_iter(row.split(';').map(str::trim));
        let sides = [
            (two, json!({"rule": cells[0]})),
            (three, json!({"rule": cells[1]})),
        ];
        assert_eq!(verdict_of(sides), cells[2], "{row}");
    }
    let rule = json!({"rule": "has(self.a) != has(self.b)"});
    let on_creation = json!({"rule": rule["rule"], "optionalOldSelf": true});
    assert_eq!(
        verdict_of([(two, rule.clone()), (two, on_creation)]),
        "rule-added"
    );
    let defaulted = [(two, rule.clone()), ("a: {default: ''}, b: {}", rule)];
    assert_eq!(verdict_of(defaulted), "default-changed (default-changed)");
}

#[test]
fn a_version_that_would_drop_a_field_needs_a_conversion() {
    let whole = "{properties: {a: {}, b: {}}}";
    let lacking = "{properties: {a: {}}}";
    let crd = |strategy, first, second: Option<(&str, &str)>| {
        let second = second.map(|(flags, spec)| version_with("v2", flags, spec));
        let versions = Vec::from_iter([version_with("v1", first, whole)].into_iter().chain(second));
        json!({"spec": {"conversion": {"strategy": strategy}, "versions": versions}})
    };
    let alone = crd("None", "served stored", None);
    let stored = |strategy, spec| crd(strategy, "served", Some(("served stored", spec)));
    let served = |strategy| crd(strategy, "served stored", Some(("served", lacking)));
    let missing = "conversion-missing";
    for (index, (old, new, expected)) in [
        (&alone, stored("None", lacking), missing),
        (&alone, stored("Webhook", lacking), ""),
        (&alone, stored("None", whole), ""),
        (&alone, served("None"), missing),
        (
            &alone,
            crd(
                "None",
                "served stored",
                Some(("served", "{properties: {a: {}, b: {}, c: {}}}")),
            ),
            missing,
        ),
        (
            &alone,
            crd("None", "served stored", Some(("", lacking))),
            "",
        ),
        (&served("Webhook"), served("None"), missing),
        (&served("None"), stored("None", lacking), missing),
        (&stored("None", lacking), stored("None", lacking), ""),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(verdict(old.clone(), new), expected, "row {index}");
    }
}
