//! Which kinds the API server serves.

use std::time::Duration;

use opgen_common::discovery::{Resource, resources_in};
use tokio::time::timeout;

use crate::{
    cluster::api::Api,
    engine::Served,
    model::{
        error::{Error, Result},
        kind::Kind,
    },
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

/// The kinds of one group and version.
pub(crate) struct Resources(Vec<Resource>);

impl Resources {
    /// Asks for those that have the group and version of `kind`.
    pub async fn beside(api: &Api, kind: &Kind) -> Result<Self> {
        let listing = resources_in(&api.client, &kind.resource.api_version);
        in_time(listing).await.map(Self)
    }

    pub fn serves(&self, kind: &Kind) -> Served {
        let mut resources = self.0.iter();
        match resources.find(|resource| resource.plural == kind.resource.plural) {
            None => Served::No,
            Some(resource) if resource.has_status => Served::WithStatus,
            Some(_) => Served::WithoutStatus,
        }
    }
}

pub(super) async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let answer = timeout(REQUEST_TIMEOUT, request).await;
    Ok(answer.map_err(|_| Error::retry("it does not answer"))??)
}
