//! Reconciles some objects, and those that their changes concern, until nothing more happens.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use futures::{StreamExt, stream};
use serde_json::Value;

use super::{
    changes::{Changes, Source},
    problem::{Problem, ProblemType},
    sandbox::{
        Obstacle, Sandbox,
        journal::{Id, Journal, Read, Verb, Write},
        runner::{Pass, Runner},
    },
    stand_in::StandIn,
};
use crate::{
    model::object::{Key, Object},
    reconcile::conclusion::ReconcileState,
    telemetry::redact::Redactor,
};

/// Reconciles of one object that change a child.
const MOST_WRITING_RUNS: u32 = 100;
/// A status that changes more often than this, and nothing with it, holds a time or a counter.
const MOST_QUIET_RUNS: u32 = 10;
/// Children of children, of this operator's kinds.
const DEEPEST: u32 = 10;

pub(crate) struct Settling<'a> {
    sandbox: &'a Sandbox,
    /// With one, children become ready, and only the first objects and their children are reconciled.
    stand_in: Option<&'a StandIn<'a>>,
    concurrency: usize,
    histories: BTreeMap<Id, History>,
    /// By what they read.
    readers: BTreeMap<Read, BTreeSet<Id>>,
    due: BTreeSet<Id>,
    writes: Vec<(Source, Write)>,
    pub(super) problems: BTreeSet<Problem>,
    redactors: BTreeMap<Source, Redactor>,
}

#[derive(Default)]
struct History {
    state: ReconcileState,
    writing_runs: u32,
    quiet_runs: u32,
    last_written: Option<Id>,
    depth: u32,
}

/// Is told how many objects of the first round are done, and of how many.
pub(crate) type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

impl<'a> Settling<'a> {
    pub(super) fn new(
        sandbox: &'a Sandbox,
        stand_in: Option<&'a StandIn>,
        concurrency: usize,
    ) -> Self {
        Self {
            sandbox,
            stand_in,
            concurrency,
            histories: BTreeMap::new(),
            readers: BTreeMap::new(),
            due: BTreeSet::new(),
            writes: Vec::new(),
            problems: BTreeSet::new(),
            redactors: BTreeMap::new(),
        }
    }

    /// If the preview `is_whole`, whatever cannot run is a problem, and otherwise only what is needed.
    pub(super) async fn start_up(&mut self, is_whole: bool) {
        let start_up = self.sandbox.start_up().await;
        for (title, journal, redactor) in start_up.journals {
            self.note(&Source::StartUp(title), &journal, &redactor);
        }
        let failed = |obstacle: &Obstacle| matches!(obstacle, Obstacle::Failed(_));
        let runners = self
            .sandbox
            .runners
            .iter()
            .filter_map(|runner| self.obstacle_to(runner));
        let obstacles = Vec::from_iter(runners.filter(|_| is_whole).chain(start_up.obstacles));
        let obstacles = obstacles
            .into_iter()
            .filter(|obstacle| is_whole || failed(obstacle));
        self.problems.extend(obstacles.map(Problem::from));
    }

    pub(super) async fn run(&mut self, first: BTreeSet<Id>, progress: Progress<'_>) {
        self.histories
            .extend(first.iter().map(|id| (id.clone(), History::default())));
        let total = first.len();
        let mut done = 0;
        self.due = first;
        while !self.due.is_empty() {
            let due = std::mem::take(&mut self.due);
            let mut has_changed = false;
            for runner in &self.sandbox.runners {
                let keys = self.runnable(runner, &due).into_iter();
                let passes = Vec::from_iter(keys.map(|key| pass_over(self.sandbox, runner, key)));
                let limit = runner
                    .concurrency
                    .unwrap_or(self.concurrency)
                    .min(self.concurrency);
                let mut passes = stream::iter(passes).buffered(limit);
                while let Some(pass) = passes.next().await {
                    if let Some((object, pass)) = pass {
                        has_changed |= self.absorb(runner, &object, pass).await;
                    }
                    done += 1;
                    if done <= total {
                        progress(done, total);
                    }
                }
            }
            // What it lacked may be there now, and no watch would tell of what `Reads` reads.
            let unfinished = self
                .histories
                .iter()
                .filter(|(_, history)| has_changed && history.state.is_unfinished());
            self.due.extend(unfinished.map(|(id, _)| id.clone()));
        }
        let problems = Vec::from_iter(
            self.histories
                .iter()
                .filter_map(|(id, history)| self.problem_of(id, history)),
        );
        self.problems.extend(problems);
    }

    pub(super) fn changes(&self) -> Changes {
        Changes::of(&self.writes)
    }

