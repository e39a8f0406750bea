//! Fields of a child that this operator did not set: a former writer's, and the server's defaults.

use serde_json::{Value, json};

use crate::{
    CLUSTER, start,
    support::{
        local::faults::{Fault, Traffic, Verb},
        operators::*,
        *,
    },
};

fn workload(kind: &str, variables: &[&str]) -> Value {
    let env = Vec::from_iter(variables.iter().map(|it| json!({"name": it, "value": "1"})));
    let pod = json!({"containers": [{"name": "c", "image": "i", "env": env}]});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "w"}, "spec": {
        "selector": {"matchLabels": {"a": "b"}},
        "template": {"metadata": {"labels": {"a": "b"}}, "spec": pod},
    }})
}

fn variables(workload: &Value) -> Vec<&Value> {
    let env = &workload["spec"]["template"]["spec"]["containers"][0]["env"];
    items(env).iter().map(|it| &it["name"]).collect()
}

/// Creates `child` as another operator would have, for the object `owner`.
fn create_for(space: &Space, owner: &str, manager: &str, mut child: Value) {
    let owner = space.get(owner);
    child["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": true,
        "blockOwnerDeletion": true,
    }]);
    space.pipe(
        &format!("create --field-manager={manager} -f -"),
        &child.to_string(),
    );
}

fn wait_applied(space: &Space) {
    space.wait_reason("trial/t", "ChildNotReady", "");
}

#[test]
fn a_former_writers_field_goes_and_a_third_partys_stays() {
    for former in ["operator", "restore", "untracked"] {
        let space = CLUSTER.new_space();
        space.apply(&trial("t", &[&apply(&workload("Deployment", &["KEPT"]))]));
        let mut old = workload("Deployment", &["KEPT", "DEBUG"]);
        old["spec"]["replicas"] = 3.into();
        if former == "restore" {
            old["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "lab-operator"});
            old["metadata"]["annotations"] = json!({"opgen/applied-hash": "of the backup"});
            space.pipe(
                "create --field-manager=velero-server -f -",
                &old.to_string(),
            );
        } else {
            create_for(&space, "trial/t", "manager", old);
        }
        let mut expected = vec!["KEPT"];
        if former == "untracked" {
            space.patch("deployment/w", json!({"metadata": {"managedFields": [{}]}}));
        } else {
            space.run("set env deployment/w MESH=1 --field-manager=mesh");
            expected.push("MESH");
        }
        let before = space.get("deployment/w");

        let account = Account::new(&LAB, &space);
        let _operator = account.run("");
        wait_applied(&space);
        let after = space.get("deployment/w");
        assert_eq!(variables(&after), expected, "{former}");
        assert_eq!(after["spec"]["replicas"], 3, "{former}");
        assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);

        // From here on it is like any other child.
        let to_it = || {
            account
                .writes()
                .iter()
                .filter(|it| it.contains("deployments w 200"))
                .count()
        };
        let earlier = to_it();
        space.apply(&trial("t", &[&apply(&workload("Deployment", &[]))]));
        wait_applied(&space);
        assert_eq!(variables(&space.get("deployment/w")), expected[1..]);
        assert_eq!(to_it(), earlier + 1, "{former}");
    }
}

#[test]
fn a_child_that_was_adopted_without_its_fields_keeps_them_until_it_next_changes() {
    let (space, account, operator) = start(&LAB, "");
    let mut wanted = workload("Deployment", &["KEPT"]);
    space.apply(&trial("t", &[&apply(&wanted)]));
    wait_applied(&space);
    drop(operator);
    // As release 0.1.0 left it: the former writer shares the owner reference.
    let mut former = workload("Deployment", &["KEPT", "DEBUG"]);
    let owners = space.get("deployment/w")["metadata"]["ownerReferences"].clone();
    former["metadata"]["ownerReferences"] = owners;
    space.pipe(
        "apply --server-side --field-manager=manager -f -",
        &former.to_string(),
    );

    let _operator = account.run("");
    space.run("set image deployment/w c=drifted");
    let image = "/spec/template/spec/containers/0/image";
    let repaired = space.wait("deployment/w", |it| it.pointer(image).unwrap() == "i");
    assert_eq!(variables(&repaired), ["KEPT", "DEBUG"]);

    wanted["spec"]["minReadySeconds"] = 1.into();
    space.apply(&trial("t", &[&apply(&wanted)]));
    wait_applied(&space);
    assert_eq!(variables(&space.get("deployment/w")), ["KEPT"]);
}

