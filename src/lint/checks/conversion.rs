//! Versions that need a conversion webhook.

use serde_json::Value;

use crate::{
    crd::{
        CrdView, VersionView,
        schema::{self, Keyword},
    },
    diagnostic::Result,
    lint::{
        check::{Check, Run, Subject},
        finding::{Finding, Flaw, Lint},
    },
    manifests,
};

pub const CHECK: Check = Check {
    lints: &[UNCONVERTED_VERSIONS],
    run: Run::ProjectAndAfterEdits(findings),
};

pub const UNCONVERTED_VERSIONS: Lint = Lint::error("unconverted-versions");

/// Finds the versions that need a conversion and that none reaches. Without one the server only relabels
/// objects, and drops the fields that do not fit.
fn findings<'a>(subject: &Subject<'a>) -> Result<Vec<Finding<'a>>> {
    let mut findings = Vec::new();
    for versions in subject
        .description
        .kinds()
        .filter(|versions| versions.len() > 1)
    {
        // Writing the manifests reports a kind that has no single stored version.
        let Ok(stored) = manifests::storage_version(versions) else {
            continue;
        };
        let conversions = Vec::from_iter(subject.description.conversions_of(stored));
        let hub = conversions
            .iter()
            .find_map(|webhook| webhook.hub.as_deref());
        let kind = stored.kind();
        let home = stored.version();
        let create = format!("opgen create webhook --kind {kind} --conversion");
        for crd in versions {
            let version = crd.version();
            let is_spoke = conversions.iter().any(|webhook| webhook.version == version);
            let (message, cure) = match hub {
                Some(hub) if version != hub && !is_spoke => (
                    format!("the conversion of {kind} does not cover {version}"),
                    format!("run `{create} --version {hub} --spoke {version}`"),
                ),
                None if lacks_conversion(stored.view(), stored.entry(), crd.entry()) => (
                    format!(
                        "{kind} has different schemas in {home} and {version}, and no conversion"
                    ),
                    format!("run `{create} --version {version} --spoke {home}`"),
                ),
                _ => continue,
            };
            let flaw = Flaw::new(UNCONVERTED_VERSIONS, "", &message, cure);
            // The message names the kind itself, so it needs no prefix.
            findings.push(Finding {
                message,
                ..Finding::of(flaw, crd)
            });
        }
    }
    Ok(findings)
}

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
                .map(|schema| json!({"schema": {"openAPIV3Schema": flow(schema)}}));
            let [a, b] = versions.each_ref().map(VersionView::new);
            assert_eq!(
                lacks_conversion(CrdView::new(&crd), a, b),
                expected,
                "{other}"
            );
        }
    }
}
