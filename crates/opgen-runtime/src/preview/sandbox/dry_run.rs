//! The back end that has the API server judge each write, and store none.

use std::sync::Arc;

use kube::api::{LogParams, PostParams, Preconditions};
use serde_json::{Value, json};

use super::{
    backend::{Action, Backend, Presence, ProposedWrite},
    journal::SharedJournal,
    local, raw_client,
};
#[cfg(feature = "exec")]
use crate::cluster::exec::{Command, ExecOutput};
use crate::{
    cluster::{
        api::{Api, collection},
        gate::gated,
        seam::Reply,
    },
    decisions::{quota::fits_in_place_of, replacement::without_held_allocations},
    engine::Served,
    model::{
        kind::Kind,
        object::{Key, Object},
    },
};

const STAND_IN: &str = "opgen-plan-stand-in";

pub(crate) struct DryRun {
    api: Api,
    kinds: Vec<(Kind, Served)>,
}

impl DryRun {
    pub fn new(api: Api, kinds: Vec<(Kind, Served)>) -> Self {
        let client = gated(api.client);
        Self {
            api: Api { client, ..api },
            kinds,
        }
    }

    pub fn gated_api(&self) -> &Api {
        &self.api
    }

    /// No write names a version, as the server's never follows the sandbox's.
    async fn send(&self, request: ProposedWrite<'_>) -> kube::Result<Option<Arc<Object>>> {
        let (
            api,
            ProposedWrite {
                kind,
                key,
                presence,
                action,
            },
        ) = (&self.api, request);
        match (action, presence) {
            _ if self.served(kind) == Served::No => Ok(None),
            (Action::Apply(body), Presence::Stored) => api.apply(kind, key, body).await.map(Some),
            (Action::Apply(body), Presence::New) => {
                api.create(kind, key, &mut body.clone()).await.map(Some)
            }
            (Action::Apply(body), Presence::Replacing) => self.recreate(kind, key, body).await,
            (Action::CheckCreate(body), _) => {
                api.check_create(kind, key, body).await.map(|()| None)
            }
            (Action::Merge(subresource, patch), Presence::Stored) => api
                .merge_into_any_version(kind, key, subresource, patch)
                .await
                .map(Some),
            (Action::Delete(dependents), Presence::Stored) => api
                .delete_with(kind, key, &dependents.params())
                .await
                .map(|()| None),
            (Action::Merge(..) | Action::Delete(_), _) => Ok(None),
        }
    }

    /// Its name is taken, so only under another does the server show the defaults that it would get.
    async fn recreate(
        &self,
        kind: &Kind,
        key: &Key,
        body: &Value,
    ) -> kube::Result<Option<Arc<Object>>> {
        let api = &self.api;
        let old = api.get(kind, key).await?;
        let old = old.map(|old| old.value()).unwrap_or_default();
        let checked = without_held_allocations(kind, body.clone(), &old);
        match api.check_create(kind, key, &checked).await {
            Err(kube::Error::Api(refusal)) if fits_in_place_of(&refusal, kind, &old) => {}
            answer => answer?,
        }
        let renamed = json!({"metadata": {"name": STAND_IN}});
        let renamed = local::merged(body.clone(), &renamed).to_string();
        let request = collection(kind, key).create(&PostParams::default(), renamed.into_bytes());
        let Ok(defaulted) = api.object(request).await else {
            return Ok(None);
        };
        let defaulted = Object::parse(
            &defaulted.json.get().replace(STAND_IN, &key.name),
            api.operator,
        );
        Ok(defaulted.ok().map(Arc::new))
    }
}

impl Backend for DryRun {
    fn api(&self) -> Option<&Api> {
        Some(&self.api)
    }

    fn served(&self, kind: &Kind) -> Served {
        let found = self.kinds.iter().find(|(known, _)| *known == *kind);
        found.map_or(Served::No, |(_, served)| *served)
    }

    fn admit_read(&self, _: &Kind, _: &Key) -> kube::Result<()> {
        Ok(())
    }

    fn judge<'a>(&'a self, request: ProposedWrite<'a>) -> Reply<'a, Option<Arc<Object>>> {
        Box::pin(self.send(request))
    }

    fn evict<'a>(&'a self, kind: &'a Kind, key: &'a Key, presence: Presence) -> Reply<'a, bool> {
        Box::pin(async move {
            match presence {
                Presence::Stored => self.api.evict(kind, key, Preconditions::default()).await,
                Presence::New | Presence::Replacing => Ok(true),
            }
        })
    }

    fn request_token<'a>(&'a self, kind: &'a Kind, key: &'a Key, body: Value) -> Reply<'a, Value> {
        Box::pin(self.api.request_token(kind, key, body))
    }

    fn log<'a>(
        &'a self,
        kind: &'a Kind,
        key: &'a Key,
        params: &'a LogParams,
    ) -> Reply<'a, Vec<u8>> {
        Box::pin(self.api.log(kind, key, params))
    }

    #[cfg(feature = "exec")]
    fn exec<'a>(&'a self, pod: &'a Key, command: Command<'a>) -> Reply<'a, ExecOutput> {
        Box::pin(self.api.exec(pod, command))
    }

    fn client(&self, journal: &SharedJournal) -> kube::Client {
        raw_client::noting(self.api.clone(), journal.clone())
    }
}
