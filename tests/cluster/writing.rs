//! Writes to what is not a child.

use serde_json::json;

use crate::{
    bench,
    support::{operators::config_map, workshop::*, *},
};

#[test]
fn each_parameter_grants_exactly_its_verbs() {
    let owning = "create delete get list patch watch";
    for (controller, expected) in [
        ("follows", vec![("secrets", "get list watch")]),
        (
            "selects",
            vec![("configmaps", "list watch"), ("secrets", "list watch")],
        ),
        (
            "optional",
            vec![("gizmos", owning), ("tasks/finalizers", "update")],
        ),
        ("edits-secret", vec![("secrets", "get patch")]),
        (
            "edits-status",
            vec![("pods", "get"), ("pods/status", "patch")],
        ),
        ("deletes", vec![("configmaps", "delete get")]),
        (
            "manages-cluster",
            vec![
                ("ingressclasses", owning),
                ("tasks", "get list patch watch"),
            ],
        ),
        ("reports", vec![]),
        ("exec", vec![("pods/exec", "create get")]),
        ("logs", vec![("pods/log", "get")]),
        ("evicts", vec![("pods", "get"), ("pods/eviction", "create")]),
        ("scales", vec![("deployments/scale", "get patch")]),
        (
            "tokens",
            vec![
                ("serviceaccounts", "get"),
                ("serviceaccounts/token", "create"),
            ],
        ),
    ] {
        let always = [
            "events: create",
            "tasks: get list watch",
            "tasks/status: patch",
        ];
        let mut rules = Vec::from_iter(role_of(controller).iter().map(|rule| {
            let verbs = Vec::from_iter(items(&rule["verbs"]).iter().map(|it| it.as_str().unwrap()));
            format!(
                "{}: {}",
                rule["resources"][0].as_str().unwrap(),
                verbs.join(" ")
            )
        }));
        rules.retain(|it| !always.contains(&it.as_str()));
        let expected = expected
            .iter()
            .map(|(resource, verbs)| format!("{resource}: {verbs}"));
        assert_eq!(rules, Vec::from_iter(expected), "{controller}");
    }
}

#[test]
fn an_edit_is_written_once_and_causes_no_reconcile() {
    let bench = bench("edits");
    bench.ask("a", json!({"target": "shared"}));
    bench.wait_seen("a", "nothing");
    bench.space.apply(&config_map("shared", "theirs"));
    bench.wait_seen("a", "edited");
    assert_eq!(
        bench.writes_to("configmaps"),
        ["patch configmaps shared 200"]
    );
    assert_eq!(bench.runs("a"), 2);
    let data = json!({"key": "theirs", "users": "<a>"});
    assert_eq!(bench.space.get("configmap/shared")["data"], data);
    bench.assert_settled("a");
}

#[test]
fn owners_that_edit_one_field_at_once_do_not_undo_each_other() {
    let bench = bench("edits");
    bench.space.apply(&config_map("shared", "theirs"));
    let names = ["a", "b", "c", "d"];
    for name in names {
        bench.ask_and_hold(name, json!({"target": "shared"}));
    }
    bench.open_gate();
    for name in names {
        bench.wait_seen(name, "edited");
    }
    let mut stored = bench.writes_to("configmaps");
    stored.retain(|it| it.ends_with("200"));
    assert_eq!(stored.len(), 4);
    let users = bench.space.get("configmap/shared")["data"]["users"].to_string();
    assert_has(users, &["<a>", "<b>", "<c>", "<d>"]);
}

#[test]
fn an_edit_never_creates_and_is_never_made_for_an_outdated_spec() {
    let bench = bench("edits");
    let space = &bench.space;
    space.apply(&config_map("deleted", "x"));
    space.apply(&config_map("kept", "x"));
    bench.ask_and_hold("a", json!({"target": "deleted"}));
    bench.ask_and_hold("b", json!({"target": "kept", "value": "-old"}));
    space.run("delete configmap deleted");
    space.patch("task/b", json!({"spec": {"value": "-new"}}));
    bench.open_gate();
    bench.wait_seen("a", "nothing");
    bench.wait_seen("b", "edited");
    assert_eq!(bench.writes_to("configmaps"), ["patch configmaps kept 200"]);
    assert_eq!(space.get("configmap/kept")["data"]["users"], "<b-new>");
}

