//! The webhooks as OLM wants them. It makes their Service, configurations and certificate itself.

use opgen_common::stored::OPERATOR_LABEL;
use serde_json::{Value, json};

use crate::{
    formats::{digest::hash, json::text},
    manifests::webhooks::{Webhooks, is_for_labelled},
    system::ui,
};

/// Where OLM mounts the certificate.
pub(super) const CERTIFICATE_FLAG: &str =
    "--webhook-cert-path=/tmp/k8s-webhook-server/serving-certs";
const KEPT: [&str; 6] = [
    "admissionReviewVersions",
    "failurePolicy",
    "objectSelector",
    "rules",
    "sideEffects",
    "timeoutSeconds",
];

pub(super) fn definitions(webhooks: &Webhooks, deployment: &str, port: &Value) -> Vec<Value> {
    let definition = |type_: &str, name: &str, webhook: &Value| {
        json!({
            "type": type_,
            "generateName": within_a_label(name),
            "deploymentName": deployment,
            "containerPort": 443,
            "targetPort": port,
            "webhookPath": webhook["clientConfig"]["service"]["path"],
        })
    };
    let mut all = Vec::new();
    for (kind, entries) in &webhooks.configurations {
        let type_ = kind.replace("WebhookConfiguration", "AdmissionWebhook");
        // OLM sets the namespace selector itself, so these could not leave out the operator's own pods.
        for entry in entries.iter().filter(|entry| !is_for_labelled(entry)) {
            let name = text(&entry["name"]);
            let mut admission = definition(&type_, name, entry);
            for field in KEPT.into_iter().filter(|field| !entry[field].is_null()) {
                admission[field] = entry[field].clone();
            }
            if entry["namespaceSelector"].is_object() && entry["failurePolicy"] == "Fail" {
                ui::warning(format!(
                    "OLM cannot leave kube-system out of the webhook {name}, so it blocks that too while the \
                     operator is down; let it fail open, or give it an object selector"
                ));
            }
            if entry["namespaceSelector"].is_object() && entry["objectSelector"].is_object() {
                ui::warning(format!(
                    "OLM cannot tell the operator's namespace from the others, so an object with the label \
                     {OPERATOR_LABEL} skips the webhook {name} anywhere; install with the chart if it must hold"
                ));
            }
            if entry["matchConditions"].is_array() {
                ui::warning(format!(
                    "OLM has no match conditions, so the webhook {name} is also sent the requests that they leave out"
                ));
            }
            all.push(admission);
        }
    }
    if let Some(first) = webhooks.converted_crds.first() {
        let webhook = &webhooks.conversion["webhook"];
        let mut conversion = definition("ConversionWebhook", &format!("convert.{first}"), webhook);
        conversion["admissionReviewVersions"] = webhook["conversionReviewVersions"].clone();
        conversion["conversionCRDs"] = json!(webhooks.converted_crds);
        conversion["sideEffects"] = "None".into();
        all.push(conversion);
    }
    all
}

/// OLM finds a webhook's configuration by a label that holds its name.
fn within_a_label(name: &str) -> String {
    match name.get(..54).filter(|_| name.len() > 63) {
        Some(start) => format!(
            "{}.{}",
            start.trim_end_matches(['.', '-']),
            &hash(name)[..8]
        ),
        None => name.to_owned(),
    }
}
