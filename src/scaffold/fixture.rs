//! The copy of somebody else's CRD that local runs install.

use opgen_control_plane::Fixtures;
use serde_json::{Value, json};

use crate::{
    crd::CrdView,
    diagnostic::Result,
    formats::yaml,
    project::{Project, samples},
    system::ui,
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const HEADING: &str = "# Somebody else's CRD, for local runs and tests. It is never shipped.\n";

/// Where opgen puts it.
pub fn path(group: &str, plural: &str) -> String {
    format!("{}/{group}_{plural}.yaml", Fixtures::FOLDER)
}

/// Whether opgen put a file there, though the author may have edited it since.
pub fn is_scaffolded(project: &Project, path: &str) -> bool {
    project
        .copied_under(Fixtures::FOLDER)
        .iter()
        .any(|copied| copied == path)
}

/// Writes it, unless the author has that CRD among the fixtures already.
pub fn add(project: &mut Project, crd: CrdView) -> Result<()> {
    let path = path(crd.group(), crd.plural());
    let text = format!("{HEADING}{}", yaml::documents(&[portable(crd)])?);
    // The same text is what an interrupted run of this command left.
    let is_ours =
        is_scaffolded(project, &path) || project.staged.read(&path)?.as_ref() == Some(&text);
    let mut files = files_with(project, crd)?;
    files.retain(|file| !is_ours || *file != path);
    match files.first() {
        Some(theirs) => ui::note(format!(
            "{theirs} has this CRD already, and is left as it is"
        )),
        None => project.scaffold_without_template(&path, &text)?,
    }
    Ok(())
}

/// For a CRD that has become the project's own.
pub fn remove(project: &mut Project, crd: CrdView) -> Result<()> {
    for file in files_with(project, crd)? {
        let text = project.staged.read(&file)?.unwrap_or_default();
        if file == path(crd.group(), crd.plural()) && project.is_pristine(&file, &text)? {
            project.staged.set_exact(&file, None)?;
            project.forget(&file)?;
        } else {
            let name = crd.name();
            ui::warning(format!(
                "{name} is the project's own now; take it out of {file}"
            ));
        }
    }
    Ok(())
}

fn files_with(project: &Project, crd: CrdView) -> Result<Vec<String>> {
    let is_it = |object: &Value| {
        object["kind"] == "CustomResourceDefinition" && object["metadata"]["name"] == *crd.name()
    };
    let files = samples::read_under(&project.staged, Fixtures::FOLDER)?.into_iter();
    let files = files.filter(|file| file.objects.iter().flatten().any(is_it));
    Ok(files.map(|file| file.path).collect())
}

/// Without what ties it to the cluster that it may have come from, or to its operator.
fn portable(crd: CrdView) -> Value {
    let original = crd.json();
    let mut metadata = json!({"name": crd.name()});
    for field in ["labels", "annotations"] {
        let entries = original["metadata"][field].as_object();
        let mut entries = entries.cloned().unwrap_or_default();
        entries.remove(LAST_APPLIED);
        if !entries.is_empty() {
            metadata[field] = entries.into();
        }
    }
    let mut spec = original["spec"].as_object().cloned().unwrap_or_default();
    spec.remove("conversion");
    json!({
        "apiVersion": original["apiVersion"],
        "kind": original["kind"],
        "metadata": metadata,
        "spec": spec,
    })
}
