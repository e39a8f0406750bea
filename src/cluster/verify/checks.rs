//! The checks. Each returns what is wrong, and leaves the cluster as the next one needs it.

use std::{
    collections::BTreeSet,
    thread::sleep,
    time::{Duration, Instant},
};

use opgen_testkit::local::Process;
use serde_json::Value;

use super::{
    edits,
    harness::{Harness, POLL_EVERY, QUIET},
    inventory,
};
use crate::{
    cluster::{self, condition},
    diagnostic::Result,
    formats::json::{list, text},
};

/// An operator that writes without end would otherwise be tested without end.
const MOST_KILLS: usize = 40;

impl Harness<'_> {
    pub fn converges(&mut self) -> Result<Vec<String>> {
        let for_fixtures = self.writes()?.len();
        let mut failures = self.apply_samples(self.timeout)?;
        failures.extend(self.until_none(Self::unready)?);
        self.await_quiet()?;
        self.converged = self.inventory.objects()?;
        self.writes_to_converge = self.writes()?.len().saturating_sub(for_fixtures);
        let controllers = &self.build.description.controllers;
        for it in controllers {
            let mut resources = self.converged.values().map(|it| &it.resource);
            if !resources.any(|resource| resource.group == it.group && resource.kind == it.kind) {
                self.untested
                    .push(format!("{}: no sample leads to one", it.kind));
            }
        }
        if !controllers
            .iter()
            .all(|it| self.kind_has_conditions(&it.group, &it.kind))
        {
            failures.extend(self.failing_reconciles()?);
        }
        Ok(failures)
    }

    pub fn status_is_conventional(&mut self) -> Result<Vec<String>> {
        let mut failures = Vec::new();
        for (title, object) in self
            .converged
            .iter()
            .filter(|(_, it)| self.has_conditions(it))
        {
            let (object, mut fail) = (&object.value, |what: String| {
                failures.push(format!("{title}: {what}"))
            });
            if object["status"]["observedGeneration"] != object["metadata"]["generation"] {
                fail(
                    ".status.observedGeneration is not its generation; the status needs that field"
                        .to_owned(),
                );
            }
            if condition(object, "Ready").is_null() {
                fail(".status.conditions has no Ready".to_owned());
            }
            let is_word = |it: &str| {
                it.starts_with(char::is_uppercase) && it.chars().all(char::is_alphanumeric)
            };
            for entry in list(&object["status"]["conditions"]) {
                let type_ = text(&entry["type"]);
                if !is_word(type_.rsplit('/').next().unwrap_or(type_))
                    || !entry["reason"].as_str().is_none_or(is_word)
                {
                    fail(format!(
                        "the type and reason of the condition {type_:?} must each be one CamelCase word"
                    ));
                }
                if !["True", "False", "Unknown"].contains(&text(&entry["status"])) {
                    fail(format!(
                        "the condition {type_:?} must be True, False or Unknown"
                    ));
                }
            }
        }
        Ok(failures)
    }

    /// A restart reconciles everything again.
    pub fn settles(&mut self) -> Result<Vec<String>> {
        let before = self.writes()?.len();
        self.restart(None)?;
        self.await_quiet()?;
        let writes = self
            .writes()?
            .into_iter()
            .skip(before)
            .filter(|it| it.resource != "events");
        let writes: Vec<String> = writes.map(|it| format!("it sent {it}")).collect();
        Ok([
            inventory::differences(&self.converged, &self.inventory.objects()?),
            writes,
        ]
        .concat())
    }

    pub fn repairs(&mut self) -> Result<Vec<String>> {
        let (mut failures, mut unedited) = (Vec::new(), Vec::new());
        for (title, child) in self.converged.iter().filter(|(_, it)| self.is_child(it)) {
            if child.value["metadata"]["annotations"]["opgen/run-once"].is_string() {
                unedited.push(format!(
                    "{title}: it is meant to run once, so it is not repaired"
                ));
                continue;
            }
            let (api, path) = (&self.inventory.api, child.resource.path_of(&child.value));
            // A Secret is often made once on purpose.
            let edited = (child.resource.kind != "Secret")
                .then(|| edits::edit(api, child, &self.build.config.name));
            if edited == Some(None) {
                unedited.push(format!("{title}: no field of it could be edited"));
            }
            if let Some((pointer, original)) = edited.flatten() {
                let is_restored =
                    eventually(self, &path, |it| it.pointer(&pointer) == Some(&original))?;
                failures.extend(
                    (!is_restored).then(|| format!("{title}: an edit of {pointer} stayed")),
                );
            }
            // Deleting a claim destroys data, and an operator may rightly not replace it.
            if child.resource.kind != "PersistentVolumeClaim" {
                let old = api.get(&path)?["metadata"]["uid"].clone();
                api.send("DELETE", &path, &Value::Null)?;
                let is_back = eventually(self, &path, |it| {
                    !it.is_null() && it["metadata"]["uid"] != old
                })?;
                failures.extend(
                    (!is_back).then(|| format!("{title}: it did not come back after a delete")),
                );
            }
            failures.extend(self.until_none(Self::unready)?);
        }
        self.untested.extend(unedited);
        Ok(failures)
    }

    pub fn deletes(&mut self) -> Result<Vec<String>> {
        let refused = self.delete_samples()?;
        if !refused.is_empty() {
            return Ok(refused);
        }
        self.until_none(|harness| {
            let left = harness
                .inventory
                .leftovers()?
                .into_iter()
                .map(|(title, it)| {
                    let finalizers = &it.value["metadata"]["finalizers"];
                    let ready = condition(&it.value, "Ready");
                    match (cluster::is_deleting(&it.value), ready["status"] == "False") {
                        (false, _) => format!("{title} is left"),
                        (true, false) => format!("{title} is held by {finalizers}"),
                        (true, true) => format!(
                            "{title} is held by {finalizers}: {}",
                            text(&ready["message"])
                        ),
                    }
                });
            Ok(left.collect())
        })
    }

    pub fn recovers(&mut self) -> Result<Vec<String>> {
        let refused = self.apply_samples(self.timeout)?;
        if !refused.is_empty() {
            return Ok([vec!["after being deleted:".to_owned()], refused].concat());
        }
        let expected = self.differences_between_runs()?;
        for write in 1..=self.writes_to_converge.min(MOST_KILLS) {
            // It may end before it is ready, or while its webhooks are still needed.
            let begun = self.restart(Some(write));
            let applied = begun.and_then(|()| self.apply_samples(Duration::ZERO));
            // This run may need fewer writes than the first.
            let started = Instant::now();
            while self
                .operator
                .as_mut()
                .is_some_and(|it| it.exit_status().is_none())
                && started.elapsed() < self.timeout
                && (started.elapsed() < QUIET || !self.unready().is_ok_and(|it| it.is_empty()))
            {
                sleep(POLL_EVERY);
            }
            let last = self
                .writes()?
                .pop()
                .map(|it| it.to_string())
                .unwrap_or_default();
            self.restart(None)?;
            let mut failures = match applied.is_ok_and(|refused| refused.is_empty()) {
                true => Vec::new(),
                false => self.apply_samples(self.timeout)?,
            };
            failures.extend(self.until_none(|it| {
                let mut found = inventory::differences(&it.converged, &it.inventory.objects()?);
                found.retain(|it| !expected.contains(it));
                Ok(found)
            })?);
            failures.extend(self.deletes()?);
            if !failures.is_empty() {
                failures.insert(0, format!("after being killed at write {write} ({last}):"));
                return Ok(failures);
            }
        }
        Ok(Vec::new())
    }

    pub fn is_permitted(&mut self) -> Result<Vec<String>> {
        let refused = self.requests()?.into_iter().filter(|it| it.code == 403);
        let refused = refused.map(|it| format!("{it}: {}", it.refusal));
        Ok(Vec::from_iter(refused.collect::<BTreeSet<_>>()))
    }

    pub fn unused_permissions(&self) -> Result<Vec<String>> {
        let (requests, rules) = (self.requests()?, self.build.description.all_rules());
        // No request names that subresource: the server checks it when an owner reference is set.
        let rules = rules
            .iter()
            .filter(|it| !it.resource.ends_with("/finalizers") && !it.optional);
        let unused = rules.filter_map(|rule| {
            let is_used = |verb: &str| {
                requests.iter().any(|it| {
                    it.group == rule.group && it.resource == rule.resource && it.used(verb)
                })
            };
            let verbs: Vec<&str> = rule
                .verbs
                .iter()
                .map(String::as_str)
                .filter(|it| !is_used(it))
                .collect();
            (!verbs.is_empty()).then(|| format!("{}: {}", rule.resource, verbs.join(", ")))
        });
        Ok(unused.collect())
    }

    /// The errors of a fresh start, which are all that a kind without conditions can be checked by.
    fn failing_reconciles(&mut self) -> Result<Vec<String>> {
        self.restart(None)?;
        self.await_quiet()?;
        let log = self.operator.as_ref().map(Process::log).unwrap_or_default();
        let errors = log.lines().filter_map(reconcile_error);
        Ok(Vec::from_iter(errors.collect::<BTreeSet<_>>()))
    }

    /// The fields in which this undisturbed run differs from the first anyway, such as a uid or a starting time.
    fn differences_between_runs(&mut self) -> Result<Vec<String>> {
        self.until_none(Self::unready)?;
        self.await_quiet()?;
        let found = inventory::changed_fields(&self.converged, &self.inventory.objects()?);
        self.deletes()?;
        Ok(found)
    }
}

/// From a line of the operator's log, in either `--log-format`.
fn reconcile_error(line: &str) -> Option<String> {
    if let Ok(entry @ Value::Object(_)) = line.parse() {
        let is_one = entry["level"] == "ERROR" && !entry["reason"].is_null();
        return is_one.then(|| format!("{}: {}", entry["span"], text(&entry["message"])));
    }
    let (_, error) = line.split_once("ERROR reconcile")?;
    error.contains(" reason=").then(|| error.to_owned())
}

/// Whether the object at `path` comes to satisfy `holds`.
fn eventually(harness: &Harness, path: &str, holds: impl Fn(&Value) -> bool) -> Result<bool> {
    let unmet = |it: &Harness| {
        Ok(Vec::from_iter(
            (!holds(&it.inventory.api.get(path)?)).then(String::new),
        ))
    };
    Ok(harness.until_none(unmet)?.is_empty())
}
