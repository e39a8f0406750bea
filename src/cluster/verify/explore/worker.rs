//! Runs one case at a time, with a namespace, an operator process and an object of its own.

use std::{thread::sleep, time::Duration};

use opgen_fault_proxy::{self, Injection, Traffic, Verb};
use serde_json::{Value, json};

use super::{
    environment::Environment,
    halt::CaseResult,
    object_tree::{ObjectTree, OrphanScope},
    settling::{Pace, Settling},
    snapshot::{Health, Snapshot, Trouble},
    walk::{Fault, Step},
};
use crate::{
    cluster::{
        self, ApiClient,
        verify::{
            audit::{HOUSEKEEPING, Mark},
            operator_process::{OperatorProcess, Role, WORKER_LABEL},
        },
    },
    diagnostic::Result,
    formats::json::pointer_to,
};

const WATCH_LAG: Duration = Duration::from_millis(300);
const INTERRUPTED_AFTER: Duration = Duration::from_millis(40);
/// A name this long is testing a limit, so the worker's letter replaces its last character.
const LONG_NAME: usize = 50;

pub struct Worker<'a> {
    pub environment: &'a Environment<'a>,
    /// This is `None` for a lone worker, which uses the sample's own namespace and name.
    isolation: Option<Isolation>,
    api: ApiClient,
    operator: OperatorProcess,
    /// Where the audit log stood when the last step began. It is kept only if there is no transcript.
    began_at: Mark,
    tree: ObjectTree,
    /// The object as the server last returned it, or null if there is none.
    stored: Value,
    /// Why the server last refused a step.
    pub last_refusal: Option<String>,
    pub pace: Pace,
    /// Whether this worker goes on when the others are cancelled, as it is shrinking a finding.
    pub is_needed: bool,
}

/// What keeps a worker's object apart from the others': a namespace, or for a cluster-scoped kind a letter
/// at the end of its name.
pub struct Isolation {
    pub letter: char,
    pub namespace: String,
}

pub enum Reply {
    Settled(Snapshot),
    /// The object settled, but the operator made too few requests to meet the fault.
    Undisturbed(Snapshot),
    Interrupted,
    /// The server or a webhook refused the step.
    Refused,
}

impl<'a> Worker<'a> {
    pub fn new(environment: &'a Environment<'a>, isolation: Option<Isolation>) -> Result<Self> {
        Ok(Self {
            operator: OperatorProcess::new(match &isolation {
                Some(isolation) => Role::Worker(isolation.namespace.clone()),
                None => Role::Alone,
            })?,
            began_at: Mark::default(),
            last_refusal: None,
            api: environment.bed.cluster.api()?,
            environment,
            isolation,
            tree: ObjectTree::default(),
            stored: Value::Null,
            pace: Pace::QUICK,
            is_needed: false,
        })
    }

    /// Removes the object and restarts the operator, so that the next case starts from nothing.
    pub fn reset(&mut self, needs_proxy: bool) -> Result<()> {
        self.remove()?;
        self.operator.use_proxy(self.environment.bed, needs_proxy)?;
        self.restart(None)
    }

    fn restart(&mut self, crash_after: Option<usize>) -> Result<()> {
        self.operator.stop();
        self.begin_step()?;
        self.operator.restart(self.environment.bed, crash_after)
    }

    fn begin_step(&mut self) -> Result<()> {
        if !self.environment.has_transcript {
            self.began_at = self.environment.bed.audit.mark()?;
        }
        Ok(())
    }

    /// Takes over the sample itself, in order to remove it.
    pub fn adopt(&mut self, stored: Value) {
        self.tree = ObjectTree::new(self.environment.cache, OrphanScope::Nowhere);
        self.tree.set_root(&stored);
        self.stored = stored;
    }

