//! `--explore`: walks an object through generated specs and faults, and holds each state against that of a
//! new object. docs/architecture.md says how the parts fit.

mod cure;
mod data_loss;
mod draw;
mod explorer;
mod family;
mod flaw;
mod ground;
mod history;
mod judge;
mod lane;
mod lanes;
mod ledger;
mod mirror;
mod runner;
mod search;
mod settling;
mod shrink;
mod site;
mod snapshot;
mod subject;
mod survey;
mod walk;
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
use ledger::{Ledger, Note};
use subject::Subject;
use survey::{Survey, Work};
use walk::Walk;

/// Of the budget, for deleting what the last cases have made.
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
            subjects.retain(|it| walk.iter().all(|step| it.is_kind_of(&step.object)));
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
        let (mirror, can_share) = ground::prepare(harness)?;
        let (mut coverage, mut ledgers) = (Coverage::default(), Vec::new());
        let mut waiting = self.ready_subjects(harness)?;
        while let Some((subject, index, plan)) = waiting.pop() {
            let weight = |plan: &Plan| (plan.cases.len() as f64).sqrt();
            let share = weight(&plan)
                / (weight(&plan) + waiting.iter().map(|it| weight(&it.2)).sum::<f64>());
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
            let survey = Survey {
                source: &subject.source(self.build, index),
                sample: subject
                    .samples
                    .get(index)
                    .ok_or_else(|| Error::bug("a sample has gone"))?,
                mirror: &mirror,
                selection,
                jobs: if can_share { jobs } else { 1 },
                work,
                is_last: waiting.is_empty(),
            };
            let ledger = survey.run(harness)?;
            coverage.cases += ledger.cases;
            coverage.cases_planned += plan.cases.len();
            coverage.cases_dropped += ledger.cases_dropped;
            coverage.fields += plan.fields.len();
            coverage.fields_covered += ledger.effects.len();
            if matches!(
                self.search,
                Search::Generated {
                    fails_fast: true,
                    ..
                }
            ) && ledger.count() > 0
            {
                waiting.clear();
            }
            ledgers.push(ledger);
        }
        if let Search::Generated { seed, .. } = self.search {
            (coverage.seed, coverage.seconds) = (seed, started.elapsed().as_secs());
            report.exploration = Some(coverage);
        }
        summarize(&ledgers, selection, report, &mut harness.untested);
        Ok(())
    }

    /// Each with its first sample that is ready. The smallest comes last, and so is explored first, as it
    /// may leave time to the others.
    fn ready_subjects(&self, harness: &mut Harness) -> Result<Vec<(&Subject, usize, Plan)>> {
        let seed = match self.search {
            Search::Generated { seed, .. } => seed,
            Search::Replay(_) => 0,
        };
        let mut ready = Vec::new();
        for subject in &self.subjects {
            let working = subject.samples.iter().map(|it| harness.works(it));
            match working
                .collect::<Result<Vec<_>>>()?
                .iter()
                .position(|it| *it)
            {
                Some(index) => ready.push((
                    subject,
                    index,
                    Plan::new(&subject.source(self.build, index), seed),
                )),
                None => harness.untested.push(format!(
                    "{}: no sample is ready to explore from",
                    subject.kind
                )),
            }
        }
        ready.sort_by_key(|it| std::cmp::Reverse(it.2.cases.len()));
        Ok(ready)
    }
}

fn summarize(
    ledgers: &[Ledger],
    selection: &Selection,
    report: &mut Report,
    untested: &mut Vec<String>,
) {
    for check in Check::of(Stage::Exploration) {
        let findings = ledgers.iter().flat_map(|it| &it.findings);
        let findings = Vec::from_iter(findings.filter(|it| it.0.0 == check).map(|it| it.1.clone()));
        let verdict = match findings.is_empty() {
            false => Verdict::Failed,
            true if !ledgers.iter().any(|it| it.tested.contains(&check)) => Verdict::NotRun,
            true => Verdict::Passed,
        };
        let row = || Row {
            findings,
            ..Row::new(check, verdict, Vec::new())
        };
        report.checks.extend(selection.row(check, row));
    }
    let notes = ledgers.iter().flat_map(|it| it.notes.keys());
    for note in std::collections::BTreeSet::from_iter(notes) {
        let lines = ledgers.iter().filter_map(|it| it.notes.get(note));
        let lines = lines.flat_map(|it| it.values().cloned());
        let (name, claim) = note.name_and_claim();
        match note {
            Note::Untested => untested.extend(lines),
            _ => report.add_note(name, claim, lines.collect()),
        }
    }
}
