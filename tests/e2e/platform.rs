//! The WebClusters of examples/platform-operator. It is a process here, under its generated role.

use std::{collections::BTreeSet, process::Command, thread::sleep};

use serde_json::{Value, json};

use crate::{
    CLUSTER, is_ready, proxied,
    support::{
        platform::{PLATFORM, example, object},
        workshop::{pod, provide_storage, uid},
        *,
    },
};

const SHOP: &str = "webcluster/shop";
const SET: &str = "statefulset/shop-web";
const SERVERS: &str = "pods --selector=app.kubernetes.io/component=server";

struct Shop {
    space: Space,
    account: Account,
    operator: Running,
}

impl Shop {
    /// `changes` replace fields of the spec.
    fn open(changes: Value) -> Self {
        let crds = PLATFORM.project.root.join("config/crd/bases");
        CLUSTER.admin.install_crds(&crds).unwrap();
        let space = CLUSTER.new_space();
        space.wait_for("serviceaccount/default");
        provide_storage(&space, 4, true);
        let account = Account::powerless(&PLATFORM, &space);
        account.grant(None, &["role"], |_| true);
        let operator = run(&account);

        let storage = json!({"size": "1Gi", "storageClassName": space.name});
        let mut spec = json!({"version": "1.22", "config": says("one"), "storage": storage});
        json_patch::merge(&mut spec, &changes);
        space.apply(&object("WebCluster", "shop", spec));
        Self {
            space,
            account,
            operator,
        }
    }

    fn change(&self, spec: Value) {
        self.space.patch(SHOP, json!({"spec": spec}));
    }

    /// The uids of the pods, once the WebCluster is ready with `count` of them.
    #[track_caller]
    fn ready_pods(&self, count: usize) -> BTreeSet<String> {
        self.space.wait_ready(SHOP);
        let are_ready = |it: &Vec<Value>| it.len() == count && it.iter().all(is_ready);
        let pods = until(|| self.space.list(SERVERS), are_ready);
        pods.iter().map(uid).collect()
    }

    #[track_caller]
    fn rolled_from(&self, old: &BTreeSet<String>) -> BTreeSet<String> {
        until(|| self.ready_pods(old.len()), |it| it.is_disjoint(old))
    }

    #[track_caller]
    fn fetch(&self, pod: &str) -> String {
        proxied(&self.space, &format!("pods/{pod}"), "/").unwrap()
    }

    fn image(&self) -> Value {
        self.space.get(SET)["spec"]["template"]["spec"]["containers"][0]["image"].clone()
    }

    fn reconciles(&self) -> f64 {
        let series = "controller_runtime_reconcile_total{controller=\"webcluster\"";
        self.operator.metric(series)
    }

    /// The number of reconciles, once a while has passed without one.
    fn settled_reconciles(&self) -> f64 {
        let look = || {
            let before = self.reconciles();
            sleep(seconds(3));
            (before, self.reconciles())
        };
        until(look, |(before, after)| before == after).1
    }

    /// How many Jobs there have been, from the Events about their pods.
    fn jobs_run(&self) -> usize {
        let selector = "involvedObject.kind=Job,reason=SuccessfulCreate";
        let events = format!("events --field-selector={selector}");
        self.space.list(&events).len()
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        let delete = format!("delete namespace {} --wait=false", self.space.name);
        let _ = self.space.attempt(&delete, "");
    }
}

fn run(account: &Account) -> Running {
    let operator = account.launch_with(&account.space.name, "", &[("ENABLE_WEBHOOKS", "false")]);
    operator.wait_until_ready();
    operator
}

fn says(text: &str) -> String {
    format!("return 200 \"{text}\";")
}

fn issue_certificate(space: &Space) -> String {
    let issued = rcgen::generate_simple_self_signed(["shop".to_owned()]).unwrap();
    let (certificate, key) = (issued.cert.pem(), issued.signing_key.serialize_pem());
    space.apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "tls"},
        "stringData": {"tls.crt": certificate, "tls.key": key},
    }));
    certificate
}

