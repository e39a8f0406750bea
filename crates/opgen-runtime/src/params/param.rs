use std::sync::Arc;

use super::needs::Needs;
use crate::{
    model::{error::Result, param_type::ParamType},
    reconcile::{caller::Caller, session::Session},
};

/// A type that a reconciler can take after its object. It cannot be implemented outside this crate.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a reconciler's parameter",
    note = "the documentation of `opgen_runtime::Param` lists the types that can"
)]
pub trait Param: Sized {
    #[doc(hidden)]
    fn declare(needs: &mut Needs);
    #[doc(hidden)]
    fn extract(session: &Arc<Session>) -> Result<Self>;
}

/// A [`Param`] that has to do with one kind. It can be made optional, and given a [`Limit`](crate::Limit).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a parameter that has to do with one kind",
    note = "name one such as `Owns<K>`, `Reads<K>` or `Follows<K>`"
)]
pub trait KindParam: Param {
    #[doc(hidden)]
    fn param_type() -> ParamType;
}

/// A [`Param`] that needs no object, so that a [`Task`](crate::Task) can take it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a task's parameter",
    note = "a task has no object, so it cannot take `Owns`, `Manages`, `Follows`, `Events` or `Progress`",
    note = "the documentation of `opgen_runtime::TaskParam` lists the types that it can take"
)]
pub trait TaskParam: Param {
    #[doc(hidden)]
    fn for_caller(caller: &Caller) -> Result<Self>;
}
