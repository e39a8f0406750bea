//! Each operator and install holds an object with a finalizer of its own, and lets go of its former ones.

use serde_json::{Value, json};

use crate::{
    CLUSTER,
    support::{operators::*, *},
};

const SHARED_ON_INGRESSES: &str = "ingresses.networking.k8s.io/cleanup";
const SHARED_ON_ROSTERS: &str = "rosters.annex.example.com/cleanup";

fn launch(account: &Account, flags: &str, variables: &[(&str, &str)]) -> Running {
    let operator = account.launch_with(&account.space.name, flags, variables);
    operator.wait_until_ready();
    operator
}

fn ingress_operator(account: &Account, name: &str) -> Running {
    launch(
        account,
        "",
        &[
            ("CONTROLLER", "ingresses"),
            ("OPERATOR", name),
            ("HELD_BY", name),
        ],
    )
}

/// An install for the Rosters of one class, with a Lease of that name.
fn install(account: &Account, class: &str) -> Running {
    let namespace = &account.space.name;
    account.grant(Some(namespace), &["role", "leader_election"], |_| true);
    let flags = format!(
        "--leader-elect --leader-election-namespace={namespace} --leader-election-id={class}"
    );
    let variables = [
        ("CONTROLLER", "divided"),
        ("CLASS", class),
        ("HELD_BY", class),
        ("OPGEN_TIMER_SPEED", "2"),
    ];
    launch(account, &flags, &variables)
}

fn ingress() -> Value {
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "door"}, "spec": {"defaultBackend": backend}})
}

/// As release 0.2.0 of the operator `manager` stored it.
fn add_finalizer(space: &Space, object: &str, manager: &str, finalizer: &str) {
    let patch = json!({"metadata": {"finalizers": [finalizer]}});
    space.patch(&format!("{object} --field-manager={manager}"), patch);
}

fn wait_for_finalizers(space: &Space, object: &str, expected: &[&str]) {
    space.wait(object, |found| {
        let mut held = Vec::from_iter(
            items(&found["metadata"]["finalizers"])
                .iter()
                .filter_map(Value::as_str),
        );
        held.sort_unstable();
        held == expected
    });
}

#[test]
fn two_operators_with_a_cleanup_on_one_kind_each_hold_the_object() {
    let space = CLUSTER.new_space();
    let account = Account::new(&ANNEX, &space);
    let [_quick, slow] = ["quick", "slow"].map(|name| ingress_operator(&account, name));
    space.apply(&ingress());
    wait_for_finalizers(
        &space,
        "ingress/door",
        &["cleanup.opgen/quick", "cleanup.opgen/slow"],
    );
    space.run("annotate ingress/door slow=yes");
    space.run("delete ingress/door --wait=false");
    wait_for_finalizers(&space, "ingress/door", &["cleanup.opgen/slow"]);
    space.run("annotate ingress/door slow-");
    space.wait_gone("ingress/door");
    assert_has(slow.log(), &["cleaning up door"]);
}

#[test]
fn the_shared_finalizer_of_an_earlier_release_is_exchanged_for_a_distinct_one() {
    let space = CLUSTER.new_space();
    space.apply(&ingress());
    add_finalizer(&space, "ingress/door", "ours", SHARED_ON_INGRESSES);
    let _operator = ingress_operator(&Account::new(&ANNEX, &space), "ours");
    wait_for_finalizers(&space, "ingress/door", &["cleanup.opgen/ours"]);
}

#[test]
fn an_object_that_was_deleted_before_the_upgrade_is_cleaned_up_and_released() {
    let space = CLUSTER.new_space();
    space.apply(&ingress());
    add_finalizer(&space, "ingress/door", "ours", SHARED_ON_INGRESSES);
    space.run("delete ingress/door --wait=false");
    let operator = ingress_operator(&Account::new(&ANNEX, &space), "ours");
    space.wait_gone("ingress/door");
    assert_has(operator.log(), &["cleaning up door"]);
}

#[test]
fn the_shared_finalizer_that_another_operator_added_is_not_released() {
    let space = CLUSTER.new_space();
    space.apply(&ingress());
    add_finalizer(&space, "ingress/door", "theirs", SHARED_ON_INGRESSES);
    let account = Account::new(&ANNEX, &space);
    let _operator = ingress_operator(&account, "ours");
    wait_for_finalizers(
        &space,
        "ingress/door",
        &["cleanup.opgen/ours", SHARED_ON_INGRESSES],
    );
    account.writes_after(|| space.run("delete ingress/door --wait=false"));
    wait_for_finalizers(&space, "ingress/door", &[SHARED_ON_INGRESSES]);
}

#[test]
fn installs_that_only_divides_each_clean_up_their_own_also_after_a_reinstall() {
    let space = CLUSTER.new_space();
    let [east, west] = [(); 2].map(|()| Account::powerless(&ANNEX, &space));
    let (first_east, west_install) = (install(&east, "east"), install(&west, "west"));
    space.apply(&roster("r", json!({"action": "east"})));
    space.wait_ready("roster/r");
    drop(first_east);
    space.run("delete lease east");
    west.writes_after(|| space.run("delete roster/r --wait=false"));
    assert_lacks(west_install.log(), &["cleaning up"]);

    let second_east = install(&east, "east");
    space.wait_gone("roster/r");
    assert_has(second_east.log(), &["cleaning up r"]);
}

#[test]
fn the_shared_finalizer_of_an_object_that_is_no_installs_is_still_honoured() {
    let space = CLUSTER.new_space();
    space.apply(&roster("r", json!({"action": "former"})));
    add_finalizer(&space, "roster/r", "annex-operator", SHARED_ON_ROSTERS);
    let operator = install(&Account::powerless(&ANNEX, &space), "east");
    space.run("delete roster/r --wait=false");
    space.wait_gone("roster/r");
    assert_has(operator.log(), &["cleaning up r"]);
}

/// Runs `controller` on a Roster that lives on and one that is then deleted, and follows it with a release
/// that has neither a cleanup nor `Manages`.
fn release_without(controller: &str) -> (Space, Running) {
    let space = CLUSTER.new_space();
    let account = Account::new(&ANNEX, &space);
    let earlier = launch(&account, "", &[("CONTROLLER", controller)]);
    for name in ["deleted", "living"] {
        space.apply(&roster(name, json!({})));
        space.wait_ready(&format!("roster/{name}"));
    }
    drop(earlier);
    space.run("delete roster/deleted --wait=false");
    let later = launch(&account, "", &[("CONTROLLER", "idle")]);
    (space, later)
}

#[test]
fn a_release_with_no_cleanup_lets_old_objects_go() {
    for controller in ["cleans", "cleans-by-name"] {
        let (space, _operator) = release_without(controller);
        space.wait_gone("roster/deleted");
        wait_for_finalizers(&space, "roster/living", &[]);
    }
}

#[test]
fn the_children_of_a_manages_that_was_removed_are_pruned_or_go_with_their_owner() {
    let (space, _operator) = release_without("manages");
    space.wait_gone("roster/deleted");
    until(|| space.names("configmaps"), Vec::is_empty);
    // The release that knew whether to retain the passwords has gone, so they are kept.
    until(
        || space.names("secrets -l opgen/unused"),
        |names| *names == ["deleted", "living"],
    );
    wait_for_finalizers(&space, "roster/living", &[]);
}
