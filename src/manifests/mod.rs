//! From a description to every generated file.

mod admission_policy;
pub mod advice;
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
pub mod lint;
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
pub use local::local_install;
pub use refine::refined;
pub use versions::unconverted;

use crate::{
    diagnostic::Result,
    formats::json::to_json,
    model::description::Description,
    project::{DESCRIPTION_FILE, Project},
    system::ui,
};

/// Records `description`, and plans the manifests that follow from it.
pub fn write(project: &mut Project, description: &mut Description) -> Result<()> {
    description.normalize();
    let install = install::Install::new(&project.config, description)?;
    let mut files = kustomize::files(project, &install)?;
    if let Some(theirs) = project.staged.read(kustomize::KUSTOMIZATION)? {
        advice::on_namespaces(&install, &theirs)
            .into_iter()
            .for_each(ui::warning);
        advice::on_flags(&install, &theirs)
            .into_iter()
            .for_each(ui::note);
    }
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
