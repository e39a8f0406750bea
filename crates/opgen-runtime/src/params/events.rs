use std::{fmt::Display, sync::Arc};

use super::{needs::Needs, param::Param};
use crate::{
    decisions::events::{Event, EventType},
    model::error::Result,
    reconcile::{events::publish, session::Session},
};

/// Publishes Events about the object being reconciled.
///
/// Repeats are dropped: an Event with the same reason goes out at most once a minute, or once in
/// ten if its note is the same too. A failure to publish is logged and fails nothing.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec { replicas: i32 }
/// use opgen_runtime::{Events, Result};
///
/// async fn reconcile(app: Arc<App>, events: Events) -> Result<()> {
///     if app.spec.replicas == 1 {
///         events.warning("SingleReplica", "a restart will interrupt service").await;
///     }
///     Ok(())
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// A reason is cut to 128 bytes and a note to 1,024, which is all that the API server takes. A new leader may
/// repeat an Event of the last one.
pub struct Events(Arc<Session>);

impl Events {
    /// Publishes a Normal Event. `reason` is one CamelCase word.
    pub async fn normal(&self, reason: &str, note: impl Display) {
        let event = Event::new(EventType::Normal, reason, note.to_string());
        publish(&self.0, event).await;
    }

    /// Publishes a Warning Event. `reason` is one CamelCase word.
    pub async fn warning(&self, reason: &str, note: impl Display) {
        let event = Event::new(EventType::Warning, reason, note.to_string());
        publish(&self.0, event).await;
    }
}

impl Param for Events {
    // Every controller has the rule already, for the runtime's own Events.
    fn declare(_: &mut Needs) {}

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Ok(Self(session.clone()))
    }
}
