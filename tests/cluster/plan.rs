//! What `plan` says, and that it changes nothing. `Planner` checks the audit log after each.

use serde_json::{Value, json};

use crate::{
    CLUSTER,
    support::{
        operators::*,
        planning::{Plan, Planner},
        workshop::*,
        *,
    },
};

fn studio() -> (Space, Planner) {
    let space = CLUSTER.new_space();
    let account = Account::powerless(&STUDIO, &space);
    account.grant(None, &["role"], |_| true);
    (space, Planner::new(&STUDIO, account))
}

fn run_studio(space: &Space) -> Running {
    let account = Account::powerless(&STUDIO, space);
    account.grant(None, &["role"], |_| true);
    account.launch_with(&space.name, "", &[("ENABLE_WEBHOOKS", "false")])
}

/// With the controller's own role, and the right to edit a Task.
pub fn workshop(space: &Space, controller: &str) -> Planner {
    let (account, mut rules) = (Account::powerless(&WORKSHOP, space), role_of(controller));
    rules.push(
        json!({"apiGroups": ["workshop.example.com"], "resources": ["tasks"], "verbs": ["patch"]}),
    );
    (space
        .kubectl
        .grant(&account.name, Some(&space.name), &rules))
    .unwrap();
    Planner::new(&WORKSHOP, account).with("CONTROLLER", controller)
}

fn versions(space: &Space, kinds: &str) -> Vec<Value> {
    let all = space.list(kinds).into_iter();
    let all = all.filter(|it| it["metadata"]["name"] != "kube-root-ca.crt");
    all.map(|it| json!([it["metadata"]["name"], it["metadata"]["resourceVersion"]]))
        .collect()
}

#[test]
fn opgen_plan_prints_a_diff_and_a_summary_for_the_named_context() {
    let (space, _account, operator) = crate::start(&MYAPP, "");
    for name in ["a", "b", "c"] {
        space.apply(&myapp(name, json!({"replicas": 1})));
        space.wait_for(&format!("service/{name}-service"));
    }
    drop(operator);
    let account = Account::new(&MYAPP, &space);
    let plan = |arguments: &str| {
        let mut command = MYAPP.project.command(env!("CARGO_BIN_EXE_opgen"));
        let arguments = format!("plan {arguments} -- --watch-namespace={}", space.name);
        Outcome::of(
            command
                .args(arguments.split_whitespace())
                .env("KUBECONFIG", account.kubectl.kubeconfig()),
        )
    };
    assert_eq!(
        plan("--context test").ok().stdout,
        "No changes for 3 objects.\n"
    );

    for name in ["a", "b"] {
        space.patch(
            &format!("myapp/{name}"),
            json!({"spec": {"image": "nginx:1.23"}}),
        );
    }
    space.patch("myapp/c", json!({"spec": {"replicas": 3}}));
    let expected = r#"~ change Deployment HOME/c-deployment (by MyApp HOME/c)
    ~ spec.replicas: 1 -> 3

~ change Deployment x 2 RESTARTS PODS
  HOME/a-deployment, HOME/b-deployment
    ~ spec.template.spec.containers[app].image: "nginx:1.22" -> "nginx:1.23"

Plan for 3 objects: 0 to create, 3 to change, 0 to replace, 0 to delete.
Changes that restart pods: 2. Changes that destroy data: 0.
"#;
    let planned = plan("");
    assert_eq!(
        (planned.code, planned.stdout),
        (Some(1), expected.replace("HOME", &space.name))
    );
    let one = plan(&format!("MyApp/c -n {} --output json", space.name));
    let one: Value = one.stdout.parse().unwrap();
    assert_eq!(one["summary"]["change"], 1);
    assert_eq!(one["changes"][0]["action"], "change");

    plan("--context other").failed(&["found no cluster", "other"]);
    plan("myapp/z").failed(&["there is no MyApp default/z", "--namespace"]);
    plan("pods/a").failed(&["KIND/NAME", "myapps.apps.example.com"]);
    plan("-f missing.yaml").failed(&["cannot read missing.yaml"]);
    Planner::new(&MYAPP, Account::powerless(&MYAPP, &space))
        .run("plan", None)
        .failed(&["cannot list", "the operator's rights"]);
}

