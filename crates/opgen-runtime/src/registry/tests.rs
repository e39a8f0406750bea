use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};
use serde_json::json;

use super::Registry;
use crate::{Controller, Events, Limit, Owns, Reads, Result, Rule, State, Task, Trigger, Watches};

fn registry<K>(controller: Controller<K>) -> Registry {
    let mut registry = Registry::new("shop");
    registry.controllers.push(controller.spec);
    registry
}

/// Each as `resource: verbs`, with a `*` if it needs a ClusterRole.
fn rules<K>(controller: Controller<K>) -> Vec<String> {
    let registry = registry(controller).completed().unwrap();
    let rules = registry.controllers[0].rules().into_iter().map(|rule| {
        let scope = if rule.described.cluster_wide { "*" } else { "" };
        format!(
            "{}{scope}: {}",
            rule.described.resource,
            Vec::from_iter(rule.described.verbs).join(" ")
        )
    });
    rules.collect()
}

async fn idle<K>(_: Arc<K>) -> Result<()> {
    Ok(())
}

async fn taking<P>(_: Arc<ConfigMap>, _: P) -> Result<()> {
    Ok(())
}

#[test]
fn each_parameter_and_setting_grants_only_what_it_uses() {
    let plain = || Controller::new(idle::<ConfigMap>);
    let always = rules(plain());
    assert_eq!(always, ["configmaps: get list watch", "events: create"]);
    let owning = [
        "configmaps/finalizers: update",
        "secrets: create delete get list patch watch",
    ];
    let cases: [(Controller<ConfigMap>, &[&str]); 9] = [
        (Controller::new(taking::<Owns<Secret>>), &owning),
        (Controller::new(taking::<Reads<Secret>>), &["secrets: get"]),
        (
            Controller::new(taking::<Watches<Secret>>),
            &["secrets: list watch"],
        ),
        (
            Controller::new(taking::<Watches<Node>>),
            &["nodes*: list watch"],
        ),
        (Controller::new(taking::<Events>), &[]),
        (Controller::new(taking::<kube::Client>), &[]),
        (plain().cleanup(idle), &["configmaps: patch"]),
        (
            plain().cleanup(taking::<Reads<Secret>>),
            &["configmaps: patch", "secrets: get"],
        ),
        (plain().write_status(), &["configmaps/status: patch"]),
    ];
    for (controller, expected) in cases {
        let mut added = rules(controller);
        added.retain(|rule| !always.contains(rule));
        assert_eq!(added, expected);
    }
}

#[test]
fn the_last_of_32_parameters_is_declared() {
    macro_rules! reconciler {
        ($($param:ty)*) => { |_: Arc<ConfigMap>, $(_: $param),*| async { Result::<()>::Ok(()) } };
    }
    type E = Events;
    let reconcile =
        reconciler!(E E E E E E E E E E E E E E E E E E E E E E E E E E E E E E E Reads<Secret>);
    assert!(rules(Controller::new(reconcile)).contains(&"secrets: get".to_owned()));
}

#[test]
fn a_cluster_scoped_kinds_events_need_a_cluster_role() {
    let expected = ["nodes*: get list watch", "events*: create"];
    assert_eq!(rules(Controller::new(idle::<Node>)), expected);
}

fn refusal(controller: Controller<ConfigMap>) -> Option<String> {
    registry(controller)
        .completed()
        .err()
        .map(|error| error.to_string())
}

#[test]
fn a_rule_on_a_url_is_cluster_wide_and_takes_no_limit() {
    let rule = Rule::non_resource("/metrics", &["get"]);
    assert_eq!(
        json!(rule),
        json!({"group": "", "resource": "/metrics", "verbs": ["get"], "clusterWide": true, "nonResource": true})
    );
    assert_eq!(
        json!(Rule::new("", "pods", &["get"])).get("nonResource"),
        None
    );
    let limited = Controller::new(idle).rule(rule.limit(Limit::names(&["a"])));
    assert!(refusal(limited).unwrap().contains("a URL has neither"));
}

#[test]
fn only_a_rule_of_the_authors_can_name_what_is_no_object() {
    let signer = || Limit::names(&["example.com/*"]);
    let rule = Rule::new("certificates.k8s.io", "signers", &["approve"]).limit(signer());
    assert_eq!(refusal(Controller::new(idle).rule(rule)), None);
    let reading = Controller::new(taking::<Reads<Secret>>).limit::<Reads<Secret>>(signer());
    assert!(refusal(reading).unwrap().contains("object's name"));
}

#[test]
fn mistakes_that_compile_are_named() {
    let mut twice = registry(Controller::new(idle::<Secret>));
    twice.controllers.push(Controller::new(idle::<Secret>).spec);
    let unserializable = std::collections::BTreeMap::from([((1, 2), 3)]);
    let with_tasks = |tasks: Vec<Task>| Registry {
        tasks,
        ..Registry::new("shop")
    };
    async fn first() -> Result<u8> {
        Ok(1)
    }
    async fn second(_: State<u8>) -> Result<u16> {
        Ok(2)
    }
    async fn poll(_: Trigger<Node>) -> Result<()> {
        Ok(())
    }
    assert!(
        with_tasks(vec![Task::start_up(first), Task::start_up(second)])
            .completed()
            .is_ok()
    );
    for (registry, expected) in [
        (
            with_tasks(vec![Task::start_up(second), Task::start_up(first)]),
            "the start-up function second takes State<u8>",
        ),
        (
            with_tasks(vec![Task::start_up(first), Task::start_up(first)]),
            "returns u8, which is a state already",
        ),
        (
            with_tasks(vec![Task::on_leader(poll)]),
            "the leader task poll takes Trigger<Node>, but Node has no controller",
        ),
        (twice, "Secret has two controllers"),
        (
            registry(Controller::new(taking::<State<u8>>)),
            "takes State<u8>; give one",
        ),
        (
            registry(Controller::new(idle::<Secret>).status_on_error(unserializable)),
            "status_on_error does not serialize",
        ),
    ] {
        let message = registry.completed().err().unwrap().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_status_that_the_operators_own_crd_cannot_store_is_refused() {
    #[derive(
        kube::CustomResource,
        Clone,
        Debug,
        serde::Deserialize,
        serde::Serialize,
        schemars::JsonSchema,
    )]
    #[kube(group = "example.com", version = "v1", kind = "Flat", namespaced)]
    struct FlatSpec {}

    async fn reports(_: Arc<Flat>) -> Result<serde_json::Value> {
        Ok(json!({"phase": "Up"}))
    }
    let complete = |controller| {
        crate::Operator::new("shop")
            .crd::<Flat>()
            .controller::<Flat>(controller)
            .0
            .completed()
    };
    assert!(complete(Controller::new(idle)).is_ok());
    for controller in [
        Controller::new(reports),
        Controller::new(idle).status_on_error(json!({"phase": "Down"})),
    ] {
        let error = complete(controller).err().unwrap();
        assert!(error.message.contains("no status subresource"), "{error}");
    }
}
