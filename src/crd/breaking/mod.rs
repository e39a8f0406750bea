//! Changes to a CRD that break its users or its stored objects.

mod bounds;
mod fields;
mod place;
mod presence;
mod report;
mod rules;
#[cfg(test)]
mod tests;
mod values;

use std::collections::{HashMap, HashSet};

use serde_json::Value;

pub use report::Changes;

use super::{CrdView, VersionView};
use crate::formats::json::missing;
use report::Findings;

pub fn changes(old: &[Value], new: &[Value]) -> Changes {
    let mut found = Changes::default();
    let new = new.iter().map(CrdView::new);
    let new: HashMap<_, _> = new.map(|version| (version.name(), version)).collect();
    for old in old.iter().map(CrdView::new) {
        let mut findings = Findings {
            crd: old.name(),
            version: "",
            found: &mut found,
        };
        let Some(&new) = new.get(&findings.crd) else {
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
            match new
                .versions()
                .find(|candidate| candidate.name() == version.name())
            {
                Some(_) if !version.is_served() && !old.has_stored(version) => {}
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
        between_versions(&mut findings, old, new);
    }
    found
}

fn names(findings: &mut Findings, old: CrdView, new: CrdView) {
    for (change, [old, new]) in [
        ("scope-changed", [old, new].map(CrdView::scope)),
        ("kind-changed", [old, new].map(|crd| &crd.names()["kind"])),
    ] {
        if old != new {
            findings.add("", change, format!("{old} became {new}"));
        }
    }
    let [had, has] = [old, new].map(|crd| {
        let given = crd.names()["singular"].as_str();
        given.map_or(crd.kind().to_lowercase(), str::to_owned)
    });
    if had != has && had != new.kind().to_lowercase() && old.kind() == new.kind() {
        findings.add(
            "",
            "name-removed",
            format!("its singular was {had}, and is {has}"),
        );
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

/// Without a webhook the server only relabels an object, and drops what the other version has no field for.
fn between_versions<'a>(findings: &mut Findings<'a>, old: CrdView<'a>, new: CrdView<'a>) {
    let mut known: HashSet<_> = losses(old, old)
        .into_iter()
        .map(|(version, _, change)| (version, change.path))
        .collect();
    for (version, other, change) in losses(old, new).into_iter().chain(losses(new, new)) {
        if known.insert((version, change.path.clone())) {
            findings.version = version;
            let message = format!("there is no conversion, and in {other} {}", change.message);
            findings.add(&change.path, "conversion-missing", message);
        }
    }
}

/// What an object that somebody wrote in a version of `old` loses in each other version of `new`.
fn losses<'a>(old: CrdView<'a>, new: CrdView<'a>) -> Vec<(&'a str, &'a str, report::Change)> {
    let is_used =
        |crd: CrdView, version: VersionView| version.is_served() || crd.has_stored(version);
    let others = new
        .versions()
        .filter(|candidate| is_used(new, *candidate) && !new.has_conversion_webhook());
    let was_there = |version: VersionView| old.versions().any(|old| old.name() == version.name());
    let mut losses = Vec::new();
    for written in old.versions().filter(|candidate| is_used(old, *candidate)) {
        // An older version that lacks a field does no harm until it is stored, or is no longer converted.
        let matters = |version: &VersionView| {
            version.name() != written.name()
                && (version.is_storage() || !was_there(*version) || old.has_conversion_webhook())
        };
        for other in others.clone().filter(matters) {
            let mut found = Changes::default();
            let crd = String::new();
            let version = "";
            let mut findings = Findings {
                crd,
                version,
                found: &mut found,
            };
            fields::compare(&mut findings, "", written.schema(), other.schema());
            let loses_data = ["field-removed", "type-changed", "unknown-fields-dropped"];
            found
                .breaking
                .retain(|change| loses_data.contains(&change.change));
            losses.extend(
                found
                    .breaking
                    .into_iter()
                    .map(|change| (written.name(), other.name(), change)),
            );
        }
    }
    losses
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
    for field in [
        "specReplicasPath",
        "statusReplicasPath",
        "labelSelectorPath",
    ] {
        let [before, after] = [old, new].map(|version| &version.subresource("scale")[field]);
        if before.is_string() && new.subresource("scale").is_object() && before != after {
            let message = format!("its {field} was {before}, and is {after}");
            findings.add("", "scale-changed", message);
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
    let is_gone = |path: &&str| !new.selectable_fields().any(|field| field == *path);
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
