//! Whether the API server can reach and trust the operator's webhooks.

use std::collections::BTreeSet;

use k8s_openapi::ByteString;
use opgen_common::stored::OPERATOR_LABEL;
use serde_json::Value;
use x509_parser::{extensions::GeneralName, pem::Pem};

use super::{Problem, crds::LiveCrd, leftovers, problem::Found};
use crate::{
    cluster::{ApiClient, is_of_operator},
    crd::CrdView,
    diagnostic::Result,
    formats::json::{list, text},
    model::config::Config,
};

/// A Service that the API server calls for a webhook, and what it trusts there.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct WebhookService {
    namespace: String,
    name: String,
    bundle: String,
    /// Whether this operator serves it. An imported CRD may be converted by somebody else.
    is_own: bool,
}

impl WebhookService {
    /// Returns `None` if the webhook is called by its URL.
    fn of(client_config: &Value, is_own: bool) -> Option<Self> {
        let service = &client_config["service"];
        service.is_object().then(|| Self {
            namespace: text(&service["namespace"]).to_owned(),
            name: text(&service["name"]).to_owned(),
            bundle: text(&client_config["caBundle"]).to_owned(),
            is_own,
        })
    }
}

pub fn find_problems(
    api: &ApiClient,
    config: &Config,
    crds: &[LiveCrd],
    found: &mut Found,
) -> Result<()> {
    let mut services = BTreeSet::new();
    for crd in crds {
        let conversion = CrdView::new(&crd.definition).conversion();
        services.extend(WebhookService::of(
            &conversion["webhook"]["clientConfig"],
            crd.is_converted,
        ));
    }
    for sort in ["mutating", "validating"] {
        let path = format!("/apis/admissionregistration.k8s.io/v1/{sort}webhookconfigurations");
        for configuration in api.list(&path)? {
            if is_of_operator(&configuration, &config.name) {
                let entries = list(&configuration["webhooks"]).iter();
                services.extend(
                    entries.filter_map(|entry| WebhookService::of(&entry["clientConfig"], true)),
                );
            } else {
                found
                    .problems
                    .extend(leftovers::in_configuration(api, &configuration, crds)?);
            }
        }
    }
    let converted = crds.iter().filter(|crd| crd.is_converted);
    found
        .problems
        .extend(converted.filter_map(|crd| leftovers::in_crd(&crd.definition)));
    for WebhookService {
        namespace,
        name,
        bundle,
        is_own,
    } in &services
    {
        if api.has_endpoint(namespace, name)? {
            found
                .seen
                .push(format!("the Service {namespace}/{name} has an endpoint"));
        } else {
            let cause = format!(
                "the webhook Service {namespace}/{name} has no endpoint, so requests that need it fail"
            );
            found.problems.push(Problem::new(
                "webhook",
                cause,
                "get the operator's pod running, or remove the webhook configurations",
            ));
        }
        // Only our own certificate can be checked, as we do not know where another server keeps its.
        if *is_own {
            let problem = certificate_problem(api, config, [namespace, name], bundle)?;
            found.add(
                problem,
                format!("the certificate of {namespace}/{name} is trusted"),
            );
        }
    }
    Ok(())
}

fn certificate_problem(
    api: &ApiClient,
    config: &Config,
    [namespace, service]: [&str; 2],
    bundle: &str,
) -> Result<Option<Problem>> {
    let secret = |suffix| {
        api.get(&format!(
            "/api/v1/namespaces/{namespace}/secrets/{service}-{suffix}"
        ))
    };
    let mut secrets = vec![secret("cert")?, secret("tls")?];
    // A kustomize overlay may have added a suffix to the name, so the Secret is then found by its label.
    if secrets.iter().all(Value::is_null) {
        let selector = format!("labelSelector={OPERATOR_LABEL}%3D{}", config.name);
        secrets = api.list(&format!(
            "/api/v1/namespaces/{namespace}/secrets?{selector}"
        ))?;
    }
    let served = secrets
        .iter()
        .find_map(|secret| secret["data"]["tls.crt"].as_str());
    let host = format!("{service}.{namespace}.svc");
    Ok(why_untrusted(&host, served.unwrap_or_default(), bundle).map(|why| {
        let cause = format!("the webhooks behind {namespace}/{service} {why}");
        let cure = "a running operator issues and publishes one; with cert-manager, check its Certificate and cainjector";
        Problem::new("certificate", cause, cure)
    }))
}

fn why_untrusted(host: &str, served: &str, bundle: &str) -> Option<&'static str> {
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
    let mut trusted = bundle.iter().filter_map(|pem| pem.parse_x509().ok());
    let is_self_signed = certificate.issuer() == certificate.subject();
    let is_trusted = trusted.any(|authority| {
        authority == certificate
            || !is_self_signed && (authority.subject() == certificate.issuer() || served.len() > 1)
    });
    let reasons = [
        (
            !certificate.validity().is_valid(),
            "have a certificate that has expired, or is not valid yet",
        ),
        (
            !names.is_some_and(|extension| {
                extension
                    .value
                    .general_names
                    .contains(&GeneralName::DNSName(host))
            }),
            "have a certificate for another name",
        ),
        (
            !is_trusted,
            "have a certificate that their caBundle does not trust",
        ),
    ];
    reasons
        .into_iter()
        .find_map(|(holds, why)| holds.then_some(why))
}
