//! What the code for an application will describe once it is compiled.

use serde_json::{Map, Value, json};

use super::{
    operator::Operator,
    spec::{Bound, Field},
};
use crate::{
    crd::schema::{Keyword, Schema, SchemaBuf, edit, shapes_in},
    diagnostic::Result,
    formats::json::list,
    model::{
        config::Api,
        description::Description,
        rule::{Rule, RulePurpose},
    },
    rust::values::Type,
    scaffold::expected,
};

/// Returns whether that is sure. It is not if a field has one of the project's own types.
pub fn add(
    description: &mut Description,
    operator: &Operator,
    api: &Api,
    type_path: String,
    variables: &Value,
) -> Result<bool> {
    expected::add_crd(description, type_path, variables)?;
    let schemas = &operator.kinds.schemas;
    let fields = operator.spec.fields.iter();
    let properties = Map::from_iter(
        fields
            .clone()
            .map(|field| (field.wire.clone(), property(field))),
    );
    if let Some(crd) = description.crds.last_mut() {
        let whole = json!({"properties": {"spec": {"properties": properties}}, "$defs": schemas});
        crd.shapes.extend(shapes_in(&whole, &Value::Null));
        let spec = crd
            .definition
            .pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec");
        if let Some(spec) = spec {
            spec["properties"] = inlined(&properties.into(), schemas);
            edit(spec, |spec| spec.walk_mut(|_, node| as_kube_writes(node)));
        }
    }

    expected::add_controller(description, api);
    let own = |suffix: &str, verb: &str| {
        Rule::new(
            &api.group,
            &format!("{}{suffix}", api.plural),
            &[verb],
            false,
        )
    };
    let rules = operator.children.iter().flat_map(|child| {
        let (handle, on_owner) = if child.is_managed() {
            ("Manages", own("", "patch").for_the_finalizer())
        } else {
            (
                "Owns",
                own("/finalizers", "update").because("Owner references on children"),
            )
        };
        let rule = Rule::new(
            &child.group,
            &child.kind.plural,
            &expected::OWNING,
            !child.kind.is_namespaced,
        );
        let is_job = child.group == "batch" && child.manifest.kind == "Job";
        let for_jobs = is_job.then(|| own("", "patch").because("The record of completed Jobs"));
        let mut rule = rule.because(&format!("{handle}<{}>", child.manifest.kind));
        rule.purpose = on_owner.purpose.map(|_| RulePurpose::ManagedChildren);
        let is_claim = child.group.is_empty() && child.manifest.kind == "PersistentVolumeClaim";
        let for_claims = is_claim.then(|| {
            Rule::new("", "events", &["list"], false)
                .because("Claims that wait for their first pod")
        });
        [rule, on_owner]
            .into_iter()
            .chain(for_jobs)
            .chain(for_claims)
    });
    if let Some(controller) = description.controllers.last_mut() {
        controller
            .rules
            .extend(rules.chain(operator.grants.iter().cloned()));
    }
    Ok(fields.into_iter().all(|field| !is_of_project(&field.type_)))
}

fn is_of_project(type_: &Type) -> bool {
    match type_ {
        Type::Optional(inner) | Type::List(inner) | Type::Map(inner) => is_of_project(inner),
        Type::Named(path) => path.starts_with("crate"),
        other => *other == Type::Json,
    }
}

fn property(field: &Field) -> Value {
    let mut schema = schema_of(&field.type_);
    schema["description"] = field.doc.clone().into();
    if !field.default.is_null() {
        schema["default"] = field.default.clone();
    }
    match field.bound {
        Some(Bound::NotEmpty) => schema["minLength"] = 1.into(),
        Some(Bound::NotNegative) => schema["minimum"] = 0.into(),
        None => {}
    }
    schema
}

fn schema_of(type_: &Type) -> Value {
    let reference = |name: &str| json!({"$ref": format!("#/$defs/{name}")});
    match type_ {
        Type::Bool => json!({"type": "boolean"}),
        Type::Int32 => json!({"type": "integer", "format": "int32"}),
        Type::Int64 => json!({"type": "integer", "format": "int64"}),
        Type::Float => json!({"type": "number", "format": "double"}),
        Type::Text => json!({"type": "string"}),
        Type::Bytes => json!({"type": "string", "format": "byte"}),
        Type::Quantity => reference("io.k8s.apimachinery.pkg.api.resource.Quantity"),
        Type::IntOrString => reference("io.k8s.apimachinery.pkg.util.intstr.IntOrString"),
        Type::Optional(inner) => {
            let mut schema = schema_of(inner);
            schema["nullable"] = true.into();
            schema
        }
        Type::List(item) => json!({"type": "array", "items": schema_of(item)}),
        Type::Map(value) => json!({"type": "object", "additionalProperties": schema_of(value)}),
        Type::Named(path) if !is_of_project(type_) => {
            reference(&path.replacen("k8s_openapi", "io.k8s", 1).replace("::", "."))
        }
        Type::Named(_) | Type::Json | Type::Opaque(_) => {
            json!({"x-kubernetes-preserve-unknown-fields": true})
        }
    }
}

/// What stands beside a reference wins.
fn inlined(node: &Value, schemas: &Map<String, Value>) -> Value {
    let Value::Object(entries) = node else {
        return node.clone();
    };
    let name = node["$ref"]
        .as_str()
        .and_then(|reference| reference.strip_prefix("#/$defs/"));
    let mut whole = name
        .and_then(|name| schemas.get(name))
        .map_or(json!({}), |schema| inlined(schema, schemas));
    for (key, value) in entries
        .iter()
        .filter(|(key, _)| name.is_none() || *key != "$ref")
    {
        whole[key] = inlined(value, schemas);
    }
    whole
}

fn as_kube_writes(node: &mut SchemaBuf) {
    let required = node.view().get(Keyword::Required).clone();
    let Some(Value::Object(properties)) = node.get_mut(Keyword::Properties) else {
        return;
    };
    for (name, property) in properties.iter_mut() {
        if Schema::new(property).is_int_or_string()
            && !list(&required).iter().any(|field| field == name)
        {
            edit(property, |schema| schema.set(Keyword::Nullable, true));
        }
    }
    if properties.is_empty() {
        node.remove(Keyword::Properties);
    }
}
