//! The author's functions that belong to no object.

use std::{
    any::{TypeId, type_name},
    sync::Arc,
};

use futures::future::BoxFuture;

use crate::{
    model::{error::Result, limit::Limit},
    params::{KindParam, TaskParam, needs::Needs},
    reconcile::{access::Access, caller::Caller, states::AnyState},
    system::panics::caught,
};

/// Makes the handles, and returns the author's future, not yet polled.
type Start = Box<dyn Fn(&Caller) -> Result<BoxFuture<'static, Result<AnyState>>> + Send + Sync>;

/// An async function that takes up to twelve [`TaskParam`]s, and when it runs. Give it to
/// [`Operator::task`](crate::Operator::task). As for a reconciler, its signature is its RBAC.
///
/// ```
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use opgen_runtime::{Error, Limit, Operator, Reads, Result, Task};
///
/// struct Region(String);
///
/// async fn find_region(maps: Reads<ConfigMap>) -> Result<Region> {
///     let data = maps.get("settings").await?.and_then(|it| it.data);
///     let region = data.and_then(|mut it| it.remove("region"));
///     region.map(Region).ok_or_else(|| Error::retry("the ConfigMap settings has no region"))
/// }
///
/// let beside_us = Limit::own_namespace().named(&["settings"]);
/// let operator = Operator::new("shop")
///     .task(Task::start_up(find_region).limit::<Reads<ConfigMap>>(beside_us));
/// ```
///
/// # Guarantees
///
/// None runs under `opgen gen`, or before the caches that it takes are filled. One that fails or panics is logged, with
/// the values of the Secrets that it read blanked out. A delete or an eviction fails if the object has changed
/// since it was read.
///
/// # Namespaces and caches
///
/// Its handles have no namespace until they get one from `in_namespace` or a [`Limit`]; without one,
/// `Watches::list` covers all. `Watches` may not yet show the task's own writes.
#[must_use]
pub struct Task {
    pub(crate) name: &'static str,
    pub(crate) when: When,
    pub(crate) needs: Needs,
    pub(crate) access: Access,
    start: Start,
    pub(crate) is_dry_run_safe: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum When {
    /// With the type of the state that it returns, unless that is `()`.
    StartUp(Option<(TypeId, &'static str)>),
    OnLeader,
    OnEveryReplica,
    ReadinessCheck,
}

impl Task {
    /// Runs once on each replica, and what it returns becomes a [`State`](crate::State). It can take
    /// the states of those that were registered before it.
    ///
    /// # Guarantees
    ///
    /// It is tried again until it succeeds, after 1 s and then up to 30 s apart. Until then `/readyz` names it
    /// and its error, and this replica neither leads nor runs other sorts of task. Only the webhooks that
    /// take its state wait for it.
    pub fn start_up<Params: TaskParams, F, T: Send + Sync + 'static>(function: F) -> Self
    where
        F: TaskFunction<Params, Work: Future<Output = Result<T>>>,
    {
        let state = (TypeId::of::<T>(), type_name::<T>());
        let state = Some(state).filter(|(id, _)| *id != TypeId::of::<()>());
        Self::new(When::StartUp(state), function)
    }

    /// Starts whenever this replica becomes the leader, and is dropped when that ends. It starts again
    /// 5 s after a failure; if it returns `Ok`, it is finished.
    ///
    /// # Guarantees
    ///
    /// It sends no write once the Lease has run out.
    ///
    /// # Cancellation
    ///
    /// It can be dropped at any `.await`. Without `--leader-elect`, every replica runs it.
    pub fn on_leader<Params: TaskParams, F>(function: F) -> Self
    where
        F: TaskFunction<Params, Work: Future<Output = Result<()>>>,
    {
        Self::new(When::OnLeader, function)
    }

    /// Runs on every replica, leader or not, until the process ends: a server on a
    /// [port](crate::Operator::port), for example. It starts again 5 s after a failure.
    pub fn on_every_replica<Params: TaskParams, F>(function: F) -> Self
    where
        F: TaskFunction<Params, Work: Future<Output = Result<()>>>,
    {
        Self::new(When::OnEveryReplica, function)
    }

    /// Runs every 5 s on every replica. While it fails, or takes longer than 5 s, `/readyz` fails and
    /// says why. That stops no reconcile and no webhook.
    pub fn readiness_check<Params: TaskParams, F>(function: F) -> Self
    where
        F: TaskFunction<Params, Work: Future<Output = Result<()>>>,
    {
        Self::new(When::ReadinessCheck, function)
    }

    /// As [`Controller::limit`](crate::Controller::limit).
    pub fn limit<P: KindParam>(mut self, limit: Limit) -> Self {
        self.access.limits.push((P::param_type(), limit));
        self
    }

    /// As [`Controller::dry_run_safe`](crate::Controller::dry_run_safe): `opgen render`, `opgen plan` and
    /// unit tests run a start-up function only if it has this. They run no other sort of task.
    pub fn dry_run_safe(mut self) -> Self {
        self.is_dry_run_safe = true;
        self
    }

    fn new<Params: TaskParams, F, T: Send + Sync + 'static>(when: When, function: F) -> Self
    where
        F: TaskFunction<Params, Work: Future<Output = Result<T>>>,
    {
        let mut needs = Needs::default();
        Params::declare(&mut needs);
        let start: Start = Box::new(move |caller| {
            let work = function.start(Params::extract(caller)?);
            Ok(Box::pin(async { Ok(Arc::new(work.await?) as AnyState) }))
        });
        let access = Access {
            optional_kinds: needs.kinds(true).cloned().collect(),
            ..Access::default()
        };
        Self {
            name: type_name::<F>().trim_end_matches("::{{closure}}"),
            when,
            needs,
            access,
            start,
            is_dry_run_safe: false,
        }
    }

    /// Runs it once. A failure is a sentence, with the values of the Secrets that it read blanked out.
    pub(crate) async fn attempt(&self, caller: &Caller) -> Result<AnyState, String> {
        let redactor = caller.redactor().handle();
        let work = caught(async { (self.start)(caller)?.await });
        let problem = match redactor.scope(work).await {
            Ok(Ok(value)) => {
                if let When::StartUp(_) = self.when {
                    let read = &caller.operator().read_at_start_up;
                    read.lock().learn_from(&caller.redactor());
                }
                return Ok(value);
            }
            Ok(Err(error)) => format!("failed: {error}"),
            Err(panic) => panic,
        };
        Err(format!("{} {}", self.title(), caller.redact(&problem)))
    }

    /// A webhook may be waiting for its state. But which optional kinds are installed is known only later.
    pub(crate) fn starts_at_once(&self) -> bool {
        matches!(self.when, When::StartUp(_)) && self.access.optional_kinds.is_empty()
    }

    /// As messages name it.
    pub(crate) fn title(&self) -> String {
        let sort = match self.when {
            When::StartUp(_) => "start-up function",
            When::OnLeader => "leader task",
            When::OnEveryReplica => "task",
            When::ReadinessCheck => "readiness check",
        };
        let path = self.name.split('<').next().unwrap_or_default();
        format!("the {sort} {}", path.rsplit("::").next().unwrap_or(path))
    }
}

#[diagnostic::on_unimplemented(
    message = "this function is not a task",
    note = "it must be `async`, take up to twelve parameters, and return an `opgen_runtime::Result`"
)]
pub trait TaskFunction<Params>: Send + Sync + 'static {
    type Work: Send + 'static;
    fn start(&self, params: Params) -> Self::Work;
}

pub trait TaskParams: Sized {
    fn declare(needs: &mut Needs);
    fn extract(caller: &Caller) -> Result<Self>;
}

macro_rules! functions {
    () => { functions!(@one); };
    ($first:ident $($rest:ident)*) => {
        functions!(@one $first $($rest)*);
        functions!($($rest)*);
    };
    (@one $($param:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<Function, Work: Send + 'static, $($param),*> TaskFunction<($($param,)*)> for Function
        where
            Function: Fn($($param),*) -> Work + Send + Sync + 'static,
        {
            type Work = Work;

            #[allow(non_snake_case)]
            fn start(&self, ($($param,)*): ($($param,)*)) -> Work {
                self($($param),*)
            }
        }

        impl<$($param: TaskParam),*> TaskParams for ($($param,)*) {
            fn declare(_needs: &mut Needs) {
                $($param::declare(_needs);)*
            }

            fn extract(_caller: &Caller) -> Result<Self> {
                Ok(($($param::for_caller(_caller)?,)*))
            }
        }
    };
}

functions!(P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11 P12);
