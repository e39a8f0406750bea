//! When a child is replaced, and what its replacement keeps.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::Arc,
};

use k8s_openapi::ByteString;
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivatePkcs8KeyDer};
use serde_json::{Value, json};

use crate::{
    bench,
    support::{children::*, workshop::*, *},
};

/// Returns once the server enforces it.
fn set_quota(space: &Space, resource: &str, limit: &str, used: &str) {
    space.apply(&object(
        "ResourceQuota",
        "q",
        json!({"hard": {resource: limit}}),
    ));
    space.wait("resourcequota/q", |quota| {
        quota["status"]["hard"][resource] == limit && quota["status"]["used"][resource] == used
    });
}

fn with_a_bound_claim() -> Bench {
    let bench = bench("grows");
    provide_storage(&bench.space, 1, true);
    bench.ask("a", json!({"target": "s", "value": "1Gi", "number": 1}));
    bench
        .space
        .wait("pvc/data-a-0", |claim| claim["status"]["phase"] == "Bound");
    bench
}

fn size_of(claim: &Value) -> &Value {
    &claim["spec"]["resources"]["requests"]["storage"]
}

#[test]
fn a_set_grows_under_a_quota_that_has_room_for_one() {
    let bench = with_a_bound_claim();
    set_quota(&bench.space, "count/statefulsets.apps", "1", "1");
    bench.ask("a", json!({"target": "s", "value": "2Gi", "number": 1}));
    bench.space.wait("statefulset/a", |set| {
        size_of(&set["spec"]["volumeClaimTemplates"][0]) == "2Gi"
    });
    assert_lacks(bench.space.events("a").concat(), &["Forbidden"]);
}

#[test]
fn neither_set_nor_claim_changes_under_a_quota_that_has_no_room() {
    let bench = with_a_bound_claim();
    let space = &bench.space;
    let set = uid(&space.get("statefulset/a"));
    set_quota(space, "count/statefulsets.apps", "0", "1");
    bench.ask("a", json!({"target": "s", "value": "2Gi", "number": 1}));
    space.wait_reason("task/a", "Forbidden", "exceeded quota");
    assert_eq!(uid(&space.get("statefulset/a")), set);
    assert_eq!(size_of(&space.get("pvc/data-a-0")), "1Gi");
}

#[test]
fn a_larger_volume_takes_no_other_immutable_change_along() {
    let bench = with_a_bound_claim();
    let space = &bench.space;
    bench.ask("a", json!({"target": "other", "value": "2Gi", "number": 1}));
    space.wait_reason("task/a", "Invalid", "spec.serviceName");
    assert_eq!(size_of(&space.get("pvc/data-a-0")), "1Gi");
}

#[test]
fn a_service_is_replaced_though_it_holds_its_own_node_port_and_address() {
    let bench = bench("applies");
    // The server assigns the lowest ports and addresses last, so no other test has these.
    let spec = json!({
        "type": "LoadBalancer",
        "loadBalancerClass": "example.com/old",
        "clusterIP": "10.96.0.77",
        "ports": [{"port": 80, "nodePort": 30012}],
    });
    let mut service = object("Service", "s", spec);
    bench.settle_on(&[&service], "replace");
    set_quota(&bench.space, "services.nodeports", "1", "1");
    service["spec"]["loadBalancerClass"] = "example.com/new".into();
    bench.ask_for(&[&service], "replace");
    let replaced = bench.space.wait("service/s", |service| {
        service["spec"]["loadBalancerClass"] == "example.com/new"
    });
    assert_eq!(replaced["spec"]["ports"][0]["nodePort"], 30012);
}

#[test]
fn a_plan_shows_a_replacement_under_a_full_quota() {
    let bench = bench("deploys");
    let space = &bench.space;
    let spec = |app| json!({"action": "replace", "target": app});
    bench.ask("a", spec("old"));
    space.wait_ready("task/a");
    set_quota(space, "count/deployments.apps", "1", "1");
    bench.kill();
    let plan = crate::plan::workshop(space, "deploys").plan("", Some(&task("a", spec("new"))));
    assert_eq!(plan.0["problems"], json!([]));
    assert_has(plan.lines().concat(), &["replace Deployment a"]);
}

#[test]
fn a_replacement_keeps_its_size_though_the_operator_restarts() {
    let mut bench = bench("deploys");
    let space = bench.space.clone();
    let spec = |app| json!({"target": app, "number": 1, "flag": true, "action": "replace"});
    bench.ask("a", spec("old"));
    space.wait_for("deployment/a");
    space.run("scale deployment/a --replicas=5");
    let hold = |finalizers| json!({"metadata": {"finalizers": finalizers}});
    space.patch("deployment/a", hold(json!(["example.com/slow"])));
    bench.ask("a", spec("new"));
    space.wait("deployment/a", |old| {
        old["metadata"]["deletionTimestamp"].is_string()
    });
    bench.kill();
    space.patch("deployment/a", hold(Value::Null));
    space.wait_gone("deployment/a");
    bench.restart();
    assert_eq!(space.wait_for("deployment/a")["spec"]["replicas"], 5);

    bench.account.settled_writes();
    let conditions = space.get("task/a")["status"]["conditions"].to_string();
    assert_lacks(conditions, &["Replacing"]);
}

