//! Decides whether this replica may take the Lease, and what it then writes.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp,
};
use opgen_common::stored::OPERATOR_NAME;
use tokio::time::Instant;

use crate::system::debug_switches::scaled;

const LEASE_SECONDS: u16 = 15;

pub(crate) struct Candidate {
    operator: &'static str,
    identity: String,
    pub(super) lease_name: String,
    /// The Lease as last seen, and since when it has looked so.
    seen: Option<(Lease, Instant)>,
}

impl Candidate {
    pub fn new(operator: &'static str, identity: &str, lease_name: &str) -> Self {
        Self {
            operator,
            identity: identity.to_owned(),
            lease_name: lease_name.to_owned(),
            seen: None,
        }
    }

    /// Notes how the Lease looks at `now`. A deleted one is not reported here, and so counts as
    /// still held by whoever was last seen to hold it.
    pub(super) fn observe(&mut self, lease: Lease, now: Instant) {
        let unchanged = self.seen.take().filter(|(last, _)| last.spec == lease.spec);
        self.seen = Some((lease, unchanged.map_or(now, |(_, since)| since)));
    }

    /// Whether the Lease is free, ours, or has gone unrenewed for as long as its holder asked.
    pub(super) fn may_claim(&self, now: Instant) -> bool {
        let Some((lease, since)) = &self.seen else {
            return true;
        };
        let seconds = lease
            .spec
            .as_ref()
            .and_then(|spec| spec.lease_duration_seconds);
        let seconds = seconds.and_then(|seconds| u64::try_from(seconds).ok());
        let duration = Duration::from_secs(seconds.unwrap_or(LEASE_SECONDS.into()));
        holder(lease).is_empty() || self.holds(lease) || now - *since >= duration
    }

    /// `live`, or a new Lease, as taken or renewed by this replica.
    pub(super) fn claim(&self, live: Option<Lease>, now: Timestamp) -> Lease {
        let mut lease = live.unwrap_or_else(|| {
            let mut lease = Lease::default();
            lease.metadata.name = Some(self.lease_name.clone());
            let label = (OPERATOR_NAME.to_owned(), self.operator.to_owned());
            lease.metadata.labels = Some([label].into());
            lease
        });
        let is_renewal = self.holds(&lease);
        let spec = lease.spec.get_or_insert_default();
        if !is_renewal {
            let transitions = spec.lease_transitions;
            spec.lease_transitions = Some(transitions.map_or(0, |count| count.saturating_add(1)));
            spec.acquire_time = Some(MicroTime(now));
        }
        spec.holder_identity = Some(self.identity.clone());
        let duration = scaled(Duration::from_secs(LEASE_SECONDS.into()));
        spec.lease_duration_seconds = Some(duration.as_secs_f64().ceil() as i32);
        spec.renew_time = Some(MicroTime(now));
        lease
    }

    /// `live` without a holder, if it is this replica's to give up.
    pub(super) fn release(&self, mut live: Lease) -> Option<Lease> {
        self.holds(&live).then(|| {
            live.spec.get_or_insert_default().holder_identity = Some(String::new());
            live
        })
    }

    fn holds(&self, lease: &Lease) -> bool {
        holder(lease) == self.identity
    }
}

fn holder(lease: &Lease) -> &str {
    let spec = lease.spec.as_ref();
    let holder = spec.and_then(|spec| spec.holder_identity.as_deref());
    holder.unwrap_or_default()
}