    pub fn take(&mut self, step: &Step, expects_ready: bool) -> CaseResult<Reply> {
        let injection = step.fault.and_then(|fault| self.inject(fault));
        let left = if step.is_recreated {
            self.remove()?
        } else {
            Vec::new()
        };
        if !left.is_empty() {
            let trouble = Some(Trouble::Leftovers(left));
            return Ok(Reply::Settled(Snapshot {
                trouble,
                ..Snapshot::default()
            }));
        }
        let crash_after = match step.fault {
            Some(Fault::KilledAtWrite(number)) => Some(number),
            _ => None,
        };
        let is_down = crash_after.is_some() || step.fault == Some(Fault::Down);
        if is_down {
            self.operator.stop();
        }
        self.begin_step()?;
        let is_stored = self.write(&step.object)?;
        if is_down {
            self.restart(crash_after.filter(|_| is_stored))?;
        }
        if !is_stored {
            return Ok(Reply::Refused);
        }
        let is_met = match step.fault {
            Some(Fault::Interrupted) => {
                sleep(INTERRUPTED_AFTER);
                return Ok(Reply::Interrupted);
            }
            Some(Fault::LateWatches) => {
                sleep(WATCH_LAG * 3);
                true
            }
            Some(Fault::KilledAtWrite(_)) => {
                self.settle(expects_ready)?;
                let has_crashed = self.operator.was_killed();
                self.restart(None)?;
                has_crashed
            }
            Some(Fault::FailedRequest(number) | Fault::LostReply(number)) => {
                let snapshot = self.settle(expects_ready)?;
                return Ok(
                    if injection.is_none_or(|injection| injection.hits() < number) {
                        Reply::Undisturbed(snapshot)
                    } else if self.pace.restarts_after_errors {
                        self.restart(None)?;
                        Reply::Settled(self.settle(expects_ready)?)
                    } else {
                        Reply::Settled(snapshot)
                    },
                );
            }
            Some(Fault::Down) | None => true,
        };
        drop(injection);
        let snapshot = self.settle(expects_ready)?;
        Ok(if is_met {
            Reply::Settled(snapshot)
        } else {
            Reply::Undisturbed(snapshot)
        })
    }

    /// Creates the sample, learns how long it may stand still, and returns whether it became ready.
    pub fn try_sample(&mut self) -> bool {
        self.pace = Pace::MEASURING;
        let step = Step::to(self.environment.sample);
        let is_ready = self.reset(false).is_ok()
            && matches!(self.take(&step, true), Ok(Reply::Settled(snapshot)) if snapshot.health == Health::Ready);
        self.pace = Pace::QUICK;
        is_ready
    }

    /// Has a new process reconcile the object again.
    pub fn reconcile_again(&mut self) -> CaseResult<Snapshot> {
        self.restart(None)?;
        self.settle(true)
    }

    fn inject(&self, fault: Fault) -> Option<Injection> {
        let proxy = self.operator.proxy.as_ref()?;
        let once = |number, fault, verbs| {
            Some(proxy.inject_into_request(number, fault, Traffic::of(verbs).except(&HOUSEKEEPING)))
        };
        match fault {
            Fault::FailedRequest(number) => once(
                number,
                opgen_fault_proxy::Fault::Status(500),
                &[Verb::Get, Verb::Write],
            ),
            Fault::LostReply(number) => {
                once(number, opgen_fault_proxy::Fault::LoseReply, &[Verb::Write])
            }
            Fault::LateWatches => Some(proxy.inject(
                opgen_fault_proxy::Fault::Delay(WATCH_LAG),
                Traffic::of(&[Verb::Watch]),
            )),
            _ => None,
        }
    }

    /// Creates the object, or edits the spec of the one that exists. It returns whether the server accepted that.
    fn write(&mut self, object: &Value) -> Result<bool> {
        if !self.stored.is_null() {
            return self.edit_content(object);
        }
        let object = self.isolated(object);
        let resource = &self.environment.resource;
        let orphan_scope = match &self.isolation {
            Some(isolation) if resource.namespaced => {
                OrphanScope::Namespace(isolation.namespace.clone())
            }
            Some(_) => OrphanScope::Nowhere,
            None => OrphanScope::Everywhere,
        };
        self.tree = ObjectTree::new(self.environment.cache, orphan_scope);
        let collection = resource.collection_path(Some(cluster::namespace(&object)));
        let is_stored = self.send("POST", &collection, &object)?;
        self.tree.set_root(&self.stored);
        Ok(is_stored)
    }