#[test]
fn the_raw_clients_writes_are_shown_and_every_object_survives() {
    let (space, planner) = studio();
    space.create_all(["patched", "deleted", "swept"].map(|it| config_map(it, "old")));
    space.create_all([show("a", "raw"), show("b", "proxy")]);
    let before = versions(&space, "shows,configmaps");

    let plan = planner.plan("", None);
    let expected = [
        "delete ConfigMap deleted",
        "create ConfigMap made",
        "change ConfigMap patched",
        "delete ConfigMap swept",
    ];
    assert_eq!(plan.lines(), expected);
    assert_has(
        plan.problems("failed")[0].1,
        &["pods/a/proxy/reset, as it has no dry run"],
    );
    assert_eq!(versions(&space, "shows,configmaps"), before);
    assert_eq!(space.names("events,leases"), [""; 0]);
}

#[test]
fn no_value_of_a_secret_appears_old_or_new() {
    let (space, planner) = studio();
    planner.allow_edits("studio.example.com", "shows");
    space.create_all([login("first-word"), show("a", "copy")]);
    let is_silent = |edit: Option<&Value>| {
        for format in ["text", "json"] {
            let planned = planner
                .run(&format!("plan --output={format}"), edit)
                .failed(&["[redacted]"]);
            let words = [
                "-word",
                "Zmlyc3Qtd29yZA",
                "c2Vjb25kLXdvcmQ",
                "MTIz",
                "\"123\"",
            ];
            assert_lacks(planned.stdout + &planned.stderr, &words);
        }
    };
    is_silent(None);
    let operator = run_studio(&space);
    space.wait_ready("show/a");
    drop(operator);

    let rotated = login("second-word");
    is_silent(Some(&rotated));
    let plan = planner.plan("", Some(&rotated));
    assert_eq!(
        (plan.paths("ConfigMap"), plan.paths("Secret")),
        (vec!["data.url"], vec!["data.password"])
    );
    space.apply(&rotated);
    is_silent(None);

    let pruning = planner.plan("", Some(&show("a", "none")));
    assert_eq!(pruning.lines(), ["delete ConfigMap a", "delete Secret a"]);
    assert_lacks(pruning.0.to_string(), &["-word", "Zmlyc3Qtd29yZA"]);
    space.wait_for("secret/a");
}

#[test]
fn a_random_password_is_masked_while_it_is_new_and_no_change_afterwards() {
    let (space, planner) = studio();
    space.apply(&show("a", "password"));
    let plan = planner.plan("", None);
    assert_eq!(plan.lines(), ["create ConfigMap a", "create Secret a"]);
    let data = |index: usize| &plan.changes()[index]["after"]["data"];
    assert_eq!(data(0)["url"], "db://app:[redacted]@db");
    assert_eq!(data(1)["password"], "[redacted]");

    let _operator = run_studio(&space);
    space.wait_ready("show/a");
    assert_eq!(planner.plan("", None).lines(), [""; 0]);
}

#[test]
fn neither_a_typo_nor_the_raw_client_gives_a_value_away() {
    let (space, planner) = studio();
    space.pipe("apply -f -", &login("first-word").to_string());
    space.apply(&show("a", "copy-raw"));
    let copied = planner.plan("", None);
    assert_eq!(
        copied.changes()[0]["after"]["data"]["password"],
        "[redacted]"
    );

    for name in ["login", "new"] {
        let metadata = json!({"name": name});
        let typo = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringdata": {"a": "second-word"}});
        let plan = planner.plan("", Some(&typo));
        assert_has(
            plan.problems("failed")[0].1,
            &["unknown field", "stringdata"],
        );
        assert_lacks(plan.0.to_string(), &["-word", "Zmlyc3Qtd29yZA"]);
    }
}

