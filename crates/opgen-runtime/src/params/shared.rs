use std::{
    any::{TypeId, type_name},
    fmt::Display,
    ops::Deref,
    sync::Arc,
};

use crate::{
    Error, Param, Result,
    engine::{Session, Severity},
    needs::Needs,
};

/// Publishes Events about the object being reconciled.
///
/// Repeats are dropped: an Event with the same reason goes out at most once a minute, or once in
/// ten if its note is the same too. A failure to publish is logged and fails nothing.
pub struct Events(Arc<Session>);

impl Events {
    /// Publishes a Normal Event. `reason` is one CamelCase word.
    pub async fn normal(&self, reason: &str, note: impl Display) {
        let note = note.to_string();
        self.0.publish(Severity::Normal, reason, &note).await;
    }

    /// Publishes a Warning Event. `reason` is one CamelCase word.
    pub async fn warning(&self, reason: &str, note: impl Display) {
        let note = note.to_string();
        self.0.publish(Severity::Warning, reason, &note).await;
    }
}

impl Param for Events {
    // Every controller has the rule already, for the runtime's own Events.
    fn declare(_: &mut Needs) {}

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Ok(Self(session.clone()))
    }
}

/// A value shared by all reconciles, given to [`Operator::state`](crate::Operator::state).
pub struct State<T>(Arc<T>);

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send + Sync + 'static> Param for State<T> {
    fn declare(needs: &mut Needs) {
        needs.states.push((TypeId::of::<T>(), type_name::<T>()));
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        let value = session.context().states.get(&TypeId::of::<T>());
        let value = value.and_then(|value| value.clone().downcast().ok());
        value
            .map(Self)
            .ok_or_else(|| Error::terminal(format!("no state of type {}", type_name::<T>())))
    }
}

/// For everything else. It grants nothing: add a [`Rule`](crate::Rule) for each call.
impl Param for kube::Client {
    fn declare(_: &mut Needs) {}

    fn extract(session: &Arc<Session>) -> Result<Self> {
        Ok(session.context().api.client.clone())
    }
}
