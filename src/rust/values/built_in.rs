//! k8s-openapi's types, as their schemas tell them.

use heck::ToSnakeCase;
use serde_json::{Map, Value};

use super::types::{Catalog, Definition, Field, Struct, Type};
use crate::{crd::schema::Schema, model::names::is_keyword};

/// opgen has the types of Kubernetes 1.33. These have more fields from a later minor version on.
const GROWN: [(u32, &str); 2] = [
    (
        34,
        "Container EnvVarSource EphemeralContainer PodSpec VolumeProjection",
    ),
    (
        37,
        "JobSpec ClusterTrustBundleProjection ConfigMapVolumeSource DownwardAPIVolumeFile \
         DownwardAPIVolumeSource EmptyDirVolumeSource GRPCAction HTTPGetAction KeyToPath \
         ProjectedVolumeSource SecretVolumeSource ServiceAccountTokenProjection VolumeMount",
    ),
];

/// And these fields become an `Option`, or stop being one.
const FLIPPED: [(u32, &str); 3] = [
    (35, "PodFailurePolicyOnPodConditionsPattern.status"),
    (
        36,
        "ValidatingAdmissionPolicyBinding.spec ValidatingAdmissionPolicyBindingSpec.policyName \
         ValidatingAdmissionPolicyBindingSpec.validationActions HorizontalPodAutoscaler.spec CronJob.spec \
         EndpointSlice.endpoints RoleRef.apiGroup PriorityClass.value",
    ),
    (
        37,
        "DaemonSet.spec Deployment.spec ReplicaSet.spec StatefulSet.spec",
    ),
];

impl Catalog {
    /// `schemas` are by their OpenAPI names, and `minor` is the project's version feature.
    pub fn of_kubernetes(schemas: &Map<String, Value>, minor: u32) -> Self {
        let is_listed = |table: &[(u32, &str)], name: &str| {
            let mut rows = table.iter().filter(|(since, _)| *since <= minor);
            rows.any(|(_, names)| names.split(' ').any(|known| known == name))
        };
        let definitions = schemas.iter().filter_map(|(name, schema)| {
            let schema = Schema::new(schema);
            let own_name = name.rsplit('.').next()?;
            let Type::Named(path) = Type::of_kubernetes(name) else {
                return None;
            };
            if own_name == "RawExtension" {
                return Some((path, Definition::Newtype(Type::Json)));
            }
            // A kind's own `apiVersion` and `kind` are constants.
            let is_constant = |wire| {
                schema.property("metadata").exists() && ["apiVersion", "kind"].contains(&wire)
            };
            let fields = schema.properties().filter(|(wire, _)| !is_constant(wire));
            let fields = fields.map(|(wire, node)| {
                let is_flipped = is_listed(&FLIPPED, &format!("{own_name}.{wire}"));
                let type_ = type_of(node);
                Field {
                    wire: wire.to_owned(),
                    name: field_name(wire),
                    type_: if schema.requires(wire) != is_flipped {
                        type_
                    } else {
                        type_.optional()
                    },
                }
            });
            let definition = Struct {
                fields: fields.collect(),
                rest: None,
                flattened: None,
                has_default: true,
                is_incomplete: is_listed(&GROWN, own_name),
                is_lenient: true,
            };
            Some((path, Definition::Struct(definition)))
        });
        Self {
            definitions: definitions.collect(),
            copied: Vec::new(),
        }
    }
}

impl Type {
    /// From a name such as `io.k8s.api.core.v1.Pod`.
    pub fn of_kubernetes(name: &str) -> Self {
        match name.rsplit('.').next().unwrap_or_default() {
            "Quantity" => Self::Quantity,
            "IntOrString" => Self::IntOrString,
            own @ ("Time" | "MicroTime" | "FieldsV1") => Self::Opaque(own.to_owned()),
            _ => Self::Named(name.replacen("io.k8s", "k8s_openapi", 1).replace('.', "::")),
        }
    }
}

fn type_of(node: Schema) -> Type {
    if let Some(reference) = node.json()["$ref"].as_str() {
        return Type::of_kubernetes(reference.trim_start_matches("#/$defs/"));
    }
    match (node.type_(), node.format()) {
        ("boolean", _) => Type::Bool,
        ("integer", "int32") => Type::Int32,
        ("integer", _) => Type::Int64,
        ("number", _) => Type::Float,
        ("string", "byte") => Type::Bytes,
        ("string", _) => Type::Text,
        ("array", _) => Type::List(Box::new(type_of(node.items()))),
        _ if node.map_values().exists() => Type::Map(Box::new(type_of(node.map_values()))),
        _ => Type::Json,
    }
}

fn field_name(wire: &str) -> String {
    let plurals = [
        ("IPs", "Ips"),
        ("WWNs", "Wwns"),
        ("URLs", "Urls"),
        ("CIDRs", "Cidrs"),
    ];
    let wire = plurals
        .iter()
        .fold(wire.to_owned(), |spelt, (old, new)| spelt.replace(old, new));
    match wire.to_snake_case() {
        name if name.len() <= 8 && is_keyword(&name) => format!("{name}_"),
        name => name,
    }
}
