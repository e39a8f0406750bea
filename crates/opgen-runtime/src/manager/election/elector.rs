//! Takes, renews and releases the Lease, on time.

use std::time::Duration;

use k8s_openapi::{api::coordination::v1::Lease, jiff::Timestamp};
use kube::api::PostParams;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{candidate::Candidate, leadership::Leadership};
use crate::{
    cluster::api::{code, is_outdated},
    model::error::Error,
    system::debug_switches::scaled,
};

const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// Where the Lease is kept.
pub(crate) trait Lock {
    async fn read(&self, name: &str) -> kube::Result<Option<Lease>>;

    /// Replaces the version that `lease` names, or creates it if it names none. Fails with 404 or
    /// 409 if somebody else was quicker.
    async fn write(&self, name: &str, lease: &Lease) -> kube::Result<Lease>;
}

/// Like client-go, this drops any field of the Lease that is newer than its types.
impl Lock for kube::Api<Lease> {
    async fn read(&self, name: &str) -> kube::Result<Option<Lease>> {
        match self.get(name).await {
            Err(error) if code(&error) == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    async fn write(&self, name: &str, lease: &Lease) -> kube::Result<Lease> {
        match lease.metadata.resource_version {
            Some(_) => self.replace(name, &PostParams::default(), lease).await,
            None => self.create(&PostParams::default(), lease).await,
        }
    }
}

pub(crate) struct Elector<'a, L> {
    lock: L,
    candidate: Candidate,
    leadership: &'a Leadership,
}

impl<'a, L: Lock> Elector<'a, L> {
    pub fn new(lock: L, candidate: Candidate, leadership: &'a Leadership) -> Self {
        Self {
            lock,
            candidate,
            leadership,
        }
    }

    /// Returns when this replica leads.
    pub async fn acquire(&mut self) {
        let mut is_logged = false;
        loop {
            match timeout(scaled(REQUEST_TIMEOUT), self.try_to_hold()).await {
                Ok(Ok(true)) => return,
                Ok(Err(error)) if !std::mem::replace(&mut is_logged, true) => {
                    tracing::warn!("cannot take the lease: {}", Error::from(error));
                }
                Err(_) if !std::mem::replace(&mut is_logged, true) => {
                    tracing::warn!("cannot take the lease: the API server gave no answer");
                }
                _ => {}
            }
            sleep(scaled(POLL_EVERY)).await;
        }
    }

    /// Renews the lease, and returns when this replica no longer leads.
    pub async fn keep(&mut self) {
        while let Some(deadline) = self.leadership.deadline() {
            let renewal = async {
                sleep(scaled(RENEW_EVERY)).await;
                // The process may have been paused during that sleep.
                if !self.leadership.is_held() {
                    return Ok(Ok(false));
                }
                timeout(scaled(REQUEST_TIMEOUT), self.try_to_hold()).await
            };
            match timeout_at(deadline, renewal).await {
                Ok(Ok(Ok(false))) | Err(_) => break,
                Ok(Ok(Err(error))) => {
                    tracing::warn!("cannot renew the lease: {}", Error::from(error));
                }
                Ok(Err(_)) => {
                    tracing::warn!("cannot renew the lease: the API server gave no answer")
                }
                Ok(Ok(Ok(true))) => {}
            }
        }
        self.leadership.set_deadline(None);
    }

    /// Lets another replica take over at once.
    pub async fn release(&mut self) {
        self.leadership.set_deadline(None);
        let name = &self.candidate.lease_name;
        let released = timeout(scaled(REQUEST_TIMEOUT), async {
            loop {
                let live = self.lock.read(name).await?;
                let Some(lease) = live.and_then(|live| self.candidate.release(live)) else {
                    return Ok(());
                };
                match self.lock.write(name, &lease).await {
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
        let live = self.lock.read(&self.candidate.lease_name).await?;
        let now = Instant::now();
        if let Some(live) = &live {
            self.candidate.observe(live.clone(), now);
        }
        if !self.candidate.may_claim(now) {
            return Ok(false);
        }
        let claimed = self.candidate.claim(live, Timestamp::now());
        match self.lock.write(&self.candidate.lease_name, &claimed).await {
            Err(error) if is_outdated(&error) && !self.leadership.is_held() => Ok(false),
            Err(error) => Err(error),
            Ok(lease) => {
                self.candidate.observe(lease, now);
                self.leadership
                    .set_deadline(Some(now + scaled(RENEW_DEADLINE)));
                Ok(true)
            }
        }
    }
}
