//! What a compiled operator says about itself. The runtime's `describe` subcommand prints it as JSON, and
//! opgen derives every manifest from it.

mod flag;
mod rule;
mod webhook;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{
    flag::{Flag, FlagType},
    rule::{Limit, Rule, RulePurpose},
    webhook::{Webhook, WebhookOptions, WebhookType},
};

/// The version of the JSON. Projects store it in `.opgen/description.json`, so a change of meaning needs a
/// new number here and a migration in opgen.
pub const FORMAT: u32 = 3;

/// opgen keeps more about each CRD than the operator says, so it has a `Crd` type of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Description<Crd = DerivedCrd> {
    #[serde(alias = "strictFormat")]
    pub format: u32,
    /// The folder in which the operator was built. Projects do not store it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_dir: Option<PathBuf>,
    pub crds: Vec<Crd>,
    pub controllers: Vec<Controller>,
    pub webhooks: Vec<Webhook>,
    /// The rules of the tasks, and those given to the operator as a whole.
    pub rules: Vec<Rule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<Flag>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<Port>,
}

impl<Crd> Default for Description<Crd> {
    fn default() -> Self {
        Self {
            format: FORMAT,
            source_dir: None,
            crds: Vec::new(),
            controllers: Vec::new(),
            webhooks: Vec::new(),
            rules: Vec::new(),
            flags: Vec::new(),
            ports: Vec::new(),
        }
    }
}

/// One version of one kind, as its Rust type derives it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DerivedCrd {
    #[serde(rename = "type")]
    pub type_path: String,
    pub definition: Value,
    /// Why there is no definition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// schemars's own schema, which still has the types' names and the keywords that a CRD cannot hold.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub schema: Value,
    /// For each type in that schema, the fields that serde writes even if they are `None`.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub always_written: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Controller {
    pub group: String,
    pub kind: String,
    pub rules: Vec<Rule>,
}

/// A TCP port that a task listens on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Port {
    pub name: String,
    pub number: u16,
}
