//! Printer columns, the scale subresource and selectable fields must name fields that exist.

use crate::{
    crd::{
        VersionView,
        schema::{self, Schema},
    },
    formats::json::text,
    lint::{
        check::{Check, Run},
        finding::{Flaw, Lint},
    },
};

pub const CHECK: Check = Check {
    lints: &[JSON_PATH],
    run: Run::EachVersion(flaws),
};

const JSON_PATH: Lint = Lint::error("json-path");

const COLUMN_TYPES: [&str; 5] = ["boolean", "date", "integer", "number", "string"];

fn flaws(version: VersionView) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut flaw = |message: String| {
        let cure =
            "correct the #[kube] attribute; paths use the names on the wire, as in .spec.myField";
        flaws.push(Flaw::new(JSON_PATH, "", message, cure));
    };
    let mut uses: Vec<(String, &str, &[&str], &[&str])> = Vec::new();
    for column in version.printer_columns() {
        let user = format!("the printer column {}", column["name"]);
        if !COLUMN_TYPES.contains(&text(&column["type"])) {
            flaw(format!(
                "{user} must have one of the types {}",
                COLUMN_TYPES.join(", ")
            ));
        }
        uses.push((user, text(&column["jsonPath"]), &["."], &[]));
    }
    for path in version.selectable_fields() {
        let types = &["boolean", "integer", "string"];
        if schema::is_within(path, ".metadata") || path.contains('[') {
            flaw(format!(
                "a selectable field cannot be in the metadata or in a list, as {path} is"
            ));
        }
        uses.push(("a selectable field".to_owned(), path, &["."], types));
    }
    let scale: [(&str, &[&str], &[&str]); 3] = [
        ("specReplicasPath", &[".spec."], &["integer"]),
        ("statusReplicasPath", &[".status."], &["integer"]),
        ("labelSelectorPath", &[".spec.", ".status."], &["string"]),
    ];
    for (name, starts, types) in scale {
        let path = version.subresource("scale")[name].as_str();
        uses.extend(path.map(|path| {
            (
                format!("the scale subresource's {name}"),
                path,
                starts,
                types,
            )
        }));
    }

    for (user, path, starts, types) in uses {
        match resolve(version.schema(), path) {
            _ if !starts.iter().any(|start| path.starts_with(start)) => {
                flaw(format!(
                    "{user} must start with `{}`",
                    starts.join("` or `")
                ));
            }
            Err(name) => flaw(format!(
                "{user} uses {path}, but there is no field `{name}`"
            )),
            Ok(Some(node)) if !types.is_empty() && !types.contains(&node.type_()) => {
                flaw(format!(
                    "{user} uses {path}, which must be of type {}",
                    types.join(" or ")
                ));
            }
            Ok(_) => {}
        }
    }
    flaws
}

/// The schema at `path`, if it has one, or the name that is missing.
fn resolve<'a, 'p>(root: Schema<'a>, path: &'p str) -> Result<Option<Schema<'a>>, &'p str> {
    let mut node = root;
    let mut rest = path;
    while !rest.is_empty() {
        if let Some(index) = rest.strip_prefix('[') {
            let Some((_, after)) = index.split_once(']').filter(|_| node.items().exists()) else {
                return Ok(None);
            };
            node = node.items();
            rest = after;
            continue;
        }
        let step = rest.strip_prefix('.').unwrap_or(rest);
        let (name, after) = step.split_at(step.find(['.', '[']).unwrap_or(step.len()));
        let is_standard =
            node.is_same_node(root) && ["apiVersion", "kind", "metadata"].contains(&name);
        let is_plain = !name.is_empty() && !name.contains(['*', '\\']);
        node = match node.field(name) {
            _ if is_standard || !is_plain => return Ok(None),
            Some(field) if field.exists() => field,
            None if !node.preserves_unknown_fields() => return Err(name),
            _ => return Ok(None),
        };
        rest = after;
    }
    Ok(Some(node))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::formats::yaml::flow;

    const ROOT: &str = "
properties:
  spec:
    properties:
      size: {type: integer}
      name: {type: string}
      labels: {additionalProperties: {type: string}}
      any: {x-kubernetes-preserve-unknown-fields: true}
      ports: {type: array, items: {properties: {name: {type: string}}}}
";

    fn found(mut version: Value) -> String {
        version["schema"] = json!({"openAPIV3Schema": flow(ROOT)});
        let flaws = flaws(VersionView::new(&version)).into_iter();
        Vec::from_iter(flaws.map(|flaw| flaw.message)).join("; ")
    }

    #[test]
    fn a_printer_column_names_a_field_and_a_type() {
        for (path, type_, expected) in [
            (".spec.size", "integer", ""),
            (".metadata.creationTimestamp", "date", ""),
            (".spec.ports[?(@.name=='a')].name", "string", ""),
            (".spec.labels.app", "string", ""),
            (".spec.any.thing", "string", ""),
            (
                ".spec.sise",
                "integer",
                "uses .spec.sise, but there is no field `sise`",
            ),
            (
                ".spec.ports[0].port",
                "string",
                "uses .spec.ports[0].port, but there is no field `port`",
            ),
            ("spec.size", "integer", "must start with `.`"),
            (
                ".spec.size",
                "int",
                "must have one of the types boolean, date, integer, number, string",
            ),
        ] {
            let column = json!({"name": "A", "type": type_, "jsonPath": path});
            let found = found(json!({"additionalPrinterColumns": [column]}));
            assert_eq!(
                found.trim_start_matches("the printer column \"A\" "),
                expected,
                "{path}"
            );
        }
    }

    #[test]
    fn selectable_fields_and_scale_name_fields_of_the_right_type() {
        for (version, expected) in [
            ("selectableFields: [{jsonPath: .spec.name}]", ""),
            (
                "selectableFields: [{jsonPath: .spec.ports}]",
                "a selectable field uses .spec.ports, which must be of type boolean or integer or string",
            ),
            (
                "selectableFields: [{jsonPath: .metadata.name}]",
                "a selectable field cannot be in the metadata or in a list, as .metadata.name is",
            ),
            (
                "subresources: {scale: {specReplicasPath: .spec.size, labelSelectorPath: .spec.name}}",
                "",
            ),
            (
                "subresources: {scale: {specReplicasPath: .spec.name}}",
                "the scale subresource's specReplicasPath uses .spec.name, which must be of type integer",
            ),
            (
                "subresources: {scale: {statusReplicasPath: .spec.size}}",
                "the scale subresource's statusReplicasPath must start with `.status.`",
            ),
        ] {
            assert_eq!(found(flow(version)), expected, "{version}");
        }
    }
}
