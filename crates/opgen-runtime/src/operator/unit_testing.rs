//! What the test kit takes from the runtime. It is no API for operators, and may change.

use std::{any::TypeId, sync::Arc, time::Duration};

use k8s_openapi::api::authentication::v1::UserInfo;
use kube::core::Status;
use opgen_common::json::drop_nulls;
use serde_json::{Value, json};

use super::builder::Operator;
pub use crate::preview::sandbox::offline::Call;
use crate::{
    cluster::{caches::InstallScope, seam::Scope},
    decisions::{
        desired::{Parent, child_body},
        status::StatusShape,
    },
    engine::Served,
    model::{
        error::{Error, Result},
        kind::{Kind, KubeObject},
        object::{Key, Object},
    },
    preview::sandbox::{
        Sandbox,
        journal::{Id, Verb},
        offline::{Fault, Offline},
        runner::Runner,
        world::key_of,
    },
    reconcile::{conclusion::ReconcileState, location::locate, settings::OperatorSettings},
    registry::{Registry, task::When},
    webhook::direct::Review,
};

const NAMESPACE: &str = "default";
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(120);

/// A kind as a value.
pub struct AnyKind(Kind);

impl AnyKind {
    pub fn of<K: KubeObject>() -> Self {
        Self(Kind::of::<K>())
    }
}

/// An operator with no cluster. A `name` is `NAMESPACE/NAME`, or a name in the namespace of the object
/// that was reconciled last.
pub struct OfflineOperator {
    sandbox: Sandbox,
    backend: Arc<Offline>,
    namespace: Arc<str>,
    has_started: bool,
}

/// One reconcile. Its texts are redacted.
pub struct Record {
    /// Null if it has gone.
    pub object: Value,
    /// Each with what was done to it, and as it then was, or last was.
    pub writes: Vec<(&'static str, Value)>,
    pub events: Vec<Value>,
    pub commands: Vec<(String, Vec<String>)>,
    pub waiting_for: Option<String>,
    /// Its reason, its message, and whether it is terminal.
    pub error: Option<(String, String, bool)>,
    pub requeue_after: Option<Duration>,
}

/// What the admission webhooks said.
pub struct Answer {
    pub object: Option<Value>,
    pub warnings: Vec<String>,
    pub refusal: Option<Status>,
}

impl OfflineOperator {
    pub fn new(Operator(operator): Operator) -> Result<Self> {
        let mut operator = with_given_states(operator).completed()?;
        let backend = Arc::new(Offline::default());
        let without_status = operator.controllers.iter().filter(|spec| {
            matches!(spec.settings.status, StatusShape::Untouched)
                && operator.crds.iter().any(|crd| crd.kind == *spec.kind())
        });
        backend
            .0
            .lock()
            .kinds
            .extend(without_status.map(|spec| (spec.kind().clone(), Served::WithoutStatus)));
        let settings = OperatorSettings {
            name: operator.name,
            identity: "unit-test".to_owned(),
            install: "unit-test".to_owned(),
            namespace: NAMESPACE.to_owned(),
            states: std::mem::take(&mut operator.states),
            read_at_start_up: Default::default(),
            reconcile_timeout: RECONCILE_TIMEOUT,
            resync_period: None,
            selector_labels: Vec::new(),
        };
        let scope = InstallScope {
            watched_namespaces: Vec::new(),
            read_namespaces: Vec::new(),
            own_namespace: NAMESPACE.to_owned(),
            selector: None,
        };
        Ok(Self {
            sandbox: Sandbox::new(operator, settings, scope, backend.clone()),
            backend,
            namespace: NAMESPACE.into(),
            has_started: false,
        })
    }

    pub fn give(&self, AnyKind(kind): &AnyKind, object: Value) -> Result<Value> {
        Ok(self.sandbox.world.give(kind, object, NAMESPACE)?.value())
    }

    /// Stores both, and `child` as if a reconcile of `owner` had applied it.
    pub fn give_child(
        &self,
        (owner_kind, owner): (&AnyKind, Value),
        (AnyKind(kind), child): (&AnyKind, Value),
    ) -> Result<Value> {
        let world = &self.sandbox.world;
        let runner = self.runner(&owner_kind.0)?;
        let owner = world.give(&owner_kind.0, owner, NAMESPACE)?;
        let namespace = if owner_kind.0.namespaced {
            &owner.key.namespace
        } else {
            NAMESPACE
        };
        let key = key_of(kind, &child, namespace)?;
        let owns = runner
            .settings
            .views
            .iter()
            .any(|view| view.kind == *kind && view.scope == Scope::Children);
        let parent = Parent {
            operator: world.operator,
            kind: &owner_kind.0,
            object: &owner,
            labels: &Value::Null,
            inherited: &[],
            marks: !owns && runner.settings.manages(|managed| managed == kind),
        };
        let mut body = child_body(&parent, kind, &key, child.clone())?;
        body["status"] = child["status"].clone();
        Ok(world.give(kind, body, NAMESPACE)?.value())
    }

