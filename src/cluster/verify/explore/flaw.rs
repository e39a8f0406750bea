//! What is wrong with a walk, before it has been confirmed or shrunk.

use std::collections::BTreeSet;

use super::{
    draw::pointer,
    snapshot::{Noise, Snapshot, Trouble},
    walk::Walk,
};
use crate::model::verify::Check;

#[derive(Clone)]
pub struct Flaw {
    /// The check that the flaw would fail if its walk had no faults.
    pub symptom: Check,
    /// The steps up to the one that shows the flaw.
    pub walk: Walk,
    pub evidence: Vec<String>,
}

/// What is wrong at one step, apart from the walk that led there.
#[derive(Clone)]
pub struct Defect {
    pub symptom: Check,
    pub evidence: Vec<String>,
}

#[derive(Default)]
pub struct Judgement {
    pub flaws: Vec<Flaw>,
    /// What is worth knowing, and may be as the author wants it.
    pub remarks: Vec<Remark>,
    /// The server refused one of the objects.
    pub is_dropped: bool,
    /// The server refused an edit, or the reconciler declined one.
    pub was_cut_short: bool,
    pub tested: BTreeSet<Check>,
}

pub enum Remark {
    CreatedOnce(String),
    Declined(String),
    /// A child differs in a place that the operator has never been seen to change.
    Unapplied(String),
    Status(String),
}

impl Flaw {
    /// Whether the runtime or the API server has reported it, so that it cannot come of looking too early.
    pub fn is_on_record(&self) -> bool {
        [Check::Panics, Check::Accepted].contains(&self.check())
    }

    pub fn check(&self) -> Check {
        if self.walk.iter().any(|step| step.fault.is_some()) {
            Check::Faults
        } else {
            self.symptom
        }
    }
}

impl Defect {
    pub fn new(symptom: Check, evidence: Vec<String>) -> Self {
        Self { symptom, evidence }
    }

    pub fn of(trouble: &Trouble) -> Self {
        match trouble {
            Trouble::Panic(text) | Trouble::Exit(text) => {
                Self::new(Check::Panics, vec![text.clone()])
            }
            Trouble::Refusal(text) => Self::new(Check::Accepted, vec![text.clone()]),
            Trouble::Leftovers(left) => Self::new(Check::Cleanup, left.clone()),
            Trouble::EndlessChange(text) => Self::new(Check::Rests, vec![text.clone()]),
        }
    }

    pub fn shown_by(self, walk: Walk) -> Flaw {
        Flaw {
            symptom: self.symptom,
            walk,
            evidence: self.evidence,
        }
    }
}

/// What one more reconcile has done to a settled object.
pub fn changes_between(before: &Snapshot, after: &Snapshot) -> Vec<String> {
    let differences = Noise::default().differences(before, after).into_iter();
    let mut changes = Vec::from_iter(differences.map(|difference| match difference.pointer {
        Some(pointer) => format!("{} at {pointer}", difference.title),
        None => difference.title,
    }));
    let is_replaced = |title: &String, uid: &String| {
        after
            .children
            .get(title)
            .is_some_and(|child| child.uid != *uid)
    };
    let replaced = before
        .children
        .iter()
        .filter(|(title, child)| is_replaced(title, &child.uid));
    changes.extend(replaced.map(|(title, _)| title.clone()));
    let places = pointer::differences(&before.status, &after.status).into_iter();
    changes.extend(places.map(|place| format!("its own /status{place}")));
    Vec::from_iter(
        changes
            .iter()
            .map(|change| format!("one more reconcile changes {change}")),
    )
}
