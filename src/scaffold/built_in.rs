//! The kinds of Kubernetes itself that a controller can be scaffolded for, or make as children.

use std::any::TypeId;

use k8s_openapi::{
    NamespaceResourceScope, Resource, api,
    schemars::{JsonSchema, Schema, SchemaGenerator},
};
use serde_json::{Map, Value};

use crate::model::config::Api;

pub struct BuiltIn {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
    /// Under `k8s_openapi::api`.
    module: &'static str,
    schema: fn(&mut SchemaGenerator) -> Schema,
}

impl BuiltIn {
    fn of<K: Resource<Scope: 'static> + JsonSchema>(module: &'static str) -> Self {
        Self {
            group: if K::GROUP.is_empty() {
                "core"
            } else {
                K::GROUP
            },
            version: K::VERSION,
            kind: K::KIND,
            plural: K::URL_PATH_SEGMENT,
            namespaced: TypeId::of::<K::Scope>() == TypeId::of::<NamespaceResourceScope>(),
            module,
            schema: SchemaGenerator::subschema_for::<K>,
        }
    }

    /// `group` may be whole or short: `networking.k8s.io` or `networking`.
    pub fn find(group: Option<&str>, kind: &str) -> Option<Self> {
        let in_group =
            |known: &Self| group.is_none_or(|name| name == known.group || name == known.module);
        all()
            .into_iter()
            .find(|known| known.kind == kind && in_group(known))
    }

    /// `group` is as Kubernetes spells it.
    pub fn serving(group: &str, plural: &str) -> Option<Self> {
        let group = if group.is_empty() { "core" } else { group };
        all()
            .into_iter()
            .find(|known| (known.group, known.plural) == (group, plural))
    }

    /// As Kubernetes spells it.
    pub fn api_group(&self) -> &'static str {
        if self.group == "core" { "" } else { self.group }
    }

    pub fn module_path(&self) -> String {
        format!("k8s_openapi::api::{}::{}", self.module, self.version)
    }
}

pub fn is_built_in(api: &Api) -> bool {
    BuiltIn::find(Some(&api.group), &api.kind).is_some_and(|known| known.version == &*api.version)
}

macro_rules! kinds {
    ($($module:ident $version:ident: $($kind:ident)*;)*) => {
        vec![$($(BuiltIn::of::<api::$module::$version::$kind>(stringify!($module)),)*)*]
    };
}

/// Those that an application's manifests may have, which are a few more.
pub fn children() -> Vec<BuiltIn> {
    let more = kinds! {
        admissionregistration v1: ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding;
        autoscaling v1: HorizontalPodAutoscaler;
        core v1: Endpoints PodTemplate ReplicationController;
    };
    all().into_iter().chain(more).collect()
}

/// Of those, and of every type inside them, by their OpenAPI names.
pub fn schemas() -> Map<String, Value> {
    let mut generator = SchemaGenerator::default();
    for kind in children() {
        (kind.schema)(&mut generator);
    }
    generator.take_definitions(false)
}

fn all() -> Vec<BuiltIn> {
    kinds! {
        admissionregistration v1: MutatingWebhookConfiguration ValidatingWebhookConfiguration;
        apps v1: DaemonSet Deployment ReplicaSet StatefulSet;
        autoscaling v2: HorizontalPodAutoscaler;
        batch v1: CronJob Job;
        certificates v1: CertificateSigningRequest;
        coordination v1: Lease;
        core v1: ConfigMap LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod
            ResourceQuota Secret Service ServiceAccount;
        discovery v1: EndpointSlice;
        networking v1: Ingress IngressClass NetworkPolicy;
        node v1: RuntimeClass;
        policy v1: PodDisruptionBudget;
        rbac v1: ClusterRole ClusterRoleBinding Role RoleBinding;
        scheduling v1: PriorityClass;
        storage v1: CSIDriver StorageClass VolumeAttachment;
    }
}
