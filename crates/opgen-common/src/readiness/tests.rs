use serde_json::{Value, json};

use super::{Verdict, judge, judge_once_reported};

const READY: &str = "ready";
const SILENT: &str = "never reported";
const OUTDATED: &str = "pending: its controller has not yet seen the latest change";
const REPLACING: &str = "pending: old pods are still being replaced";

/// Each case is a spec, a status and the judgement. The generation is 2.
#[track_caller]
fn assert_judged(group: &str, kind: &str, has_status: bool, cases: &[(Value, Value, &str)]) {
    for (spec, status, expected) in cases {
        let object = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
        let found = match judge(group, kind, has_status, &object) {
            Verdict::Ready => READY.to_owned(),
            Verdict::NeverReported => SILENT.to_owned(),
            Verdict::Pending(why) => format!("pending: {why}"),
            Verdict::Failed(why) => format!("failed: {why}"),
        };
        assert_eq!(found, *expected, "{kind} {object}");
    }
}

fn pods(all: u8, updated: u8, available: u8) -> Value {
    json!({"observedGeneration": 2, "replicas": all, "updatedReplicas": updated, "availableReplicas": available})
}

fn with_condition(type_: &str, status: &str, message: &str) -> Value {
    let condition = json!({"type": type_, "status": status, "message": message});
    json!({"observedGeneration": 2, "conditions": [condition]})
}

#[test]
fn a_deployment_is_ready_once_only_new_pods_are_left() {
    let three = || json!({"replicas": 3});
    let mut late = with_condition("Progressing", "False", "late");
    late["conditions"][0]["reason"] = "ProgressDeadlineExceeded".into();
    let cases = [
        (three(), json!({}), SILENT),
        (three(), json!({"observedGeneration": 1}), OUTDATED),
        (three(), pods(3, 3, 2), "pending: 2 of 3 pods are available"),
        (three(), pods(3, 2, 3), REPLACING),
        (three(), pods(4, 3, 3), REPLACING),
        (three(), pods(3, 3, 3), READY),
        (
            json!({}),
            pods(0, 0, 0),
            "pending: 0 of 1 pods are available",
        ),
        (json!({"replicas": 0}), pods(1, 0, 0), REPLACING),
        (
            json!({"replicas": 0}),
            json!({"observedGeneration": 2}),
            READY,
        ),
        (
            three(),
            with_condition("ReplicaFailure", "True", "quota"),
            "pending: quota",
        ),
        (three(), late, "failed: late"),
    ];
    assert_judged("apps", "Deployment", true, &cases);
}

#[test]
fn a_stateful_set_need_not_update_the_pods_that_its_strategy_holds_back() {
    let spec = |strategy: Value| json!({"replicas": 3, "updateStrategy": strategy});
    let partitioned = || spec(json!({"rollingUpdate": {"partition": 2}}));
    let cases = [
        (spec(json!({})), json!({"replicas": 0}), SILENT),
        (
            spec(json!({})),
            pods(3, 3, 1),
            "pending: 1 of 3 pods are available",
        ),
        (spec(json!({})), pods(3, 2, 3), REPLACING),
        (spec(json!({})), pods(4, 4, 4), REPLACING),
        (spec(json!({})), pods(3, 3, 3), READY),
        (partitioned(), pods(3, 0, 3), REPLACING),
        (partitioned(), pods(3, 1, 3), READY),
        (spec(json!({"type": "OnDelete"})), pods(3, 3, 3), READY),
    ];
    assert_judged("apps", "StatefulSet", true, &cases);
}

