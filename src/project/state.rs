//! `.opgen/state.json`: which files are opgen's, and what it last wrote into them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::templates;
use crate::diagnostic::{Context, Error, Result};

pub const STATE_FILE: &str = ".opgen/state.json";
pub const RESTORE_CURE: &str = "restore it from version control; after a merge conflict, take either side and run `opgen gen --force`";

/// The layout of `opgen.toml` and `.opgen/`. A change to either needs a new one, and a migration.
///
/// Format 2 has the fields of format 1, but its project need not hold a runtime. The number is also what
/// makes releases 0.1.0 and 0.2.0 refuse a project, as only their `upgrade` looks at the revision.
const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct State {
    format: u32,
    /// That of the templates which the project was made from, or last upgraded to.
    #[serde(default)]
    pub revision: u32,
    /// The hash of each file that `gen` writes.
    pub generated: BTreeMap<String, String>,
    /// The hash of each file of the runtime.
    pub vendored: BTreeMap<String, String>,
    /// The hash of each file that `bundle` writes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub bundled: BTreeMap<String, String>,
    /// The hash of each of the author's files that came from no template, as it was written.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub copied: BTreeMap<String, String>,
}

impl State {
    pub fn new() -> Result<Self> {
        Ok(Self {
            format: FORMAT,
            revision: templates::revision()?,
            generated: BTreeMap::new(),
            vendored: BTreeMap::new(),
            bundled: BTreeMap::new(),
            copied: BTreeMap::new(),
        })
    }

    /// Reads any format up to this opgen's, and refuses the state of a newer opgen.
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let what = format!("cannot read {STATE_FILE}");
        let Versioned { format } =
            serde_json::from_str(text).context_and_cure(&what, RESTORE_CURE)?;
        if format > FORMAT {
            return Err(Error::new(
                format!("this project has format {format}, and this opgen reads up to {FORMAT}"),
                "install a newer opgen",
            ));
        }
        let state: Self = serde_json::from_str(text).context_and_cure(what, RESTORE_CURE)?;
        let own_revision = templates::revision()?;
        if state.revision > own_revision {
            return Err(Error::new(
                format!(
                    "a newer opgen wrote this project: it has revision {} of the templates, \
                     and this opgen has {own_revision}",
                    state.revision
                ),
                "install a newer opgen",
            ));
        }
        Ok(state)
    }

    /// What opgen writes fits only its own runtime and templates, so an older project must be upgraded first.
    pub fn require_up_to_date(&self) -> Result<()> {
        if self.format == FORMAT && self.revision == templates::revision()? {
            return Ok(());
        }
        Err(Error::new(
            "an older opgen wrote this project",
            "commit your work and run `opgen upgrade`, or keep using that opgen",
        ))
    }

    pub fn mark_upgraded(&mut self) -> Result<()> {
        self.format = FORMAT;
        self.revision = templates::revision()?;
        Ok(())
    }
}
