//! The checks. Each returns what is wrong, and leaves the cluster as the next one needs it.

use std::{
    collections::BTreeSet,
    thread::sleep,
    time::{Duration, Instant},
};

use opgen_common::{irreplaceable::Loss, stored};
use serde_json::Value;

use super::{
    audit::AuditedRequest,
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
        let for_fixtures = self.attempts_to_write()?;
        let mut failures = self.apply_samples(self.timeout)?;
        failures.extend(self.until_none(Self::unready)?);
        self.await_quiet()?;
        self.converged = self.inventory.objects()?;
        self.writes_to_converge = self.attempts_to_write()?.saturating_sub(for_fixtures);
        let controllers = &self.build.description.controllers;
        for controller in controllers {
            let mut resources = self.converged.values().map(|object| &object.resource);
            if !resources.any(|resource| {
                resource.group == controller.group && resource.kind == controller.kind
            }) {
                self.untested
                    .push(format!("{}: no sample leads to one", controller.kind));
            }
        }
        failures.extend(self.failing_reconciles()?);
        Ok(failures)
    }

    /// Checks convergence after an upgrade. Each status is at first still the earlier operator's, so this
    /// waits for the writes to end before it looks.
    pub fn converges_again(&mut self) -> Result<Vec<String>> {
        self.await_quiet()?;
        let mut failures = self.until_none(Self::unready)?;
        self.await_quiet()?;
        failures.extend(self.failing_reconciles()?);
        Ok(failures)
    }

    pub fn status_is_conventional(&mut self) -> Result<Vec<String>> {
        let mut failures = Vec::new();
        for (title, object) in &self.converged {
            if !self.is_judged(title, object)? {
                continue;
            }
            let object = &object.value;
            let mut fail = |what: String| failures.push(format!("{title}: {what}"));
            if object["status"]["observedGeneration"] != object["metadata"]["generation"] {
                fail(
                    ".status.observedGeneration is not its generation; the status needs that field"
                        .to_owned(),
                );
            }
            if condition(object, "Ready").is_null() {
                fail(".status.conditions has no Ready".to_owned());
            }
            let is_word = |word: &str| {
                word.starts_with(char::is_uppercase) && word.chars().all(char::is_alphanumeric)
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

    /// Restarts the operator, which reconciles every object again, and reports whatever that changes.
    pub fn settles(&mut self) -> Result<Vec<String>> {
        let before = self.writes()?.len();
        let revision = cluster::revision(&self.inventory.api.get("/api/v1/namespaces")?);
        self.restart(None)?;
        self.await_quiet()?;
        let mut failures = inventory::differences(&self.converged, &self.inventory.objects()?);
        for write in self.writes()?.iter().skip(before) {
            let has_changed = match write.updated_object() {
                Some(path) => cluster::revision(&self.inventory.api.get(path)?) > revision,
                None => !self.removes_finished_job(write),
            };
            if has_changed && write.resource != "events" {
                failures.push(format!("it sent {write}"));
            }
        }
        Ok(self.with_ready_messages(failures))
    }

    pub fn repairs(&mut self) -> Result<Vec<String>> {
        let mut failures = Vec::new();
        let mut unedited = Vec::new();
        for (title, child) in self
            .converged
            .iter()
            .filter(|(_, object)| self.is_child(object))
        {
            if let Some(why) = self.why_unrepaired(&child.value)? {
                unedited.push(format!("{title}: {why}, so it is not repaired"));
                continue;
            }
            let api = &self.inventory.api;
            let path = child.resource.path_of(&child.value);
            let intent = self
                .transcript()?
                .intent_for(cluster::uid(&api.get(&path)?));
            // A Secret is often made once on purpose.
            let edited = (child.resource.kind != "Secret" && !intent.once)
                .then(|| edits::edit(api, child, &self.build.config.name, &intent));
            if edited == Some(None) {
                unedited.push(format!("{title}: no field of it could be edited"));
            }
            if let Some((pointer, original)) = edited.flatten() {
                let is_restored = eventually(self, &path, |object| {
                    object.pointer(&pointer) == Some(&original)
                })?;
                failures.extend(
                    (!is_restored).then(|| format!("{title}: an edit of {pointer} stayed")),
                );
            }
            // An operator may rightly not replace data that somebody has destroyed.
            let loss = Loss::of(&child.resource.group, &child.resource.kind, &child.value);
            if !loss.is_some_and(Loss::is_of_stored_data) {
                let old = api.get(&path)?["metadata"]["uid"].clone();
                api.send("DELETE", &path, &Value::Null)?;
                let is_back = eventually(self, &path, |object| {
                    !object.is_null() && object["metadata"]["uid"] != old
                })?;
                failures.extend(
                    (!is_back).then(|| format!("{title}: it did not come back after a delete")),
                );
            }
            failures.extend(self.until_none(Self::unready)?);
        }
        self.untested.extend(unedited);
        Ok(self.with_ready_messages(failures))
    }

    pub fn deletes(&mut self) -> Result<Vec<String>> {
        let refused = self.delete_samples()?;
        if !refused.is_empty() {
            return Ok(refused);
        }
        let left = self.until_none(|harness| {
            let objects = harness.inventory.leftovers()?;
            let transcript = harness.transcript()?;
            let objects = objects.into_iter();
            let left =
                objects.filter(|(_, object)| !transcript.is_retained(cluster::uid(&object.value)));
            Ok(Vec::from_iter(
                left.map(|(_, object)| why_left(&object.value)),
            ))
        })?;
        // Retained children are deleted too, or the next check would find their names taken.
        for object in self.inventory.leftovers()?.values() {
            if self.transcript()?.is_retained(cluster::uid(&object.value)) {
                let path = object.resource.path_of(&object.value);
                self.inventory.api.send("DELETE", &path, &Value::Null)?;
                eventually(self, &path, Value::is_null)?;
            }
        }
        Ok(left)
    }

    pub fn recovers(&mut self) -> Result<Vec<String>> {
        let left = if self.has_samples {
            self.deletes()?
        } else {
            Vec::new()
        };
        if !left.is_empty() {
            return Ok([vec!["it has to start from nothing, but:".to_owned()], left].concat());
        }
        let refused = self.apply_samples(self.timeout)?;
        if !refused.is_empty() {
            return Ok([vec!["after being deleted:".to_owned()], refused].concat());
        }
        let expected = self.differences_between_runs()?;
        for write in 1..=self.writes_to_converge.min(MOST_KILLS) {
            // An error is expected here, as the operator may crash before it is ready or while its webhooks are needed.
            let begun = self.restart(Some(write));
            let applied = begun.and_then(|()| self.apply_samples(Duration::ZERO));
            // This run may need fewer writes than the first.
            let started = Instant::now();
            while self
                .operator
                .as_mut()
                .is_some_and(|process| process.exit_status().is_none())
                && started.elapsed() < self.timeout
                && (started.elapsed() < QUIET
                    || !self.unready().is_ok_and(|reasons| reasons.is_empty()))
            {
                sleep(POLL_EVERY);
            }
            let last = self
                .requests()?
                .into_iter()
                .rfind(AuditedRequest::asks_to_write);
            let last = last.map(|request| request.to_string()).unwrap_or_default();
            self.restart(None)?;
            let mut failures = if applied.is_ok_and(|refused| refused.is_empty()) {
                Vec::new()
            } else {
                self.apply_samples(self.timeout)?
            };
            failures.extend(self.until_none(|harness| {
                let mut found =
                    inventory::differences(&harness.converged, &harness.inventory.objects()?);
                found.retain(|difference| !expected.contains(difference));
                Ok(found)
            })?);
            let mut failures = self.with_ready_messages(failures);
            failures.extend(self.deletes()?);
            if !failures.is_empty() {
                failures.insert(0, format!("after being killed at write {write} ({last}):"));
                return Ok(failures);
            }
        }
        Ok(Vec::new())
    }

    pub fn is_permitted(&mut self) -> Result<Vec<String>> {
        let refused = self
            .requests()?
            .into_iter()
            .filter(|request| request.code == 403);
        let refused = refused.map(|request| format!("{request}: {}", request.refusal));
        Ok(Vec::from_iter(refused.collect::<BTreeSet<_>>()))
    }

    pub fn unused_permissions(&self) -> Result<Vec<String>> {
        let requests = self.requests()?;
        let rules = self.build.description.all_rules();
        // No request names that subresource: the server checks it when an owner reference is set.
        let rules = rules
            .iter()
            .filter(|rule| !rule.resource.ends_with("/finalizers") && !rule.optional);
        let unused = rules.filter_map(|rule| {
            let is_used = |verb: &str| requests.iter().any(|request| request.used(rule, verb));
            let verbs: Vec<&str> = rule
                .verbs
                .iter()
                .map(String::as_str)
                .filter(|verb| !is_used(verb))
                .collect();
            (!verbs.is_empty()).then(|| format!("{}: {}", rule.resource, verbs.join(", ")))
        });
        Ok(unused.collect())
    }

    /// Returns the errors that the reconciles of a restarted operator end with. A kind without conditions shows
    /// them nowhere in the cluster.
    fn failing_reconciles(&mut self) -> Result<Vec<String>> {
        let mut controllers = self.build.description.controllers.iter();
        if controllers
            .all(|controller| self.kind_has_conditions(&controller.group, &controller.kind))
        {
            return Ok(Vec::new());
        }
        self.errors_after_a_restart()
    }

    /// Counts writes as the runtime does when it is asked to crash, which includes the refused ones.
    fn attempts_to_write(&self) -> Result<usize> {
        Ok(self
            .requests()?
            .into_iter()
            .filter(AuditedRequest::asks_to_write)
            .count())
    }

    fn removes_finished_job(&self, write: &AuditedRequest) -> bool {
        let mut objects = self.converged.values().map(|object| &object.value);
        (&*write.verb, &*write.resource) == ("delete", "jobs")
            && objects.any(|object| {
                cluster::name(object) == write.name && inventory::is_finished_job(object)
            })
    }

    fn why_unrepaired(&self, child: &Value) -> Result<Option<&'static str>> {
        let transcript = self.transcript()?;
        let mut owners = list(&child["metadata"]["ownerReferences"]).iter();
        Ok(
            if inventory::is_finished_job(child)
                || child["metadata"]["annotations"][stored::RUN_ONCE].is_string()
            {
                Some("it is meant to run once")
            } else if owners.any(|owner| transcript.is_left_alone(text(&owner["uid"]))) {
                Some("its owner is paused")
            } else {
                None
            },
        )
    }

    /// Puts the messages of unready objects before the failures, as they often name the cause.
    fn with_ready_messages(&self, mut failures: Vec<String>) -> Vec<String> {
        if !failures.is_empty() {
            let mut unready = self.unready().unwrap_or_default();
            unready.retain(|reason| !failures.contains(reason));
            failures.splice(..0, unready);
        }
        failures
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

pub fn why_left(object: &Value) -> String {
    let title = cluster::title(object);
    let ready = condition(object, "Ready");
    let finalizers = &object["metadata"]["finalizers"];
    match (cluster::is_deleting(object), ready["status"] == "False") {
        (false, _) => format!("{title} is left"),
        (true, false) => format!("{title} is held by {finalizers}"),
        (true, true) => format!(
            "{title} is held by {finalizers}: {}",
            text(&ready["message"])
        ),
    }
}

/// Whether the object at `path` comes to satisfy `holds`.
fn eventually(harness: &Harness, path: &str, holds: impl Fn(&Value) -> bool) -> Result<bool> {
    let unmet = |harness: &Harness| {
        Ok(Vec::from_iter(
            (!holds(&harness.inventory.api.get(path)?)).then(String::new),
        ))
    };
    Ok(harness.until_none(unmet)?.is_empty())
}
