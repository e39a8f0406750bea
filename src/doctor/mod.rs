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
        let live = api.get(&format!(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}",
            shipped.name()
        ))?;
        problems.extend(crds::compare(api, &shipped.definition, &live));
        if !live.is_null() {
            problems.extend(crds::stuck_objects(api, &live));
            live_crds.push(live);
        }
    }
    problems.extend(installs::problems(api, project, description)?);
    problems.extend(webhooks::problems(api, project, &live_crds)?);
    Ok(problems)
}
