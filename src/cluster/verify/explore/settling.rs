//! Waits until a family has stopped changing, or has gone.

use std::{
    collections::HashMap,
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use opgen_control_plane::Kubelet;
use serde_json::{Value, json};

use super::{
    family::{Family, View},
    mirror::Entry,
    runner::Runner,
    site::{Halt, Outcome, Site},
    snapshot::{Health, Snapshot, Trouble, authored_fields},
};
use crate::{
    cluster::{
        self, ApiClient,
        verify::{checks::why_left, transcript::State},
    },
    diagnostic::Result,
    formats::json::text,
};

const LOOK_EVERY: Duration = Duration::from_millis(40);
/// How often the operator may change one child, or the object's status, after one edit.
const MOST_CHANGES: [usize; 2] = [30, 150];
const MOST_CHILDREN: usize = 200;

/// How long nothing must have changed.
#[derive(Clone, Copy)]
pub struct Pace {
    /// If the object is ready, or has failed for good.
    quiet: Duration,
    /// If it should still become ready.
    patience: Duration,
    /// A reconcile that the author has asked for within this time is waited for.
    longest_timer: Duration,
    /// How many restarts must leave a new object as it is.
    pub restarts: usize,
    pub is_quick: bool,
    is_measuring: bool,
}

impl Pace {
    /// For the search, where a mistake costs only time.
    pub const QUICK: Self = Self {
        quiet: Duration::from_millis(200),
        patience: Duration::from_secs(3),
        longest_timer: Duration::from_secs(2),
        restarts: 1,
        is_quick: true,
        is_measuring: false,
    };
    /// For the first copy of the sample, whose pauses are not known yet.
    pub const MEASURING: Self = Self {
        longest_timer: Duration::from_secs(12),
        is_measuring: true,
        ..Self::QUICK
    };

    /// For what is reported.
    pub fn careful(timeout: Duration) -> Self {
        Self {
            quiet: Duration::from_millis(800),
            patience: Duration::from_secs(7).max(timeout / 4),
            longest_timer: timeout,
            restarts: 4,
            is_quick: false,
            is_measuring: false,
        }
    }
}

pub struct Settling<'l, 'a> {
    pub site: &'a Site<'a>,
    pub api: &'l ApiClient,
    pub runner: &'l mut Runner<'a>,
    pub family: &'l mut Family,
    pub pace: Pace,
    pub is_needed: bool,
}

/// Follows the changes of a family.
struct Activity {
    versions: Vec<(String, u64)>,
    changed_at: Instant,
    /// By title: the last state, and how many there have been.
    states: HashMap<String, (Value, usize)>,
}

impl Activity {
    fn new() -> Self {
        Self {
            versions: Vec::new(),
            changed_at: Instant::now(),
            states: HashMap::new(),
        }
    }

    /// Returns those that have changed.
    fn note<'m>(&mut self, members: &'m [Arc<Entry>]) -> Vec<&'m Entry> {
        let versions = Vec::from_iter(members.iter().map(|it| (it.uid.clone(), it.revision)));
        let changed = members
            .iter()
            .zip(&versions)
            .filter(|it| !self.versions.contains(it.1));
        let changed = changed.map(|it| &**it.0).collect();
        if versions != self.versions {
            (self.versions, self.changed_at) = (versions, Instant::now());
        }
        changed
    }

    /// Says what the operator keeps changing, if anything.
    fn restless(&mut self, view: &View, changed: &[&Entry]) -> Option<String> {
        for entry in changed.iter().filter(|it| !it.is_made_by_kubernetes) {
            let is_object = entry.uid == view.object.uid;
            let status = if is_object {
                &entry.value["status"]
            } else {
                &Value::Null
            };
            let state = json!([entry.uid, authored_fields(&entry.value, &[]), status]);
            let (last, count) = self.states.entry(view.title(entry)).or_default();
            *count += usize::from(*last != state);
            *last = state;
            if *count > MOST_CHANGES[usize::from(is_object)] {
                return Some(format!("{} keeps changing", view.title(entry)));
            }
        }
        (self.states.len() > MOST_CHILDREN).then(|| "new children keep coming".to_owned())
    }
}

