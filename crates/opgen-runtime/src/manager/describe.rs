//! What the operator says about itself: to `opgen gen`, and to its own start-up.

use std::io::Write;

use serde_json::json;

use crate::{
    Error, Operator, Result, Webhook,
    controller::Spec,
    engine::{StatusShape, caught_now},
};

/// The version of the JSON below. opgen reads every version up to its own.
const FORMAT: u32 = 1;

pub(super) fn print(operator: &Operator) -> Result<()> {
    check(operator)?;
    let crds = operator.crds.iter().map(|crd| {
        let (definition, error) = match caught_now(crd.build) {
            Ok(definition) => (Some(definition), None),
            Err(panic) => (None, Some(panic)),
        };
        // It still has the types' names and the keywords that a CRD cannot hold.
        let schema = caught_now(|| {
            let mut generator = schemars::SchemaGenerator::default();
            let mut schema = (crd.schema)(&mut generator);
            schema.insert("$defs".to_owned(), generator.take_definitions(false).into());
            schema
        });
        json!({"type": crd.type_name, "definition": definition, "error": error, "schema": schema.ok()})
    });
    let controllers = operator.controllers.iter().map(|spec| {
        json!({
            "group": spec.kind.group(),
            "kind": spec.kind.name(),
            "rules": spec.rules(status_shape(operator, spec).is_written()),
        })
    });
    let description = json!({
        "format": FORMAT,
        "sourceDir": operator.source_dir,
        "crds": crds.collect::<Vec<_>>(),
        "controllers": controllers.collect::<Vec<_>>(),
        "webhooks": operator.webhooks.iter().map(Webhook::describe).collect::<Vec<_>>(),
        "rules": operator.rules,
    });
    Ok(writeln!(std::io::stdout(), "{description}")?)
}

/// Finds the mistakes in a registration that the compiler cannot.
pub(super) fn check(operator: &Operator) -> Result<()> {
    for (index, spec) in operator.controllers.iter().enumerate() {
        let kind = spec.kind.name();
        let mut earlier = operator.controllers[..index].iter();
        if earlier.any(|other| other.kind.is(spec.kind.group(), kind)) {
            return Err(Error::terminal(format!(
                "{kind} has two controllers, which would undo each other's work; merge them"
            )));
        }
        let mut states = spec.needs.states.iter();
        if let Some((_, name)) = states.find(|(id, _)| !operator.states.contains_key(id)) {
            return Err(Error::terminal(format!(
                "the {kind} controller takes State<{name}>; give one to Operator::state"
            )));
        }
        if let Err(error) = &spec.status_on_error {
            return Err(Error::terminal(format!(
                "the {kind} controller's status_on_error does not serialize: {error}"
            )));
        }
    }
    crate::webhook::check(&operator.webhooks)
}

pub(super) fn status_shape(operator: &Operator, spec: &Spec) -> StatusShape {
    match operator.crds.iter().find(|crd| crd.kind == spec.kind) {
        Some(crd) => {
            caught_now(crd.build).map_or(StatusShape::Untouched, |crd| StatusShape::of(&crd))
        }
        None if spec.writes_foreign_status => StatusShape::Foreign,
        None => StatusShape::Untouched,
    }
}

/// The kind in lower case, with its group if another controller has a kind of that name.
pub(super) fn controller_name(operator: &Operator, spec: &Spec) -> String {
    let name = spec.kind.name().to_lowercase();
    let all = operator.controllers.iter();
    match all.filter(|it| it.kind.name() == spec.kind.name()).count() {
        1 => name,
        _ => crate::kind::qualified(&name, spec.kind.group()),
    }
}