#[test]
fn adoption_drops_nothing_immutable_assigned_or_generated() {
    let space = CLUSTER.new_space();
    let named = |kind, spec| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "w"}, "spec": spec});
    let set = workload("StatefulSet", &[]);
    let service = named(
        "Service",
        json!({"type": "NodePort", "ports": [{"port": 80}]}),
    );
    let storage = json!({"requests": {"storage": "1Gi"}});
    let claim = named(
        "PersistentVolumeClaim",
        json!({"accessModes": ["ReadWriteOnce"], "resources": storage}),
    );
    let map = config_map("w", "v");
    let steps = [&set, &service, &claim, &map].map(apply);
    let steps = Vec::from_iter(steps.iter().map(String::as_str).chain(["password-once w"]));
    space.apply(&trial("t", &steps));

    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "w"}});
    let mut set = workload("StatefulSet", &["DEBUG"]);
    set["spec"]["serviceName"] = "w".into();
    for (mut old, more) in [
        (set, json!({"spec": {"podManagementPolicy": "Parallel"}})),
        (
            service,
            json!({"spec": {"ipFamilyPolicy": "PreferDualStack"}}),
        ),
        (
            claim,
            json!({"spec": {"storageClassName": "fast", "volumeName": "pv"}}),
        ),
        (map, json!({"immutable": true, "data": {"more": "v"}})),
        (secret, json!({"stringData": {"key": "generated"}})),
    ] {
        json_patch::merge(&mut old, &more);
        create_for(&space, "trial/t", "manager", old);
    }
    let content = || {
        let all = space.list("service/w pvc/w configmap/w secret/w");
        Vec::from_iter(
            all.iter()
                .map(|it| json!([it["spec"], it["data"], it["immutable"]])),
        )
    };
    let before = content();

    let _operator = Account::new(&LAB, &space).run("");
    wait_applied(&space);
    assert_eq!(content(), before);
    let set = space.get("statefulset/w");
    assert_eq!(
        [
            &set["spec"]["serviceName"],
            &set["spec"]["podManagementPolicy"]
        ],
        ["w", "Parallel"]
    );
    assert_eq!(variables(&set), [""; 0]);
}

#[test]
fn a_takeover_that_is_cut_short_is_finished() {
    let space = CLUSTER.new_space();
    space.apply(&trial("t", &[&apply(&config_map("m", "v"))]));
    let mut old = config_map("m", "v");
    (old["immutable"], old["data"]["more"]) = (true.into(), "v".into());
    old["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "lab-operator"});
    create_for(&space, "trial/t", "manager", old);
    let writes = Traffic::of(&[Verb::Write]).to("configmaps");
    let (it, losing) = Behind::launch(&space, "", "1", |it| it.inject(Fault::LoseReply, writes));
    it.operator.wait_for_log("cannot apply ConfigMap m");
    drop(losing);
    space.wait_ready("trial/t");
    assert_eq!(space.get("configmap/m")["data"]["more"], "v");
}

#[test]
fn a_default_does_not_block_a_change_of_strategy_or_type() {
    let (space, _account, _operator) = start(&LAB, "");
    for (kind, field, other) in [
        ("Deployment", "strategy", "Recreate"),
        ("StatefulSet", "updateStrategy", "OnDelete"),
    ] {
        let plain = workload(kind, &[]);
        let mut changed = plain.clone();
        changed["spec"][field] = json!({"type": other});
        for (child, expected) in [
            (&plain, "RollingUpdate"),
            (&changed, other),
            (&plain, "RollingUpdate"),
        ] {
            space.apply(&trial("t", &[&apply(child)]));
            wait_applied(&space);
            assert_eq!(
                space.get(&format!("{kind}/w"))["spec"][field]["type"],
                expected
            );
        }
    }
    for spec in [
        json!({"ports": [{"port": 80}]}),
        json!({"type": "NodePort", "ports": [{"port": 80}]}),
        json!({"type": "ExternalName", "externalName": "example.com"}),
        json!({"type": "ClusterIP", "ports": [{"port": 80}]}),
    ] {
        let service = json!({"kind": "Service", "metadata": {"name": "w"}, "spec": spec});
        space.apply(&trial("t", &[&apply(&service)]));
        space.wait_ready("trial/t");
    }
}

#[test]
fn a_server_that_refuses_a_version_on_create_gets_the_child_and_loses_no_other() {
    let (space, account, _operator) = start(&LAB, "");
    // Stands in for an aggregated API server, such as Calico's.
    space.refuse(
        "configmaps",
        "CREATE",
        "has(object.metadata.resourceVersion) && object.metadata.resourceVersion != ''",
        "resourceVersion should not be set on objects to be created",
    );
    let mut probe = config_map("probe", "v");
    probe["metadata"]["resourceVersion"] = "1".into();
    let apply_probe = || {
        space.attempt(
            "apply --server-side --dry-run=server -f -",
            &probe.to_string(),
        )
    };
    until(|| apply_probe().is_err(), |is_refused| *is_refused);

    let mut both = config_map("m", "v");
    both["data"]["more"] = "v".into();
    space.apply(&trial("t", &[&apply(&both)]));
    space.wait_ready("trial/t");
    space.apply(&trial("t", &[&apply(&config_map("m", "v"))]));
    space.wait_ready("trial/t");
    assert_eq!(space.get("configmap/m")["data"], json!({"key": "v"}));
    let writes = account.settled_writes();
    assert_eq!(
        account.writes_after(|| space.run("annotate trial/t poke=1")),
        writes
    );

    space.create_all([config_map("theirs", "theirs")]);
    space.apply(&trial("t", &[&apply(&config_map("theirs", "ours"))]));
    space.wait_reason("trial/t", "NameConflict", "");
    assert_eq!(space.get("configmap/theirs")["data"]["key"], "theirs");
}
