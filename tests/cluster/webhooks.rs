//! The chart is installed for its roles and configurations. The operator runs here, under the
//! chart's service account, and the API server reaches it through an ExternalName Service.

use std::{process::Command, sync::LazyLock};

use serde_json::{Value, json};

use crate::support::{
    local::{Process, Program::Helm4, free_port, output_of},
    operators::*,
    *,
};

const ACCOUNT: &str = "hooks-controller-manager";
const CRD: &str = "crd/myapps.apps.example.com";

struct Install {
    cluster: Cluster,
    home: Space,
    port: u16,
    configuration: String,
}

static SHARED: LazyLock<(Install, Running)> = LazyLock::new(|| {
    let install = Install::on(Cluster::start(&[]));
    let operator = install.run();
    (install, operator)
});

impl Install {
    fn on(cluster: Cluster) -> Self {
        let (home, port) = (cluster.space("default"), free_port().unwrap());
        let rendered = HOOKS
            .project
            .helm(Helm4, "template hooks CHART")
            .ok()
            .stdout;
        let (mut objects, mut configuration) = (yaml_documents(&rendered), String::new());
        objects.retain(|it| it["kind"] != "Deployment");
        installed::keep_served(&home, &mut objects);
        for object in &mut objects {
            if object["kind"] == "Service" {
                object["spec"] = json!({"type": "ExternalName", "externalName": "localhost"});
            }
            for pointer in ["/webhooks/0", "/webhooks/1", "/spec/conversion/webhook"] {
                object
                    .pointer_mut(pointer)
                    .into_iter()
                    .for_each(|it| it["clientConfig"]["service"]["port"] = port.into());
            }
            if object["kind"] == "MutatingWebhookConfiguration" {
                configuration = object["metadata"]["name"].as_str().unwrap().to_owned();
            }
        }
        home.apply(&json!({"apiVersion": "v1", "kind": "List", "items": objects}));
        Self {
            cluster,
            home,
            port,
            configuration,
        }
    }

    fn command(&self, account: &str) -> Command {
        let mut command = Command::new(&HOOKS.executable);
        command.env(
            "KUBECONFIG",
            self.cluster.admin.as_account(account).unwrap().kubeconfig(),
        );
        command
    }

    fn launch(&self) -> Running {
        let flags = format!(
            "--webhook-port={} --webhook-service=hooks-webhook --webhook-configuration={}",
            self.port, self.configuration
        );
        let kubectl = self.cluster.admin.as_account(ACCOUNT).unwrap();
        Running::launch(Command::new(&HOOKS.executable), &kubectl, &flags)
    }

    fn run(&self) -> Running {
        let operator = self.launch();
        operator.wait_until_ready();
        until(|| self.try_create().err(), Option::is_none);
        operator
    }

    /// Passes through all three sorts of webhook.
    fn try_create(&self) -> Result<String, String> {
        self.home.attempt(
            "create --dry-run=server -f -",
            &myapp("probe", json!({})).to_string(),
        )
    }

    fn post(&self, path: &str, body: &str) -> (u16, String) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, body).unwrap();
        let data = format!("@{}", file.path().display());
        http(
            &format!("https://127.0.0.1:{}{path}", self.port),
            &["--data-binary", &data],
        )
    }
}

