//! What cannot be made again is not pruned, and somebody is told that it is unused.

use serde_json::{Value, json};

use crate::{
    start,
    support::{operators::*, workshop::uid, *},
};

/// It has no pod, and so is ready at once.
fn set_that_deletes_its_claims() -> Value {
    let labels = json!({"app": "db"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "db", "image": "db"}]}});
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    json!({"kind": "StatefulSet", "metadata": {"name": "db"}, "spec": {
        "replicas": 0,
        "selector": {"matchLabels": labels},
        "template": pod,
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
    }})
}

fn run_script(space: &Space, script: &[&str]) {
    space.apply(&trial("t", script));
    space.wait_ready("trial/t");
}

#[test]
fn an_early_ok_keeps_a_generated_password_and_a_set_that_would_take_its_claims() {
    let (space, _account, _operator) = start(&LAB, "");
    let script = [
        "password-once password",
        &apply(&set_that_deletes_its_claims()),
    ];
    let uids = || ["secret/password", "statefulset/db"].map(|child| uid(&space.get(child)));
    run_script(&space, &script);
    let first = uids();
    run_script(&space, &[]);
    run_script(&space, &script);
    assert_eq!(uids(), first);
}

#[test]
fn a_kept_child_shows_in_an_event_and_in_doctor_until_it_is_used_again() {
    let (space, _account, _operator) = start(&LAB, "");
    let nowhere = Project::empty("no-project").on(&space.kubectl);
    let doctor = || nowhere.opgen(&format!("doctor trial/t -n {}", space.name));
    run_script(&space, &["password-once password"]);
    run_script(&space, &[]);
    assert_has(
        space.events("t").concat(),
        &["Warning Kept: kept Secret password"],
    );
    doctor().failed(&["Secret password", "no longer asks for"]);
    run_script(&space, &["password-once password"]);
    doctor().ok();
}

#[test]
fn an_applied_secret_is_pruned_at_once() {
    let (space, _account, _operator) = start(&LAB, "");
    run_script(&space, &[&apply(&login("hunter22"))]);
    run_script(&space, &[]);
    assert_eq!(space.names("secrets"), [""; 0]);
}

#[test]
fn a_secret_of_an_earlier_release_is_kept_until_a_reconcile_shows_how_it_is_made() {
    let (space, account, operator) = start(&LAB, "");
    let applied = apply(&login("hunter22"));
    run_script(&space, &["password-once password", &applied]);
    drop(operator);
    space.run("annotate secrets password login opgen/created-once-");
    space.apply(&trial("t", &[]));
    let _operator = account.run("");
    space.wait_ready("trial/t");
    assert_eq!(space.names("secrets"), ["login", "password"]);

    run_script(&space, &["password-once password", &applied]);
    run_script(&space, &[]);
    assert_eq!(space.names("secrets"), ["password"]);
}

#[test]
fn a_child_that_is_both_created_once_and_applied_settles_and_is_kept() {
    let (space, account, _operator) = start(&LAB, "");
    let applied = apply(&login("hunter22"));
    for script in [
        ["password-once login", &applied],
        [&applied, "password-once login"],
    ] {
        run_script(&space, &script);
        let writes = account.settled_writes();
        let poke = format!("annotate --overwrite trial/t at={}", writes.len());
        assert_eq!(account.writes_after(|| space.run(&poke)), writes);
    }
    run_script(&space, &[]);
    assert_eq!(space.names("secrets"), ["login"]);
}

#[test]
fn a_child_whose_own_child_cannot_be_made_again_is_kept() {
    let (space, _account, _operator) = start(&LAB, "");
    let keeper = apply(&trial("keeper", &["password-once password"]));
    run_script(&space, &[&keeper, &apply(&trial("plain", &[]))]);
    run_script(&space, &[]);
    assert_eq!(space.names("trials"), ["keeper", "t"]);
}

#[test]
fn the_author_can_have_a_generated_password_pruned() {
    let space = crate::CLUSTER.new_space();
    let _operator =
        Account::new(&LAB, &space).launch_with(&space.name, "", &[("PRUNE_SECRETS", "yes")]);
    run_script(&space, &["password-once password"]);
    run_script(&space, &[]);
    assert_eq!(space.names("secrets"), [""; 0]);
}

#[test]
fn doctor_lists_the_unused_children_of_an_install() {
    let (space, _account, _operator) = start(&LAB, "");
    run_script(&space, &["password-once forsaken"]);
    run_script(&space, &[]);
    let mut doctor = LAB.project.command(env!("CARGO_BIN_EXE_opgen"));
    let outcome = Outcome::of(
        doctor
            .arg("doctor")
            .env("KUBECONFIG", space.kubectl.kubeconfig()),
    );
    outcome.failed(&[&format!("kubectl delete secret forsaken -n {}", space.name)]);
}
