//! The objects of one controller whose last reconcile did not make them ready.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::model::object::Key;

#[derive(Default)]
pub(super) struct UnreadyObjects {
    since: Mutex<HashMap<Key, Instant>>,
}

impl UnreadyObjects {
    pub fn note(&self, key: &Key, is_unready: bool) {
        let mut since = self.since.lock();
        if is_unready {
            since.entry(key.clone()).or_insert_with(Instant::now);
        } else {
            since.remove(key);
        }
    }

    pub fn clear(&self) {
        self.since.lock().clear();
    }

    /// How many there are, and the longest time that one has been so.
    pub fn measure(&self) -> (usize, Duration) {
        let since = self.since.lock();
        let longest = since.values().min().map(Instant::elapsed);
        (since.len(), longest.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_object_counts_from_the_first_of_its_unready_reconciles() {
        let (unready, [a, b]) = (
            UnreadyObjects::default(),
            ["a", "b"].map(|name| Key::new("", name)),
        );
        for key in [&a, &b, &a] {
            unready.note(key, true);
            tokio::time::advance(Duration::from_secs(10)).await;
        }
        assert_eq!(unready.measure(), (2, Duration::from_secs(30)));
        unready.note(&a, false);
        assert_eq!(unready.measure(), (1, Duration::from_secs(20)));
    }
}
