//! Lifts values of the children into the spec: those that the author names, then images, replicas and resources.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    child::{Child, Piece},
    components::Components,
    field_flag::FieldFlag,
    manifest::RBAC,
    report::{Report, Topic},
    spec::{Bound, Field, Spec},
};
use crate::{
    diagnostic::Result,
    formats::json::{split_pointer, text},
    rust::values::{Catalog, Type},
};

const RESOURCES: &str = "k8s_openapi::api::core::v1::ResourceRequirements";

/// A value that is lifted.
struct Lifted<'a> {
    flag: &'a FieldFlag,
    child: usize,
    pointer: String,
    type_: Type,
}

/// Whether a text reads better in a file of its own. Git may change the line ends of a file.
pub fn is_long(text: &str) -> bool {
    (text.len() > 200 || (text.trim_end().contains('\n') && text.len() > 40))
        && !text.contains(['\r', '\0', '\u{feff}'])
}

pub fn is_within(pointer: &str, outer: &str) -> bool {
    pointer
        .strip_prefix(outer)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub fn lift_asked_for(
    flags: &[FieldFlag],
    children: &mut [Child],
    catalog: &Catalog,
    spec: &mut Spec,
    report: &mut Report,
) -> Result<()> {
    let mut by_name: Vec<Vec<Lifted>> = Vec::new();
    for flag in flags {
        let (child, pointer, type_) = flag.locate(children, catalog)?;
        check_place(flag, &children[child], &pointer, children)?;
        let mut earlier = by_name
            .iter()
            .flatten()
            .filter(|place| place.child == child);
        if let Some(other) = earlier.find(|place| {
            is_within(&pointer, &place.pointer) || is_within(&place.pointer, &pointer)
        }) {
            return Err(flag.refusal(
                format!("it overlaps with the place of {}", other.flag.name),
                "keep one of the two",
            ));
        }
        let type_ = plain_type(flag, &type_, children[child].at(&pointer))?;
        let lifted = Lifted {
            flag,
            child,
            pointer,
            type_,
        };
        match by_name
            .iter_mut()
            .find(|place| place[0].flag.name == flag.name)
        {
            Some(places) => places.push(lifted),
            None => by_name.push(vec![lifted]),
        }
    }
    for places in by_name {
        let field = field_for(&places, children, report)?;
        let index = spec.add_as(&places[0].flag.name, field);
        for place in places {
            set(&mut children[place.child], place.pointer, index);
        }
    }
    Ok(())
}

fn check_place(flag: &FieldFlag, child: &Child, pointer: &str, all: &[Child]) -> Result<()> {
    let label = pointer.split_once("/metadata/labels").map(|(_, key)| key);
    let is_selected = label.is_some_and(|label| {
        let mut selectors = all
            .iter()
            .flat_map(|child| child.labels.iter().map(move |at| (child, at)));
        selectors.any(|(owner, at)| {
            !at.ends_with("/labels") && owner.at(&format!("{at}{label}")) == child.at(pointer)
        })
    });
    let is_in = |outer: &str| is_within(pointer, outer) || is_within(outer, pointer);
    let mut selectors = child.labels.iter().filter(|at| !at.ends_with("/labels"));
    let template = child.pod_template().unwrap_or_default();
    let (why, cure) = if child.is("", "Secret") && is_in("/stringData") {
        (
            "that would put a secret into the spec",
            "name a Secret of your own in the field that opgen makes for it",
        )
    } else if child.group == RBAC && (is_in("/rules") || is_in("/roleRef")) {
        (
            "the operator's own role follows from that",
            "change it in the code, and in permissions.rs",
        )
    } else if is_in("/metadata/name") {
        (
            "names follow the instance",
            "change `name_for` in the code, or pass --keep-names",
        )
    } else if is_selected
        || selectors.any(|at| is_in(at))
        || child.labels.iter().any(|at| is_within(at, pointer))
        || is_within(template, pointer)
    {
        (
            "that is or holds labels by which an instance finds its pods",
            "choose a value inside it that is no part of a selector",
        )
    } else {
        return Ok(());
    };
    Err(flag.refusal(why, cure))
}

/// Where the schema takes any JSON, the value tells.
fn plain_type(flag: &FieldFlag, type_: &Type, value: &Value) -> Result<Type> {
    Ok(match (type_.without_option(), value) {
        (Type::Json, Value::String(_)) => Type::Text,
        (Type::Json, Value::Bool(_)) => Type::Bool,
        (Type::Json, Value::Number(it)) if it.is_i64() => Type::Int64,
        (Type::Json, Value::Number(_)) => Type::Float,
        (Type::Json | Type::Opaque(_) | Type::Bytes, _) => {
            return Err(flag.refusal(
                "that value has no type that a field can have",
                "choose a string, a number or a boolean inside it",
            ));
        }
        (other, _) => other.clone(),
    })
}

fn field_for(places: &[Lifted], children: &[Child], report: &mut Report) -> Result<Field> {
    // A port is a number in one place, an IntOrString in the next and a string in a variable.
    let number = places
        .iter()
        .find(|place| matches!(place.type_, Type::Int32 | Type::Int64 | Type::Bool));
    let first = number.unwrap_or(&places[0]);
    let value_of = |place: &Lifted| children[place.child].at(&place.pointer);
    let spelt = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    for other in places {
        let converts = matches!(
            (&first.type_, &other.type_),
            (Type::Int32, Type::IntOrString | Type::Int64)
                | (Type::Int32 | Type::Int64 | Type::Bool, Type::Text)
        );
        if other.type_ != first.type_ && !converts {
            let why = format!(
                "this is a {}, but its other place is a {}",
                other.type_.spelling(),
                first.type_.spelling()
            );
            return Err(other.flag.refusal(why, "give the two different names"));
        }
    }
    let describe = |place: &Lifted| children[place.child].place(&place.pointer);
    let doc = format!(
        "Sets {}.",
        Vec::from_iter(places.iter().map(|place| format!("`{}`", describe(place)))).join(" and ")
    );
    let has_no_constant = places
        .iter()
        .any(|place| varies(&children[place.child], &place.pointer));
    if has_no_constant || value_of(first).is_null() {
        let doc = if has_no_constant {
            format!("{doc} Without it, the operator's own value applies.")
        } else {
            doc
        };
        return Ok(Field::new(first.type_.clone().optional(), Value::Null, doc));
    }
    if places
        .iter()
        .any(|place| spelt(value_of(place)) != spelt(value_of(first)))
    {
        report.add(
            Topic::DifferentDefaults,
            format!("{}, from {}", first.flag.name, describe(first)),
        );
    }
    Ok(Field::new(
        first.type_.clone(),
        value_of(first).clone(),
        doc,
    ))
}

/// Whether what is there depends on the instance, or is too long for a default.
fn varies(child: &Child, pointer: &str) -> bool {
    let mut texts = child.texts.iter().filter(|(at, _)| is_within(at, pointer));
    texts.any(|(_, pieces)| {
        pieces
            .iter()
            .any(|piece| !matches!(piece, Piece::Literal(_)))
    }) || is_long(text(child.at(pointer)))
}

/// What the input lacks becomes a null, so that it is written.
fn set(child: &mut Child, pointer: String, field: usize) {
    if let Some((parent, key)) = split_pointer(&pointer)
        && child.json.pointer(&pointer).is_none()
        && let Some(Value::Object(parent)) = child.manifest.json.pointer_mut(parent)
    {
        parent.insert(key, Value::Null);
    }
    child.fields.insert(pointer, field);
}

pub fn lift_usual(child: &mut Child, components: &Components, spec: &mut Spec) {
    let workload = components.word_for(child);
    let object = format!(
        "the {} {}",
        child.manifest.kind,
        components.display_name(child)
    );
    let mut lifted = Vec::new();
    let is_free = |pointer: &str| {
        !child
            .fields
            .keys()
            .any(|at| is_within(pointer, at) || is_within(at, pointer))
    };
    let field = |type_: Type, pointer: &str, doc| match child.at(pointer) {
        value if value.is_null() || value.as_object().is_some_and(|fields| fields.is_empty()) => {
            Field::new(type_.optional(), Value::Null, doc)
        }
        value => Field::new(type_, value.clone(), doc),
    };
    let has_replicas = child.is("apps", "Deployment ReplicaSet StatefulSet")
        || child.is("", "ReplicationController");
    if has_replicas && !child.is_scaled && is_free("/spec/replicas") {
        let replicas = Field {
            bound: Some(Bound::NotNegative),
            ..field(
                Type::Int32,
                "/spec/replicas",
                format!("How many pods {object} runs."),
            )
        };
        lifted.push((
            "/spec/replicas".to_owned(),
            spec.add(&format!("{workload} replicas"), replicas),
        ));
    }
    let containers = child.containers();
    let mut images = HashMap::new();
    for (position, container) in containers.iter().enumerate() {
        let name = text(&container.json["name"]);
        let words = if position == 0 {
            workload.clone()
        } else {
            format!(
                "{workload} {}",
                name.strip_prefix(&workload).unwrap_or(name)
            )
        };
        let of = match containers.len() {
            1 => object.clone(),
            _ if container.is_init => {
                format!("the init container {} of {object}", name.escape_debug())
            }
            _ => format!("the container {} of {object}", name.escape_debug()),
        };
        let pointer = format!("{}/image", container.pointer);
        if is_free(&pointer) && container.json["image"].is_string() {
            // Containers that have one image are upgraded together.
            let index = *images.entry(&container.json["image"]).or_insert_with(|| {
                let image = field(Type::Text, &pointer, format!("The image of {of}."));
                spec.add(
                    &format!("{words} image"),
                    Field {
                        bound: Some(Bound::NotEmpty),
                        ..image
                    },
                )
            });
            lifted.push((pointer, index));
        }
        let pointer = format!("{}/resources", container.pointer);
        if is_free(&pointer) {
            let resources = field(
                Type::Named(RESOURCES.to_owned()),
                &pointer,
                format!("The requests and limits of {of}."),
            );
            lifted.push((
                pointer,
                spec.add(
                    &format!("{words} resources"),
                    Field {
                        is_job_input: false,
                        ..resources
                    },
                ),
            ));
        }
    }
    for (pointer, index) in lifted {
        if spec.fields[index].type_.is_optional() {
            child
                .manifest
                .json
                .pointer_mut(&pointer)
                .into_iter()
                .for_each(|slot| *slot = Value::Null);
        }
        set(child, pointer, index);
    }
}

pub fn report(spec: &Spec, report: &mut Report) {
    let width = spec
        .fields
        .iter()
        .map(|field| field.wire.len())
        .max()
        .unwrap_or_default();
    for field in &spec.fields {
        let default = match &field.default {
            Value::Null => String::new(),
            value => format!(" = {value}"),
        };
        report.add(
            Topic::Fields,
            format!("{:width$}  {}{default}", field.wire, field.type_.spelling()),
        );
    }
}
