//! A walk up to one step, with what a new object and the walking one came to at each.

use super::{
    draw::pointer,
    snapshot::{Health, Snapshot},
    walk::Step,
};

pub struct History<'h> {
    pub walk: &'h [Step],
    /// Whether a fault of the walk has struck. One does not if the operator makes too few requests.
    pub was_disturbed: bool,
    pub references: &'h [Snapshot],
    pub snapshots: &'h [Option<Snapshot>],
}

impl History<'_> {
    fn created_at(&self) -> usize {
        self.walk
            .iter()
            .rposition(|step| step.is_recreated)
            .unwrap_or(0)
    }

    /// Returns the steps since the object was last created, with their snapshots, less the last step.
    pub fn since_creation(&self) -> impl Iterator<Item = (&Step, &Snapshot)> {
        let steps = self
            .walk
            .iter()
            .zip(self.snapshots)
            .take(self.walk.len() - 1);
        steps
            .skip(self.created_at())
            .filter_map(|(step, snapshot)| Some((step, snapshot.as_ref()?)))
    }

    pub fn follows_bad_spec(&self) -> bool {
        let is_bad = |snapshot: &Snapshot| {
            snapshot.trouble.is_some() || matches!(snapshot.health, Health::Unready { .. })
        };
        self.references.iter().skip(self.created_at()).any(is_bad)
            || self.since_creation().any(|(_, snapshot)| is_bad(snapshot))
    }

    /// Whether the last step takes back an edit of one field, which had broken a ready object.
    pub fn is_revert(&self) -> bool {
        let earlier = Vec::from_iter(self.since_creation());
        let last = self.walk.last();
        let [.., (good, before), (bad, after)] = earlier[..] else {
            return false;
        };
        before.is_sound()
            && !after.is_sound()
            && last.is_some_and(|step| step.object == good.object)
            && pointer::differences(&good.object, &bad.object).len() == 1
    }

    pub fn has_faults(&self) -> bool {
        self.walk.iter().any(|step| step.fault.is_some())
    }
}