    /// How many were reconciled.
    pub(super) fn objects(&self) -> usize {
        self.histories
            .values()
            .filter(|history| history.state != ReconcileState::Skipped)
            .count()
    }

    /// Whether any object has come as far as its reconciler.
    pub(super) fn has_reconciled(&self) -> bool {
        let mut states = self.histories.values().map(|history| &history.state);
        states.any(|state| ![ReconcileState::Skipped, ReconcileState::Paused].contains(state))
    }

    /// It knows what `source` has read, and what its owners have, who may have passed that on.
    pub(super) fn redactor_of(&self, source: &Source) -> Redactor {
        let mut redactor = self.redactors.get(source).cloned().unwrap_or_default();
        let Source::Reconcile(id) = source else {
            return redactor;
        };
        // A Secret that it keeps without reading may have been copied by an earlier version.
        let secrets = self
            .sandbox
            .world
            .caches
            .iter()
            .filter(|cache| cache.kind.is("", "Secret"));
        for (cache, owner) in
            secrets.filter_map(|cache| Some((cache, self.sandbox.reconciled(id)?)))
        {
            cache
                .owned_by(&owner)
                .iter()
                .for_each(|secret| redactor.learn(&cache.kind, || secret.value()));
        }
        let owner_of = |id: &Id| self.owner_of(&*self.sandbox.reconciled(id)?);
        for owner in std::iter::successors(owner_of(id), owner_of).take(DEEPEST as usize) {
            let theirs = self.redactors.get(&Source::Reconcile(owner));
            theirs.inspect(|theirs| redactor.learn_all_from(theirs));
        }
        redactor
    }

    fn obstacle_to(&self, runner: &Runner) -> Option<Obstacle> {
        if runner.is_dry_run_safe {
            self.sandbox.obstacle_to(&runner.needs.states)
        } else {
            Some(Obstacle::Unmarked(
                format!("the {} controller", runner.kind().name()),
                "Controller",
            ))
        }
    }

    fn runnable(&mut self, runner: &Runner, due: &BTreeSet<Id>) -> Vec<Key> {
        let may_run = |id: &&Id| match self.histories.get(id) {
            Some(history) => history.writing_runs < MOST_WRITING_RUNS && history.depth <= DEEPEST,
            None => self.stand_in.is_none(),
        };
        let due = due
            .iter()
            .filter(|id| id.is_of(runner.kind()))
            .filter(may_run);
        let objects = due.filter(|id| runner.objects.get(&id.key).is_some());
        let objects = Vec::from_iter(objects.map(|id| id.key.clone()));
        match self.obstacle_to(runner).filter(|_| !objects.is_empty()) {
            Some(obstacle) => {
                self.problems.insert(obstacle.into());
                Vec::new()
            }
            None => objects,
        }
    }

    /// Returns whether the pass has changed anything.
    async fn absorb(&mut self, runner: &Runner, object: &Arc<Object>, pass: Pass) -> bool {
        let id = Id::new(runner.kind(), &object.key);
        self.note(
            &Source::Reconcile(id.clone()),
            &pass.journal,
            &pass.redactor,
        );
        if object.deleting && pass.conclusion.state == ReconcileState::Done {
            self.note_end_of_cleanup(runner, object);
        }
        for read in pass.journal.reads {
            self.readers.entry(read).or_default().insert(id.clone());
        }
        let mut writes = pass.journal.writes;
        writes.retain(|write| write.is_remembered);
        let has_new_status = runner
            .objects
            .get(&id.key)
            .is_none_or(|cached| cached.resource_version != object.resource_version);

        let history = self.histories.entry(id.clone()).or_default();
        history.state = pass.conclusion.state;
        match writes.last() {
            Some(write) => {
                (
                    history.writing_runs,
                    history.quiet_runs,
                    history.last_written,
                ) = (history.writing_runs + 1, 0, Some(write.id()))
            }
            None => history.quiet_runs += u32::from(has_new_status),
        }
        let depth = history.depth;
        let has_new_status = has_new_status && history.quiet_runs <= MOST_QUIET_RUNS;
        if has_new_status {
            self.wake_concerned(&id, &id, object);
        }
        if has_new_status && pass.requeue_after.is_some()
            || writes
                .iter()
                .any(|write| write.after.is_none() || self.stand_in.is_some())
        {
            self.due.insert(id.clone());
        }
        for write in &writes {
            let written = write.id();
            for version in write.before.iter().chain(&write.after) {
                self.wake_concerned(&id, &written, version);
            }
            if let Some(child) = write.after.as_ref().filter(|_| write.verb == Verb::Apply) {
                if self.sandbox.runner_of(&write.kind).is_some() && write.before.is_none() {
                    self.histories.entry(written.clone()).or_default().depth = depth + 1;
                }
                if let Some(stand_in) = self.stand_in
                    && let Err(error) = stand_in.follow(&write.kind, child).await
                {
                    self.problems.insert(Problem::new(
                        ProblemType::Failed,
                        &written,
                        pass.redactor.redact(&error.message),
                    ));
                }
            }
            self.due.insert(written);
        }
        has_new_status || !writes.is_empty()
    }