#[test]
fn what_is_left_out_is_named() {
    let (space, planner) = studio();
    planner.allow_edits("studio.example.com", "shows");
    let says = |plan: Plan, type_: &str, words: &str| {
        let problems = plan.problems(type_);
        assert!(
            problems.len() == 1 && problems[0].1.contains(words),
            "{plan:?}"
        );
    };
    says(
        planner.plan("", None),
        "notRun",
        &format!("no object in the namespace {}", space.name),
    );
    for (group, kind, words) in [
        ("studio", "Shwo", "it has Show in studio.example.com/v1"),
        ("stuido", "Show", "it has Show in studio.example.com/v1"),
        ("other", "Thing", "it is left out"),
    ] {
        says(
            planner.plan("", Some(&custom(group, kind, "a", json!({})))),
            "failed",
            words,
        );
    }
    let mut homeless = login("a");
    homeless["metadata"]["namespace"] = "not-there".into();
    says(
        planner.plan("", Some(&homeless)),
        "failed",
        "create it first",
    );
    let elsewhere = planner.with("WATCH_NAMESPACE", "default");
    says(
        elsewhere.plan("", Some(&show("a", "plain"))),
        "stopped",
        "does not watch it",
    );
}

#[test]
fn only_one_of_two_owners_gets_a_childs_name() {
    let (space, planner) = studio();
    space.create_all(["a", "b"].map(|it| show(it, "share")));
    let plan = planner.plan("", None);
    assert_eq!(plan.lines(), ["create ConfigMap shared"]);
    let failures = plan.problems("failed");
    assert!(
        failures.len() == 1 && failures[0].1.starts_with("NameConflict"),
        "{plan:?}"
    );
}

#[test]
fn it_says_what_destroys_data_and_where_it_has_to_stop() {
    let (space, planner) = studio();
    planner.allow_edits("studio.example.com", "shows");
    space.apply(&show("a", "claim"));
    let operator = run_studio(&space);
    space.wait_for("pvc/a");
    drop(operator);
    let plan = planner.plan("", Some(&show("a", "unclaim")));
    assert_eq!(plan.lines(), ["delete PersistentVolumeClaim a destroys"]);
    assert!(space.get("pvc/a")["metadata"]["deletionTimestamp"].is_null());

    let waiting = planner.plan("", Some(&show("b", "copy")));
    assert_eq!(
        waiting.problems("stopped")[0].1,
        "it waits for the Secret login"
    );

    let far = format!("{}-far", space.name);
    let planner = planner.with("WATCH_NAMESPACE", "");
    let spread = planner.plan("", Some(&show(&far, "spread")));
    assert_eq!(
        spread.lines(),
        [
            format!("create Namespace {far}"),
            "create ConfigMap far".to_owned()
        ]
    );
    assert_has(
        spread.problems("stopped")[0].1,
        &[&format!("only once Namespace {far} exists")],
    );

    let mut misspelt = show("a", "plain");
    misspelt["spec"]["colour"] = "red".into();
    for name in ["a", "new"] {
        misspelt["metadata"]["name"] = name.into();
        assert_has(
            planner.plan("", Some(&misspelt)).problems("failed")[0].1,
            &["the edit is refused", "spec.colour"],
        );
    }
}

#[test]
fn only_what_is_marked_runs_and_with_the_operators_flags() {
    let (space, planner) = studio();
    space.apply(&show("a", "nest"));
    let planned = planner.run("--greeting=hi plan", None);
    assert_has(
        &planned.stdout,
        &[
            "+ create Show",
            r#"+ data.motto: "HI""#,
            r#"+ data.color: "blue""#,
        ],
    );
    assert_lacks(planned.stderr, &["called another system"]);

    let planner = planner.with("UNMARKED", "start-up");
    let plan = planner.plan("", None);
    assert_eq!(plan.lines(), [""; 0]);
    assert_has(
        plan.problems("notRun")[0].1,
        &["make_motto", "`.dry_run_safe()`"],
    );

    let account = Account::new(&LAB, &space);
    space.apply(&trial("t", &[]));
    let unmarked = Planner::new(&LAB, account).run("plan", None);
    unmarked.failed(&[
        "not run: the Trial controller",
        "add `.dry_run_safe()` to its `Controller`",
    ]);
}

