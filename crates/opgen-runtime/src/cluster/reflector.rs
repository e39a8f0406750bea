//! Keeps a cache following the API server, and notices when it does not.
//!
//! A silent connection looks the same as a quiet cluster. So the server is asked to end each watch
//! after 30 s, and that end is the heartbeat. kube-runtime's watcher hides both it and the version
//! of a list.

use std::{collections::BTreeSet, pin::pin, sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, future::join_all};
use kube::api::WatchParams;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

use super::{
    api::{Api, code, explain},
    cache::{Cache, Notification},
    informer::Informer,
    selection::Keeps,
    sync_state::{Refusal, RelistReason, SyncState},
};
use crate::{
    model::object::{Key, Object, ObjectPacker, received::Received},
    system::debug_switches::scaled,
    telemetry::{health::Health, metrics::WatchMetrics},
};

const WATCH_LENGTH: Duration = Duration::from_secs(30);
/// How late the start or the end of a watch may be.
const WATCH_GRACE: Duration = Duration::from_secs(10);
/// How long a page of a list may take. It doubles with each failure, so that a slow server is not asked in vain for ever.
const FIRST_LIST_TIMEOUT: Duration = Duration::from_secs(15);
/// How long watches may keep failing before a list takes their place.
const FAILING_FOR_AT_MOST: Duration = Duration::from_secs(20);
/// How long lists may keep failing before the reconciles that do not read the kind go on without it.
const OUTAGE_AFTER: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(200);
const SLOWEST_RETRY: Duration = Duration::from_secs(3);
const SAME_PROBLEM_LOGGED_EVERY: Duration = Duration::from_secs(60);

/// Fills `cache` until this future is dropped. Each informer has its own backoff, so one that fails delays
/// no other.
pub(crate) async fn run(cache: &Cache, api: &Api, health: &Health) {
    let reflectors = cache.informers.iter().map(|informer| {
        let plural = cache.kind.qualified_plural();
        let Informer {
            namespace, name, ..
        } = informer;
        let reasons = RelistReason::ALL_RESTARTS.map(RelistReason::label);
        let reflector = Reflector {
            topic: format!(
                "watch {plural} {namespace:?} {name:?} {:?}",
                cache.selection
            ),
            metrics: WatchMetrics::new(&api.metrics, &plural, reasons),
            plural,
            cache,
            informer,
            api,
            health,
            packer: ObjectPacker::default(),
            version: None,
            failed_lists: 0,
            trouble: None,
        };
        reflector.run()
    });
    join_all(reflectors).await;
}

struct Reflector<'a> {
    cache: &'a Cache,
    informer: &'a Informer,
    api: &'a Api,
    health: &'a Health,
    plural: String,
    topic: String,
    metrics: WatchMetrics,
    packer: ObjectPacker,
    /// The `resourceVersion` at which the next watch starts. There is none until a list has ended.
    version: Option<String>,
    failed_lists: u32,
    /// What has gone wrong since a watch last showed that it works.
    trouble: Option<Trouble>,
}

struct Trouble {
    /// When the failures began, or when the last list ended if that is later.
    since: Instant,
    delay: Duration,
    logged: Option<(String, Instant)>,
}

#[derive(Deserialize)]
struct WatchEvent<'a, Body> {
    #[serde(rename = "type")]
    type_: &'a str,
    object: Body,
}

/// A watch ends when its optional kind is removed, or nobody needs its cache. Its problems end with it.
impl Drop for Reflector<'_> {
    fn drop(&mut self) {
        self.health.report(&self.topic, Vec::new());
    }
}

