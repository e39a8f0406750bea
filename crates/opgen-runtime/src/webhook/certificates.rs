//! Issues and rotates the serving certificate, in a Secret that the replicas share.
//!
//! Each certificate signs itself, so the bundle is simply those that may be in use. A rotation takes
//! two steps, each made only when the last has been in place everywhere for a while: the next
//! certificate joins the bundle, and then it is served. The old one stays in the bundle until the
//! rotation after. So no replica ever shows a certificate that the API server does not yet, or no
//! longer, trust.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use k8s_openapi::{
    ByteString,
    api::core::v1::Secret,
    jiff::{SignedDuration, Timestamp},
};
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair, date_time_ymd};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::trust::{Named, TICK, Trust};
use crate::{
    Error, Result,
    api::is_outdated,
    kind::Kind,
    manager::tls::Identity,
    object::{Key, OPERATOR_NAME, Object},
};

const DAY: u64 = 24 * 3600;
const LIFETIME: Duration = Duration::from_secs(365 * DAY);
const RENEW_AFTER: SignedDuration = SignedDuration::from_secs(240 * DAY as i64);
/// For every API server and replica to have seen a change.
const SETTLING_TIME: Duration = Duration::from_secs(8);
/// Removing it from the Secret forces a rotation.
const RENEW_ANNOTATION: &str = "opgen/renew-after";

#[derive(Clone, PartialEq)]
struct Pair {
    certificate: String,
    key: String,
}

#[derive(Clone, PartialEq)]
struct Stored {
    current: Pair,
    next: Option<Pair>,
    bundle: String,
    renew_after: Option<Timestamp>,
}

pub(super) async fn keep_issued(trust: Trust, identity: Arc<Identity>) {
    let name = format!("{}-cert", trust.service.name);
    let secret = Named::new(
        Kind::of::<Secret>(),
        Key::new(&trust.service.namespace, &name),
    );
    tokio::join!(secret.watch(&trust.api, &trust.health), trust.watch());
    let mut keeper = Keeper {
        trust,
        secret,
        identity,
        serving: None,
        settled_since: Instant::now(),
    };
    loop {
        let stepped = keeper.step().await;
        // Quickly until there is something to serve.
        let pause = if keeper.serving.is_some() || stepped.is_err() {
            TICK
        } else {
            TICK / 10
        };
        keeper.trust.report(stepped.err());
        sleep(pause).await;
    }
}

struct Keeper {
    trust: Trust,
    secret: Named,
    identity: Arc<Identity>,
    serving: Option<Stored>,
    settled_since: Instant,
}

impl Keeper {
    async fn step(&mut self) -> Result<()> {
        let live = self.secret.get();
        let stored = live.as_deref().and_then(Stored::read);
        let Some(stored) = stored.filter(|stored| self.serve(stored)) else {
            // Somebody deleted or damaged it. What is being served goes back, due for rotation.
            let restored = match self.serving.clone() {
                Some(serving) => Stored {
                    renew_after: None,
                    ..serving
                },
                None => Stored::first(self.issue()?),
            };
            return self.store(live.as_deref(), &restored).await;
        };
        let published = self.trust.publish(&stored.bundle).await;
        if !matches!(published, Ok(true)) {
            self.settled_since = Instant::now();
        }
        if self.settled_since.elapsed() < SETTLING_TIME {
            return published.map(drop);
        }

        let advanced = match stored.next {
            Some(next) => {
                tracing::info!("rotating the webhook certificate");
                Stored {
                    bundle: stored.bundle,
                    ..Stored::first(next)
                }
            }
            None if stored.renew_after < Some(Timestamp::now()) => {
                let next = self.issue()?;
                let bundle = format!("{}{}", stored.current.certificate, next.certificate);
                Stored {
                    next: Some(next),
                    bundle,
                    ..stored
                }
            }
            None => return Ok(()),
        };
        self.store(live.as_deref(), &advanced).await
    }

    /// Returns false if the pair is unusable.
    fn serve(&mut self, stored: &Stored) -> bool {
        if self.serving.as_ref() != Some(stored) {
            let Pair { certificate, key } = &stored.current;
            if self
                .identity
                .set(certificate.as_bytes(), key.as_bytes())
                .is_err()
            {
                return false;
            }
            self.serving = Some(stored.clone());
            self.settled_since = Instant::now();
        }
        true
    }

    fn issue(&self) -> Result<Pair> {
        let Key { namespace, name } = &self.trust.service;
        let mut params = CertificateParams::new([format!("{name}.{namespace}.svc")])?;
        let since_epoch = Duration::try_from(Timestamp::now().as_duration())?;
        let now = date_time_ymd(1970, 1, 1) + since_epoch;
        // The API server's clock may be behind this one.
        (params.not_before, params.not_after) = (now - Duration::from_secs(DAY), now + LIFETIME);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.distinguished_name.push(DnType::CommonName, &**name);
        let key = KeyPair::generate()?;
        Ok(Pair {
            certificate: params.self_signed(&key)?.pem(),
            key: key.serialize_pem(),
        })
    }

    async fn store(&self, live: Option<&Object>, stored: &Stored) -> Result<()> {
        let mut secret = stored.as_patch();
        if let Some(live) = live {
            return self.trust.patch(&self.secret, live, secret).await;
        }
        let (api, key) = (&self.trust.api, &self.secret.key);
        crate::engine::drop_nulls(&mut secret);
        (secret["apiVersion"], secret["kind"]) = ("v1".into(), "Secret".into());
        secret["metadata"]["name"] = (*key.name).into();
        secret["metadata"]["labels"] = json!({OPERATOR_NAME: api.operator});
        match api.create(&self.secret.cache.kind, key, &mut secret).await {
            Err(error) if !is_outdated(&error) => {
                Err(Error::from(error).while_doing(format!("cannot create Secret {key}")))
            }
            _ => Ok(()),
        }
    }
}

impl Stored {
    fn first(current: Pair) -> Self {
        Self {
            bundle: current.certificate.clone(),
            current,
            next: None,
            renew_after: Timestamp::now().checked_add(RENEW_AFTER).ok(),
        }
    }

    fn read(secret: &Object) -> Option<Self> {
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

    fn as_patch(&self) -> Value {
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
