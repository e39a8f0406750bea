//! Runs the author's tasks, and tries again those that fail.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use crate::{
    reconcile::{
        caller::{Caller, Environment},
        states::AnyState,
    },
    registry::task::{Task, When},
    system::debug_switches::scaled,
    telemetry::health::Health,
};

const FIRST_START_UP_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_START_UP_RETRY: Duration = Duration::from_secs(30);
const RESTART_DELAY: Duration = Duration::from_secs(5);
const CHECK_EVERY: Duration = Duration::from_secs(5);
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct TaskRunner {
    task: Task,
    environment: Arc<Environment>,
    health: Arc<Health>,
    topic: String,
}

impl TaskRunner {
    /// From now on `/readyz` waits for a start-up function, or for the first result of a check.
    pub fn new(task: Task, index: usize, environment: Environment, health: Arc<Health>) -> Self {
        let topic = format!("task {index}");
        if let When::StartUp(_) | When::ReadinessCheck = task.when {
            health.hold(&topic, &format!("waiting for {}", task.title()));
        }
        Self {
            task,
            environment: Arc::new(environment),
            health,
            topic,
        }
    }

    pub fn task(&self) -> &Task {
        &self.task
    }

    pub async fn run(self: Arc<Self>) {
        match self.task.when {
            When::StartUp(_) => self.start_up().await,
            When::OnLeader | When::OnEveryReplica => self.supervise().await,
            When::ReadinessCheck => self.keep_checking().await,
        }
    }

    async fn start_up(&self) {
        self.environment.prepared(&mut String::new()).await;
        let mut delay = FIRST_START_UP_RETRY;
        let value = loop {
            match self.attempt().await {
                Ok(value) => break value,
                Err(problem) => self.health.report(&self.topic, vec![problem]),
            }
            sleep(scaled(delay)).await;
            delay = SLOWEST_START_UP_RETRY.min(delay * 2);
        };
        if let When::StartUp(Some((id, _))) = self.task.when {
            self.environment.operator.states.provide(id, value);
        }
        self.health.report(&self.topic, Vec::new());
    }

    async fn supervise(&self) {
        while let Err(problem) = self.attempt().await {
            tracing::error!("{problem}");
            sleep(RESTART_DELAY).await;
        }
    }

    async fn keep_checking(&self) {
        loop {
            let checked = timeout(CHECK_TIMEOUT, self.attempt()).await;
            let problem = checked.map(Result::err).unwrap_or_else(|_| {
                let title = self.task.title();
                let limit = CHECK_TIMEOUT.as_secs();
                Some(format!("{title} took longer than {limit} s"))
            });
            self.health.report(&self.topic, Vec::from_iter(problem));
            sleep(scaled(CHECK_EVERY)).await;
        }
    }

    async fn attempt(&self) -> Result<AnyState, String> {
        let caller = Caller::ownerless(&self.environment, "");
        self.task.attempt(&caller).await
    }
}
