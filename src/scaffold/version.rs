//! A new version of a kind, as a copy of the previous one.

use super::layout::Layout;
use crate::{
    diagnostic::{Error, Result},
    model::{
        config::Api,
        description::{Crd, Description},
    },
    project::Project,
    rust::source::{self, KindTypes, Registration},
};

pub fn types_of(project: &Project, index: usize) -> Result<(KindTypes, Layout)> {
    let api = &project.config.apis[index];
    let layout = Layout::of(&project.config, api, Some(index))?;
    let path = source::module_file(&project.staged, &layout.types)?;
    Ok((KindTypes::read(&project.staged, &path, &api.kind)?, layout))
}

pub fn copy(
    project: &mut Project,
    description: &mut Description,
    previous: usize,
    api: &Api,
    layout: &Layout,
) -> Result<()> {
    let (types, old_layout) = types_of(project, previous)?;
    let old_version = project.config.apis[previous].version.clone();
    source::declare_modules(&mut project.staged, &layout.types)?;
    let path = source::module_file(&project.staged, &layout.types)?;
    project.scaffold_without_template(&path, &types.as_version(&api.version))?;

    if let Some(sample) = project.staged.read(&old_layout.sample)? {
        let [old, new] =
            [&old_version, &api.version].map(|version| format!("{}/{version}", api.group));
        // Under one name, the two samples would be one object.
        let renamed = format!("-sample-{}\n", api.version);
        let sample = sample.replace(&format!("-sample-{old_version}\n"), "-sample\n");
        let sample = sample
            .replace(&old, &new)
            .replacen("-sample\n", &renamed, 1);
        project.scaffold_without_template(&layout.sample, &sample)?;
    }

    let crate_name = project.config.name.crate_name();
    let type_path = layout.type_path(api);
    let is_version = |crd: &Crd, version: &str| {
        (crd.group(), crd.kind(), crd.version()) == (&api.group, &api.kind, version)
    };
    let old = description
        .crds
        .iter()
        .find(|crd| is_version(crd, &old_version));
    let mut crd = old.cloned().ok_or_else(|| {
        let cause = format!("the code last described no {} in {old_version}", api.kind);
        Error::new(
            cause,
            "register it with `Operator::crd`, and run `opgen gen`",
        )
    })?;
    crd.type_path = format!("{crate_name}::{type_path}");
    let entry = &mut crd.definition["spec"]["versions"][0];
    (entry["name"], entry["storage"]) = ((*api.version).into(), false.into());
    description
        .crds
        .retain(|crd| !is_version(crd, &api.version));
    description.crds.push(crd);
    source::register(
        &mut project.staged,
        &crate_name,
        &Registration::Crd(type_path),
    )
}
