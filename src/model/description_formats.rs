//! Migrates a description of an earlier format. One comes from a project that is being upgraded, or from
//! the released operator that `verify --against` builds.

use std::ops::Deref;

use opgen_common::description::{Controller, DerivedCrd, Description, FORMAT, Rule, RulePurpose};

/// A description of a later format is left as it is, for the caller to refuse.
pub fn migrate(description: &mut Description<impl Deref<Target = DerivedCrd>>) {
    if description.format >= FORMAT {
        return;
    }
    description.format = FORMAT;
    for controller in &mut description.controllers {
        let own_resource = resource_of(controller, &description.crds);
        for rule in &mut controller.rules {
            let is_own =
                rule.group == controller.group && Some(&rule.resource) == own_resource.as_ref();
            rule.purpose = purpose_of(rule, is_own);
        }
    }
}

/// The plural of the kind that `controller` reconciles. Without a CRD it is the shortest resource that starts
/// like the kind, whose last letter a plural may change.
fn resource_of(
    controller: &Controller,
    crds: &[impl Deref<Target = DerivedCrd>],
) -> Option<String> {
    let mut specs = crds.iter().map(|crd| &crd.definition["spec"]);
    let defined = specs
        .find(|spec| spec["group"] == controller.group && spec["names"]["kind"] == controller.kind);
    if let Some(spec) = defined {
        return spec["names"]["plural"].as_str().map(str::to_owned);
    }
    let mut stem = controller.kind.to_lowercase();
    stem.pop();
    controller
        .rules
        .iter()
        .filter(|rule| rule.group == controller.group && rule.resource.starts_with(&stem))
        .map(|rule| rule.resource.clone())
        .min_by_key(String::len)
}

/// Formats 1 and 2 had no purposes. Format 2 always gave a reason, in fixed words, and format 1 did so only
/// from release 0.2.0 on. Before that, only a finalizer needed `patch` without `create` on the controller's
/// own resource.
fn purpose_of(rule: &Rule, is_own_resource: bool) -> Option<RulePurpose> {
    let has = |verb: &str| rule.verbs.contains(verb);
    match rule.reason.as_str() {
        "" if is_own_resource && has("patch") && !has("create") => Some(RulePurpose::Finalizer),
        "The finalizer" | "A former finalizer" => Some(RulePurpose::Finalizer),
        "Children of a former Manages" => Some(RulePurpose::ManagedChildren),
        reason if reason.starts_with("Manages<") => Some(RulePurpose::ManagedChildren),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::description::Crd;

    #[test]
    fn a_rule_of_an_earlier_format_gets_the_purpose_that_its_words_or_verbs_show() {
        let finalizer = Some(RulePurpose::Finalizer);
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
                Some(RulePurpose::ManagedChildren),
            ),
            ("strictFormat", 2, "Edits<Secret>", "get patch", None),
            ("format", FORMAT, "The finalizer", "patch", None),
        ] {
            let verbs = Vec::from_iter(verbs.split(' '));
            let rule = json!({"group": "", "resource": "a", "verbs": verbs, "clusterWide": false, "reason": reason});
            let controller = json!({"group": "", "kind": "A", "rules": [rule]});
            let stored = json!({key: format, "crds": [], "controllers": [controller], "webhooks": [], "rules": []});
            let mut description: Description<Crd> = serde_json::from_value(stored).unwrap();
            migrate(&mut description);
            assert_eq!(description.format, FORMAT);
            assert_eq!(
                description.controllers[0].rules[0].purpose, expected,
                "{rule}"
            );
        }
    }

    #[test]
    fn verbs_show_a_finalizer_only_on_the_resource_that_is_reconciled() {
        let people = json!({"definition": {"spec": {"group": "", "names": {"kind": "Person", "plural": "people"}}}});
        for (kind, own) in [("Pod", "pods"), ("Person", "people")] {
            let rules = ["nodes", "people", "pods", "pods/status", "podtemplates"].map(|resource| {
                json!({"group": "", "resource": resource, "verbs": ["patch", "watch"], "clusterWide": false})
            });
            let controller = json!({"group": "", "kind": kind, "rules": rules});
            let stored = json!({"format": 1, "crds": [people], "controllers": [controller], "webhooks": [], "rules": []});
            let mut description: Description<Crd> = serde_json::from_value(stored).unwrap();
            migrate(&mut description);
            let rules = description.controllers[0].rules.iter();
            let finalized = rules.filter(|rule| rule.purpose.is_some());
            assert_eq!(Vec::from_iter(finalized.map(|rule| &rule.resource)), [own]);
        }
    }
}
