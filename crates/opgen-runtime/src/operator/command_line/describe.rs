//! What the operator says about itself to `opgen gen`.

use std::io::Write;

use opgen_common::description::{Controller, DerivedCrd, Description, FORMAT};
use schemars::{Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use crate::{
    model::{error::Result, rule::described},
    registry::{Crd, Registry, own_flags::OwnFlags},
    system::panics::caught_now,
    webhook::Webhook,
};

pub(super) fn print(operator: &Registry) -> Result<()> {
    let controllers = operator.controllers.iter().map(|spec| Controller {
        group: spec.kind().group().to_owned(),
        kind: spec.kind().name().to_owned(),
        rules: described(spec.rules()),
    });
    let description = Description {
        format: FORMAT,
        source_dir: operator.source_dir.map(Into::into),
        crds: operator.crds.iter().map(derive).collect(),
        controllers: controllers.collect(),
        webhooks: operator.webhooks.iter().map(Webhook::describe).collect(),
        rules: described(operator.rules_of_tasks()),
        flags: operator.flags.iter().flat_map(OwnFlags::describe).collect(),
        ports: operator.ports.clone(),
    };
    Ok(writeln!(
        std::io::stdout(),
        "{}",
        serde_json::to_string(&description)?
    )?)
}

fn derive(crd: &Crd) -> DerivedCrd {
    let definition = caught_now(crd.build);
    let schema = caught_now(|| {
        let mut generator = SchemaGenerator::default();
        let mut schema = (crd.schema)(&mut generator);
        schema.insert("$defs".to_owned(), generator.take_definitions(false).into());
        schema.to_value()
    });
    let always_written = caught_now(|| always_written(crd.schema));
    DerivedCrd {
        type_path: crd.type_name.to_owned(),
        definition: json!(definition.as_ref().ok()),
        error: definition.err(),
        schema: schema.unwrap_or_default(),
        always_written: always_written.unwrap_or_default().into(),
    }
}

/// For each type in a schema, the fields that serde writes even when they are `None`.
fn always_written(schema: fn(&mut SchemaGenerator) -> Schema) -> Map<String, Value> {
    let mut generator = SchemaSettings::default().for_serialize().into_generator();
    schema(&mut generator);
    let types = generator.take_definitions(false).into_iter();
    let fields =
        types.filter_map(|(name, definition)| Some((name, definition.get("required")?.clone())));
    fields.collect()
}
