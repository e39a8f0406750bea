//! Versions that need a conversion webhook.

use serde_json::Value;

use crate::crd::{
    CrdView, VersionView,
    schema::{self, Keyword},
};

/// Whether two entries of `crd`'s `versions` differ, and it names no webhook to convert them.
pub fn lacks_conversion(crd: CrdView, a: VersionView, b: VersionView) -> bool {
    !crd.has_conversion_webhook() && meaning(a) != meaning(b)
}

/// The schema without its descriptions and titles.
fn meaning(version: VersionView) -> Value {
    let mut root = version.schema().json().clone();
    schema::edit(&mut root, |root| {
        root.walk_mut(|_, node| {
            node.remove(Keyword::Description);
            node.remove(Keyword::Title);
        })
    });
    root
}
