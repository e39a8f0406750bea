use serde_json::{Value, json};

use crate::{
    CLUSTER, start,
    support::{local::Program, operators::*, *},
};

fn pod_template() -> Value {
    json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}})
}

fn workload(kind: &str, replicas: u32) -> Value {
    let mut spec = json!({"selector": {"matchLabels": {"a": "b"}}, "template": pod_template()});
    if kind != "DaemonSet" {
        spec["replicas"] = replicas.into();
    }
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "child"}, "spec": spec})
}

/// Plays the kubelet's part, as this control plane has none.
pub fn run_pods(space: &Space, selector: &str, count: usize) {
    let pods = until(
        || space.names(&format!("pods -l {selector}")),
        |it| it.len() == count,
    );
    let ready =
        json!({"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"});
    for pod in pods {
        space.set_status(
            &format!("pod/{pod}"),
            json!({"phase": "Running", "conditions": [ready]}),
        );
    }
}

#[test]
fn myapp_is_running_only_while_its_pods_are() {
    let (space, _account, _operator) = start(&MYAPP, "");
    let mut bare = myapp("web", json!({}));
    bare.as_object_mut().unwrap().remove("spec");
    space.apply(&bare);
    let waiting = space.wait_reason(
        "myapp/web",
        "ChildNotReady",
        "Deployment web-deployment: 0 of 2 pods",
    );
    assert_eq!(waiting["status"]["status"], "Pending");
    assert_eq!(condition(&waiting, "Reconciling")["status"], "True");

    run_pods(&space, "app=web", 2);
    space.run("wait myapp/web --for=condition=Ready --timeout=60s");
    let status = &space.get("myapp/web")["status"];
    let url = format!("web-service.{}.svc.cluster.local:80", space.name);
    assert_eq!(
        [&status["status"], &status["serviceURL"]],
        ["Running", &url]
    );
    assert_eq!(
        [&status["availableReplicas"], &status["observedGeneration"]],
        [2, 1]
    );
    assert_eq!(items(&status["conditions"]).len(), 1);
    assert_has(
        space.run("get myapp"),
        &["STATUS", "Running", "AVAILABLE", &url],
    );

    space.patch("myapp/web", json!({"spec": {"port": 81}}));
    let rolling = space.wait_reason(
        "myapp/web",
        "ChildNotReady",
        "old pods are still being replaced",
    );
    assert_eq!(rolling["status"]["status"], "Pending");
    space.run("scale myapp/web --replicas=0");
    assert_eq!(space.wait_ready("myapp/web")["status"]["status"], "Stopped");

    let too_many = myapp("huge", json!({"replicas": 5_000_000_000u64})).to_string();
    assert_has(
        space.attempt("create -f -", &too_many).unwrap_err(),
        &["2147483647"],
    );
}

#[test]
fn helm_waits_for_ready_and_times_out_without_an_operator() {
    let space = CLUSTER.new_space();
    let chart = Project::empty("waiter").on(&space.kubectl);
    chart.write(
        "Chart.yaml",
        "apiVersion: v2\nname: waiter\nversion: 0.1.0\n",
    );
    chart.write(
        "templates/app.yaml",
        &myapp("web", json!({"replicas": 0})).to_string(),
    );
    let install = format!(
        "upgrade --install waiter . -n {} --wait --timeout",
        space.name
    );
    chart
        .helm(Program::Helm4, &format!("{install} 4s"))
        .failed(&["not ready"]);
    assert_eq!(
        space.get("myapp/web")["status"],
        json!({"observedGeneration": -1})
    );

    let _operator = Account::new(&MYAPP, &space).run("");
    chart.helm(Program::Helm4, &format!("{install} 60s")).ok();
}

