//! One field, before and after.

use serde_json::Value;

use super::report::Findings;
use crate::{
    crd::schema::{Keyword, Schema},
    formats::json::same,
};

pub(super) struct Place<'a, 'b> {
    pub findings: &'a mut Findings<'b>,
    pub path: &'a str,
    pub old: Schema<'a>,
    pub new: Schema<'a>,
}

impl Place<'_, '_> {
    /// Whether it has `keyword` now, and with another value than before.
    pub fn is_set_anew(&self, keyword: Keyword) -> bool {
        self.new.has(keyword) && !same(self.old.get(keyword), self.new.get(keyword))
    }

    pub fn add(&mut self, change: &'static str, message: impl ToString) {
        self.findings.add(self.path, change, message);
    }

    pub fn changed(&mut self, change: &'static str, keyword: Keyword) {
        self.changed_or_noted(true, change, keyword);
    }

    pub fn changed_or_noted(&mut self, breaks: bool, change: &'static str, keyword: Keyword) {
        let spelt = |schema: Schema| {
            schema
                .entry(keyword)
                .map_or("none".to_owned(), Value::to_string)
        };
        let message = format!(
            "its {keyword} was {}, and is {}",
            spelt(self.old),
            spelt(self.new)
        );
        self.findings
            .add_or_note(breaks, self.path, change, message);
    }
}
