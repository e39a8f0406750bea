//! A new version of a kind, as a copy of the previous one.

use super::layout::Layout;
use crate::{
    diagnostic::{Error, Result},
    model::{
        config::Api,
        description::{Crd, Description},
    },
    project::Tree,
    rust::source::{self, KindTypes, Registration},
};

pub fn types_of(tree: &Tree, index: usize) -> Result<(KindTypes, Layout)> {
    let api = &tree.project.apis[index];
    let layout = Layout::of(&tree.project, api, Some(index))?;
    let path = source::module_file(&tree.plan, &layout.types)?;
    Ok((KindTypes::read(&tree.plan, &path, &api.kind)?, layout))
}

pub fn copy(
    tree: &mut Tree,
    description: &mut Description,
    previous: usize,
    api: &Api,
    layout: &Layout,
) -> Result<()> {
    let (types, old_layout) = types_of(tree, previous)?;
    let old_version = tree.project.apis[previous].version.clone();
    source::declare_modules(&mut tree.plan, &layout.types)?;
    let path = source::module_file(&tree.plan, &layout.types)?;
    tree.hand_over(&path, &types.as_version(&api.version))?;

    if let Some(sample) = tree.plan.read(&old_layout.sample)? {
        let [old, new] = [&old_version, &api.version].map(|it| format!("{}/{it}", api.group));
        // Under one name, the two samples would be one object.
        let renamed = format!("-sample-{}\n", api.version);
        let sample = sample.replace(&format!("-sample-{old_version}\n"), "-sample\n");
        let sample = sample
            .replace(&old, &new)
            .replacen("-sample\n", &renamed, 1);
        tree.hand_over(&layout.sample, &sample)?;
    }

    let crate_name = tree.project.name.crate_name();
    let type_path = layout.type_path(api);
    let is_version = |it: &Crd, version: &str| {
        (it.group(), it.kind(), it.version()) == (&api.group, &api.kind, version)
    };
    let old = description
        .crds
        .iter()
        .find(|it| is_version(it, &old_version));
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
    description.crds.retain(|it| !is_version(it, &api.version));
    description.crds.push(crd);
    source::register(&mut tree.plan, &crate_name, &Registration::Crd(type_path))
}
