//! `--explore`: takes an object through generated specs and faults, and compares each state with that of a
//! new object of the same spec.
//!
//! Take an operator that forgets to remove a key from its ConfigMap when `spec.title` is removed:
//!
//! 1. `draw` reads the schema and plans a case: create the sample, and then remove `title`. The steps of a
//!    case are a `Walk`.
//! 2. A `Worker` runs one case at a time, with a namespace and an operator process of its own. After each
//!    step, `settling` waits until the object and all its descendants have stopped changing.
//! 3. The `Judge` also creates a new object without `title`, as the reference. The edited object's
//!    ConfigMap has a key that the reference's lacks, which is a `Flaw`.
//! 4. The `Explorer` runs the walk again with longer waits, and shrinks it to the fewest steps that still
//!    show the flaw. `write_up` words that as a finding, and saves it for `--replay`.

mod cache;
mod cure;
mod data_loss;
mod draw;
mod environment;
mod explorer;
mod flaw;
mod halt;
mod history;
mod judge;
mod kind_run;
mod object_tree;
mod operator_process;
mod pool;
mod preparation;
mod progress;
mod search;
mod settling;
mod shrink;
mod snapshot;
mod subject;
mod walk;
mod worker;
mod write_up;

use std::{
    path::Path,
    time::{Duration, Instant},
};

use super::{
    harness::Harness,
    report::{Coverage, Report, Row, Verdict},
    selection::Selection,
};
use crate::{
    diagnostic::{Error, Result},
    model::verify::{Check, Stage},
    project::Build,
    system::disk,
};
use draw::Plan;
use kind_run::{KindRun, Work};
use preparation::Prepared;
use progress::{Note, Progress};
use subject::Subject;
use walk::Walk;

/// This much of the budget is kept for deleting what the last cases have made.
const TIDYING: Duration = Duration::from_secs(3);

pub enum Search {
    Generated {
        seed: u64,
        budget: Duration,
        jobs: usize,
        fails_fast: bool,
    },
    Replay(Walk),
}

pub struct Exploration<'a> {
    build: &'a Build,
    search: Search,
    subjects: Vec<Subject>,
    left_out: Vec<String>,
}

/// A kind to explore, with the sample to start from and the cases that were drawn for it.
struct ReadySubject<'a> {
    subject: &'a Subject,
    sample_index: usize,
    plan: Plan,
}

impl Search {
    pub fn replay(file: &Path) -> Result<Self> {
        let name = file.display().to_string();
        let cure = "save the YAML of a finding in it, or run `opgen verify --explore` again";
        let text =
            disk::read(file)?.ok_or_else(|| Error::new(format!("there is no {name}"), cure))?;
        walk::from_yaml(&name, &text).map(Self::Replay)
    }
}

impl<'a> Exploration<'a> {
    pub fn new(build: &'a Build, search: Search) -> Result<Self> {
        let (mut subjects, mut left_out) = Subject::all(build)?;
        if let Search::Replay(walk) = &search {
            subjects.retain(|subject| walk.iter().all(|step| subject.is_kind_of(&step.object)));
            left_out.clear();
            if subjects.is_empty() {
                let cure = "the steps must be of a reconciled kind, in the version of its sample";
                return Err(Error::new("there is no sample to start from", cure));
            }
        }
        Ok(Self {
            build,
            search,
            subjects,
            left_out,
        })
    }

