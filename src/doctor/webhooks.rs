//! Whether the API server can reach and trust the operator's webhooks.

use std::collections::BTreeSet;

use k8s_openapi::ByteString;
use serde_json::Value;
use x509_parser::{extensions::GeneralName, pem::Pem};

use super::Problem;
use crate::{
    cluster::Api,
    diagnostic::Result,
    project::Project,
    schema::{list, text},
};

pub fn problems(api: &Api, project: &Project, crds: &[Value]) -> Result<Vec<Problem>> {
    let mut clients: Vec<Value> = crds
        .iter()
        .map(|it| it["spec"]["conversion"]["webhook"]["clientConfig"].clone())
        .collect();
    for sort in ["mutating", "validating"] {
        let selector = format!("labelSelector=app.kubernetes.io/name%3D{}", project.name);
        for configuration in api.list(&format!(
            "/apis/admissionregistration.k8s.io/v1/{sort}webhookconfigurations?{selector}"
        ))? {
            clients.extend(
                list(&configuration["webhooks"])
                    .iter()
                    .map(|it| it["clientConfig"].clone()),
            );
        }
    }
    let clients = clients.iter().filter(|it| it["service"].is_object());
    let clients = clients.map(|it| {
        [
            &it["service"]["namespace"],
            &it["service"]["name"],
            &it["caBundle"],
        ]
        .map(text)
    });
    let mut problems = Vec::new();
    for [namespace, name, bundle] in clients.collect::<BTreeSet<_>>() {
        let selector = format!("labelSelector=kubernetes.io/service-name%3D{name}");
        let slices = api.list(&format!(
            "/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices?{selector}"
        ))?;
        if slices.iter().all(|it| list(&it["endpoints"]).is_empty()) {
            let cause = format!(
                "the webhook Service {namespace}/{name} has no endpoint, so requests that need it fail"
            );
            problems.push(Problem::new(
                "webhook",
                cause,
                "get the operator's pod running, or remove the webhook configurations",
            ));
        }
        let secret = |suffix| {
            api.get(&format!(
                "/api/v1/namespaces/{namespace}/secrets/{name}-{suffix}"
            ))
        };
        let secrets = [secret("cert")?, secret("tls")?];
        let served = secrets.iter().find_map(|it| it["data"]["tls.crt"].as_str());
        if let Some(fault) = certificate_fault(
            &format!("{name}.{namespace}.svc"),
            served.unwrap_or_default(),
            bundle,
        ) {
            let cure = "a running operator issues and publishes one; with cert-manager, check its Certificate and cainjector";
            problems.push(Problem::new(
                "certificate",
                format!("the webhooks behind {namespace}/{name} {fault}"),
                cure,
            ));
        }
    }
    Ok(problems)
}

fn certificate_fault(host: &str, served: &str, bundle: &str) -> Option<&'static str> {
    let [served, bundle] = [served, bundle].map(|base64| {
        let bytes: ByteString = serde_json::from_value(base64.into()).unwrap_or_default();
        Pem::iter_from_buffer(&bytes.0)
            .map_while(Result::ok)
            .collect::<Vec<_>>()
    });
    let Some(Ok(certificate)) = served.first().map(Pem::parse_x509) else {
        return Some("have no certificate");
    };
    let names = certificate.subject_alternative_name().ok().flatten();
    let mut trusted = bundle.iter().filter_map(|it| it.parse_x509().ok());
    let is_self_signed = certificate.issuer() == certificate.subject();
    let is_trusted = trusted.any(|it| {
        it == certificate
            || !is_self_signed && (it.subject() == certificate.issuer() || served.len() > 1)
    });
    let faults = [
        (
            !certificate.validity().is_valid(),
            "have a certificate that has expired, or is not valid yet",
        ),
        (
            !names.is_some_and(|it| it.value.general_names.contains(&GeneralName::DNSName(host))),
            "have a certificate for another name",
        ),
        (
            !is_trusted,
            "have a certificate that their caBundle does not trust",
        ),
    ];
    faults
        .into_iter()
        .find_map(|(holds, fault)| holds.then_some(fault))
}
