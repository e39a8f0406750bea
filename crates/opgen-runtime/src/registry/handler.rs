//! Turns an async function into something that the engine can call and inspect.

use std::sync::Arc;

use kube::core::object::HasStatus;

use crate::{
    model::{
        error::Result,
        kind::KubeObject,
        outcome::{IntoOutcome, Outcome},
    },
    params::{Param, needs::Needs},
    reconcile::{pass::Running, session::Session},
};

/// An `async fn(Arc<K>, ...) -> Result<_>` with up to 32 [`Param`]s after the object.
#[diagnostic::on_unimplemented(
    message = "this function is not a reconciler",
    note = "it must be `async`, take the object as `Arc<YourKind>` first, and return `opgen_runtime::Result` of the status, `()` or an `Outcome`",
    note = "each further parameter must be a `Param`, such as `Owns<K>`, `Reads<K>`, `Watches<K>`, `Events`, `State<T>` or `kube::Client`",
    note = "it must not hold a value that is not `Send`, such as an `Rc` or a `MutexGuard`, across an `.await`"
)]
pub trait Handler<K, Params>: Send + Sync + 'static {
    #[doc(hidden)]
    type Returned;
    #[doc(hidden)]
    const RETURNS_STATUS: bool = false;
    #[doc(hidden)]
    fn declare(needs: &mut Needs);
    #[doc(hidden)]
    fn call(&self, session: &Arc<Session>) -> Result<Running>;
}

// One impl, and not one for each number of parameters, so that the compiler names the bound that fails.
impl<K, Params, Function, Output> Handler<K, Params> for Function
where
    K: KubeObject,
    Function: Signature<K, Params> + Send + Sync + 'static,
    Function::Work: Future<Output = Result<Output>> + Send + 'static,
    Output: IntoOutcome,
    Params: ParamList,
{
    type Returned = Output;
    const RETURNS_STATUS: bool = Output::HAS_STATUS;

    fn declare(needs: &mut Needs) {
        Params::declare(needs);
    }

    fn call(&self, session: &Arc<Session>) -> Result<Running> {
        let work = self.start(Arc::new(session.decode_owner()?), Params::extract(session)?);
        Ok(Box::pin(async move { work.await?.into_outcome() }))
    }
}

#[diagnostic::on_unimplemented(
    message = "this function is not a reconciler",
    note = "it must be `async`, and take the object as `Arc<YourKind>` and then up to 32 parameters"
)]
pub trait Signature<K, Params> {
    type Work;
    fn start(&self, object: Arc<K>, params: Params) -> Self::Work;
}

pub trait ParamList: Sized {
    fn declare(needs: &mut Needs);
    fn extract(session: &Arc<Session>) -> Result<Self>;
}

macro_rules! signatures {
    () => { signatures!(@one); };
    ($first:ident $($rest:ident)*) => {
        signatures!(@one $first $($rest)*);
        signatures!($($rest)*);
    };
    (@one $($param:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<K, Function, Work, $($param),*> Signature<K, ($($param,)*)> for Function
        where
            Function: Fn(Arc<K>, $($param),*) -> Work,
        {
            type Work = Work;

            #[allow(non_snake_case)]
            fn start(&self, object: Arc<K>, ($($param,)*): ($($param,)*)) -> Work {
                self(object, $($param),*)
            }
        }

        impl<$($param: Param),*> ParamList for ($($param,)*) {
            fn declare(_needs: &mut Needs) {
                $($param::declare(_needs);)*
            }

            fn extract(_session: &Arc<Session>) -> Result<Self> {
                Ok(($($param::extract(_session)?,)*))
            }
        }
    };
}

signatures!(
    P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11 P12 P13 P14 P15 P16
    P17 P18 P19 P20 P21 P22 P23 P24 P25 P26 P27 P28 P29 P30 P31 P32
);

/// `FORM` only keeps the impls apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the status of `{K}`",
    label = "this reconciler returns `{Self}`",
    note = "return the status of the kind that it reconciles, `()`, or an `Outcome` of either"
)]
pub trait StatusOf<K, const FORM: u8> {}

#[diagnostic::do_not_recommend]
impl<K: HasStatus<Status = S>, S> StatusOf<K, 0> for S {}
#[diagnostic::do_not_recommend]
impl<K: HasStatus<Status = S>, S> StatusOf<K, 1> for Outcome<S> {}
#[diagnostic::do_not_recommend]
impl<K> StatusOf<K, 2> for () {}
#[diagnostic::do_not_recommend]
impl<K> StatusOf<K, 3> for Outcome {}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each compiles only if all that opgen 0.1.0 took as a reconciler still is one.
    macro_rules! released_bounds {
        () => { released_bounds!(@one); };
        ($first:ident $($rest:ident)*) => {
            released_bounds!(@one $first $($rest)*);
            released_bounds!($($rest)*);
        };
        (@one $($param:ident)*) => {
            const _: () = {
                fn _holds<K, F, Work, Output, $($param: Param),*>(it: F) -> impl Handler<K, ($($param,)*)>
                where
                    K: KubeObject,
                    F: Fn(Arc<K>, $($param),*) -> Work + Send + Sync + 'static,
                    Work: Future<Output = Result<Output>> + Send + 'static,
                    Output: IntoOutcome,
                {
                    it
                }
            };
        };
    }

    released_bounds!(P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11 P12);
}
