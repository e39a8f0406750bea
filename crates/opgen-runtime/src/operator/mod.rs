//! The three ways in: the builder with which an author starts an operator, the command line around it, and
//! what the test kit calls.

mod builder;
pub(crate) mod command_line;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod unit_testing;

pub use builder::Operator;
