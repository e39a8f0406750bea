//! Migrates a description of an earlier format. One comes from a project that is being upgraded, or from
//! the released operator that `verify --against` builds.

use opgen_common::description::{Description, FORMAT, Purpose, Rule};

/// A description of a later format is left as it is, for the caller to refuse.
pub fn migrate<Crd>(description: &mut Description<Crd>) {
    if description.format >= FORMAT {
        return;
    }
    description.format = FORMAT;
    let controllers = description.controllers.iter_mut();
    for rule in controllers.flat_map(|controller| &mut controller.rules) {
        rule.purpose = purpose_of(rule);
    }
}

/// Formats 1 and 2 had no purposes. Format 2 always gave a reason, in fixed words, and format 1 did so only
/// from release 0.2.0 on. Before that, only a finalizer needed `patch` beside `watch` without `create`.
fn purpose_of(rule: &Rule) -> Option<Purpose> {
    let has = |verb: &str| rule.verbs.contains(verb);
    match rule.reason.as_str() {
        "" if has("patch") && has("watch") && !has("create") => Some(Purpose::Finalizer),
        "The finalizer" | "A former finalizer" => Some(Purpose::Finalizer),
        "Children of a former Manages" => Some(Purpose::ManagedChildren),
        reason if reason.starts_with("Manages<") => Some(Purpose::ManagedChildren),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_of_an_earlier_format_gets_the_purpose_that_its_words_or_verbs_show() {
        let finalizer = Some(Purpose::Finalizer);
        for (key, format, reason, verbs, expected) in [
            ("format", 1, "", "get list patch watch", finalizer),
            ("format", 1, "", "get list watch", None),
            ("format", 1, "", "create get list patch watch", None),
            ("format", 1, "The finalizer", "patch", finalizer),
            (
                "strictFormat",
                2,
                "Manages<Secret>",
                "create",
                Some(Purpose::ManagedChildren),
            ),
            ("strictFormat", 2, "Edits<Secret>", "get patch", None),
            ("format", FORMAT, "The finalizer", "patch", None),
        ] {
            let verbs = Vec::from_iter(verbs.split(' '));
            let rule = json!({"group": "", "resource": "a", "verbs": verbs, "clusterWide": false, "reason": reason});
            let controller = json!({"group": "", "kind": "A", "rules": [rule]});
            let stored = json!({key: format, "crds": [], "controllers": [controller], "webhooks": [], "rules": []});
            let mut description: Description = serde_json::from_value(stored).unwrap();
            migrate(&mut description);
            assert_eq!(description.format, FORMAT);
            assert_eq!(
                description.controllers[0].rules[0].purpose, expected,
                "{rule}"
            );
        }
    }
}
