//! Which kinds the API server serves.

use std::time::Duration;

use tokio::time::timeout;

use crate::{
    cluster::api::{Api, code},
    engine::Served,
    error::{Error, Result},
    kind::Kind,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(4);

/// The resources and subresources of one group and version.
pub(super) struct Resources(Vec<String>);

impl Resources {
    pub async fn beside(api: &Api, kind: &Kind) -> Result<Self> {
        let version = &kind.resource.api_version;
        let listing = async {
            let list = match kind.group() {
                "" => api.client.list_core_api_resources(version).await,
                _ => api.client.list_api_group_resources(version).await,
            };
            match list {
                Err(error) if code(&error) == Some(404) => Ok(Vec::new()),
                list => Ok(list?.resources.into_iter().map(|it| it.name).collect()),
            }
        };
        in_time(listing).await.map(Self)
    }

    pub fn serves(&self, kind: &Kind) -> Served {
        let has = |suffix: &str| {
            self.0
                .contains(&format!("{}{suffix}", kind.resource.plural))
        };
        match (has(""), has("/status")) {
            (false, _) => Served::No,
            (true, false) => Served::WithoutStatus,
            (true, true) => Served::WithStatus,
        }
    }
}

pub(super) async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let answer = timeout(REQUEST_TIMEOUT, request).await;
    Ok(answer.map_err(|_| Error::retry("it does not answer"))??)
}
