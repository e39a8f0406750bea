//! A user's override of a pod template, held against what `kubectl patch` does on the server.

use k8s_openapi::api::core::v1::PodTemplateSpec;
use opgen_runtime::PodTemplateOverride;
use serde_json::{Value, from_value, json};

use crate::{CLUSTER, bench, support::workshop::task};

fn template() -> Value {
    let app = json!({
        "name": "app",
        "image": "app:1",
        "args": ["a", "b"],
        "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}],
        "ports": [{"containerPort": 80, "name": "web"}],
        "readinessProbe": {"httpGet": {"port": 80, "path": "/ready"}, "periodSeconds": 7},
        "resources": {"limits": {"cpu": "1", "memory": "1Gi"}},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    });
    let pod = json!({
        "containers": [app, {"name": "helper", "image": "helper:1"}],
        "nodeSelector": {"os": "linux", "pool": "a"},
        "tolerations": [{"key": "a", "operator": "Exists"}],
        "volumes": [{"name": "data", "emptyDir": {}}],
    });
    let metadata = json!({"labels": {"app": "a"}, "annotations": {"a": "1", "b": "2"}, "finalizers": ["a.b/c", "a.b/d"]});
    json!({"metadata": metadata, "spec": pod})
}

#[rustfmt::skip]
fn patches() -> Vec<Value> {
    let pod = |spec: Value| json!({"spec": spec});
    let app = |mut fields: Value| {
        fields["name"] = "app".into();
        pod(json!({"containers": [fields]}))
    };
    let named = |names: [&str; 3]| names.map(|name| json!({"name": name}));
    vec![
        app(json!({"readinessProbe": {"httpGet": null, "tcpSocket": {"port": 80}}})),
        app(json!({"readinessProbe": {"$patch": "replace", "tcpSocket": {"port": 80}}})),
        app(json!({"readinessProbe": {"$retainKeys": ["periodSeconds", "tcpSocket"], "tcpSocket": {"port": 80}}})),
        app(json!({"readinessProbe": null, "livenessProbe": null})),
        app(json!({"startupProbe": {"httpGet": null, "tcpSocket": {"port": 80}}})),
        app(json!({"resources": {"$patch": "delete"}})),
        app(json!({"resources": {"limits": {"cpu": null, "memory": "2Gi"}}})),
        app(json!({"args": ["c"], "env": []})),
        app(json!({"env": null})),
        app(json!({"env": [{"name": "A", "$patch": "delete"}, {"name": "Z", "$patch": "delete"}]})),
        app(json!({"env": [{"name": "C", "value": "3"}, {"$patch": "replace"}]})),
        app(json!({"env": [{"name": "B", "value": null, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]})),
        app(json!({"$setElementOrder/env": named(["B", "C", "A"]), "env": [{"name": "C", "value": "3"}]})),
        app(json!({"ports": [{"containerPort": 80, "name": "http"}]})),
        app(json!({"ports": [{"containerPort": 80, "$patch": "delete"}]})),
        app(json!({"volumeMounts": [{"mountPath": "/data", "readOnly": true}]})),
        app(json!({"resources": {"$patch": "unheard-of"}})),
        app(json!({"env": [{"value": "nameless"}]})),
        app(json!({"env": [{"$patch": "delete"}]})),
        app(json!({"readinessProbe": {"$retainKeys": ["httpGet"], "periodSeconds": 1}})),
        pod(json!({"containers": [{"name": "helper", "$patch": "delete"}]})),
        pod(json!({"$setElementOrder/containers": [{"name": "helper"}, {"name": "app"}]})),
        pod(json!({"nodeSelector": {"disk": "ssd", "pool": null}})),
        pod(json!({"nodeSelector": {"pool": null}})),
        pod(json!({"nodeSelector": {"$patch": "replace", "disk": "ssd"}})),
        pod(json!({"tolerations": [{"key": "b", "operator": "Exists"}]})),
        pod(json!({"volumes": [{"name": "data", "$retainKeys": ["name", "secret"], "secret": {"secretName": "s"}}]})),
        pod(json!({"imagePullSecrets": [{"name": "a"}, {"name": "b", "$patch": "delete"}]})),
        json!({"metadata": {"annotations": {"a": null, "c": "3"}}}),
        json!({"metadata": {"$deleteFromPrimitiveList/finalizers": ["a.b/c"]}}),
    ]
}

#[test]
fn an_override_does_what_kubectl_patch_does() {
    let space = CLUSTER.new_space();
    let object = |name: &str, template: Value| json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": name}, "template": template});
    space.create_all([object("a", template())]);
    // Both sides pass through the server, so that both get its defaults.
    let answer = |arguments: &str, input: Value| {
        let arguments = format!("{arguments} --dry-run=server -o json");
        let answer = space.attempt(&arguments, &input.to_string()).ok()?;
        Some(answer.parse::<Value>().unwrap()["template"].take())
    };
    let (mut differences, mut refused) = (Vec::new(), 0);
    for patch in patches() {
        let patching = "patch podtemplate/a --patch-file=/dev/stdin";
        let theirs = answer(patching, json!({"template": patch}));
        refused += usize::from(theirs.is_none());
        let mut merged: PodTemplateSpec = from_value(template()).unwrap();
        let overrides: PodTemplateOverride = from_value(patch.clone()).unwrap();
        let ours = overrides.merge_into(&mut merged).ok();
        let ours = ours.map(|()| answer("create -f -", object("b", json!(merged))));
        if ours != theirs.clone().map(Some) {
            differences.push(format!("{patch}\n{}\n{}\n", json!(ours), json!(theirs)));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert_eq!(refused, 4);
}

#[test]
fn a_null_in_a_stored_override_removes_the_field() {
    let bench = bench("deploys");
    let patch = json!({"spec": {"terminationGracePeriodSeconds": null}});
    let spec = json!({"target": "a", "podTemplate": patch});
    bench.space.create_all([task("a", spec)]);
    let pod = &bench.space.wait_for("deployment/a")["spec"]["template"]["spec"];
    assert_eq!(pod["terminationGracePeriodSeconds"], 30);
}

#[test]
fn an_override_that_asks_for_the_node_stalls_its_object_and_leaves_the_pods_alone() {
    let bench = bench("deploys");
    bench.ask("a", json!({"target": "a"}));
    bench.space.wait_ready("task/a");
    let patch = json!({"spec": {"hostPID": true}});
    bench.ask("a", json!({"target": "a", "podTemplate": patch}));
    let is_answered = |task: &Value| task["status"]["observedGeneration"] == 2;
    bench.space.wait("task/a", is_answered);
    assert_eq!(bench.space.get("deployment/a")["metadata"]["generation"], 1);
    let field = "spec.hostPID";
    bench.space.wait_reason("task/a", "InvalidOverride", field);
}
