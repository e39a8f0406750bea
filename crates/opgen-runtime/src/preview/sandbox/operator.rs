//! An operator in the sandbox: its controllers, start-up functions and webhooks, and no process.

use std::{any::TypeId, sync::Arc};

use parking_lot::Mutex;

use super::{
    backend::Backend,
    journal::{Id, Journal},
    recording::Recording,
    runner::{Pass, Runner},
    world::World,
};
use crate::{
    cluster::caches::{Caches, InstallScope},
    engine::Views,
    model::{
        error::{Error, Result},
        kind::Kind,
        object::Object,
    },
    params::needs::Needs,
    reconcile::{
        access::Access,
        caller::{Caller, Environment},
        settings::OperatorSettings,
    },
    registry::{
        Registry,
        task::{Task, When},
    },
    telemetry::redact::Redactor,
    webhook::{
        ServedWebhook,
        direct::{Conversions, Review},
    },
};

pub(crate) struct Sandbox {
    pub world: Arc<World>,
    pub operator: Arc<OperatorSettings>,
    pub runners: Vec<Runner>,
    /// Every kind and version that the operator knows.
    pub kinds: Vec<Kind>,
    backend: Arc<dyn Backend>,
    webhooks: Vec<ServedWebhook>,
    start_ups: Vec<(Arc<Views>, Task)>,
    /// Why a state is missing.
    obstacles: Mutex<Vec<(TypeId, Obstacle)>>,
}

/// Why something does not run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Obstacle {
    /// The title of a controller or a start-up function, and the call that makes it.
    Unmarked(String, &'static str),
    /// A start-up function has, and this says which and how.
    Failed(String),
}

/// What the start-up functions have done.
#[derive(Default)]
pub(crate) struct StartUp {
    /// Each with its function's title.
    pub journals: Vec<(String, Journal, Redactor)>,
    pub obstacles: Vec<Obstacle>,
}

impl Sandbox {
    /// `operator` must be completed.
    pub fn new(
        mut operator: Registry,
        settings: OperatorSettings,
        scope: InstallScope,
        backend: Arc<dyn Backend>,
    ) -> Self {
        let kinds = operator.kinds();
        let caches = Caches::new(operator.name, scope);
        let runners = operator.controllers.into_iter();
        let runners = Vec::from_iter(runners.map(|spec| Runner::new(spec, &caches)));
        let views = |needs: &Needs, access: &Access| Arc::new(Views::of(needs, access, &caches));
        let start_ups = operator
            .tasks
            .into_iter()
            .filter(|task| matches!(task.when, When::StartUp(_)));
        let start_ups =
            Vec::from_iter(start_ups.map(|task| (views(&task.needs, &task.access), task)));
        let conversions = Conversions::take(&mut operator.webhooks);
        let webhook_views = Vec::from_iter(
            operator
                .webhooks
                .iter()
                .map(|webhook| views(&webhook.needs, &webhook.access)),
        );
        let reconciled = runners.iter().map(|runner| runner.kind().clone()).collect();
        let mut sandbox = Self {
            world: Arc::new(World::new(
                operator.name,
                caches.all(),
                conversions,
                reconciled,
            )),
            operator: Arc::new(settings),
            runners,
            kinds,
            backend,
            webhooks: Vec::new(),
            start_ups,
            obstacles: Mutex::default(),
        };
        for (webhook, views) in operator.webhooks.into_iter().zip(webhook_views) {
            let environment =
                sandbox.environment(sandbox.recording(&views), &webhook.needs, &webhook.access);
            sandbox
                .webhooks
                .push(ServedWebhook::new(webhook, environment));
        }
        sandbox.webhooks.sort_by_key(|webhook| !webhook.defaults());
        sandbox
    }

