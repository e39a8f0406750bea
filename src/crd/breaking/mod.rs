//! Changes to a CRD that break its users or its stored objects.

mod fields;
mod report;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use report::BreakingChange;

use super::{CrdView, VersionView};
use crate::formats::json::missing;
use report::Findings;

pub fn changes(old: &[Value], new: &[Value]) -> Vec<BreakingChange> {
    let mut found = Vec::new();
    for old in old.iter().map(CrdView::new) {
        let mut findings = Findings {
            crd: old.name(),
            version: "",
            found: &mut found,
        };
        let Some(new) = new
            .iter()
            .map(CrdView::new)
            .find(|it| it.name() == findings.crd)
        else {
            findings.add(
                "",
                "crd-removed",
                "the CRD is gone, and with it would go every object",
            );
            continue;
        };
        names(&mut findings, old, new);
        for version in old.versions() {
            findings.version = version.name();
            match new.versions().find(|it| it.name() == version.name()) {
                Some(new) => in_version(&mut findings, version, new),
                None if old.has_stored(version) => findings.add(
                    "",
                    "stored-version-removed",
                    "objects are stored in this version; first release with another as the storage \
                     version, and run the operator's `migrate-storage`",
                ),
                None if version.is_served() => {
                    findings.add("", "version-removed", "this served version is gone")
                }
                None => {}
            }
        }
    }
    found
}

fn names(findings: &mut Findings, old: CrdView, new: CrdView) {
    for (change, [old, new]) in [
        ("scope-changed", [old, new].map(CrdView::scope)),
        ("kind-changed", [old, new].map(|it| &it.names()["kind"])),
    ] {
        if old != new {
            findings.add("", change, format!("{old} became {new}"));
        }
    }
    for names in ["shortNames", "categories"] {
        for gone in missing(&old.names()[names], &new.names()[names]) {
            findings.add(
                "",
                "name-removed",
                format!("{gone} is no longer among its {names}"),
            );
        }
    }
}

fn in_version(findings: &mut Findings, old: VersionView, new: VersionView) {
    if old.is_served() && !new.is_served() {
        findings.add("", "version-removed", "this version is no longer served");
    }
    for name in ["status", "scale"] {
        if old.subresource(name).is_object() && new.subresource(name).is_null() {
            findings.add(
                "",
                "subresource-removed",
                format!("the {name} subresource is gone"),
            );
        }
    }
    let [had, has] = [old, new].map(VersionView::has_status_subresource);
    if has && !had && old.schema().property("status").exists() {
        findings.add(
            ".status",
            "subresource-added",
            "a write to the object no longer changes it",
        );
    }
    let is_gone = |path: &&str| !new.selectable_fields().any(|it| it == *path);
    for gone in old.selectable_fields().filter(is_gone) {
        findings.add(
            gone,
            "selectable-field-removed",
            "it can no longer be selected on",
        );
    }
    fields::compare(findings, "", old.schema(), new.schema());
    fields::compare_names(findings, old.schema(), new.schema());
}
