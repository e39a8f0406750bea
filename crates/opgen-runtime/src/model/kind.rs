use std::{any::TypeId, sync::Arc};

use kube::{Resource, api::ApiResource, core::ClusterResourceScope};
use opgen_common::json::{group_of, text};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// A typed Kubernetes object: any k8s-openapi resource, or a kind that derives `CustomResource`.
pub trait KubeObject:
    Resource<DynamicType = ()> + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> KubeObject for K where
    K: Resource<DynamicType = ()> + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

/// A kind as a value. The engine works on these and on JSON, so it is compiled once, and not again
/// for each of the author's types on every edit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Kind {
    pub resource: Arc<ApiResource>,
    pub namespaced: bool,
}

impl Kind {
    pub fn of<K: KubeObject>() -> Self {
        Self {
            resource: Arc::new(ApiResource::erase::<K>(&())),
            namespaced: TypeId::of::<K::Scope>() != TypeId::of::<ClusterResourceScope>(),
        }
    }

    /// The same custom kind in another of its versions.
    pub fn at_version(&self, version: &str) -> Self {
        let resource = ApiResource {
            version: version.to_owned(),
            api_version: format!("{}/{version}", self.group()),
            ..ApiResource::clone(&self.resource)
        };
        Self {
            resource: Arc::new(resource),
            namespaced: self.namespaced,
        }
    }

    pub fn name(&self) -> &str {
        &self.resource.kind
    }

    pub fn group(&self) -> &str {
        &self.resource.group
    }

    pub fn is(&self, group: &str, name: &str) -> bool {
        self.group() == group && self.name() == name
    }

    /// Whether `object` is of this kind, in any version.
    pub fn is_that_of(&self, object: &Value) -> bool {
        self.is(group_of(object), text(&object["kind"]))
    }

    /// Whether a CRD defines it, as far as its name tells.
    pub fn is_custom(&self) -> bool {
        self.group().contains('.') && !self.group().ends_with(".k8s.io")
    }

    /// `deployments.apps`, as kubectl and CRD names spell it.
    pub fn qualified_plural(&self) -> String {
        qualified(&self.resource.plural, self.group())
    }

    /// The path of the collection in one namespace. Without one, it is that of the whole cluster.
    pub fn collection_path(&self, namespace: Option<&str>) -> String {
        kube::api::DynamicObject::url_path(&self.resource, namespace)
    }
}

pub(crate) fn qualified(resource: &str, group: &str) -> String {
    match (group, resource.split_once('/')) {
        ("", _) => resource.to_owned(),
        (_, Some((plural, subresource))) => format!("{plural}.{group}/{subresource}"),
        (_, None) => format!("{resource}.{group}"),
    }
}