impl Settling<'_, '_> {
    /// `revision` is that of the last write to the object. It also ends if the operator does.
    pub fn snapshot(self, revision: u64, expects_ready: bool) -> Outcome<Snapshot> {
        let (started, mut activity) = (Instant::now(), Activity::new());
        loop {
            sleep(LOOK_EVERY);
            if self.site.is_out_of_time() || self.site.is_cancelled() && !self.is_needed {
                return Err(Halt::OutOfTime);
            }
            let (is_over, members) = (
                !self.runner.is_running() || started.elapsed() > self.site.timeout,
                self.family.members(self.site.mirror),
            );
            self.runner.transcript.read()?;
            let pause = activity.changed_at.elapsed();
            let changed = activity.note(&members);
            if self.pace.is_measuring && !changed.is_empty() {
                let mut longest = self.site.longest_pause.lock();
                *longest = pause.max(*longest);
            }
            let object = members.iter().find(|it| it.uid == self.family.uid);
            let Some(object) = object.filter(|it| it.revision >= revision) else {
                // An operator may delete its own object.
                if is_over || activity.changed_at.elapsed() > self.pace.patience {
                    let health = Health::LeftAlone;
                    return Ok(Snapshot {
                        health,
                        ..Snapshot::default()
                    });
                }
                continue;
            };
            let view = View {
                object,
                members: &members,
                transcript: &self.runner.transcript,
                has_conditions: self.site.has_conditions,
            };
            let restless = activity.restless(&view, &changed);
            let quiet = activity.changed_at.elapsed();
            let has_settled = quiet >= self.pace.quiet
                && view.is_reconciled()
                && quiet >= self.quiet_needed(&view, expects_ready);
            if has_settled || is_over || restless.is_some() {
                let mut snapshot = view.snapshot();
                snapshot.trouble = restless.map(Trouble::Restless).or(snapshot.trouble);
                if snapshot.trouble.is_none() && snapshot.health != Health::Ready {
                    snapshot.trouble = self.refused_pod(&members)?.map(Trouble::Refusal);
                }
                return Ok(snapshot);
            }
        }
    }

    fn quiet_needed(&self, view: &View, expects_ready: bool) -> Duration {
        let (pace, pause) = (self.pace, *self.site.longest_pause.lock());
        let reconciles = view
            .members
            .iter()
            .filter_map(|it| view.transcript.reconcile_of(&it.uid));
        let is_ready = !matches!(view.health(), Health::Unready { .. });
        // The delay after a failure doubles, so there would always be one more to wait for.
        let timers = reconciles.filter(|it| {
            it.ending.state != State::Failed
                || expects_ready && it.failures.iter().all(|it| it.code == Some(500))
        });
        let longest = if is_ready {
            Pace::QUICK.longest_timer
        } else {
            pace.longest_timer
        };
        let timers = timers
            .filter_map(|it| it.ending.again_after())
            .filter(|it| *it <= longest);
        let has_failed = view
            .states()
            .any(|it| it == State::Failed || it == State::Terminal);
        let is_hopeless = has_failed
            || view.object.value["spec"]
                .to_string()
                .contains(Kubelet::MISSING_IMAGE);
        let wait = match view.states().any(|it| it == State::Terminal) {
            _ if is_ready => pace.quiet,
            true => pace.quiet * 2,
            false if pace.is_measuring && !has_failed => pace.longest_timer,
            false if expects_ready => pace.patience + pause,
            false if is_hopeless => pace.quiet * 2,
            false => pace.patience / 2 + pause,
        };
        wait.max(timers.max().unwrap_or_default() + pace.quiet)
    }

