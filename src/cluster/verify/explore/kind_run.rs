//! Explores one kind: sets its workers up, runs them, and shows their progress.

use std::{
    sync::mpsc::{RecvTimeoutError, channel},
    thread,
    time::{Duration, Instant},
};

use opgen_control_plane::Manifest;

use super::{
    cache::Cache,
    draw::{Plan, Source},
    environment::Environment,
    explorer::Explorer,
    halt::Halt,
    judge::Judge,
    pool,
    progress::Progress,
    walk::Walk,
    write_up::{Invocation, WriteUp},
};
use crate::{
    cluster::verify::{harness::Harness, notes::Note, selection::Selection},
    diagnostic::{Error, Result, counted},
    formats::json::text,
    system::ui,
};

const PROGRESS_EVERY: Duration = Duration::from_secs(10);

pub struct KindRun<'a> {
    pub source: &'a Source<'a>,
    pub sample: &'a Manifest,
    pub cache: &'a Cache,
    pub selection: &'a Selection<'a>,
    pub invocation: &'a Invocation<'a>,
    pub jobs: usize,
    /// Whether no other kind follows. If one does, it may need this sample, which is then put back.
    pub is_last: bool,
    pub work: Work<'a>,
}

pub enum Work<'a> {
    Search {
        plan: &'a Plan,
        deadline: Instant,
        fails_fast: bool,
    },
    Replay(&'a Walk),
}

impl KindRun<'_> {
    pub fn run(&self, harness: &mut Harness) -> Result<Progress> {
        let environment = self.environment(harness)?;
        let dependencies = if environment.resource.namespaced {
            pool::dependencies(harness, self.sample)?
        } else {
            Vec::new()
        };
        if self.jobs > 1 {
            let mut judges = pool::side_by_side(&environment, &dependencies, self.jobs)?;
            if !judges.is_empty() || environment.is_out_of_time() {
                return self.explore(&environment, &mut judges);
            }
        }

        let stored = harness.stored(self.sample)?;
        harness.operator.stop();
        let environment = self.environment(harness)?;
        let progress = self.explore(&environment, &mut pool::alone(&environment, stored)?)?;
        harness.restart()?;
        if !self.is_last {
            harness.apply_samples(harness.timeout)?;
            harness.until_none(Harness::unready)?;
        }
        Ok(progress)
    }

    fn environment<'s>(&'s self, harness: &'s Harness) -> Result<Environment<'s>> {
        let resource = harness.resource_of(self.sample);
        let resource = resource.ok_or_else(|| Error::bug("a sample's kind is not served"))?;
        Ok(Environment {
            bed: &harness.bed,
            cache: self.cache,
            promises_ready: harness.promises_ready(resource),
            has_transcript: harness.knows_intent(),
            resource: resource.in_version(text(&self.source.sample["apiVersion"])),
            sample: self.source.sample,
            timeout: harness.timeout,
            deadline: match self.work {
                Work::Search { deadline, .. } => Some(deadline),
                Work::Replay(_) => None,
            },
            is_cancelled: false.into(),
            longest_pause: harness.longest_pause.into(),
        })
    }

    fn explore(&self, environment: &Environment, judges: &mut [Judge]) -> Result<Progress> {
        let explorer = Explorer {
            source: self.source,
            selection: self.selection,
            write_up: WriteUp {
                source: self.source,
                target: environment.bed.target,
                invocation: self.invocation,
            },
            progress: Default::default(),
            lacks_a_webhook: !environment
                .bed
                .target
                .unserved_webhooks_for(&environment.resource)
                .is_empty(),
            fails_fast: matches!(
                self.work,
                Work::Search {
                    fails_fast: true,
                    ..
                }
            ),
        };
        match (&self.work, judges) {
            (_, []) => {
                let text = "no new copy of its sample became ready in time";
                explorer
                    .progress
                    .lock()
                    .note(Note::Untested, self.source.kind, text);
            }
            (Work::Search { plan, .. }, judges) => self.search(plan, &explorer, judges)?,
            (Work::Replay(walk), [judge, ..]) => {
                ui::status("Replaying", format!("{} steps", walk.len()));
                if let Err(Halt::Failed(error)) = explorer.replay(walk, judge) {
                    return Err(error);
                }
            }
        }
        Ok(explorer.progress.into_inner())
    }

    fn search(&self, plan: &Plan, explorer: &Explorer, judges: &mut [Judge]) -> Result<()> {
        let kind = self.source.kind;
        let cases = plan.cases.len();
        let workers = judges.len();
        ui::status(
            "Exploring",
            format!("{kind}: {cases} cases, {workers} at a time"),
        );
        let (working, ended) = channel::<()>();
        let results = thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(PROGRESS_EVERY) == Err(RecvTimeoutError::Timeout) {
                    let progress = explorer.progress.lock();
                    let fields = plan.fields_to_cover().count();
                    let done = progress.cases;
                    let covered = progress.effects.len();
                    let found = progress.count();
                    let counts = format!("{done} of {cases} cases, {covered} of {fields} fields");
                    ui::status("Exploring", format!("{kind}: {counts}, {found} found"));
                }
            });
            let _working = working;
            pool::in_parallel(judges, |judge| {
                let result = explorer.work(plan, judge);
                judge.worker.remove().and(result)
            })
        });
        results?.into_iter().collect::<Result<()>>()?;

        let mut progress = explorer.progress.lock();
        let is_complete = |progress: &Progress, index: usize| {
            let mut later = plan
                .cases
                .iter()
                .skip(progress.next_case.saturating_sub(workers));
            progress.cases_finished == cases || !later.any(|case| case.is_edit_of(index))
        };
        let fields = plan.fields.iter().enumerate();
        let idle = fields.filter(|(index, field)| {
            field.is_leaf
                && !field.is_free_form
                && progress.effects.get(&field.path) == Some(&false)
                && is_complete(&progress, *index)
        });
        for (_, field) in Vec::from_iter(idle) {
            progress.note(
                Note::NoEffect,
                &explorer.write_up.named(&field.path),
                "no value changed anything here",
            );
        }
        for field in plan.fields.iter().filter(|field| !field.is_built_in) {
            let why = match (field.names_address, field.is_free_form) {
                (true, _) => "it names an address",
                (_, true) => "it has no schema",
                _ => continue,
            };
            let text = format!("{why}, so give it values under [verify.values]");
            progress.note(Note::Untested, &explorer.write_up.named(&field.path), text);
        }
        let mut unreached = 0;
        for (index, field) in plan.fields_to_cover() {
            if progress.effects.contains_key(&field.path) {
                continue;
            }
            if field.is_built_in && field.changes.is_empty() {
                continue;
            }
            if is_complete(&progress, index) {
                let text = if field.changes.is_empty() {
                    "it has no other value to try"
                } else {
                    "no other value of it was accepted; give it some under [verify.values]"
                };
                progress.note(Note::Untested, &explorer.write_up.named(&field.path), text);
            } else {
                unreached += 1;
            }
        }
        if unreached > 0 {
            let text = format!(
                "the budget ended before {} of it",
                counted(unreached, "field")
            );
            progress.note(Note::Untested, kind, text);
        }
        Ok(())
    }
}
