//! Tells from an operator's metrics that it has nothing left to do.

use std::{
    path::PathBuf,
    sync::Mutex,
    time::{Duration, Instant},
};

use super::{
    Account,
    local::Kubectl,
    running::{scrape, sum_of},
    until,
};

/// Longer than the runtime holds back the Event of a wait.
const LONGER_THAN_A_TIMER: Duration = Duration::from_secs(4);

static OPERATORS: Mutex<Vec<Operator>> = Mutex::new(Vec::new());

struct Operator {
    kubeconfig: PathBuf,
    metrics: u16,
}

/// Lets an account find an operator that runs under it, until this is dropped.
pub(super) struct Enrolment(u16);

impl Enrolment {
    pub(super) fn new(account: &Kubectl, metrics: u16) -> Self {
        OPERATORS.lock().unwrap().push(Operator {
            kubeconfig: account.kubeconfig().to_owned(),
            metrics,
        });
        Self(metrics)
    }
}

impl Drop for Enrolment {
    fn drop(&mut self) {
        OPERATORS.lock().unwrap().retain(|it| it.metrics != self.0);
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Work {
    queued: f64,
    started: f64,
    due: f64,
    finished: f64,
}

impl Work {
    fn is_idle(&self) -> bool {
        self.started > 0.0 && self.due == 0.0 && self.finished == self.started
    }

    /// A timer that was replaced never starts, and so looks the same as one that is still set.
    fn may_have_a_timer(&self) -> bool {
        self.queued > self.started
    }
}

impl Account {
    /// The writes once the operator has dealt with all that it has heard of. To be sure that it
    /// has heard of a change, use [`Self::writes_after`].
    #[track_caller]
    pub fn settled_writes(&self) -> Vec<String> {
        let (mut writes, mut written_at) = (self.writes(), Instant::now());
        let mut earlier = None;
        let look = || {
            let (work, now) = (self.work(), self.writes());
            let is_unchanged = earlier.replace(work.clone()) == Some(work.clone()) && now == writes;
            if now != writes {
                (writes, written_at) = (now, Instant::now());
            }
            // Nothing shows a timer but its going off, so only here does time have to pass.
            let is_settled = is_unchanged
                && work.as_ref().is_some_and(|work| {
                    work.is_idle()
                        && (!work.may_have_a_timer() || written_at.elapsed() > LONGER_THAN_A_TIMER)
                });
            (is_settled, work)
        };
        until(look, |(is_settled, _)| *is_settled);
        writes
    }

    /// The writes once the operator has reconciled in answer to `change`, and settled again.
    #[track_caller]
    pub fn writes_after<T>(&self, change: impl FnOnce() -> T) -> Vec<String> {
        let started = || self.work().map(|it| it.started);
        let before = until(|| self.work(), |it| it.as_ref().is_some_and(Work::is_idle));
        let before = before.map(|it| it.started);
        change();
        until(started, |now| *now > before);
        self.settled_writes()
    }

    /// `None` unless every operator under this account answers.
    fn work(&self) -> Option<Work> {
        let ports: Vec<u16> = (OPERATORS.lock().unwrap().iter())
            .filter(|it| it.kubeconfig == self.kubectl.kubeconfig())
            .map(|it| it.metrics)
            .collect();
        assert!(!ports.is_empty(), "no operator runs as {}", self.name);
        let scrapes: Vec<String> = ports.into_iter().map(scrape).collect();
        let total = |series| {
            scrapes
                .iter()
                .map(|it| sum_of(it, series))
                .sum::<Option<f64>>()
        };
        Some(Work {
            queued: total("workqueue_adds_total")?,
            started: total("workqueue_queue_duration_seconds_count")?,
            due: total("workqueue_depth")?,
            finished: total("workqueue_work_duration_seconds_count")?,
        })
    }
}
