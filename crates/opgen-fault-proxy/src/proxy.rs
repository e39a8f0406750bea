//! The listener, on a thread of its own.

use std::{
    future::pending,
    pin::pin,
    sync::{Arc, atomic::Ordering, mpsc},
};

use anyhow::{Context, Result};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::config::{AuthInfo, Config};
use opgen_control_plane::{Kubectl, LoopbackIdentity};
use serde_json::json;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::oneshot,
};

use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use super::{
    exchange::Exchange,
    fault::{Fault, Traffic},
    injected::{Fate, Injected, Injection},
};

/// Passes requests on loopback to an API server, until it is dropped. It speaks HTTPS, as Go's client sends no
/// credentials over plain HTTP.
pub struct FaultProxy {
    account: Kubectl,
    injected: Arc<Injected>,
    _stop: oneshot::Sender<()>,
}

impl FaultProxy {
    /// Starts it in front of the server of `account`, which must sign in with a token.
    pub fn start(account: &Kubectl) -> Result<Self> {
        let config = account.client_config()?;
        let identity = LoopbackIdentity::new()?;
        let tls = acceptor_for(&identity)?;
        let injected = Arc::<Injected>::default();
        let (stop, stopped) = oneshot::channel();
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build()?;
        let (started, port) = mpsc::channel();
        let shared = injected.clone();
        let work = async move {
            match listen(config).await {
                Err(error) => drop(started.send(Err(error))),
                Ok((listener, server)) => {
                    let port = listener.local_addr().map(|address| address.port());
                    let _ = started.send(port.map_err(Into::into));
                    tokio::spawn(accept(listener, tls, server, shared));
                    let _ = stopped.await;
                }
            }
        };
        std::thread::spawn(move || runtime.block_on(work));
        let port = port.recv()?.context("cannot start the fault proxy")?;
        let authority = account
            .kubeconfig()
            .with_file_name(format!("proxy-{port}.crt"));
        std::fs::write(&authority, identity.authority)?;
        let server = json!({
            "server": format!("https://127.0.0.1:{port}"),
            "certificate-authority": authority,
        });
        Ok(Self {
            account: account.at(&server, &format!("proxy-{port}"))?,
            injected,
            _stop: stop,
        })
    }

    /// The same account, through this proxy.
    pub fn account(&self) -> &Kubectl {
        &self.account
    }

    /// Applies `fault` to `traffic`, open watches included. Where two overlap, the later decides.
    pub fn inject(&self, fault: Fault, traffic: Traffic) -> Injection {
        self.injected.add(fault, traffic, None, None)
    }

    /// Applies `fault` to one request of `traffic`, counting from 1. That traffic has no watches.
    pub fn inject_into_request(&self, number: usize, fault: Fault, traffic: Traffic) -> Injection {
        self.injected.add(fault, traffic, Some(number), None)
    }

    /// Lets one request of `traffic` take effect, counting from 1, and calls `kill` before its client can learn
    /// of that.
    pub fn crash_at_request(
        &self,
        number: usize,
        traffic: Traffic,
        kill: impl Fn() + Send + Sync + 'static,
    ) -> Injection {
        self.injected.add(
            Fault::LoseReply,
            traffic,
            Some(number),
            Some(Box::new(kill)),
        )
    }

    /// How many writes it held back until their client had given up, and the server then stored.
    pub fn late_writes(&self) -> usize {
        self.injected.late_writes.load(Ordering::Relaxed)
    }
}

#[allow(
    deprecated,
    reason = "kube uses ring too, and the alternative needs a much larger C library"
)]
fn acceptor_for(identity: &LoopbackIdentity) -> Result<TlsAcceptor> {
    let chain = vec![CertificateDer::from_pem_slice(
        identity.certificate.as_bytes(),
    )?];
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?;
    let config = ServerConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    Ok(Arc::new(config).into())
}

async fn listen(mut config: Config) -> Result<(TcpListener, kube::Client)> {
    config.auth_info = AuthInfo::default();
    config.default_retry = false;
    Ok((TcpListener::bind("127.0.0.1:0").await?, config.try_into()?))
}

async fn accept(
    listener: TcpListener,
    tls: TlsAcceptor,
    server: kube::Client,
    injected: Arc<Injected>,
) {
    while let Ok((socket, _)) = listener.accept().await {
        let exchange = Exchange {
            server: server.clone(),
            connection: injected.accept(),
            injected: injected.clone(),
        };
        tokio::spawn(serve(socket, tls.clone(), exchange));
    }
}

async fn serve(socket: TcpStream, tls: TlsAcceptor, exchange: Exchange) {
    let _ = socket.set_nodelay(true);
    let Ok(socket) = tls.accept(socket).await else {
        return;
    };
    let mut fate = exchange.connection.fate.subscribe();
    let service = service_fn(|request| exchange.clone().answer(request));
    let mut serving = pin!(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    let is_silent = tokio::select! {
        biased;
        fate = fate.wait_for(|fate| *fate != Fate::Open) => fate.is_ok_and(|fate| *fate == Fate::Silent),
        _ = &mut serving => false,
    };
    if is_silent {
        // The socket stays open for as long as `serving` lives.
        pending::<()>().await;
    }
}
