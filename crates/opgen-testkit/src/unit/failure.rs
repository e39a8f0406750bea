use kube::core::Status;
use serde_json::json;

use crate::Result;

/// How the API server answers a call that a test makes [fail](crate::UnitEnv::fail).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// 403, as from a role or a quota.
    Forbidden,
    /// 422.
    Invalid,
    /// 422 for a change to an immutable field, which `ApplyOptions::replace` answers.
    Immutable,
    /// 429, with which a disruption budget turns an eviction down.
    TooManyRequests,
    /// 503.
    Unavailable,
}

impl Failure {
    pub(super) fn status(self) -> Result<Status> {
        let (code, reason, message) = match self {
            Self::Forbidden => (403, "Forbidden", "it is forbidden"),
            Self::Invalid => (422, "Invalid", "it is invalid"),
            Self::Immutable => (422, "Invalid", "field is immutable"),
            Self::TooManyRequests => (429, "TooManyRequests", "there are too many requests"),
            Self::Unavailable => (503, "ServiceUnavailable", "the server is unavailable"),
        };
        let cause = json!({"reason": "FieldValueInvalid", "field": "spec", "message": message});
        let details = (code == 422).then(|| json!({"causes": [cause]}));
        let status =
            json!({"code": code, "reason": reason, "message": message, "details": details});
        Ok(serde_json::from_value(status)?)
    }
}
