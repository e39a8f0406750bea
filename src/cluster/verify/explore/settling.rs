//! Waits until an object and its descendants have stopped changing, or have gone.

use std::{
    collections::HashMap,
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use opgen_control_plane::Kubelet;
use serde_json::{Value, json};

use super::{
    cache::CachedObject,
    environment::Environment,
    halt::{CaseResult, Halt},
    object_tree::{ObjectTree, TreeView},
    snapshot::{Health, Snapshot, Trouble, authored_fields},
};
use crate::{
    cluster::{
        self, ApiClient,
        verify::{
            audit::{AuditedRequest, Mark},
            checks::deletes::{may_outlive, why_left},
            operator_process::OperatorProcess,
            transcript::ReconcileResult,
        },
    },
    diagnostic::Result,
    formats::json::text,
};

const LOOK_EVERY: Duration = Duration::from_millis(40);
/// How often the operator may change one child after one edit.
const MOST_CHILD_CHANGES: usize = 30;
/// How often the operator may change the object itself, mostly its status, after one edit.
const MOST_OWNER_CHANGES: usize = 150;
const MOST_CHILDREN: usize = 200;

/// How long nothing must have changed before an object counts as settled.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The wait for an object that is ready, or has failed for good.
    quiet: Duration,
    /// The wait for an object that should still become ready.
    patience: Duration,
    /// A reconcile that the author has asked for within this time is waited for.
    longest_timer: Duration,
    /// How many restarts must leave a new object as it is.
    pub restarts: usize,
    /// Whether a restart follows each injected error, in place of a retry that may come too late to wait for.
    pub restarts_after_errors: bool,
    pub is_quick: bool,
    is_measuring: bool,
}

impl Pace {
    /// The search uses this pace, as a false alarm there costs only the time to refute it.
    pub const QUICK: Self = Self {
        quiet: Duration::from_millis(200),
        patience: Duration::from_secs(3),
        longest_timer: Duration::from_secs(2),
        restarts: 1,
        restarts_after_errors: false,
        is_quick: true,
        is_measuring: false,
    };
    /// The first copy of the sample uses this pace, as its pauses are not known yet.
    pub const MEASURING: Self = Self {
        longest_timer: Duration::from_secs(12),
        is_measuring: true,
        ..Self::QUICK
    };

    /// A flaw is confirmed at this pace before it is reported.
    pub fn careful(timeout: Duration) -> Self {
        Self {
            quiet: Duration::from_millis(800),
            patience: Duration::from_secs(7).max(timeout / 4),
            longest_timer: timeout,
            restarts: 4,
            restarts_after_errors: false,
            is_quick: false,
            is_measuring: false,
        }
    }
}

pub struct Settling<'l, 'a> {
    pub environment: &'a Environment<'a>,
    pub api: &'l ApiClient,
    pub operator: &'l mut OperatorProcess,
    /// Where the audit log stood when the step began.
    pub began_at: Mark,
    pub tree: &'l mut ObjectTree,
    pub pace: Pace,
    pub is_needed: bool,
}

/// Follows the changes of a tree.
struct Activity {
    /// The last revision of each member, by uid.
    revisions: HashMap<String, u64>,
    changed_at: Instant,
    /// How each member has changed, by title.
    changes: HashMap<String, ChangeCount>,
}

#[derive(Default)]
struct ChangeCount {
    last_state: Value,
    count: usize,
}

impl Activity {
    fn new() -> Self {
        Self {
            revisions: HashMap::new(),
            changed_at: Instant::now(),
            changes: HashMap::new(),
        }
    }

    /// Notes the members' revisions, and returns the members that have changed since the last call.
    fn note<'m>(&mut self, members: &'m [Arc<CachedObject>]) -> Vec<&'m CachedObject> {
        let changed = members
            .iter()
            .filter(|member| self.revisions.get(&member.uid) != Some(&member.revision))
            .map(Arc::as_ref)
            .collect();
        let revisions = members
            .iter()
            .map(|member| (member.uid.clone(), member.revision))
            .collect();
        if revisions != self.revisions {
            self.revisions = revisions;
            self.changed_at = Instant::now();
        }
        changed
    }

    /// Says what the operator keeps changing, if anything.
    fn endless_change(&mut self, view: &TreeView, changed: &[&CachedObject]) -> Option<String> {
        for entry in changed.iter().filter(|entry| !entry.is_made_by_kubernetes) {
            let is_object = entry.uid == view.object.uid;
            let status = if is_object {
                &entry.value["status"]
            } else {
                &Value::Null
            };
            let state = json!([entry.uid, authored_fields(&entry.value, &[]), status]);
            let changes = self.changes.entry(view.title(entry)).or_default();
            changes.count += usize::from(changes.last_state != state);
            changes.last_state = state;
            let most = if is_object {
                MOST_OWNER_CHANGES
            } else {
                MOST_CHILD_CHANGES
            };
            if changes.count > most {
                return Some(format!("{} keeps changing", view.title(entry)));
            }
        }
        (self.changes.len() > MOST_CHILDREN).then(|| "new children keep coming".to_owned())
    }
}

