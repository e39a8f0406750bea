use std::{any::type_name, ops::Deref, sync::Arc};

use super::{
    needs::Needs,
    param::{Param, TaskParam},
};
use crate::{
    model::error::{Error, Result},
    reconcile::{caller::Caller, session::Session},
};

/// A shared value: one given to [`Operator::state`](crate::Operator::state), the operator's
/// [flags](crate::Operator::flags), or what a [start-up function](crate::Task::start_up) returned.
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
///     .controller(Controller::typed(reconcile));
/// ```
///
/// # Guarantees
///
/// If no value of type `T` was given, the operator does not start and `opgen gen` fails.
///
/// # Lifetime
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
        Self::for_caller(&session.into())
    }
}

impl<T: Send + Sync + 'static> TaskParam for State<T> {
    fn for_caller(caller: &Caller) -> Result<Self> {
        let missing = || Error::terminal(format!("no state of type {}", type_name::<T>()));
        caller.operator().states.get().map(Self).ok_or_else(missing)
    }
}
