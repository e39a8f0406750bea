//! The pool of connections to the API server, which can be thrown away whole.
//!
//! What silences one connection, such as a load balancer that has lost its state, silences the idle
//! ones too. Trying them one by one would cost a deadline each.

use std::future::poll_fn;

use http::{Request, Response};
use kube::{
    Config,
    client::{Body, DynBody},
};
use opgen_common::{causes::with_causes, kubeconfig::client_builder};
use parking_lot::Mutex;
use tokio::time::Instant;
use tower::{BoxError, Service, layer::layer_fn, util::BoxService};

pub(crate) type Answer = Response<Box<DynBody>>;
type Pool = BoxService<Request<Body>, Answer, BoxError>;

pub(crate) struct ConnectionPool {
    config: Config,
    current: Mutex<Generation>,
}

/// The connections that have been opened since the pool was last thrown away.
struct Generation {
    pool: Pool,
    made_at: Instant,
}

impl ConnectionPool {
    pub fn new(config: Config) -> kube::Result<Self> {
        let current = Mutex::new(Generation {
            pool: pool(&config)?,
            made_at: Instant::now(),
        });
        Ok(Self { config, current })
    }

    pub async fn send(&self, request: Request<Body>) -> Result<Answer, BoxError> {
        let mut request = Some(request);
        let sending = poll_fn(|context| {
            let pool = &mut self.current.lock().pool;
            pool.poll_ready(context)
                .map_ok(|()| request.take().map(|request| pool.call(request)))
        });
        sending.await?.ok_or("the request was sent twice")?.await
    }

    /// Gives later requests new connections, because one that was `used_at` that time fell silent.
    pub fn replace(&self, used_at: Instant) {
        if self.current.lock().made_at > used_at {
            return;
        }
        match pool(&self.config) {
            Ok(pool) => {
                *self.current.lock() = Generation {
                    pool,
                    made_at: Instant::now(),
                }
            }
            Err(error) => tracing::warn!("cannot reconnect: {}", with_causes(&error)),
        }
    }
}

fn pool(config: &Config) -> kube::Result<Pool> {
    // kube hands its stack of services only to a layer.
    let taken = Mutex::new(None);
    let take = layer_fn(|stack: Pool| *taken.lock() = Some(stack));
    client_builder(config.clone())?.with_layer(&take);
    let stack = taken.into_inner();
    stack.ok_or_else(|| kube::Error::Service("kube made no client".into()))
}
