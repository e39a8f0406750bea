//! The limits and the optional kinds of the parameters of one controller, task or webhook.

use crate::model::{kind::Kind, limit::Limit, param_type::ParamType};

#[derive(Clone, Default)]
pub(crate) struct Access {
    pub limits: Vec<(ParamType, Limit)>,
    pub optional_kinds: Vec<Kind>,
}

impl Access {
    pub fn limit_of(&self, parameter: &ParamType) -> Option<&Limit> {
        let found = self
            .limits
            .iter()
            .rfind(|(limited, _)| limited.id == parameter.id);
        found.map(|(_, limit)| limit)
    }
}