#[test]
fn a_refusal_is_shown_as_it_would_be_for_real() {
    let space = CLUSTER.new_space();
    let planner = Planner::in_space(&MYAPP, &space);
    space.refuse("services", "CREATE", "true", "no more Services");
    space.apply(&myapp("a", json!({"replicas": 0})));
    let plan = until(|| planner.plan("", None), |it| it.changes().len() == 1);

    let _operator = Account::new(&MYAPP, &space).run("");
    let object = space.wait_reason("myapp/a", "Invalid", "no more Services");
    let message = condition(&object, "Ready")["message"].as_str().unwrap();
    assert_eq!(plan.problems("failed")[0].1, format!("Invalid: {message}"));
}

#[test]
fn a_replacement_shows_only_what_differs() {
    let bench = Bench::start(CLUSTER.new_space(), "deploys");
    let (space, spec) = (
        &bench.space,
        |target| json!({"action": "replace", "target": target, "number": 1}),
    );
    bench.ask("a", spec("old"));
    space.wait_for("deployment/a");
    bench.kill();
    let (planner, before) = (workshop(space, "deploys"), uid(&space.get("deployment/a")));

    let plan = planner.plan("", Some(&task("a", spec("new"))));
    assert_eq!(plan.lines(), ["replace Deployment a restarts"]);
    let mut paths = plan.paths("Deployment");
    paths.retain(|it| it.starts_with("spec"));
    assert_eq!(
        paths,
        [
            "spec.selector.matchLabels.app",
            "spec.template.metadata.labels.app"
        ]
    );
    assert_eq!(
        (plan.0["problems"].clone(), uid(&space.get("deployment/a"))),
        (json!([]), before)
    );
}

#[test]
fn other_objects_are_edited_scaled_deleted_and_evicted_only_in_the_plan() {
    let space = CLUSTER.new_space();
    space.create_all([config_map("list", "old"), pod("worker")]);
    space.run("create deployment web --image=localhost/pause:1 --replicas=0");
    space.wait("deployment/web", |it| {
        condition(it, "Progressing")["reason"] == "NewReplicaSetAvailable"
    });
    space.create_all(["a", "b"].map(|it| task(it, json!({"target": "list"}))));
    let before = versions(&space, "tasks,configmaps,deployments,pods");

    let shared = workshop(&space, "edits").plan("", None);
    assert_eq!(shared.lines(), ["change ConfigMap list"], "{shared:?}");
    let users = shared.changes()[0]["after"]["data"]["users"]
        .as_str()
        .unwrap();
    assert_has(users, &["<a>", "<b>"]);
    for (controller, target, expected) in [
        ("deletes", "list", "delete ConfigMap list"),
        ("scales", "web", "change Deployment web"),
        ("evicts", "worker", "delete Pod worker restarts"),
        ("exec", "worker", "worker/exec, as it has no dry run"),
        ("tokens", "default", "default/token, as it has no dry run"),
    ] {
        let edit = task(
            "a",
            json!({"target": target, "number": 2, "command": ["true"]}),
        );
        let plan = workshop(&space, controller).plan("", Some(&edit));
        let failures = plan
            .problems("failed")
            .into_iter()
            .map(|it| it.1.to_owned());
        let said = Vec::from_iter(plan.lines().into_iter().chain(failures));
        assert!(said.len() == 1 && said[0].contains(expected), "{plan:?}");
    }
    assert_eq!(
        versions(&space, "tasks,configmaps,deployments,pods"),
        before
    );
}