#[test]
fn nginx_runs_with_its_children_and_the_status_lists_only_its_own_pods() {
    let shop = Shop::open(json!({}));
    let space = &shop.space;
    shop.ready_pods(2);
    assert_eq!(shop.fetch("shop-web-1:8080"), "one");
    let service = space.get("service/shop-web");
    assert_eq!(service["spec"]["clusterIP"], "None");
    assert_eq!(space.get(SET)["spec"]["serviceName"], "shop-web");
    let served = || proxied(space, "services/shop-web:http", "/");
    assert_eq!(until(served, Result::is_ok).unwrap(), "one");
    space.wait("pdb/shop-web", |it| {
        it["status"]["expectedPods"] == 2 && it["status"]["disruptionsAllowed"] == 1
    });
    let config = space.get("configmap/shop-web");
    assert_eq!(config["data"]["site.conf"], says("one"));
    let listed = ["shop-web-0", "shop-web-1"].map(|it| json!({"name": it, "ready": true}));
    space.wait(SHOP, |it| it["status"]["pods"] == json!(listed));

    let before = shop.settled_reconciles();
    assert!(before > 0.0);
    let labels = &service["spec"]["selector"];
    let mut neighbour = pod("neighbour");
    neighbour["metadata"]["labels"] = labels.clone();
    neighbour["metadata"]["labels"]["app.kubernetes.io/instance"] = "other".into();
    space.create_all([pod("stranger"), neighbour]);
    space.wait("pod/stranger", is_ready);
    space.wait("pod/neighbour", is_ready);
    space.run("delete pod stranger neighbour");
    assert_eq!(shop.settled_reconciles(), before);

    // Only its labels make this one the WebCluster's.
    let mut extra = pod("extra");
    extra["metadata"]["labels"] = labels.clone();
    space.apply(&extra);
    let extra = json!({"name": "extra", "ready": true});
    space.wait(SHOP, |it| it["status"]["pods"][0] == extra);
}

#[test]
fn the_pods_roll_when_the_configuration_or_the_tls_secret_changes() {
    let shop = Shop::open(json!({"tlsSecretName": "tls"}));
    let space = &shop.space;
    space.wait_reason(SHOP, "Waiting", "the Secret tls");
    issue_certificate(space);
    let first = shop.ready_pods(2);
    assert_eq!(shop.fetch("https:shop-web-0:8443"), "one");

    let show_certificate = "location / { root /etc/tls; try_files /tls.crt =404; }";
    shop.change(json!({"config": show_certificate}));
    let second = shop.rolled_from(&first);
    let generation = || space.get(SET)["metadata"]["generation"].clone();
    let before = (generation(), shop.settled_reconciles());
    space.run("label secret tls team=shop");
    until(|| shop.settled_reconciles(), |it| *it > before.1);
    assert_eq!(generation(), before.0);

    let certificate = issue_certificate(space);
    shop.rolled_from(&second);
    for pod in ["https:shop-web-0:8443", "https:shop-web-1:8443"] {
        assert_eq!(shop.fetch(pod), certificate);
    }
}

/// kind pulls the image. The one-node cluster has a single nginx, which gets a second tag.
fn provide_nginx(version: &str) {
    if let Ok(node) = std::env::var("NODE_PID") {
        let mut ctr = Command::new("nsenter");
        ctr.args(["--all", "--target", &node, "ctr", "--namespace=k8s.io"]);
        ctr.args(["images", "tag", "--force"]);
        let tags = ["1.22", version].map(|it| format!("docker.io/library/nginx:{it}"));
        Outcome::of(ctr.args(tags)).ok();
    }
}

#[test]
fn a_job_checks_each_new_version_once_before_the_update_and_that_is_recorded_at_once() {
    provide_nginx("1.23");
    let mut shop = Shop::open(json!({"replicas": 1}));
    let space = shop.space.clone();
    let first = shop.ready_pods(1);
    let checked = |it: &Value| condition(it, "VersionChecked")["status"].clone();
    assert_eq!(shop.jobs_run(), 1);

    // nginx refuses this, so the Job fails and the pods stay.
    shop.change(json!({"version": "1.23", "config": "nonsense;"}));
    let failed = space.wait_reason(SHOP, "ChildFailed", "Job shop-check");
    assert_eq!(checked(&failed), "False");
    assert_eq!(shop.image(), "nginx:1.22");
    assert_lacks(space.get("configmap/shop-web").to_string(), &["nonsense"]);
    assert_eq!(uid(&space.get("pod/shop-web-0")), *first.first().unwrap());

    // The step after the Job fails, and the record of the Job outlives that.
    space.refuse("statefulsets", "UPDATE", "true", "frozen");
    let probe = "annotate statefulset/shop-web probe=1 --dry-run=server";
    until(|| space.attempt(probe, ""), Result::is_err).unwrap_err();
    shop.change(json!({"config": says("two")}));
    space.wait("configmap/shop-check", |it| {
        it["data"]["site.conf"] == says("two")
    });
    space.run("delete jobs --all");
    assert_eq!(
        checked(&space.wait_reason(SHOP, "Invalid", "frozen")),
        "True"
    );

    shop.operator.signal("KILL");
    space.run("delete jobs --all");
    space.run(&format!(
        "delete validatingadmissionpolicybinding {}",
        space.name
    ));
    shop.operator = run(&shop.account);
    shop.rolled_from(&first);
    assert_eq!(shop.image(), "nginx:1.23");
    assert_eq!(shop.fetch("shop-web-0:8080"), "two");
    assert_eq!((shop.jobs_run(), space.names("jobs")), (3, vec![]));
}