#[test]
fn a_refused_edit_names_its_object() {
    let bench = bench("edits");
    let mut map = config_map("frozen", "x");
    map["immutable"] = true.into();
    bench.space.apply(&map);
    bench.ask("a", json!({"target": "frozen"}));
    let named = format!("cannot edit ConfigMap {}/frozen", bench.space.name);
    bench.space.wait_reason("task/a", "Invalid", &named);
}

#[test]
fn an_edited_secret_is_redacted_and_not_written_again() {
    let bench = bench("edits-secret");
    bench.space.apply(&secret("login", "old"));
    bench.ask("a", json!({"target": "login", "value": "22retnuh"}));
    bench
        .space
        .wait_reason("task/a", "TerminalError", "cannot log in with [redacted]");
    assert_eq!(
        bench.space.get("secret/login")["data"]["key"],
        "aHVudGVyMjI="
    );
    assert_lacks(bench.operator.log(), &["hunter22"]);
    bench.assert_settled("a");
}

#[test]
fn an_edit_of_the_reconciled_object_does_not_disturb_its_status() {
    let bench = bench("edits-itself");
    bench.ask("a", json!({"value": "x"}));
    assert_eq!(
        bench.wait_seen("a", "0")["metadata"]["labels"]["value"],
        "x"
    );
    assert_eq!(
        bench.writes_to("tasks"),
        ["patch tasks a 200", "patch tasks/status a 200"]
    );
    assert_eq!(bench.runs("a"), 1);

    // A spec that it has changed itself is reconciled before it is reported on.
    bench.space.patch("task/a", json!({"spec": {"flag": true}}));
    assert_eq!(bench.wait_seen("a", "7")["metadata"]["generation"], 3);
    assert!(
        bench
            .writes_to("tasks")
            .iter()
            .all(|it| it.ends_with("200"))
    );
    bench.assert_settled("a");
}

#[test]
fn an_edit_of_a_status_changes_nothing_else() {
    let bench = bench("edits-status");
    bench.space.wait_for("serviceaccount/default");
    bench.space.apply(&pod("p"));
    bench.ask("a", json!({"target": "p", "value": "registered"}));
    let pod = bench
        .space
        .wait("pod/p", |it| it["status"]["message"] == "registered");
    assert_eq!(pod["metadata"]["labels"], json!({"app": "p"}));
    assert_eq!(bench.writes_to("pods"), ["patch pods/status p 200"]);
    bench.assert_settled("a");
}

#[test]
fn a_delete_spares_a_new_object_of_the_same_name() {
    let bench = bench("deletes");
    let space = &bench.space;
    space.apply(&config_map("renewed", "old"));
    space.apply(&config_map("doomed", "old"));
    bench.ask_and_hold("a", json!({"target": "renewed", "flag": true}));
    bench.ask_and_hold("b", json!({"target": "doomed"}));
    space.run("delete configmap renewed");
    space.apply(&config_map("renewed", "new"));
    bench.open_gate();
    space.wait_ready("task/a");
    space.wait_ready("task/b");
    assert_eq!(space.names("configmaps"), ["renewed"]);
}

#[test]
fn an_eviction_spares_a_new_pod_of_the_same_name() {
    let bench = bench("evicts");
    let space = &bench.space;
    space.wait_for("serviceaccount/default");
    space.create_all([pod("renewed"), pod("doomed")]);
    bench.ask_and_hold("a", json!({"target": "renewed", "flag": true}));
    bench.ask_and_hold("b", json!({"target": "doomed"}));
    space.run("delete pod renewed");
    space.apply(&pod("renewed"));
    bench.open_gate();
    space.wait_ready("task/a");
    space.wait_ready("task/b");
    assert_eq!(space.names("pods"), ["renewed"]);
}

