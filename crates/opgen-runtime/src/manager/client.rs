//! kube's client, with a count of its requests and a gate on its writes.

use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll},
};

use futures::future::{BoxFuture, poll_fn};
use http::{Method, Request, Response};
use kube::{Client, Config, client::ClientBuilder};
use tower::{BoxError, Service, layer::layer_fn};

use crate::{
    election::Leadership,
    error::{Error, Result, with_causes},
    metrics,
};

pub(super) async fn config() -> Result<Config> {
    Config::infer().await.map_err(|error| {
        Error::terminal(format!(
            "found no cluster: {}. Set KUBECONFIG or choose a context with kubectl",
            with_causes(&error)
        ))
    })
}

/// A client that sends no write while `leadership` is given and has run out.
pub(super) fn client(
    mut config: Config,
    user_agent: &str,
    leadership: Option<Arc<Leadership>>,
) -> Result<Client> {
    let host = config.cluster_url.authority().map(ToString::to_string);
    let host: Arc<str> = host.unwrap_or_default().into();
    let agent = (http::header::USER_AGENT, user_agent.parse()?);
    config.headers.push(agent);
    let layer = layer_fn(|inner| Supervised {
        inner,
        host: host.clone(),
        leadership: leadership.clone(),
    });
    Ok(ClientBuilder::try_from(config)?.with_layer(&layer).build())
}

struct Supervised<S> {
    inner: S,
    host: Arc<str>,
    leadership: Option<Arc<Leadership>>,
}

impl<S, In, Out> Service<Request<In>> for Supervised<S>
where
    S: Service<Request<In>, Response = Response<Out>, Error = BoxError>,
    S::Future: Send + 'static,
{
    type Response = Response<Out>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Response<Out>, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let (method, host) = (request.method().clone(), self.host.clone());
        let leadership = self.leadership.clone().filter(|_| method != Method::GET);
        let is_write = method != Method::GET && !request.uri().path().ends_with("reviews");
        let mut sending = Box::pin(self.inner.call(request));
        Box::pin(async move {
            // Checked at every step, as connecting and kube's own retries can outlast the lease.
            let response = poll_fn(|context| match &leadership {
                Some(leadership) if !leadership.is_held() => {
                    Poll::Ready(Err("this replica is not the leader".into()))
                }
                _ => sending.as_mut().poll(context),
            })
            .await;
            metrics::requested(&method, &host, response.as_ref().ok().map(Response::status));
            if is_write && cfg!(debug_assertions) {
                crash_if_asked();
            }
            response
        })
    }
}

/// Lets `opgen verify` end the process between any two writes. Release builds never call it.
fn crash_if_asked() {
    static WRITES: AtomicUsize = AtomicUsize::new(0);
    static LIMIT: LazyLock<Option<usize>> =
        LazyLock::new(|| std::env::var("OPGEN_CRASH_AFTER_WRITES").ok()?.parse().ok());
    if *LIMIT == Some(WRITES.fetch_add(1, Ordering::Relaxed) + 1) {
        std::process::exit(137);
    }
}
