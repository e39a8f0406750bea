//! A lint, and what a check reports under it.

use crate::model::description::Crd;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lint {
    /// Findings show it, and `allow` in `opgen.toml` takes it. So it must never change.
    pub name: &'static str,
    pub level: Level,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// `gen` fails, and writes nothing.
    Error,
    Warning,
    Note,
}

impl Lint {
    pub const fn error(name: &'static str) -> Self {
        Self {
            name,
            level: Level::Error,
        }
    }

    pub const fn warning(name: &'static str) -> Self {
        Self {
            name,
            level: Level::Warning,
        }
    }

    pub const fn note(name: &'static str) -> Self {
        Self {
            name,
            level: Level::Note,
        }
    }
}

/// What is wrong at one path of a schema, whichever CRD has that schema.
pub struct Flaw {
    pub lint: Lint,
    pub path: String,
    pub message: String,
    pub cure: String,
}

impl Flaw {
    pub fn new(lint: Lint, path: &str, message: impl ToString, cure: impl ToString) -> Self {
        Self {
            lint,
            path: path.to_owned(),
            message: message.to_string(),
            cure: cure.to_string(),
        }
    }
}

/// What is wrong in a project, and where to point.
pub struct Finding<'a> {
    pub lint: Lint,
    pub message: String,
    pub cure: String,
    /// The version that it concerns. An `allow` under that kind's `[[api]]` switches it off.
    pub crd: Option<&'a Crd>,
    pub place: Place,
}

pub enum Place {
    /// A path in the version's schema. Empty is the type itself.
    Field(String),
    /// A file, and an offset into its plain text.
    File(String, usize),
    /// The finding has no line to show.
    Project,
}

impl<'a> Finding<'a> {
    /// Points at the Rust field that the flawed schema came from.
    pub fn of(flaw: Flaw, crd: &'a Crd) -> Self {
        let kind = crd.type_path.rsplit("::").next().unwrap_or_default();
        Self {
            lint: flaw.lint,
            message: format!("{kind}{}: {}", flaw.path, flaw.message),
            cure: flaw.cure,
            crd: Some(crd),
            place: Place::Field(flaw.path),
        }
    }

    pub fn of_project(lint: Lint, message: impl ToString, cure: impl ToString) -> Self {
        Self {
            lint,
            message: message.to_string(),
            cure: cure.to_string(),
            crd: None,
            place: Place::Project,
        }
    }
}
