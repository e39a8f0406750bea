use std::sync::Arc;

use futures::future::join_all;
use opgen_common::stored::MANAGED_BY;

use super::{
    cache::Cache,
    freshness::Doubt,
    seam::{Scope, View},
    selection::{Keeps, Selection},
};
use crate::{exploring::is_one_of_many, kind::Kind, limit::Limit, object::Object};

/// Hands out caches, so that controllers that want the same objects share one watch.
pub(crate) struct Caches {
    operator: &'static str,
    share: Share,
    caches: Vec<Arc<Cache>>,
    /// Those of them that hold objects to reconcile.
    reconciled: Vec<Arc<Cache>>,
}

/// The part of the cluster that this install works on.
pub(crate) struct Share {
    /// Empty for all.
    pub watched_namespaces: Vec<String>,
    /// Further ones, in which it only reads objects by name.
    pub read_namespaces: Vec<String>,
    pub own_namespace: String,
    pub selector: Option<String>,
}

/// How a controller narrows one of its views.
#[derive(Default)]
pub(crate) struct Narrowing {
    pub limit: Limit,
    pub labels: Option<String>,
    pub fields: Option<String>,
}

impl Caches {
    pub fn new(operator: &'static str, share: Share) -> Self {
        Self {
            operator,
            share,
            caches: Vec::new(),
            reconciled: Vec::new(),
        }
    }

    pub fn of(&mut self, view: &View, narrowing: Narrowing) -> Arc<Cache> {
        let selection = self.selection(view.scope, narrowing);
        let mut caches = self.caches.iter();
        let known = caches.find(|it| it.kind == view.kind && it.selection == selection);
        let cache = known.cloned().unwrap_or_else(|| {
            let cache = Arc::new(Cache::new(view.kind.clone(), selection));
            self.caches.push(cache.clone());
            cache
        });
        if view.scope == Scope::Reconciled {
            self.reconciled.push(cache.clone());
        }
        cache
    }

    fn selection(&self, scope: Scope, narrowing: Narrowing) -> Selection {
        let (share, limit) = (&self.share, narrowing.limit);
        let namespaces = match limit.only_namespace(&share.own_namespace) {
            Some(namespace) => vec![namespace.to_owned()],
            None if scope == Scope::Followed => {
                [&*share.watched_namespaces, &share.read_namespaces].concat()
            }
            None => share.watched_namespaces.clone(),
        };
        let (labels, keeps) = match scope {
            Scope::Reconciled => (share.selector.clone(), Keeps::Everything),
            Scope::Children | Scope::Managed => {
                let ours = format!("{MANAGED_BY}={}", self.operator);
                let narrowed = share.selector.as_ref().filter(|_| is_one_of_many());
                let ours = narrowed.map(|it| format!("{ours},{it}")).unwrap_or(ours);
                (Some(ours), Keeps::Everything)
            }
            Scope::All => (narrowing.labels, Keeps::Everything),
            Scope::Metadata => (narrowing.labels, Keeps::Metadata),
            Scope::Followed => (None, Keeps::Nothing),
        };
        Selection {
            namespaces,
            names: limit.0.names.unwrap_or_default(),
            labels,
            fields: narrowing.fields,
            keeps,
        }
    }

    pub fn all(&self) -> &[Arc<Cache>] {
        &self.caches
    }

    /// Returns once each has all that the server had when this was called, or its kind does not answer.
    /// Owners are listed last, so that a child is never missing because of a deletion that its owner's list does not show.
    pub async fn catch_up(&self) {
        let is_reconciled = |cache: &&_| self.reconciled.iter().any(|it| Arc::ptr_eq(it, cache));
        let (owners, others): (Vec<_>, Vec<_>) = self.caches.iter().partition(is_reconciled);
        for caches in [others, owners] {
            caches.iter().for_each(|it| it.doubt(Doubt::Starting));
            join_all(caches.iter().map(|it| it.caught_up())).await;
        }
    }
}

/// What `caches` have with `owner` as its controller.
pub(crate) fn dependents_in(caches: &[Arc<Cache>], owner: &Object) -> Vec<(Kind, Arc<Object>)> {
    let dependents = caches.iter().flat_map(|cache| {
        let owned = cache.owned_by(owner).into_iter();
        owned.map(|dependent| (cache.kind.clone(), dependent))
    });
    dependents.collect()
}
