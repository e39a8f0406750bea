//! All that the author has registered with an [`Operator`](crate::Operator).

mod operator;
pub(crate) mod own_flags;
pub(crate) mod ports;

pub(crate) use operator::{Crd, Registry};

#[cfg(test)]
mod tests;
