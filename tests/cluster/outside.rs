use serde_json::{Value, json};

use crate::{
    CLUSTER, start,
    support::{operators::*, *},
};

#[test]
fn metrics_have_the_usual_names_and_no_object_labels() {
    let space = CLUSTER.new_space();
    let account = Account::powerless(&MYAPP, &space);
    account.grant(Some(&space.name), &["role", "leader_election"], |_| true);
    let operator = account.run(&format!(
        "--leader-elect --leader-election-namespace={}",
        space.name
    ));
    space.apply(&myapp("peculiar", json!({"replicas": 0})));
    space.wait_ready("myapp/peculiar");
    until(
        || {
            operator.metric(
                "controller_runtime_reconcile_total{controller=\"myapp\",result=\"success\"}",
            )
        },
        |it| *it > 0.0,
    );

    let text = operator.scrape();
    assert_lacks(&text, &["peculiar", &space.name]);
    assert_has(
        &text,
        &[
            "\ncontroller_runtime_reconcile_errors_total{controller=\"myapp\"} 0",
            "\ncontroller_runtime_reconcile_panics_total{controller=\"myapp\"} 0",
            "\ncontroller_runtime_max_concurrent_reconciles{controller=\"myapp\"} 16",
            "\nworkqueue_adds_total{",
            "\nworkqueue_retries_total{",
            "\nworkqueue_queue_duration_seconds_bucket{",
            "\nleader_election_master_status{name=\"plain-operator\"} 1",
            "\nrest_client_requests_total{code=\"201\"",
        ],
    );
    assert!(operator.metric("process_resident_memory_bytes") > 1e6);

    let dashboard: Value = MYAPP
        .project
        .read("charts/plain-operator/files/dashboard.json")
        .parse()
        .unwrap();
    assert!(!items(&dashboard["panels"]).is_empty());
    for panel in items(&dashboard["panels"]) {
        let query = panel["targets"][0]["expr"].as_str().unwrap();
        let metric = query.split('{').next().unwrap().rsplit('(').next().unwrap();
        assert!(
            text.lines()
                .any(|it| it.split(['{', ' ']).next() == Some(metric)),
            "{metric}"
        );
    }
}

#[test]
fn secure_metrics_need_a_token_that_may_read_them() {
    let space = CLUSTER.new_space();
    let account = Account::new(&MYAPP, &space);
    account.grant(None, &["metrics"], |rule| rule["nonResourceURLs"].is_null());
    let operator = account.run("--metrics-secure");
    let url = format!("https://127.0.0.1:{}/metrics", operator.metrics);
    let scraper = Account::powerless(&MYAPP, &space);
    let token = CLUSTER
        .space("default")
        .run(&format!("create token {}", scraper.name));
    let scrape = |token: &str| http(&url, &["--oauth2-bearer", token.trim()]);

    assert_eq!(
        [http(&url, &[]).0, scrape("nonsense").0, scrape(&token).0],
        [401, 401, 403]
    );
    scraper.grant(None, &["metrics"], |rule| {
        !rule["nonResourceURLs"].is_null()
    });
    assert_has(
        until(|| scrape(&token), |it| it.0 == 200).1,
        &["workqueue_depth"],
    );
}

#[test]
fn a_mounted_metrics_certificate_is_reloaded() {
    let folder = Project::empty("certificates");
    let issue = || {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        folder.write("tls.key", &made.signing_key.serialize_pem());
        folder.write("tls.crt", &made.cert.pem());
    };
    issue();
    let account = Account::new(&MYAPP, &CLUSTER.new_space());
    account.grant(None, &["metrics"], |_| true);
    let operator = account.run(&format!(
        "--metrics-secure --metrics-cert-path={}",
        folder.root.display()
    ));
    let verified = || {
        folder.run(
            "curl",
            &format!(
                "-sS --noproxy * --cacert tls.crt https://127.0.0.1:{}/",
                operator.metrics
            ),
        )
    };
    verified().ok();
    issue();
    until(verified, |it| it.code == Some(0));
}

#[test]
fn json_logs_carry_the_reconciles_span() {
    let (space, _account, operator) = start(&LAB, "--log-format=json");
    space.apply(&trial("t", &[]));
    operator.wait_for_log("running t");
    let lines: Vec<Value> = operator
        .log()
        .lines()
        .map(|it| it.parse().unwrap())
        .collect();
    let line = lines
        .iter()
        .find(|it| it["message"] == "running t")
        .unwrap();
    let span =
        json!({"name": "reconcile", "controller": "trial", "object": format!("{}/t", space.name)});
    assert_eq!(line["span"], span);
}
