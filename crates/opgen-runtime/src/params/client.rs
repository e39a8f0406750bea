use std::sync::Arc;

use super::{needs::Needs, param::Param};
use crate::{error::Result, reconcile::session::Session};

/// For everything else. It grants nothing: add a [`Rule`](crate::Rule) for each call.
impl Param for kube::Client {
    fn declare(_: &mut Needs) {}

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Ok(session.cluster.client())
    }
}
