//! Versions that need a conversion webhook.

use serde_json::Value;

use crate::crd::{self, schema};

/// Whether two entries of `crd`'s `versions` differ, and it names no webhook to convert them.
pub fn lacks_conversion(crd: &Value, a: &Value, b: &Value) -> bool {
    !crd::has_conversion(crd) && meaning(a) != meaning(b)
}

/// The schema without its descriptions and titles.
fn meaning(version: &Value) -> Value {
    let mut root = schema::root(version).clone();
    schema::walk_mut(&mut root, "", &mut |_, node| {
        node.retain(|keyword, _| keyword != "description" && keyword != "title");
    });
    root
}