    pub fn get(&self, AnyKind(kind): &AnyKind, name: &str) -> Result<Value> {
        Ok(self.existing(kind, name)?.value())
    }

    pub fn list(&self, AnyKind(kind): &AnyKind) -> Result<Vec<Value>> {
        let world = &self.sandbox.world;
        let all = self.sandbox.world.all_changed();
        let all = all
            .iter()
            .filter(|(its_kind, _)| its_kind.is(kind.group(), kind.name()));
        all.map(|(its, object)| Ok(world.converted(its, object, kind)?.value()))
            .collect()
    }

    pub fn remove(&self, AnyKind(kind): &AnyKind, name: &str) -> Result<()> {
        self.sandbox.world.remove(kind, &self.existing(kind, name)?);
        Ok(())
    }

    pub fn mark_ready(&self, AnyKind(kind): &AnyKind, name: &str) -> Result<()> {
        self.sandbox
            .world
            .mark_ready(kind, &self.existing(kind, name)?)
            .map(drop)
    }

    pub fn uninstall(&self, AnyKind(kind): AnyKind) {
        self.backend.0.lock().kinds.push((kind, Served::No));
    }

    /// For the next reconcile or review. A bare name stands for any namespace.
    pub fn fail(
        &self,
        call: Call,
        AnyKind(kind): &AnyKind,
        name: &str,
        refusal: Status,
    ) -> Result<()> {
        let key = if name.contains('/') || !kind.namespaced {
            self.key(kind, name)?
        } else {
            Key::new("", name)
        };
        let fault = Fault {
            call,
            target: Id::new(kind, &key),
            refusal,
            has_struck: false,
        };
        self.backend.0.lock().faults.push(fault);
        Ok(())
    }

    pub fn set_log(&self, pod: &str, log: &str) {
        self.backend
            .0
            .lock()
            .logs
            .insert(pod.to_owned(), log.to_owned());
    }

    pub fn set_command_result(&self, pod: &str, exit_code: i32, output: &str) {
        self.backend
            .0
            .lock()
            .commands
            .insert(pod.to_owned(), (exit_code, output.to_owned()));
    }

    pub fn set_client(&self, client: kube::Client) {
        self.backend.0.lock().client = Some(client);
    }

    pub fn convert(&self, object: Value, AnyKind(kind): &AnyKind) -> Result<Value> {
        if !kind.is_that_of(&object) {
            return Err(Error::terminal(format!(
                "it is a {}, and no {}",
                object["kind"],
                kind.name()
            )));
        }
        self.sandbox.world.conversions.convert(object, kind)
    }

    pub async fn reconcile(
        &mut self,
        AnyKind(kind): &AnyKind,
        object: Value,
        is_deleted: bool,
    ) -> Result<Record> {
        self.start().await;
        let world = &self.sandbox.world;
        let runner = self.runner(kind)?;
        self.require_states(&runner.needs.states)?;
        let mut stored = world.give(kind, object, NAMESPACE)?;
        if is_deleted && !stored.deleting {
            let mut finalizers = runner.finalizers(&self.sandbox.operator);
            if finalizers.is_empty() {
                return Err(Error::terminal(format!(
                    "the {} controller has no cleanup; Kubernetes deletes its children",
                    kind.name()
                )));
            }
            let held: Vec<String> =
                serde_json::from_value(stored.value()["metadata"]["finalizers"].take())
                    .unwrap_or_default();
            finalizers.retain(|name| !held.contains(name));
            stored = world.patch(
                kind,
                &stored,
                &json!({"metadata": {"finalizers": ([held, finalizers].concat())}}),
            )?;
            stored = world.mark_deleted(kind, &stored)?;
        }
        let key = stored.key.clone();
        let pass = self
            .sandbox
            .reconcile(runner, world.converted(kind, &stored, runner.kind())?)
            .await;
        let object = world
            .get(kind, &key)?
            .map(|object| object.value())
            .unwrap_or_default();
        if kind.namespaced {
            self.namespace = key.namespace;
        }
        self.require_faults_struck()?;

        let writes = pass.journal.writes.iter().filter_map(|write| {
            let object = write.after.as_ref().or(write.before.as_ref())?;
            let verb = match write.verb {
                Verb::Apply => "applied",
                Verb::Amend | Verb::Edit | Verb::EditStatus => "edited",
                Verb::Delete(_) if pass.conclusion.pruned.contains(&object.uid) => "pruned",
                Verb::Delete(_) => "deleted",
                Verb::Evict => "evicted",
                Verb::Collect => return None,
            };
            Some((verb, object.value()))
        });
        let redact = |text: &str| pass.redactor.redact(text);
        let commands = pass.journal.commands.iter();
        Ok(Record {
            object,
            writes: writes.collect(),
            events: pass.journal.events.clone(),
            commands: commands
                .map(|(pod, command)| (pod.name.to_string(), command.clone()))
                .collect(),
            waiting_for: match &pass.conclusion.state {
                ReconcileState::Waiting(what) => Some(redact(what)),
                _ => None,
            },
            error: match &pass.conclusion.state {
                ReconcileState::Failed {
                    reason,
                    message,
                    is_terminal,
                } => Some((reason.clone(), redact(message), *is_terminal)),
                _ => None,
            },
            requeue_after: pass.requeue_after,
        })
    }

