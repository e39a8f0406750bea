//! The samples of a project that is ported.

use serde_json::Value;

use super::tree::Tree;
use crate::{
    crd::{CrdView, object_violations},
    diagnostic::Result,
    formats::{json::text, line_endings::plain, yaml},
    project::Project,
    system::disk,
};

/// Over the generated samples where the names match, which they do for kubebuilder's. Returns those that `gen`
/// would refuse, which are left out.
pub(super) fn copy(tree: &Tree, crds: &[Value], project: &mut Project) -> Result<Vec<String>> {
    let mut left_out = Vec::new();
    for file in disk::files_under(&tree.root.join("config/samples"))? {
        if !yaml::is_manifest(&file) || file.file_stem().is_some_and(|stem| stem == "kustomization")
        {
            continue;
        }
        let path = tree.path_of(&file);
        let text = plain(&disk::read(&file)?.unwrap_or_default());
        let objects = yaml::objects(&text);
        // kubebuilder's own has a `spec` with nothing but a comment, which no server takes.
        let is_stub =
            matches!(objects.as_deref(), Ok([it]) if it.get("spec") == Some(&Value::Null));
        if project.is_pristine(&path, &text)? || is_stub && project.staged.read(&path)?.is_some() {
            continue;
        }
        let fault = match objects {
            Ok(objects) => objects
                .iter()
                .find_map(|object| fault_in(object, crds, project)),
            Err(why) => Some(why),
        };
        if let Some(fault) = fault {
            left_out.push(format!("{path}, which was left out: {fault}"));
            continue;
        }
        if project
            .staged
            .changes()
            .any(|(changed, change)| changed == path && change.old.is_none())
        {
            project.staged.set_exact(&path, None)?;
        }
        project.scaffold_without_template(&path, &text)?;
    }
    Ok(left_out)
}

fn fault_in(object: &Value, crds: &[Value], project: &Project) -> Option<String> {
    let (group, version) = text(&object["apiVersion"]).split_once('/')?;
    let kind = text(&object["kind"]);
    let mut in_group = project
        .config
        .apis
        .iter()
        .filter(|api| *api.group == *group);
    in_group.clone().find(|api| api.resource)?;
    if !in_group.any(|api| (&*api.kind, &*api.version) == (kind, version)) {
        return Some(format!("there is no {kind} in {group}/{version}"));
    }
    let mut crds = crds.iter().map(CrdView::new);
    let crd = crds.find(|crd| (crd.group(), crd.kind()) == (group, kind))?;
    let version = crd.versions().find(|served| served.name() == version)?;
    let violation = object_violations(version, object).into_iter().next()?;
    Some(format!("{kind}{} {}", violation.path, violation.message))
}
