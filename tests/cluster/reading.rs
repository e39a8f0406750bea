//! `Follows`, the selectors of `Watches`, and kinds that may be absent.

use serde_json::{Value, json};

use crate::{
    bench,
    support::{operators::config_map, workshop::*, *},
};

#[test]
fn a_followed_secret_reruns_only_its_readers_and_is_never_listed_whole() {
    let bench = bench("follows");
    let space = &bench.space;
    bench.ask("a", json!({"target": "login"}));
    bench.ask("b", json!({"target": "other"}));
    bench.wait_seen("a", "nothing");
    bench.wait_seen("b", "nothing");

    space.apply(&secret("unrelated", "x"));
    for value in ["first", "second"] {
        space.apply(&secret("login", value));
        bench.wait_seen("a", value);
    }
    space.run("delete secret login");
    bench.wait_seen("a", "nothing");
    bench.account.settled_writes();
    assert_eq!([bench.runs("a"), bench.runs("b")], [4, 1]);

    let mut lists = bench.account.requests();
    lists.retain(|it| it["verb"] == "list" && it["objectRef"]["resource"] == "secrets");
    assert!(!lists.is_empty());
    for list in lists {
        let mut parameters = list["requestURI"].as_str().unwrap().split(['?', '&']);
        assert!(parameters.any(|it| it == "limit=1"), "{list}");
    }
}

#[test]
fn a_followed_secret_is_redacted() {
    let bench = bench("follows");
    bench.space.apply(&secret("login", "hunter22"));
    bench.ask("a", json!({"target": "login", "flag": true}));
    bench
        .space
        .wait_reason("task/a", "TerminalError", "cannot log in with [redacted]");
    assert_lacks(bench.operator.log(), &["hunter22"]);
}

fn labelled(mut object: Value, labels: Value) -> Value {
    object["metadata"]["labels"] = labels;
    object
}

#[test]
fn a_reader_runs_again_only_for_changes_that_match_and_matter() {
    let bench = bench("selects");
    let space = &bench.space;
    bench.ask("red", json!({"target": "red"}));
    bench.ask("blue", json!({"target": "blue"}));
    bench.wait_seen("red", ";");
    bench.wait_seen("blue", ";");
    let map =
        |name, team, tier| labelled(config_map(name, "1"), json!({"team": team, "tier": tier}));

    space.apply(&map("unwatched", "red", "db"));
    space.apply(&map("hidden", "red", "web"));
    space.apply(&map("one", "red", "web"));
    bench.wait_seen("red", "one;");
    space.run("annotate configmap one matters=no");
    space.apply(&map("two", "red", "web"));
    bench.wait_seen("red", "one,two;");
    space.apply(&labelled(secret("login", "x"), json!({"team": "red"})));
    bench.wait_seen("red", "one,two;login");
    bench.account.settled_writes();
    assert_eq!([bench.runs("red"), bench.runs("blue")], [4, 1]);

    space.apply(&map("one", "blue", "web"));
    bench.wait_seen("red", "two;login");
    bench.wait_seen("blue", "one;");
    space.apply(&map("one", "blue", "db"));
    bench.wait_seen("blue", ";");
}

#[test]
fn an_optional_kind_can_come_go_and_come_again() {
    let bench = bench("optional");
    let space = &bench.space;
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "gizmos.gizmos.example.com"},
        "spec": {
            "group": "gizmos.example.com",
            "names": {"kind": "Gizmo", "plural": "gizmos"},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    });
    bench.ask("a", json!({}));
    bench.wait_seen("a", "absent");
    for _ in 0..2 {
        space.apply(&crd);
        within(
            seconds(30),
            || space.get("task/a"),
            |it| it["status"]["seen"] == "installed",
        );
        let path = format!(
            "/apis/gizmos.example.com/v1/namespaces/{}/gizmos/a",
            space.name
        );
        space.run(&format!("get --raw {path}"));

        space.run("delete crd gizmos.gizmos.example.com");
        bench.wait_seen("a", "absent");
        space.wait_ready("task/a");
        assert_eq!(bench.operator.probe("/readyz").0, 200);
    }
}