#[test]
fn defaults_are_set_and_changes_are_judged() {
    let (install, operator) = &*SHARED;
    let space = install.cluster.new_space();
    let create =
        |name: &str, spec: Value| space.attempt("create -f -", &myapp(name, spec).to_string());
    assert_has(
        create("big", json!({"replicas": 11})).unwrap_err(),
        &["\"big\" is invalid: spec.replicas: must be at most 10"],
    );
    assert_has(
        create("panic", json!({})).unwrap_err(),
        &["webhook panicked at src/webhooks", "an unlucky name"],
    );
    let latest = myapp("latest", json!({"image": "nginx:latest"})).to_string();
    let strict = space.attempt("create --dry-run=server --warnings-as-errors -f -", &latest);
    assert_has(
        strict.unwrap_err(),
        &["Warning: the latest tag moves", "v1 MyApp is deprecated"],
    );

    create("web", json!({"replicas": 0, "image": "mine"})).unwrap();
    let stored = space.wait_ready("myapp/web");
    assert_eq!(stored["spec"]["containerImage"], "mine");
    assert_eq!(
        stored["metadata"]["annotations"],
        json!({"example.com/defaulted-for-all": ""})
    );
    let edit = space.attempt(
        r#"patch myapp/web --type=merge -p {"spec":{"port":81}}"#,
        "",
    );
    assert_has(edit.unwrap_err(), &["spec.port: must stay 80"]);
    space.run("label myapp/web protected=yes");
    assert_has(
        space.attempt("delete myapp/web", "").unwrap_err(),
        &["it is protected"],
    );
    space.run("label myapp/web protected-");
    space.run("delete myapp/web");
    assert_has(
        operator.scrape(),
        &[
            "controller_runtime_webhook_requests_total{code=\"200\",webhook=\"/validate-apps-example-com-v2-myapp\"}",
            "controller_runtime_webhook_latency_seconds_count{webhook=\"/convert\"}",
        ],
    );
}

#[test]
fn a_built_in_kind_is_defaulted_and_unknown_fields_stay_where_they_were() {
    let install = &SHARED.0;
    let space = install.cluster.new_space();
    space.wait_for("serviceaccount/default");
    space.run("run inject-me --image=main");
    assert_eq!(
        space.run("get pod/inject-me -o jsonpath={.spec.containers[*].name}"),
        "sidecar inject-me"
    );

    // As a newer API server would send it.
    let pod = |containers: Value| json!({"apiVersion": "v1", "kind": "Pod", "future": 1, "spec": {"future": 2, "containers": containers}});
    let mut sent = pod(
        json!([{"name": "inject-me", "future": 3, "workingDir": "/"}, {"name": "other", "future": 4}]),
    );
    let review = json!({"request": {"uid": "u", "object": sent}});
    let answer: Value = install
        .post("/mutate--v1-pod", &review.to_string())
        .1
        .parse()
        .unwrap();
    let patch: k8s_openapi::ByteString =
        serde_json::from_value(answer["response"]["patch"].clone()).unwrap();
    json_patch::patch(
        &mut sent,
        &serde_json::from_slice::<json_patch::Patch>(&patch.0).unwrap(),
    )
    .unwrap();
    assert_eq!(
        sent,
        pod(json!([
            {"name": "sidecar", "image": "sidecar"},
            {"name": "inject-me", "future": 3, "tty": true},
            {"name": "other", "future": 4, "tty": true},
        ]))
    );
}

#[test]
fn conversion_keeps_the_nulls_that_it_was_given_and_adds_none() {
    let convert = |spec: Value| {
        let request = json!({"uid": "u", "desiredAPIVersion": "apps.example.com/v2", "objects": [myapp("a", spec)]});
        let answer: Value = SHARED
            .0
            .post("/convert", &json!({"request": request}).to_string())
            .1
            .parse()
            .unwrap();
        answer["response"]["convertedObjects"][0]["spec"]
            .get("appName")
            .cloned()
    };
    assert_eq!(
        [convert(json!({})), convert(json!({"appName": null}))],
        [None, Some(Value::Null)]
    );
}

