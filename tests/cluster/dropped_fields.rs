//! A field that the author stops setting is gone, or the object says that it is not.

use serde_json::{Value, json};

use crate::{
    bench,
    support::{children::*, *},
};

fn with_pod_field(workload: &Value, field: &str, value: &str) -> Value {
    let mut changed = workload.clone();
    changed["spec"]["template"]["spec"][field] = value.into();
    changed
}

fn service(mut spec: Value) -> Value {
    spec["ports"] = json!([{"port": 80}]);
    spec["selector"] = json!({"app": "w"});
    object("Service", "s", spec)
}

#[test]
fn a_service_account_that_is_no_longer_named_goes() {
    let bench = bench("applies");
    let deployment = workload("Deployment", "w", 0);
    let cron_job = |job: &Value| {
        let template = json!({"spec": job["spec"]});
        let spec = json!({"schedule": "@yearly", "jobTemplate": template});
        object("CronJob", "w", spec)
    };
    let job = workload("Job", "w", 0);
    let named = |workload| with_pod_field(workload, "serviceAccountName", "runner");
    bench.settle_on(&[&named(&deployment), &cron_job(&named(&job))], "");
    bench.settle_on(&[&deployment, &cron_job(&job)], "");
    for child in ["deployment/w", "cronjob/w"] {
        assert_lacks(bench.space.get(child)["spec"].to_string(), &["runner"]);
    }
    bench.assert_settled("a");
}

#[test]
fn the_older_name_of_the_service_account_field_can_change_and_go() {
    let bench = bench("applies");
    let deployment = workload("Deployment", "w", 0);
    let account_after = |child: &Value| {
        bench.settle_on(&[child], "");
        bench.space.get("deployment/w")["spec"]["template"]["spec"]["serviceAccountName"].clone()
    };
    for account in ["one", "two"] {
        let named = with_pod_field(&deployment, "serviceAccount", account);
        assert_eq!(account_after(&named), account);
    }
    assert_eq!(account_after(&deployment), Value::Null);
}

#[test]
fn a_service_that_is_to_stop_being_headless_is_invalid_or_replaced() {
    let mut bench = bench("applies");
    let (headless, plain) = (service(json!({"clusterIP": "None"})), service(json!({})));
    bench.settle_on(&[&headless], "");
    bench.ask_for(&[&plain], "");
    bench
        .space
        .wait_reason("task/a", "Invalid", "spec.clusterIP");
    bench.restart();
    assert_eq!(bench.settle_on(&[&plain], "replace")["status"], "True");
    assert_ne!(bench.space.get("service/s")["spec"]["clusterIP"], "None");
}

#[test]
fn an_ip_family_policy_that_is_no_longer_set_goes() {
    let bench = bench("applies");
    let dual = service(json!({"ipFamilyPolicy": "PreferDualStack"}));
    bench.settle_on(&[&dual], "");
    bench.settle_on(&[&service(json!({}))], "");
    let policy = &bench.space.get("service/s")["spec"]["ipFamilyPolicy"];
    assert_eq!(policy, "SingleStack");
    bench.assert_settled("a");
}

#[test]
fn a_node_port_that_the_server_keeps_is_named_in_an_event() {
    let bench = bench("applies");
    let unpinned = service(json!({"type": "NodePort"}));
    let mut pinned = unpinned.clone();
    // The server assigns the lowest ports last, so no other test has this one.
    pinned["spec"]["ports"][0]["nodePort"] = 30011.into();
    bench.settle_on(&[&pinned], "");
    bench.settle_on(&[&unpinned], "");
    assert_has(
        bench.space.events("a").concat(),
        &["FieldKept: Service s still has .spec.ports[port=80,protocol=TCP].nodePort"],
    );
}

#[test]
fn a_field_that_another_manager_also_sets_is_named_in_an_event() {
    let bench = bench("applies");
    let map = |data: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m"}, "data": data});
    bench.settle_on(&[&map(json!({"shared": "1", "ours": "1"}))], "");
    bench.space.apply(&map(json!({"shared": "1"})));
    bench.settle_on(&[&map(json!({"new": "1"}))], "");
    let events = bench.space.events("a").concat();
    assert_has(&events, &["FieldKept: ConfigMap m still has .data.shared"]);
    assert_lacks(&events, &[".data.ours"]);
}
