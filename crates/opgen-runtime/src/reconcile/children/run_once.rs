//! Runs a Job once for each input.
//!
//! A Job that its TTL has removed cannot tell that it ran. So a receipt on the owner does, and the Job
//! gets its TTL only once that is stored.

use opgen_common::stored::RUN_ONCE;
use serde_json::{Value, json};

use super::{
    apply::{Mode, apply},
    delete::delete_found,
    lookup::Children,
    receipt::Receipt,
};
use crate::{
    cluster::{api::stale_if_outdated, seam::Dependents},
    decisions::readiness::{Readiness, judge},
    model::{
        error::{Error, Result},
        names::{hex_digest, workload_name},
        object::Key,
    },
};

const TTL: &str = "ttlSecondsAfterFinished";

/// Whether the Job has completed for `input`.
pub(crate) async fn run_once(
    jobs: &Children,
    type_: &str,
    mut input: Value,
    mut job: Value,
) -> Result<bool> {
    if ["", "Ready", "Reconciling", "Stalled"].contains(&type_) {
        return Err(Error::terminal(format!(
            "run_once needs a condition of its own, and not {type_:?}"
        )));
    }
    input.sort_all_objects();
    let stem = jobs.key_of(&job)?.name;
    let hash = hex_digest(input.to_string().as_bytes(), 5);
    job["metadata"]["name"] = workload_name(&stem, &hash).into();
    job["metadata"]["annotations"][RUN_ONCE] = type_.into();
    let ttl = job["spec"][TTL].take();
    let session = jobs.session();
    let key = jobs.key_of(&job)?;
    session.record().children.keep(jobs.kind(), &key);
    session.record().redactor.learn_name(&key.name);

    let receipt = Receipt {
        session,
        type_,
        job: &key,
    };
    if !receipt.is_stored() {
        if jobs.current(&key)?.is_none() {
            receipt.store(false).await?;
            if delete_earlier(jobs, type_).await? {
                return Ok(false);
            }
        }
        let job = apply(jobs, job, Mode::CreateOnce).await?;
        if judge("batch", "Job", true, &job.value()) != Readiness::Ready {
            return Ok(false);
        }
    }
    // After a restore or an upgrade, one of its two records is missing.
    receipt.store(true).await?;
    if !ttl.is_null() && receipt.is_stored() {
        set_ttl(jobs, &key, ttl).await?;
    }
    Ok(true)
}

/// Deletes the Jobs of earlier inputs, so that two do not run side by side, and an input that comes back
/// runs again. Returns whether there was one, as its pods may still run.
async fn delete_earlier(jobs: &Children, type_: &str) -> Result<bool> {
    let mut earlier = jobs.cached()?;
    earlier.retain(|job| job.value()["metadata"]["annotations"][RUN_ONCE] == type_);
    for job in &earlier {
        delete_found(jobs, job.clone(), Dependents::DeletedFirst).await?;
    }
    Ok(!earlier.is_empty())
}

async fn set_ttl(jobs: &Children, key: &Key, ttl: Value) -> Result<()> {
    let session = jobs.session();
    let job = jobs.current(key)?;
    let job = job.filter(|job| job.is_owned_by(&session.owner) && !job.deleting);
    if let Some(job) = job.filter(|job| job.value()["spec"][TTL].is_null()) {
        let patched = session
            .cluster
            .merge(&jobs.view, &job, None, json!({"spec": {TTL: ttl}}));
        let action = format!("cannot set the TTL of Job {}", key.name);
        let patched = patched
            .await
            .map_err(|error| stale_if_outdated(error).while_doing(action))?;
        session.note_written_child(jobs.kind(), patched);
    }
    Ok(())
}