impl Settling<'_, '_> {
    /// Waits until the object has settled at `revision` or later, or until the operator has ended.
    pub fn snapshot(self, revision: u64, expects_ready: bool) -> CaseResult<Snapshot> {
        let started = Instant::now();
        let mut activity = Activity::new();
        loop {
            sleep(LOOK_EVERY);
            if self.environment.is_out_of_time()
                || self.environment.is_cancelled() && !self.is_needed
            {
                return Err(Halt::OutOfTime);
            }
            let is_over =
                !self.operator.is_running() || started.elapsed() > self.environment.timeout;
            let members = self.tree.members(self.environment.cache);
            self.operator.transcript.read()?;
            let pause = activity.changed_at.elapsed();
            let changed = activity.note(&members);
            if self.pace.is_measuring && !changed.is_empty() {
                let mut longest = self.environment.longest_pause.lock();
                *longest = pause.max(*longest);
            }
            let object = members.iter().find(|member| member.uid == self.tree.uid);
            let Some(object) = object.filter(|object| object.revision >= revision) else {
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
            let refusals = self.refusals()?;
            let view = TreeView {
                object,
                members: &members,
                transcript: &self.operator.transcript,
                promises_ready: self.environment.promises_ready,
                refusals: refusals.as_deref(),
            };
            let endless_change = activity.endless_change(&view, &changed);
            let quiet = activity.changed_at.elapsed();
            let has_settled = quiet >= self.pace.quiet
                && view.is_reconciled()
                && quiet >= self.quiet_needed(&view, expects_ready)
                && quiet >= self.quiet_needed_without_transcript()?;
            if has_settled || is_over || endless_change.is_some() {
                let mut snapshot = view.snapshot();
                snapshot.trouble = endless_change
                    .map(Trouble::EndlessChange)
                    .or(snapshot.trouble);
                if snapshot.trouble.is_none() && snapshot.health != Health::Ready {
                    snapshot.trouble = self.refused_pod(&members)?.map(Trouble::Refusal);
                }
                return Ok(snapshot);
            }
        }
    }

    fn refusals(&self) -> Result<Option<Vec<AuditedRequest>>> {
        let audit = &self.environment.bed.audit;
        let refusals =
            (!self.environment.has_transcript).then(|| audit.refusals_since(self.began_at));
        refusals.transpose()
    }

    /// Nothing tells that a reconcile has ended, or that one is due after a delay. So the wait is longer, and
    /// longer still if the operator has not answered the step with a write.
    fn quiet_needed_without_transcript(&self) -> Result<Duration> {
        if self.environment.has_transcript {
            return Ok(Duration::ZERO);
        }
        let requests = self.environment.bed.audit.requests_since(self.began_at)?;
        let wait = if requests.iter().any(AuditedRequest::asks_to_write) {
            self.pace.quiet * 3
        } else {
            self.pace.patience / 2
        };
        Ok(wait.max(*self.environment.longest_pause.lock() + self.pace.quiet))
    }

    fn quiet_needed(&self, view: &TreeView, expects_ready: bool) -> Duration {
        let pace = self.pace;
        let pause = *self.environment.longest_pause.lock();
        let reconciles = view
            .members
            .iter()
            .filter_map(|member| view.transcript.reconcile_of(&member.uid));
        let is_ready = !matches!(view.health(), Health::Unready { .. });
        // The delay after a failure doubles, so there would always be one more to wait for.
        let timers = reconciles.filter(|reconcile| {
            reconcile.ending.result != ReconcileResult::Failed
                || expects_ready
                    && reconcile
                        .failures
                        .iter()
                        .all(|failure| failure.code == Some(500))
        });
        let longest = if is_ready {
            Pace::QUICK.longest_timer
        } else {
            pace.longest_timer
        };
        let timers = timers
            .filter_map(|reconcile| reconcile.ending.again_after())
            .filter(|delay| *delay <= longest);
        let has_failed = view
            .results()
            .any(|result| result == ReconcileResult::Failed || result == ReconcileResult::Terminal);
        let is_hopeless = has_failed
            || cluster::content(&view.object.value)
                .to_string()
                .contains(Kubelet::MISSING_IMAGE);
        let wait = if is_ready {
            pace.quiet
        } else if view
            .results()
            .any(|result| result == ReconcileResult::Terminal)
        {
            pace.quiet * 2
        } else if pace.is_measuring && !has_failed {
            pace.longest_timer
        } else if expects_ready {
            pace.patience + pause
        } else if is_hopeless {
            pace.quiet * 2
        } else {
            pace.patience / 2 + pause
        };
        wait.max(timers.max().unwrap_or_default() + pace.quiet)
    }

    /// Finds a workload that the server accepted, but whose pods it refuses as invalid.
    fn refused_pod(&self, members: &[Arc<CachedObject>]) -> Result<Option<String>> {
        for workload in members
            .iter()
            .filter(|member| ["apps", "batch"].contains(&&*member.resource.group))
        {
            let namespace = &workload.namespace;
            let uid = &workload.uid;
            let path = format!(
                "/api/v1/namespaces/{namespace}/events?fieldSelector=reason%3DFailedCreate,involvedObject.uid%3D{uid}"
            );
            let events = self.api.list(&path)?;
            let failure = cluster::condition(&workload.value, "ReplicaFailure");
            let mut messages = events
                .iter()
                .chain([failure])
                .map(|event| text(&event["message"]));
            let has_pods = workload.value["status"]["readyReplicas"]
                == workload.value["spec"]["replicas"]
                && workload.resource.group == "apps";
            if let Some(message) = messages
                .find(|message| message.contains(" is invalid: "))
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

    /// Deletes the object, and returns what stayed behind. That is then removed by force.
    pub fn remove(mut self, object: &Value) -> Result<Vec<String>> {
        let delete = |path: &str| {
            let path = format!("{path}?propagationPolicy=Background");
            self.api.offer("DELETE", &path, &Value::Null)
        };
        let path = self.environment.resource.path_of(object);
        let is_refused = delete(&path)?.is_err();
        // The cache may not yet have an object that was only just created.
        if self.tree.members(self.environment.cache).is_empty() {
            sleep(self.pace.quiet);
        }
        let mut left = Vec::new();
        let has_operator = self.operator.is_running();
        if has_operator && !is_refused {
            let has_transcript = self.environment.has_transcript;
            let must_go = |operator: &OperatorProcess, member: &CachedObject| {
                let is_root = member.uid == cluster::uid(object);
                (has_transcript
                    || is_root
                    || !may_outlive(&member.resource, &member.value, cluster::name(object)))
                    && !member.is_claim()
                    && !member.is_made_by_kubernetes
                    && !operator.transcript.is_retained(&member.uid)
            };
            left = self.wait_until_gone(must_go)?;
            if !left.is_empty() && self.pace.restarts_after_errors {
                self.operator.restart(self.environment.bed, None)?;
                left = self.wait_until_gone(must_go)?;
            }
        }
        // The operator would bring back what is removed before its owner.
        if !left.is_empty() || is_refused {
            self.operator.stop();
        }
        for member in self.tree.members(self.environment.cache) {
            let path = member.resource.path_of(&member.value);
            if member.value["metadata"]["finalizers"].is_array() {
                let _ =
                    self.api
                        .offer("PATCH", &path, &json!({"metadata": {"finalizers": null}}))?;
            }
            let _ = delete(&path)?;
        }
        self.wait_until_gone(|_, _| true)?;
        left.sort_by_key(|member| !cluster::is_deleting(&member.value));
        Ok(left.iter().map(|member| why_left(&member.value)).collect())
    }

    fn wait_until_gone(
        &mut self,
        must_go: impl Fn(&OperatorProcess, &CachedObject) -> bool,
    ) -> Result<Vec<Arc<CachedObject>>> {
        let started = Instant::now();
        let mut activity = Activity::new();
        loop {
            let mut members = self.tree.members(self.environment.cache);
            self.operator.transcript.read()?;
            activity.note(&members);
            let transcript = &self.operator.transcript;
            let timers = members
                .iter()
                .filter_map(|member| transcript.reconcile_of(&member.uid));
            let timers = timers
                .filter(|reconcile| reconcile.ending.result == ReconcileResult::Waiting)
                .filter_map(|reconcile| reconcile.ending.again_after());
            let timer = timers
                .filter(|delay| *delay <= self.pace.longest_timer)
                .max()
                .unwrap_or_default();
            let is_working = members.iter().any(|member| {
                let last = transcript.reconcile_of(&member.uid);
                transcript.is_reconciling(&member.uid)
                    && last
                        .is_none_or(|reconcile| reconcile.ending.result != ReconcileResult::Failed)
            });
            members.retain(|member| must_go(self.operator, member));
            let limit = if self.environment.is_out_of_time() {
                Pace::QUICK.patience
            } else {
                self.environment.timeout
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
