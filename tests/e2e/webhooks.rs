use std::sync::{LazyLock, mpsc::TryRecvError};

use rcgen::{CertifiedKey, KeyPair};
use serde_json::{Value, json};

use crate::{
    CLUSTER, EXAMPLE,
    installs::operator_pods,
    is_ready, remove_crds,
    support::{
        local::Program::{self, Helm3, Helm4},
        operators::{evolve, myapp},
        *,
    },
};

const CRD: &str = "crd/myapps.apps.example.com";

/// The example a release later: v2 renames a field, and there are webhooks.
pub static EVOLVED: LazyLock<Project> = LazyLock::new(|| {
    let project = evolved();
    release(&project, "v2");
    project
});

fn evolved() -> Project {
    let project = Project::init("myapp-operator", "--kind MyApp").on(&CLUSTER.admin);
    evolve(&project);
    project
}

pub fn release(project: &Project, tag: &str) {
    project.opgen("gen").ok();
    project
        .make(&format!("docker-build kind-load IMG=myapp-operator:{tag}"))
        .ok();
}

pub fn install(project: &Project, helm: Program, space: &Space, values: &str) {
    let release = format!("upgrade --install op CHART -n {} --wait", space.name);
    project
        .helm(helm, &format!("{release} --set image.tag=v2,{values}"))
        .ok();
}

pub fn uninstall(space: &Space) {
    EVOLVED
        .helm(Helm4, &format!("uninstall op -n {}", space.name))
        .ok();
    until(|| operator_pods(space), Vec::is_empty);
}

/// The annotations that a new v1 object would get. It passes through all three sorts of webhook.
pub fn defaulted(space: &Space) -> Result<Value, String> {
    let object = space.attempt(
        "create --dry-run=server -o json -f -",
        &myapp("probe", json!({})).to_string(),
    )?;
    Ok(object.parse::<Value>().unwrap()["metadata"]["annotations"].take())
}

#[track_caller]
pub fn assert_admission(space: &Space, answered_for: &str) {
    let expected = json!({format!("example.com/defaulted-for-{answered_for}"): ""});
    assert_eq!(until(|| defaulted(space), Result::is_ok), Ok(expected));
    let refused = || {
        space
            .attempt(
                "create -f -",
                &myapp("big", json!({"replicas": 11})).to_string(),
            )
            .unwrap_err()
    };
    until(refused, |it| it.contains("must be at most 10"));
}

/// Runs `action` under continuous requests, of which none may fail. Returns how many there were.
pub fn drops_no_request(space: &Space, action: impl FnOnce()) -> usize {
    let (running, stopped) = std::sync::mpsc::channel::<()>();
    let stopped = std::sync::Mutex::new(stopped);
    let ask = || {
        let goes_on = |_: &_| stopped.lock().unwrap().try_recv() == Err(TryRecvError::Empty);
        Vec::from_iter(
            (0..)
                .take_while(goes_on)
                .map(|_: usize| defaulted(space).err()),
        )
    };
    let answers = std::thread::scope(|scope| {
        let (clients, running) = ([(); 2].map(|()| scope.spawn(ask)), running);
        action();
        drop(running);
        clients.map(|it| it.join().unwrap()).concat()
    });
    let failures = Vec::from_iter(answers.iter().flatten());
    assert!(
        failures.is_empty(),
        "of {} requests, these failed: {failures:#?}",
        answers.len()
    );
    answers.len()
}

#[test]
fn under_make_deploy_the_bundle_survives_and_the_operators_pod_comes_back() {
    EVOLVED.make("deploy IMG=myapp-operator:v2").ok();
    let (home, space) = (CLUSTER.space("myapp-operator-system"), CLUSTER.new_space());
    assert_admission(&space, "all");
    drops_no_request(&space, || {
        drop(EVOLVED.make("deploy IMG=myapp-operator:v2").ok())
    });

    home.run("delete pods --all");
    until(|| operator_pods(&home), |pods| pods.iter().any(is_ready));
    assert_admission(&space, "all");
    EVOLVED.make("smoke-test undeploy").ok();
}

#[test]
fn rotation_and_an_upgrade_that_keeps_the_pods_drop_no_request_and_every_replica_answers() {
    for helm in [Helm3, Helm4] {
        let space = CLUSTER.new_space();
        install(&EVOLVED, helm, &space, "replicaCount=2");
        assert_admission(&space, "all");
        let secret = "secret/op-myapp-operator-webhook-cert";
        drops_no_request(&space, || {
            install(
                &EVOLVED,
                helm,
                &space,
                "replicaCount=2,podDisruptionBudget.enabled=true",
            );
            // The second drops the first certificate from the bundle.
            for _ in 0..if helm == Helm4 { 2 } else { 0 } {
                let old = space.get(secret)["data"]["tls.crt"].clone();
                space.run(&format!("annotate {secret} opgen/renew-after-"));
                space.wait(secret, |it| it["data"]["tls.crt"] != old);
            }
            // The input: requests go on while the replicas switch, which nothing here can see.
            std::thread::sleep(seconds(3));
        });
        for pod in space.names("pods") {
            let answer = crate::proxied(&space, &format!("pods/https:{pod}:9443"), "/convert");
            assert_has(answer.unwrap_err(), &["MethodNotAllowed"]);
        }
        uninstall(&space);
        remove_crds();
    }
}

