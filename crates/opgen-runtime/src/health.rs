use std::collections::BTreeMap;

use parking_lot::Mutex;

/// Present from the start if this replica serves webhooks, and empty once it can.
pub(crate) const WEBHOOKS: &str = "webhooks";

/// What keeps the operator from being ready, by topic. `/readyz` lists it.
#[derive(Default)]
pub(crate) struct Health {
    problems: Mutex<BTreeMap<String, Vec<String>>>,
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

    /// Those that decide whether the pod gets requests: with webhooks, only their own.
    pub fn routing_problems(&self) -> Vec<String> {
        let of_webhooks = self.problems.lock().get(WEBHOOKS).cloned();
        of_webhooks.unwrap_or_else(|| self.problems())
    }

    pub fn problems(&self) -> Vec<String> {
        self.problems.lock().values().flatten().cloned().collect()
    }
}