    /// The journal leaves out an object's own finalizers, but taking them off a deleted one is what lets it go.
    fn note_end_of_cleanup(&mut self, runner: &Runner, object: &Arc<Object>) {
        let id = Id::new(runner.kind(), &object.key);
        // One that the preview itself has deleted is shown already.
        if self
            .writes
            .iter()
            .any(|(_, write)| write.after.is_none() && write.id() == id)
        {
            return;
        }
        let after = runner.objects.get(&object.key);
        let write = Write {
            at: Instant::now(),
            kind: runner.kind().clone(),
            key: object.key.clone(),
            verb: if after.is_some() {
                Verb::Amend
            } else {
                Verb::Collect
            },
            before: Some(object.clone()),
            after,
            sent: Value::Null,
            is_remembered: true,
        };
        self.writes.push((Source::Reconcile(id), write));
    }

    fn note(&mut self, source: &Source, journal: &Journal, redactor: &Redactor) {
        self.writes.extend(
            journal
                .writes
                .iter()
                .map(|write| (source.clone(), write.clone())),
        );
        let doubts = journal.doubts.iter();
        self.problems
            .extend(doubts.map(|doubt| Problem::new(ProblemType::Stopped, source, doubt)));
        let known = self.redactors.entry(source.clone()).or_default();
        known.learn_all_from(redactor);
        for write in &journal.writes {
            for version in write.before.iter().chain(&write.after) {
                known.learn(&write.kind, || version.value());
            }
        }
    }

    /// The owner and the readers of `changed`, apart from its writer.
    fn wake_concerned(&mut self, writer: &Id, changed: &Id, version: &Object) {
        let readers = Read::all_around(changed)
            .filter_map(|read| self.readers.get(&read))
            .flatten()
            .cloned();
        let concerned = Vec::from_iter(readers.chain(self.owner_of(version)));
        self.due
            .extend(concerned.into_iter().filter(|id| id != writer));
    }

    pub(super) fn owner_of(&self, child: &Object) -> Option<Id> {
        let mut runners = self.sandbox.runners.iter();
        runners
            .find_map(|runner| Some(Id::new(runner.kind(), &child.owner_of_kind(runner.kind())?)))
    }

    fn problem_of(&self, id: &Id, history: &History) -> Option<Problem> {
        let (type_, message) = match (&history.state, &history.last_written) {
            _ if history.depth > DEEPEST => (
                ProblemType::Failed,
                format!("it never settles: children have had children {DEEPEST} times over"),
            ),
            (_, Some(written)) if history.writing_runs >= MOST_WRITING_RUNS => (
                ProblemType::Failed,
                format!(
                    "it never settles: it still changes {written} after {MOST_WRITING_RUNS} reconciles; keep times and random values out of children"
                ),
            ),
            (
                ReconcileState::Failed {
                    reason, message, ..
                },
                _,
            ) => (ProblemType::Failed, format!("{reason}: {message}")),
            (ReconcileState::Waiting(what), _) => {
                (ProblemType::Stopped, format!("it waits for {what}"))
            }
            (ReconcileState::Paused, _) => (ProblemType::Stopped, "it is paused".to_owned()),
            (ReconcileState::Done | ReconcileState::Skipped, _) => return None,
        };
        let redactor = self.redactor_of(&Source::Reconcile(id.clone()));
        Some(Problem::new(type_, id, redactor.redact(&message)))
    }
}

/// The object is read only now, as a pass before this one may have changed or deleted it.
async fn pass_over(sandbox: &Sandbox, runner: &Runner, key: Key) -> Option<(Arc<Object>, Pass)> {
    let object = runner.objects.get(&key)?;
    Some((object.clone(), sandbox.reconcile(runner, object).await))
}

/// Whether the objects of `runner` may read `changed` although it is not their child.
pub(super) fn reads(runner: &Runner, changed: &Id) -> bool {
    runner.needs.uses.iter().any(|used| {
        changed.is_of(&used.param_type.kind)
            && !used
                .view
                .as_ref()
                .is_some_and(|view| view.scope.has_children())
    })
}
