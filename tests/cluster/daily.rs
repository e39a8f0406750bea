//! `opgen dev`, `opgen verify` and `opgen doctor`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    CLUSTER,
    support::{
        local::{Kubectl, Process, Program::Helm4},
        operators::*,
        *,
    },
};

/// Long enough for a build that has to queue behind the other tests'.
const BUILD_TIME: Duration = Duration::from_secs(400);

fn dev(project: &Project, flags: &[&str]) -> Process {
    let mut command = project.command(env!("CARGO_BIN_EXE_opgen"));
    command.arg("dev").args(flags);
    command.env("NEEDS", "v1/default/given");
    let process = Process::spawn(command, &project.root.with_file_name("dev.log")).unwrap();
    wait_for_log(&process, "watching for changes");
    process
}

#[track_caller]
fn wait_for_log(process: &Process, text: &str) {
    within(
        BUILD_TIME,
        || process.log_tail(60),
        |log| log.contains(text),
    );
}

/// A sample that the server refuses until there is that account.
const ORPHAN: &str = "{apiVersion: v1, kind: Pod, metadata: {name: orphan}, \
    spec: {serviceAccountName: late, containers: [{name: c, image: i}]}}";

/// A fixture that the operator gives children.
fn use_another_operators_kind(project: &Project) {
    let theirs = fixture("stand-ins/service-monitors.yaml");
    let import = format!("create api --external --from-crd {}", theirs.display());
    project.opgen(&import).ok();
    project.write(
        "config/samples/theirs.yaml",
        "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: m}, \
            spec: {selector: {}, endpoints: []}}",
    );
}

fn given_app(replicas: u32) -> String {
    format!("{}\n", myapp("given", json!({"replicas": replicas})))
}

#[test]
fn dev_runs_the_operator_follows_edits_and_leaves_nothing_when_killed() {
    let project = Project::init("developed", "--kind MyApp");
    project
        .opgen("create webhook --kind MyApp --defaulting")
        .ok();
    project.overlay("out-of-order");
    project.overlay("needs-a-fixture");
    project.replace("src/main.rs", "the_project", "developed");
    project.write("config/fixtures/given.yaml", &given_app(1));
    project.write("config/samples/orphan.yaml", ORPHAN);
    use_another_operators_kind(&project);
    let dev = dev(&project, &["--", "--log-format=json"]);
    assert_has(
        dev.log(),
        &[
            "pods are simulated",
            "error: Pod orphan (config/samples/orphan.yaml) is refused",
            "serviceaccount \"late\" not found",
        ],
    );
    assert_eq!(dev.log().matches("is refused").count(), 1, "{}", dev.log());
    within(
        PATIENCE,
        || dev.log(),
        |it| it.contains(r#""level":"INFO""#),
    );
    let log = dev.log();
    let kubeconfig = log
        .lines()
        .find_map(|it| it.strip_prefix("export KUBECONFIG="))
        .unwrap();
    let config: Value = std::fs::read_to_string(kubeconfig)
        .unwrap()
        .parse()
        .unwrap();
    let token = config["users"][0]["user"]["token"].as_str().unwrap();
    let kubectl = Kubectl::create(
        project.root.with_file_name("kubeconfig"),
        &config["clusters"][0]["cluster"],
        token,
    )
    .unwrap();
    let space = Space {
        name: "default".to_owned(),
        kubectl,
        audit_log: None,
    };
    let app = space.wait("myapp/myapp-sample", |it| {
        it["status"]["status"] == "Running"
    });
    assert_eq!(
        app["metadata"]["annotations"]["example.com/defaulted"],
        "true"
    );

    assert_has(space.run("get pods"), &["1/1"]);
    space.run("get pod/first --namespace=last");
    space.run("get servicemonitor/m");
    let given = space.wait_ready("myapp/given");
    assert_eq!(
        given["metadata"]["annotations"]["example.com/defaulted"],
        "true"
    );

    let types = "src/api/apps/v1/my_app.rs";
    project.replace(
        types,
        "pub port: i32,",
        "pub port: i32, pub colour: Option<Missing>,",
    );
    wait_for_log(&dev, "keeps running as it was");
    space.run("delete service/myapp-sample-service");
    space.wait_for("service/myapp-sample-service");

    space.run("scale myapp/myapp-sample --replicas=5");
    project.replace(types, "Missing", "String");
    wait_for_log(&dev, "Restarted");
    space.patch("myapp/myapp-sample", json!({"spec": {"colour": "red"}}));
    let after = space.wait_ready("myapp/myapp-sample");
    assert_eq!(
        (&after["spec"]["colour"], &after["metadata"]["uid"]),
        (&json!("red"), &app["metadata"]["uid"])
    );

    assert_eq!(after["spec"]["replicas"], 5);
    project.replace(
        "config/samples/apps_v1_myapp.yaml",
        "replicas: 2",
        "replicas: 3",
    );
    within(
        BUILD_TIME,
        || dev.log().matches("Restarted").count(),
        |it| *it == 2,
    );
    space.wait("myapp/myapp-sample", |it| it["spec"]["replicas"] == 3);

    // With the operator down, a fixture that it needs to start cannot wait for its webhook.
    let operator = format!("-P {} -x developed", dev.id());
    let operator = project.run("pgrep", &operator).ok().stdout;
    let kill = format!("kill -9 {operator}");
    Outcome::of(project.command("sh").args(["-c", &kill])).ok();
    wait_for_log(&dev, "the operator has ended");
    let account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: late}}";
    space.run("delete myapp/given");
    let fixtures = format!("{}---\n{account}", given_app(2));
    project.write("config/fixtures/given.yaml", &fixtures);
    within(
        BUILD_TIME,
        || dev.log().matches("Restarted").count(),
        |it| *it == 3,
    );
    assert_eq!(space.get("myapp/given")["spec"]["replicas"], 2);
    space.get("pod/orphan");
    let given = space.get("myapp/given");
    assert_eq!(
        given["metadata"]["annotations"]["example.com/defaulted"],
        "true"
    );

    let children = project
        .run("pgrep", &format!("-P {}", dev.id()))
        .ok()
        .stdout;
    assert!(children.lines().count() >= 4, "{children}");
    Outcome::of(
        project
            .command("sh")
            .args(["-c", &format!("kill -9 {}", dev.id())]),
    )
    .ok();
    // A process that nobody has reaped yet is dead all the same.
    let living = || {
        project
            .run(
                "ps",
                &format!("-o stat= -p {}", children.trim().replace('\n', ",")),
            )
            .stdout
    };
    until(living, |states| {
        states.lines().all(|it| it.starts_with('Z'))
    });
    assert!(!std::path::Path::new(kubeconfig).exists());
}