#[test]
fn each_built_in_kind_of_child_is_waited_for() {
    let (space, _account, _operator) = start(&LAB, "");
    let waits = |child: &Value, text: &str| {
        space.apply(&trial("t", &[&apply(child)]));
        space.wait_reason("trial/t", "ChildNotReady", text);
    };
    let named = |kind: &str, spec: Value| json!({"kind": kind, "metadata": {"name": "child"}, "spec": spec});

    waits(
        &workload("StatefulSet", 1),
        "StatefulSet child: 0 of 1 pods",
    );
    run_pods(&space, "a=b", 1);
    space.wait_ready("trial/t");

    waits(
        &named(
            "Service",
            json!({"type": "LoadBalancer", "ports": [{"port": 80}]}),
        ),
        "no address",
    );
    space.set_status(
        "service/child",
        json!({"loadBalancer": {"ingress": [{"hostname": "example.com"}]}}),
    );
    space.wait_ready("trial/t");

    let storage =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let mut claim = named("PersistentVolumeClaim", storage.clone());
    claim["spec"]["storageClassName"] = space.name.clone().into();
    waits(&claim, "not bound");
    space.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": space.name}, "spec": {
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/none"},
        "storageClassName": space.name, "claimRef": {"namespace": space.name, "name": "child"},
    }}));
    space.wait_ready("trial/t");

    let mut job = named(
        "Job",
        json!({"backoffLimit": 0, "template": pod_template()}),
    );
    job["spec"]["template"]["spec"]["restartPolicy"] = "Never".into();
    for (name, phase) in [("good", "Succeeded"), ("bad", "Failed")] {
        job["metadata"]["name"] = name.into();
        waits(&job, &format!("Job {name}: it has not completed"));
        let pod = until(
            || space.names(&format!("pods -l job-name={name}")),
            |it| it.len() == 1,
        );
        space.set_status(&format!("pod/{}", pod[0]), json!({"phase": phase}));
        if name == "good" {
            space.wait_ready("trial/t");
        }
    }
    let failed = space.wait_reason(
        "trial/t",
        "ChildFailed",
        "Job bad: Job has reached the specified backoff",
    );
    assert_eq!(condition(&failed, "Stalled")["status"], "True");

    space.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": space.name}}));
    let mut daemons = workload("DaemonSet", 0);
    daemons["spec"]["template"]["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    waits(&daemons, "DaemonSet child: 0 of 1 pods");
    run_pods(&space, "a=b", 1);
    space.wait_ready("trial/t");

    waits(
        &config_map("gate", "closed"),
        "ConfigMap gate: its gate is closed",
    );
}

#[test]
fn a_parent_names_the_child_that_never_reported() {
    let space = CLUSTER.new_space();
    // Stands in for a broken controller: one Component's status can never be written.
    space.refuse(
        "components/status",
        "UPDATE",
        "object.metadata.name == 'shop-proxy'",
        "no",
    );
    let account = Account::new(&DATABASE, &space);
    let _operator = account.run("");
    space.pipe(
        "apply -f -",
        &DATABASE.project.read("config/samples/db_v1_cluster.yaml"),
    );

    let text = "waiting for a prerequisite; Component shop-etcd: waiting for StatefulSet shop-etcd: 0 of 3 pods";
    space.wait_reason("cluster/shop", "ChildNotReady", text);
    assert_eq!(space.names("components"), ["shop-etcd"]);
    for (name, count) in [
        ("etcd", 3),
        ("mysql", 3),
        ("proxy", 1),
        ("proxy-controller", 1),
    ] {
        run_pods(&space, &format!("component=shop-{name}"), count);
    }
    let text = "waiting for Component shop-proxy: it has never reported a status";
    let stuck = space.wait("cluster/shop", |it| {
        condition(it, "Ready")["message"] == text
    });
    assert_eq!(stuck["status"]["phase"], "Creating");
    until(
        || space.events("shop"),
        |all| all.iter().any(|it| it.ends_with(text)),
    );
    assert_has(
        space.events("shop-proxy").concat(),
        &["Warning", "cannot write the status"],
    );

    let nowhere = Project::empty("no-project").on(&space.kubectl);
    let doctor = || nowhere.opgen(&format!("doctor cluster/shop -n {}", space.name));
    let tree = doctor().failed(&[
        "Component shop-proxy  not ready: it has never reported a status  <- blocks",
        "Pod shop-proxy-0  ready",
        "cannot write the status",
    ]);
    assert_eq!(
        tree.stdout.matches("<- blocks").count(),
        1,
        "{}",
        tree.stdout
    );

    space.run(&format!(
        "delete validatingadmissionpolicybinding {}",
        space.name
    ));
    assert_eq!(
        space.wait_ready("cluster/shop")["status"]["phase"],
        "Running"
    );
    let writes = account.settled_writes();
    assert_eq!(
        writes
            .iter()
            .filter(|it| it.contains("statefulsets"))
            .count(),
        4,
        "{writes:#?}"
    );
}

