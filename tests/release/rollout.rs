//! The upgraded operator takes over a cluster that the released one had settled.

use std::{process::Command, sync::LazyLock};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    install::{Install, stop},
    metrics,
    owners::{LEAVING, Owner, owners_of},
    releases::{POLICY, assert_kept},
    stored::Stored,
    support::{operators::custom, *},
    upgrade::{UPGRADES, Upgrade},
};

const CERTIFICATE: &str = "secret/released-operator-webhook-cert";
const CONFIGURATIONS: [&str; 2] = [
    "mutatingwebhookconfigurations",
    "validatingwebhookconfigurations",
];
const RENEW_AFTER: &str = "opgen/renew-after";
/// Longer than an operator waits before it renews a certificate that it takes to be overdue.
const RENEWAL_DUE_IN: SignedDuration = SignedDuration::from_secs(12);

struct Rollout {
    upgrade: &'static Upgrade,
    install: Install,
    /// What the upgraded operator wrote although nothing had changed.
    needless_writes: Vec<String>,
    /// How the owners, their children and the pods then differed.
    changes: Vec<String>,
    metrics: String,
}

static ROLLOUTS: LazyLock<Vec<Rollout>> = LazyLock::new(|| UPGRADES.iter().map(roll_out).collect());

#[test]
fn the_upgraded_operator_rewrites_nothing_that_the_released_one_stored() {
    for rollout in &*ROLLOUTS {
        let (version, writes) = (
            &rollout.upgrade.version,
            rollout.needless_writes.join("\n  "),
        );
        assert!(
            writes.is_empty(),
            "after upgrading from {version}, the operator wrote:\n  {writes}\n{POLICY}"
        );
    }
}

#[test]
fn an_upgrade_restarts_no_pod_runs_no_job_and_keeps_all_data() {
    for rollout in &*ROLLOUTS {
        let (version, changes) = (&rollout.upgrade.version, rollout.changes.join("\n  "));
        assert!(
            changes.is_empty(),
            "upgrading from {version} changed:\n  {changes}\n{POLICY}"
        );
    }
}

#[test]
fn the_upgraded_operator_carries_on_where_the_released_one_stopped() {
    for Rollout {
        upgrade, install, ..
    } in &*ROLLOUTS
    {
        let operator = install.deploy(&upgrade.upgraded);
        assert_children_are_still_managed(&install.home);
        assert_finalizers_are_released(&install.home, &upgrade.version);
        stop(operator);
        assert_webhooks_can_be_turned_off(install, upgrade);
    }
}

#[test]
fn released_metrics_stay() {
    let scraped = &ROLLOUTS.last().unwrap().metrics;
    assert_kept("metrics", &metrics::facts(scraped));
}

