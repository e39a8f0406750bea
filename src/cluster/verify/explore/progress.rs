//! What the workers have found for one kind, and how far they have got.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    cluster::verify::{notes::Note, report::Finding},
    model::verify::Check,
};

/// The findings of one check are limited, as one bug often shows in many fields.
const MOST_FOR_A_CHECK: usize = 5;

#[derive(Default)]
pub struct Progress {
    pub next_case: usize,
    /// The cases that some worker is done with, whether they ran, were refused or were passed over.
    pub cases_finished: usize,
    /// The cases that ran.
    pub cases: usize,
    pub cases_dropped: usize,
    pub findings: BTreeMap<FindingKey, Finding>,
    /// The findings that some worker has taken on, so that no other confirms and shrinks them too.
    pub claimed: BTreeSet<FindingKey>,
    /// For each check, how many cases had something for it to judge.
    pub tested: BTreeMap<Check, usize>,
    /// The checks that have found something which may or may not be a bug, and so cannot pass, each with why.
    pub undecided: BTreeMap<Check, &'static str>,
    /// The evidence of each refusal and panic that has been claimed, so that none is reported twice.
    pub evidence: BTreeSet<Vec<String>>,
    /// The paths of the fields that were tried, and whether that changed anything.
    pub effects: BTreeMap<String, bool>,
    /// The paths of the fields whose ordinary change is refused, does nothing, or goes wrong with no fault.
    pub unfit_for_faults: BTreeSet<String>,
    /// The lines of each note, by the field or the kind that each line is about.
    pub notes: BTreeMap<Note, BTreeMap<String, String>>,
}

/// A run reports at most one finding for each check and field.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FindingKey {
    pub check: Check,
    pub field: String,
}

impl Progress {
    pub fn note(&mut self, note: Note, about: &str, text: impl std::fmt::Display) {
        let lines = self.notes.entry(note).or_default();
        lines
            .entry(about.to_owned())
            .or_insert_with(|| format!("{about}: {text}"));
    }

    /// Takes a finding on. It returns false if another worker has, or if its check has enough findings.
    pub fn claim(&mut self, key: &FindingKey) -> bool {
        let alike = self
            .findings
            .keys()
            .filter(|known| known.check == key.check)
            .count();
        alike < MOST_FOR_A_CHECK && self.claimed.insert(key.clone())
    }

    pub fn note_tested(&mut self, checks: &BTreeSet<Check>) {
        for check in checks {
            *self.tested.entry(*check).or_default() += 1;
        }
    }

    pub fn count(&self) -> usize {
        self.findings.len()
    }
}
