use heck::ToLowerCamelCase;
use serde::{Deserialize, Serialize};

/// A flag that the author has given the operator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flag {
    /// Without its dashes.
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
    /// Nor does this, but it can be given several times.
    Count,
    Boolean,
    Integer,
    Number,
    String,
}

impl Flag {
    /// Under `flags` in the chart's values.
    pub fn key(&self) -> String {
        self.name.to_lower_camel_case()
    }

    /// Whether no install can do without it.
    pub fn must_be_passed(&self) -> bool {
        self.required && self.variable.is_none()
    }
}
