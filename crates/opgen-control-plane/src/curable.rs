//! An error that knows its cure.

use std::fmt;

/// A test prints both parts. opgen finds this in an error's chain, and sets the cure apart in its own way.
#[derive(Debug)]
pub struct Curable {
    pub cause: String,
    pub cure: String,
}

impl Curable {
    pub fn new(cause: impl fmt::Display, cure: impl fmt::Display) -> Self {
        Self {
            cause: cause.to_string(),
            cure: cure.to_string(),
        }
    }
}

impl fmt::Display for Curable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\nhelp: {}", self.cause, self.cure)
    }
}

impl std::error::Error for Curable {}
