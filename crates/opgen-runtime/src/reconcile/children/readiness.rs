//! Whether the children that a reconcile asked for are ready.

use std::sync::Arc;

use kube::api::ObjectMeta;

use super::lookup::Children;
use crate::{
    decisions::{
        pruning::Seen,
        readiness::{Readiness, judge},
    },
    model::{
        kind::Kind,
        object::{Key, Object},
    },
    reconcile::session::Session,
};

pub(crate) fn is_ready(children: &Children, child: &ObjectMeta) -> bool {
    let [namespace, name] = [&child.namespace, &child.name].map(|part| part.as_deref());
    let key = Key::new(namespace.unwrap_or_default(), name.unwrap_or_default());
    let Some(Seen::Present(child)) = children.seen(&key) else {
        return false;
    };
    remembered(children.session(), children.kind(), &child) == Readiness::Ready
}

/// Each with its kind and name. During cleanup, deleted ones count too.
pub(crate) fn readiness_of_all(session: &Session) -> Vec<(String, Readiness)> {
    // Copied, as the author's checks must not run under the lock.
    let children: Vec<_> = session
        .record()
        .children
        .all()
        .map(|(kind, _, seen)| (kind.clone(), seen.clone()))
        .collect();
    let judged = children.into_iter().filter_map(|(kind, seen)| {
        let (readiness, child) = match seen {
            Seen::Present(child) => (remembered(session, &kind, &child), child),
            Seen::Deleted(child) if session.owner.deleting => (being_deleted(), child),
            _ => return None,
        };
        Some((format!("{} {}", kind.name(), child.key.name), readiness))
    });
    judged.collect()
}

fn remembered(session: &Session, kind: &Kind, child: &Arc<Object>) -> Readiness {
    let is_it = |known: &&(Arc<Object>, Readiness)| Arc::ptr_eq(&known.0, child);
    if let Some((_, known)) = session.record().readiness.iter().find(is_it) {
        return known.clone();
    }
    let readiness = readiness_of(session, kind, child);
    let known = (child.clone(), readiness.clone());
    session.record().readiness.push(known);
    readiness
}

fn readiness_of(session: &Session, kind: &Kind, child: &Object) -> Readiness {
    if child.deleting {
        return being_deleted();
    }
    if session.cluster.takes_for_ready(kind, &child.key) {
        return Readiness::Ready;
    }
    let mut overrides = session.controller.readiness.iter();
    if let Some((_, check)) = overrides.rfind(|(checked, _)| checked == kind) {
        return check(child);
    }
    let has_status = session.cluster.has_status_subresource(kind);
    judge(kind.group(), kind.name(), has_status, &child.value())
}

fn being_deleted() -> Readiness {
    Readiness::Pending("it is being deleted".to_owned())
}
