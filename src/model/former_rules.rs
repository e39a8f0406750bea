//! The permissions that outlive a cleanup function or a `Manages`. Objects in clusters still hold their
//! finalizers, and the operator must be able to release those and delete the children.

use super::{
    description::{Controller, Description},
    rule::{Rule, RulePurpose, merged_by_reason},
};

const FORMER_FINALIZER: &str = "A former finalizer";
const FORMER_CHILDREN: &str = "Children of a former Manages";
const VERBS_ON_CHILDREN: [&str; 4] = ["delete", "get", "list", "patch"];

impl Description {
    /// Adds what `earlier` granted for finalizers and this no longer does, but for the `retired` kinds.
    pub fn keep_former_rules(&mut self, earlier: &Self, retired: &[String]) {
        for controller in &mut self.controllers {
            controller.rules.retain(|rule| !rule.is_former);
            let mut predecessors = earlier.controllers.iter();
            let predecessor = predecessors
                .find(|old| old.group == controller.group && old.kind == controller.kind);
            let Some(predecessor) = predecessor.filter(|_| !retired.contains(&controller.kind))
            else {
                continue;
            };
            let former = predecessor
                .rules
                .iter()
                .filter_map(|rule| former_rule(rule, controller));
            let rules = Vec::from_iter(former.chain(controller.rules.iter().cloned()));
            controller.rules = merged_by_reason(&rules);
        }
    }

    pub fn kinds_with_former_rules(&self) -> impl Iterator<Item = &str> {
        let controllers = self.controllers.iter();
        let with_former =
            controllers.filter(|controller| controller.rules.iter().any(|rule| rule.is_former));
        with_former.map(|controller| controller.kind.as_str())
    }
}

/// What has to stay of the `old` rule, given the controller as it is `now`.
fn former_rule(old: &Rule, now: &Controller) -> Option<Rule> {
    let purpose = old.purpose?;
    let is_still_granted = now.rules.iter().any(|rule| {
        rule.group == old.group && rule.resource == old.resource && rule.purpose == Some(purpose)
    });
    let (reason, verbs) = match purpose {
        _ if is_still_granted => return None,
        RulePurpose::Finalizer => (FORMER_FINALIZER, &["patch"][..]),
        RulePurpose::ManagedChildren => (FORMER_CHILDREN, &VERBS_ON_CHILDREN[..]),
    };
    Some(Rule {
        verbs: verbs.iter().map(|verb| (*verb).to_owned()).collect(),
        reason: reason.to_owned(),
        is_former: true,
        ..old.clone()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn description(rules: &[Rule]) -> Description {
        let mut description = Description::default();
        description.controllers.push(Controller {
            group: "example.com".to_owned(),
            kind: "App".to_owned(),
            rules: rules.to_vec(),
        });
        description
    }

    fn finalizer() -> Rule {
        Rule::new("example.com", "apps", &["patch"], false).for_the_finalizer()
    }

    fn manages() -> Rule {
        let verbs = ["create", "delete", "get", "list", "patch", "watch"];
        Rule {
            purpose: Some(RulePurpose::ManagedChildren),
            ..Rule::new("", "secrets", &verbs, false)
        }
    }

    fn after(earlier: &Description, rules: &[Rule], retired: &[String]) -> Description {
        let mut next = description(rules);
        next.keep_former_rules(earlier, retired);
        next
    }

    fn grants(description: &Description) -> Vec<String> {
        let line = |rule: Rule| {
            format!(
                "{}: {}",
                rule.resource,
                Vec::from_iter(rule.verbs).join(" ")
            )
        };
        description.all_rules().into_iter().map(line).collect()
    }

    #[test]
    fn the_rules_stay_through_every_later_build_until_they_are_retired() {
        let expected = ["secrets: delete get list patch", "apps: patch"];
        let second = after(&description(&[finalizer(), manages()]), &[], &[]);
        assert_eq!(grants(&second), expected);
        assert_eq!(grants(&after(&second, &[], &[])), expected);
        assert_eq!(grants(&after(&second, &[], &["App".to_owned()])), [""; 0]);
    }

    #[test]
    fn a_finalizer_that_comes_back_is_no_longer_a_former_one() {
        let rules = [finalizer(), manages()];
        let without = after(&description(&rules), &[], &[]);
        assert_eq!(
            after(&without, &rules, &[])
                .kinds_with_former_rules()
                .count(),
            0
        );
    }
}
