//! Starts the webhooks. They come up before anything else and on every replica, as filling a cache
//! can itself need a conversion.

use std::{net::Ipv6Addr, path::PathBuf, sync::Arc};

use super::{Webhook, certificates, routes::route, trust::Trust};
use crate::{
    Error, Result,
    api::Api,
    manager::{
        Flags, Health,
        server::{Routes, listen, serve},
        tls::Identity,
    },
};

pub(crate) async fn start(
    webhooks: Vec<Webhook>,
    flags: &Flags,
    api: &Api,
    health: &Arc<Health>,
) -> Result<()> {
    if webhooks.is_empty() {
        return Ok(());
    }
    if std::env::var("ENABLE_WEBHOOKS").is_ok_and(|it| it == "false") {
        tracing::info!("webhooks are off, as ENABLE_WEBHOOKS is false");
        return Ok(());
    }
    let trust = flags.webhook_service.as_deref().map(|service| {
        let configuration = flags.webhook_configuration.as_deref().unwrap_or(service);
        Trust::new(&webhooks, service, configuration, api, health)
    });
    let identity = match (&flags.webhook_cert_path, trust) {
        (Some(folder), trust) => {
            let identity = mounted(folder.clone())?;
            trust.map(|trust| tokio::spawn(trust.offer_conversion_with_cert_manager()));
            identity
        }
        (None, Some(trust)) => {
            let identity = Arc::new(Identity::default());
            tokio::spawn(certificates::keep_issued(trust, identity.clone()));
            identity
        }
        (None, None) => return Err(no_certificate("none was given")),
    };

    let address = (Ipv6Addr::UNSPECIFIED, flags.webhook_port).into();
    let listener = listen(address, "--webhook-port").await?;
    let webhooks: Arc<[Webhook]> = webhooks.into();
    let routes: Routes = Arc::new(move |request| Box::pin(route(webhooks.clone(), request)));
    let acceptor = identity.clone().acceptor()?;
    tokio::spawn(async move {
        // Until then connections wait in the backlog, which beats a failed handshake.
        identity.available().await;
        serve(listener, Some(acceptor), routes).await;
    });
    Ok(())
}

fn mounted(folder: PathBuf) -> Result<Arc<Identity>> {
    Identity::from_folder(folder).map_err(no_certificate)
}

fn no_certificate(why: impl std::fmt::Display) -> Error {
    Error::terminal(format!(
        "the webhooks need a certificate: {why}. Run without them (ENABLE_WEBHOOKS=false make run), \
         give a folder with tls.crt and tls.key to --webhook-cert-path, or install with \
         `make deploy` or Helm, where the operator issues its own"
    ))
}
