//! Finds what is wrong in a cluster. It reads and asks access reviews, and changes nothing.

mod crds;
mod installs;
mod leftovers;
mod objects;
mod outdated_pods;
mod permissions;
mod problem;
mod tree;
mod unused;
mod webhooks;

pub use objects::object_tree;
pub use problem::{Diagnosis, Problem};

use super::ApiClient;
use crate::{
    crd::CrdView,
    diagnostic::Result,
    manifests,
    model::{config::Config, description::Description},
};
use crds::LiveCrd;

/// Checks a project's CRDs, and every install of its operator.
pub fn install(api: &ApiClient, config: &Config, description: &Description) -> Result<Diagnosis> {
    let mut diagnosis = Diagnosis::default();
    let mut live_crds = Vec::new();
    let generated = manifests::generated_crds(config, description)?;
    diagnosis.check(
        "crds",
        "the CRDs are the project's",
        "the project has no CRD",
        |found| {
            for generated in &generated {
                let live = api.crd(&generated.name())?;
                found.add(crds::compare(api, generated, &live), generated.name());
                let is_converted = generated.is_converted;
                live_crds.extend((!live.is_null()).then_some(LiveCrd {
                    definition: live,
                    is_converted,
                }));
            }
            Ok(())
        },
    );
    diagnosis.check(
        "finalizers",
        "no object is stuck in its deletion",
        "there is no object of the project's kinds",
        |found| {
            for crd in &live_crds {
                crds::find_stuck_objects(api, CrdView::new(&crd.definition), found);
            }
            Ok(())
        },
    );
    installs::check(api, config, description, &mut diagnosis);
    diagnosis.check(
        "unused",
        "no child is kept though it is unused",
        "there is no child of a kind that the operator prunes",
        |found| unused::find(api, config, description, found),
    );
    diagnosis.check(
        "webhooks",
        "the webhooks can be reached and trusted",
        "none is registered",
        |found| webhooks::find_problems(api, config, &live_crds, found),
    );
    Ok(diagnosis)
}