#[test]
fn the_pod_that_holds_up_a_stateful_set_is_named_where_the_counts_show_it() {
    let plain = json!({});
    let parallel = json!({"podManagementPolicy": "Parallel"});
    let from_five = json!({"ordinals": {"start": 5}});
    let partitioned = json!({"updateStrategy": {"rollingUpdate": {"partition": 1}}});
    // The counts are of the pods that exist, are ready, are current and are updated.
    for (spec, counts, update_revision, cure) in [
        (&plain, [1, 0, 1, 0], "new", Some("delete pod db-0")),
        (&plain, [2, 1, 2, 0], "new", Some("delete pod db-1")),
        (&plain, [3, 2, 2, 0], "new", Some("delete pod db-2")),
        (&plain, [3, 2, 2, 2], "old", Some("delete pod db-2")),
        (&from_five, [3, 2, 2, 0], "new", Some("delete pod db-7")),
        (
            &plain,
            [3, 2, 3, 0],
            "new",
            Some("get pods -l 'app=db,controller-revision-hash!=new'"),
        ),
        (&plain, [1, 0, 1, 1], "old", None),
        (&plain, [3, 2, 2, 1], "new", None),
        (&plain, [2, 2, 2, 0], "new", None),
        (&parallel, [3, 2, 2, 0], "new", None),
        (&partitioned, [1, 0, 1, 0], "new", None),
    ] {
        let [existing, ready, current, updated] = counts;
        let status = json!({
            "observedGeneration": 2,
            "replicas": existing,
            "readyReplicas": ready,
            "availableReplicas": ready,
            "currentReplicas": current,
            "updatedReplicas": updated,
            "currentRevision": "old",
            "updateRevision": update_revision,
        });
        let mut set = json!({"metadata": {"name": "db"}, "spec": spec, "status": status});
        set["spec"]["replicas"] = 3.into();
        set["spec"]["selector"] = json!({"matchLabels": {"app": "db"}});
        let Verdict::Pending(why) = judge("apps", "StatefulSet", true, &set) else {
            panic!("{set} is not pending");
        };
        let command = why.split_once("(kubectl ");
        let command = command.map(|(_, command)| command.trim_end_matches(')'));
        assert_eq!(command, cure, "{set}");
    }
}

#[test]
fn a_daemon_set_is_ready_with_a_new_pod_on_each_of_its_nodes() {
    let nodes = |wanted: u8, updated: u8, available: u8| {
        json!({
            "observedGeneration": 2,
            "desiredNumberScheduled": wanted,
            "currentNumberScheduled": wanted,
            "updatedNumberScheduled": updated,
            "numberAvailable": available,
        })
    };
    let cases = [
        (json!({}), json!({"desiredNumberScheduled": 0}), SILENT),
        (json!({}), nodes(0, 0, 0), READY),
        (
            json!({}),
            nodes(2, 2, 1),
            "pending: 1 of 2 pods are available",
        ),
        (json!({}), nodes(2, 1, 2), REPLACING),
        (
            json!({"updateStrategy": {"type": "OnDelete"}}),
            nodes(2, 1, 2),
            "pending: 1 of 2 pods are outdated, and with the strategy OnDelete each is replaced only \
             once it is deleted",
        ),
    ];
    assert_judged("apps", "DaemonSet", true, &cases);
}

#[test]
fn the_other_built_in_kinds_have_their_own_signs() {
    let phase = |phase: &str| json!({"phase": phase});
    let balancer = json!({"type": "LoadBalancer"});
    let address = json!({"loadBalancer": {"ingress": [{"hostname": "lb"}]}});
    let mut finished = with_condition("Ready", "False", "exited");
    finished["phase"] = "Succeeded".into();
    let none = Value::Null;
    for (group, kind, spec, status, expected) in [
        (
            "batch",
            "Job",
            &none,
            json!({"active": 1}),
            "pending: it has not completed",
        ),
        (
            "batch",
            "Job",
            &none,
            with_condition("Complete", "True", ""),
            READY,
        ),
        (
            "batch",
            "Job",
            &none,
            with_condition("Failed", "True", "limit"),
            "failed: limit",
        ),
        ("", "PersistentVolumeClaim", &none, phase("Bound"), READY),
        (
            "",
            "PersistentVolumeClaim",
            &none,
            phase("Lost"),
            "failed: its volume is lost",
        ),
        (
            "",
            "PersistentVolumeClaim",
            &none,
            phase("Pending"),
            "pending: it is not bound to a volume",
        ),
        ("", "Service", &none, json!({}), READY),
        (
            "",
            "Service",
            &balancer,
            json!({}),
            "pending: its load balancer has no address",
        ),
        ("", "Service", &balancer, address, READY),
        (
            "",
            "Pod",
            &none,
            with_condition("Ready", "False", "probe"),
            "pending: probe",
        ),
        ("", "Pod", &none, finished, READY),
        ("", "ConfigMap", &none, json!(null), READY),
        ("networking.k8s.io", "Ingress", &none, json!({}), READY),
    ] {
        assert_judged(group, kind, true, &[(spec.clone(), status, expected)]);
    }
}

