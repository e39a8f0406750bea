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
    /// What it would be without its faults.
    pub symptom: Check,
    /// Up to the step that shows it.
    pub walk: Walk,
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
    Status(String),
}

impl Flaw {
    /// Whether the runtime has reported it, so that it cannot come of looking too early.
    pub fn is_on_record(&self) -> bool {
        [Check::Panics, Check::Accepted].contains(&self.check())
    }

    pub fn check(&self) -> Check {
        match self.walk.iter().any(|it| it.fault.is_some()) {
            true => Check::Faults,
            false => self.symptom,
        }
    }
}

pub fn flaw_in(trouble: &Trouble) -> (Check, Vec<String>) {
    match trouble {
        Trouble::Panic(text) | Trouble::Exit(text) => (Check::Panics, vec![text.clone()]),
        Trouble::Refusal(text) => (Check::Accepted, vec![text.clone()]),
        Trouble::Leftovers(left) => (Check::Cleanup, left.clone()),
        Trouble::Restless(text) => (Check::Rests, vec![text.clone()]),
    }
}

/// What one more reconcile has done to a settled object.
pub fn changes_between(before: &Snapshot, after: &Snapshot) -> Vec<String> {
    let differences = Noise::default().differences(before, after).into_iter();
    let mut changes =
        Vec::from_iter(differences.map(|it| format!("{} at {}", it.title, it.pointer)));
    let is_replaced =
        |title: &String, uid: &String| after.children.get(title).is_some_and(|it| it.uid != *uid);
    let replaced = before
        .children
        .iter()
        .filter(|(title, it)| is_replaced(title, &it.uid));
    changes.extend(replaced.map(|(title, _)| title.clone()));
    let places = pointer::differences(&before.status, &after.status).into_iter();
    changes.extend(places.map(|it| format!("its own /status{it}")));
    Vec::from_iter(
        changes
            .iter()
            .map(|it| format!("one more reconcile changes {}", it.trim_end_matches(" at "))),
    )
}
