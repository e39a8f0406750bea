//! Changes to a CRD that break its users or its stored objects.

mod fields;
mod report;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use report::BreakingChange;

use super::{name_of, schema};
use crate::formats::json::{list, missing, text};
use report::Findings;

pub fn changes(old: &[Value], new: &[Value]) -> Vec<BreakingChange> {
    let mut found = Vec::new();
    for old in old {
        let mut findings = Findings {
            crd: name_of(old),
            version: "",
            found: &mut found,
        };
        let Some(new) = new.iter().find(|it| name_of(it) == findings.crd) else {
            findings.add(
                "",
                "crd-removed",
                "the CRD is gone, and with it would go every object",
            );
            continue;
        };
        names(&mut findings, &old["spec"], &new["spec"]);
        for version in list(&old["spec"]["versions"]) {
            findings.version = text(&version["name"]);
            let was_stored = version["storage"] == true
                || list(&old["status"]["storedVersions"]).contains(&version["name"]);
            let mut versions = list(&new["spec"]["versions"]).iter();
            match versions.find(|it| it["name"] == version["name"]) {
                Some(new) => in_version(&mut findings, version, new),
                None if was_stored => findings.add(
                    "",
                    "stored-version-removed",
                    "objects are stored in this version; first release with another as the storage \
                     version, and run the operator's `migrate-storage`",
                ),
                None if version["served"] == true => {
                    findings.add("", "version-removed", "this served version is gone")
                }
                None => {}
            }
        }
    }
    found
}

fn names(findings: &mut Findings, old: &Value, new: &Value) {
    for (change, pointer) in [("scope-changed", "/scope"), ("kind-changed", "/names/kind")] {
        let [old, new] = [old, new].map(|it| it.pointer(pointer).unwrap_or(&Value::Null));
        if old != new {
            findings.add("", change, format!("{old} became {new}"));
        }
    }
    for names in ["shortNames", "categories"] {
        for gone in missing(&old["names"][names], &new["names"][names]) {
            findings.add(
                "",
                "name-removed",
                format!("{gone} is no longer among its {names}"),
            );
        }
    }
}

fn in_version(findings: &mut Findings, old: &Value, new: &Value) {
    if old["served"] == true && new["served"] != true {
        findings.add("", "version-removed", "this version is no longer served");
    }
    for name in ["status", "scale"] {
        if old["subresources"][name].is_object() && new["subresources"][name].is_null() {
            findings.add(
                "",
                "subresource-removed",
                format!("the {name} subresource is gone"),
            );
        }
    }
    let [had, has] = [old, new].map(|it| it["subresources"]["status"].is_object());
    if has && !had && schema::root(old)["properties"]["status"].is_object() {
        findings.add(
            ".status",
            "subresource-added",
            "a write to the object no longer changes it",
        );
    }
    for gone in missing(&old["selectableFields"], &new["selectableFields"]) {
        findings.add(
            text(&gone["jsonPath"]),
            "selectable-field-removed",
            "it can no longer be selected on",
        );
    }
    fields::compare(findings, "", schema::root(old), schema::root(new));
    fields::compare_names(findings, schema::root(old), schema::root(new));
}
