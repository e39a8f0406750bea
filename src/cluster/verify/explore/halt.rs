//! Why a case did not come to its end.

use crate::diagnostic::Error;

pub enum Halt {
    /// The budget is spent, or the search was cancelled.
    OutOfTime,
    Failed(Error),
}

pub type CaseResult<T = ()> = Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
