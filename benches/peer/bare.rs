//! A client that sends the example operator's writes and does nothing else: the floor for its time.

use futures::{StreamExt, stream};
use kube::Client;
use serde_json::{Value, json};

use crate::{
    sides::{Side, Tool},
    stage::{APPS, CONCURRENCY, DEPLOYMENTS, JSON, MERGE, Stage, client, send},
    table::{row, seconds},
};

const APPLY: &str = "application/apply-patch+yaml";
const TIME: &str = "2000-01-01T00:00:00";

/// On a fresh server. The first `events` objects get an Event too. Only our side is judged against it.
pub fn seconds_beside(side: &Side, count: usize, events: usize) -> f64 {
    if side.tool != Tool::Opgen {
        return f64::NAN;
    }
    let stage = Stage::quiet(side);
    let apps = stage.create_apps(count);
    let client = stage.runtime.block_on(client(&stage.account));
    let all = stream::iter(apps.iter().enumerate());
    let all = all.for_each_concurrent(CONCURRENCY, |(index, app)| {
        write(&client, app, index < events)
    });
    seconds(|| stage.runtime.block_on(all))
}

/// `times` gives those of our operator and of this client.
pub fn compare<Trial>(trials: &[Trial], times: fn(&Trial) -> [f64; 2]) {
    let runs = [0, 1].map(|side| trials.iter().map(|it| times(it)[side]).collect());
    row("The same, against a bare client", "s", &runs, Some(1.1));
}

pub fn deployment(name: &str, metadata: Value) -> Value {
    let container = json!({
        "name": "app",
        "image": "nginx:1.22",
        "ports": [{"name": "app", "containerPort": 80}],
        "readinessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 5},
    });
    let labels = json!({"app": name, "app.kubernetes.io/name": name});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {
        "replicas": 2,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }})
}

async fn write(client: &Client, app: &Value, with_event: bool) {
    let name = app["metadata"]["name"].as_str().unwrap_or_default();
    let reference = json!({"apiVersion": app["apiVersion"], "kind": "MyApp", "name": name, "uid": app["metadata"]["uid"]});
    let metadata = |suffix: &str| {
        let mut owner = reference.clone();
        (owner["controller"], owner["blockOwnerDeletion"]) = (true.into(), true.into());
        json!({
            "name": format!("{name}-{suffix}"),
            "resourceVersion": "1",
            "labels": {"app": name, "app.kubernetes.io/name": name, "app.kubernetes.io/managed-by": "bare"},
            "annotations": {"opgen/applied-hash": "0".repeat(24)},
            "ownerReferences": [owner],
        })
    };
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata("service"), "spec": {
        "selector": {"app": name},
        "ports": [{"port": 80, "targetPort": "app"}],
    }});
    for (collection, suffix, child) in [
        (
            DEPLOYMENTS,
            "deployment",
            deployment(name, metadata("deployment")),
        ),
        ("/api/v1/namespaces/default/services", "service", service),
    ] {
        let path = format!(
            "{collection}/{name}-{suffix}?force=true&fieldManager=bare&fieldValidation=Ignore"
        );
        send(client, "PATCH", &path, APPLY, child).await;
    }

    let message =
        format!("waiting for Deployment {name}-deployment: its controller has not seen it");
    let condition = |type_, status| {
        let (reason, since) = ("ChildNotReady", format!("{TIME}Z"));
        json!({"type": type_, "status": status, "reason": reason, "message": message, "lastTransitionTime": since, "observedGeneration": 1})
    };
    let patch = json!({"metadata": {"resourceVersion": app["metadata"]["resourceVersion"]}, "status": {
        "status": "Pending",
        "availableReplicas": 0,
        "serviceURL": format!("{name}-service.default.svc.cluster.local:80"),
        "observedGeneration": 1,
        "conditions": [condition("Ready", "False"), condition("Reconciling", "True")],
    }});
    let path = format!("{APPS}/{name}/status?fieldManager=bare");
    send(client, "PATCH", &path, MERGE, patch).await;

    if with_event {
        let mut event = json!({
            "metadata": {"generateName": format!("{name}-event-")},
            "eventTime": format!("{TIME}.000000Z"),
            "type": "Normal",
            "action": "Reconcile",
            "reason": "ChildNotReady",
            "note": message,
            "regarding": reference,
            "reportingController": "bare",
            "reportingInstance": "bare",
        });
        event["regarding"]["namespace"] = "default".into();
        send(
            client,
            "POST",
            "/apis/events.k8s.io/v1/namespaces/default/events",
            JSON,
            event,
        )
        .await;
    }
}