fn roll_out(upgrade: &'static Upgrade) -> Rollout {
    let install = Install::new();
    let home = &install.home;
    let owners = owners_of(&upgrade.version);
    let released = install.deploy(&upgrade.released);
    wait_for_webhooks(home);
    home.create_all(owners.iter().map(|owner| owner.object.clone()));
    wait_until_settled(home, &owners);
    // The Job that has a TTL goes, so that only its owner's condition tells that it ran.
    let has_seeding = |jobs: &Vec<String>| jobs.iter().any(|name| name.contains("-seed-"));
    until(|| home.names("jobs"), |jobs| !has_seeding(jobs));
    until(|| home.names("pods"), |pods| !has_seeding(pods));
    let (leaving, staying): (Vec<_>, Vec<_>) = owners.into_iter().partition(Owner::is_leaving);
    stop(released);
    for owner in leaving.iter().chain(&staying) {
        let held = home.get(&owner.reference());
        assert_eq!(items(&held["metadata"]["finalizers"]), owner.finalizers);
    }
    let stored = Stored::read(home, &staying);
    assert_is_complete(&stored, &upgrade.version);

    // These meet the upgraded operator with no finalizers but the old ones.
    for owner in &leaving {
        home.run(&format!("delete {} --wait=false", owner.reference()));
    }
    for owner in &staying {
        forget_readiness(home, owner);
    }
    let certificate = home.get(CERTIFICATE);
    let entries = CONFIGURATIONS.map(|resource| count_entries(home, resource));
    let earlier = install.writes().len();

    let upgraded = install.deploy(&upgrade.upgraded);
    wait_until_settled(home, &staying);
    for owner in &leaving {
        wait_until_cleaned_up(home, owner);
    }
    wait_for_webhooks(home);
    let renewal = schedule_renewal(home, &certificate);
    let renewed = home.wait(CERTIFICATE, |it| it["data"] != certificate["data"]);
    let metrics = upgraded.scrape();
    stop(upgraded);
    let changes = stored.changes_until(Stored::read(home, &staying));
    let writes = install.writes().split_off(earlier);
    // An entry that the new chart adds to a configuration has yet to get the certificate's bundle.
    let mut grown = CONFIGURATIONS.into_iter().zip(entries).collect::<Vec<_>>();
    grown.retain(|(resource, before)| count_entries(home, resource) > *before);
    let needless = writes.iter().filter(|write| {
        let is_for_new_entry = grown
            .iter()
            .any(|(resource, _)| write["objectRef"]["resource"] == *resource);
        !is_expected(write, renewal) && !stored.allows(write) && !is_for_new_entry
    });
    let needless_writes = needless.map(summary).collect();
    assert!(
        renewed["data"]["next.crt"].is_string(),
        "the renewal did not start with next.crt.\n{POLICY}"
    );
    Rollout {
        upgrade,
        install,
        needless_writes,
        changes,
        metrics,
    }
}

fn count_entries(home: &Space, configurations: &str) -> usize {
    items(&home.list(configurations)[0]["webhooks"]).len()
}

/// The comparison would pass if there were nothing to compare.
fn assert_is_complete(stored: &Stored, version: &str) {
    let counts = ["Pod", "Job", "Secret", "PriorityClass"].map(|kind| stored.count(kind));
    assert!(stored.has_text("opgen/applied-hash"));
    if version == "0.1.0" {
        return assert_eq!(counts, [3, 0, 1, 0]);
    }
    assert_eq!(counts, [8, 1, 3, 1]);
    for mark in ["config-hash", "owner", "owner-uid", "run-once"] {
        assert!(stored.has_text(&format!("\"opgen/{mark}\"")), "{mark}");
    }
}

/// Only a whole reconcile brings it back, so that shows the object to have had one. The other conditions
/// stay, as those of `run_once` are stored state.
fn forget_readiness(home: &Space, owner: &Owner) {
    let status = &home.get(&owner.reference())["status"];
    if status.is_object() {
        let others = items(&status["conditions"]).iter();
        let others = Vec::from_iter(others.filter(|condition| condition["type"] != "Ready"));
        let others = Some(others).filter(|others| !others.is_empty());
        let status = json!({"conditions": others, "loadBalancer": null});
        home.set_status(&owner.reference(), status);
    }
}

fn wait_until_settled(home: &Space, owners: &[Owner]) {
    for owner in owners {
        home.wait(&owner.reference(), owner.is_settled);
    }
}

fn wait_until_cleaned_up(home: &Space, owner: &Owner) {
    home.wait_gone(&owner.reference());
    if owner.leaves_receipt {
        let receipt = home.get(&format!("configmap/{}-receipt", owner.name()));
        assert!(receipt.is_object(), "{} had no cleanup", owner.name());
    }
}

/// A v1beta1 Shop passes through all three sorts of webhook.
fn wait_for_webhooks(home: &Space) {
    let create = |replicas: u8| {
        let spec = json!({"replicas": replicas, "containerPort": 8080});
        let mut shop = custom("apps", "Shop", "probe", spec);
        shop["apiVersion"] = "apps.example.com/v1beta1".into();
        home.attempt("create --dry-run=server -o yaml -f -", &shop.to_string())
    };
    let is_defaulted = |it: &String| it.contains("example.com/defaulted");
    let created = until(|| create(1), |it| it.as_ref().is_ok_and(is_defaulted));
    assert_has(created.unwrap(), &["containerPort: 8080"]);
    assert_has(create(11).unwrap_err(), &["must be at most 10"]);
}

