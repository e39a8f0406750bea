//! Finds what is wrong in a cluster. It reads and asks access reviews, and changes nothing.

mod crds;
mod installs;
mod objects;
mod webhooks;

use serde::Serialize;

pub use objects::object_tree;

use crate::{
    cluster::Api, description::Description, diagnostic::Result, manifests, project::Project,
};

#[derive(Serialize)]
pub struct Problem {
    pub check: &'static str,
    pub cause: String,
    pub cure: String,
}

impl Problem {
    pub fn new(check: &'static str, cause: impl ToString, cure: impl ToString) -> Self {
        Self {
            check,
            cause: cause.to_string(),
            cure: cure.to_string(),
        }
    }
}

/// Checks a project's CRDs, and every install of its operator.
pub fn install(api: &Api, project: &Project, description: &Description) -> Result<Vec<Problem>> {
    let (mut problems, mut live_crds) = (Vec::new(), Vec::new());
    for shipped in manifests::ship(project, description)? {
        problems.extend(attempt(&format!("the CRD {}", shipped.name()), || {
            let live = api.crd(&shipped.name())?;
            let mut found = Vec::from_iter(crds::compare(api, &shipped, &live));
            if !live.is_null() {
                found.extend(crds::stuck_objects(api, &live));
                live_crds.push((live, shipped.is_converted));
            }
            Ok(found)
        }));
    }
    problems.extend(attempt("the installs", || {
        installs::problems(api, project, description)
    }));
    problems.extend(attempt("the webhooks", || {
        webhooks::problems(api, project, &live_crds)
    }));
    Ok(problems)
}

/// A check that is refused must not take the findings of the others with it.
fn attempt(what: &str, check: impl FnOnce() -> Result<Vec<Problem>>) -> Vec<Problem> {
    check().unwrap_or_else(|error| {
        let cause = format!("cannot check {what}: {}", error.cause);
        vec![Problem::new(
            "unchecked",
            cause,
            error.cure.unwrap_or_default(),
        )]
    })
}
