//! The parts of a kind that can be removed one by one.

use crate::{
    model::{config::Api, description::Crd},
    scaffold::layout::Layout,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Defaulting,
    Validation,
    Conversion,
    Controller,
    Types,
}

impl Part {
    pub const ALL: [Self; 5] = [
        Self::Defaulting,
        Self::Validation,
        Self::Conversion,
        Self::Controller,
        Self::Types,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Defaulting => "defaulting",
            Self::Validation => "validation",
            Self::Conversion => "conversion",
            Self::Controller => "controller",
            Self::Types => "types",
        }
    }

    pub fn is_in(self, api: &Api) -> bool {
        match self {
            Self::Defaulting => api.defaulting,
            Self::Validation => api.validation,
            Self::Conversion => api.converts_to.is_some(),
            Self::Controller => api.controller,
            Self::Types => api.has_types(),
        }
    }

    /// Types and conversions can only be taken away.
    pub fn set(self, api: &mut Api, present: bool) {
        match self {
            Self::Defaulting => api.defaulting = present,
            Self::Validation => api.validation = present,
            Self::Conversion => api.converts_to = None,
            Self::Controller => (api.controller, api.controller_template) = (present, None),
            Self::Types => (api.resource, api.imported) = (false, false),
        }
    }

    pub fn module(self, api: &Api, layout: &Layout) -> Vec<String> {
        match self {
            Self::Defaulting | Self::Validation => layout.webhook(self.name()),
            Self::Conversion => layout.webhook(&format!("conversion-{}", api.version)),
            Self::Controller => layout.controller.clone(),
            Self::Types => layout.types.clone(),
        }
    }
}

pub fn describes(crd: &Crd, api: &Api) -> bool {
    (crd.group(), crd.kind(), crd.version()) == (&api.group, &api.kind, &api.version)
}
