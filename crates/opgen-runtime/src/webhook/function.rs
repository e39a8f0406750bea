//! From the author's function to one that works on JSON text.

use futures::future::BoxFuture;

use super::{
    findings::{Change, Findings},
    request::Admission,
};
use crate::{
    model::{error::Result, kind::KubeObject},
    params::{Param, Reads, State, TaskParam, Watches, needs::Needs},
    reconcile::caller::Caller,
};

/// The error is that an object does not fit its type. The future is the author's, not yet polled.
pub(super) type Started<T> = serde_json::Result<BoxFuture<'static, Result<T>>>;
/// From an object to the object as its type reads it, before and after defaulting.
pub(super) type Defaulter = Box<dyn Fn(&str, &Call) -> Started<[String; 2]> + Send + Sync>;
/// From the old and the new object.
pub(super) type Validator =
    Box<dyn Fn([Option<&str>; 2], &Call) -> Started<Findings> + Send + Sync>;

/// What the parameters of one review are made from.
pub struct Call {
    pub(super) caller: Caller,
    pub(super) admission: Admission,
}

/// A type that an async [`Webhook`](crate::Webhook) can take after its object. It cannot be implemented
/// outside this crate.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a webhook's parameter",
    note = "a webhook changes nothing, so it can take `Admission`, `State<T>`, `Reads<K>`, `Watches<K>` and `kube::Client`"
)]
pub trait WebhookParam: Sized {
    #[doc(hidden)]
    fn declare_for_review(needs: &mut Needs);
    #[doc(hidden)]
    fn for_review(call: &Call) -> Result<Self>;
}

impl WebhookParam for Admission {
    fn declare_for_review(_: &mut Needs) {}

    fn for_review(call: &Call) -> Result<Self> {
        Ok(call.admission.clone())
    }
}

macro_rules! as_for_a_task {
    ($([$($generics:tt)*] $param:ty),*) => {$(
        impl<$($generics)*> WebhookParam for $param {
            fn declare_for_review(needs: &mut Needs) {
                Self::declare(needs);
            }

            fn for_review(call: &Call) -> Result<Self> {
                Self::for_caller(&call.caller)
            }
        }
    )*};
}

as_for_a_task!(
    [T: Send + Sync + 'static] State<T>,
    [K: KubeObject] Reads<K>,
    [K: KubeObject] Watches<K>,
    [] kube::Client
);

#[diagnostic::on_unimplemented(
    message = "this function is not an async webhook",
    note = "a defaulter is `async fn(K, ...) -> Result<K>`, and a validator `async fn(Change<K>, ...) -> Result<Findings>`"
)]
pub trait WebhookFunction<First, Params>: Send + Sync + 'static {
    type Work: Send + 'static;
    fn start(&self, first: First, params: Params) -> Self::Work;
}

pub trait WebhookParams: Sized {
    fn declare(needs: &mut Needs);
    fn extract(call: &Call) -> Result<Self>;
}

macro_rules! functions {
    () => { functions!(@one); };
    ($first:ident $($rest:ident)*) => {
        functions!(@one $first $($rest)*);
        functions!($($rest)*);
    };
    (@one $($param:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<First, Function, Work: Send + 'static, $($param),*>
            WebhookFunction<First, ($($param,)*)> for Function
        where
            Function: Fn(First, $($param),*) -> Work + Send + Sync + 'static,
        {
            type Work = Work;

            #[allow(non_snake_case)]
            fn start(&self, first: First, ($($param,)*): ($($param,)*)) -> Work {
                self(first, $($param),*)
            }
        }

        impl<$($param: WebhookParam),*> WebhookParams for ($($param,)*) {
            fn declare(_needs: &mut Needs) {
                $($param::declare_for_review(_needs);)*
            }

            fn extract(_call: &Call) -> Result<Self> {
                Ok(($($param::for_review(_call)?,)*))
            }
        }
    };
}

functions!(P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11 P12);

pub(super) fn defaulter<K: KubeObject, Params: WebhookParams, F>(function: F) -> Defaulter
where
    F: WebhookFunction<K, Params, Work: Future<Output = Result<K>>>,
{
    Box::new(move |object, call| {
        let object: K = serde_json::from_str(object)?;
        let before = serde_json::to_string(&object)?;
        let work = Params::extract(call).map(|params| function.start(object, params));
        Ok(Box::pin(async {
            Ok([before, serde_json::to_string(&work?.await?)?])
        }))
    })
}

pub(super) fn validator<K: KubeObject, Params: WebhookParams, F>(function: F) -> Validator
where
    F: WebhookFunction<Change<K>, Params, Work: Future<Output = Result<Findings>>>,
{
    Box::new(move |[old, new], call| {
        let old = old.and_then(|old| serde_json::from_str(old).ok());
        let change = match (old, new.map(serde_json::from_str).transpose()?) {
            (None, Some(new)) => Change::Create(new),
            (Some(old), Some(new)) => Change::Update { old, new },
            (Some(old), None) => Change::Delete(old),
            (None, None) => return Ok(Box::pin(async { Ok(Findings::default()) })),
        };
        let work = Params::extract(call).map(|params| function.start(change, params));
        Ok(Box::pin(async { work?.await }))
    })
}