#[test]
fn an_autoscaler_gets_the_replicas_and_gives_them_back_with_no_dip() {
    let shop = Shop::open(json!({"replicas": 2}));
    let space = &shop.space;
    let first = shop.ready_pods(2);
    shop.change(json!({"autoscaled": true, "replicas": 1}));
    assert_eq!(shop.ready_pods(2), first);
    // It enforces its minimum without any metrics.
    space.run("autoscale statefulset/shop-web --min=3 --max=5");
    let scaled = shop.ready_pods(3);
    assert!(first.is_subset(&scaled));
    shop.change(json!({"replicas": 2}));
    assert_eq!(shop.ready_pods(3), scaled);

    space.run("delete hpa shop-web");
    shop.change(json!({"autoscaled": false, "replicas": 4}));
    assert!(scaled.is_subset(&shop.ready_pods(4)));
    assert_lacks(space.events("shop-web").concat(), &["SuccessfulDelete"]);
}

#[test]
fn the_volumes_grow_with_no_pod_restarted() {
    let shop = Shop::open(json!({}));
    let space = &shop.space;
    let first = shop.ready_pods(2);
    shop.change(json!({"storage": {"size": "2Gi"}}));
    assert_eq!(shop.ready_pods(2), first);

    let mut claims = space.list("pvc");
    claims.push(space.get(SET)["spec"]["volumeClaimTemplates"][0].clone());
    let size = |it: &Value| it["spec"]["resources"]["requests"]["storage"].clone();
    assert_eq!(Vec::from_iter(claims.iter().map(size)), ["2Gi"; 3]);
    for pod in space.list(SERVERS) {
        assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
    }
    shop.change(json!({"storage": {"size": "1Gi"}}));
    space.wait_reason(SHOP, "VolumeCannotShrink", "");
}

#[test]
fn there_is_a_service_monitor_only_while_its_crd_is_installed() {
    let shop = Shop::open(json!({"replicas": 1}));
    let space = &shop.space;
    shop.ready_pods(1);
    assert!(space.attempt("get servicemonitors", "").is_err());

    let crd = example().join("service-monitor-crd.yaml");
    for replicas in [2, 1] {
        CLUSTER.admin.install_crds(&crd).unwrap();
        let spec = &space.wait_for("servicemonitor/shop-web")["spec"];
        let labels = &space.get("service/shop-web")["metadata"]["labels"];
        let wanted = spec["selector"]["matchLabels"].as_object().unwrap();
        assert!(wanted.iter().all(|(key, value)| labels[key] == *value));
        let port = spec["endpoints"][0]["port"].as_str().unwrap();
        let scrape = || proxied(space, &format!("services/shop-web:{port}"), "/metrics");
        assert_has(
            until(scrape, Result::is_ok).unwrap(),
            &["nginx_connections_active "],
        );
        space.wait_ready(SHOP);

        space.run("delete crd servicemonitors.monitoring.coreos.com");
        shop.change(json!({"replicas": replicas}));
        shop.ready_pods(replicas);
    }
}

#[test]
fn a_user_overrides_only_the_node_selector() {
    let shop = Shop::open(json!({"replicas": 1}));
    let space = &shop.space;
    let first = shop.ready_pods(1);
    let template = || space.get(SET)["spec"]["template"].clone();
    let mut expected = template();

    let selector = json!({"example.com/shop": space.name});
    shop.change(json!({"podTemplate": {"spec": {"nodeSelector": selector}}}));
    space.wait("pod/shop-web-0", |it| {
        condition(it, "PodScheduled")["reason"] == "Unschedulable"
    });
    expected["spec"]["nodeSelector"] = selector;
    assert_eq!(template(), expected);
    let label = format!(
        "label nodes --all --overwrite example.com/shop={}",
        space.name
    );
    space.run(&label);
    shop.rolled_from(&first);
    assert_eq!(shop.fetch("shop-web-0:8080"), "one");

    shop.change(json!({"podTemplate": {"spec": {"nodeSelectr": {"a": "b"}}}}));
    space.wait_reason(SHOP, "InvalidOverride", "nodeSelectr");
}
