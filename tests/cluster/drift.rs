use serde_json::{Value, json};

use crate::{
    bench, start,
    support::{children::*, operators::*, workshop::provide_storage, *},
};

#[test]
fn a_settled_object_causes_no_write_whatever_others_add() {
    let (space, account, operator) = start(&LAB, "");
    let deployment = json!({"kind": "Deployment", "metadata": {"name": "d"}, "spec": {
        "replicas": 0,
        "selector": {"matchLabels": {"a": "b"}},
        "template": {"metadata": {"labels": {"a": "b"}}, "spec": {
            "tolerations": [],
            "volumes": [{"name": "tmp", "emptyDir": {}}],
            "containers": [{
                "name": "main",
                "image": "i",
                "args": ["x"],
                "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}, {"name": "EMPTY", "value": ""}],
                "ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP", "name": "dns"}],
                "resources": {"requests": {"cpu": "0.5", "memory": "0.5Gi"}},
            }],
        }},
    }});
    let secret = json!({"kind": "Secret", "metadata": {"name": "s", "finalizers": ["example.com/f"]}, "stringData": {"k": "v"}});
    let service = json!({"kind": "Service", "metadata": {"name": "s"}, "spec": {"type": "NodePort", "ports": [{"port": 80}]}});
    space.apply(&trial(
        "t",
        &[
            &apply(&deployment),
            &apply(&secret),
            &apply(&service),
            "ratio 2.0",
        ],
    ));
    space.wait_ready("trial/t");
    let to_children = |mut writes: Vec<String>| {
        writes.retain(|it| !it.contains("trials/status"));
        writes
    };
    let creations = [
        "patch deployments d 201",
        "patch secrets s 201",
        "patch services s 201",
    ];
    assert_eq!(to_children(account.settled_writes()), creations);

    let sidecar = json!({"name": "sidecar", "image": "mesh"});
    account.writes_after(|| {
        space.patch(
            "deployment/d",
            json!([{"op": "add", "path": "/spec/template/spec/containers/0", "value": sidecar}]),
        );
        space.run("annotate deployment/d example.com/note=hello");
        space.wait("deployment/d", |it| {
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
        });
    });
    space.wait_ready("trial/t");
    let writes = account.writes_after(|| space.run("annotate service/s example.com/note=hello"));
    assert_eq!(to_children(writes.clone()), creations);

    drop(operator);
    let operator = account.run("");
    operator.wait_for_log("running t");
    assert_eq!(account.settled_writes(), writes);

    space.patch("secret/s", json!({"stringData": {"k": "changed"}}));
    space.wait("secret/s", |it| it["data"]["k"] == "dg==");
}

#[test]
fn drift_in_a_field_of_ours_is_repaired() {
    let (space, _account, _operator) = start(&MYAPP, "");
    let container = "/spec/template/spec/containers/0";
    let edits = [
        json!({"op": "replace", "path": "/spec/replicas", "value": 5}),
        json!({"op": "replace", "path": format!("{container}/image"), "value": "other"}),
        json!({"op": "remove", "path": format!("{container}/readinessProbe")}),
        json!({"op": "replace", "path": format!("{container}/ports/0/containerPort"), "value": 1}),
        json!({"op": "remove", "path": "/metadata/labels"}),
        json!({"op": "remove", "path": "/metadata/ownerReferences"}),
    ];
    for (index, edit) in edits.into_iter().enumerate() {
        space.apply(&myapp(&format!("web{index}"), json!({"replicas": 0})));
        let name = format!("deployment/web{index}-deployment");
        let original = space.wait_for(&name);
        space.patch(&name, json!([edit]));
        space.wait(&name, |it| {
            let same = |part| it["metadata"][part] == original["metadata"][part];
            it["spec"] == original["spec"]
                && ["uid", "labels", "ownerReferences"].into_iter().all(same)
        });
    }
    space.run("delete service/web0-service");
    space.wait_for("service/web0-service");
    space.patch(
        "service/web1-service",
        json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 1}]),
    );
    space.wait("service/web1-service", |it| {
        it["spec"]["ports"][0]["port"] == 80
    });
    space.patch("myapp/web1", json!({"spec": {"port": 81}}));
    space.wait("service/web1-service", |it| {
        it["spec"]["ports"][0]["port"] == 81
    });
}

#[test]
fn a_conflict_over_a_field_slows_down_and_names_the_other_manager() {
    let (space, account, _operator) = start(&LAB, "");
    space.apply(&trial("t", &[&apply(&config_map("m", "ours"))]));
    space.wait_ready("trial/t");
    // How often it repairs in a given time is the subject.
    let started = std::time::Instant::now();
    while started.elapsed() < seconds(8) {
        space.patch(
            "configmap/m --field-manager=rival",
            json!({"data": {"key": "theirs"}}),
        );
    }
    space.wait_reason(
        "trial/t",
        "FieldConflict",
        "ConfigMap m: field manager \"rival\" keeps changing .data.key",
    );
    let repairs = account
        .writes()
        .iter()
        .filter(|it| it.contains("configmaps m 200"))
        .count();
    assert!(repairs <= 5, "{repairs}");

    space.wait("configmap/m", |it| it["data"]["key"] == "ours");
    space.wait_ready("trial/t");
}

