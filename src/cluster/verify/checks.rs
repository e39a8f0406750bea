//! The checks. Each returns what is wrong, and leaves the cluster as the next one needs it.

use std::{collections::BTreeSet, thread::sleep, time::Instant};

use opgen_testkit::local::Process;
use serde_json::{Value, json};

use super::{
    edits,
    harness::{POLL_EVERY, QUIET, Trial},
    inventory,
};
use crate::{
    cluster::{self, condition},
    diagnostic::Result,
    formats::json::{list, text},
};

/// An operator that writes without end would otherwise be tested without end.
const MOST_KILLS: usize = 40;

impl Trial<'_> {
    pub fn converges(&mut self) -> Result<Vec<String>> {
        self.stage.apply_samples(&self.samples)?;
        let mut faults = self.until_none(Self::unready)?;
        self.await_quiet()?;
        (self.converged, self.writes_to_converge) = (self.world.objects()?, self.writes()?.len());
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
            .all(|it| self.reports(&it.group, &it.kind))
        {
            faults.extend(self.failing_reconciles()?);
        }
        Ok(faults)
    }

    pub fn status_is_conventional(&mut self) -> Result<Vec<String>> {
        let mut faults = Vec::new();
        for (title, object) in self
            .converged
            .iter()
            .filter(|(_, it)| self.has_conditions(it))
        {
            let (object, mut fault) = (&object.value, |what: String| {
                faults.push(format!("{title}: {what}"))
            });
            if object["status"]["observedGeneration"] != object["metadata"]["generation"] {
                fault(
                    ".status.observedGeneration is not its generation; the status needs that field"
                        .to_owned(),
                );
            }
            if condition(object, "Ready").is_null() {
                fault(".status.conditions has no Ready".to_owned());
            }
            let is_word = |it: &str| {
                it.starts_with(char::is_uppercase) && it.chars().all(char::is_alphanumeric)
            };
            for entry in list(&object["status"]["conditions"]) {
                let type_ = text(&entry["type"]);
                if !is_word(type_.rsplit('/').next().unwrap_or(type_))
                    || !entry["reason"].as_str().is_none_or(is_word)
                {
                    fault(format!(
                        "the type and reason of the condition {type_:?} must each be one CamelCase word"
                    ));
                }
                if !["True", "False", "Unknown"].contains(&text(&entry["status"])) {
                    fault(format!(
                        "the condition {type_:?} must be True, False or Unknown"
                    ));
                }
            }
        }
        Ok(faults)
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
            inventory::differences(&self.converged, &self.world.objects()?),
            writes,
        ]
        .concat())
    }

    pub fn repairs(&mut self) -> Result<Vec<String>> {
        let (mut faults, mut unedited) = (Vec::new(), Vec::new());
        for (title, child) in self.converged.iter().filter(|(_, it)| self.is_child(it)) {
            let (api, path) = (&self.world.api, child.resource.path_of(&child.value));
            // A Secret is often made once on purpose.
            let edited = (child.resource.kind != "Secret")
                .then(|| edits::edit(api, child, &self.build.project.name));
            if edited == Some(None) {
                unedited.push(format!("{title}: no field of it could be edited"));
            }
            if let Some((pointer, original)) = edited.flatten() {
                let is_restored =
                    api_holds(self, &path, |it| it.pointer(&pointer) == Some(&original))?;
                faults.extend(
                    (!is_restored).then(|| format!("{title}: an edit of {pointer} stayed")),
                );
            }
            // Deleting a claim destroys data, and an operator may rightly not replace it.
            if child.resource.kind != "PersistentVolumeClaim" {
                let old = api.get(&path)?["metadata"]["uid"].clone();
                api.send("DELETE", &path, &Value::Null)?;
                let is_back = api_holds(self, &path, |it| {
                    !it.is_null() && it["metadata"]["uid"] != old
                })?;
                faults.extend(
                    (!is_back).then(|| format!("{title}: it did not come back after a delete")),
                );
            }
            faults.extend(self.until_none(Self::unready)?);
        }
        self.untested.extend(unedited);
        Ok(faults)
    }

    pub fn deletes(&mut self) -> Result<Vec<String>> {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": self.samples}).to_string();
        let delete = ["delete", "--wait=false", "--ignore-not-found", "-f", "-"];
        if let Err(refusal) = self.stage.admin.pipe(&delete, &list) {
            return Ok(vec![refusal.to_string()]);
        }
        self.until_none(|trial| {
            let left = trial.world.objects()?.into_iter().map(|(title, it)| {
                match cluster::is_deleting(&it.value) {
                    true => format!("{title} is held by {}", it.value["metadata"]["finalizers"]),
                    false => format!("{title} is left"),
                }
            });
            Ok(left.collect())
        })
    }

    pub fn recovers(&mut self) -> Result<Vec<String>> {
        let natural = self.natural_differences()?;
        for write in 1..=self.writes_to_converge.min(MOST_KILLS) {
            // It may end before it is ready, or while its webhooks are still needed.
            let begun = self.restart(Some(write));
            let applied = begun.and_then(|()| self.stage.apply_samples(&self.samples));
            // This run may need fewer writes than the first.
            let started = Instant::now();
            while self
                .operator
                .as_mut()
                .is_some_and(|it| it.exit_status().is_none())
                && started.elapsed() < self.patience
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
            applied.or_else(|_| self.stage.apply_samples(&self.samples))?;
            let mut faults = self.until_none(|it| {
                let mut found = inventory::differences(&it.converged, &it.world.objects()?);
                found.retain(|it| !natural.contains(it));
                Ok(found)
            })?;
            faults.extend(self.deletes()?);
            if !faults.is_empty() {
                faults.insert(0, format!("after being killed at write {write} ({last}):"));
                return Ok(faults);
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
            .filter(|it| !it.resource.ends_with("/finalizers"));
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

    /// The errors of a fresh start, which are all that a kind without conditions can be judged by.
    fn failing_reconciles(&mut self) -> Result<Vec<String>> {
        self.restart(None)?;
        self.await_quiet()?;
        let log = self.operator.as_ref().map(Process::log).unwrap_or_default();
        let errors = log
            .lines()
            .filter_map(|it| it.split_once("ERROR reconcile"));
        let errors = errors.map(|it| it.1).filter(|it| it.contains(" reason="));
        Ok(Vec::from_iter(
            errors.map(str::to_owned).collect::<BTreeSet<_>>(),
        ))
    }

    /// The fields in which two undisturbed runs differ anyway, such as a uid or a starting time.
    fn natural_differences(&mut self) -> Result<Vec<String>> {
        self.stage.apply_samples(&self.samples)?;
        self.until_none(Self::unready)?;
        self.await_quiet()?;
        let found = inventory::changed_fields(&self.converged, &self.world.objects()?);
        self.deletes()?;
        Ok(found)
    }
}

/// Whether the object at `path` comes to satisfy `holds`.
fn api_holds(trial: &Trial, path: &str, holds: impl Fn(&Value) -> bool) -> Result<bool> {
    let unmet = |it: &Trial| {
        Ok(Vec::from_iter(
            (!holds(&it.world.api.get(path)?)).then(String::new),
        ))
    };
    Ok(trial.until_none(unmet)?.is_empty())
}
