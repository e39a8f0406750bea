//! Rolling, replacing, growing, handing over, running once and overriding, as far as they need no
//! kubelet.

use serde_json::{Value, json};

use crate::{
    bench,
    support::{workshop::*, *},
};

fn config_hash(deployment: &Value) -> Value {
    deployment["spec"]["template"]["metadata"]["annotations"]["opgen/config-hash"].clone()
}

#[test]
fn pods_roll_for_new_data_and_for_nothing_else() {
    let [mut bench, twin] = ["rolls"; 2].map(bench);
    let [first, twins] = [&bench, &twin].map(|bench| {
        bench.space.apply(&secret("login", "1234"));
        bench.ask("a", json!({"target": "login"}));
        config_hash(&bench.space.wait_for("deployment/a"))
    });
    assert_ne!(first, twins, "the data alone gives the annotation away");

    bench.space.wait_ready("task/a");
    let writes = bench.account.settled_writes();
    assert_eq!(
        bench
            .account
            .writes_after(|| bench.space.run("label secret login a=b")),
        writes
    );
    bench.restart();
    assert_eq!(bench.account.settled_writes(), writes);

    let space = &bench.space;
    space.apply(&secret("login", "5678"));
    let second = config_hash(&space.wait("deployment/a", |it| config_hash(it) != first));
    bench.ask("a", json!({"target": "login", "value": "new"}));
    space.wait("deployment/a", |it| config_hash(it) != second);
}

#[test]
fn a_child_is_replaced_only_on_request_and_only_by_a_valid_one() {
    let bench = bench("deploys");
    let space = &bench.space;
    bench.ask("a", json!({"target": "old"}));
    space.wait_ready("task/a");
    let old = uid(&space.get("deployment/a"));
    for (spec, reason, text) in [
        (json!({"target": "new"}), "Invalid", "immutable"),
        (
            json!({"target": "new", "action": "keep-pods"}),
            "TerminalError",
            "keep its pods",
        ),
        (
            json!({"target": "new", "action": "replace", "number": -1}),
            "Invalid",
            "would be refused",
        ),
    ] {
        bench.ask("a", spec);
        space.wait_reason("task/a", reason, text);
        assert_eq!(uid(&space.get("deployment/a")), old);
    }

    bench.ask("a", json!({"target": "new", "action": "replace"}));
    space.wait_ready("task/a");
    let new = space.get("deployment/a");
    assert_eq!(new["spec"]["selector"]["matchLabels"]["app"], "new");
    assert_has(
        space.events("a").concat(),
        &["Normal Replacing: deleted Deployment a"],
    );
    bench.assert_settled("a");
}

#[test]
fn replicas_are_handed_over_and_taken_back_without_a_reset() {
    let bench = bench("deploys");
    let space = &bench.space;
    let replicas_after = |spec: Value| {
        bench.ask("a", spec);
        space.wait_reason("task/a", "ChildNotReady", "a");
        bench.account.settled_writes();
        space.get("deployment/a")["spec"]["replicas"].clone()
    };
    assert_eq!(replicas_after(json!({"target": "x", "number": 3})), 3);
    assert_eq!(
        replicas_after(json!({"target": "x", "number": 2, "flag": true})),
        3
    );
    space.run("scale deployment/a --replicas=5");
    let wishes = json!({"metadata": {"labels": {"new": "label"}}});
    assert_eq!(
        replicas_after(json!({"target": "x", "flag": true, "podTemplate": wishes})),
        5
    );
    assert_eq!(
        replicas_after(json!({"target": "y", "flag": true, "action": "replace"})),
        5
    );
    assert_eq!(replicas_after(json!({"target": "y", "number": 4})), 4);
    assert_eq!(space.get("deployment/a")["metadata"]["generation"], 2);
}

#[test]
fn users_can_override_part_of_a_pod_template() {
    let bench = bench("deploys");
    let container = json!({"name": "main", "env": [{"name": "A", "value": "b"}]});
    let wishes = json!({
        "metadata": {"labels": {"app": "theirs", "team": "red"}},
        "spec": {"containers": [container, {"name": "sidecar", "image": "s"}]},
    });
    bench.ask("a", json!({"target": "ours", "podTemplate": wishes}));
    bench.space.wait_ready("task/a");
    let template = &bench.space.get("deployment/a")["spec"]["template"];
    assert_eq!(
        template["metadata"]["labels"],
        json!({"app": "ours", "team": "red"})
    );
    let [main, sidecar] = [0, 1].map(|it| &template["spec"]["containers"][it]);
    assert_eq!(
        [&main["image"], &main["env"][0]["value"], &sidecar["image"]],
        ["localhost/pause:1", "b", "s"]
    );

    bench.ask(
        "a",
        json!({"target": "ours", "podTemplate": {"spec": {"nodeSelecter": {"a": "b"}}}}),
    );
    bench
        .space
        .wait_reason("task/a", "InvalidOverride", "spec.nodeSelecter");
    let crd = WORKSHOP
        .project
        .read("config/crd/bases/workshop.example.com_tasks.yaml");
    assert!(crd.lines().count() < 200, "{crd}");
}

fn sizes(space: &Space) -> Vec<Value> {
    let set = space.get("statefulset/a");
    let claims = space
        .list("pvc")
        .into_iter()
        .chain([set["spec"]["volumeClaimTemplates"][0].clone()]);
    claims
        .map(|it| it["spec"]["resources"]["requests"]["storage"].clone())
        .collect()
}

fn with_claims(can_grow: bool) -> Bench {
    let bench = bench("grows");
    provide_storage(&bench.space, 2, can_grow);
    bench.ask("a", json!({"target": "s", "value": "1Gi", "number": 2}));
    for claim in ["pvc/data-a-0", "pvc/data-a-1"] {
        bench
            .space
            .wait(claim, |it| it["status"]["phase"] == "Bound");
    }
    bench
}