#[test]
fn child_caches_are_label_scoped_and_shared() {
    let (_space, account, _operator) = start(&LAB, "");
    let requests = account.requests();
    let lists = requests.iter().filter(|it| it["verb"] == "list");
    let lists: Vec<&str> = lists.map(|it| it["requestURI"].as_str().unwrap()).collect();
    let labelled = |resource: &str| {
        let of_resource = lists.iter().filter(|it| it.contains(resource));
        of_resource
            .map(|it| it.contains("managed-by"))
            .collect::<Vec<_>>()
    };
    assert_eq!(labelled("/secrets?"), [true]);
    // Three controllers own ConfigMaps.
    assert_eq!(labelled("/configmaps?").iter().filter(|it| **it).count(), 1);
}

#[test]
fn a_field_applied_as_empty_is_repaired() {
    let (space, _account, _operator) = start(&LAB, "");
    space.apply(&custom("lab", "Gadget", "g", json!({})));
    let original = space.wait_for("networkpolicy/g");
    for edit in [
        json!({"ingress": [{}]}),
        json!({"podSelector": {"matchLabels": {"a": "b"}}}),
    ] {
        space.patch("networkpolicy/g", json!({"spec": edit}));
        space.wait("networkpolicy/g", |it| it["spec"] == original["spec"]);
    }
}

#[test]
fn a_conflict_over_the_runtimes_own_marks_slows_down_too() {
    let (space, _account, _operator) = start(&LAB, "");
    for (name, field) in [("hash", "annotations"), ("label", "labels")] {
        space.apply(&trial(name, &[&apply(&config_map(name, "v"))]));
        space.wait_ready(&format!("trial/{name}"));
        let strip = || {
            space.patch(
                &format!("configmap/{name}"),
                json!({"metadata": {field: null}}),
            );
            space.get(&format!("trial/{name}"))
        };
        until(strip, |it| {
            condition(it, "Ready")["reason"] == "FieldConflict"
        });
    }
}

#[test]
fn a_claim_that_somebody_has_grown_keeps_its_size_until_a_larger_one_is_asked_for() {
    let bench = bench("applies");
    let space = &bench.space;
    provide_storage(space, 1, true);
    let mut wanted = claim("data", &space.name, "1Gi");
    bench.ask_for(&[&wanted], "");
    space.wait_ready("task/a");
    let size = || space.get("pvc/data")["spec"]["resources"]["requests"]["storage"].clone();

    let writes = bench.account.settled_writes();
    let grown = json!({"spec": {"resources": {"requests": {"storage": "2Gi"}}}});
    let grow = || space.patch("pvc/data", grown.clone());
    assert_eq!(bench.account.writes_after(grow), writes);
    wanted["metadata"]["labels"] = json!({"team": "red"});
    assert_eq!(bench.settle_on(&[&wanted], "")["status"], "True");
    assert_eq!(size(), "2Gi");

    bench.settle_on(&[&claim("data", &space.name, "3Gi")], "");
    assert_eq!(size(), "3Gi");
}

fn account_with(pull_secrets: &[&str]) -> Value {
    let secrets = Vec::from_iter(pull_secrets.iter().map(|name| json!({"name": name})));
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "runner"}, "imagePullSecrets": secrets})
}

const PULL_SECRET_WAS_RESET: &str = "Warning FieldReset: ServiceAccount runner: reset .imagePullSecrets, \
    which field manager \"registry\" had set";

fn add_a_pull_secret(space: &Space) {
    let added = account_with(&["ours", "theirs"]);
    space.patch("serviceaccount/runner --field-manager=registry", added);
}

#[test]
fn an_entry_that_is_removed_from_an_atomic_list_is_named_in_an_event() {
    let bench = bench("applies");
    let space = &bench.space;
    bench.settle_on(&[&account_with(&["ours"])], "");
    bench.account.writes_after(|| add_a_pull_secret(space));
    assert_eq!(
        space.get("serviceaccount/runner")["imagePullSecrets"],
        json!([{"name": "ours"}])
    );
    assert_has(space.events("a").concat(), &[PULL_SECRET_WAS_RESET]);
}

#[test]
fn an_entry_that_goes_with_a_change_of_the_authors_is_named_too() {
    let mut bench = bench("applies");
    bench.settle_on(&[&account_with(&["ours"])], "");
    bench.kill();
    add_a_pull_secret(&bench.space);
    bench.ask_for(&[&account_with(&["ours", "new"])], "");
    bench.restart();
    bench.space.wait_ready("task/a");
    assert_has(bench.space.events("a").concat(), &[PULL_SECRET_WAS_RESET]);
}

#[test]
fn a_child_with_one_variable_twice_is_stalled_and_not_retried() {
    let bench = bench("applies");
    let sound = workload("Deployment", "w", 0);
    let mut faulty = sound.clone();
    faulty["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "MODE", "value": "a"}, {"name": "MODE", "value": "b"}]);
    // The first round creates the child, and the second updates it.
    for _ in 0..2 {
        bench.ask_for(&[&faulty], "");
        let cause = "duplicate entries for key [name=\"MODE\"]";
        let task = bench.space.wait_reason("task/a", "Invalid", cause);
        assert_eq!(condition(&task, "Stalled")["status"], "True");
        bench.account.settled_writes();
        bench.settle_on(&[&sound], "");
    }
}

#[test]
fn a_child_that_is_applied_twice_with_different_content_is_stalled() {
    let bench = bench("applies");
    let (one, other) = (config_map("m", "one"), config_map("m", "other"));
    assert_eq!(bench.settle_on(&[&one, &one], "")["status"], "True");
    bench.ask_for(&[&one, &other], "");
    let task = bench
        .space
        .wait_reason("task/a", "AppliedTwice", "ConfigMap m");
    assert_eq!(condition(&task, "Stalled")["status"], "True");
    assert_eq!(bench.writes_to("configmaps"), ["patch configmaps m 201"]);
}
