//! Webhooks that look things up, and what new scaffolds register for.

use serde_json::{Value, json};

use crate::{
    CLUSTER,
    support::{
        desk::{DESK, Desk},
        operators::{config_map, myapp},
        workshop::{pod, secret},
        *,
    },
};

/// Returns once the API server calls it. Its start-up has no login yet.
fn serve(space: &Space) -> Desk {
    let desk = Desk::launch(&Account::new(&DESK, space), "");
    until(
        || desk.operator.probe("/readyz?only=webhooks"),
        |it| it.0 == 200,
    );
    desk.register_webhooks(space);
    space.wait_for("serviceaccount/default");
    let tried = || {
        [myapp("a", json!({"replicas": 4})), pod("a")]
            .map(|it| format!("{:?}", try_create(space, &it)))
    };
    until(tried, |[app, pod]| {
        app.contains("at most 3") && pod.contains("/set")
    });
    desk
}

fn try_create(space: &Space, object: &Value) -> Result<Value, String> {
    let created = space.attempt("create --dry-run=server -o json -f -", &object.to_string());
    created.map(|it| it.parse().unwrap())
}

fn labelled(mut object: Value, key: &str) -> Value {
    object["metadata"]["labels"] = json!({key: "yes"});
    object
}

#[test]
fn a_webhook_looks_things_up_and_only_one_that_needs_the_database_waits_for_it() {
    let space = CLUSTER.new_space();
    let desk = serve(&space);
    let is_routed_to_though_unready = || {
        until(
            || desk.operator.probe("/readyz"),
            |it| it.0 == 503 && it.1.contains("failed"),
        );
        assert_eq!(desk.operator.probe("/readyz?only=webhooks").0, 200);
    };
    is_routed_to_though_unready();
    let checked = labelled(config_map("web", ""), "checked");
    assert_has(
        try_create(&space, &checked).unwrap_err(),
        &["no such account", "no such Service"],
    );
    try_create(&space, &config_map("web", "")).unwrap();
    space.run("create service clusterip web --tcp=80");
    until(
        || try_create(&space, &checked).unwrap_err(),
        |it| !it.contains("Service"),
    );
    space.run("create serviceaccount web");
    space.apply(&checked);
    space.run("delete serviceaccount/web");
    space.patch(
        "configmap/web",
        json!({"data": {"key": "an update is not reviewed"}}),
    );

    let signed = labelled(myapp("web", json!({})), "signed");
    let waited = "has waited 2 s for the start-up function that returns desk::process::Connection";
    assert_has(try_create(&space, &signed).unwrap_err(), &[waited]);
    try_create(&space, &myapp("web", json!({}))).unwrap();

    space.apply(&secret("login", "anna"));
    desk.operator.wait_until_ready();
    space.apply(&config_map("outage", ""));
    is_routed_to_though_unready();
    let signature = |it: Value| it["metadata"]["annotations"]["signature"].clone();
    assert_eq!(
        signature(try_create(&space, &signed).unwrap()),
        "admin Create true as-anna"
    );
    space.create_all([signed]);
    space.run("label myapp/web more=yes");
    assert_eq!(
        signature(space.get("myapp/web")),
        "admin Update false as-anna"
    );
}

#[test]
fn a_webhooks_state_waits_for_no_other_permission_or_cache() {
    let space = CLUSTER.new_space();
    let account = Account::powerless(&DESK, &space);
    account.grant(Some(&space.name), &["role"], |it| {
        items(&it["resources"]).contains(&json!("secrets"))
    });
    space.apply(&secret("login", "anna"));
    let desk = Desk::launch(&account, "");
    desk.operator.wait_for_log("missing permission");
    desk.register_webhooks(&space);
    let signed = labelled(myapp("web", json!({})), "signed");
    until(
        || format!("{:?}", try_create(&space, &signed)),
        |it| it.contains("as-anna"),
    );
}

#[test]
fn kubectl_scale_is_judged_and_the_operator_can_always_be_scaled_up() {
    let space = CLUSTER.new_space();
    let deployment = |name: &str| {
        let (labels, spec) = (
            json!({"app.kubernetes.io/name": name}),
            pod(name)["spec"].take(),
        );
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        let spec =
            json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": labels}, "spec": spec})
    };
    space.create_all([
        myapp("web", json!({"replicas": 1})),
        deployment("web"),
        deployment("desk"),
    ]);
    let desk = serve(&space);
    let scale =
        |object: &str, to: u8| space.attempt(&format!("scale {object} --replicas={to}"), "");
    for object in ["myapp/web", "deployment/web"] {
        assert_has(scale(object, 4).unwrap_err(), &["spec.replicas: at most 3"]);
        scale(object, 3).unwrap();
        assert_eq!(space.get(object)["spec"]["replicas"], 3);
    }
    drop(desk);
    assert_has(
        scale("deployment/web", 0).unwrap_err(),
        &["failed calling webhook"],
    );
    scale("deployment/desk", 1).unwrap();
}

#[test]
fn a_pod_from_before_its_defaulter_and_a_namespace_without_its_validator_can_go() {
    let space = CLUSTER.new_space();
    space.run("create job early --image=main");
    let early = until(|| space.list("pods"), |it| it.len() == 1).remove(0);
    assert_eq!(
        early["metadata"]["finalizers"],
        json!(["batch.kubernetes.io/job-tracking"])
    );
    let desk = serve(&space);
    space.run("delete job/early");
    until(|| space.names("pods"), Vec::is_empty);

    space.apply(&myapp("web", json!({})));
    drop(desk);
    space.run(&format!("delete namespace {} --timeout=90s", space.name));
}

#[test]
fn what_a_webhook_writes_during_a_dry_run_is_a_dry_run() {
    let space = CLUSTER.new_space();
    let _desk = serve(&space);
    space.create_all([config_map("register", ""), config_map("vacancy", "")]);
    let mut guest = labelled(config_map("guest", ""), "checked");
    guest["metadata"]["annotations"] = json!({"register": "register"});
    let entry = || space.get("configmap/register")["data"]["guest"].clone();

    let strict = "create --dry-run=server --warnings-as-errors -f -";
    let warned = space.attempt(strict, &guest.to_string()).unwrap_err();
    assert_eq!(entry(), Value::Null);
    space.get("configmap/vacancy");
    assert_has(warned, &["the register has", "was here"]);

    space.create_all([guest]);
    assert_eq!(entry(), "was here");
    space.wait_gone("configmap/vacancy");
}
