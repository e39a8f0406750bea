//! The example with the feature `otlp`, and a real OpenTelemetry collector.

use opgen_test_support as support;

use std::{net::TcpStream, process::Command, sync::LazyLock};

use serde_json::{Value, json};
use support::{
    local::{Process, ScratchDir, free_port},
    operators::{Built, myapp},
    *,
};

static TRACED: LazyLock<Built> = LazyLock::new(|| {
    let project = Project::init("traced-operator", "--kind MyApp");
    project.replace("Cargo.toml", "[\"mimalloc\"]", "[\"mimalloc\", \"otlp\"]");
    project
        .opgen("create webhook --kind MyApp --defaulting")
        .ok();
    Built::new(project)
});

struct Collector {
    process: Process,
    http: String,
    grpc: String,
    _folder: ScratchDir,
}

impl Collector {
    fn start() -> Self {
        let folder = ScratchDir::new().unwrap();
        for (name, text) in snapshot(&repository().join("tests/traces/collector")) {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let mut go = Command::new("go");
        Outcome::of(
            go.current_dir(folder.path())
                .args(["build", "-mod=mod", "."]),
        )
        .ok();
        let [http, grpc] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port().unwrap()));
        let config = json!({
            "receivers": {"otlp": {"protocols": {"http": {"endpoint": http}, "grpc": {"endpoint": grpc}}}},
            "exporters": {"print": {}},
            "service": {
                "telemetry": {"metrics": {"level": "none"}},
                "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["print"]}},
            },
        });
        std::fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
        let mut command = Command::new(folder.path().join("collector"));
        command
            .current_dir(folder.path())
            .arg("--config=file:config.json");
        let process = Process::spawn(command, &folder.path().join("log")).unwrap();
        let listens = || [&http, &grpc].map(|it| TcpStream::connect(it).is_ok());
        until(|| (listens(), process.log()), |it| it.0 == [true; 2]);
        Self {
            process,
            http: format!("http://{http}"),
            grpc: format!("http://{grpc}"),
            _folder: folder,
        }
    }

    fn spans_of(&self, service: &str) -> Vec<Value> {
        let log = self.process.log();
        let batches = Vec::from_iter(log.lines().filter_map(|it| it.parse::<Value>().ok()));
        let resources = batches.iter().flat_map(|it| items(&it["resourceSpans"]));
        let own = resources.filter(|it| attribute(&it["resource"], "service.name") == service);
        let scopes = own.flat_map(|it| items(&it["scopeSpans"]));
        scopes.flat_map(|it| items(&it["spans"])).cloned().collect()
    }
}

fn attribute<'a>(of: &'a Value, key: &str) -> &'a str {
    let found = items(&of["attributes"]).iter().find(|it| it["key"] == key);
    let value = found.and_then(|it| it["value"].as_object()?.values().next()?.as_str());
    value.unwrap_or_default()
}

#[test]
fn each_reconcile_review_and_request_is_a_span() {
    let (collector, cluster) = (Collector::start(), Cluster::start(&[&TRACED.project]));
    let folder = cluster.scratch.path();
    write_certificate(folder);
    let run = |variables: &[(&str, &str)]| {
        let space = cluster.new_space();
        let account = Account::new(&TRACED, &space);
        let port = free_port().unwrap();
        let flags = format!(
            "--log-level=warn --webhook-port={port} --webhook-cert-path={}",
            folder.display()
        );
        let mut operator = account.launch_with(&space.name, &flags, variables);
        space.apply(&myapp("web", json!({"replicas": 0})));
        space.wait_ready("myapp/web");
        let review = json!({"request": {"uid": "u", "object": myapp("a", json!({}))}}).to_string();
        let url = format!("https://127.0.0.1:{port}/mutate-apps-example-com-v1-myapp");
        assert_eq!(http(&url, &["--data", &review]).0, 200);
        let writes = account.settled_writes().len();
        let reconciles = operator.metric("controller_runtime_reconcile_total") as usize;
        operator.signal("TERM");
        until(|| operator.process.exit_status(), Option::is_some);
        assert_eq!(operator.log(), "");
        (format!("{}/web", space.name), reconciles, writes)
    };
    let endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT";
    let by_grpc = [
        (endpoint, &*collector.grpc),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_SERVICE_NAME", "renamed"),
    ];
    for (service, variables) in [
        ("traced-operator", &[(endpoint, &*collector.http)][..]),
        ("renamed", &by_grpc),
    ] {
        let (object, reconciles, writes) = run(variables);
        let spans = collector.spans_of(service);
        let roots = Vec::from_iter(spans.iter().filter(|it| it["name"] == "reconcile"));
        assert_eq!(roots.len(), reconciles);
        assert_eq!(spans.iter().filter(|it| it["name"] == "review").count(), 1);
        assert!(roots.iter().all(|it| attribute(it, "object") == object));
        let is_child = |it: &&Value| {
            roots
                .iter()
                .any(|root| root["spanId"] == it["parentSpanId"])
        };
        let requests = Vec::from_iter(spans.iter().filter(is_child).map(|it| {
            let keys = [
                "http.request.method",
                "url.path",
                "http.response.status_code",
            ];
            keys.map(|key| attribute(it, key)).join(" ")
        }));
        assert_eq!(
            requests.iter().filter(|it| !it.starts_with("GET")).count(),
            writes
        );
        assert_has(
            requests.join("\n"),
            &["/deployments/web-deployment 201", "/myapps/web/status 200"],
        );
    }

    for off in [
        ("OTEL_SDK_DISABLED", "true"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_TRACES_SAMPLER", "always_off"),
    ] {
        run(&[
            (endpoint, &collector.http),
            ("OTEL_SERVICE_NAME", "off"),
            off,
        ]);
        assert_eq!(collector.spans_of("off"), [] as [Value; 0], "{off:?}");
    }
}