#[test]
fn bad_requests_are_refused_and_the_server_stays_up() {
    let install = &SHARED.0;
    let path = "/mutate-apps-example-com-v2-myapp";
    for (path, body, status) in [
        (path, "not json".to_owned(), 400),
        (path, "[]".to_owned(), 400),
        (path, "[".repeat(100_000), 400),
        (path, " ".repeat(9 << 20), 413),
        ("/convert", "{}".to_owned(), 400),
        ("/elsewhere", "{}".to_owned(), 404),
    ] {
        assert_eq!(install.post(path, &body).0, status, "{path} {:.20}", body);
    }
    let odd = json!({"request": {"uid": "u", "object": {"spec": 7}, "objects": [7], "desiredAPIVersion": "v9"}});
    assert_has(
        install.post(path, &odd.to_string()).1,
        &["\"allowed\":false", "does not fit"],
    );
    assert_has(install.post("/convert", &odd.to_string()).1, &["Failure"]);
    install.try_create().unwrap();
}

#[test]
fn the_operator_may_touch_only_its_own_secret_configurations_and_crds() {
    let install = &SHARED.0;
    let may = |what: &str| {
        install
            .home
            .attempt(
                &format!("auth can-i {what} --as=system:serviceaccount:default:{ACCOUNT}"),
                "",
            )
            .is_ok()
    };
    assert!(may("patch secrets/hooks-webhook-cert") && may(&format!("patch {CRD}")));
    for what in [
        "list secrets",
        "create secrets",
        "patch crd/other",
        "patch mutatingwebhookconfigurations/other",
    ] {
        assert!(!may(what), "{what}");
    }
    let plain = MYAPP.project.helm(Helm4, "template CHART").ok().stdout;
    let config = snapshot(&MYAPP.project.root.join("config")).into_values();
    assert_lacks(
        config.chain([plain]).collect::<String>().to_lowercase(),
        &["webhook", "secret"],
    );
}

#[test]
fn without_a_certificate_the_ways_out_are_named() {
    let install = &SHARED.0;
    for flags in [&[][..], &["--webhook-cert-path=/nowhere"]] {
        let ways = [
            "ENABLE_WEBHOOKS=false",
            "--webhook-cert-path",
            "make deploy",
        ];
        Outcome::of(install.command(ACCOUNT).args(flags)).failed(&ways);
    }
    let mut without = Command::new(&HOOKS.executable);
    without
        .env("ENABLE_WEBHOOKS", "false")
        .env("WATCH_NAMESPACE", "kube-public");
    Running::launch(
        without,
        &install.cluster.admin.as_account(ACCOUNT).unwrap(),
        "",
    )
    .wait_until_ready();
}

#[test]
fn a_wiped_bundle_or_a_deleted_or_foreign_secret_heals_and_webhooks_answer_while_unready() {
    let install = Install::on(Cluster::start(&[]));
    let operator = install.run();
    let configuration = format!("validatingwebhookconfiguration/{}", install.configuration);
    install.home.patch(
        &configuration,
        json!([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]),
    );
    install.home.wait(&configuration, |it| {
        it["webhooks"][0]["clientConfig"]["caBundle"].is_string()
    });
    until(|| install.try_create().err(), Option::is_none);

    let secret = "secret/hooks-webhook-cert";
    let first = install.home.get(secret)["data"]["tls.crt"].clone();
    install.home.run(&format!("delete {secret}"));
    let current = || {
        install
            .try_create()
            .map(|_| install.home.get(secret)["data"]["tls.crt"].clone())
            .unwrap()
    };
    until(current, |it| it.is_string() && *it != first);

    drop(operator);
    // As a backup from another namespace would restore it.
    let foreign =
        rcgen::generate_simple_self_signed(["hooks-webhook.elsewhere.svc".to_owned()]).unwrap();
    let (certificate, key) = (foreign.cert.pem(), foreign.signing_key.serialize_pem());
    let data = json!({"tls.crt": certificate, "ca.crt": certificate, "tls.key": key});
    let annotations = json!({"opgen/renew-after": "2999-01-01T00:00:00Z"});
    install.home.patch(
        secret,
        json!({"metadata": {"annotations": annotations}, "stringData": data}),
    );
    let binding = install
        .configuration
        .replace("-webhook", "-manager-rolebinding");
    install
        .home
        .run(&format!("delete clusterrolebinding {binding}"));
    let operator = install.launch();
    operator.wait_for_log("missing permission");
    until(|| install.try_create().err(), Option::is_none);
    assert_eq!(operator.probe("/readyz").0, 503);
    until(|| operator.probe("/readyz?only=webhooks"), |it| it.0 == 200);
}

