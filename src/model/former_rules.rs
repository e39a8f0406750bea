//! The permissions that outlive a cleanup function or a `Manages`. Objects in clusters still hold their
//! finalizers, and the operator must be able to release those and delete the children.

use super::{
    description::{Controller, Description},
    rule::{Rule, merged_by_reason},
};

/// The reason that the runtime gives for `patch` on the objects that it reconciles.
pub const FINALIZER: &str = "The finalizer";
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
    let still = |holds: fn(&Rule) -> bool| {
        let mut rules = now.rules.iter();
        rules.any(|rule| rule.group == old.group && rule.resource == old.resource && holds(rule))
    };
    let is_for_manages = |rule: &Rule| rule.reason.contains("Manages<");
    let patches = |rule: &Rule| rule.verbs.contains("patch");
    // Release 0.1.0 gave no reasons. There, only a finalizer needed `patch` beside `watch` without `create`.
    let is_unexplained = old.reason.is_empty()
        && patches(old)
        && old.verbs.contains("watch")
        && !old.verbs.contains("create");
    let (reason, verbs) = if is_for_manages(old) || old.reason == FORMER_CHILDREN {
        (!still(is_for_manages)).then_some((FORMER_CHILDREN, &VERBS_ON_CHILDREN[..]))?
    } else if [FINALIZER, FORMER_FINALIZER].contains(&&*old.reason)
        || is_unexplained && !still(patches)
    {
        (!still(|rule| rule.reason == FINALIZER)).then_some((FORMER_FINALIZER, &["patch"][..]))?
    } else {
        return None;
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
        Rule::new("example.com", "apps", &["patch"], false).because(FINALIZER)
    }

    fn manages() -> Rule {
        let verbs = ["create", "delete", "get", "list", "patch", "watch"];
        Rule::new("", "secrets", &verbs, false).because("Manages<Secret>")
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

    #[test]
    fn a_finalizer_of_the_first_release_is_known_by_its_verbs() {
        let reading = |verbs| Rule::new("example.com", "apps", verbs, false);
        let first = description(&[reading(&["get", "list", "patch", "watch"])]);
        let without = after(&first, &[reading(&["get", "list", "watch"])], &[]);
        assert_eq!(grants(&without), ["apps: get list patch watch"]);
        assert_eq!(
            after(&first, &first.controllers[0].rules, &[])
                .kinds_with_former_rules()
                .count(),
            0
        );
    }
}
