//! The flags that the author has given the operator.

use serde::{Deserialize, Serialize};

/// A flag that the author has given the operator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flag {
    /// Its long name, without the dashes.
    pub name: String,
    pub help: String,
    #[serde(rename = "type")]
    pub type_: FlagType,
    /// The least and the greatest value of an integer's type.
    pub range: Option<(i64, i64)>,
    pub choices: Vec<String>,
    pub repeats: bool,
    pub required: bool,
    pub defaults: Vec<String>,
    /// The environment variable that can give it instead.
    pub variable: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FlagType {
    /// It takes no value.
    Switch,
    /// It takes no value, and can be given several times.
    Count,
    Boolean,
    Integer,
    Number,
    String,
}

impl Flag {
    /// Whether no install can do without it.
    pub fn must_be_passed(&self) -> bool {
        self.required && self.variable.is_none()
    }
}