/// Registers a webhook that gives each new Job and Deployment in `space` an image from a mirror.
fn rewrite_images_on_create(space: &Space) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[allow(deprecated, reason = "it is the provider that kube uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key.into());
    let config = Arc::new(config.unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming() {
            let connection = ServerConnection::new(config.clone()).unwrap();
            let stream = StreamOwned::new(connection, socket.unwrap());
            std::thread::spawn(|| answer_review(stream));
        }
    });
    let rule = json!({"apiGroups": ["apps", "batch"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["deployments", "jobs"]});
    space.apply(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": space.name},
        "webhooks": [{
            "name": "mirror.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": url, "caBundle": ByteString(made.cert.pem().into())},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
            "rules": [rule],
        }],
    }));
    let probe = workload("Job", "probe", 0).to_string();
    until(
        || space.attempt("create --dry-run=server -o json -f -", &probe),
        |answer| answer.as_ref().is_ok_and(|job| job.contains("mirror/")),
    )
    .unwrap();
}

fn answer_review(stream: impl Read + Write) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    for line in stream.by_ref().lines() {
        if line?.is_empty() {
            break;
        }
    }
    let mut body = serde_json::Deserializer::from_reader(&mut stream).into_iter::<Value>();
    let Some(mut review) = body.next().transpose()? else {
        return Ok(());
    };
    let request = review["request"].take();
    let path = "/spec/template/spec/containers/0/image";
    let image = request["object"].pointer(path).unwrap().as_str().unwrap();
    let patch = json!([{"op": "replace", "path": path, "value": format!("mirror/{image}")}]);
    review["response"] = json!({
        "uid": request["uid"],
        "allowed": true,
        "patchType": "JSONPatch",
        "patch": ByteString(patch.to_string().into()),
    });
    let review = review.to_string();
    let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json";
    let stream = stream.get_mut();
    write!(
        stream,
        "{head}\r\nContent-Length: {}\r\n\r\n{review}",
        review.len()
    )?;
    stream.flush()
}

/// With the Job as the author gives it.
fn with_a_finished_job_from_a_mirror() -> (Bench, Value) {
    let bench = bench("applies");
    let space = &bench.space;
    rewrite_images_on_create(space);
    let mut job = workload("Job", "j", 0);
    // The server does not store an empty value.
    job["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "A", "value": ""}]);
    bench.ask_for(&[&job], "replace");
    let pod = format!("pod/{}", pending_pod(space, "j"));
    space.set_status(&pod, json!({"phase": "Succeeded"}));
    space.wait_ready("task/a");
    (bench, job)
}

#[test]
fn a_job_whose_image_was_rewritten_is_changed_in_place() {
    let (mut bench, mut job) = with_a_finished_job_from_a_mirror();
    let first = bench.space.get("job/j");
    job["metadata"]["labels"] = json!({"team": "red"});
    bench.settle_on(&[&job], "replace");
    bench.restart();
    job["spec"]["ttlSecondsAfterFinished"] = 3600.into();
    bench.settle_on(&[&job], "");

    let changed = bench.space.get("job/j");
    assert_eq!(uid(&changed), uid(&first));
    assert_eq!(changed["spec"]["template"], first["spec"]["template"]);
    assert_eq!(changed["metadata"]["labels"]["team"], "red");
    assert_eq!(changed["spec"]["ttlSecondsAfterFinished"], 3600);
    bench.assert_settled("a");
}

#[test]
fn a_job_whose_image_was_rewritten_is_replaced_for_another_image() {
    let (bench, job) = with_a_finished_job_from_a_mirror();
    bench.ask_for(&[&with_image(&job, "second")], "replace");
    bench.space.wait("job/j", |job| {
        job["spec"]["template"]["spec"]["containers"][0]["image"] == "mirror/second"
    });
}

#[test]
fn a_deployment_whose_image_was_rewritten_keeps_its_pods_when_it_is_scaled() {
    let bench = bench("applies");
    rewrite_images_on_create(&bench.space);
    let template_with = |replicas| {
        bench.settle_on(&[&workload("Deployment", "w", replicas)], "");
        bench.space.get("deployment/w")["spec"]["template"].take()
    };
    let first = template_with(0);
    assert_has(first.to_string(), &["mirror/first"]);
    assert_eq!(template_with(1), first);
}