#[test]
fn two_releases_answer_for_their_own_namespaces_and_hand_conversion_over() {
    let [first, second, neither] = [(); 3].map(|()| CLUSTER.new_space());
    for space in [&first, &second] {
        install(&EVOLVED, Helm4, space, "singleNamespace=true");
    }
    for space in [&first, &second] {
        assert_admission(space, &space.name);
    }
    assert_eq!(defaulted(&neither), Ok(Value::Null));
    let converter = || {
        first.get(CRD)["spec"]["conversion"]["webhook"]["clientConfig"]["service"]["namespace"]
            .clone()
    };
    assert_eq!(converter(), first.name);

    uninstall(&first);
    until(converter, |it| *it == second.name);
    assert_admission(&second, &second.name);
    install(&EVOLVED, Helm4, &first, "singleNamespace=true");
    assert_admission(&first, &first.name);
    assert_eq!(converter(), second.name);
    [first, second].iter().for_each(uninstall);
    remove_crds();
}

#[test]
fn objects_survive_a_rename_a_migration_and_the_removal_of_their_version() {
    let space = CLUSTER.new_space();
    install(&EXAMPLE, Helm4, &space, "image.tag=v1.0.0");
    space.apply(&myapp("old", json!({"replicas": 0, "image": "mine"})));
    space.wait_ready("myapp/old");
    let child = space.get("deployment/old-deployment");
    let is_intact = || {
        let read = "get myapps.v2.apps.example.com/old -o jsonpath={.spec.containerImage}";
        assert_eq!(space.run(read), "mine");
        assert_eq!(
            space.get("deployment/old-deployment")["spec"],
            child["spec"]
        );
    };
    install(&EVOLVED, Helm4, &space, "replicaCount=1");
    is_intact();

    let next = evolved();
    next.replace(
        "src/api/apps/v1/my_app.rs",
        "deprecated,",
        "served = false,",
    );
    let mut migrate = next.command(next.build());
    install(&next, Helm4, &space, "replicaCount=1");
    let role = space
        .names("clusterroles")
        .into_iter()
        .find(|it| it.ends_with("storage-migrator-role"))
        .unwrap();
    space.run(&format!(
        "create clusterrolebinding migrator --clusterrole={role} --serviceaccount=default:migrator"
    ));
    migrate.env(
        "KUBECONFIG",
        CLUSTER.admin.as_account("migrator").unwrap().kubeconfig(),
    );
    Outcome::of(migrate.arg("migrate-storage")).ok();
    assert_eq!(space.get(CRD)["status"]["storedVersions"], json!(["v2"]));

    next.opgen("delete api --kind MyApp --version v1 --force")
        .ok();
    release(&next, "v3");
    install(&next, Helm4, &space, "image.tag=v3");
    assert_eq!(items(&space.get(CRD)["spec"]["versions"]).len(), 1);
    is_intact();
    space.run("delete myapps.v2.apps.example.com/old");
    uninstall(&space);
    remove_crds();
}

/// cert-manager itself does not run here: the test plays its part.
#[test]
fn a_certificate_from_cert_manager_is_served_and_reloaded() {
    let space = CLUSTER.new_space();
    let template = format!(
        "template op CHART -n {} --set image.tag=v2,webhooks.certificates=certManager",
        space.name
    );
    let objects = yaml_documents(&EVOLVED.helm(Helm4, &template).ok().stdout);
    let (requests, objects): (Vec<_>, Vec<_>) = objects
        .into_iter()
        .partition(|it| it["apiVersion"] == "cert-manager.io/v1");
    let request = &requests
        .iter()
        .find(|it| it["kind"] == "Certificate")
        .unwrap()["spec"];
    let issue = || {
        let host = request["dnsNames"][0].as_str().unwrap();
        rcgen::generate_simple_self_signed([host.to_owned()]).unwrap()
    };
    let store = |made: &CertifiedKey<KeyPair>| {
        let data = json!({"tls.crt": made.cert.pem(), "tls.key": made.signing_key.serialize_pem()});
        space.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": request["secretName"]}, "stringData": data}));
    };
    let trust = |made: &CertifiedKey<KeyPair>| {
        let mut objects = objects.clone();
        for object in objects
            .iter_mut()
            .filter(|it| it.to_string().contains("inject-ca-from"))
        {
            for pointer in ["/webhooks/0", "/webhooks/1", "/spec/conversion/webhook"] {
                if let Some(webhook) = object.pointer_mut(pointer) {
                    webhook["clientConfig"]["caBundle"] =
                        json!(k8s_openapi::ByteString(made.cert.pem().into()));
                }
            }
        }
        space.apply(&json!({"apiVersion": "v1", "kind": "List", "items": objects}));
    };
    let [first, second] = [issue(), issue()];
    store(&first);
    trust(&first);
    assert_admission(&space, "all");

    // Once the first is refused, only a reload can make the webhooks answer again.
    trust(&second);
    until(
        || defaulted(&space).err(),
        |refusal| refusal.as_ref().is_some_and(|it| it.contains("x509")),
    );
    store(&second);
    // A change to the pod makes the kubelet refresh its volumes now, and not within the minute.
    space.run("annotate pods --all refresh=now");
    assert_admission(&space, "all");
    assert_eq!(
        operator_pods(&space)[0]["status"]["containerStatuses"][0]["restartCount"],
        0
    );
    space.pipe(
        "delete -f -",
        &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
    );
}
