//! Finds what is wrong in a cluster. It reads and asks access reviews, and changes nothing.

mod crds;
mod installs;
mod leftovers;
mod objects;
mod outdated_pods;
mod permissions;
mod problem;
mod unused;
mod webhooks;

pub use objects::object_tree;
pub use problem::Problem;

use super::ApiClient;
use crate::{
    crd::CrdView,
    diagnostic::Result,
    manifests,
    model::{config::Config, description::Description},
};
use crds::LiveCrd;
use problem::attempt;

/// Checks a project's CRDs, and every install of its operator.
pub fn install(
    api: &ApiClient,
    config: &Config,
    description: &Description,
) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    let mut live_crds = Vec::new();
    for generated in manifests::generated_crds(config, description)? {
        problems.extend(attempt(&format!("the CRD {}", generated.name()), || {
            let live = api.crd(&generated.name())?;
            let mut found = Vec::from_iter(crds::compare(api, &generated, &live));
            if !live.is_null() {
                found.extend(crds::stuck_objects(api, CrdView::new(&live)));
                live_crds.push(LiveCrd {
                    definition: live,
                    is_converted: generated.is_converted,
                });
            }
            Ok(found)
        }));
    }
    problems.extend(attempt("the installs", || {
        installs::problems(api, config, description)
    }));
    problems.extend(attempt("the unused children", || {
        unused::problems(api, config, description)
    }));
    problems.extend(attempt("the webhooks", || {
        webhooks::problems(api, config, &live_crds)
    }));
    Ok(problems)
}