    /// Stores nothing.
    pub async fn review(
        &mut self,
        AnyKind(kind): &AnyKind,
        objects: [Option<Value>; 2],
        user: UserInfo,
    ) -> Result<Answer> {
        self.start().await;
        let [old, new] = objects.map(|object| {
            let mut object = object?;
            drop_nulls(&mut object);
            if kind.namespaced && object["metadata"]["namespace"].is_null() {
                object["metadata"]["namespace"] = NAMESPACE.into();
            }
            Some(object)
        });
        let mut review = Review {
            old,
            new,
            user,
            ..Review::default()
        };
        if !self.sandbox.review(kind, &mut review, true).await? {
            return Err(Error::terminal(format!(
                "the operator has no admission webhook for {}",
                kind.name()
            )));
        }
        self.require_faults_struck()?;
        Ok(Answer {
            object: review.new,
            warnings: review.warnings,
            refusal: review.refusal,
        })
    }

    async fn start(&mut self) {
        if !self.has_started {
            self.has_started = self.sandbox.start_up().await.obstacles.is_empty();
        }
    }

    fn runner(&self, kind: &Kind) -> Result<&Runner> {
        let runner = self.sandbox.runner_of(kind);
        runner.ok_or_else(|| {
            Error::terminal(format!(
                "the operator has no controller for {}",
                kind.name()
            ))
        })
    }

    fn require_states(&self, states: &[(TypeId, &'static str)]) -> Result<()> {
        let Some(missing) = states
            .iter()
            .find(|(id, _)| !self.sandbox.operator.states.is_provided(*id))
        else {
            return Ok(());
        };
        let why = self
            .sandbox
            .obstacle_to(&[*missing])
            .map(|obstacle| format!(" ({obstacle})"));
        let name = missing.1;
        let why = why.unwrap_or_default();
        Err(Error::terminal(format!(
            "there is no State<{name}>{why}; give the test's operator a value of exactly that type with Operator::state"
        )))
    }

    fn require_faults_struck(&self) -> Result<()> {
        let faults = std::mem::take(&mut self.backend.0.lock().faults);
        match faults.iter().find(|fault| !fault.has_struck) {
            Some(Fault { call, target, .. }) => Err(Error::terminal(format!(
                "{call:?} of {target} was to fail, but there was no such call"
            ))),
            None => Ok(()),
        }
    }

    fn key(&self, kind: &Kind, name: &str) -> Result<Key> {
        let (namespace, name) = name.split_once('/').unwrap_or((&self.namespace, name));
        locate(kind, namespace, name)
    }

    fn existing(&self, kind: &Kind, name: &str) -> Result<Arc<Object>> {
        let key = self.key(kind, name)?;
        self.sandbox.world.get(kind, &key)?.ok_or_else(|| {
            let all = self.sandbox.world.all_changed();
            let all = Vec::from_iter(
                all.iter()
                    .map(|(kind, object)| Id::new(kind, &object.key).to_string()),
            );
            Error::terminal(format!(
                "there is no {}, only [{}]",
                Id::new(kind, &key),
                all.join(", ")
            ))
        })
    }
}

/// A state that the test has given replaces the flags, or the start-up function, that would provide it.
fn with_given_states(mut operator: Registry) -> Registry {
    let states = &operator.states;
    operator
        .tasks
        .retain(|task| !matches!(task.when, When::StartUp(Some((id, _))) if states.has(id)));
    let required = operator.give_flags_their_defaults();
    // Only a reconcile that takes one of these fails for want of it.
    for id in Vec::from_iter(required.iter().map(|flags| flags.id)) {
        operator.states.expect(id);
    }
    operator
}
