//! When it is worth a warning that a reconcile keeps starting again.

use crate::model::error::{Error, TERMINATING};

/// Starting again is ordinary, but not this many times in a row.
const QUIET: u32 = 5;

#[derive(Default)]
pub(crate) struct Restarts(u32);

impl Restarts {
    /// Returns how many there have been in a row, if that is too many. Those in a namespace that is
    /// being deleted do not count: they go on until the object's own turn comes.
    pub fn note(&mut self, cause: &Error) -> Option<u32> {
        self.0 = match cause.reason {
            TERMINATING => 0,
            _ => self.0.saturating_add(1),
        };
        Some(self.0).filter(|count| *count > QUIET)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::error::Class;

    #[test]
    fn the_sixth_in_a_row_is_the_first_that_is_told() {
        let mut restarts = Restarts::default();
        let told = [(); 7].map(|()| restarts.note(&Error::stale("it keeps changing")));
        assert_eq!(told, [None, None, None, None, None, Some(6), Some(7)]);
    }

    #[test]
    fn a_namespace_that_takes_long_to_go_is_no_cause_for_a_warning() {
        let mut restarts = Restarts::default();
        let refused = Error::new(Class::Stale, TERMINATING, "it is being terminated");
        assert_eq!([(); 12].map(|()| restarts.note(&refused)), [None; 12]);
        assert_eq!(restarts.note(&Error::stale("its owner has gone")), None);
    }
}
