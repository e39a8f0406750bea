//! Starts the webhooks. They come up before anything else and on every replica, as filling a cache
//! can itself need a conversion.

use std::{net::Ipv6Addr, path::PathBuf, sync::Arc};

use super::{
    drain::Traffic, issuing::keep_issued, routes::Router, served::ServedWebhook, trust::Trust,
};
use crate::{
    cluster::api::Api,
    model::error::{Error, Result},
    system::{
        background::Background,
        http::{Routes, listen, serve},
        tls::Certificate,
    },
    telemetry::health::{Health, WEBHOOKS},
};

/// The values of the `--webhook-*` flags.
pub(crate) struct ServerOptions {
    pub port: u16,
    pub cert_path: Option<PathBuf>,
    pub service: Option<String>,
    pub secret: Option<String>,
    pub configuration: Option<String>,
}

/// Returns their traffic if it comes through a Service, and so has to be drained.
pub(crate) async fn start(
    webhooks: Vec<ServedWebhook>,
    options: ServerOptions,
    api: &Api,
    health: &Arc<Health>,
    background: &Background,
) -> Result<Option<Arc<Traffic>>> {
    if webhooks.is_empty() {
        return Ok(None);
    }
    let trust = options.service.as_deref().map(|service| {
        let configuration = options.configuration.as_deref().unwrap_or(service);
        Trust::new(
            webhooks.iter().map(|served| &served.webhook),
            service,
            configuration,
            api,
            health,
            background,
        )
    });
    let certificate = match (options.cert_path, trust) {
        (Some(folder), trust) => {
            let certificate =
                Certificate::from_folder(folder, background).map_err(no_certificate)?;
            if let Some(trust) = trust {
                background.spawn(trust.offer_conversion_with_cert_manager());
            }
            health.report(WEBHOOKS, Vec::new());
            certificate
        }
        (None, Some(trust)) => {
            health.hold(WEBHOOKS, "waiting for the webhooks' certificate");
            let certificate = Arc::new(Certificate::default());
            let secret = options
                .secret
                .unwrap_or_else(|| format!("{}-cert", trust.service.name));
            background.spawn(keep_issued(trust, secret, certificate.clone()));
            certificate
        }
        (None, None) => return Err(no_certificate("none was given")),
    };

    let address = (Ipv6Addr::UNSPECIFIED, options.port).into();
    let listener = listen(address, "--webhook-port").await?;
    let router = Arc::new(Router::new(webhooks, api.metrics.clone()));
    // Under OLM a pod is behind a Service that it is not told of.
    let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    let traffic = (options.service.is_some() || is_in_pod).then(|| router.traffic.clone());
    let routes: Routes = Arc::new(move |request| Box::pin(router.clone().route(request)));
    let acceptor = certificate.clone().acceptor()?;
    background.spawn(async move {
        // Until then connections wait in the backlog, which beats a failed handshake.
        certificate.available().await;
        serve(listener, Some(acceptor), routes).await;
    });
    Ok(traffic)
}

fn no_certificate(why: impl std::fmt::Display) -> Error {
    Error::terminal(format!(
        "the webhooks need a certificate: {why}. Run without them (ENABLE_WEBHOOKS=false make run), \
         give a folder with tls.crt and tls.key to --webhook-cert-path, or install with \
         `make deploy` or Helm, where the operator issues its own"
    ))
}
