//! From a description to every generated file.

mod admission_policy;
mod alerts;
pub mod bundle;
mod chart;
mod crds;
mod dashboard;
mod descriptions;
mod files;
mod flags;
mod health;
mod install;
mod kustomize;
mod local;
mod markdown;
mod objects;
mod permissions;
mod rbac;
mod reference;
mod refine;
pub mod rendering;
mod values_schema;
mod versions;
mod webhooks;

pub use crds::{GeneratedCrd, generated_crds};
pub use kustomize::KUSTOMIZATION;
pub use local::local_install;
pub use rbac::Rules;
pub use refine::refined;
pub use versions::storage_version;

use crate::{
    diagnostic::Result,
    formats::json::to_json,
    model::description::Description,
    project::{DESCRIPTION_FILE, Project},
};

/// Records `description`, and plans the manifests that follow from it.
pub fn write(project: &mut Project, description: &mut Description) -> Result<()> {
    description.normalize();
    let install = install::Install::new(&project.config, description)?;
    let mut files = kustomize::files(project, &install)?;
    files.extend(chart::files(project, &install)?);
    files.extend(health::files(description)?);
    files.insert(
        "docs/api.md".to_owned(),
        reference::of(&project.config, description)
            + &flags::reference(&description.flags)
            + &permissions::of(description, &install),
    );
    project.generate(&files)?;
    project
        .staged
        .write(DESCRIPTION_FILE, &to_json(description)?)
}
