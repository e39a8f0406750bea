//! Leader election on a Lease, judged only by this process's monotonic clock.
//!
//! A leader may write until `RENEW_DEADLINE` after it *sent* its last successful renewal. A rival
//! takes over `LEASE_DURATION` after it *saw* that renewal. The first always ends sooner, whatever
//! the two wall clocks say.

use std::time::Duration;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use kube::{api::PostParams, core::Request};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::{
    Error,
    api::{Api, code, is_outdated},
    object::OPERATOR_NAME,
};

const LEASE_DURATION: Duration = Duration::from_secs(15);
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// Until when this replica may write.
#[derive(Default)]
pub(super) struct Mandate(Mutex<Option<Instant>>);

impl Mandate {
    pub fn holds(&self) -> bool {
        self.deadline().is_some()
    }

    fn deadline(&self) -> Option<Instant> {
        self.0.lock().filter(|deadline| Instant::now() < *deadline)
    }

    fn set(&self, deadline: Option<Instant>) {
        *self.0.lock() = deadline;
    }
}

pub(super) struct Elector<'a> {
    api: &'a Api,
    mandate: &'a Mandate,
    identity: &'a str,
    name: &'a str,
    collection: String,
    /// The Lease as last seen, and since when it has looked so.
    seen: Option<(Value, Instant)>,
}

impl<'a> Elector<'a> {
    pub fn new(
        api: &'a Api,
        mandate: &'a Mandate,
        identity: &'a str,
        namespace: &str,
        name: &'a str,
    ) -> Self {
        Self {
            api,
            mandate,
            identity,
            name,
            collection: format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"),
            seen: None,
        }
    }

    /// Returns when this replica leads.
    pub async fn acquire(&mut self) {
        let mut complained = false;
        loop {
            match timeout(REQUEST_TIMEOUT, self.try_to_hold()).await {
                Ok(Ok(true)) => return,
                Ok(Err(error)) if !std::mem::replace(&mut complained, true) => {
                    tracing::warn!("cannot take the lease: {}", Error::from(error));
                }
                _ => {}
            }
            sleep(POLL_EVERY).await;
        }
    }

    /// Renews the lease, and returns when this replica no longer leads.
    pub async fn keep(&mut self) {
        while let Some(deadline) = self.mandate.deadline() {
            let renewal = async {
                sleep(RENEW_EVERY).await;
                // The process may have been paused during that sleep.
                if !self.mandate.holds() {
                    return Ok(Ok(false));
                }
                timeout(REQUEST_TIMEOUT, self.try_to_hold()).await
            };
            match timeout_at(deadline, renewal).await {
                Ok(Ok(Ok(false))) | Err(_) => break,
                Ok(Ok(Err(error))) => {
                    tracing::warn!("cannot renew the lease: {}", Error::from(error));
                }
                Ok(Ok(Ok(true)) | Err(_)) => {}
            }
        }
        self.mandate.set(None);
    }

    /// Lets a rival take over at once.
    pub async fn release(&mut self) {
        self.mandate.set(None);
        let released = timeout(REQUEST_TIMEOUT, async {
            loop {
                let Some(mut lease) = self.fetch().await?.filter(|it| self.is_ours(it)) else {
                    return Ok(());
                };
                lease["spec"]["holderIdentity"] = "".into();
                match self.replace(&lease).await {
                    // A renewal that was abandoned on the way has landed after all.
                    Err(error) if code(&error) == Some(409) => {}
                    other => return other.map(drop),
                }
            }
        });
        if let Ok(Err(error)) = released.await {
            tracing::warn!("cannot release the lease: {}", Error::from(error));
        }
    }

    /// Takes or renews the lease. False if somebody else holds it.
    async fn try_to_hold(&mut self) -> kube::Result<bool> {
        let live = self.fetch().await?;
        // A deleted Lease counts as still held by whoever was last seen to hold it.
        let last = self.seen.take();
        self.seen = match (live.clone(), last) {
            (Some(live), Some((last, since))) if live["spec"] == last["spec"] => {
                Some((live, since))
            }
            (Some(live), _) => Some((live, Instant::now())),
            (None, last) => last,
        };
        if let Some((lease, since)) = &self.seen
            && !self.is_ours(lease)
            && lease["spec"]["holderIdentity"]
                .as_str()
                .is_some_and(|it| !it.is_empty())
        {
            let duration = lease["spec"]["leaseDurationSeconds"].as_u64();
            if since.elapsed() < duration.map_or(LEASE_DURATION, Duration::from_secs) {
                return Ok(false);
            }
        }

        let sent = Instant::now();
        let written = match live {
            Some(lease) => self.replace(&self.claimed(lease)).await,
            None => {
                let labels = json!({OPERATOR_NAME: self.api.operator});
                let lease =
                    self.claimed(json!({"metadata": {"name": self.name, "labels": labels}}));
                self.api.post(&self.collection, &lease).await
            }
        };
        match written {
            Err(error) if is_outdated(&error) && !self.mandate.holds() => Ok(false),
            Err(error) => Err(error),
            Ok(lease) => {
                self.seen = Some((lease, sent));
                self.mandate.set(Some(sent + RENEW_DEADLINE));
                Ok(true)
            }
        }
    }

    fn claimed(&self, mut lease: Value) -> Value {
        let now = json!(MicroTime(Timestamp::now()));
        if !self.is_ours(&lease) {
            let transitions = lease["spec"]["leaseTransitions"].as_i64();
            lease["spec"]["leaseTransitions"] = transitions.map_or(0, |count| count + 1).into();
            lease["spec"]["acquireTime"] = now.clone();
        }
        lease["spec"]["holderIdentity"] = self.identity.into();
        lease["spec"]["leaseDurationSeconds"] = LEASE_DURATION.as_secs().into();
        lease["spec"]["renewTime"] = now;
        lease
    }

    fn is_ours(&self, lease: &Value) -> bool {
        lease["spec"]["holderIdentity"] == self.identity
    }

    async fn fetch(&self) -> kube::Result<Option<Value>> {
        let request = Request::new(&self.collection).get(self.name, &Default::default());
        match self.api.value(request).await {
            Err(error) if code(&error) == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    async fn replace(&self, lease: &Value) -> kube::Result<Value> {
        let (params, body) = (PostParams::default(), lease.to_string().into_bytes());
        let request = Request::new(&self.collection).replace(self.name, &params, body);
        self.api.value(request).await
    }
}
