//! `config/crd/kustomization.yaml`, whose resources and patches are part of the CRDs that a project installs.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::{Value, json};

use crate::{
    crd::CrdView,
    diagnostic::{Context, Error, Result},
    formats::{
        json::{list, text},
        line_endings::plain,
        yaml,
    },
    system::{disk, ui},
};

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub(super) struct Kustomization {
    folder: PathBuf,
    name: &'static str,
    /// Null if there is none.
    content: Value,
}

impl Kustomization {
    pub fn read(folder: &Path) -> Result<Self> {
        let name = NAMES.into_iter().find(|name| folder.join(name).is_file());
        let name = name.unwrap_or(NAMES[0]);
        let file = folder.join(name);
        let text = disk::read(&file)?.unwrap_or_default();
        let content = parse(&file, &text)?.pop().unwrap_or_default();
        Ok(Self {
            folder: folder.to_owned(),
            name,
            content,
        })
    }

    pub fn resources(&self) -> impl Iterator<Item = PathBuf> {
        list(&self.content["resources"])
            .iter()
            .map(|resource| self.folder.join(text(resource)))
    }

    pub fn patch(&self, crds: &mut Vec<Value>) -> Result<()> {
        let fields = ["patchesStrategicMerge", "patchesJson6902", "patches"];
        for entry in fields.iter().flat_map(|field| list(&self.content[field])) {
            let (file, patches) = self.patches_of(entry)?;
            for patch in patches {
                crds.retain_mut(|crd| {
                    let is_meant = is_meant(crd, &entry["target"], &patch);
                    if is_meant && let Err(why) = change(crd, patch.clone()) {
                        ui::warning(format!(
                            "the patch in {file} does not apply, and is left out: {why}"
                        ));
                    }
                    !is_meant || patch["$patch"] != "delete"
                });
            }
        }
        Ok(())
    }

    /// With the file that they are in.
    fn patches_of<'a>(&self, entry: &'a Value) -> Result<(&'a str, Vec<Value>)> {
        let inline = entry["patch"]
            .as_str()
            .or(entry.as_str().filter(|patch| patch.contains('\n')));
        let own_file = self.folder.join(self.name);
        if let Some(inline) = inline {
            return Ok((self.name, parse(&own_file, inline)?));
        }
        let name = entry.as_str().unwrap_or(text(&entry["path"]));
        let file = self.folder.join(name);
        let text = disk::read(&file)?.ok_or_else(|| {
            let cause = format!("{} names {name}, which is not there", own_file.display());
            Error::new(cause, "restore that file, or take it off the list")
        })?;
        Ok((name, parse(&file, &text)?))
    }
}

fn parse(file: &Path, text: &str) -> Result<Vec<Value>> {
    let what = format!("cannot read {}", file.display());
    yaml::objects(&plain(text)).context_and_cure(what, "correct that line")
}

fn is_meant(crd: &Value, target: &Value, patch: &Value) -> bool {
    let name = CrdView::new(crd).name();
    if !target.is_object() {
        return patch["metadata"]["name"] == name;
    }
    let matches = |field: &str, value: &str| {
        let whole = |pattern| Regex::new(&format!("^(?:{pattern})$"));
        target[field]
            .as_str()
            .is_none_or(|pattern| whole(pattern).is_ok_and(|regex| regex.is_match(value)))
    };
    matches("name", &name)
        && matches("kind", "CustomResourceDefinition")
        && selects(&target["labelSelector"], &crd["metadata"]["labels"])
        && selects(
            &target["annotationSelector"],
            &crd["metadata"]["annotations"],
        )
}

fn selects(selector: &Value, labels: &Value) -> bool {
    let mut terms = text(selector).split_terminator(',').map(str::trim);
    terms.all(|term| match (term.split_once("!="), term.split_once('=')) {
        (Some((key, value)), _) => labels[key.trim()] != value.trim(),
        (_, Some((key, value))) => labels[key.trim()] == value.trim_start_matches('=').trim(),
        _ if term.contains('(') => {
            ui::warning(format!(
                "a patch for `{term}` is left out, as sets are not understood"
            ));
            false
        }
        _ => labels[term.trim_start_matches('!')].is_null() == term.starts_with('!'),
    })
}

/// A CRD has no list that a strategic merge treats by its keys.
fn change(crd: &mut Value, patch: Value) -> Result<(), String> {
    if patch.is_array() {
        let operations: json_patch::Patch =
            serde_json::from_value(patch).map_err(|error| error.to_string())?;
        return json_patch::patch(crd, &operations).map_err(|error| error.to_string());
    }
    let parts = [
        ("/spec", &patch["spec"]),
        ("/metadata/annotations", &patch["metadata"]["annotations"]),
        ("/metadata/labels", &patch["metadata"]["labels"]),
    ];
    for (pointer, part) in parts.into_iter().filter(|(_, part)| part.is_object()) {
        let nested = pointer.rsplit('/').filter(|step| !step.is_empty());
        json_patch::merge(
            crd,
            &nested.fold(part.clone(), |inner, name| json!({name: inner})),
        );
    }
    Ok(())
}
