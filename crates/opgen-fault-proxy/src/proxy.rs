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
use opgen_control_plane::Kubectl;
use serde_json::json;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::oneshot,
};

use super::{
    exchange::Exchange,
    fault::{Fault, Traffic},
    injected::{Fate, Injected, Injection},
};

/// Passes plain HTTP on loopback to an API server, until it is dropped.
pub struct FaultProxy {
    account: Kubectl,
    injected: Arc<Injected>,
    _stop: oneshot::Sender<()>,
}

impl FaultProxy {
    /// Starts it in front of the server of `account`, which must sign in with a token.
    pub fn start(account: &Kubectl) -> Result<Self> {
        let config = account.client_config()?;
        let (injected, (stop, stopped)) = (Arc::<Injected>::default(), oneshot::channel());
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
                    tokio::spawn(accept(listener, server, shared));
                    let _ = stopped.await;
                }
            }
        };
        std::thread::spawn(move || runtime.block_on(work));
        let port = port.recv()?.context("cannot start the fault proxy")?;
        let server = json!({"server": format!("http://127.0.0.1:{port}")});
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
        self.injected.add(fault, traffic, None)
    }

    /// Applies `fault` to one request of `traffic`, counting from 1. That traffic has no watches.
    pub fn inject_into_request(&self, number: usize, fault: Fault, traffic: Traffic) -> Injection {
        self.injected.add(fault, traffic, Some(number))
    }

    /// How many writes it held back until their client had given up, and the server then stored.
    pub fn late_writes(&self) -> usize {
        self.injected.late_writes.load(Ordering::Relaxed)
    }
}

async fn listen(mut config: Config) -> Result<(TcpListener, kube::Client)> {
    config.auth_info = AuthInfo::default();
    config.default_retry = false;
    Ok((TcpListener::bind("127.0.0.1:0").await?, config.try_into()?))
}

async fn accept(listener: TcpListener, server: kube::Client, injected: Arc<Injected>) {
    while let Ok((socket, _)) = listener.accept().await {
        let exchange = Exchange {
            server: server.clone(),
            connection: injected.accept(),
            injected: injected.clone(),
        };
        tokio::spawn(serve(socket, exchange));
    }
}

async fn serve(socket: TcpStream, exchange: Exchange) {
    let _ = socket.set_nodelay(true);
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
