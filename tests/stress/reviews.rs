//! The memory of the webhooks under many large reviews at once.

use std::process::Command;

use serde_json::{Map, Value, json};

use crate::support::{
    local::free_port,
    operators::{HOOKS, myapp},
    *,
};

const CHARTS_LIMIT_IN_KIB: u64 = 256 << 10;

#[test]
fn reviews_stay_within_the_charts_memory_limit_however_many_arrive() {
    let cluster = Cluster::start(&[]);
    let (folder, port) = (cluster.scratch.path(), free_port().unwrap());
    write_certificate(folder);
    let flags = format!(
        "--webhook-port={port} --webhook-cert-path={}",
        folder.display()
    );
    let account = cluster.admin.as_account("hooks").unwrap();
    let operator = Running::launch(Command::new(&HOOKS.executable), &account, &flags);
    until(|| operator.probe("/readyz?only=webhooks"), |it| it.0 == 200);

    let with_fields = |count: usize| {
        let mut app = myapp("a", json!({}));
        let fields = (0..count).map(|it| (format!("k{it:06}"), json!("v")));
        app["metadata"]["annotations"] = Map::from_iter(fields).into();
        app
    };
    let admission = |object: Value| json!({"request": {"uid": "u", "object": object}});
    let conversion = json!({"request": {
        "uid": "u",
        "desiredAPIVersion": "apps.example.com/v2",
        "objects": vec![with_fields(1000); 2150],
    }});
    let nested = json!({"spec": {}, "more": vec![json!({"a": 0}); 900_000]});
    let [mutate, validate] =
        ["mutate", "validate"].map(|it| format!("/{it}-apps-example-com-v2-myapp"));
    let pod = |volumes| json!({"spec": {"containers": [], "volumes": vec![json!({"name": "a", "emptyDir": {}}); volumes]}});
    let rows = [
        (
            "/mutate--v1-pod",
            admission(pod(88_000)),
            2,
            4,
            "so many fields",
        ),
        (
            "/mutate--v1-pod",
            admission(pod(27_000)),
            0,
            8,
            r#""allowed":true"#,
        ),
        (
            &*validate,
            admission(with_fields(520_000)),
            7,
            8,
            r#""allowed":true"#,
        ),
        (
            &*mutate,
            admission(with_fields(520_000)),
            7,
            8,
            r#""patchType":"JSONPatch""#,
        ),
        (&*mutate, admission(nested), 7, 8, "so many fields"),
        ("/convert", conversion, 30, 8, r#""status":"Success""#),
        (
            &*mutate,
            admission(with_fields(3000)),
            0,
            300,
            r#""patchType":"JSONPatch""#,
        ),
    ];
    let mut requests = Vec::new();
    for (index, (path, review, megabytes, copies, expected)) in rows.into_iter().enumerate() {
        let (file, body) = (folder.join(format!("{index}.json")), review.to_string());
        assert_eq!(body.len() / 1_000_000, megabytes);
        std::fs::write(&file, body).unwrap();
        let (url, data) = (
            format!("https://127.0.0.1:{port}{path}"),
            format!("@{}", file.display()),
        );
        let send = move || http(&url, &["--max-time", "40", "--data-binary", &data]);
        let (_, answer) = send();
        assert!(answer.contains(expected), "row {index}: {answer:.300}");
        requests.extend(std::iter::repeat_n((send, copies < 100, expected), copies));
    }
    let answered = std::thread::scope(|scope| {
        let clients = requests.into_iter().map(|(send, is_large, expected)| {
            scope.spawn(move || {
                let (_, answer) = send();
                // An unoptimized build cannot get through all the large ones in 30 s.
                let is_late = is_large && !answer.contains("response");
                assert!(answer.contains(expected) || is_late, "{answer:.300}");
                answer.contains(expected)
            })
        });
        Vec::from_iter(
            Vec::from_iter(clients)
                .into_iter()
                .map(|it| it.join().unwrap()),
        )
    });
    println!(
        "{} of {} were answered in time",
        answered.iter().filter(|it| **it).count(),
        answered.len()
    );

    let status =
        std::fs::read_to_string(format!("/proc/{}/status", operator.process.id())).unwrap();
    let peak = status
        .split_once("VmHWM:")
        .unwrap()
        .1
        .split_whitespace()
        .next();
    let peak: u64 = peak.unwrap().parse().unwrap();
    println!("the peak was {} MiB", peak >> 10);
    assert!(peak < CHARTS_LIMIT_IN_KIB, "{peak} KiB");
}
