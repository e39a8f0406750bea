//! The checks of `opgen verify`, and what `[verify]` in `opgen.toml` says of them.

use std::{collections::BTreeMap, fmt};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::diagnostic::{self, Context};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    Converges,
    Status,
    Settles,
    Repairs,
    Deletes,
    Recovers,
    Permitted,
    Edits,
    Undo,
    Panics,
    Rests,
    Accepted,
    KeepsData,
    Cleanup,
    Faults,
    Upgrades,
    UpgradePods,
    UpgradeData,
}

/// What a check is made on.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Samples,
    Exploration,
    Upgrade,
}

impl Check {
    pub fn of(stage: Stage) -> impl Iterator<Item = Self> {
        let all = Self::value_variants().iter().copied();
        all.filter(move |check| check.stage() == stage)
    }

    pub fn stage(self) -> Stage {
        match self {
            _ if self < Self::Edits => Stage::Samples,
            _ if self < Self::Upgrades => Stage::Exploration,
            _ => Stage::Upgrade,
        }
    }

    pub fn claim(self) -> &'static str {
        match self {
            Self::Converges => "every sample becomes ready",
            Self::Status => "status is true, and follows the conventions",
            Self::Settles => "a settled object causes no writes",
            Self::Repairs => "deleted and edited children are repaired",
            Self::Deletes => "deletion leaves nothing behind",
            Self::Recovers => "killed at any write, it reaches the same state",
            Self::Permitted => "no request is forbidden",
            Self::Edits => "an edited object ends as a new one would",
            Self::Undo => "it recovers once a bad spec is undone",
            Self::Panics => "no spec crashes it",
            Self::Rests => "no spec keeps it writing",
            Self::Accepted => "no spec that the CRD accepts has a child refused",
            Self::KeepsData => "no edit loses a generated Secret or a claim",
            Self::Cleanup => "deletion leaves nothing behind, whatever the spec",
            Self::Faults => "an edit ends the same under faults",
            Self::Upgrades => "after the upgrade, every object is ready and can be deleted",
            Self::UpgradePods => "the upgrade restarts no pod",
            Self::UpgradeData => "the upgrade loses no Secret, claim or field of a spec",
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value();
        formatter.pad(value.as_ref().map_or("", |value| value.get_name()))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub waive: Vec<Waiver>,
    /// All that `--explore` may put into a field, by its path, as in `Database.spec.serverRef`.
    pub values: BTreeMap<String, Vec<Value>>,
}

impl Settings {
    /// Reads a file that has nothing but the table `[verify]`.
    pub fn parse_file(name: &str, text: &str) -> diagnostic::Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct File {
            #[serde(default)]
            verify: Settings,
        }
        let file = toml_edit::de::from_str::<File>(text);
        let cure = "it holds [[verify.waive]] and [verify.values], as opgen.toml does";
        Ok(file
            .context_and_cure(format!("cannot read {name}"), cure)?
            .verify)
    }

    /// The values of `more` replace those for the same field.
    pub fn add(&mut self, more: Self) {
        self.waive.extend(more.waive);
        self.values.extend(more.values);
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    pub check: Check,
    /// Only the findings at this path or below it.
    pub field: Option<String>,
    pub reason: Reason,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Reason(pub String);

impl TryFrom<String> for Reason {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.trim() {
            "" => Err("a waiver needs a reason"),
            text => Ok(Self(text.to_owned())),
        }
    }
}
