//! The webhooks that an operator serves.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};

use super::rule::Rule;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub group: String,
    pub kind: String,
    pub plural: String,
    /// For a conversion, this is the version that is converted to and from the hub.
    pub version: String,
    #[serde(rename = "type")]
    pub type_: WebhookType,
    pub path: String,
    pub fail_open: bool,
    pub hub: Option<String>,
    #[serde(flatten)]
    pub options: WebhookOptions,
}

/// What the author may set on an admission webhook.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WebhookOptions {
    /// Without a list, it reviews every operation that its type can.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operations: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object_selector: Option<LabelSelector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u8>,
    /// The route for changes of the scale subresource, if it reviews them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale_path: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WebhookType {
    Defaulting,
    Validation,
    Conversion,
}

impl Webhook {
    pub fn identity(&self) -> (&str, &str, &str, WebhookType) {
        (&self.group, &self.kind, &self.version, self.type_)
    }
}

impl WebhookType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Defaulting => "defaulting",
            Self::Validation => "validation",
            Self::Conversion => "conversion",
        }
    }
}