    /// Runs those that are marked, and whose state is missing, once each.
    pub async fn start_up(&self) -> StartUp {
        let mut start_up = StartUp::default();
        self.obstacles.lock().clear();
        for (views, task) in &self.start_ups {
            let state = match task.when {
                When::StartUp(Some((id, _))) if self.operator.states.is_provided(id) => continue,
                When::StartUp(Some((id, _))) => Some(id),
                _ => None,
            };
            let obstacle = match self.obstacle_to(&task.needs.states) {
                _ if !task.is_dry_run_safe => {
                    Obstacle::Unmarked(task.title(), "Task::start_up(..)")
                }
                Some(obstacle) => obstacle,
                None => {
                    let cluster = self.recording(views);
                    let journal = cluster.journal.clone();
                    let environment =
                        Arc::new(self.environment(cluster, &task.needs, &task.access));
                    let caller = Caller::ownerless(&environment, "");
                    let attempt = tokio::time::timeout(
                        self.operator.reconcile_timeout,
                        task.attempt(&caller),
                    )
                    .await;
                    let journal = std::mem::take(&mut *journal.lock());
                    start_up
                        .journals
                        .push((task.title(), journal, caller.redactor().clone()));
                    match attempt
                        .unwrap_or_else(|_| Err(format!("{} takes too long", task.title())))
                    {
                        Ok(value) => {
                            state.inspect(|id| self.operator.states.provide(*id, value));
                            continue;
                        }
                        Err(problem) => Obstacle::Failed(problem),
                    }
                }
            };
            self.obstacles
                .lock()
                .extend(state.map(|id| (id, obstacle.clone())));
            start_up.obstacles.push(obstacle);
        }
        start_up
    }

    /// Why one of these states is missing, once the start-up functions have run.
    pub fn obstacle_to(&self, states: &[(TypeId, &'static str)]) -> Option<Obstacle> {
        let obstacles = self.obstacles.lock();
        let found = obstacles
            .iter()
            .find(|(id, _)| states.iter().any(|state| state.0 == *id));
        found.map(|(_, obstacle)| obstacle.clone())
    }

    pub fn runner_of(&self, kind: &Kind) -> Option<&Runner> {
        self.runners
            .iter()
            .find(|runner| runner.kind().is(kind.group(), kind.name()))
    }

    /// The object, if a controller has it.
    pub fn reconciled(&self, id: &Id) -> Option<Arc<Object>> {
        let runner = self.runners.iter().find(|runner| id.is_of(runner.kind()))?;
        runner.objects.get(&id.key)
    }

    pub async fn reconcile(&self, runner: &Runner, object: Arc<Object>) -> Pass {
        runner
            .run(self.operator.clone(), self.recording(&runner.views), object)
            .await
    }

    /// Calls the defaulters of `kind`, and then any validators, until one refuses. False if it has none.
    pub async fn review(&self, kind: &Kind, review: &mut Review, validates: bool) -> Result<bool> {
        let webhooks = self
            .webhooks
            .iter()
            .filter(|webhook| validates || webhook.defaults());
        let webhooks =
            Vec::from_iter(webhooks.filter(|webhook| webhook.kind().is(kind.group(), kind.name())));
        for webhook in &webhooks {
            if let Some(obstacle) = self.obstacle_to(&webhook.environment().states) {
                return Err(Error::terminal(obstacle).while_doing("cannot call its webhook"));
            }
            if review.refusal.is_none() {
                webhook
                    .review(kind, review, &self.world.conversions)
                    .await?;
            }
        }
        Ok(!webhooks.is_empty())
    }

    fn recording(&self, views: &Arc<Views>) -> Recording {
        Recording {
            world: self.world.clone(),
            backend: self.backend.clone(),
            views: views.clone(),
            journal: Arc::default(),
        }
    }

    fn environment(&self, cluster: Recording, needs: &Needs, access: &Access) -> Environment {
        Environment {
            operator: self.operator.clone(),
            cluster: Arc::new(cluster),
            access: access.clone(),
            states: needs.states.clone(),
            views: needs.views(),
        }
    }
}

impl std::fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Failed(problem) => formatter.write_str(problem),
            Self::Unmarked(title, call) => write!(
                formatter,
                "{title} does not run, as it may call other systems; if it calls none, add `.dry_run_safe()` to its `{call}`"
            ),
        }
    }
}
