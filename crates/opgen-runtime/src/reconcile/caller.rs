//! On whose behalf a handle acts: a reconcile, or a task or a review, which have no object.

use std::{any::TypeId, sync::Arc};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::{access::Access, failures::Attempt, session::Session, settings::OperatorSettings};
use crate::{
    cluster::{
        extent::Extent,
        seam::{Cluster, Query, View},
    },
    model::{
        error::Result,
        kind::Kind,
        object::{Key, Object},
    },
    telemetry::redact::Redactor,
};

#[derive(Clone)]
pub enum Caller {
    Reconcile(Arc<Session>),
    Ownerless(Arc<Ownerless>),
}

/// One run of a task, or one review.
pub struct Ownerless {
    environment: Arc<Environment>,
    namespace: Arc<str>,
    redactor: Mutex<Redactor>,
}

/// What all runs of one task, or all reviews of one webhook, share.
pub(crate) struct Environment {
    pub operator: Arc<OperatorSettings>,
    pub cluster: Arc<dyn Cluster>,
    pub access: Access,
    /// The types of the `State`s that its parameters take, each with its name.
    pub states: Vec<(TypeId, &'static str)>,
    pub views: Vec<View>,
}

impl Environment {
    /// Waits for its own states and caches, and no others. Meanwhile `awaited` names the one that it waits
    /// for, so that a caller who gives up can say why.
    pub async fn prepared(&self, awaited: &mut String) {
        for (id, name) in &self.states {
            *awaited = format!("the start-up function that returns {name}");
            self.operator.states.provided(*id).await;
        }
        for view in &self.views {
            *awaited = format!("a list of {}", view.kind.qualified_plural());
            if let Ok(cache) = self.cluster.cache(view) {
                // Only the first list is waited for, and not even that if the server refuses it.
                tokio::select! {
                    () = cache.synced() => {}
                    () = cache.caught_up() => {}
                }
            }
        }
    }
}

impl From<&Arc<Session>> for Caller {
    fn from(session: &Arc<Session>) -> Self {
        Self::Reconcile(session.clone())
    }
}

impl Caller {
    pub(crate) fn ownerless(environment: &Arc<Environment>, namespace: &str) -> Self {
        let mut redactor = Redactor::long_lived();
        redactor.learn_from(&environment.operator.read_at_start_up.lock());
        Self::Ownerless(Arc::new(Ownerless {
            environment: environment.clone(),
            namespace: namespace.into(),
            redactor: Mutex::new(redactor),
        }))
    }

    pub(crate) fn session(&self) -> Option<&Session> {
        match self {
            Self::Reconcile(session) => Some(session),
            Self::Ownerless(_) => None,
        }
    }

    pub(crate) fn operator(&self) -> &OperatorSettings {
        match self {
            Self::Reconcile(session) => &session.operator,
            Self::Ownerless(ownerless) => &ownerless.environment.operator,
        }
    }

    /// The cluster that the operator runs in. A handle works on the one in its `HandleScope`.
    pub(crate) fn cluster(&self) -> &Arc<dyn Cluster> {
        match self {
            Self::Reconcile(session) => &session.cluster,
            Self::Ownerless(ownerless) => &ownerless.environment.cluster,
        }
    }

    pub(super) fn access(&self) -> &Access {
        match self {
            Self::Reconcile(session) => &session.controller.access,
            Self::Ownerless(ownerless) => &ownerless.environment.access,
        }
    }

    /// The namespace in which its handles look unless they are told otherwise. It is empty for a task, and
    /// for an object that is cluster-scoped.
    pub(super) fn namespace(&self) -> &Arc<str> {
        match self {
            Self::Reconcile(session) => session.namespace(),
            Self::Ownerless(ownerless) => &ownerless.namespace,
        }
    }

    pub(crate) fn redactor(&self) -> MappedMutexGuard<'_, Redactor> {
        match self {
            Self::Reconcile(session) => {
                MutexGuard::map(session.record(), |record| &mut record.redactor)
            }
            Self::Ownerless(ownerless) => {
                MutexGuard::map(ownerless.redactor.lock(), |redactor| redactor)
            }
        }
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.redactor().redact(text)
    }

    pub(crate) fn finds_served(&self, kind: &Kind) -> Result<bool> {
        match self {
            Self::Reconcile(session) => session.finds_served(kind),
            Self::Ownerless(_) => self.cluster().serves(kind),
        }
    }

    /// Tells the redactor of a name that the author asked for. It may be a Secret's value and no object's name.
    pub(crate) fn note_name(&self, key: &Key) {
        self.redactor().learn_unless_secret(&key.name);
    }

    pub(crate) fn note_read(&self, kind: &Kind, object: &Object) {
        match self {
            Self::Reconcile(session) => session.note_read(kind, object),
            Self::Ownerless(_) => self.redactor().learn(kind, || object.value()),
        }
    }

    /// Keeps a reconcile from taking what it could not read for something that is absent.
    pub(crate) fn note_reading<T>(&self, kind: &Kind, key: &Key, result: Result<T>) -> Result<T> {
        match self {
            Self::Reconcile(session) => session.note_attempt(Attempt::Read, kind, key, result),
            Self::Ownerless(_) => result,
        }
    }

    pub(crate) fn note_watched(&self, view: &View, query: Query, found: &[Arc<Object>]) {
        found
            .iter()
            .for_each(|object| self.note_read(&view.kind, object));
        if let Extent::Object(key) = &query.extent {
            self.note_name(key);
        }
        if let Some(session) = self.session() {
            session.note_watched(view, query, found);
        }
    }
}
