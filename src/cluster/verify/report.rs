//! What a run found, as a table or as JSON.

use serde::Serialize;

use super::notes::Notes;
use crate::{
    cluster::{Row, Verdict, table::indented},
    diagnostic::{Error, Result, counted},
    model::verify::{Check, Stage},
};

const EVIDENCE_SHOWN: usize = 8;

#[derive(Default, Serialize)]
pub struct Report {
    pub checks: Vec<Entry>,
    pub exploration: Option<Coverage>,
}

/// A row of the table, with the bugs that exploring found for it.
#[derive(Serialize)]
pub struct Entry {
    /// A note has none.
    #[serde(skip)]
    check: Option<Check>,
    #[serde(flatten)]
    row: Row,
    findings: Vec<Finding>,
}

/// One bug that exploring found.
#[derive(Clone, Serialize)]
pub struct Finding {
    /// The field at fault, as in `MyApp.spec.port`. It is only the kind if the sample itself shows the bug.
    pub field: String,
    pub evidence: Vec<String>,
    pub cure: String,
    /// The object at each step.
    pub yaml: String,
    pub replay: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    pub seed: u64,
    pub seconds: u64,
    /// The cases that ran to their end.
    pub cases: usize,
    pub cases_planned: usize,
    /// The cases that did not run, as the server or a webhook refused their specs.
    pub cases_dropped: usize,
    /// The fields that have a value to try.
    pub fields: usize,
    pub fields_covered: usize,
}

impl Entry {
    pub fn new(check: Check, row: Row) -> Self {
        Self {
            check: Some(check),
            row,
            findings: Vec::new(),
        }
    }

    pub fn with(self, findings: Vec<Finding>) -> Self {
        Self { findings, ..self }
    }

    pub fn verdict(&self) -> Verdict {
        self.row.verdict()
    }
}

impl Report {
    pub fn add_notes(&mut self, notes: Notes) {
        let entry = |row| Entry {
            check: None,
            row,
            findings: Vec::new(),
        };
        self.checks.extend(notes.into_rows().map(entry));
    }

    /// Fails if a check has, or if a part of the run that was asked for has judged nothing.
    pub fn conclusion(&self) -> Result<()> {
        let failed = self
            .checks
            .iter()
            .filter(|entry| entry.verdict() == Verdict::Failed);
        let failed = Vec::from_iter(failed.map(|entry| entry.row.name()));
        if !failed.is_empty() {
            return Err(Error::new(
                format!("the operator fails: {}", failed.join(", ")),
                "the evidence is above",
            ));
        }
        let has = |stage: Stage, verdict: Verdict| {
            let mut entries = self.checks.iter();
            entries.any(|entry| {
                entry.check.map(Check::stage) == Some(stage) && entry.verdict() == verdict
            })
        };
        let stages = [
            (Stage::Samples, "the checks on the samples"),
            (Stage::Exploration, "exploring"),
            (Stage::Upgrade, "the checks of the upgrade"),
        ];
        for (stage, title) in stages {
            if has(stage, Verdict::NotRun) && !has(stage, Verdict::Passed) {
                let cure = "each check that was not run says why, above";
                return Err(Error::new(format!("{title} judged nothing"), cure));
            }
        }
        let is_doubtful = |entry: &Entry| {
            entry.check == Some(Check::Converges) && entry.verdict() == Verdict::NotRun
        };
        if self.checks.iter().any(is_doubtful) {
            let cure =
                "see why, above; if that is as it should be, waive `converges` with the reason";
            return Err(Error::new("cannot tell whether the samples converge", cure));
        }
        if stages.iter().any(|(stage, _)| has(*stage, Verdict::Passed)) {
            Ok(())
        } else {
            let cure = "every check is waived or skipped; leave at least one";
            Err(Error::new("nothing was judged", cure))
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for entry in &self.checks {
            text += &entry.row.text();
        }
        for entry in &self.checks {
            for finding in &entry.findings {
                text += &format!("\nfinding[{}]: {}\n", entry.row.name(), finding.field);
                text += &indented(&finding.evidence, "   ", EVIDENCE_SHOWN);
                text += &format!("   cure: {}\n   replay: {}\n", finding.cure, finding.replay);
                text += &format!("\n{}", finding.yaml);
            }
        }
        if let Some(coverage) = &self.exploration {
            text += &format!(
                "\nSeed {} covered {} of {} in {} s. {} of {} ran, and the server or a \
                 webhook refused {} more.\n",
                coverage.seed,
                coverage.fields_covered,
                counted(coverage.fields, "field"),
                coverage.seconds,
                coverage.cases,
                counted(coverage.cases_planned, "case"),
                coverage.cases_dropped
            );
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Outcome;

    #[test]
    fn a_run_passes_only_if_each_of_its_parts_has_judged_something() {
        use Check::{Converges, Edits, Repairs, Undo};
        use Verdict::{Failed, NotRun, Passed, Waived};
        let line = |is_there: bool| Vec::from_iter(is_there.then(String::new));
        for (rows, expected) in [
            (vec![(Converges, Passed), (Repairs, NotRun)], ""),
            (
                vec![(Converges, Passed), (Edits, Passed), (Undo, NotRun)],
                "",
            ),
            (vec![(Converges, Passed), (Edits, Waived)], ""),
            (
                vec![(Converges, Passed), (Repairs, Failed)],
                "the operator fails: repairs",
            ),
            (
                vec![(Converges, NotRun)],
                "the checks on the samples judged nothing",
            ),
            (
                vec![(Converges, Passed), (Edits, NotRun)],
                "exploring judged nothing",
            ),
            (
                vec![(Converges, NotRun), (Repairs, Passed)],
                "cannot tell whether the samples converge",
            ),
            (vec![(Converges, Waived)], "nothing was judged"),
            (vec![], "nothing was judged"),
        ] {
            let entries = rows.into_iter().map(|(check, verdict)| {
                let outcome = Outcome::of(line(verdict == Failed), line(verdict == Passed), "");
                match verdict {
                    Waived => Entry::new(check, Row::waived(check, "", "")),
                    _ => Entry::new(check, Row::of(check, "", outcome)),
                }
            });
            let report = Report {
                checks: entries.collect(),
                exploration: None,
            };
            let cause = report.conclusion().err().map(|error| error.cause);
            assert_eq!(cause.unwrap_or_default(), expected);
        }
    }
}
