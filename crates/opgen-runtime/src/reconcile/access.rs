//! How far the parameters of a controller, a task or a webhook reach.

use crate::{kind::Kind, limit::Limit, parameter::Parameter};

#[derive(Clone, Default)]
pub(crate) struct Access {
    pub limits: Vec<(Parameter, Limit)>,
    pub optional_kinds: Vec<Kind>,
}

impl Access {
    pub fn limit_of(&self, parameter: &Parameter) -> Option<&Limit> {
        let found = self.limits.iter().rfind(|it| it.0.id == parameter.id);
        found.map(|(_, limit)| limit)
    }
}
