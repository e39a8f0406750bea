use std::sync::Arc;

use super::{
    needs::Needs,
    param::{Param, TaskParam},
};
use crate::{
    error::Result,
    reconcile::{caller::Caller, session::Session},
};

/// For everything else. It grants nothing: add a [`Rule`](crate::Rule) for each call.
impl Param for kube::Client {
    fn declare(_: &mut Needs) {}

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Self::for_caller(&session.into())
    }
}

impl TaskParam for kube::Client {
    fn for_caller(caller: &Caller) -> Result<Self> {
        Ok(caller.cluster().client())
    }
}