#[test]
fn a_custom_kind_is_judged_by_kstatus_conventions() {
    let by_reason = json!({"conditions": [{"type": "Ready", "status": "False", "reason": "Cold"}]});
    let cases = [
        (json!(null), SILENT),
        (json!({}), SILENT),
        (json!({"observedGeneration": -1}), SILENT),
        (json!({"observedGeneration": 1}), OUTDATED),
        (json!({"phase": "Anything"}), READY),
        (with_condition("Ready", "True", ""), READY),
        (with_condition("Ready", "False", "cold"), "pending: cold"),
        (
            with_condition("Ready", "Unknown", ""),
            "pending: its Ready condition is Unknown",
        ),
        (
            with_condition("Reconciling", "True", "busy"),
            "pending: busy",
        ),
        (
            with_condition("Available", "False", "down"),
            "pending: down",
        ),
        (with_condition("Stalled", "True", "stuck"), "failed: stuck"),
        (with_condition("Stalled", "False", "fine"), READY),
        (by_reason, "pending: Cold"),
    ];
    let cases = cases.map(|(status, expected)| (Value::Null, status, expected));
    assert_judged("example.com", "Deployment", true, &cases);
    assert_judged(
        "example.com",
        "Rule",
        false,
        &[(json!({}), json!(null), READY)],
    );
}

#[test]
fn a_kind_that_may_stay_silent_is_judged_once_it_has_a_status() {
    let judged = |status| {
        let object = json!({"metadata": {"generation": 2}, "status": status});
        judge_once_reported("example.com", "Route", &object)
    };
    for silent in [json!(null), json!({}), json!({"observedGeneration": -1})] {
        assert_eq!(judged(silent), Verdict::Ready);
    }
    let outdated = judged(json!({"observedGeneration": 1}));
    assert!(matches!(outdated, Verdict::Pending(_)));
    let stalled = judged(with_condition("Stalled", "True", "stuck"));
    assert_eq!(stalled, Verdict::Failed("stuck".to_owned()));
}

#[test]
fn a_workload_without_a_pod_gives_the_cause_or_points_to_its_events() {
    let none = pods(0, 0, 0);
    let started = json!({"startTime": "now"});
    let unscheduled = json!({"observedGeneration": 2, "desiredNumberScheduled": 1});
    let long = "a".repeat(53);
    let any = json!({});
    for (group, kind, name, spec, status, expected) in [
        (
            "apps",
            "StatefulSet",
            &*long,
            &any,
            &none,
            "Failed(\"it can create no pod, as its name has 53",
        ),
        ("apps", "StatefulSet", &long, &any, &pods(1, 1, 1), "Ready"),
        (
            "apps",
            "StatefulSet",
            &long,
            &json!({"replicas": 0}),
            &none,
            "Ready",
        ),
        (
            "apps",
            "StatefulSet",
            "a",
            &any,
            &none,
            "(kubectl describe statefulset a)",
        ),
        (
            "apps",
            "DaemonSet",
            "a",
            &any,
            &unscheduled,
            "(kubectl describe daemonset a)",
        ),
        (
            "apps",
            "Deployment",
            "a",
            &json!({"paused": true}),
            &none,
            "it is paused",
        ),
        (
            "batch",
            "Job",
            "a",
            &any,
            &started,
            "(kubectl describe job a)",
        ),
        (
            "batch",
            "Job",
            "a",
            &json!({"suspend": true}),
            &started,
            "(\"it is suspended\")",
        ),
    ] {
        let object =
            json!({"metadata": {"name": name, "generation": 2}, "spec": spec, "status": status});
        let found = format!("{:?}", judge(group, kind, true, &object));
        assert!(found.contains(expected), "{found} for {object}");
    }
}

#[test]
fn silence_is_no_wait_for_a_kind_whose_status_nothing_writes() {
    for (group, kind, expected) in [
        ("monitoring.coreos.com", "ServiceMonitor", READY),
        ("monitoring.coreos.com", "PrometheusRule", READY),
        ("networking.istio.io", "VirtualService", READY),
        ("security.istio.io", "PeerAuthentication", READY),
        ("monitoring.coreos.com", "Prometheus", SILENT),
        ("cert-manager.io", "Certificate", SILENT),
    ] {
        assert_judged(group, kind, true, &[(json!({}), json!(null), expected)]);
    }
}
