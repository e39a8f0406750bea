//! The kinds of which an owner may have children of `Manages`.
//!
//! The owner records them in an annotation, as Kubernetes will not collect those children, and a later
//! release that has dropped the parameter could not otherwise find them. This is stored in users' clusters.

use std::sync::Arc;

use kube::api::ApiResource;
use opgen_common::stored::OWNER_UID;
use serde::{Deserialize, Serialize};

use crate::{
    cluster::{
        api::is_unserved,
        seam::{Scope, View},
        selection::Selection,
    },
    decisions::finalizers::Purpose,
    model::{
        error::{Error, Result},
        kind::Kind,
        object::Object,
    },
    reconcile::{session::Session, settings::ControllerSettings},
};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) struct ManagedKind {
    group: String,
    kind: String,
    version: String,
    plural: String,
    namespaced: bool,
    /// The parameter's limit, which the role has too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    #[serde(
        default,
        skip_serializing_if = "std::ops::Not::not",
        rename = "ownNamespace"
    )]
    own_namespace: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    names: Option<Vec<String>>,
}

/// The annotation's value for the controller's kinds and the `former` ones. There is none without a kind.
pub(crate) fn record(controller: &ControllerSettings, former: &[ManagedKind]) -> Option<String> {
    let current = controller.managed.iter().map(|(kind, limit)| ManagedKind {
        group: kind.group().to_owned(),
        kind: kind.name().to_owned(),
        version: kind.resource.version.clone(),
        plural: kind.resource.plural.clone(),
        namespaced: kind.namespaced,
        namespace: limit.0.namespace.clone(),
        own_namespace: limit.0.own_namespace,
        names: limit.0.names.clone(),
    });
    let mut kinds = Vec::from_iter(current.chain(former.iter().cloned()));
    kinds.sort();
    serde_json::to_string(&kinds)
        .ok()
        .filter(|_| !kinds.is_empty())
}

/// Those of the `recorded` kinds that the controller no longer manages, in any version.
pub(crate) fn former(controller: &ControllerSettings, recorded: &str) -> Vec<ManagedKind> {
    let mut kinds: Vec<ManagedKind> = serde_json::from_str(recorded).unwrap_or_default();
    kinds.retain(|recorded| !controller.manages(|kind| kind.is(&recorded.group, &recorded.kind)));
    kinds
}

impl ManagedKind {
    /// A view to delete its children through. No cache stands behind it.
    pub(super) fn view(&self) -> View {
        let api_version = format!("{}/{}", self.group, self.version);
        let resource = ApiResource {
            group: self.group.clone(),
            version: self.version.clone(),
            api_version: api_version.trim_start_matches('/').to_owned(),
            kind: self.kind.clone(),
            plural: self.plural.clone(),
        };
        let kind = Kind {
            resource: Arc::new(resource),
            namespaced: self.namespaced,
        };
        View::new(kind, Scope::Managed)
    }

    /// The owner's children of this kind, from the API server.
    pub(super) async fn children(&self, session: &Session) -> Result<Vec<Arc<Object>>> {
        let kind = self.view().kind;
        let owner = &session.owner;
        let own_namespace = self
            .own_namespace
            .then(|| session.operator.namespace.clone());
        let watched = &session
            .cluster
            .cache(&session.controller.reconciled())?
            .selection
            .namespaces;
        let selection = Selection {
            namespaces: self
                .namespace
                .clone()
                .or(own_namespace)
                .map_or_else(|| watched.clone(), |only| vec![only]),
            names: self.names.clone().unwrap_or_default(),
            labels: Some(format!("{OWNER_UID}={}", owner.uid)),
            ..Selection::default()
        };
        let mut children = match session.cluster.list_uncached(&kind, selection).await {
            Err(error) if is_unserved(&error) => Vec::new(),
            listed => listed.map_err(|error| {
                let plural = kind.qualified_plural();
                let holder = session.controller.holder(&session.operator);
                Error::from(error).while_doing(format!(
                    "cannot list {plural}, which an earlier release managed (to leave them, remove the \
                     annotation {})",
                    holder.distinct_name(Purpose::Managed)
                ))
            })?,
        };
        children.retain(|child| child.labelled && child.is_marked() && child.is_owned_by(owner));
        Ok(children)
    }
}
