//! What an author can do about a flaw.

use regex::Regex;
use serde_json::Value;

use super::snapshot::LEFT_OVER;
use crate::{cluster::verify::references::texts, model::verify::Check};

/// A flaw, as far as its cure depends on it.
pub struct Diagnosis<'a> {
    pub check: Check,
    pub evidence: &'a str,
    /// The field's path, as in `spec.port`. It is empty if the sample itself shows the flaw.
    pub field: &'a str,
    /// What the field held.
    pub value: &'a Value,
    pub is_edit: bool,
    /// Whether the edit sets a field that was absent, or removes one.
    pub adds_or_removes: bool,
}

impl Diagnosis<'_> {
    /// The cure for an operator of any toolkit.
    pub fn general_cure(&self) -> String {
        let field = self.field;
        let cure = match self.check {
            Check::Accepted if field.is_empty() => "correct the child, as the server says",
            Check::Accepted if self.is_edit && self.is_about_an_immutable_field() => {
                return format!(
                    "{}; or have the operator replace the child",
                    self.freezing()
                );
            }
            Check::Accepted => {
                return format!(
                    "give {field} a bound, a pattern or a CEL rule, so that the CRD refuses that value"
                );
            }
            Check::Panics => "report an error for that value, or have the CRD refuse it",
            Check::Rests => {
                "make each child a function of the spec alone, and write it only if it differs"
            }
            Check::KeepsData => {
                "keep a claim or a generated value once it exists, whatever the spec says"
            }
            Check::Cleanup => {
                "let the cleanup end for this spec too, and give each child an owner reference"
            }
            Check::Faults => {
                "decide each write by what the cluster has, and try again after every error"
            }
            Check::Undo => {
                "update the children without waiting for them to be ready, whatever has failed before"
            }
            _ => {
                "build every child from the whole spec on each reconcile, and delete those that it no longer asks for"
            }
        };
        cure.to_owned()
    }

    fn is_about_an_immutable_field(&self) -> bool {
        let words = [
            "immutable",
            "updates to statefulset spec",
            "may not change",
            "cannot be changed",
        ];
        words.iter().any(|text| self.evidence.contains(text))
    }

    /// The cure for an operator on our runtime.
    pub fn cure(&self) -> String {
        let says = |text| self.evidence.contains(text);
        let cure = match self.check {
            Check::Accepted => return self.of_refusal(),
            Check::Panics => {
                "return an error for that value, or give the field a bound so that the CRD refuses it"
            }
            Check::Rests => {
                "make each child a function of the spec alone: no time, no random value and no order of a HashMap; `create_once` keeps what is generated"
            }
            Check::KeepsData => {
                "make a generated value with `create_once`, and `keep` it while it is unused; return `Outcome::waiting` to stop early, as `Ok` prunes"
            }
            Check::Cleanup => {
                "let the cleanup end for this spec too, and make every child through `Owns` or `Manages`"
            }
            Check::Faults => {
                "decide each write by what the cluster has, not by an earlier write or by memory, and pass every error on with `?`"
            }
            Check::Undo if says("StatefulSet") => {
                "apply the children without waiting for them to be ready; a StatefulSet replaces a pod that never became ready only with `podManagementPolicy: Parallel`"
            }
            Check::Undo => {
                "apply the children without waiting for them to be ready, and let no earlier failure in the status or in memory stop a reconcile"
            }
            _ if says(LEFT_OVER) => {
                "stop keeping or reading the child that the spec no longer asks for, so that it is pruned"
            }
            _ => {
                return format!(
                    "build every child from the whole spec on each reconcile, and `apply` it; or {}",
                    self.freezing()
                );
            }
        };
        cure.to_owned()
    }

    /// The most characters that the value can have, if the refusal is about a length.
    pub fn longest(&self) -> Option<usize> {
        let limits = Regex::new(
            r#"(?:Invalid value: "([^"]*)": [^"]*?|Too long: )(?:no|not be) more than (\d+)"#,
        )
        .ok()?;
        let own = texts(self.value)
            .into_iter()
            .max_by_key(|text| text.len())?;
        let bounds = limits.captures_iter(self.evidence).filter_map(|found| {
            let refused = found.get(1).map_or(own, |quoted| quoted.as_str());
            let added = if refused.contains(own) {
                refused.len() - own.len()
            } else {
                0
            };
            found[2].parse::<usize>().ok()?.checked_sub(added)
        });
        bounds.min().filter(|bound| *bound < own.len())
    }

    fn freezing(&self) -> String {
        let field = self.field;
        let rule = "the CEL rule `self == oldSelf`";
        match field.rsplit_once('.').filter(|_| self.adds_or_removes) {
            // A rule on a field is not run when the field comes or goes.
            Some((parent, name)) => format!(
                "give {field} {rule}, and {parent} `has(self.{name}) == has(oldSelf.{name})`"
            ),
            None => format!("give {field} {rule}"),
        }
    }

    fn of_refusal(&self) -> String {
        let field = self.field;
        let says = |text| self.evidence.contains(text);
        let found = |pattern: &str| {
            let found = Regex::new(pattern).ok()?.captures(self.evidence)?;
            Some(Vec::from_iter(
                found.iter().skip(1).flatten().map(|group| group.as_str()),
            ))
        };
        let give = |what: String| format!("give {field} {what}");
        let is_name = field == "metadata.name";
        let helpers = "make the children's names and labels with `child_name`, `workload_name` and `label_value`";
        if self.is_edit && self.is_about_an_immutable_field() {
            format!(
                "{}; or keep it out of what cannot change; or apply the child with `ApplyOptions::replace`",
                self.freezing()
            )
        } else if says(" cannot ") && says("User \"") {
            "take a parameter for that kind, or add a `Controller::rule`; then run `opgen gen`"
                .to_owned()
        } else if let Some(longest) = self.longest() {
            if is_name {
                format!(
                    "{helpers}, or give the kind the CEL rule `self.metadata.name.size() <= {longest}`"
                )
            } else {
                give(format!("the bound `#[schemars(length(max = {longest}))]`"))
            }
        } else if is_name {
            format!(
                "{helpers}, or give the kind the CEL rule `self.metadata.name.matches('^[a-z][-a-z0-9]*$')`"
            )
        } else if says("uplicate") {
            give("a list type of `map` or `set`, or the CEL rule `self.all(a, self.exists_one(b, a.name == b.name))`".to_owned())
        } else if self.value == "" || self.value.as_array().is_some_and(Vec::is_empty) {
            give("the bound `#[schemars(length(min = 1))]`".to_owned())
        } else if let Some(range) = found(r"between (\d+) and (\d+)") {
            give(format!(
                "the bounds `#[schemars(range(min = {}))]`",
                range.join(", max = ")
            ))
        } else if let Some(least) = found(r"greater than (or equal to )?(\d+|zero)") {
            let number = least
                .last()
                .and_then(|digits| digits.parse::<i64>().ok())
                .unwrap_or(0);
            let number = number + i64::from(least.len() == 1);
            match self.value {
                Value::String(_) if least.len() == 1 => give(
                    "the CEL rule `quantity(string(self)).isGreaterThan(quantity('0'))`".to_owned(),
                ),
                Value::String(_) => give(
                    "the CEL rule `!quantity(string(self)).isLessThan(quantity('0'))`".to_owned(),
                ),
                _ => give(format!("the bound `#[schemars(range(min = {number}))]`")),
            }
        } else if let Some(pattern) = found(r"regex used for validation is '([^']*)'") {
            give(format!("the pattern `^{}$`", pattern.concat()))
        } else if let Some(choices) = found(r#"supported values: ((?:"[^"]*",? ?)+)"#) {
            format!(
                "make {field} an enum of {}",
                choices.concat().trim_end_matches([',', ' '])
            )
        } else if self.value.is_number() {
            give(
                "bounds that leave that value out, with `#[schemars(range(min = …, max = …))]`"
                    .to_owned(),
            )
        } else if self.value.is_null() {
            format!("make {field} required, give it a default, or leave the child out without it")
        } else {
            give("a bound, a pattern or a CEL rule that refuses that value".to_owned())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_cure_of_a_refusal_names_the_rule_or_the_bound() {
        let long = "a".repeat(70);
        let too_long = format!(
            "metadata.name: Invalid value: \"{long}-web\": must be no more than 63 characters"
        );
        for (field, value, evidence, cure) in [
            (
                "metadata.name",
                json!(long),
                &*too_long,
                "`self.metadata.name.size() <= 59`",
            ),
            (
                "spec.a",
                json!([{"name": long}]),
                &too_long,
                "length(max = 59)",
            ),
            (
                "spec.a",
                json!("b"),
                "spec.selector: Invalid value: {}: field is immutable",
                "`self == oldSelf`",
            ),
            (
                "spec.a",
                json!(0),
                "must be between 1 and 65535, inclusive",
                "range(min = 1, max = 65535)",
            ),
            (
                "spec.a",
                json!(-1),
                "must be greater than or equal to 0",
                "range(min = 0)",
            ),
            (
                "spec.a",
                json!("0"),
                "must be greater than zero",
                "isGreaterThan(quantity('0'))",
            ),
            (
                "spec.a",
                json!(""),
                "image: Required value",
                "length(min = 1)",
            ),
            (
                "spec.a",
                json!("A"),
                "(e.g. 'a', regex used for validation is '[a-z]+')",
                "`^[a-z]+$`",
            ),
            (
                "spec.a",
                json!("A"),
                r#"supported values: "B", "C""#,
                r#"an enum of "B", "C""#,
            ),
            (
                "spec.a",
                json!([1, 1]),
                "duplicate entries for key [port=1]",
                "exists_one",
            ),
        ] {
            let diagnosis = Diagnosis {
                check: Check::Accepted,
                evidence,
                field,
                value: &value,
                is_edit: true,
                adds_or_removes: false,
            };
            assert!(diagnosis.cure().contains(cure), "{}", diagnosis.cure());
        }
    }
}
