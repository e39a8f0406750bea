//! An input that did not decode, did not answer or has changed is not taken for an absent one.

use serde_json::{Value, json};

use crate::{
    CLUSTER, start_annex,
    support::{
        local::{
            ScratchDir,
            faults::{Fault, FaultProxy, Traffic, Verb},
        },
        operators::*,
        workshop::uid,
        *,
    },
};

fn input(level: &str, names: &[&str]) -> Value {
    custom(
        "annex",
        "Entry",
        "input",
        json!({"level": level, "names": names}),
    )
}

fn make_child_x(space: &Space, spec: Value) -> String {
    space.apply(&input("Low", &["x"]));
    space.apply(&roster("r", spec));
    space.wait_ready("roster/r");
    uid(&space.wait_for("configmap/x"))
}

#[test]
fn the_child_of_an_object_that_does_not_decode_stays_and_the_status_names_the_field() {
    for (controller, action) in [("lists", ""), ("lists", "shrug"), ("follows", "")] {
        let space = CLUSTER.new_space();
        let _operator = start_annex(&space, controller);
        let child = make_child_x(&space, json!({"action": action}));
        space.apply(&input("Unheard", &["x"]));
        let roster = space.wait("roster/r", |roster| {
            condition(roster, "Ready")["status"] == "False"
        });
        assert_has(
            condition(&roster, "Ready")["message"].as_str().unwrap(),
            &["Entry", "/input", "spec.level", "Unheard", "ConfigMap x"],
        );
        space.apply(&input("High", &["x"]));
        space.wait_ready("roster/r");
        assert_eq!(uid(&space.get("configmap/x")), child);
    }
}

#[test]
fn a_read_that_fails_prunes_nothing_though_the_author_ignores_it() {
    let space = CLUSTER.new_space();
    let account = Account::new(&ANNEX, &space);
    let proxy = FaultProxy::start(&account.kubectl).unwrap();
    let variables = [("CONTROLLER", "follows")];
    let _operator = account.launch_as(proxy.account(), &space.name, "", &variables);
    make_child_x(&space, json!({}));
    let _failing = proxy.inject(Fault::Status(500), Traffic::of(&[Verb::Get]).to("entries"));
    space.apply(&roster("r", json!({"action": "again"})));
    space.wait_reason("roster/r", "ReconcileError", "cannot read Entry");
    assert_eq!(space.names("configmaps"), ["x"]);
}

#[test]
fn a_child_stays_if_its_input_asks_for_it_again_during_the_third_overtaken_reconcile() {
    for controller in ["lists", "follows"] {
        let (space, scratch) = (CLUSTER.new_space(), ScratchDir::new().unwrap());
        let (account, operator) = start_annex(&space, controller);
        make_child_x(&space, json!({}));
        let gate = scratch.path().join("gate");
        let arrive = |times| {
            until(
                || operator.log().matches("at the gate").count(),
                |count| *count >= times,
            )
        };
        let change_and_pass = |names| {
            space.apply(&input("Low", names));
            std::fs::write(&gate, "").unwrap();
        };
        space.apply(&roster("r", json!({"gate": gate})));
        for (arrival, names) in [
            &["a"][..],
            &["a", "b"],
            &["a", "b", "c"],
            &["a", "b", "c", "x"],
        ]
        .into_iter()
        .enumerate()
        {
            arrive(arrival + 1);
            change_and_pass(names);
        }
        arrive(5);
        assert_lacks(account.writes().concat(), &["delete"]);
        let roster = space.get("roster/r");
        let ready = condition(&roster, "Ready");
        assert_eq!(ready["status"], "False");
        assert_has(ready["message"].as_str().unwrap(), &["ConfigMap x"]);
    }
}

#[test]
fn a_deleted_object_that_does_not_decode_is_cleaned_up_once_its_field_is_corrected() {
    let space = CLUSTER.new_space();
    let mut gadget = custom("lab", "Gadget", "g", json!({"address": "banana"}));
    gadget["metadata"]["finalizers"] = json!(["legacy.example.com/finalizer"]);
    space.create_all([gadget]);
    space.run("delete gadget/g --wait=false");
    let _operator = Account::new(&LAB, &space).run("");
    let names_the_cure =
        |event: &String| event.contains("spec.address") && event.contains("its cleanup can run");
    until(
        || space.events("g"),
        |events| events.iter().any(names_the_cure),
    );
    space.patch("gadget/g", json!({"spec": {"address": "10.0.0.1"}}));
    space.wait_gone("gadget/g");
}
