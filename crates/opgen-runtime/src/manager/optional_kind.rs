//! Follows a kind that may not be installed, and watches it while it is.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use super::discovery::Resources;
use crate::{
    cluster::{api::Api, caches::SharedCache, reflector},
    engine::{Connection, ControllerLoop, Served},
    model::{error::Result, kind::Kind},
    system::debug_switches::scaled,
    telemetry::health::Health,
};

const LOOK_EVERY: Duration = Duration::from_secs(5);
/// However many reconciles ask for a look.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct OptionalKind {
    pub kind: Kind,
    pub caches: Vec<SharedCache>,
    pub loops: Vec<Arc<ControllerLoop>>,
    pub connection: Arc<Connection>,
    pub api: Api,
    pub health: Arc<Health>,
}

impl OptionalKind {
    /// `known` is dropped once the kind is found to be absent or not to answer, or its caches are filled.
    pub async fn follow(self, known: oneshot::Sender<()>) {
        let mut known = Some(known);
        let plural = self.kind.qualified_plural();
        self.caches.iter().for_each(|cache| cache.suspend());
        let mut served = match self.ask().await {
            Ok(served) => served,
            Err(error) => {
                self.connection
                    .undiscovered_kinds
                    .lock()
                    .push((self.kind.clone(), error.message));
                drop(known.take());
                self.look().await
            }
        };
        loop {
            if served == Served::No {
                self.mark_absent();
                tracing::info!("{plural} is not installed; doing without it until it is");
                drop(known.take());
                served = self.change_from(Served::No).await;
            }
            self.caches.iter().for_each(|cache| cache.resume());
            let watches = self
                .caches
                .iter()
                .map(|cache| reflector::run(cache, &self.api, &self.health));
            let using = async {
                join_all(self.caches.iter().map(|cache| cache.synced())).await;
                tracing::info!("{plural} is installed");
                self.mark(served);
                drop(known.take());
            };
            let watching = async {
                tokio::join!(join_all(watches), using);
                std::future::pending().await
            };
            served = tokio::select! {
                now = self.change_from(served) => now,
                never = watching => never,
            };
        }
    }

    fn mark_absent(&self) {
        self.mark(Served::No);
        self.caches.iter().for_each(|cache| cache.suspend());
    }

    fn mark(&self, served: Served) {
        let mut kinds = self.connection.optional_kinds.lock();
        kinds.retain(|(kind, _)| *kind != self.kind);
        kinds.push((self.kind.clone(), served));
        drop(kinds);
        self.connection
            .undiscovered_kinds
            .lock()
            .retain(|(kind, _)| *kind != self.kind);
        self.loops
            .iter()
            .for_each(|controller| controller.kind_changed(&self.kind));
    }

    async fn change_from(&self, served: Served) -> Served {
        loop {
            sleep(SHORTEST_PAUSE).await;
            let _ = timeout(
                scaled(LOOK_EVERY),
                self.connection.rediscover_optional.notified(),
            )
            .await;
            match self.look().await {
                now if now != served => return now,
                _ => {}
            }
        }
    }

    async fn ask(&self) -> Result<Served> {
        Ok(Resources::beside(&self.api, &self.kind)
            .await?
            .serves(&self.kind))
    }

    /// Only the server's own word counts: no answer is not an absence.
    async fn look(&self) -> Served {
        let mut has_warned = false;
        loop {
            match self.ask().await {
                Ok(served) => return served,
                Err(_) if has_warned => {}
                Err(error) => {
                    let plural = self.kind.qualified_plural();
                    tracing::warn!(
                        "cannot tell whether {plural} is installed: {error}; trying again"
                    );
                    has_warned = true;
                }
            }
            sleep(scaled(LOOK_EVERY)).await;
        }
    }
}