#[test]
fn dev_uses_an_existing_cluster_only_when_it_is_named() {
    let project = Project::init("visitor", "--group visitor --kind Guest --template blank")
        .on(&CLUSTER.admin);
    project
        .opgen("dev --context elsewhere")
        .failed(&["cannot use that context"]);
    let space = CLUSTER.new_space();
    let metadata = json!({"name": space.name, "labels": {"team": "a"}});
    space.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    let placed = format!("metadata:\n  namespace: {}", space.name);
    project.replace("config/samples/visitor_v1_guest.yaml", "metadata:", &placed);
    space.apply(&config_map("theirs", "untouched"));
    let fixtures = ["theirs", "missing"].map(|name| {
        let mut fixture = config_map(name, "fixture");
        fixture["metadata"]["namespace"] = json!(space.name);
        fixture
    });
    let fixtures = json!({"kind": "List", "items": fixtures}).to_string();
    project.write("config/fixtures/maps.json", &fixtures);
    project.write("config/samples/maps.json", &fixtures);
    let running = dev(&project, &["--context", "test"]);
    let listed = |name| {
        format!(
            "ConfigMap {}/{name} (config/fixtures/maps.json)",
            space.name
        )
    };
    assert_has(running.log(), &["left as they are", &listed("theirs")]);
    assert_lacks(running.log(), &[&listed("missing")]);
    assert_eq!(space.get("configmap/theirs")["data"]["key"], "untouched");
    assert_eq!(space.get("configmap/missing")["data"]["key"], "fixture");
    space.wait_ready("guest/guest-sample");
    let namespace = space.get(&format!("namespace/{}", space.name));
    assert_eq!(namespace["metadata"]["labels"]["team"], "a");

    drop(running);
    space.patch("crd/guests.visitor.example.com", foreign_conversion());
    project
        .opgen("dev --context test")
        .failed(&["has a conversion webhook"]);
}

fn foreign_conversion() -> Value {
    let client = json!({"service": {"namespace": "default", "name": "foreign"}});
    let webhook = json!({"clientConfig": client, "conversionReviewVersions": ["v1"]});
    json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})
}

