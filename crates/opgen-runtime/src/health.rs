use std::collections::BTreeMap;

use parking_lot::Mutex;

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

    pub fn problems(&self) -> Vec<String> {
        self.problems.lock().values().flatten().cloned().collect()
    }
}
