//! Which of an operator's manifests go into the test cluster.

use opgen_control_plane::Manifest;
use serde_json::Value;

use crate::{
    cluster::verify::{rbac, target::UnservedWebhook},
    crd::CrdView,
    formats::json::list,
};

#[derive(Default)]
pub struct Sorted {
    pub installed: Vec<Manifest>,
    /// What is not installed, each with why.
    pub left_out: Vec<String>,
    pub unserved_webhooks: Vec<UnservedWebhook>,
}

/// The program runs on this machine, so no pod of it starts and no Service leads to it.
pub fn sort(manifests: Vec<Manifest>) -> Sorted {
    const UNSERVED: &str = "it points at a Service, which nothing serves here";
    let mut sorted = Sorted::default();
    for manifest in manifests {
        let mut object = manifest.object().clone();
        let mut leave_out = |what: String| sorted.left_out.push(what);
        match (manifest.group(), manifest.kind()) {
            _ if pod_spec(&manifest).is_object() => {
                leave_out(format!("{manifest}: the program runs in its place"));
                continue;
            }
            ("apiregistration.k8s.io", "APIService") if object["spec"]["service"].is_object() => {
                leave_out(format!("{manifest}: {UNSERVED}"));
                continue;
            }
            // `Fixtures` takes the conversion off.
            _ if manifest.is_crd()
                && calls_a_service(&CrdView::new(&object).conversion()["webhook"]) =>
            {
                leave_out(format!("the conversion of {manifest}: {UNSERVED}"));
            }
            ("admissionregistration.k8s.io", _) => {
                if let Some(Value::Array(webhooks)) = object.get_mut("webhooks") {
                    for webhook in webhooks.extract_if(.., |webhook| calls_a_service(webhook)) {
                        let name = webhook["name"].as_str().unwrap_or_default();
                        leave_out(format!("the webhook {name} of {manifest}: {UNSERVED}"));
                        sorted.unserved_webhooks.push(UnservedWebhook {
                            is_mutating: manifest.kind() == "MutatingWebhookConfiguration",
                            rules: webhook["rules"].clone(),
                        });
                    }
                }
            }
            (rbac::GROUP, "ClusterRoleBinding") => name_namespaces_of_subjects(&mut object),
            _ => {}
        }
        sorted
            .installed
            .push(Manifest::new(manifest.file(), object));
    }
    sorted
}

/// Whether it is of a kind that installs an operator, and that an operator is not asked to reconcile.
pub fn is_of_an_install(manifest: &Manifest) -> bool {
    manifest.is_crd()
        || manifest.is_namespace()
        || pod_spec(manifest).is_object()
        || [rbac::GROUP, "admissionregistration.k8s.io"].contains(&manifest.group())
        || (manifest.group(), manifest.kind()) == ("", "ServiceAccount")
}

/// Returns null unless the object is a pod, or one of Kubernetes' own workloads.
pub fn pod_spec(manifest: &Manifest) -> &Value {
    let spec = &manifest.object()["spec"];
    match (manifest.group(), manifest.kind()) {
        ("", "Pod") => spec,
        ("batch", "CronJob") => &spec["jobTemplate"]["spec"]["template"]["spec"],
        ("apps" | "batch", _) => &spec["template"]["spec"],
        _ => &Value::Null,
    }
}

fn calls_a_service(webhook: &Value) -> bool {
    webhook["clientConfig"]["service"].is_object()
}

/// Manifests that are meant for `kustomize` may leave these out, and the server would refuse that.
fn name_namespaces_of_subjects(binding: &mut Value) {
    for index in 0..list(&binding["subjects"]).len() {
        let subject = &mut binding["subjects"][index];
        if subject["kind"] == "ServiceAccount" && subject["namespace"].is_null() {
            subject["namespace"] = "default".into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::flow;

    #[test]
    fn what_needs_the_operators_pod_is_left_out_and_listed() {
        let manifests = [
            "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {spec: {}}}}",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}",
            "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: c},
              webhooks: [{name: inside, clientConfig: {service: {}}}, {name: outside, clientConfig: {url: u}}]}",
            "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: d},
              spec: {conversion: {webhook: {clientConfig: {service: {}}}}}}",
        ];
        let sorted = sort(manifests.map(|yaml| Manifest::new("f", flow(yaml))).into());
        assert_eq!(
            Vec::from_iter(sorted.installed.iter().map(Manifest::name)),
            ["b", "c", "d"]
        );
        assert_eq!(
            sorted.installed[1].object()["webhooks"],
            flow("[{name: outside, clientConfig: {url: u}}]")
        );
        let left_out = sorted
            .left_out
            .iter()
            .map(|line| line.split(" (f)").next().unwrap());
        assert_eq!(
            Vec::from_iter(left_out),
            [
                "Deployment a",
                "the webhook inside of ValidatingWebhookConfiguration c",
                "the conversion of CustomResourceDefinition d"
            ]
        );
    }
}
