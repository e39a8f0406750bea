//! Tests an operator's behaviour from its samples alone.

mod audit;
mod checks;
mod edits;
mod harness;
mod inventory;

use std::time::Duration;

use crate::{diagnostic::Result, project::Build, system::ui};
use harness::Harness;

const EVIDENCE_SHOWN: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Passed,
    Failed,
    /// An earlier failure left nothing to test.
    NotRun,
    Noted,
}

pub struct Row {
    pub name: &'static str,
    pub claim: &'static str,
    pub verdict: Verdict,
    pub evidence: Vec<String>,
}

type Check = fn(&mut Harness) -> Result<Vec<String>>;

/// Name, claim, the checks that must have passed, and the check, which returns what is wrong.
const CHECKS: [(&str, &str, &[&str], Check); 7] = [
    ("converges", "every sample becomes ready", &[], |it| {
        it.converges()
    }),
    ("status", "status follows the conventions", &[], |it| {
        it.status_is_conventional()
    }),
    (
        "settles",
        "a settled object causes no writes",
        &["converges"],
        |it| it.settles(),
    ),
    (
        "repairs",
        "deleted and edited children are repaired",
        &["converges", "settles"],
        |it| it.repairs(),
    ),
    ("deletes", "deletion leaves nothing behind", &[], |it| {
        it.deletes()
    }),
    (
        "recovers",
        "killed at any write, it reaches the same state",
        &["converges", "deletes"],
        |it| it.recovers(),
    ),
    ("permitted", "no request is forbidden", &[], |it| {
        it.is_permitted()
    }),
];

pub fn run(build: &Build, arguments: &[String], timeout: Duration) -> Result<Vec<Row>> {
    ui::status("Starting", "a control plane, with simulated pods");
    let mut harness = Harness::start(build, arguments, timeout)?;
    let mut rows: Vec<Row> = Vec::new();
    for (name, claim, needs, check) in CHECKS {
        let can_run = rows
            .iter()
            .all(|it| it.verdict == Verdict::Passed || !needs.contains(&it.name));
        let (verdict, mut evidence) = if can_run {
            ui::status("Checking", claim);
            let failures = check(&mut harness)?;
            (
                if failures.is_empty() {
                    Verdict::Passed
                } else {
                    Verdict::Failed
                },
                failures,
            )
        } else {
            (Verdict::NotRun, Vec::new())
        };
        if evidence.len() > EVIDENCE_SHOWN {
            let more = evidence.split_off(EVIDENCE_SHOWN).len();
            evidence.push(format!("and {more} more"));
        }
        rows.push(Row {
            name,
            claim,
            verdict,
            evidence,
        });
    }
    rows.push(Row {
        name: "unused",
        claim: "granted permissions that the samples did not need",
        verdict: Verdict::Noted,
        evidence: harness.unused_permissions()?,
    });
    rows.extend((!harness.untested.is_empty()).then(|| Row {
        name: "untested",
        claim: "what these checks left out",
        verdict: Verdict::Noted,
        evidence: harness.untested.clone(),
    }));
    Ok(rows)
}
