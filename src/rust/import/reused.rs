//! k8s-openapi's types, for the schemas that say exactly what theirs do, descriptions aside.

use std::{collections::BTreeMap, sync::LazyLock};

use k8s_openapi::schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value;

use crate::crd::schema::{Keyword, Schema, SchemaBuf};

static BY_SCHEMA: LazyLock<BTreeMap<String, &'static str>> = LazyLock::new(|| {
    macro_rules! entries {
        ($($module:path: $($name:ident)*;)*) => {
            [$($({
                use $module as module;
                (schema_of::<module::$name>(), concat!(stringify!($module), "::", stringify!($name)))
            },)*)*]
        };
    }
    // Only types with enough fields not to be mistaken for an author's own.
    let entries = entries! {
        k8s_openapi::api::core::v1: AWSElasticBlockStoreVolumeSource
            AzureFileVolumeSource Capabilities ContainerResizePolicy GCEPersistentDiskVolumeSource
            GitRepoVolumeSource HostAlias KeyToPath NFSVolumeSource ObjectReference
            PersistentVolumeClaimVolumeSource PodDNSConfig PortworxVolumeSource QuobyteVolumeSource
            SELinuxOptions ServiceAccountTokenProjection Toleration TypedLocalObjectReference
            TypedObjectReference VolumeDevice VolumeMount VsphereVirtualDiskVolumeSource
            WindowsSecurityContextOptions;
        k8s_openapi::apimachinery::pkg::apis::meta::v1: LabelSelector OwnerReference;
    };
    entries.into()
});

/// The path of the type whose schema is `structure`.
pub fn type_for(structure: Schema) -> Option<&'static str> {
    // None of them is large, and looking is linear in the size.
    let is_small = |node: Schema| node.children().count() <= 8;
    let mut fits = true;
    let mut visited = 0;
    structure.walk(|_, node| {
        visited += 1;
        fits &= is_small(node) && visited < 16;
        fits
    });
    fits.then(|| BY_SCHEMA.get(&meaning(structure.into())).copied())?
}

fn schema_of<T: JsonSchema>() -> String {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = T::json_schema(&mut settings.into_generator());
    meaning(SchemaBuf::from_json(schema.to_value()))
}

fn meaning(mut structure: SchemaBuf) -> String {
    structure.walk_mut(|_, node| {
        node.remove(Keyword::Description);
        if let Some(Value::Array(required)) = node.get_mut(Keyword::Required) {
            required.sort_by_key(Value::to_string);
        }
    });
    structure.into_json().to_string()
}