#[test]
fn verify_passes_the_example_among_fixtures_and_shows_a_refused_sample() {
    let project = Project::init("verified", "--kind MyApp");
    project.overlay("out-of-order");
    project.write("config/fixtures/given.yaml", &given_app(1));
    project.overlay("gated");
    project.replace("src/lib.rs", "pub mod api;", "pub mod api;\nmod gate;");
    project.replace(
        "src/lib.rs",
        ".controller(",
        ".task(opgen_runtime::Task::start_up(gate::find_port))
        .webhook(opgen_runtime::Webhook::async_validation(gate::validate))
        .controller(",
    );
    use_another_operators_kind(&project);
    let table = project.opgen("verify").ok().stdout;
    assert_eq!(
        table.lines().filter(|it| it.starts_with("ok ")).count(),
        7,
        "{table}"
    );

    project.write("config/samples/orphan.yaml", ORPHAN);
    let ignoring = "verify --timeout=2 -- --watch-selector=nobody --log-format=json";
    project.opgen(ignoring).failed(&[
        "FAILED   converges",
        "Pod orphan (config/samples/orphan.yaml) is refused",
        "serviceaccount \"late\" not found",
        "MyApp default/myapp-sample: ",
    ]);

    project.write("config/fixtures/given.yaml", "kind: [");
    project.refuses("verify", &["cannot read config/fixtures/given.yaml"]);
    let repeated = project.opgen("verify -- --webhook-port=1");
    assert_eq!(
        repeated.failed(&["sets --webhook-port itself"]).code,
        Some(2)
    );
}

fn problems(project: &Project, arguments: &str) -> Vec<String> {
    let outcome = project.opgen(&format!("doctor {arguments} --output json"));
    let report: Value = outcome.stdout.parse().expect(&outcome.stderr);
    let problems = items(&report["problems"]);
    assert_eq!(outcome.code, Some(i32::from(!problems.is_empty())));
    problems
        .iter()
        .map(|it| format!("{}: {} / {}", it["check"], it["cause"], it["cure"]))
        .collect()
}

#[test]
fn doctor_names_what_is_wrong_with_an_install() {
    let project = Project::init("ailing", "--group ailing --kind Patient");
    assert_has(
        problems(&project, "").concat(),
        &["found no cluster", "KUBECONFIG"],
    );
    let closed = json!({"server": format!("https://127.0.0.1:{}", local::free_port().unwrap())});
    let project =
        project.on(&Kubectl::create(CLUSTER.scratch.path().join("closed"), &closed, "x").unwrap());
    assert_has(
        problems(&project, "").concat(),
        &["cannot reach context test", "current-context"],
    );

    let project = project.on(&CLUSTER.admin);
    assert_has(
        problems(&project, "").concat(),
        &[
            "patients.ailing.example.com is not installed",
            "make install",
        ],
    );
    let [first, second] = [(); 2].map(|()| CLUSTER.new_space());
    let install = |space: &Space, values: &str| {
        project
            .helm(
                Helm4,
                &format!(
                    "upgrade --install op CHART -n {} --set {values}",
                    space.name
                ),
            )
            .ok();
    };
    install(&first, "replicaCount=0");
    assert_eq!(problems(&project, ""), [""; 0]);

    let port = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/port";
    first.patch(
        "crd/patients.ailing.example.com",
        json!([{"op": "remove", "path": port}]),
    );
    assert_has(
        problems(&project, "").concat(),
        &["differs from the project's", ".spec.port: it is gone"],
    );
    project.make("install").ok();

    install(
        &first,
        "singleNamespace=true,extraArgs={--watch-namespace=}",
    );
    install(&second, "singleNamespace=true");
    let mut held = custom("ailing", "Patient", "held", json!({}));
    held["metadata"]["finalizers"] = json!(["example.com/never"]);
    until(
        || first.attempt("create -f -", &held.to_string()).err(),
        Option::is_none,
    );
    first.run("delete patient/held --wait=false");
    let found = until(
        || problems(&project, "").join("\n"),
        |it| it.contains("example.com/never"),
    );
    assert_has(
        &found,
        &[
            "may not get, list, watch patients cluster-wide",
            "watch the same objects",
            "it is not scheduled",
        ],
    );
    assert_lacks(
        &found,
        &[
            &format!("{}/op-ailing-controller-manager may not", second.name),
            "\"crd\"",
        ],
    );
}

#[test]
fn doctor_names_webhooks_that_cannot_be_reached_or_trusted() {
    let project = Project::init("unhooked", "--group unhooked --kind Hook").on(&CLUSTER.admin);
    project
        .opgen("create webhook --kind Hook --defaulting")
        .ok();
    let space = CLUSTER.new_space();
    project
        .helm(
            Helm4,
            &format!(
                "install unhooked CHART -n {} --set replicaCount=0",
                space.name
            ),
        )
        .ok();
    assert_has(
        problems(&project, "").concat(),
        &["has no endpoint", "have no certificate"],
    );

    let host = format!("unhooked-webhook.{}.svc", space.name);
    let configuration =
        space.run("get mutatingwebhookconfigurations -l app.kubernetes.io/name=unhooked -o name");
    let issue = |host: &str, last_year| {
        let mut params = rcgen::CertificateParams::new([host.to_owned()]).unwrap();
        params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        json!(k8s_openapi::ByteString(
            params
                .self_signed(&rcgen::KeyPair::generate().unwrap())
                .unwrap()
                .pem()
                .into()
        ))
    };
    let (good, expired, misnamed) = (issue(&host, 2200), issue(&host, 2000), issue("other", 2200));
    for (served, bundle, fault) in [
        (&expired, &expired, Some("expired")),
        (&misnamed, &misnamed, Some("another name")),
        (&good, &expired, Some("does not trust")),
        (&good, &good, None),
    ] {
        space.patch(
            "secret/unhooked-webhook-cert",
            json!({"data": {"tls.crt": served}}),
        );
        space.patch(
            &configuration,
            json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": bundle}]),
        );
        let found = problems(&project, "");
        assert_eq!(found.len(), 1 + usize::from(fault.is_some()), "{found:?}");
        assert_has(found.concat(), fault.as_slice());
    }
}

#[test]
fn doctor_compares_storage_and_conversion_and_survives_a_refusal() {
    let project =
        Project::init("staged", "--group staged --kind Act --template blank").on(&CLUSTER.admin);
    let (space, crd) = (CLUSTER.new_space(), "crd/acts.staged.example.com");
    let bases = project.root.join("config/crd/bases");
    CLUSTER.admin.install_crds(&bases).unwrap();
    space.patch(crd, foreign_conversion());
    let found = problems(&project, "");
    assert_eq!(found.len(), 1, "{found:?}");
    assert_has(&found[0], &["default/foreign has no endpoint"]);

    project.opgen("create api --kind Act --version v2").ok();
    project
        .opgen("create webhook --kind Act --version v2 --conversion --spoke v1")
        .ok();
    CLUSTER.admin.install_crds(&bases).unwrap();
    space.patch(crd, json!({"spec": {"conversion": null}}));
    assert_has(problems(&project, "").concat(), &["has no conversion"]);

    let store = |index, value| json!({"op": "replace", "path": format!("/spec/versions/{index}/storage"), "value": value});
    let is_first_stored = space.get(crd)["spec"]["versions"][0]["storage"] == true;
    space.patch(
        crd,
        json!([store(0, !is_first_stored), store(1, is_first_stored)]),
    );
    let rule = json!({"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": ["get"]});
    CLUSTER.admin.grant("onlooker", None, &[rule]).unwrap();
    let project = project.on(&CLUSTER.admin.as_account("onlooker").unwrap());
    let found = until(
        || problems(&project, "").concat(),
        |it| it.contains("stores v2, and the project's v1"),
    );
    assert_has(
        found,
        &[
            "cannot check that the operator's pods",
            "cannot check that the webhooks",
        ],
    );
    let tree = project.opgen(&format!("doctor {crd}")).ok();
    assert_has(
        tree.stdout,
        &["not run  children", "could not be listed", "pods"],
    );
}

#[test]
fn doctor_overlooks_a_failed_pod_of_a_ready_owner() {
    let space = CLUSTER.new_space();
    let create_pod = |name: &str, owners: Value| {
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "ownerReferences": owners},
            "spec": {"containers": [{"name": "c", "image": "i"}]},
        });
        until(
            || space.attempt("create -f -", &pod.to_string()).err(),
            Option::is_none,
        );
    };
    create_pod("owner", json!([]));
    space.set_status("pod/owner", json!({"phase": "Succeeded"}));
    let uid = &space.get("pod/owner")["metadata"]["uid"];
    create_pod(
        "attempt",
        json!([{"apiVersion": "v1", "kind": "Pod", "name": "owner", "uid": uid}]),
    );
    let nowhere = Project::empty("no-project").on(&space.kubectl);
    let found = || problems(&nowhere, &format!("pod/owner -n {}", space.name));
    assert_has(found().concat(), &["Pod attempt"]);
    space.set_status("pod/attempt", json!({"phase": "Failed"}));
    assert_eq!(found(), [""; 0]);
}
