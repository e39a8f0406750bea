//! Whether a child is ready, as authors see it. The built-in rules are in [`opgen_common::readiness`].

use opgen_common::readiness::{self, Verdict};
use serde_json::Value;

/// The state of one child. Its text is shown on the owner, after the child's kind and name.
///
/// ```
/// use k8s_openapi::api::core::v1::ConfigMap;
/// use opgen_runtime::Readiness;
///
/// /// For `Controller::readiness`.
/// fn has_bundle(map: &ConfigMap) -> Readiness {
///     match &map.data {
///         Some(data) if data.contains_key("ca.crt") => Readiness::Ready,
///         _ => Readiness::Pending("no CA bundle has been injected".to_owned()),
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Readiness {
    /// It has reached what its spec asks for.
    Ready,
    /// It is on its way, for this reason. The owner is `Reconciling`.
    Pending(String),
    /// It will not get there without help, for this reason. The owner is `Stalled`.
    Failed(String),
}

/// Judges `object` by the conventions of its kind. `has_status` says whether that has a status subresource.
pub(crate) fn judge(group: &str, kind: &str, has_status: bool, object: &Value) -> Readiness {
    readiness_of(readiness::judge(group, kind, has_status, object))
}

/// Judges an object of a kind whose status may never be written. It is ready until one is.
pub(crate) fn judge_once_reported(group: &str, kind: &str, object: &Value) -> Readiness {
    readiness_of(readiness::judge_once_reported(group, kind, object))
}

fn readiness_of(verdict: Verdict) -> Readiness {
    match verdict {
        Verdict::Failed(why) => Readiness::Failed(why),
        other => other
            .why_not_ready()
            .map_or(Readiness::Ready, Readiness::Pending),
    }
}
