//! From a description to every generated file.

mod chart;
mod crds;
mod dashboard;
mod descriptions;
mod files;
mod install;
mod kustomize;
pub mod lint;
mod local;
mod rbac;
mod reference;
mod refine;
mod values_schema;
mod versions;
mod webhooks;

pub use crds::{Shipped, ship};
pub use local::{LocalInstall, local_install};
pub use refine::refined;
pub use versions::unconverted;

use crate::{
    diagnostic::Result,
    formats::json::to_json,
    model::description::Description,
    project::{DESCRIPTION_FILE, Tree},
};

/// Records `description`, and plans the manifests that follow from it.
pub fn write(tree: &mut Tree, description: &mut Description) -> Result<()> {
    description.normalize();
    let bundle = install::Bundle::new(&tree.project, description)?;
    let mut files = kustomize::files(&tree.project, &bundle)?;
    files.extend(chart::files(tree, &bundle)?);
    files.insert(
        "docs/api.md".to_owned(),
        reference::of(&tree.project, description),
    );
    tree.generate(&files)?;
    tree.plan.write(DESCRIPTION_FILE, &to_json(description)?)
}
