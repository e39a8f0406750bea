use std::{collections::BTreeMap, thread::sleep, time::Duration};

use serde_json::{Value, json};

use crate::support::{operators::*, *};

fn databases(count: usize, component: &str) -> impl Iterator<Item = Value> {
    let spec = json!({"components": [{"name": component, "replicas": 0, "cpu": "0.5", "memory": "0.5Gi"}]});
    (0..count).map(move |n| custom("db", "Cluster", &format!("db-{n}"), spec.clone()))
}

fn is_ready(object: &Value) -> bool {
    condition(object, "Ready")["status"] == "True"
        && object["status"]["observedGeneration"] == object["metadata"]["generation"]
}

/// Waits until there are `count` ready clusters, each with just `component` and its StatefulSet.
fn wait_for_databases(space: &Space, count: usize, component: &str) {
    let faults = || {
        let [clusters, components, sets] =
            ["clusters", "components", "statefulsets"].map(|it| space.list(it));
        let mut faults = Vec::new();
        for (owners, children) in [(&clusters, &components), (&components, &sets)] {
            let mut uids: Vec<_> = owners
                .iter()
                .map(|it| it["metadata"]["uid"].as_str())
                .collect();
            let mut wanted: Vec<_> = children
                .iter()
                .map(|it| it["metadata"]["ownerReferences"][0]["uid"].as_str())
                .collect();
            uids.sort();
            wanted.sort();
            if uids.len() != count || uids != wanted {
                faults.push(format!(
                    "{} owners and {} children do not pair up",
                    uids.len(),
                    wanted.len()
                ));
            }
            let unsettled = owners
                .iter()
                .filter(|it| !is_ready(it) || !it["metadata"]["deletionTimestamp"].is_null());
            faults.extend(unsettled.map(Value::to_string));
        }
        let stray = sets.iter().filter(|it| {
            !it["metadata"]["name"]
                .as_str()
                .unwrap()
                .ends_with(component)
        });
        faults.extend(stray.map(Value::to_string));
        faults
    };
    polling(seconds(1), seconds(240), faults, Vec::is_empty);
}

fn delete_all(space: &Space, plural: &str) {
    let path = format!("/apis/db.example.com/v1/namespaces/{}/{plural}", space.name);
    space.run(&format!("delete --raw {path}"));
}

#[test]
fn objects_deleted_and_recreated_in_a_race_leave_nothing_wrong() {
    let cluster = Cluster::start(&[&DATABASE.project]);
    let space = cluster.new_space();
    let operator = Account::new(&DATABASE, &space).run("");
    for (round, component) in ["a", "a", "b", "a"].into_iter().enumerate() {
        // Each name is taken again as soon as its finalizer lets go.
        let create_missing = || {
            let live = space.list("clusters");
            let taken = |it: &Value| {
                live.iter()
                    .any(|old| old["metadata"]["name"] == it["metadata"]["name"])
            };
            let missing: Vec<Value> = databases(200, component).filter(|it| !taken(it)).collect();
            if !missing.is_empty() {
                space.create_all(missing);
            }
            live.iter()
                .filter(|it| !it["metadata"]["deletionTimestamp"].is_null())
                .count()
        };
        within(seconds(240), create_missing, |deleting| *deleting == 0);
        if round < 3 {
            delete_all(&space, "clusters");
        }
    }
    wait_for_databases(&space, 200, "a");
    delete_all(&space, "clusters");
    wait_for_databases(&space, 0, "a");
    assert_lacks(operator.log(), &["ERROR"]);
}

#[test]
fn twenty_kills_and_an_api_server_restart_still_converge() {
    let mut cluster = Cluster::start(&[&DATABASE.project]);
    let space = cluster.new_space();
    let account = Account::new(&DATABASE, &space);
    let mut random = fastrand::Rng::with_seed(7);
    let set_all = |component: &str| {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(databases(100, component))});
        space.apply(&list);
    };
    for kill in 0..20 {
        if kill % 5 == 0 {
            set_all(&format!("v{kill}"));
        }
        let before = account.writes().len();
        let operator = account.launch(&space.name, "");
        until(|| account.writes().len(), |now| *now > before);
        // The input: each kill lands at another point of the work.
        sleep(Duration::from_millis(random.u64(..100)));
        operator.signal("KILL");
    }
    let mut operator = account.run("");
    wait_for_databases(&space, 100, "v15");

    set_all("last");
    cluster
        .control_plane
        .as_mut()
        .unwrap()
        .restart_api_server()
        .unwrap();
    wait_for_databases(&space, 100, "last");
    assert!(operator.process.exit_status().is_none());
    operator.wait_until_ready();
}

#[test]
fn a_thousand_objects_cost_few_writes_and_none_on_restart() {
    let cluster = Cluster::start(&[&MYAPP.project]);
    let space = cluster.new_space();
    let account = Account::new(&MYAPP, &space);
    space.create_all((0..1000).map(|n| myapp(&format!("app{n}"), json!({"replicas": 0}))));
    let operator = account.run("");
    let ready = || {
        space
            .run("get myapps --no-headers")
            .matches("Stopped")
            .count()
    };
    polling(seconds(3), seconds(400), ready, |count| *count == 1000);

    let writes = account.settled_writes();
    let mut counts: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for write in writes.iter().filter(|it| !it.contains("events")) {
        let words: Vec<&str> = write.split(' ').collect();
        *counts.entry((words[1], words[2])).or_default() += 1;
    }
    assert_eq!(counts.len(), 3000);
    for ((resource, name), count) in counts {
        assert!(
            count <= if resource == "myapps/status" { 3 } else { 1 },
            "{count} to {resource} {name}"
        );
    }
    let events = space.list("events --field-selector involvedObject.kind=MyApp");
    let about: std::collections::BTreeSet<_> = events
        .iter()
        .map(|it| it["involvedObject"]["name"].as_str())
        .collect();
    assert_eq!(about.len(), events.len());
    println!("{} writes, of which {} Events", writes.len(), events.len());

    drop(operator);
    let operator = account.run("");
    until(
        || operator.metric("controller_runtime_reconcile_total"),
        |it| *it >= 1000.0,
    );
    assert_eq!(account.settled_writes().len(), writes.len());
}
