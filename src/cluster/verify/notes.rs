//! What is worth knowing of an operator, and fails nothing.

use std::collections::BTreeMap;

use crate::cluster::Row;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    Conventions,
    Needless,
    Unrepaired,
    Kept,
    Varies,
    Unused,
    NoEffect,
    Unapplied,
    History,
    BuiltIn,
    Unguarded,
    Unretried,
    Deleted,
    Waived,
    Unconfirmed,
    LeftOut,
    Untested,
}

#[derive(Default)]
pub struct Notes(BTreeMap<Note, Vec<String>>);

impl Notes {
    pub fn add(&mut self, note: Note, line: impl ToString) {
        let line = line.to_string();
        let lines = self.0.entry(note).or_default();
        if !lines.contains(&line) {
            lines.push(line);
        }
    }

    pub fn add_all(&mut self, note: Note, lines: impl IntoIterator<Item = impl ToString>) {
        lines.into_iter().for_each(|line| self.add(note, line));
    }

    pub fn into_rows(self) -> impl Iterator<Item = Row> {
        self.0.into_iter().map(|(note, lines)| {
            let (name, claim) = note.name_and_claim();
            Row::note(name, claim, lines)
        })
    }
}

impl Note {
    fn name_and_claim(self) -> (&'static str, &'static str) {
        match self {
            Self::Conventions => (
                "conventions",
                "what kubectl wait, Helm and Flux would miss in a status",
            ),
            Self::Needless => (
                "needless",
                "writes to a settled object that change nothing of substance",
            ),
            Self::Unrepaired => (
                "unrepaired",
                "changes to children that stayed, perhaps on purpose",
            ),
            Self::Kept => ("kept", "what outlived the samples, perhaps on purpose"),
            Self::Varies => (
                "varies",
                "where the status is another after a restart or a crash",
            ),
            Self::Unused => (
                "unused",
                "granted permissions that the samples did not need",
            ),
            Self::NoEffect => ("no-effect", "fields that changed no child and no status"),
            Self::Unapplied => (
                "unapplied",
                "edits that the CRD accepts, and that are not carried out; `self == oldSelf` would say so",
            ),
            Self::History => ("history", "where the status depends on earlier specs"),
            Self::BuiltIn => (
                "built-in",
                "values of Kubernetes' own types that only the child's kind refuses",
            ),
            Self::Unguarded => ("unguarded", "what a webhook that is left out may prevent"),
            Self::Unretried => (
                "unretried",
                "what a failed request left wrong until a restart",
            ),
            Self::Deleted => ("deleted", "what the upgrade deletes"),
            Self::Waived => ("waived", "findings that are waived"),
            Self::Unconfirmed => ("unconfirmed", "what showed once, and not again"),
            Self::LeftOut => ("left-out", "what of the manifests is not installed"),
            Self::Untested => ("untested", "what these checks left out"),
        }
    }
}
