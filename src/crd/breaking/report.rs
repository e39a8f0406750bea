//! A breaking change, as people and programs read it.

use std::fmt;

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct BreakingChange {
    pub crd: String,
    /// Empty if it concerns all versions.
    pub version: String,
    /// Empty if it concerns no one field.
    pub path: String,
    /// A stable name for the sort of change.
    pub change: &'static str,
    pub message: String,
}

impl fmt::Display for BreakingChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = [&self.crd, &self.version, &self.path].into_iter();
        let place: Vec<&str> = place
            .filter(|it| !it.is_empty())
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

/// Collects what is found in one version of one CRD.
pub struct Findings<'a> {
    pub crd: String,
    pub version: &'a str,
    pub found: &'a mut Vec<BreakingChange>,
}

impl Findings<'_> {
    pub fn add(&mut self, path: &str, change: &'static str, message: impl ToString) {
        self.found.push(BreakingChange {
            crd: self.crd.clone(),
            version: self.version.to_owned(),
            path: path.to_owned(),
            change,
            message: message.to_string(),
        });
    }
}