    /// Gives the stored object the spec of `object`, or whatever fields that has in place of one.
    fn edit_content(&mut self, object: &Value) -> Result<bool> {
        let [old, new] = [&self.stored, object].map(cluster::content);
        let [old, new] = [&old, &new].map(|content| content.as_object().into_iter().flatten());
        let removed = old.filter(|(name, _)| object.get(name).is_none());
        let removals =
            removed.map(|(name, _)| json!({"op": "remove", "path": pointer_to("", name)}));
        let settings = new.map(
            |(name, value)| json!({"op": "add", "path": pointer_to("", name), "value": value}),
        );
        self.patch(removals.chain(settings).collect())
    }

    fn patch(&mut self, operations: Value) -> Result<bool> {
        let path = self.environment.resource.path_of(&self.stored);
        self.send("PATCH", &path, &operations)
    }

    /// The server is told to refuse a field that the schema lacks, as it would otherwise drop it.
    fn send(&mut self, method: &str, path: &str, body: &Value) -> Result<bool> {
        match self
            .api
            .offer(method, &format!("{path}?fieldValidation=Strict"), body)?
        {
            Ok(Value::Null) => self.last_refusal = Some(format!("there is no {path}")),
            Err(refusal) => self.last_refusal = Some(refusal),
            Ok(stored) => {
                self.stored = stored;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn isolated(&self, object: &Value) -> Value {
        let mut object = object.clone();
        let is_namespaced = self.environment.resource.namespaced;
        let mut name = cluster::name(&object).to_owned();
        let metadata = &mut object["metadata"];
        match &self.isolation {
            None if is_namespaced && metadata["namespace"].is_null() => {
                metadata["namespace"] = "default".into()
            }
            None => {}
            Some(isolation) => {
                metadata["labels"][WORKER_LABEL] = isolation.namespace.as_str().into();
                if is_namespaced {
                    metadata["namespace"] = isolation.namespace.as_str().into();
                } else {
                    if name.len() >= LONG_NAME {
                        name.pop();
                    }
                    metadata["name"] = format!("{name}{}", isolation.letter).into();
                }
            }
        }
        object
    }

    fn settling(&mut self) -> Settling<'_, 'a> {
        Settling {
            environment: self.environment,
            api: &self.api,
            operator: &mut self.operator,
            began_at: self.began_at,
            tree: &mut self.tree,
            pace: self.pace,
            is_needed: self.is_needed,
        }
    }

    fn settle(&mut self, expects_ready: bool) -> CaseResult<Snapshot> {
        let revision = cluster::revision(&self.stored);
        let mut snapshot = self.settling().snapshot(revision, expects_ready)?;
        if let Some(exit) = self.operator.exit() {
            snapshot.trouble = Some(Trouble::Exit(exit));
        }
        Ok(snapshot)
    }

    /// Deletes the object, and returns what did not go with it. That is then removed by force.
    pub fn remove(&mut self) -> Result<Vec<String>> {
        if self.stored.is_null() {
            return Ok(Vec::new());
        }
        if self.isolation.is_none() {
            self.restore_sample()?;
        }
        let stored = std::mem::take(&mut self.stored);
        self.settling().remove(&stored)
    }

    /// Puts the sample's spec back before a lone worker deletes its object. Copies that could not run side by
    /// side share something outside the cluster, which `deletionPolicy: Retain` would leave in later cases' way.
    fn restore_sample(&mut self) -> Result<()> {
        let sample = self.environment.sample;
        let refusal = self.last_refusal.take();
        if cluster::content(&self.stored) != cluster::content(sample)
            && !self.edit_content(sample)?
        {
            for (name, value) in sample["spec"].as_object().into_iter().flatten() {
                self.patch(
                    json!([{"op": "add", "path": pointer_to("/spec", name), "value": value}]),
                )?;
            }
        }
        // A refusal of this is none of a step.
        self.last_refusal = refusal;
        Ok(())
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.pace = Pace::QUICK;
        // The control plane goes soon anyway, but the operator must clean up what it has made outside it.
        let _ = self.remove();
    }
}
