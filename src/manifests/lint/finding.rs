//! A failed check, and where in the project to point.

use crate::{
    crd::checks::{Check, Flaw},
    model::description::Crd,
};

pub struct Finding<'a> {
    pub check: Check,
    pub message: String,
    pub cure: String,
    /// The version that it concerns.
    pub crd: Option<&'a Crd>,
    pub place: Place,
}

pub enum Place {
    /// A path in the version's schema. Empty is the type itself.
    Field(String),
    /// A file, and an offset into its plain text.
    File(String, usize),
}

impl<'a> Finding<'a> {
    pub fn of(flaw: Flaw, crd: &'a Crd) -> Self {
        let kind = crd.type_path.rsplit("::").next().unwrap_or_default();
        Self {
            check: flaw.check,
            message: format!("{kind}{}: {}", flaw.path, flaw.message),
            cure: flaw.cure,
            crd: Some(crd),
            place: Place::Field(flaw.path),
        }
    }
}