    pub(super) fn run(
        &self,
        harness: &mut Harness,
        selection: &Selection,
        report: &mut Report,
    ) -> Result<()> {
        let started = Instant::now();
        harness.untested.extend_from_slice(&self.left_out);
        if self.subjects.is_empty() {
            report
                .checks
                .extend(selection.rows_not_run(Stage::Exploration));
            return Ok(());
        }
        let Prepared { cache, can_share } = preparation::prepare(harness)?;
        let mut coverage = Coverage::default();
        let mut per_kind = Vec::new();
        let mut waiting = self.ready_subjects(harness)?;
        while let Some(ReadySubject {
            subject,
            sample_index,
            plan,
        }) = waiting.pop()
        {
            let weight = |plan: &Plan| (plan.cases.len() as f64).sqrt();
            let later_weight: f64 = waiting.iter().map(|later| weight(&later.plan)).sum();
            let share = weight(&plan) / (weight(&plan) + later_weight);
            let (work, jobs) = match &self.search {
                Search::Replay(walk) => (Work::Replay(walk), 2),
                Search::Generated {
                    budget,
                    jobs,
                    fails_fast,
                    ..
                } => {
                    let left = budget.saturating_sub(started.elapsed()).mul_f64(share);
                    let deadline = Instant::now() + left.saturating_sub(TIDYING);
                    (
                        Work::Search {
                            plan: &plan,
                            deadline,
                            fails_fast: *fails_fast,
                        },
                        *jobs,
                    )
                }
            };
            let kind_run = KindRun {
                source: &subject.source(self.build, sample_index),
                sample: subject
                    .samples
                    .get(sample_index)
                    .ok_or_else(|| Error::bug("a sample has gone"))?,
                cache: &cache,
                selection,
                jobs: if can_share { jobs } else { 1 },
                work,
                is_last: waiting.is_empty(),
            };
            let progress = kind_run.run(harness)?;
            coverage.cases += progress.cases;
            coverage.cases_planned += plan.cases.len();
            coverage.cases_dropped += progress.cases_dropped;
            coverage.fields += plan.fields.len();
            coverage.fields_covered += progress.effects.len();
            if matches!(
                self.search,
                Search::Generated {
                    fails_fast: true,
                    ..
                }
            ) && progress.count() > 0
            {
                waiting.clear();
            }
            per_kind.push(progress);
        }
        if let Search::Generated { seed, .. } = self.search {
            coverage.seed = seed;
            coverage.seconds = started.elapsed().as_secs();
            report.exploration = Some(coverage);
        }
        summarize(&per_kind, selection, report, &mut harness.untested);
        Ok(())
    }

    /// Plans the cases of each kind that has a ready sample. The smallest plan comes last, so that it is popped
    /// and explored first, as it may leave time to the others.
    fn ready_subjects(&self, harness: &mut Harness) -> Result<Vec<ReadySubject<'_>>> {
        let seed = match self.search {
            Search::Generated { seed, .. } => seed,
            Search::Replay(_) => 0,
        };
        let mut ready = Vec::new();
        for subject in &self.subjects {
            let working = subject.samples.iter().map(|sample| harness.works(sample));
            match working
                .collect::<Result<Vec<_>>>()?
                .iter()
                .position(|works| *works)
            {
                Some(sample_index) => ready.push(ReadySubject {
                    subject,
                    sample_index,
                    plan: Plan::new(&subject.source(self.build, sample_index), seed),
                }),
                None => harness.untested.push(format!(
                    "{}: no sample is ready to explore from",
                    subject.kind
                )),
            }
        }
        ready.sort_by_key(|subject| std::cmp::Reverse(subject.plan.cases.len()));
        Ok(ready)
    }
}

fn summarize(
    per_kind: &[Progress],
    selection: &Selection,
    report: &mut Report,
    untested: &mut Vec<String>,
) {
    for check in Check::of(Stage::Exploration) {
        let findings = per_kind.iter().flat_map(|progress| &progress.findings);
        let findings: Vec<_> = findings
            .filter(|(key, _)| key.check == check)
            .map(|(_, finding)| finding.clone())
            .collect();
        let verdict = if !findings.is_empty() {
            Verdict::Failed
        } else if per_kind
            .iter()
            .any(|progress| progress.tested.contains(&check))
        {
            Verdict::Passed
        } else {
            Verdict::NotRun
        };
        let row = || Row {
            findings,
            ..Row::new(check, verdict, Vec::new())
        };
        report.checks.extend(selection.row(check, row));
    }
    let notes = per_kind.iter().flat_map(|progress| progress.notes.keys());
    for note in std::collections::BTreeSet::from_iter(notes) {
        let lines = per_kind
            .iter()
            .filter_map(|progress| progress.notes.get(note));
        let lines = lines.flat_map(|by_topic| by_topic.values().cloned());
        let (name, claim) = note.name_and_claim();
        match note {
            Note::Untested => untested.extend(lines),
            _ => report.add_note(name, claim, lines.collect()),
        }
    }
}
