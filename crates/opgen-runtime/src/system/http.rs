//! A small HTTP/1 server on hyper, with or without TLS.

use std::{
    convert::Infallible,
    io::ErrorKind,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http::{
    HeaderValue, StatusCode,
    header::{CONNECTION, CONTENT_TYPE},
};
use http_body_util::Full;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::{OwnedSemaphorePermit, Semaphore},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use crate::model::error::{Error, Result};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the 90 s for which Go clients keep a connection idle, so they close it first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// An answer that its client does not take would hold its memory for ever.
#[cfg(target_os = "linux")]
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// Each has buffers, so further ones wait in the kernel's backlog.
const MOST_CONNECTIONS: usize = 512;
const BUFFER_LIMIT: usize = 32 << 10;

pub(crate) type HttpRequest = http::Request<Incoming>;
pub(crate) type Response = http::Response<Full<Bytes>>;
pub(crate) type Routes = Arc<dyn Fn(HttpRequest) -> BoxFuture<'static, Response> + Send + Sync>;

trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

/// Binds `address`, which `flag` gave.
pub(crate) async fn listen(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let listener = match TcpListener::bind(address).await {
        // `:PORT` means every address, on a node without IPv6 too.
        Err(error) if address.ip().is_unspecified() && error.kind() != ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    };
    listener.map_err(|error| {
        let port = address.port();
        Error::terminal(format!(
            "cannot listen on port {port}: {error}; choose another with {flag}"
        ))
    })
}

/// Dropping this future closes the port and every connection.
pub(crate) async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, routes: Routes) {
    let mut connections = JoinSet::new();
    let slots = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // The process has most likely run out of file descriptors.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(WRITE_TIMEOUT));
        while connections.try_join_next().is_some() {}
        connections.spawn(converse(
            Box::new(stream),
            tls.clone(),
            routes.clone(),
            slot,
        ));
    }
}

async fn converse(
    mut stream: Box<dyn Connection>,
    tls: Option<TlsAcceptor>,
    routes: Routes,
    slot: OwnedSemaphorePermit,
) {
    if let Some(tls) = tls {
        let Ok(Ok(secured)) = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await else {
            return;
        };
        stream = Box::new(secured);
    }
    let service = service_fn(|request| {
        routes(request).map(|mut response| {
            // So that idle connections never take all the slots.
            if slot.semaphore().available_permits() < MOST_CONNECTIONS / 2 {
                close_after(&mut response);
            }
            Ok::<_, Infallible>(response)
        })
    });
    let served = http1::Builder::new()
        .timer(TokioTimer::new())
        .max_buf_size(BUFFER_LIMIT)
        .header_read_timeout(IDLE_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service);
    if let Err(error) = served.await {
        tracing::debug!("a connection ended badly: {error}");
    }
}

/// Tells the client to make a new connection for its next request.
pub(crate) fn close_after(response: &mut Response) {
    response
        .headers_mut()
        .insert(CONNECTION, HeaderValue::from_static("close"));
}

pub(crate) fn respond<Body>(
    status: StatusCode,
    content_type: &'static str,
    body: Body,
) -> http::Response<Body> {
    let mut response = http::Response::new(body);
    *response.status_mut() = status;
    let content_type = HeaderValue::from_static(content_type);
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}

pub(crate) fn text<Body: From<String>>(status: StatusCode, line: &str) -> http::Response<Body> {
    respond(
        status,
        "text/plain; charset=utf-8",
        format!("{line}\n").into(),
    )
}