#[test]
fn a_scale_is_written_only_when_it_differs() {
    let bench = bench("scales");
    bench.ask("a", json!({"target": "web", "number": 3}));
    bench.wait_seen("a", "false None");
    bench
        .space
        .run("create deployment web --image=none --replicas=3");
    for (number, seen) in [(2, "true Some(2)"), (0, "true None")] {
        bench.ask("a", json!({"target": "web", "number": number}));
        bench.wait_seen("a", seen);
        assert_eq!(
            bench.space.get("deployment/web")["spec"]["replicas"],
            number
        );
        bench.assert_settled("a");
    }
}

#[test]
fn a_token_works_and_is_redacted() {
    let bench = bench("tokens");
    let space = &bench.space;
    bench.ask("a", json!({"target": "builder"}));
    let named = format!(
        "cannot get a token for ServiceAccount {}/builder",
        space.name
    );
    space.wait_reason("task/a", "ReconcileError", &named);

    space.run("create serviceaccount builder");
    let token = space.wait_ready("task/a")["status"]["seen"].clone();
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}});
    let user = space.pipe(
        "create -f - -o jsonpath={.status.user.username}",
        &review.to_string(),
    );
    assert_eq!(
        user,
        format!("system:serviceaccount:{}:builder", space.name)
    );

    bench.ask("a", json!({"target": "builder", "flag": true}));
    space.wait_reason("task/a", "TerminalError", "cannot log in with [redacted]");
}

#[test]
fn no_token_is_made_for_a_new_account_of_the_same_name() {
    let bench = bench("tokens");
    bench.space.run("create serviceaccount builder");
    bench.ask_and_hold("a", json!({"target": "builder"}));
    bench.space.run("delete serviceaccount builder");
    bench.space.run("create serviceaccount builder");
    bench.open_gate();
    bench.space.wait_ready("task/a");
    let asked = |code| format!("create serviceaccounts/token builder {code}");
    let expected = match bench.space.minor_version() {
        ..34 => vec![asked(201)],
        _ => vec![asked(409), asked(201)],
    };
    assert_eq!(bench.writes_to("serviceaccounts"), expected);
}

#[test]
fn exec_and_logs_name_a_pod_that_is_missing() {
    for (controller, action) in [("exec", "run a command in"), ("logs", "read the log of")] {
        let bench = bench(controller);
        bench.ask("a", json!({"target": "p", "command": ["true"]}));
        let named = format!("cannot {action} Pod {}/p", bench.space.name);
        let task = bench.space.wait_reason("task/a", "ReconcileError", &named);
        let message = condition(&task, "Ready")["message"].to_string();
        assert_has(message.to_lowercase(), &["not found"]);
    }
}

fn retired(name: &str) -> serde_json::Value {
    let mut map = config_map(name, "x");
    map["metadata"]["labels"] = json!({"role": "retired"});
    map
}

#[test]
fn its_own_edits_and_deletes_do_not_make_a_reconcile_start_again() {
    let mut bench = bench("sweeps");
    bench.kill();
    bench.space.create_all(["a", "b", "c"].map(retired));
    bench.ask("a", json!({"flag": true}));
    bench.restart();
    bench.wait_seen("a", "swept");
    assert_eq!(bench.space.names("configmaps"), [""; 0]);
    let log = bench.operator.log();
    let until_the_last = log.rsplit_once("deleted ConfigMap").unwrap().0;
    assert_eq!(until_the_last.matches("running a").count(), 1, "{log}");
}

#[test]
fn a_target_that_keeps_changing_is_not_deleted_on_what_it_once_was() {
    let mut bench = bench("sweeps");
    bench.space.apply(&retired("busy"));
    bench.restart();
    bench.ask_and_hold("a", json!({"turnstile": true}));
    for beat in 0..2 {
        bench
            .space
            .run(&format!("annotate --overwrite configmap busy beat={beat}"));
        bench.hold_after(|| bench.open_gate());
    }
    bench.space.run("label configmap busy role-");
    bench.open_gate();
    bench.wait_seen("a", "swept");
    assert_eq!(bench.writes_to("configmaps"), [""; 0]);
}