#[test]
fn conditions_of_the_author_and_of_other_writers_live_side_by_side() {
    let (space, account, _operator) = start(&LAB, "");
    space.apply(&trial(
        "t",
        &["condition nightly", "ratio 1.0", "event hello"],
    ));
    let since = condition(&space.wait_ready("trial/t"), "Backed")["lastTransitionTime"].clone();
    let audited = json!({"type": "Audited", "status": "True", "reason": "R", "message": "", "lastTransitionTime": since});
    let mut theirs = trial("t", &[]);
    theirs["status"] = json!({"conditions": [audited]});
    let writes = account.settled_writes();
    let audit = "apply --server-side --subresource=status --field-manager=auditor -f -";
    assert_eq!(
        account.writes_after(|| space.pipe(audit, &theirs.to_string())),
        writes
    );

    space.apply(&trial("t", &["condition weekly", "event hello"]));
    let object = space.wait_ready("trial/t");
    assert_eq!(condition(&object, "Audited"), &audited);
    let backed = condition(&object, "Backed");
    assert_eq!(
        (&backed["message"], &backed["lastTransitionTime"]),
        (&json!("weekly"), &since)
    );
    assert!(object["status"]["ratio"].is_null());
    assert_eq!(space.events("t"), ["Normal Noted: hello"]);
}

#[test]
fn only_the_status_that_a_kind_has_and_that_is_ours_is_written() {
    let (space, account, operator) = start(&LAB, "");
    for (name, broken) in [("whole", false), ("broken", true)] {
        let metadata = json!({"name": name});
        space.apply(&json!({"apiVersion": "lab.example.com/v1", "kind": "Bare", "metadata": metadata, "broken": broken}));
    }
    space.wait_for("configmap/whole");
    until(
        || space.events("broken"),
        |it| *it == ["Warning TerminalError: this one is broken"],
    );

    space.apply(&custom("lab", "Gadget", "g", json!({})));
    space.wait("gadget/g", |it| it["status"] == json!({"phase": "Made"}));

    space.apply(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "c"}, "spec": {
        "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}},
    }}));
    operator.wait_for_log("saw a claim");
    space.run("create quota q --hard=example.com/things=9");
    space.wait("quota/q", |it| {
        it["status"]["used"]["example.com/things"] == "7"
    });

    assert_lacks(
        account.settled_writes().concat(),
        &["bares", "persistentvolumeclaims"],
    );
    assert_lacks(operator.log(), &["cannot"]);
}

#[test]
fn a_lasting_wait_gets_its_event_without_a_reconcile_and_still_hears_changes() {
    let (space, _account, operator) = start(&LAB, "");
    space.apply(&trial("t", &["watch flag", "wait the flag"]));
    until(
        || space.events("t"),
        |it| *it == ["Normal Waiting: waiting for the flag"],
    );
    assert_eq!(
        operator.metric("controller_runtime_reconcile_total{controller=\"trial\""),
        1.0
    );

    space.apply(&config_map("flag", "raised"));
    space.wait("trial/t", |it| it["status"]["seen"] == "raised");
}

#[test]
fn an_event_that_the_server_sits_on_does_not_hold_its_object_up() {
    let (space, _account, operator) = start(&LAB, "--reconcile-timeout=2");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    space.apply(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": space.name},
        "webhooks": [{
            "name": "silent.example.com",
            "clientConfig": {"url": format!("https://{}", silent.local_addr().unwrap())},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["events"], "operations": ["CREATE"]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }],
    }));
    space.apply(&trial("t", &["watch flag", "wait the flag"]));
    operator.wait_for_log("cannot publish an Event: the API server does not answer");

    space.apply(&config_map("flag", "raised"));
    space.wait("trial/t", |it| it["status"]["seen"] == "raised");
}
