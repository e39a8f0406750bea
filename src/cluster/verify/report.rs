//! What a run found, as a table or as JSON.

use serde::Serialize;

use crate::model::verify::Check;

const EVIDENCE_SHOWN: usize = 8;
const INDENT: &str = "                        ";

#[derive(Default, Serialize)]
pub struct Report {
    pub checks: Vec<Row>,
    pub exploration: Option<Coverage>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Passed,
    Failed,
    /// An earlier failure left nothing to test.
    NotRun,
    Waived,
    Note,
}

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub claim: &'static str,
    pub verdict: Verdict,
    pub evidence: Vec<String>,
    pub findings: Vec<Finding>,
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
    pub cases: usize,
    pub cases_planned: usize,
    /// Those of `cases` whose specs the server or a webhook refused.
    pub cases_dropped: usize,
    pub fields: usize,
    pub fields_covered: usize,
}

impl Row {
    pub fn new(check: Check, verdict: Verdict, evidence: Vec<String>) -> Self {
        Self {
            verdict,
            ..Self::note(&check.to_string(), check.claim(), evidence)
        }
    }

    pub fn judged(check: Check, failures: Vec<String>) -> Self {
        if failures.is_empty() {
            Self::new(check, Verdict::Passed, failures)
        } else {
            Self::new(check, Verdict::Failed, failures)
        }
    }

    pub fn note(name: &str, claim: &'static str, evidence: Vec<String>) -> Self {
        Self {
            name: name.to_owned(),
            claim,
            verdict: Verdict::Note,
            evidence,
            findings: Vec::new(),
        }
    }

    fn text(&self) -> String {
        let word = match self.verdict {
            Verdict::Passed => "ok",
            Verdict::Failed => "FAILED",
            Verdict::NotRun => "not run",
            Verdict::Waived => "waived",
            Verdict::Note => "note",
        };
        let mut text = format!("{word:<8} {:<12} {}\n", self.name, self.claim);
        text += &indented(&self.evidence, INDENT);
        for finding in &self.findings {
            text += &format!("{INDENT}{}\n", finding.field);
        }
        text
    }
}

impl Report {
    pub fn add_note(&mut self, name: &str, claim: &'static str, evidence: Vec<String>) {
        self.checks
            .extend((!evidence.is_empty()).then(|| Row::note(name, claim, evidence)));
    }

    pub fn failed(&self) -> Vec<&str> {
        let failed = self
            .checks
            .iter()
            .filter(|row| row.verdict == Verdict::Failed);
        failed.map(|row| &*row.name).collect()
    }

    pub fn text(&self) -> String {
        let mut text = String::from_iter(self.checks.iter().map(Row::text));
        for row in &self.checks {
            for finding in &row.findings {
                text += &format!("\nfinding[{}]: {}\n", row.name, finding.field);
                text += &indented(&finding.evidence, "   ");
                text += &format!("   cure: {}\n   replay: {}\n", finding.cure, finding.replay);
                text += &format!("\n{}", finding.yaml);
            }
        }
        if let Some(coverage) = &self.exploration {
            text += &format!(
                "\nSeed {} covered {} of {} fields in {} s, with {} of {} cases; the server or a \
                 webhook refused {}.\n",
                coverage.seed,
                coverage.fields_covered,
                coverage.fields,
                coverage.seconds,
                coverage.cases,
                coverage.cases_planned,
                coverage.cases_dropped
            );
        }
        text
    }
}

fn indented(evidence: &[String], indent: &str) -> String {
    let more = evidence.len().saturating_sub(EVIDENCE_SHOWN);
    let more = (more > 0).then(|| format!("and {more} more"));
    let lines = evidence.iter().take(EVIDENCE_SHOWN).chain(&more);
    let lines = lines.flat_map(|text| text.lines());
    lines.map(|line| format!("{indent}{line}\n")).collect()
}
