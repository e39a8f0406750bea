//! A serving certificate that can be replaced while connections keep coming.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::sync::watch;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        client::verify_server_name,
        crypto::CryptoProvider,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::{ClientHello, ParsedCertificate, ResolvesServerCert},
        sign::CertifiedKey,
    },
};

use super::background::Background;
use crate::model::error::{Error, Result};

const RELOAD_EVERY: Duration = Duration::from_secs(2);

/// Chooses the process's provider, unless the author has. rustls panics if a dependency brings a second
/// provider and none is chosen.
pub(crate) fn install_provider() {
    let _ = provider().install_default();
}

/// The provider that kube uses by default.
#[allow(deprecated, reason = "the alternative needs a much larger C library")]
fn provider() -> CryptoProvider {
    tokio_rustls::rustls::crypto::ring::default_provider()
}

/// Whether the first certificate of `chain_pem` is for `host`.
pub(crate) fn is_for(chain_pem: &str, host: &str) -> bool {
    let verify = || -> Result<()> {
        let certificate = CertificateDer::from_pem_slice(chain_pem.as_bytes())?;
        let certificate = ParsedCertificate::try_from(&certificate)?;
        Ok(verify_server_name(&certificate, &host.try_into()?)?)
    };
    verify().is_ok()
}

#[derive(Debug, Default)]
pub(crate) struct Certificate(watch::Sender<Option<Arc<CertifiedKey>>>);

impl Certificate {
    pub fn self_signed(name: &str) -> Result<Arc<Self>> {
        let made = rcgen::generate_simple_self_signed([name.to_owned(), "localhost".to_owned()])?;
        let certificate = Arc::new(Self::default());
        let key = made.signing_key.serialize_pem();
        certificate.set(made.cert.pem().as_bytes(), key.as_bytes())?;
        Ok(certificate)
    }

    /// Serves `tls.crt` and `tls.key` from `folder`, and follows changes to them.
    pub fn from_folder(folder: PathBuf, background: &Background) -> Result<Arc<Self>> {
        let certificate = Arc::new(Self::default());
        certificate.load(&folder)?;
        let following = certificate.clone();
        background.spawn(async move {
            loop {
                tokio::time::sleep(RELOAD_EVERY).await;
                // Half-way through an update the two files disagree, and the old pair stays.
                if let Err(error) = following.load(&folder) {
                    tracing::debug!("{error}");
                }
            }
        });
        Ok(certificate)
    }

    fn load(&self, folder: &Path) -> Result<()> {
        let read = |name| std::fs::read(folder.join(name));
        let loaded = (|| self.set(&read("tls.crt")?, &read("tls.key")?))();
        loaded.map_err(|error: Error| {
            let folder = folder.display();
            error.while_doing(format!("cannot load tls.crt and tls.key from {folder}"))
        })
    }

    pub fn set(&self, chain_pem: &[u8], key_pem: &[u8]) -> Result<()> {
        let chain = CertificateDer::pem_slice_iter(chain_pem).collect::<Result<_, _>>()?;
        let key = PrivateKeyDer::from_pem_slice(key_pem)?;
        let pair = CertifiedKey::from_der(chain, key, &provider())?;
        self.0.send_replace(Some(Arc::new(pair)));
        Ok(())
    }

    pub async fn available(&self) {
        // It fails only once the sender, which this borrows, has been dropped.
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }

    pub fn acceptor(self: Arc<Self>) -> Result<TlsAcceptor> {
        let config = ServerConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(self);
        Ok(Arc::new(config).into())
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.borrow().clone()
    }
}
