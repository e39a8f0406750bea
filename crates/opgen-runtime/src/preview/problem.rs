//! Why a preview does not show everything.

use serde::Serialize;

use crate::sandbox::Obstacle;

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
}

impl From<Obstacle> for Problem {
    fn from(obstacle: Obstacle) -> Self {
        match obstacle {
            Obstacle::Unmarked(..) => Self::new(ProblemType::NotRun, "", obstacle),
            Obstacle::Failed(_) => Self::new(ProblemType::Failed, "", obstacle),
        }
    }
}
