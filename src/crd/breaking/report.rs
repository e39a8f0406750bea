//! A change that matters to users, as people and programs read it.

use std::fmt;

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Change {
    pub crd: String,
    /// Empty if it concerns all versions.
    pub version: String,
    /// Empty if it concerns no one field.
    pub path: String,
    /// A stable name for the sort of change.
    pub change: &'static str,
    pub message: String,
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = [&self.crd, &self.version, &self.path].into_iter();
        let place: Vec<&str> = place
            .filter(|part| !part.is_empty())
            .map(String::as_str)
            .collect();
        write!(
            formatter,
            "{}: {} [{}]",
            place.join(" "),
            self.message,
            self.change
        )
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Changes {
    pub breaking: Vec<Change>,
    /// These refuse no object and lose no data, but a client may notice them.
    pub notes: Vec<Change>,
}

impl Changes {
    /// Every value of [`Change::change`].
    pub const NAMES: &[&str] = &[
        "alternatives-changed",
        "bound-tightened",
        "conversion-missing",
        "crd-removed",
        "default-changed",
        "enum-added",
        "enum-value-removed",
        "field-removed",
        "format-changed",
        "kind-changed",
        "list-type-changed",
        "name-removed",
        "newly-required",
        "nullable-removed",
        "pattern-changed",
        "rule-added",
        "scale-changed",
        "scope-changed",
        "selectable-field-removed",
        "stored-version-removed",
        "subresource-added",
        "subresource-removed",
        "type-changed",
        "unknown-fields-dropped",
        "version-removed",
    ];

    /// Makes notes of the changes that have one of these names.
    pub fn allowing(mut self, names: &[String]) -> Self {
        let is_allowed = |change: &mut Change| names.iter().any(|name| name == change.change);
        self.notes.extend(self.breaking.extract_if(.., is_allowed));
        self
    }
}

/// Collects what is found in one version of one CRD.
pub struct Findings<'a> {
    pub crd: String,
    pub version: &'a str,
    pub found: &'a mut Changes,
}

impl Findings<'_> {
    pub fn add(&mut self, path: &str, change: &'static str, message: impl ToString) {
        self.add_or_note(true, path, change, message);
    }

    pub fn add_or_note(
        &mut self,
        breaks: bool,
        path: &str,
        change: &'static str,
        message: impl ToString,
    ) {
        debug_assert!(Changes::NAMES.contains(&change));
        let list = if breaks {
            &mut self.found.breaking
        } else {
            &mut self.found.notes
        };
        list.push(Change {
            crd: self.crd.clone(),
            version: self.version.to_owned(),
            path: path.to_owned(),
            change,
            message: message.to_string(),
        });
    }
}
