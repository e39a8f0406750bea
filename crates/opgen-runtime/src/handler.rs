//! Turns an async function into something that the engine can call and inspect.

use std::sync::Arc;

use crate::{
    error::Result,
    kind::KubeObject,
    outcome::IntoOutcome,
    params::{Param, needs::Needs},
    reconcile::{pass::Running, session::Session},
};

/// An `async fn(Arc<K>, ...) -> Result<_>` with up to twelve [`Param`]s after the object.
#[diagnostic::on_unimplemented(
    message = "this function is not a reconciler",
    note = "it must be `async`, take the object as `Arc<YourKind>` first, and return `opgen_runtime::Result` of the status, `()` or an `Outcome`",
    note = "each further parameter must be a `Param`, such as `Owns<K>`, `Reads<K>`, `Watches<K>`, `Events`, `State<T>` or `kube::Client`",
    note = "it must not hold a value that is not `Send`, such as an `Rc` or a `MutexGuard`, across an `.await`"
)]
pub trait Handler<K, Params>: Send + Sync + 'static {
    #[doc(hidden)]
    fn declare(needs: &mut Needs);
    #[doc(hidden)]
    fn call(&self, session: &Arc<Session>) -> Result<Running>;
}

macro_rules! handlers {
    () => { handlers!(@one); };
    ($first:ident $($rest:ident)*) => {
        handlers!(@one $first $($rest)*);
        handlers!($($rest)*);
    };
    (@one $($param:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<K, Function, Work, Output, $($param),*> Handler<K, ($($param,)*)> for Function
        where
            K: KubeObject,
            Function: Fn(Arc<K>, $($param),*) -> Work + Send + Sync + 'static,
            Work: Future<Output = Result<Output>> + Send + 'static,
            Output: IntoOutcome,
            $($param: Param,)*
        {
            fn declare(_needs: &mut Needs) {
                $($param::declare(_needs);)*
            }

            fn call(&self, session: &Arc<Session>) -> Result<Running> {
                let work = self(Arc::new(session.decode_owner()?), $($param::extract(session)?),*);
                Ok(Box::pin(async move { work.await?.into_outcome() }))
            }
        }
    };
}

handlers!(P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11 P12);
