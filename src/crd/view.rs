//! Reading a CRD.

use serde_json::Value;

use crate::formats::json::{list, text};

pub fn name_of(crd: &Value) -> String {
    format!(
        "{}.{}",
        text(&crd["spec"]["names"]["plural"]),
        text(&crd["spec"]["group"])
    )
}

pub fn has_conversion(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

pub fn stored_version(crd: &Value) -> &str {
    let mut versions = list(&crd["spec"]["versions"]).iter();
    let stored = versions.find(|it| it["storage"] == true);
    stored.map_or("", |it| text(&it["name"]))
}
