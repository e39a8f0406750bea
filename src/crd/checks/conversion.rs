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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::formats::yaml::flow;

    #[test]
    fn only_a_difference_in_meaning_needs_a_webhook() {
        for (other, strategy, expected) in [
            ("{items: {type: string}}", "None", false),
            (
                "{title: A, items: {type: string, description: B}}",
                "None",
                false,
            ),
            ("{items: {type: integer}}", "None", true),
            ("{items: {type: integer}}", "Webhook", false),
        ] {
            let crd = json!({"spec": {"conversion": {"strategy": strategy}}});
            let versions = ["{items: {type: string}}", other]
                .map(|it| json!({"schema": {"openAPIV3Schema": flow(it)}}));
            let [a, b] = versions.each_ref().map(VersionView::new);
            assert_eq!(
                lacks_conversion(CrdView::new(&crd), a, b),
                expected,
                "{other}"
            );
        }
    }
}
