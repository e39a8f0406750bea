use opgen_runtime::{KubeObject, unit_testing::Answer};

use crate::Result;

/// What the admission webhooks said of a `K`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Review<K> {
    /// As the defaulting webhook left it. `None` for a delete.
    pub object: Option<K>,
    /// What the user would be told. `None` if it is allowed.
    pub refusal: Option<String>,
    /// The fields that the refusal names, in order.
    pub refused_fields: Vec<String>,
    /// What kubectl would print, allowed or not.
    pub warnings: Vec<String>,
}

impl<K: KubeObject> Review<K> {
    pub(super) fn new(answer: Answer) -> Result<Self> {
        let details = answer.refusal.iter().flat_map(|refusal| &refusal.details);
        let causes = details.flat_map(|details| &details.causes);
        Ok(Self {
            object: answer.object.map(serde_json::from_value).transpose()?,
            refused_fields: causes.map(|cause| cause.field.clone()).collect(),
            refusal: answer.refusal.map(|refusal| refusal.message),
            warnings: answer.warnings,
        })
    }

    /// Whether no webhook refused it.
    pub fn is_allowed(&self) -> bool {
        self.refusal.is_none()
    }
}
