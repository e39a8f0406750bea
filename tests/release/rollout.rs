//! The upgraded operator takes over a cluster that the released one had settled.

use std::{process::Command, sync::LazyLock};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    install::{Install, stop},
    metrics,
    releases::{POLICY, assert_kept},
    support::{operators::custom, *},
    upgrade::{UPGRADES, Upgrade},
};

const CERTIFICATE: &str = "secret/released-operator-webhook-cert";
const RENEW_AFTER: &str = "opgen/renew-after";
/// Longer than an operator waits before it renews a certificate that it takes to be overdue.
const RENEWAL_DUE_IN: SignedDuration = SignedDuration::from_secs(12);
/// It is too long for a label and unfit for a Service, so its children's names hold a hash.
const AWKWARD: &str = "24.hours-a-day-and-seven-days-a-week-in-every-season-of-every-single-year";
const CHILDREN: &str = "deployments,services,statefulsets,persistentvolumeclaims,secrets,configmaps,namespaces \
    --all-namespaces --selector app.kubernetes.io/managed-by=released-operator";

struct Rollout {
    upgrade: &'static Upgrade,
    install: Install,
    /// What the upgraded operator wrote although nothing had changed.
    needless_writes: Vec<String>,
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
fn the_upgraded_operator_carries_on_where_the_released_one_stopped() {
    for Rollout {
        upgrade, install, ..
    } in &*ROLLOUTS
    {
        let operator = install.deploy(&upgrade.upgraded);
        assert_children_are_still_managed(&install.home);
        assert_finalizers_are_released(&install.home);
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
    let released = install.deploy(&upgrade.released);
    wait_for_webhooks(home);
    home.create_all(owners().map(|(owner, _)| owner));
    wait_until_reconciled(home);
    stop(released);
    assert_eq!(home.list(CHILDREN).len(), 9);

    // Only a whole reconcile brings a status back, so that shows each object to have had one.
    for (owner, _) in owners() {
        home.set_status(&reference(&owner), Value::Null);
    }
    let certificate = home.get(CERTIFICATE);
    let earlier = install.writes().len();

    let upgraded = install.deploy(&upgrade.upgraded);
    wait_until_reconciled(home);
    wait_for_webhooks(home);
    let renewal = schedule_renewal(home, &certificate);
    let renewed = home.wait(CERTIFICATE, |it| it["data"] != certificate["data"]);
    let metrics = upgraded.scrape();
    stop(upgraded);
    let writes = install.writes().split_off(earlier);
    let needless = writes.iter().filter(|it| !is_expected(it, renewal));
    let needless_writes = needless.map(summary).collect();
    assert!(
        renewed["data"]["next.crt"].is_string(),
        "the renewal did not start with next.crt.\n{POLICY}"
    );
    Rollout {
        upgrade,
        install,
        needless_writes,
        metrics,
    }
}

/// Each with a field that its status has once it is reconciled.
fn owners() -> [(Value, &'static str); 5] {
    let backend = json!({"service": {"name": "corner-service", "port": {"number": 80}}});
    let ingress = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": "door"},
        "spec": {"defaultBackend": backend},
    });
    let shop = |name, replicas| custom("apps", "Shop", name, json!({"replicas": replicas}));
    let backup = custom("storage", "Backup", "nightly", json!({"shop": "corner"}));
    let tenant = custom("tenancy", "Tenant", "acme", json!({"message": "Hello"}));
    [
        (shop("corner", 2), "/status/serviceURL"),
        (shop(AWKWARD, 0), "/status/serviceURL"),
        (backup, "/status/conditions/0"),
        (tenant, "/status/conditions/2"),
        (ingress, "/status/loadBalancer/ingress"),
    ]
}

fn reference(object: &Value) -> String {
    let [kind, name] =
        [&object["kind"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap());
    let (group, version) = object["apiVersion"]
        .as_str()
        .unwrap()
        .split_once('/')
        .unwrap();
    format!("{kind}.{version}.{group}/{name}")
}

fn wait_until_reconciled(home: &Space) {
    for (owner, field) in owners() {
        home.wait(&reference(&owner), |it| it.pointer(field).is_some());
    }
    home.wait("backup/nightly", |it| it["status"]["phase"] == "Starting");
    home.wait_ready("tenant/acme");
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
        _ => target["subresource"] == "status",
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

fn assert_finalizers_are_released(home: &Space) {
    for (owner, finalizer) in [
        ("backup/nightly", "backups.storage.example.com/cleanup"),
        ("tenant/acme", "tenancy.example.com/shops"),
    ] {
        let held = &home.get(owner)["metadata"]["finalizers"];
        assert_eq!(*held, json!([finalizer]), "{POLICY}");
        home.run(&format!("delete {owner} --wait=false"));
        home.wait_gone(owner);
    }
    home.wait_for("configmap/nightly-receipt");
}

/// `--help` does not list this variable. Without it, an operator with no certificate exits.
fn assert_webhooks_can_be_turned_off(install: &Install, upgrade: &Upgrade) {
    let mut command = Command::new(&upgrade.upgraded.executable);
    command.env("ENABLE_WEBHOOKS", "false");
    let account = "released-operator-controller-manager";
    let account = install.cluster.admin.as_account(account).unwrap();
    Running::launch(command, &account, "").wait_until_ready();
}
