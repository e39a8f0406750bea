//! The owner's record that a Job of `run_once` has completed. This is stored in users' clusters.
//!
//! It is kept twice. A condition shows it to people. An annotation survives a restore from a backup,
//! which brings back an object's metadata but not its status.

use std::collections::BTreeMap;

use opgen_common::{
    json::text,
    stored::{COMPLETED_JOBS, RUN_ONCE},
};
use serde_json::{Value, json};

use crate::{
    decisions::status::condition_of,
    model::{error::Result, object::Key, outcome::condition},
    reconcile::{owner, session::Session},
};

pub(super) struct Receipt<'a> {
    pub session: &'a Session,
    pub type_: &'a str,
    pub job: &'a Key,
}

pub(super) fn is_recorded_as_completed(session: &Session, key: &Key, job: &Value) -> bool {
    let type_ = text(&job["metadata"]["annotations"][RUN_ONCE]);
    Receipt {
        session,
        type_,
        job: key,
    }
    .is_stored()
}

impl Receipt<'_> {
    pub fn is_stored(&self) -> bool {
        self.is_in_condition() || self.is_in_annotation()
    }

    /// It sends nothing if both records say so already.
    pub async fn store(&self, has_completed: bool) -> Result<()> {
        let controller = &self.session.controller;
        // The role has `patch` only on the operator's own kinds.
        if controller.is_own_kind {
            let mut jobs = self.completed_jobs();
            if has_completed {
                jobs.insert(self.type_.to_owned(), self.job.to_string());
            } else {
                jobs.remove(self.type_);
            }
            let value = (!jobs.is_empty()).then(|| json!(jobs).to_string());
            owner::annotate(self.session, &json!({COMPLETED_JOBS: value})).await?;
        }
        if controller.status.has_conditions() && !(has_completed && self.is_in_condition()) {
            let (reason, message) = if has_completed {
                ("JobCompleted", self.completed())
            } else {
                (
                    "JobStarted",
                    format!("Job {} has not completed", self.job.name),
                )
            };
            let conditions = [condition(self.type_, has_completed, reason, message)];
            owner::write_part(self.session, json!({"conditions": conditions})).await?;
        }
        Ok(())
    }

    /// This message may never change.
    fn completed(&self) -> String {
        format!("Job {} has completed", self.job.name)
    }

    fn is_in_condition(&self) -> bool {
        let owner = owner::latest(self.session).1;
        let stored = condition_of(&owner["status"], &json!(self.type_));
        stored["status"] == "True" && stored["message"] == self.completed()
    }

    fn is_in_annotation(&self) -> bool {
        self.completed_jobs().get(self.type_) == Some(&self.job.to_string())
    }

    fn completed_jobs(&self) -> BTreeMap<String, String> {
        let owner = owner::latest(self.session).1;
        serde_json::from_str(text(&owner["metadata"]["annotations"][COMPLETED_JOBS]))
            .unwrap_or_default()
    }
}