/// A renewal on time shows that the operator has read the whole Secret, and has had the chance to
/// replace it sooner.
fn schedule_renewal(home: &Space, certificate: &Value) -> Timestamp {
    let due = Timestamp::now() + RENEWAL_DUE_IN;
    let stored = certificate["metadata"]["annotations"][RENEW_AFTER].as_str();
    assert!(stored.unwrap().parse::<Timestamp>().unwrap() > due);
    let annotations = json!({RENEW_AFTER: due.to_string()});
    home.patch(
        CERTIFICATE,
        json!({"metadata": {"annotations": annotations}}),
    );
    due
}

fn is_expected(write: &Value, renewal: Timestamp) -> bool {
    let target = &write["objectRef"];
    let sent = write["requestReceivedTimestamp"].as_str().unwrap();
    let is_renewal = sent.parse::<Timestamp>().unwrap() >= renewal;
    match target["resource"].as_str().unwrap() {
        "events" | "selfsubjectaccessreviews" | "selfsubjectrulesreviews" => true,
        "leases" => write["verb"] != "create",
        "secrets" => is_renewal && CERTIFICATE.ends_with(target["name"].as_str().unwrap_or("?")),
        "customresourcedefinitions"
        | "mutatingwebhookconfigurations"
        | "validatingwebhookconfigurations" => is_renewal,
        _ => target["subresource"] == "status" || summary(write).contains(LEAVING),
    }
}

fn summary(write: &Value) -> String {
    let target = &write["objectRef"];
    let words = [&write["verb"], &target["resource"], &target["name"]];
    words.map(|it| it.as_str().unwrap_or_default()).join(" ")
}

fn assert_children_are_still_managed(home: &Space) {
    let child = "deployment/corner-deployment";
    let before = home.get(child);
    let shop = "shops.v1.apps.example.com/corner";
    wait_for_webhooks(home);
    home.patch(shop, json!({"spec": {"replicas": 3}}));
    home.wait(child, |it| it["spec"]["replicas"] == 3);
    let after = home.get(&format!("{child} --show-managed-fields"));
    let managers = items(&after["metadata"]["managedFields"]).iter();
    let appliers = managers.filter(|it| it["operation"] == "Apply");
    let appliers: Vec<&Value> = appliers.map(|it| &it["manager"]).collect();
    assert_eq!(appliers, ["released-operator"], "{POLICY}");
    for kept in ["/metadata/uid", "/metadata/labels", "/spec/template"] {
        assert_eq!(after.pointer(kept), before.pointer(kept), "{POLICY}");
    }
}

fn assert_finalizers_are_released(home: &Space, version: &str) {
    let mut owners = owners_of(version);
    owners.retain(|owner| !owner.is_leaving() && !owner.finalizers.is_empty());
    for owner in &owners {
        home.run(&format!("delete {} --wait=false", owner.reference()));
        wait_until_cleaned_up(home, owner);
    }
    if version != "0.1.0" {
        let managed =
            "priorityclasses,persistentvolumeclaims --selector app.kubernetes.io/managed-by";
        let retained = ["main-archive", "main-leaving-archive"];
        until(|| home.names(managed), |names| *names == retained);
    }
}

/// `--help` does not list this variable. Without it, an operator with no certificate exits.
fn assert_webhooks_can_be_turned_off(install: &Install, upgrade: &Upgrade) {
    let mut command = Command::new(&upgrade.upgraded.executable);
    command.env("ENABLE_WEBHOOKS", "false");
    let account = "released-operator-controller-manager";
    let account = install.cluster.admin.as_account(account).unwrap();
    Running::launch(command, &account, "").wait_until_ready();
}
