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

mod built_in_types;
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
mod maintained;
mod object_tree;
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
    notes::{Note, Notes},
    report::{Coverage, Report},
    selection::Selection,
    target::Target,
};
use crate::{
    cluster::Outcome,
    diagnostic::{Error, Result, counted},
    model::verify::{Check, Stage},
    system::disk,
};
use draw::Plan;
use kind_run::{KindRun, Work};
use preparation::Prepared;
use progress::Progress;
use subject::Subject;
use walk::Walk;
pub use write_up::Invocation;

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
    target: &'a Target<'a>,
    invocation: Invocation<'a>,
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
    pub fn new(target: &'a Target<'a>, search: Search, invocation: Invocation<'a>) -> Result<Self> {
        let (mut subjects, mut left_out) = Subject::all(target)?;
        if let Search::Replay(walk) = &search {
            subjects.retain(|subject| walk.iter().all(|step| subject.is_kind_of(&step.object)));
            left_out.clear();
            if subjects.is_empty() {
                let cure = "the steps must be of a reconciled kind, in the version of its sample";
                return Err(Error::new("there is no sample to start from", cure));
            }
        }
        Ok(Self {
            target,
            invocation,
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
        harness.notes.add_all(Note::Untested, &self.left_out);
        if self.subjects.is_empty() {
            let why = "no reconciled kind has both a CRD and a sample";
            report
                .checks
                .extend(selection.entries_not_run(Stage::Exploration, why));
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
                invocation: &self.invocation,
                source: &subject.source(self.target, sample_index),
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
            coverage.fields += plan.fields_to_cover().count();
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
        let mut obstacle = None;
        if let Search::Generated { seed, .. } = self.search {
            // Other names alone say too little for a pass.
            obstacle = (coverage.fields_covered == 0)
                .then_some("no field was tried; the note `untested` says why");
            coverage.seed = seed;
            coverage.seconds = started.elapsed().as_secs();
            report.exploration = Some(coverage);
        }
        summarize(&per_kind, obstacle, selection, report, &mut harness.notes);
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
                    plan: Plan::new(&subject.source(self.target, sample_index), seed),
                }),
                None => harness.notes.add(
                    Note::Untested,
                    format!("{}: no sample is ready to explore from", subject.kind),
                ),
            }
        }
        ready.sort_by_key(|subject| std::cmp::Reverse(subject.plan.cases.len()));
        Ok(ready)
    }
}

/// With an `obstacle`, no check passes.
fn summarize(
    per_kind: &[Progress],
    obstacle: Option<&str>,
    selection: &Selection,
    report: &mut Report,
    notes: &mut Notes,
) {
    for check in Check::of(Stage::Exploration) {
        let findings = per_kind.iter().flat_map(|progress| &progress.findings);
        let findings = findings.filter(|(key, _)| key.check == check);
        let findings = Vec::from_iter(findings.map(|(_, finding)| finding.clone()));
        let fields = Vec::from_iter(findings.iter().map(|finding| finding.field.clone()));
        let cases: usize = per_kind
            .iter()
            .filter_map(|progress| progress.tested.get(&check))
            .sum();
        let mut kinds = per_kind.iter();
        let obstacle =
            obstacle.or(kinds.find_map(|progress| progress.undecided.get(&check).copied()));
        let subject = subject_of(check);
        let seen = (cases > 0 && obstacle.is_none())
            .then(|| format!("{} had {subject}", counted(cases, "case")));
        let why_not_run = obstacle.map_or(format!("no case had {subject}"), str::to_owned);
        let entry = selection.entry(
            check,
            Outcome::of(fields, Vec::from_iter(seen), why_not_run),
        );
        report
            .checks
            .extend(entry.map(|entry| entry.with(findings)));
    }
    for (note, by_topic) in per_kind.iter().flat_map(|progress| &progress.notes) {
        notes.add_all(*note, by_topic.values());
    }
}

/// What a case must have for that check to judge it.
fn subject_of(check: Check) -> &'static str {
    match check {
        Check::Edits => "an edit of a ready object, with children or a status to compare",
        Check::Undo => "a spec that did not become ready, and was then undone",
        Check::Rests => "a ready object, which was reconciled again",
        Check::Accepted => "children that the server judged",
        Check::KeepsData => "an edit of an object with a Secret or a claim",
        Check::Cleanup => "a ready object with children or a finalizer, which was deleted",
        Check::Faults => "a fault that struck",
        _ => "a spec that the server accepted",
    }
}
