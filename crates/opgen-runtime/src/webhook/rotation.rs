//! Decides when the webhooks' certificate is replaced, and what its Secret holds meanwhile.
//!
//! Each certificate signs itself, so the bundle is simply those that may be in use. A rotation takes
//! two steps, each made only when the last has been in place everywhere for a while: the next
//! certificate joins the bundle, and then it is served. The old one stays in the bundle until the
//! rotation after. So no replica ever shows a certificate that the API server does not yet, or no
//! longer, trust.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{
    ByteString,
    api::core::v1::Secret,
    jiff::{SignedDuration, Timestamp},
};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{error::Result, object::Object};

const RENEW_AFTER: SignedDuration = SignedDuration::from_hours(240 * 24);
/// For every API server and replica to have seen a change.
const SETTLING_TIME: Duration = Duration::from_secs(8);
/// Removing it from the Secret forces a rotation.
const RENEW_ANNOTATION: &str = "opgen/renew-after";

/// A certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub(super) struct Pair {
    pub certificate: String,
    pub key: String,
}

/// What the Secret holds.
#[derive(Clone, PartialEq)]
pub(super) struct Stored {
    pub current: Pair,
    pub next: Option<Pair>,
    pub bundle: String,
    renew_after: Option<Timestamp>,
}

/// One replica's part in the rotation.
pub(super) struct Rotation {
    serving: Option<Stored>,
    settled_since: Instant,
}

impl Rotation {
    pub fn new(now: Instant) -> Self {
        Self {
            serving: None,
            settled_since: now,
        }
    }

    pub fn serving(&self) -> Option<&Stored> {
        self.serving.as_ref()
    }

    pub fn start_serving(&mut self, stored: Stored, now: Instant) {
        self.serving = Some(stored);
        self.settled_since = now;
    }

    /// Notes that the bundle was missing somewhere, or may have been.
    pub fn bundle_was_missing(&mut self, now: Instant) {
        self.settled_since = now;
    }

    /// What to store in a Secret that is missing or damaged: what is being served, due for
    /// rotation, or else a first certificate.
    pub fn restored(
        &self,
        date: Timestamp,
        issue: impl FnOnce() -> Result<Pair>,
    ) -> Result<Stored> {
        Ok(match self.serving.clone() {
            Some(serving) => Stored {
                renew_after: None,
                ..serving
            },
            None => Stored::first(issue()?, date),
        })
    }

    /// What to store, if a step is due.
    pub fn next_step(
        &self,
        now: Instant,
        date: Timestamp,
        issue: impl FnOnce() -> Result<Pair>,
    ) -> Result<Option<Stored>> {
        let is_settled = now - self.settled_since >= SETTLING_TIME;
        let Some(stored) = self.serving.clone().filter(|_| is_settled) else {
            return Ok(None);
        };
        Ok(match stored.next {
            Some(next) => Some(Stored {
                bundle: stored.bundle,
                ..Stored::first(next, date)
            }),
            None if stored.renew_after < Some(date) => {
                let next = issue()?;
                Some(Stored {
                    bundle: format!("{}{}", stored.current.certificate, next.certificate),
                    next: Some(next),
                    ..stored
                })
            }
            None => None,
        })
    }
}

impl Stored {
    fn first(current: Pair, date: Timestamp) -> Self {
        Self {
            bundle: current.certificate.clone(),
            current,
            next: None,
            renew_after: date.checked_add(RENEW_AFTER).ok(),
        }
    }

    pub fn read(secret: &Object) -> Option<Self> {
        let secret: Secret = secret.decode().ok()?;
        let data = secret.data?;
        let text = |name: &str| String::from_utf8(data.get(name)?.0.clone()).ok();
        let pair = |stem: &str| {
            Some(Pair {
                certificate: text(&format!("{stem}.crt"))?,
                key: text(&format!("{stem}.key"))?,
            })
        };
        let annotations = secret.metadata.annotations.unwrap_or_default();
        Some(Self {
            current: pair("tls")?,
            next: pair("next"),
            bundle: text("ca.crt")?,
            renew_after: annotations
                .get(RENEW_ANNOTATION)
                .and_then(|it| it.parse().ok()),
        })
    }

    pub fn as_patch(&self) -> Value {
        let next = self.next.as_ref();
        let data = [
            ("tls.crt", Some(&self.current.certificate)),
            ("tls.key", Some(&self.current.key)),
            ("next.crt", next.map(|it| &it.certificate)),
            ("next.key", next.map(|it| &it.key)),
            ("ca.crt", Some(&self.bundle)),
        ];
        let bytes = |text: &String| ByteString(text.clone().into_bytes());
        let data = BTreeMap::from(data.map(|(name, text)| (name, text.map(bytes))));
        json!({"metadata": {"annotations": {RENEW_ANNOTATION: self.renew_after}}, "data": data})
    }
}
