//! Why a preview does not show everything.

use opgen_common::json::text;
use serde::Serialize;
use serde_json::Value;

use super::sandbox::{Obstacle, Sandbox};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Problem {
    #[serde(rename = "type")]
    pub type_: ProblemType,
    /// Its kind, namespace and name. Empty if it is about no object.
    pub object: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ProblemType {
    /// What comes next depends on something that has not happened.
    Stopped,
    Failed,
    NotRun,
}

impl Problem {
    pub fn new(type_: ProblemType, object: impl ToString, message: impl ToString) -> Self {
        Self {
            type_,
            object: object.to_string(),
            message: message.to_string(),
        }
    }

    /// About an object of a file.
    pub(super) fn with_given(type_: ProblemType, object: &Value, message: impl ToString) -> Self {
        let kind = text(&object["kind"]);
        let name = text(&object["metadata"]["name"]);
        Self::new(type_, format!("{kind} {name}"), message)
    }

    /// For an object of no known kind, if it has the name or the group of one that is reconciled.
    pub(super) fn of_misspelt(object: &Value, sandbox: &Sandbox) -> Option<Self> {
        let name = text(&object["kind"]);
        let version = text(&object["apiVersion"]);
        let kinds = || sandbox.runners.iter().map(|runner| runner.kind());
        let meant = kinds()
            .find(|kind| kind.name().eq_ignore_ascii_case(name))
            .or_else(|| {
                kinds().find(|kind| {
                    kind.is_custom() && version.split('/').next() == Some(kind.group())
                })
            })?;
        let its_name = meant.name();
        let its_version = &meant.resource.api_version;
        let why = format!(
            "this operator knows no {name} in {version}; it has {its_name} in {its_version}"
        );
        Some(Self::with_given(ProblemType::Failed, object, why))
    }
}

impl From<Obstacle> for Problem {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Unmarked(..) => Self::new(ProblemType::NotRun, "", obstacle),
            Obstacle::Failed(_) => Self::new(ProblemType::Failed, "", obstacle),
        }
    }
}
