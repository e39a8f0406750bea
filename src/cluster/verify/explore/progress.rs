//! What the lanes have found for one kind, and how far they have got.

use std::collections::{BTreeMap, BTreeSet};

use crate::{cluster::verify::report::Finding, model::verify::Check};

/// One bug often shows in many fields.
const MOST_FOR_A_CHECK: usize = 5;

#[derive(Default)]
pub struct Ledger {
    pub next_case: usize,
    pub cases: usize,
    pub cases_dropped: usize,
    /// By the check and the field.
    pub findings: BTreeMap<(Check, String), Finding>,
    /// Those that a lane is pursuing, or has been.
    pub claimed: BTreeSet<(Check, String)>,
    /// The checks that some case has come far enough to make.
    pub tested: BTreeSet<Check>,
    /// That of each refusal and panic that has been claimed.
    pub evidence: BTreeSet<Vec<String>>,
    /// The paths of the fields that were tried, and whether that changed anything.
    pub effects: BTreeMap<String, bool>,
    /// The paths of those whose ordinary change is refused, does nothing, or goes wrong with no fault.
    pub unfit_for_faults: BTreeSet<String>,
    /// By the name of the note, and by what each line is about.
    pub notes: BTreeMap<Note, BTreeMap<String, String>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    NoEffect,
    Fixed,
    History,
    BuiltIn,
    Waived,
    Unconfirmed,
    Untested,
}

impl Note {
    pub fn name_and_claim(self) -> (&'static str, &'static str) {
        match self {
            Self::NoEffect => ("no-effect", "fields that changed no child and no status"),
            Self::Fixed => (
                "unapplied",
                "edits that the CRD accepts, and that are not carried out; `self == oldSelf` would say so",
            ),
            Self::History => ("history", "where the status depends on earlier specs"),
            Self::BuiltIn => (
                "built-in",
                "values of Kubernetes' own types that only the child's kind refuses",
            ),
            Self::Waived => ("waived", "findings that opgen.toml waives"),
            Self::Unconfirmed => (
                "unconfirmed",
                "what showed once, and not again before the budget ended",
            ),
            Self::Untested => ("untested", ""),
        }
    }
}

impl Ledger {
    pub fn note(&mut self, note: Note, about: &str, text: impl std::fmt::Display) {
        let lines = self.notes.entry(note).or_default();
        lines
            .entry(about.to_owned())
            .or_insert_with(|| format!("{about}: {text}"));
    }

    /// Returns false if that is known already, or if enough like it are.
    pub fn claim(&mut self, check: Check, field: &str) -> bool {
        let alike = self.findings.keys().filter(|it| it.0 == check).count();
        alike < MOST_FOR_A_CHECK && self.claimed.insert((check, field.to_owned()))
    }

    pub fn count(&self) -> usize {
        self.findings.len()
    }
}