#[test]
fn old_objects_are_converted_at_a_cold_start_and_an_interrupted_migration_is_finished() {
    let cluster = Cluster::start(&[&MYAPP.project]);
    let space = cluster.new_space();
    space.create_all((0..210).map(|n| {
        myapp(
            &format!("old{n}"),
            json!({"replicas": 0, "image": format!("image{n}")}),
        )
    }));
    let install = Install::on(cluster);
    let operator = install.run();
    assert_eq!(
        space.wait_ready("myapps.v2.apps.example.com/old7")["spec"]["containerImage"],
        "image7"
    );

    let stored_versions = || space.get(CRD)["status"]["storedVersions"].clone();
    let role = install
        .configuration
        .replace("-webhook", "-storage-migrator-role");
    space.run(&format!(
        "create clusterrolebinding migrator --clusterrole={role} --serviceaccount=default:migrator"
    ));
    let migrate = || {
        let mut command = install.command("migrator");
        command.arg("migrate-storage");
        command
    };
    let migrating = Process::spawn(
        migrate(),
        &install.cluster.scratch.path().join("migrate.log"),
    )
    .unwrap();
    let audit = || std::fs::read_to_string(space.audit_log.as_ref().unwrap()).unwrap();
    until(
        || {
            audit()
                .lines()
                .any(|it| it.contains(":migrator") && it.contains("\"patch\""))
        },
        |started| *started,
    );
    drop(migrating);
    assert_eq!(stored_versions(), json!(["v1", "v2"]));

    space.patch(
        CRD,
        json!([{"op": "replace", "path": "/spec/versions/0/served", "value": false}]),
    );
    output_of(&mut migrate(), "").unwrap();
    assert_eq!(stored_versions(), json!(["v2"]));
    drop(operator);
    space.run("delete mutatingwebhookconfigurations,validatingwebhookconfigurations --all");
    let mut crd = yaml_documents(
        &HOOKS
            .project
            .read("charts/hooks/files/crds/apps.example.com_myapps.yaml"),
    )
    .remove(0);
    crd["spec"]["versions"].as_array_mut().unwrap().remove(0);
    space.apply(&crd);
    assert_eq!(
        space.get(CRD)["spec"]["conversion"],
        json!({"strategy": "None"})
    );
    let objects = space.list("myapps.v2.apps.example.com");
    assert_eq!(objects.len(), 210);
    for object in &objects {
        let name = object["metadata"]["name"].as_str().unwrap();
        assert_eq!(
            object["spec"]["containerImage"],
            name.replace("old", "image")
        );
    }
    space.apply(&json!({"apiVersion": "apps.example.com/v2", "kind": "MyApp", "metadata": {"name": "old7"}, "spec": {"replicas": 1}}));
}

#[test]
fn the_objects_for_cert_manager_fit_its_crds() {
    let render = |more: &str| {
        let command = format!("template hooks CHART --set webhooks.certificates=certManager{more}");
        HOOKS.project.helm(Helm4, &command).ok().stdout
    };
    assert_lacks(render(""), &["kind: Secret", "- secrets"]);
    assert_eq!(
        render("")
            .matches("cert-manager.io/inject-ca-from: default/hooks-webhook")
            .count(),
        3
    );
    assert_lacks(
        render(",clusterResources.enabled=false")
            .replace("ENABLE_WEBHOOKS", "")
            .to_lowercase(),
        &["webhook"],
    );

    let home = &SHARED.0.home;
    let crds = fixture("stand-ins/cert-manager.yaml");
    home.kubectl.install_crds(&crds).unwrap();
    charts::assert_cert_manager_accepts(home, &HOOKS.project);
}