#[test]
fn volumes_grow_with_their_claims_and_never_shrink() {
    let bench = with_claims(true);
    let space = &bench.space;
    let pod = uid(&space.wait_for("pod/a-0"));
    bench.ask("a", json!({"target": "s", "value": "1024Mi", "number": 1}));
    space.wait_gone("pod/a-1");
    assert_lacks(
        bench.account.settled_writes().concat(),
        &["delete", "persistentvolumeclaims"],
    );

    bench.ask("a", json!({"target": "s", "value": "2Gi", "number": 1}));
    until(|| sizes(space), |it| *it == ["2Gi"; 3]);
    let set = uid(&space.get("statefulset/a"));
    let adopted = space.wait("pod/a-0", |it| {
        it["metadata"]["ownerReferences"][0]["uid"] == set
    });
    assert_eq!(uid(&adopted), pod);

    bench.ask(
        "a",
        json!({"target": "s", "value": "1500Mi", "number": 1, "action": "replace"}),
    );
    space.wait_reason("task/a", "VolumeCannotShrink", "from 2Gi to 1500Mi");
    assert_eq!(uid(&space.get("statefulset/a")), set);
}

#[test]
fn a_set_stays_if_its_claims_cannot_grow() {
    let bench = with_claims(false);
    bench.ask("a", json!({"target": "s", "value": "2Gi", "number": 2}));
    bench.space.wait_reason("task/a", "Forbidden", "data-a-0");
    assert_eq!(sizes(&bench.space), ["1Gi"; 3]);
}

/// In place of a kubelet.
fn complete_the_job(space: &Space) {
    let pods = || space.names("pods --field-selector=status.phase=Pending");
    let pods = until(pods, |it| it.len() == 1);
    space.set_status(&format!("pod/{}", pods[0]), json!({"phase": "Succeeded"}));
}

#[test]
fn a_job_runs_once_for_each_input_whatever_its_ttl() {
    let mut bench = bench("runs-once");
    let space = bench.space.clone();
    let created = |bench: &Bench| {
        bench
            .writes_to("jobs")
            .iter()
            .filter(|it| it.ends_with("201"))
            .count()
    };
    bench.ask("a", json!({"value": "v1"}));
    space.wait_reason("task/a", "ChildNotReady", "the migration");
    // It completes unseen, when its TTL would remove every trace of it.
    bench.kill();
    complete_the_job(&space);
    until(
        || space.list("jobs"),
        |it| condition(&it[0], "Complete")["status"] == "True",
    );
    bench.restart();
    assert_eq!(
        condition(&space.wait_ready("task/a"), "Migrated")["status"],
        "True"
    );
    until(|| space.names("jobs"), Vec::is_empty);
    bench.restart();
    bench.assert_settled("a");
    assert_eq!(created(&bench), 1);

    bench.ask("a", json!({"value": "v2"}));
    let task = space.wait_reason("task/a", "ChildNotReady", "the migration");
    assert_eq!(condition(&task, "Migrated")["status"], "False");
    complete_the_job(&space);
    space.wait_ready("task/a");
    until(|| space.names("jobs"), Vec::is_empty);
    assert_eq!(created(&bench), 2);
}

#[test]
fn the_job_of_a_new_input_waits_until_the_pods_of_the_last_have_gone() {
    let bench = bench("runs-once");
    let space = &bench.space;
    bench.ask("a", json!({"value": "v1"}));
    let pod = format!(
        "pod/{}",
        until(|| space.names("pods"), |it| it.len() == 1)[0]
    );
    let first = space.names("jobs");
    space.patch(
        &pod,
        json!({"metadata": {"finalizers": ["example.com/slow"]}}),
    );
    bench.ask("a", json!({"value": "v2"}));
    space.wait(&pod, |it| it["metadata"]["deletionTimestamp"].is_string());
    bench.account.settled_writes();
    assert_eq!(space.names("jobs"), first);
    space.patch(&pod, json!({"metadata": {"finalizers": null}}));
    until(|| space.names("jobs"), |it| it.len() == 1 && *it != first);
}

#[test]
fn a_set_whose_claims_would_go_with_it_is_not_replaced() {
    let bench = bench("grows");
    let ask = |service| {
        bench.ask(
            "a",
            json!({"target": service, "value": "1Gi", "action": "replace", "deletesClaims": true}),
        );
    };
    ask("old");
    bench.space.wait_ready("task/a");
    ask("new");
    bench
        .space
        .wait_reason("task/a", "TerminalError", "would destroy its data");
    assert_lacks(bench.account.settled_writes().concat(), &["delete"]);
}

#[test]
fn a_set_is_created_over_a_claim_that_cannot_grow() {
    let bench = bench("grows");
    let space = &bench.space;
    bench.ask("a", json!({"target": "s", "value": "1Gi", "number": 1}));
    space.wait_for("pvc/data-a-0");
    space.run("delete task a --cascade=foreground");
    bench.ask("a", json!({"target": "s", "value": "2Gi", "number": 1}));
    space.wait_for("statefulset/a");
    assert_has(
        space.events("a").concat(),
        &["Warning VolumeNotGrown", "data-a-0"],
    );
}

#[test]
fn a_role_that_is_limited_to_names_can_create_but_says_that_it_cannot_replace() {
    let bench = bench("grows-by-name");
    bench.ask("a", json!({"target": "s", "value": "1Gi"}));
    bench.space.wait_ready("task/a");
    bench.ask("a", json!({"target": "s", "value": "2Gi"}));
    bench
        .space
        .wait_reason("task/a", "TerminalError", "limited to names");
}
