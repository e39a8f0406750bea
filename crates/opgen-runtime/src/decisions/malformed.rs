//! The refusal of a child that the server cannot even read as an apply.

use crate::model::error::{Class, Error};

/// The server answers with 500, as if the fault were its own, to a list with one key twice or a field
/// that the kind does not have. Trying again soon would not help.
pub(crate) fn stalled_if_malformed(error: Error) -> Error {
    if !error
        .message
        .contains("failed to create typed patch object")
    {
        return error;
    }
    // A newer CRD can add a missing field, and nothing watches for that.
    let class = if error.message.contains("duplicate entries for key") {
        Class::Terminal
    } else {
        Class::Blocked
    };
    Error {
        class,
        reason: "Invalid",
        ..error
    }
}
