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
use opgen_common::stored;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::model::{error::Result, object::Object};

const RENEW_AFTER: SignedDuration = SignedDuration::from_hours(240 * 24);
/// For every API server and replica to have seen a change.
const SETTLING_TIME: Duration = Duration::from_secs(8);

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

    /// What to store, if a step is due. A bundle that was missing anywhere starts the wait again.
    pub fn next_step(
        &mut self,
        bundle_was_in_place: bool,
        now: Instant,
        date: Timestamp,
        issue: impl FnOnce() -> Result<Pair>,
    ) -> Result<Option<Stored>> {
        if !bundle_was_in_place {
            self.settled_since = now;
        }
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
                .get(stored::RENEW_AFTER)
                .and_then(|time| time.parse().ok()),
        })
    }

    pub fn as_patch(&self) -> Value {
        let next = self.next.as_ref();
        let data = [
            ("tls.crt", Some(&self.current.certificate)),
            ("tls.key", Some(&self.current.key)),
            ("next.crt", next.map(|pair| &pair.certificate)),
            ("next.key", next.map(|pair| &pair.key)),
            ("ca.crt", Some(&self.bundle)),
        ];
        let bytes = |text: &String| ByteString(text.clone().into_bytes());
        let data = BTreeMap::from(data.map(|(name, text)| (name, text.map(bytes))));
        json!({"metadata": {"annotations": {stored::RENEW_AFTER: self.renew_after}}, "data": data})
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::tests::{object, seconds};

    const DAY: u64 = 24 * 3600;

    /// A replica that stores each step and sees it at once. Certificates are called A, B, C.
    struct Replica {
        rotation: Rotation,
        start: Instant,
        issued: Cell<u8>,
        is_trusted: bool,
    }

    fn issue(issued: &Cell<u8>) -> Result<Pair> {
        let name = char::from(b'A' + issued.replace(issued.get() + 1));
        Ok(Pair {
            certificate: name.to_string(),
            key: name.to_lowercase().to_string(),
        })
    }

    impl Replica {
        fn new() -> Self {
            let start = Instant::now();
            let mut this = Self {
                rotation: Rotation::new(start),
                start,
                issued: Cell::new(0),
                is_trusted: true,
            };
            assert_eq!(this.restore(), "A, trusting A");
            this
        }

        fn date(&self) -> Timestamp {
            Timestamp::UNIX_EPOCH + self.start.elapsed()
        }

        fn store(&mut self, stored: Stored) -> String {
            let text = format!("{}, trusting {}", stored.current.certificate, stored.bundle);
            self.rotation.start_serving(stored, Instant::now());
            text
        }

        fn restore(&mut self) -> String {
            let stored = self.rotation.restored(self.date(), || issue(&self.issued));
            self.store(stored.unwrap())
        }

        async fn step_after(&mut self, delay: u64) -> Option<String> {
            tokio::time::advance(seconds(delay)).await;
            let now = Instant::now();
            let date = self.date();
            let issued = &self.issued;
            let step = self
                .rotation
                .next_step(self.is_trusted, now, date, || issue(issued));
            step.unwrap().map(|stored| self.store(stored))
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_certificate_is_trusted_before_it_is_served_and_after() {
        let mut replica = Replica::new();
        for (delay, expected) in [
            (240 * DAY, None),
            (1, Some("A, trusting AB")),
            (7, None),
            (1, Some("B, trusting AB")),
            (240 * DAY, None),
            (1, Some("B, trusting BC")),
            (8, Some("C, trusting BC")),
        ] {
            assert_eq!(replica.step_after(delay).await.as_deref(), expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_next_certificate_waits_until_the_bundle_has_stayed_in_place() {
        let mut replica = Replica::new();
        assert!(replica.step_after(241 * DAY).await.is_some());
        for (delay, is_trusted) in [(100, false), (100, false), (7, true), (1, false)] {
            replica.is_trusted = is_trusted;
            assert_eq!(replica.step_after(delay).await, None);
        }
        replica.is_trusted = true;
        assert_eq!(replica.step_after(8).await.unwrap(), "B, trusting AB");
    }

    #[tokio::test(start_paused = true)]
    async fn a_lost_secret_gets_the_served_certificate_back_and_then_rotates() {
        let mut replica = Replica::new();
        assert_eq!(replica.restore(), "A, trusting A");
        assert_eq!(replica.step_after(8).await.unwrap(), "A, trusting AB");
    }

    #[test]
    fn the_secret_keeps_its_released_form() {
        let secret = json!({
            "metadata": {"annotations": {"opgen/renew-after": "2027-01-01T00:00:00Z"}},
            "data": {
                "tls.crt": "QQ==", "tls.key": "YQ==", "next.crt": "Qg==", "next.key": "Yg==",
                "ca.crt": "QUI=",
            },
        });
        let stored = Stored::read(&object(secret.clone())).unwrap();
        let current = &stored.current;
        let next = stored.next.as_ref().unwrap();
        assert_eq!(
            [
                &current.certificate,
                &current.key,
                &next.certificate,
                &next.key,
                &stored.bundle
            ],
            ["A", "a", "B", "b", "AB"]
        );
        assert_eq!(stored.as_patch(), secret);

        for (missing, is_usable) in [
            ("tls.crt", false),
            ("tls.key", false),
            ("ca.crt", false),
            ("next.key", true),
        ] {
            let mut secret = secret.clone();
            secret["data"].as_object_mut().unwrap().remove(missing);
            let next = Stored::read(&object(secret)).map(|stored| stored.next.is_some());
            assert_eq!(next, is_usable.then_some(false), "{missing}");
        }
    }
}