impl Reflector<'_> {
    async fn run(mut self) {
        loop {
            let reason = self.informer.sync.lock().requested_relist;
            let reason = reason.filter(|_| self.version.take().is_some());
            if let Some(reason) = reason {
                self.report_relist(reason);
            }
            let is_likely_current = reason == Some(RelistReason::Starting)
                && self.cache.selection.keeps == Keeps::Everything;
            let informer = self.informer;
            let (verb, result) = match self.version.clone() {
                None if is_likely_current => ("list", self.compare_versions().await),
                None => ("list", self.list().await),
                Some(version) => tokio::select! {
                    biased;
                    () = informer.relist_requested() => continue,
                    result = self.watch(&version) => ("watch", result),
                },
            };
            if let Err(error) = result {
                self.failed(verb, &error);
                self.back_off().await;
            }
        }
    }

    fn report_relist(&self, reason: RelistReason) {
        let why = match reason {
            RelistReason::Starting => return,
            RelistReason::Expired => return self.metrics.restarted(reason.label()),
            RelistReason::Silent => "it has fallen silent",
            RelistReason::UnmetExpectation => {
                "it does not show a change that the server has stored"
            }
            RelistReason::Failing => "requests keep failing",
        };
        self.metrics.restarted(reason.label());
        let plural = &self.plural;
        tracing::warn!("the watch of {plural} has stopped following: {why}; listing them again");
    }

    /// Lists only the metadata, which takes half as long. If every version is the cached one, that counts as
    /// the relist; otherwise a full list follows. The next watch starts at the version of this list, as the
    /// old watch could still bring changes that have since been undone.
    async fn compare_versions(&mut self) -> kube::Result<()> {
        let cache = self.cache;
        let informer = self.informer;
        cache.update(informer, SyncState::begin_list);
        let mut pages = 0;
        let mut listed = 0;
        let is_cached = |(key, version): &(Key, String)| {
            cache
                .get(key)
                .is_some_and(|cached| *cached.resource_version == **version)
        };
        let take = |page: Vec<(Key, String)>| {
            pages += 1;
            listed += page.len();
            cache.update(informer, |sync| sync.got_page(pages));
            page.iter().all(is_cached)
        };
        let params = cache.selection.params(informer.name.as_deref());
        let limit = self.page_timeout();
        let listing = self.api.list_versions(
            &cache.kind,
            informer.namespace.as_deref(),
            params,
            limit,
            take,
        );
        let version = listing.await;
        cache.update(informer, SyncState::abandon_list);
        if let Some(version) = version?.filter(|_| listed == cache.objects_of(informer).len()) {
            self.end_list(version);
        }
        Ok(())
    }

    async fn list(&mut self) -> kube::Result<()> {
        let limit = self.page_timeout();
        let cache = self.cache;
        let informer = self.informer;
        let packer = &mut self.packer;
        cache.update(informer, SyncState::begin_list);
        let params = cache.selection.params(informer.name.as_deref());
        let keeps = cache.selection.keeps;
        let mut listed = BTreeSet::new();
        let mut pages = 0;
        let mut asked_at = Instant::now();
        let mut slowest_page = Duration::ZERO;
        let take = |page: Vec<Arc<Object>>| {
            for object in page.into_iter().filter(|_| keeps != Keeps::Nothing) {
                listed.insert(object.key.clone());
                cache.put(&packer.pack(Arc::unwrap_or_clone(object)));
            }
            pages += 1;
            slowest_page = slowest_page.max(asked_at.elapsed());
            asked_at = Instant::now();
            cache.update(informer, |sync| sync.got_page(pages));
        };
        self.failed_lists += 1;
        let listing = self.api.list(
            &cache.kind,
            informer.namespace.as_deref(),
            params,
            keeps,
            limit,
            take,
        );
        let version = listing.await?;
        self.failed_lists = 0;
        informer.sync.lock().slowest_page = slowest_page;
        cache.remove_unlisted(informer, &listed);
        if keeps == Keeps::Nothing {
            cache.notify(Notification::Gap);
        }
        self.end_list(version);
        Ok(())
    }

    fn page_timeout(&self) -> Duration {
        let usual = scaled(FIRST_LIST_TIMEOUT).max(2 * self.informer.sync.lock().slowest_page);
        usual * 2u32.pow(self.failed_lists.min(2))
    }

    fn end_list(&mut self, version: String) {
        self.cache.update(self.informer, |sync| {
            sync.end_list(version.parse().unwrap_or(0))
        });
        self.version = Some(version);
        if let Some(trouble) = &mut self.trouble {
            trouble.since = Instant::now();
        }
    }

    async fn watch(&mut self, version: &str) -> kube::Result<()> {
        let cache = self.cache;
        let started = Instant::now();
        let length = scaled(WATCH_LENGTH);
        let grace = scaled(WATCH_GRACE);
        let seconds = length.as_secs().max(1);
        let selectors = cache.selection.params(self.informer.name.as_deref());
        let keeps = cache.selection.keeps;
        let params = WatchParams {
            label_selector: selectors.label_selector,
            field_selector: selectors.field_selector,
            timeout: seconds.try_into().ok(),
            ..WatchParams::default()
        };
        let api = self.api;
        let namespace = self.informer.namespace.as_deref();
        let mut lines = pin!(
            api.watch(&cache.kind, namespace, &params, keeps, version, grace)
                .await?
        );
        cache.update(self.informer, |sync| sync.refusal = None);
        self.health.report(&self.topic, Vec::new());

        let following = async {
            let mut line = String::new();
            while lines
                .read_line(&mut line)
                .await
                .map_err(kube::Error::ReadEvents)?
                > 0
            {
                if !line.trim().is_empty() {
                    self.absorb(&line)?;
                }
                line.clear();
            }
            Ok::<_, kube::Error>(())
        };
        match timeout(length + grace, following).await {
            Ok(Err(error)) => return Err(error),
            Ok(Ok(())) if started.elapsed().as_secs() >= seconds => self.trouble = None,
            // A server that shuts down does this, and so does a proxy that lets no event through.
            Ok(Ok(())) => self.back_off().await,
            Err(_) => {
                self.api.connections.replace(started);
                self.informer.request_relist(RelistReason::Silent);
            }
        }
        Ok(())
    }

    fn absorb(&mut self, line: &str) -> kube::Result<()> {
        let event: WatchEvent<Received> =
            serde_json::from_str(line).map_err(kube::Error::SerdeError)?;
        if event.type_ == "ERROR" {
            let status = serde_json::from_str(line).map(|event: WatchEvent<_>| event.object);
            return Err(status.map_or_else(kube::Error::SerdeError, kube::Error::Api));
        }
        let object = event.object.seen_by(self.api.operator);
        let is_kept = self.cache.selection.keeps != Keeps::Nothing;
        let object = match event.type_ {
            "ADDED" | "MODIFIED" if is_kept => self.packer.pack(object),
            _ => Arc::new(object),
        };
        match event.type_ {
            "ADDED" | "MODIFIED" => self.cache.put(&object),
            "DELETED" => self.cache.remove(object.clone()),
            _ => {}
        }
        self.version = Some(object.resource_version.to_string());
        self.trouble = None;
        self.cache
            .update(self.informer, |sync| sync.delivered(object.revision()));
        Ok(())
    }

    fn failed(&mut self, verb: &str, error: &kube::Error) {
        let message = format!("cannot {verb} {}: {}", self.plural, explain(error));
        let refusal = match code(error) {
            Some(410) if verb == "watch" => {
                return self.informer.request_relist(RelistReason::Expired);
            }
            Some(code @ (400 | 403 | 404)) => Some(Refusal {
                code,
                message: message.clone(),
            }),
            _ => None,
        };
        let (is_optional, is_awaited) = {
            let sync = self.informer.sync.lock();
            (sync.may_be_absent, sync.is_awaited())
        };
        let is_absent = is_optional && code(error) == Some(404);
        self.cache.update(self.informer, |sync| {
            // An optional kind stays unread until it has been listed, or has been found to be unavailable.
            if !is_awaited {
                sync.refusal = refusal.clone();
            }
            if verb == "list" && !is_absent && (refusal.is_none() || is_awaited) {
                sync.list_failed(&explain(error), scaled(OUTAGE_AFTER));
            }
        });
        if is_absent {
            return;
        }
        // Other errors mean that the server is down for a moment, and turning unready would only add to that.
        if matches!(code(error), Some(400..=404 | 500)) && (!is_optional || refusal.is_some()) {
            return self.health.report(&self.topic, vec![message]);
        }
        let logged = &mut self.trouble().logged;
        let is_repeat = |(last, at): &(String, Instant)| {
            *last == message && at.elapsed() < scaled(SAME_PROBLEM_LOGGED_EVERY)
        };
        if !logged.as_ref().is_some_and(is_repeat) {
            tracing::warn!("{message}; trying again");
            *logged = Some((message, Instant::now()));
        }
    }

    async fn back_off(&mut self) {
        let is_watching = self.version.is_some() && self.informer.sync.lock().refusal.is_none();
        let trouble = self.trouble();
        let delay = trouble.delay;
        let since = trouble.since;
        trouble.delay = SLOWEST_RETRY.min(delay * 2);
        if is_watching && since.elapsed() >= scaled(FAILING_FOR_AT_MOST) {
            self.informer.request_relist(RelistReason::Failing);
        }
        sleep(scaled(delay)).await;
    }

    fn trouble(&mut self) -> &mut Trouble {
        self.trouble.get_or_insert_with(|| Trouble {
            since: Instant::now(),
            delay: FIRST_RETRY,
            logged: None,
        })
    }
}
