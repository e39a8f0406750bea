//! Lets an earlier build converge on its own samples, and then puts this one in its place.

use std::{collections::BTreeMap, time::Duration};

use json_patch::PatchOperation;
use serde_json::Value;

use super::{
    checks::{converges, deletes},
    harness::Harness,
    inventory::{self, Objects},
    notes::{Note, Notes},
    target::Target,
};
use crate::{
    cluster::{self, ApiClient, Outcome},
    diagnostic::{Error, Result, counted},
    model::verify::{Check, Stage},
    project::Build,
    system::ui,
};

const PODS: &str = "/api/v1/pods";
const CLAIMS: &str = "/api/v1/persistentvolumeclaims";

pub fn check(
    earlier: &Build,
    current: &Target,
    timeout: Duration,
    notes: &mut Notes,
) -> Result<BTreeMap<Check, Outcome>> {
    ui::status("Starting", "a control plane, for the earlier operator");
    let build = current
        .build()
        .ok_or_else(|| Error::bug("only a project has earlier commits"))?;
    let known = Vec::from_iter(known_arguments(earlier, build, &current.arguments));
    let does_not_run = |mut error: Error| {
        error.cause = format!("the earlier commit does not run: {}", error.cause);
        error
    };
    let earlier = Target::of_project(earlier, &known).map_err(does_not_run)?;
    let mut harness = Harness::start(&earlier, timeout).map_err(does_not_run)?;
    match converges::check(&mut harness)?.outcome {
        Outcome::Passed(_) => {}
        // Samples that fail before the upgrade are only noted, as the change under test may be what mends them.
        Outcome::Failed(failures) => {
            let lines = failures.into_lines().into_iter();
            notes.add_all(
                Note::Untested,
                lines.map(|line| format!("before the upgrade, {line}")),
            );
        }
        Outcome::NotRun(why) => return Ok(none_run(&format!("at the earlier commit, {why}"))),
    }
    harness.tolerate_unready()?;
    let before = harness.converged.clone();
    let api = harness.bed.cluster.api()?;
    let pods = running_pods(&api)?;
    let claims = api.list(CLAIMS)?;

    ui::status("Upgrading", "the CRDs and the operator");
    if let Err(error) = harness.upgrade(current) {
        let mut outcomes = none_run("`upgrades` has failed");
        outcomes.insert(
            Check::Upgrades,
            Outcome::not_run("").and_failing(vec![error.cause]),
        );
        return Ok(outcomes);
    }
    // Each status is at first still the earlier operator's.
    harness.await_rest()?;
    let converges = converges::of_what_is_there(&mut harness)?.outcome;
    let after = harness.converged.clone();
    notes.add_all(Note::Deleted, deleted(&before, &after));

    let mut lost = lost_data(&before, &after, &api)?;
    lost.extend(replaced(&claims, &api.list(CLAIMS)?).map(|claim| format!("{claim} was deleted")));
    let holders = before
        .iter()
        .filter(|(_, object)| holds_data(object))
        .map(|(title, _)| title.clone());
    let holders = holders.chain(claims.iter().map(cluster::title));
    let kept = holders.map(|title| format!("{title} has lost nothing"));

    let mut restarted = changed_templates(&before, &after);
    restarted.extend(replaced(&pods, &running_pods(&api)?).map(|pod| format!("{pod} was ended")));
    let mut undisturbed = Vec::from_iter(
        (!pods.is_empty()).then(|| format!("{} ran on", counted(pods.len(), "pod"))),
    );
    let workloads = before
        .iter()
        .filter(|(title, object)| object.resource.group == "apps" && after.contains_key(*title));
    undisturbed.extend(workloads.map(|(title, _)| format!("{title} rolls no pod")));

    let left = deletes::remove_samples(&mut harness)?.failures;
    Ok(BTreeMap::from([
        (Check::Upgrades, converges.and_failing(left)),
        (
            Check::UpgradePods,
            Outcome::of(
                restarted,
                undisturbed,
                "the earlier operator has no workload",
            ),
        ),
        (
            Check::UpgradeData,
            Outcome::of(
                lost,
                kept.collect(),
                "there is no Secret, claim or custom object",
            ),
        ),
    ]))
}

fn none_run(why: &str) -> BTreeMap<Check, Outcome> {
    let checks = Check::of(Stage::Upgrade);
    checks.map(|check| (check, Outcome::not_run(why))).collect()
}

fn deleted(before: &Objects, after: &Objects) -> Vec<String> {
    let gone = before
        .iter()
        .filter_map(|(title, old)| match after.get(title) {
            Some(new) if new.uid() != old.uid() => Some(format!("{title}, which it makes again")),
            Some(new) if !cluster::is_deleting(&new.value) => None,
            _ => Some(title.clone()),
        });
    gone.collect()
}

fn holds_data(object: &inventory::Object) -> bool {
    object.resource.kind == "Secret" || inventory::is_custom(&object.resource) && object.is_sample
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
        } else if holds_data(old) {
            // The object is read in the version that it was written in, if that is still served.
            let new = api
                .get(&old.resource.path_of(&old.value))
                .unwrap_or_default();
            if new.is_null() && !after.contains_key(title) {
                found.push(format!("{title} has gone"));
            }
            let changes =
                json_patch::diff(&cluster::content(&old.value), &cluster::content(&new)).0;
            let losses = changes
                .iter()
                .filter(|change| !matches!(change, PatchOperation::Add(_)));
            let losses = losses.filter(|_| !new.is_null());
            found.extend(losses.map(|change| format!("{title} has lost {}", change.path())));
        }
    }
    Ok(found)
}
