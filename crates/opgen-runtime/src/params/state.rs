use std::{
    any::{TypeId, type_name},
    ops::Deref,
    sync::Arc,
};

use super::{needs::Needs, param::Param};
use crate::{
    error::{Error, Result},
    reconcile::session::Session,
};

/// A value shared by all reconciles, given to [`Operator::state`](crate::Operator::state).
///
/// ```
/// # use std::sync::Arc;
/// use k8s_openapi::api::core::v1::Namespace;
/// use opgen_runtime::{Controller, Operator, Result, State};
///
/// struct Settings {
///     registry: String,
/// }
///
/// async fn reconcile(namespace: Arc<Namespace>, settings: State<Settings>) -> Result<()> {
///     tracing::info!("pulling from {}", settings.registry);
///     Ok(())
/// }
///
/// let operator = Operator::new("tenant-operator")
///     .state(Settings { registry: "example.com".to_owned() })
///     .controller(Controller::new(reconcile));
/// ```
///
/// # Guarantees
///
/// If no value of type `T` was given, the operator does not start and `opgen gen` fails.
///
/// # Caveats
///
/// There is one value for each type. Each replica has its own, and loses it when it restarts.
pub struct State<T>(Arc<T>);

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send + Sync + 'static> Param for State<T> {
    fn declare(needs: &mut Needs) {
        needs.state::<T>();
    }

    fn extract(session: &Arc<Session>) -> Result<Self> {
        let value = session.operator.states.get(&TypeId::of::<T>());
        let value = value.and_then(|value| value.clone().downcast().ok());
        value
            .map(Self)
            .ok_or_else(|| Error::terminal(format!("no state of type {}", type_name::<T>())))
    }
}
