//! Whether the operator is ready, and if it is not, why.

use std::{collections::BTreeMap, sync::OnceLock};

use parking_lot::Mutex;

/// The topic of the webhooks. It exists only if this replica serves some, and has no problem once it can.
pub(crate) const WEBHOOKS: &str = "webhooks";

/// What keeps the operator from being ready, by topic. `/readyz` lists it.
#[derive(Default)]
pub(crate) struct Health {
    problems: Mutex<BTreeMap<String, Vec<String>>>,
    /// Once this is set, it is the only problem that is shown.
    last_word: OnceLock<String>,
}

impl Health {
    /// Replaces the problems under `topic`, and logs those that are new.
    pub fn report(&self, topic: &str, problems: Vec<String>) {
        let mut all = self.problems.lock();
        let known = all.entry(topic.to_owned()).or_default();
        for problem in problems.iter().filter(|problem| !known.contains(problem)) {
            tracing::error!("not ready: {problem}");
        }
        *known = problems;
    }

    /// Stays unready for a reason that is no fault, until `topic` is next reported.
    pub fn hold(&self, topic: &str, reason: &str) {
        let mut all = self.problems.lock();
        all.insert(topic.to_owned(), vec![reason.to_owned()]);
    }

    /// Stays unready from now on, whatever is reported later.
    pub fn hold_for_good(&self, reason: &str) {
        self.last_word.get_or_init(|| reason.to_owned());
    }

    /// Why the operator will never be ready again, if that is so.
    pub fn last_word(&self) -> Option<String> {
        self.last_word.get().cloned()
    }

    /// The problems that decide whether the pod gets requests. With webhooks, those are only their own.
    pub fn routing_problems(&self) -> Vec<String> {
        let of_webhooks = self.problems.lock().get(WEBHOOKS).cloned();
        let of_webhooks = of_webhooks.filter(|_| self.last_word.get().is_none());
        of_webhooks.unwrap_or_else(|| self.problems())
    }

    pub fn problems(&self) -> Vec<String> {
        match self.last_word.get() {
            Some(reason) => vec![reason.clone()],
            None => self.problems.lock().values().flatten().cloned().collect(),
        }
    }
}
