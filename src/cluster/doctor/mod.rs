//! Finds what is wrong in a cluster. It reads and asks access reviews, and changes nothing.

mod crds;
mod installs;
mod objects;
mod problem;
mod webhooks;

pub use objects::object_tree;
pub use problem::Problem;

use super::Api;
use crate::{
    diagnostic::Result,
    manifests,
    model::{config::Project, description::Description},
};
use problem::attempt;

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
