//! Which parts of its children an operator keeps up to date, as far as its edits have shown.
//!
//! An operator that never changes a field of a child may be meant not to. One that changes it for one edit,
//! and not for the edit that takes that back, has a bug.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    draw::pointer,
    snapshot::{Difference, Noise, Snapshot},
};

#[derive(Default)]
pub struct Maintained {
    /// The pointers that an edit has changed, by the child's title.
    fields: BTreeMap<String, BTreeSet<String>>,
    /// The titles of the children that an edit has made or removed.
    children: BTreeSet<String>,
}

impl Maintained {
    /// `before` and `after` are of one object, on either side of an edit.
    pub fn learn(&mut self, before: &Snapshot, after: &Snapshot) {
        for Difference { title, pointer, .. } in Noise::default().differences(before, after) {
            match pointer {
                Some(pointer) => self.fields.entry(title).or_default().insert(pointer),
                None => self.children.insert(title),
            };
        }
    }

    pub fn covers(&self, difference: &Difference) -> bool {
        let Some(place) = &difference.pointer else {
            return self.children.contains(&difference.title);
        };
        let mut changed = self.fields.get(&difference.title).into_iter().flatten();
        changed
            .any(|changed| pointer::is_within(place, changed) || pointer::is_within(changed, place))
    }
}
