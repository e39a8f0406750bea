//! What a debug build of an operator tells `opgen verify` of its reconciles, as one line of JSON for each
//! [`Line`]. `verify --against` reads the lines of released operators, so fields may only be added.

use jsonptr::{Pointer, PointerBuf};
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
pub struct Line {
    /// The uid of the object that is being reconciled.
    pub uid: String,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "event", rename_all = "camelCase")]
#[serde(rename_all_fields = "camelCase")]
pub enum Event {
    Began {
        generation: Option<i64>,
        /// The kinds that the controller never prunes.
        never_pruned: Vec<String>,
    },
    /// The child with this uid was applied, but is not wholly kept up to date.
    Applied {
        child: String,
        #[serde(flatten)]
        intent: Intent,
    },
    /// The child with this uid outlives its owner on purpose.
    Retained {
        child: String,
    },
    Failed(Failure),
    Ended(Ending),
}

/// How the author applied a child.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Intent {
    /// Whether the child is created and never updated.
    pub once: bool,
    /// The fields that are left to another controller, with dots, as in `spec.replicas`.
    pub handed_over: Vec<String>,
}

impl Intent {
    /// Whether the operator keeps the field at that JSON pointer up to date.
    pub fn maintains(&self, pointer: &str) -> bool {
        !self.once && !self.hands_over(pointer)
    }

    /// Whether the field at that JSON pointer is, or lies in, one that is left to another controller.
    pub fn hands_over(&self, pointer: &str) -> bool {
        let Ok(pointer) = Pointer::parse(pointer) else {
            return false;
        };
        let mut fields = self.handed_over.iter();
        fields.any(|field| pointer.starts_with(&PointerBuf::from_tokens(field.split('.'))))
    }
}

/// An error of a reconcile, even one that the author went on to ignore.
#[derive(Deserialize, Serialize)]
pub struct Failure {
    /// The HTTP status, if this is the API server's answer.
    pub code: Option<u16>,
    pub reason: String,
    pub message: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    #[serde(rename = "state")]
    pub result: ReconcileResult,
    pub message: String,
    /// Whether a failure is no fault of the operator: the reconcile worked from an outdated copy, or its object
    /// has gone.
    #[serde(default)]
    pub is_moot: bool,
    /// In how many seconds the object is to be reconciled again if nothing changes.
    pub again_after: Option<f64>,
}

impl Ending {
    pub fn again_after(&self) -> Option<std::time::Duration> {
        std::time::Duration::try_from_secs_f64(self.again_after?).ok()
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ReconcileResult {
    #[default]
    Skipped,
    Paused,
    Done,
    Waiting,
    Failed,
    Terminal,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_handed_over_with_all_that_lies_in_it() {
        for (field, pointer, expected) in [
            ("spec.replicas", "/spec/replicas", true),
            ("spec.template", "/spec/template/spec", true),
            ("spec.replicas", "/spec/replicasPerZone", false),
            ("spec.replicas", "/spec", false),
            ("metadata.labels.a/b", "/metadata/labels/a~1b", true),
        ] {
            let intent = Intent {
                once: false,
                handed_over: vec![field.to_owned()],
            };
            assert_eq!(intent.hands_over(pointer), expected, "{field} {pointer}");
        }
    }
}
