//! Lets an earlier build converge on its own samples, and then puts this one in its place.

use std::{collections::BTreeMap, time::Duration};

use json_patch::PatchOperation;
use serde_json::Value;

use super::{
    harness::Harness,
    inventory::{self, Objects},
    report::{Row, Verdict},
};
use crate::{
    cluster::{self, ApiClient},
    diagnostic::{Result, listed},
    formats::json::{list, text},
    model::verify::Check,
    project::Build,
    system::ui,
};

const PODS: &str = "/api/v1/pods";
const CLAIMS: &str = "/api/v1/persistentvolumeclaims";

#[derive(Default)]
pub struct Findings {
    /// A check that is missing did not run.
    failures: BTreeMap<Check, Vec<String>>,
    pub untested: Vec<String>,
}

impl Findings {
    pub fn row(&mut self, check: Check) -> Row {
        match self.failures.remove(&check) {
            Some(failures) => Row::judged(check, failures),
            None => Row::new(check, Verdict::NotRun, Vec::new()),
        }
    }
}

pub fn check(
    earlier: &Build,
    current: &Build,
    arguments: &[String],
    timeout: Duration,
) -> Result<Findings> {
    ui::status("Starting", "a control plane, for the earlier operator");
    let known = Vec::from_iter(known_arguments(earlier, current, arguments));
    let mut harness = Harness::start(earlier, &known, timeout).map_err(|mut error| {
        error.cause = format!("the earlier commit does not run: {}", error.cause);
        error
    })?;
    let mut found = Findings::default();
    // Samples that fail before the upgrade are only noted, as the change under test may be what mends them.
    let unready = harness.converges()?;
    if !unready.is_empty() {
        let line = format!("these failed before the upgrade:{}", listed(unready));
        found.untested.push(line);
    }
    harness.tolerate_unready()?;
    let api = harness.dev_cluster.api()?;
    let pods = running_pods(&api)?;
    let claims = api.list(CLAIMS)?;

    ui::status("Upgrading", "the CRDs and the operator");
    if let Err(error) = harness.upgrade(current, arguments) {
        found.failures.insert(Check::Upgrades, vec![error.cause]);
        return Ok(found);
    }
    let mut failures = harness.converges_again()?;
    let before = &harness.converged;
    let after = harness.inventory.objects()?;
    let mut lost = lost_data(before, &after, &api)?;
    lost.extend(replaced(&claims, &api.list(CLAIMS)?).map(|claim| format!("{claim} was deleted")));
    let mut restarted = changed_templates(before, &after);
    restarted.extend(replaced(&pods, &running_pods(&api)?).map(|pod| format!("{pod} was ended")));
    failures.extend(harness.deletes()?);
    found.failures = BTreeMap::from([
        (Check::Upgrades, failures),
        (Check::UpgradePods, restarted),
        (Check::UpgradeData, lost),
    ]);
    Ok(found)
}

/// Returns the arguments less the flags that the earlier operator does not know, and less their values.
fn known_arguments<'a>(
    earlier: &'a Build,
    current: &'a Build,
    arguments: &'a [String],
) -> impl Iterator<Item = String> {
    let has =
        |build: &Build, name: &str| build.description.flags.iter().any(|flag| flag.name == name);
    let mut is_new = false;
    let known = arguments.iter().filter(move |argument| {
        if let Some(flag) = argument.strip_prefix("--") {
            let name = flag.split('=').next().unwrap_or(flag);
            is_new = has(current, name) && !has(earlier, name);
        }
        !is_new
    });
    known.cloned()
}

fn running_pods(api: &ApiClient) -> Result<Vec<Value>> {
    api.list(&format!("{PODS}?fieldSelector=status.phase%3DRunning"))
}

/// Returns the titles of the objects that have gone, or that have been made again.
fn replaced<'a>(before: &'a [Value], after: &'a [Value]) -> impl Iterator<Item = String> {
    let is_there = |old: &Value| {
        after
            .iter()
            .any(|new| cluster::uid(new) == cluster::uid(old) && !cluster::is_deleting(new))
    };
    let gone = before.iter().filter(move |old| !is_there(old));
    gone.map(cluster::title)
}

/// Finds the pod templates whose change would roll pods. Comparing pods would miss a DaemonSet, which has
/// none here as there are no nodes.
fn changed_templates(before: &Objects, after: &Objects) -> Vec<String> {
    let mut found = Vec::new();
    for (title, old) in before
        .iter()
        .filter(|(_, object)| object.resource.group == "apps")
    {
        let Some(new) = after.get(title) else {
            continue;
        };
        let [old, new] = [old, new].map(|object| &object.value["spec"]);
        let rolls = new["replicas"] != 0
            && new["paused"] != true
            && new["updateStrategy"]["type"] != "OnDelete";
        let changes = json_patch::diff(&old["template"], &new["template"]).0;
        let changes = changes.iter().filter(|_| rolls);
        found.extend(
            changes.map(|change| format!("{title} changes at /spec/template{}", change.path())),
        );
    }
    found
}

fn lost_data(before: &Objects, after: &Objects, api: &ApiClient) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for (title, old) in before {
        if old.resource.kind == "Secret" {
            let new = api.get(&old.resource.path_of(&old.value))?;
            let entries = old.value["data"].as_object().into_iter().flatten();
            let changed = entries.filter(|(key, value)| new["data"][key] != **value);
            found.extend(changed.map(|(key, _)| match new["data"][key] {
                Value::Null => format!("{title} has lost {key}"),
                _ => format!("{title} has another {key}"),
            }));
        } else if inventory::is_custom(&old.resource) && is_sample(&old.value) {
            // The object is read in the version that it was written in, if that is still served.
            let new = api
                .get(&old.resource.path_of(&old.value))
                .unwrap_or_default();
            if new.is_null() && !after.contains_key(title) {
                found.push(format!("{title} has gone"));
            }
            let changes = json_patch::diff(&old.value["spec"], &new["spec"]).0;
            let losses = changes
                .iter()
                .filter(|change| !matches!(change, PatchOperation::Add(_)));
            let losses = losses.filter(|_| !new.is_null());
            found.extend(losses.map(|change| format!("{title} has lost /spec{}", change.path())));
        }
    }
    Ok(found)
}

fn is_sample(object: &Value) -> bool {
    let mut managers = list(&object["metadata"]["managedFields"]).iter();
    managers.any(|entry| text(&entry["manager"]) == "kubectl")
}
