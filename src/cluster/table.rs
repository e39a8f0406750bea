//! The rows in which `verify` and `doctor` report their checks.

use serde::Serialize;

use super::outcome::Outcome;

const FAILURES_SHOWN: usize = 8;
/// What a passed check saw is mostly one line for each object, and a few are enough to show what was judged.
const OBSERVATIONS_SHOWN: usize = 3;
const INDENT: &str = "                        ";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Passed,
    Failed,
    NotRun,
    Waived,
    Note,
}

/// Its fields are private, so that only an [`Outcome`] can make it pass.
#[derive(Serialize)]
pub struct Row {
    name: String,
    claim: &'static str,
    verdict: Verdict,
    evidence: Vec<String>,
}

impl Row {
    pub fn of(name: impl ToString, claim: &'static str, outcome: Outcome) -> Self {
        let (verdict, evidence) = match outcome {
            Outcome::Passed(seen) => (Verdict::Passed, seen.into_lines()),
            Outcome::Failed(failures) => (Verdict::Failed, failures.into_lines()),
            Outcome::NotRun(why) => (Verdict::NotRun, vec![why]),
        };
        Self {
            verdict,
            ..Self::note(name, claim, evidence)
        }
    }

    pub fn waived(name: impl ToString, claim: &'static str, reason: &str) -> Self {
        Self {
            verdict: Verdict::Waived,
            ..Self::note(name, claim, vec![reason.to_owned()])
        }
    }

    pub fn note(name: impl ToString, claim: &'static str, evidence: Vec<String>) -> Self {
        Self {
            name: name.to_string(),
            claim,
            verdict: Verdict::Note,
            evidence,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    pub fn text(&self) -> String {
        let (word, most) = match self.verdict {
            Verdict::Passed => ("ok", OBSERVATIONS_SHOWN),
            Verdict::Failed => ("FAILED", FAILURES_SHOWN),
            Verdict::NotRun => ("not run", FAILURES_SHOWN),
            Verdict::Waived => ("waived", FAILURES_SHOWN),
            Verdict::Note => ("note", FAILURES_SHOWN),
        };
        let evidence = indented(&self.evidence, INDENT, most);
        format!("{word:<8} {:<12} {}\n{evidence}", self.name, self.claim)
    }
}

/// Shows the `most` first entries, and how many more there are.
pub fn indented(entries: &[String], indent: &str, most: usize) -> String {
    let more = entries.len().saturating_sub(most);
    let more = (more > 0).then(|| format!("and {more} more"));
    let lines = entries.iter().take(most).chain(&more);
    let lines = lines.flat_map(|text| text.lines());
    lines.map(|line| format!("{indent}{line}\n")).collect()
}
