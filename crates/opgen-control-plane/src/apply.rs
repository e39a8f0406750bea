//! Sends objects to a cluster, in whichever order it accepts them.

use std::{
    fmt,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use opgen_common::discovery::resources_in;
use serde_json::{Value, json};

use super::{
    Kubectl, Manifest,
    client::{APPLY_PATCH, BlockingClient, MERGE_PATCH},
};

const RETRY_EVERY: Duration = Duration::from_millis(250);
/// As `kubectl apply --server-side`, so that the author's own applies do not conflict with these.
const AS_KUBECTL: &str = "fieldManager=kubectl&fieldValidation=Strict";

/// What to do with each object.
#[derive(Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// Apply it on the server's side, after making its namespace if that is missing.
    Apply,
    /// The same, unless it exists.
    CreateIfMissing,
    /// Update it with no change, so that admission webhooks see it.
    Readmit,
    /// Delete it if it exists, and do not wait.
    Delete,
}

/// What came of an [`Action`].
#[derive(Default)]
#[non_exhaustive]
pub struct Applied {
    /// What the server or a webhook refused to the end.
    pub refused: Vec<Refusal>,
    /// What [`Action::CreateIfMissing`] left as it was.
    pub existing: Vec<Manifest>,
}

/// An object that the cluster would not take.
#[derive(Clone)]
#[non_exhaustive]
pub struct Refusal {
    /// The object.
    pub manifest: Manifest,
    /// In the server's words.
    pub reason: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} is refused: {}", self.manifest, self.reason)
    }
}

enum Answer {
    Done,
    Exists,
    Refused(String),
}

impl Action {
    /// What is refused is sent again after each round in which something else went in, and for
    /// `patience` after the last such round, as a webhook's cache or a controller may lag.
    pub fn run(self, user: &Kubectl, all: &[Manifest], patience: Duration) -> Result<Applied> {
        let mut applied = Applied::default();
        if all.is_empty() {
            return Ok(applied);
        }
        let api = user.client()?;
        let mut pending = all.to_vec();
        // Or one would be made bare for an earlier object, and then count as existing.
        pending.sort_by_key(|manifest| !manifest.is_namespace());
        let mut progressed = Instant::now();
        loop {
            let tried = pending.len();
            for manifest in pending {
                let answer = match self.send(&api, &manifest) {
                    Err(kube::Error::Api(status)) => Answer::Refused(status.message),
                    Err(kube::Error::HttpError(_)) => {
                        Answer::Refused("its apiVersion, namespace or name is malformed".to_owned())
                    }
                    answer => answer.with_context(|| format!("cannot send {manifest}"))?,
                };
                match answer {
                    Answer::Done => {}
                    Answer::Exists => applied.existing.push(manifest),
                    Answer::Refused(reason) => applied.refused.push(Refusal { manifest, reason }),
                }
            }
            if applied.refused.is_empty() {
                return Ok(applied);
            } else if applied.refused.len() < tried {
                progressed = Instant::now();
            } else if progressed.elapsed() >= patience {
                return Ok(applied);
            } else {
                sleep(RETRY_EVERY);
            }
            pending = applied
                .refused
                .drain(..)
                .map(|refusal| refusal.manifest)
                .collect();
        }
    }

    fn send(self, api: &BlockingClient, manifest: &Manifest) -> kube::Result<Answer> {
        let Some(Location {
            collection,
            namespace,
        }) = Location::of(api, manifest)?
        else {
            let kind = manifest.kind();
            let version = manifest.api_version();
            return Ok(match self {
                Self::Delete => Answer::Done,
                _ => Answer::Refused(format!(
                    "the cluster has no kind {kind} in {version}; is its CRD in config/fixtures?"
                )),
            });
        };
        let path = format!("{collection}/{}", manifest.name());
        let stored = match self {
            Self::Delete => return api.delete(&path).map(|_| Answer::Done),
            Self::Readmit => {
                let path = format!("{path}?{AS_KUBECTL}");
                return match api.patch(&path, MERGE_PATCH, &json!({})) {
                    // The operator may have deleted it.
                    Err(kube::Error::Api(status)) if status.code == 404 => Ok(Answer::Done),
                    answer => answer.map(|_| Answer::Done),
                };
            }
            Self::CreateIfMissing if !api.get(&path)?.is_null() => return Ok(Answer::Exists),
            Self::CreateIfMissing => {
                provide_namespace(api, namespace)?;
                // Not an apply, which would overwrite one that somebody has just made.
                api.create(&format!("{collection}?{AS_KUBECTL}"), manifest.object())?
            }
            Self::Apply => {
                provide_namespace(api, namespace)?;
                let path = format!("{path}?{AS_KUBECTL}&force=true");
                api.patch(&path, APPLY_PATCH, manifest.object())?
            }
        };
        Ok(match stored["metadata"]["deletionTimestamp"] {
            Value::Null => Answer::Done,
            _ => Answer::Refused("an earlier one is still being deleted".to_owned()),
        })
    }
}

struct Location<'a> {
    collection: String,
    /// `None` for a cluster-scoped kind.
    namespace: Option<&'a str>,
}

impl<'a> Location<'a> {
    /// `None` if the cluster does not serve that kind.
    fn of(api: &'a BlockingClient, manifest: &'a Manifest) -> kube::Result<Option<Self>> {
        let served = api.call(async |client| resources_in(client, manifest.api_version()).await)?;
        let resource = served
            .iter()
            .find(|resource| resource.kind == manifest.kind());
        Ok(resource.map(|resource| {
            let namespace = resource.namespaced.then(|| match manifest.namespace() {
                "" => api.default_namespace(),
                named => named,
            });
            Self {
                collection: resource.collection_path(namespace),
                namespace,
            }
        }))
    }
}

fn provide_namespace(api: &BlockingClient, name: Option<&str>) -> kube::Result<()> {
    if let Some(name) = name
        && api.get(&format!("/api/v1/namespaces/{name}"))?.is_null()
    {
        api.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}))?;
    }
    Ok(())
}
