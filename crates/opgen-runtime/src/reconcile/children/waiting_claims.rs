//! A claim whose class has `WaitForFirstConsumer` gets a volume only when a pod mounts it, which for a CronJob
//! may be days later. Until then it has got as far as it can, so it is ready.
//!
//! The claim does not show that mode, and looks like one whose class does not exist. Reading the class would take
//! a ClusterRole, so the evidence is the Event in which Kubernetes says what the claim waits for.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{api::core::v1::Event, jiff::Timestamp};
use opgen_common::{
    json::text,
    readiness::claim::{FIRST_CONSUMER, may_await_first_consumer},
};

use crate::{
    cluster::selection::Selection,
    decisions::{pruning::Seen, readiness::Readiness},
    model::{kind::Kind, object::Object, rule::Rule},
    reconcile::session::Session,
};

const SOONEST_LOOK: Duration = Duration::from_secs(1);
const LATEST_LOOK: Duration = Duration::from_secs(60);

/// The rule that a controller with children of `kind` needs for this.
pub(crate) fn rule_for_waiting_claims(kind: &Kind) -> Option<Rule> {
    is_claim(kind)
        .then(|| Rule::new("", "events", &["list"]).because("Claims that wait for their first pod"))
}

/// Looks at each claim that the reconcile has asked for. Returns when to look again, as no watch tells of an Event.
pub(crate) async fn judge_waiting_claims(session: &Session) -> Option<Duration> {
    let claims = Vec::from_iter(
        session
            .record()
            .children
            .all()
            .filter_map(|(kind, _, seen)| match seen {
                Seen::Present(child) if is_claim(kind) => Some((kind.clone(), child.clone())),
                _ => None,
            }),
    );
    for (kind, claim) in claims {
        judge_if_waiting_claim(session, &kind, &claim).await;
    }
    session.record().claim_delays.iter().min().copied()
}

/// The same for one child, of any kind. Its delay is kept even if a later look finds the Event, because the
/// author may have been told meanwhile that the claim is not ready, and nothing else would wake them.
pub(super) async fn judge_if_waiting_claim(session: &Session, kind: &Kind, child: &Arc<Object>) {
    if let Some(delay) = look_for_event(session, kind, child).await {
        session.record().claim_delays.push(delay);
    }
}

async fn look_for_event(session: &Session, kind: &Kind, child: &Arc<Object>) -> Option<Duration> {
    let has_own_rule = || {
        session
            .controller
            .readiness
            .iter()
            .any(|(judged, _)| judged == kind)
    };
    let is_known = |known: &(Arc<Object>, Readiness)| {
        Arc::ptr_eq(&known.0, child) && known.1 == Readiness::Ready
    };
    if !is_claim(kind)
        || child.deleting
        || has_own_rule()
        || session.record().readiness.iter().any(is_known)
    {
        return None;
    }
    let claim = child.value();
    if !may_await_first_consumer(&claim) {
        return None;
    }
    let selection = Selection {
        namespaces: vec![child.key.namespace.to_string()],
        fields: Some(format!(
            "involvedObject.uid={},reason={FIRST_CONSUMER}",
            child.uid
        )),
        ..Selection::default()
    };
    // If the Events cannot be read, the claim stays what its status says: not bound.
    let events = session
        .cluster
        .list_uncached(&Kind::of::<Event>(), selection)
        .await;
    if events.is_ok_and(|events| !events.is_empty()) {
        session
            .record()
            .readiness
            .insert(0, (child.clone(), Readiness::Ready));
        return None;
    }
    // The Event comes within moments if it comes at all, so an older claim is looked at less often.
    let created = text(&claim["metadata"]["creationTimestamp"]).parse().ok()?;
    let age = Timestamp::now().duration_since(created).unsigned_abs();
    Some(age.clamp(SOONEST_LOOK, LATEST_LOOK))
}

fn is_claim(kind: &Kind) -> bool {
    kind.is("", "PersistentVolumeClaim")
}
