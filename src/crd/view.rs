//! Reading a CRD.

use serde_json::Value;

use super::schema::{self, Schema, SchemaBuf};
use crate::formats::json::{list, text};

/// A v1 CRD. What it lacks reads as empty.
#[derive(Clone, Copy)]
pub struct CrdView<'a>(&'a Value);

/// One entry of a CRD's `versions`.
#[derive(Clone, Copy)]
pub struct VersionView<'a>(&'a Value);

impl<'a> CrdView<'a> {
    pub fn new(json: &'a Value) -> Self {
        Self(json)
    }

    pub fn json(self) -> &'a Value {
        self.0
    }

    /// `<plural>.<group>`, whatever its metadata says.
    pub fn name(self) -> String {
        format!("{}.{}", self.plural(), self.group())
    }

    pub fn group(self) -> &'a str {
        text(&self.0["spec"]["group"])
    }

    pub fn kind(self) -> &'a str {
        text(&self.names()["kind"])
    }

    pub fn plural(self) -> &'a str {
        text(&self.names()["plural"])
    }

    /// All of `spec.names`.
    pub fn names(self) -> &'a Value {
        &self.0["spec"]["names"]
    }

    pub fn scope(self) -> &'a Value {
        &self.0["spec"]["scope"]
    }

    pub fn is_namespaced(self) -> bool {
        self.scope() != "Cluster"
    }

    pub fn conversion(self) -> &'a Value {
        &self.0["spec"]["conversion"]
    }

    pub fn has_conversion_webhook(self) -> bool {
        self.conversion()["strategy"] == "Webhook"
    }

    pub fn versions(self) -> impl Iterator<Item = VersionView<'a>> + Clone {
        list(&self.0["spec"]["versions"]).iter().map(VersionView)
    }

    /// The name of the version that new objects are stored in.
    pub fn storage_version(self) -> &'a str {
        self.versions()
            .find(|version| version.is_storage())
            .map_or("", VersionView::name)
    }

    /// Whether objects may be stored in `version`: now, or by its status, from before.
    pub fn has_stored(self, version: VersionView) -> bool {
        version.is_storage()
            || list(&self.0["status"]["storedVersions"]).contains(&version.0["name"])
    }
}

impl<'a> VersionView<'a> {
    pub fn new(json: &'a Value) -> Self {
        Self(json)
    }

    pub fn json(self) -> &'a Value {
        self.0
    }

    pub fn name(self) -> &'a str {
        text(&self.0["name"])
    }

    pub fn is_served(self) -> bool {
        self.0["served"] == true
    }

    pub fn is_storage(self) -> bool {
        self.0["storage"] == true
    }

    pub fn is_deprecated(self) -> bool {
        self.0["deprecated"] == true
    }

    pub fn deprecation_warning(self) -> Option<&'a str> {
        self.0["deprecationWarning"].as_str()
    }

    pub fn schema(self) -> Schema<'a> {
        Schema::new(&self.0["schema"]["openAPIV3Schema"])
    }

    /// Null if it has none of that name.
    pub fn subresource(self, name: &str) -> &'a Value {
        &self.0["subresources"][name]
    }

    pub fn has_status_subresource(self) -> bool {
        self.subresource("status").is_object()
    }

    pub fn printer_columns(self) -> &'a [Value] {
        list(&self.0["additionalPrinterColumns"])
    }

    /// Their JSON paths.
    pub fn selectable_fields(self) -> impl Iterator<Item = &'a str> {
        list(&self.0["selectableFields"])
            .iter()
            .map(|field| text(&field["jsonPath"]))
    }
}

/// Changes the schema of an entry of a CRD's `versions`, if it has one.
pub fn edit_schema(version: &mut Value, change: impl FnOnce(&mut SchemaBuf)) {
    if let Some(root) = version.pointer_mut("/schema/openAPIV3Schema") {
        schema::edit(root, change);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::flow;

    #[test]
    fn a_crd_tells_its_names_and_versions() {
        let json = flow(
            "{spec: {group: a.io, scope: Cluster, names: {kind: A, plural: as}, versions: [{name: v1, served: true}, {name: v2, storage: true, subresources: {status: {}}}, {name: v3}]}, status: {storedVersions: [v1]}}",
        );
        let crd = CrdView::new(&json);
        assert_eq!(
            [&crd.name(), crd.kind(), crd.storage_version()],
            ["as.a.io", "A", "v2"]
        );
        assert!(!crd.is_namespaced() && !crd.has_conversion_webhook());
        let versions = crd.versions().map(|version| {
            (
                version.name(),
                [
                    version.is_served(),
                    version.has_status_subresource(),
                    crd.has_stored(version),
                ],
            )
        });
        assert_eq!(
            Vec::from_iter(versions),
            [
                ("v1", [true, false, true]),
                ("v2", [false, true, true]),
                ("v3", [false; 3])
            ]
        );
    }

    #[test]
    fn what_is_no_crd_reads_as_empty() {
        for text in [
            "null",
            "[1]",
            "{spec: 1}",
            "{spec: {versions: {}, names: []}}",
        ] {
            let json = flow(text);
            let crd = CrdView::new(&json);
            assert_eq!(
                (crd.kind(), crd.storage_version(), crd.versions().count()),
                ("", "", 0)
            );
        }
    }
}
