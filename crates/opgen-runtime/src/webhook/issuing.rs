//! Issues the serving certificate, keeps it in a Secret that the replicas share, and carries out
//! its rotation.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{api::core::v1::Secret, jiff::Timestamp};
use opgen_common::{json::drop_nulls, stored::OPERATOR_NAME};
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair, date_time_ymd};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{
    rotation::{Pair, Rotation, Stored},
    trust::{TICK, Trust, WatchedObject},
};
use crate::{
    cluster::api::is_outdated,
    model::{
        error::{Error, Result},
        kind::Kind,
        object::{Key, Object},
    },
    system::tls::{self, Certificate},
    telemetry::health::WEBHOOKS,
};

const DAY: u64 = 24 * 3600;
const LIFETIME: Duration = Duration::from_secs(365 * DAY);

pub(super) async fn keep_issued(trust: Trust, secret: String, served: Arc<Certificate>) {
    let key = Key::new(&trust.service.namespace, &secret);
    let secret = WatchedObject::new(Kind::of::<Secret>(), key);
    tokio::join!(trust.watch_object(&secret), trust.watch());
    let mut issuer = Issuer {
        trust,
        secret,
        served,
        rotation: Rotation::new(Instant::now()),
    };
    loop {
        let stepped = issuer.step().await;
        // Quickly until there is something to serve.
        let pause = if issuer.rotation.serving().is_some() || stepped.is_err() {
            TICK
        } else {
            TICK / 10
        };
        issuer.trust.report(stepped.err());
        sleep(pause).await;
    }
}

struct Issuer {
    trust: Trust,
    secret: WatchedObject,
    served: Arc<Certificate>,
    rotation: Rotation,
}

impl Issuer {
    async fn step(&mut self) -> Result<()> {
        let live = self.secret.get();
        let stored = live.as_deref().and_then(Stored::read);
        let Some(stored) = stored.filter(|stored| self.serve(stored)) else {
            let restored = self
                .rotation
                .restored(Timestamp::now(), || issue(&self.trust.service))?;
            return self.store(live.as_deref(), &restored).await;
        };
        let published = self.trust.publish(&stored.bundle).await;
        let was_in_place = matches!(published, Ok(true));
        if was_in_place {
            self.trust.health.report(WEBHOOKS, Vec::new());
        }
        let (now, date, service) = (Instant::now(), Timestamp::now(), &self.trust.service);
        let step = self
            .rotation
            .next_step(was_in_place, now, date, || issue(service));
        let Some(advanced) = step? else {
            return published.map(drop);
        };
        if stored.next.is_some() {
            tracing::info!("rotating the webhook certificate");
        }
        self.store(live.as_deref(), &advanced).await
    }

    /// Returns false if the pair is unusable, or was issued for another Service.
    fn serve(&mut self, stored: &Stored) -> bool {
        if self.rotation.serving() == Some(stored) {
            return true;
        }
        let host = host_of(&self.trust.service);
        let mut pairs = stored.next.iter().chain([&stored.current]);
        if !pairs.all(|pair| tls::is_for(&pair.certificate, &host)) {
            return false;
        }
        let Pair { certificate, key } = &stored.current;
        let loaded = self.served.set(certificate.as_bytes(), key.as_bytes());
        if loaded.is_ok() {
            self.rotation.start_serving(stored.clone(), Instant::now());
        }
        loaded.is_ok()
    }

    async fn store(&self, live: Option<&Object>, stored: &Stored) -> Result<()> {
        let mut secret = stored.as_patch();
        if let Some(live) = live {
            return self.trust.patch(&self.secret, live, secret).await;
        }
        let api = &self.trust.api;
        let key = &self.secret.key;
        drop_nulls(&mut secret);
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

fn host_of(service: &Key) -> String {
    format!("{}.{}.svc", service.name, service.namespace)
}

fn issue(service: &Key) -> Result<Pair> {
    let mut params = CertificateParams::new([host_of(service)])?;
    let since_epoch = Duration::try_from(Timestamp::now().as_duration())?;
    let now = date_time_ymd(1970, 1, 1) + since_epoch;
    // The API server's clock may be behind this one.
    params.not_before = now - Duration::from_secs(DAY);
    params.not_after = now + LIFETIME;
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params
        .distinguished_name
        .push(DnType::CommonName, &*service.name);
    let key = KeyPair::generate()?;
    Ok(Pair {
        certificate: params.self_signed(&key)?.pem(),
        key: key.serialize_pem(),
    })
}
