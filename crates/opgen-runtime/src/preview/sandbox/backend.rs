//! What differs between working offline and working against the API server's dry run.

use std::sync::Arc;

use kube::{api::LogParams, core::Status};
use serde_json::Value;

use super::journal::SharedJournal;
#[cfg(feature = "exec")]
use crate::cluster::exec::{Command, ExecOutput};
use crate::{
    cluster::{
        api::Api,
        seam::{Dependents, Reply},
    },
    engine::Served,
    model::{
        kind::Kind,
        object::{Key, Object},
    },
};

pub(crate) trait Backend: Send + Sync {
    /// For reading what the sandbox has not changed.
    fn api(&self) -> Option<&Api>;

    fn served(&self, kind: &Kind) -> Served;

    /// Fails if a test has asked for that.
    fn admit_read(&self, kind: &Kind, key: &Key) -> kube::Result<()>;

    /// Judges a write. Returns its result if a server worked that out.
    fn judge<'a>(&'a self, request: ProposedWrite<'a>) -> Reply<'a, Option<Arc<Object>>>;

    /// False if a disruption budget forbids it now.
    fn evict<'a>(&'a self, kind: &'a Kind, key: &'a Key, presence: Presence) -> Reply<'a, bool>;

    fn request_token<'a>(&'a self, kind: &'a Kind, key: &'a Key, body: Value) -> Reply<'a, Value>;

    fn log<'a>(&'a self, kind: &'a Kind, key: &'a Key, params: &'a LogParams)
    -> Reply<'a, Vec<u8>>;

    #[cfg(feature = "exec")]
    fn exec<'a>(&'a self, pod: &'a Key, command: Command<'a>) -> Reply<'a, ExecOutput>;

    fn client(&self, journal: &SharedJournal) -> kube::Client;
}

#[derive(Clone, Copy)]
pub(crate) struct ProposedWrite<'a> {
    pub kind: &'a Kind,
    pub key: &'a Key,
    pub presence: Presence,
    pub action: Action<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Action<'a> {
    /// Of a whole child, which need not exist.
    Apply(&'a Value),
    /// As [`Cluster::check_create`](crate::cluster::seam::Cluster::check_create).
    CheckCreate(&'a Value),
    /// With its subresource.
    Merge(Option<&'a str>, &'a Value),
    Delete(Dependents),
}

/// What the API server has of an object.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Presence {
    #[default]
    Stored,
    /// Nothing.
    New,
    /// An object of that name which only the sandbox has deleted.
    Replacing,
}

pub(super) fn refusal(code: u16, reason: &str, message: &str) -> kube::Error {
    kube::Error::Api(Status::failure(message, reason).with_code(code).into())
}
