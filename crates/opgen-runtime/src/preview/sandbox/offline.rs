//! The back end with no cluster. It accepts every write, unless a test has asked it to refuse.

use std::{collections::BTreeMap, future::ready, sync::Arc};

use http::Response;
use kube::{api::LogParams, client::Body, core::Status};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tower::{BoxError, service_fn};

use super::{
    backend::{Action, Backend, Presence, ProposedWrite},
    journal::{Id, SharedJournal},
};
#[cfg(feature = "exec")]
use crate::cluster::exec::{Command, ExecOutput};
use crate::{
    cluster::{api::Api, seam::Reply},
    engine::Served,
    model::{
        kind::Kind,
        object::{Key, Object},
    },
};

#[derive(Default)]
pub(crate) struct Offline(pub Mutex<Answers>);

#[derive(Default)]
pub(crate) struct Answers {
    /// A kind that is not here is served, and has a status.
    pub kinds: Vec<(Kind, Served)>,
    pub faults: Vec<Fault>,
    /// By the pod's name, as the next are.
    pub logs: BTreeMap<String, String>,
    /// The exit code and the output of any command in a pod.
    pub commands: BTreeMap<String, (i32, String)>,
    pub client: Option<kube::Client>,
}

pub(crate) struct Fault {
    pub call: Call,
    /// Without a namespace, in any.
    pub target: Id,
    pub refusal: Status,
    pub has_struck: bool,
}

/// What a reconciler does to an object through a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Call {
    /// An async `get`, a log, a command or a token. Reading a cache is no call.
    Get,
    /// Creating or updating a child.
    Apply,
    /// Editing an object, its status or its scale.
    Edit,
    /// Deleting, pruning or evicting.
    Delete,
}

impl Offline {
    fn admit(&self, call: Call, kind: &Kind, key: &Key) -> kube::Result<()> {
        let targets = [key, &Key::new("", &key.name)].map(|key| Id::new(kind, key));
        let faults = &mut self.0.lock().faults;
        match faults
            .iter_mut()
            .find(|fault| fault.call == call && targets.contains(&fault.target))
        {
            Some(fault) => {
                fault.has_struck = true;
                Err(kube::Error::Api(fault.refusal.clone().into()))
            }
            None => Ok(()),
        }
    }
}

impl Backend for Offline {
    fn api(&self) -> Option<&Api> {
        None
    }

    fn served(&self, kind: &Kind) -> Served {
        let kinds = &self.0.lock().kinds;
        let found = kinds
            .iter()
            .rfind(|(known, _)| known.is(kind.group(), kind.name()));
        found.map_or(Served::WithStatus, |(_, served)| *served)
    }

    fn admit_read(&self, kind: &Kind, key: &Key) -> kube::Result<()> {
        self.admit(Call::Get, kind, key)
    }

    fn judge<'a>(&'a self, request: ProposedWrite<'a>) -> Reply<'a, Option<Arc<Object>>> {
        let admit = |call| self.admit(call, request.kind, request.key);
        let admitted = match request.action {
            Action::Apply(_) => admit(Call::Apply),
            Action::CheckCreate(_) => Ok(()),
            Action::Merge(..) => admit(Call::Edit),
            Action::Delete(_) => admit(Call::Delete),
        };
        Box::pin(ready(admitted.map(|()| None)))
    }

    fn evict<'a>(&'a self, kind: &'a Kind, key: &'a Key, _: Presence) -> Reply<'a, bool> {
        Box::pin(ready(match self.admit(Call::Delete, kind, key) {
            Err(kube::Error::Api(status)) if status.code == 429 => Ok(false),
            admitted => admitted.map(|()| true),
        }))
    }

    fn request_token<'a>(&'a self, kind: &'a Kind, key: &'a Key, _: Value) -> Reply<'a, Value> {
        let status =
            json!({"token": "offline-token", "expirationTimestamp": "2100-01-01T00:00:00Z"});
        Box::pin(ready(
            self.admit_read(kind, key)
                .map(|()| json!({"status": status})),
        ))
    }

    fn log<'a>(&'a self, kind: &'a Kind, key: &'a Key, _: &'a LogParams) -> Reply<'a, Vec<u8>> {
        Box::pin(async move {
            self.admit_read(kind, key)?;
            let log = self.0.lock().logs.get(&*key.name).cloned();
            log.map(String::into_bytes).ok_or_else(no_pod_runs)
        })
    }

    #[cfg(feature = "exec")]
    fn exec<'a>(&'a self, pod: &'a Key, _: Command<'a>) -> Reply<'a, ExecOutput> {
        Box::pin(async move {
            self.admit_read(&Kind::of::<k8s_openapi::api::core::v1::Pod>(), pod)?;
            let answer = self.0.lock().commands.get(&*pod.name).cloned();
            let (exit_code, output) = answer.ok_or_else(no_pod_runs)?;
            let (stdout, stderr) = match exit_code {
                0 => (output.into_bytes(), Vec::new()),
                _ => (Vec::new(), output.into_bytes()),
            };
            Ok(ExecOutput {
                exit_code,
                stdout,
                stderr,
            })
        })
    }

    fn client(&self, _: &SharedJournal) -> kube::Client {
        self.0.lock().client.clone().unwrap_or_else(|| {
            let refusing = service_fn(|_| {
                let why = "kube::Client needs a cluster; a typed parameter works without one";
                ready(Err::<Response<Body>, BoxError>(why.into()))
            });
            kube::Client::new(refusing, "default")
        })
    }
}

fn no_pod_runs() -> kube::Error {
    kube::Error::Service("no pod runs without a cluster; a unit test can give its answer".into())
}
