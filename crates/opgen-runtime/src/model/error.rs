use std::{
    fmt,
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use opgen_common::causes::with_causes;
use serde::Serialize;

use super::partial_status::PartialStatus;

pub(crate) const TERMINATING: &str = "NamespaceTerminating";
pub(crate) const UNAVAILABLE: &str = "Unavailable";
pub(crate) const INVALID_OBJECT: &str = "InvalidObject";
pub(crate) const GONE: &str = "Gone";
pub(crate) const OUTDATED: &str = "Outdated";

/// The result of a reconciler or cleanup function.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a reconcile stopped. `?` converts any standard error into one that is retried.
///
/// The message appears in the object's `Ready` condition, in a Warning Event and in the log, with
/// the values of any Secret that this reconcile read or wrote blanked out.
///
/// ```
/// use opgen_runtime::{Error, Result};
///
/// fn port(text: &str) -> Result<u16> {
///     text.parse().map_err(|error| Error::terminal(format!("spec.port: {error}")))
/// }
///
/// assert_eq!(port("web").unwrap_err().to_string(), "spec.port: invalid digit found in string");
/// ```
///
/// # Guarantees
///
/// - When the reconciler returns one, nothing is pruned, and the status names the children that it did not
///   get to.
/// - An error of a child or of a read is reported even if the reconciler ignores it, unless it is
///   [dismissed](Self::dismiss). After an error of a read, nothing is pruned.
/// - Retries start after 5 ms and double up to 1,000 s, or up to 10 s for a request that the API server
///   finds forbidden or invalid. A change cuts the delay to 2 s at most.
///
/// It does not implement [`std::error::Error`], as `?` could then not convert those that do. For
/// anyhow's errors and boxed ones, see [`OrRetry`].
#[derive(Debug)]
pub struct Error {
    pub(crate) class: Class,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
    /// An update was refused, where a new object might not be.
    pub(crate) is_about_immutable_fields: bool,
    pub(crate) details: Box<Details>,
}

/// What the author has added to an error.
#[derive(Clone, Debug, Default)]
pub(crate) struct Details {
    /// Apart from the runtime's own reason, which decides what happens next.
    pub reason: Option<String>,
    pub retry_after: Option<Duration>,
    pub status: PartialStatus,
    /// The HTTP status, if this is the API server's answer.
    pub code: Option<u16>,
    /// What a wait is for. The message says the same as a sentence.
    awaited: Option<String>,
    /// Shared with the copy that the reconcile keeps.
    is_dismissed: Option<Arc<AtomicBool>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Class {
    /// Retried with backoff.
    Transient,
    /// Needs a person, but what they mend may not be watched, so it is polled.
    Blocked,
    /// Not retried until something changes.
    Terminal,
    /// Not a fault: reported as progress.
    Waiting,
    /// The reconcile worked from an outdated copy. Retried, and logged only if that goes on.
    Stale,
}

impl Error {
    /// An error that is retried with exponential backoff.
    pub fn retry(message: impl fmt::Display) -> Self {
        Self::new(Class::Transient, "ReconcileError", message)
    }

    /// An error that no retry can cure, such as an impossible spec. The object becomes `Stalled`
    /// and is reconciled again only when it, or something that it depends on, changes.
    pub fn terminal(message: impl fmt::Display) -> Self {
        Self::new(Class::Terminal, "TerminalError", message)
    }

    /// Sets the reason of the `Ready` condition and of the Event. It is one CamelCase word, and any
    /// other characters are left out.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use opgen_runtime::Error;
    /// use serde_json::json;
    ///
    /// let error = Error::retry("the server refused the password")
    ///     .reason("AuthFailed")
    ///     .retry_after(Duration::from_secs(30))
    ///     .status(json!({"phase": "Connecting"}));
    /// ```
    #[must_use]
    pub fn reason(mut self, reason: &str) -> Self {
        let word = reason.trim_start_matches(|character: char| !character.is_ascii_alphabetic());
        let word = word.replace(
            |character: char| !character.is_ascii_alphanumeric() && character != '_',
            "",
        );
        self.details.reason = Some(word).filter(|word| !word.is_empty());
        self
    }

    /// Tries again after `delay` instead of the backoff, also if the error is terminal. A change
    /// still comes first.
    #[must_use]
    pub fn retry_after(mut self, delay: Duration) -> Self {
        self.details.retry_after = Some(delay);
        self
    }

    /// Stores the fields that `status` names with the error. The others keep their values, or get those of
    /// [`status_on_error`](crate::Controller::status_on_error), which also says what a struct names.
    #[must_use]
    pub fn status(mut self, status: impl Serialize) -> Self {
        match PartialStatus::of(&status) {
            Ok(status) => self.details.status = status,
            Err(error) => self.message += &format!("; its status does not serialize: {error}"),
        }
        self
    }

    /// Says that a handle's error is expected, if it has this `reason`. It is then not reported, and holds up
    /// no pruning. Any other error is given back, to be passed on with `?`.
    ///
    /// ```
    /// use k8s_openapi::api::core::v1::ConfigMap;
    /// use opgen_runtime::{Owns, Result};
    ///
    /// async fn offer_defaults(maps: &Owns<ConfigMap>, defaults: ConfigMap) -> Result<()> {
    ///     if let Err(error) = maps.apply(defaults).await {
    ///         // The user has made their own.
    ///         error.dismiss("NameConflict")?;
    ///     }
    ///     Ok(())
    /// }
    /// ```
    pub fn dismiss(self, reason: &str) -> Result<()> {
        if self.reason != reason || self.class == Class::Stale {
            return Err(self);
        }
        if let Some(is_dismissed) = &self.details.is_dismissed {
            is_dismissed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    /// A copy that learns when this error is dismissed.
    pub(crate) fn dismissible_copy(&mut self) -> Self {
        self.details.is_dismissed.get_or_insert_default();
        self.copy()
    }

    pub(crate) fn copy(&self) -> Self {
        Self {
            message: self.message.clone(),
            details: self.details.clone(),
            ..*self
        }
    }

    pub(crate) fn is_dismissed(&self) -> bool {
        let is_dismissed = self.details.is_dismissed.as_ref();
        is_dismissed.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    pub(crate) fn new(class: Class, reason: &'static str, message: impl fmt::Display) -> Self {
        Self {
            class,
            reason,
            message: message.to_string(),
            is_about_immutable_fields: false,
            details: Box::default(),
        }
    }

    pub(crate) fn stale(message: impl fmt::Display) -> Self {
        Self::new(Class::Stale, "Stale", message)
    }

    /// A write named a version that the server no longer has.
    pub(crate) fn outdated() -> Self {
        Self::new(Class::Stale, OUTDATED, "it has changed or gone")
    }

    /// A kind is installed, or may be, but the API server does not show its objects.
    pub(crate) fn unavailable(plural: &str, why: &str) -> Self {
        Self {
            reason: UNAVAILABLE,
            ..Self::waiting_for(format!("{plural} to answer: {why}"))
        }
    }

    /// Stops the reconcile for something that is no fault, and is reported as progress.
    pub(crate) fn waiting_for(what: String) -> Self {
        let mut error = Self::new(Class::Waiting, "Waiting", format!("waiting for {what}"));
        error.details.awaited = Some(what);
        error
    }

    /// What a wait is for. Of any other error, this is its message.
    pub(crate) fn awaited(&self) -> &str {
        self.details.awaited.as_deref().unwrap_or(&self.message)
    }

    /// Adds a further failure to the end of its texts.
    pub(crate) fn append(&mut self, more: &str) {
        for text in [&mut self.message]
            .into_iter()
            .chain(&mut self.details.awaited)
        {
            *text = format!("{text}; {more}");
        }
    }

    pub(crate) fn out_of_scope(message: impl fmt::Display) -> Self {
        Self::new(Class::Terminal, "OutOfScope", message)
    }

    pub(crate) fn while_doing(mut self, action: impl fmt::Display) -> Self {
        self.message = format!("{action}: {}", self.message);
        self.details.awaited = None;
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let error: &(dyn std::error::Error + 'static) = &error;
        let status = match error.downcast_ref() {
            Some(kube::Error::Api(status)) => status,
            Some(kube::Error::Service(cause)) => return Self::retry(with_causes(&**cause)),
            _ => return Self::retry(with_causes(error)),
        };
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        let (class, reason) = match status.code {
            403 if causes.any(|cause| cause.reason == TERMINATING) => (Class::Stale, TERMINATING),
            403 => (Class::Blocked, "Forbidden"),
            422 => (Class::Blocked, "Invalid"),
            _ => (Class::Transient, "ReconcileError"),
        };
        let mut error = Self::new(class, reason, &status.message);
        error.details.code = Some(status.code);
        error
    }
}

/// Lets `?` pass on the errors of anyhow and eyre, and boxed ones, with all their causes.
///
/// ```
/// use opgen_runtime::{OrRetry, Result};
///
/// fn connect() -> Result<u16, Box<dyn std::error::Error + Send + Sync>> {
///     Err("nobody listens".into())
/// }
///
/// fn port() -> Result<u16> {
///     let port = connect().or_retry()?;
///     Ok(port)
/// }
///
/// assert_eq!(port().unwrap_err().to_string(), "nobody listens");
/// ```
pub trait OrRetry<T>: sealed::Sealed {
    /// As [`Error::retry`].
    fn or_retry(self) -> Result<T>;
    /// As [`Error::terminal`].
    fn or_terminal(self) -> Result<T>;
}

mod sealed {
    pub trait Sealed {}
    impl<T, E> Sealed for Result<T, E> {}
}

impl<T, E: Deref<Target: std::error::Error>> OrRetry<T> for Result<T, E> {
    fn or_retry(self) -> Result<T> {
        self.map_err(|error| Error::retry(with_causes(&&*error)))
    }

    fn or_terminal(self) -> Result<T> {
        self.map_err(|error| Error::terminal(with_causes(&&*error)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tests::refusal;

    #[test]
    fn the_servers_refusals_are_sorted_by_what_cures_them() {
        let terminating = json!({"causes": [{"reason": "NamespaceTerminating"}]});
        for (code, details, class, reason) in [
            (403, json!({}), Class::Blocked, "Forbidden"),
            (403, terminating, Class::Stale, "NamespaceTerminating"),
            (422, json!({}), Class::Blocked, "Invalid"),
            (404, json!({}), Class::Transient, "ReconcileError"),
            (429, json!({}), Class::Transient, "ReconcileError"),
            (500, json!({}), Class::Transient, "ReconcileError"),
        ] {
            let error = Error::from(refusal(code, details));
            assert_eq!(
                (error.class, error.reason, &*error.message),
                (class, reason, "no")
            );
        }
    }

    #[test]
    fn a_cause_is_told_once() {
        #[derive(Debug)]
        struct Outer(&'static str, fmt::Error);
        impl fmt::Display for Outer {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str(self.0)
            }
        }
        impl std::error::Error for Outer {
            fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
                Some(&self.1)
            }
        }
        let whole = "cannot print: an error occurred when formatting an argument";
        for outer in ["cannot print", whole] {
            assert_eq!(Error::from(Outer(outer, fmt::Error)).to_string(), whole);
        }
    }
}