    /// The server took the workload, but not what Kubernetes makes of it.
    fn refused_pod(&self, members: &[Arc<Entry>]) -> Result<Option<String>> {
        for workload in members
            .iter()
            .filter(|it| ["apps", "batch"].contains(&&*it.resource.group))
        {
            let (namespace, uid) = (&workload.namespace, &workload.uid);
            let path = format!(
                "/api/v1/namespaces/{namespace}/events?fieldSelector=reason%3DFailedCreate,involvedObject.uid%3D{uid}"
            );
            let events = self.api.list(&path)?;
            let failure = cluster::condition(&workload.value, "ReplicaFailure");
            let mut messages = events
                .iter()
                .chain([failure])
                .map(|it| text(&it["message"]));
            let has_pods = workload.value["status"]["readyReplicas"]
                == workload.value["spec"]["replicas"]
                && workload.resource.group == "apps";
            if let Some(message) = messages
                .find(|it| it.contains(" is invalid: "))
                .filter(|_| !has_pods)
            {
                return Ok(Some(format!(
                    "{} {}: {message}",
                    workload.resource.kind,
                    cluster::name(&workload.value)
                )));
            }
        }
        Ok(None)
    }

    /// Returns what did not go with the object.
    pub fn remove(mut self, object: &Value) -> Result<Vec<String>> {
        let delete = |path: &str| {
            let path = format!("{path}?propagationPolicy=Background");
            self.api.offer("DELETE", &path, &Value::Null)
        };
        let path = self.site.resource.path_of(object);
        let is_refused = delete(&path)?.is_err();
        // The mirror may not yet have an object that was only just created.
        if self.family.members(self.site.mirror).is_empty() {
            sleep(self.pace.quiet);
        }
        let (mut left, has_operator) = (Vec::new(), self.runner.is_running());
        if has_operator && !is_refused {
            left = self.wait_until_gone(|runner, it| {
                !it.is_claim()
                    && !it.is_made_by_kubernetes
                    && !runner.transcript.is_retained(&it.uid)
            })?;
        }
        // The operator would bring back what is removed before its owner.
        if !left.is_empty() || is_refused {
            self.runner.stop();
        }
        for member in self.family.members(self.site.mirror) {
            let path = member.resource.path_of(&member.value);
            if member.value["metadata"]["finalizers"].is_array() {
                let _ =
                    self.api
                        .offer("PATCH", &path, &json!({"metadata": {"finalizers": null}}))?;
            }
            let _ = delete(&path)?;
        }
        self.wait_until_gone(|_, _| true)?;
        left.sort_by_key(|it| !cluster::is_deleting(&it.value));
        Ok(left.iter().map(|it| why_left(&it.value)).collect())
    }

    fn wait_until_gone(
        &mut self,
        must_go: impl Fn(&Runner, &Entry) -> bool,
    ) -> Result<Vec<Arc<Entry>>> {
        let (started, mut activity) = (Instant::now(), Activity::new());
        loop {
            let mut members = self.family.members(self.site.mirror);
            self.runner.transcript.read()?;
            activity.note(&members);
            let transcript = &self.runner.transcript;
            let timers = members
                .iter()
                .filter_map(|it| transcript.reconcile_of(&it.uid));
            let timers = timers
                .filter(|it| it.ending.state == State::Waiting)
                .filter_map(|it| it.ending.again_after());
            let timer = timers
                .filter(|it| *it <= self.pace.longest_timer)
                .max()
                .unwrap_or_default();
            let is_working = members.iter().any(|it| {
                let last = transcript.reconcile_of(&it.uid);
                transcript.is_reconciling(&it.uid)
                    && last.is_none_or(|it| it.ending.state != State::Failed)
            });
            members.retain(|it| must_go(self.runner, it));
            let limit = if self.site.is_out_of_time() {
                Pace::QUICK.patience
            } else {
                self.site.timeout
            };
            if members.is_empty()
                || !is_working && activity.changed_at.elapsed() > self.pace.patience + timer
                || started.elapsed() > limit
            {
                return Ok(members);
            }
            sleep(LOOK_EVERY);
        }
    }
}
