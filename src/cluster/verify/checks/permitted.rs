//! `permitted`: the role allows all that the operator asks for. The note `unused` says what else it allows.

use std::collections::BTreeSet;

use crate::{
    cluster::{
        Outcome,
        verify::{
            audit::{AuditedRequest, Mark},
            harness::Harness,
            rbac,
        },
    },
    diagnostic::{Result, counted},
    model::rule::Rule,
};

/// The server checks these verbs in the course of other requests, and the audit log does not show that.
const UNSEEN_VERBS: [&str; 5] = ["approve", "attest", "impersonate", "sign", "use"];

pub fn check(harness: &mut Harness) -> Result<Outcome> {
    let count = harness.bed.audit.requests_since(Mark::default())?.len();
    let seen = (count > 0).then(|| {
        format!(
            "{} as {}",
            counted(count, "request"),
            harness.bed.target.account()
        )
    });
    Ok(Outcome::of(
        forbidden(harness)?,
        Vec::from_iter(seen),
        "the operator has sent no request",
    ))
}

pub fn forbidden(harness: &Harness) -> Result<Vec<String>> {
    let requests = harness
        .bed
        .audit
        .requests_since(Mark::default())?
        .into_iter();
    let refused = requests.filter(|request| request.code == 403);
    let refused = refused.map(|request| format!("{request}: {}", request.refusal));
    Ok(Vec::from_iter(refused.collect::<BTreeSet<_>>()))
}

pub fn unused(harness: &Harness) -> Result<Vec<String>> {
    let requests = harness.bed.audit.requests_since(Mark::default())?;
    let passed_on = rules_passed_on(harness)?;
    let mut rules = harness.bed.rules(&harness.inventory.api)?;
    // No request names that subresource: the server checks it when an owner reference is set.
    rules.retain(|rule| !rule.resource.ends_with("/finalizers") && !rule.optional);
    let unused = rules.iter().filter_map(|rule| {
        let verbs = rule.verbs.iter().map(String::as_str);
        let verbs =
            Vec::from_iter(verbs.filter(|verb| !is_needed(rule, verb, &requests, &passed_on)));
        (!verbs.is_empty()).then(|| format!("{}: {}", rule.resource, verbs.join(", ")))
    });
    Ok(unused.collect())
}

fn is_needed(rule: &Rule, verb: &str, requests: &[AuditedRequest], passed_on: &[Rule]) -> bool {
    let has_written = |suffix: &str| {
        let mut writes = requests.iter().filter(|request| request.is_write());
        writes.any(|write| write.group == rbac::GROUP && write.resource.ends_with(suffix))
    };
    let is_passed_on = |granted: &Rule| {
        let narrowed = Rule::new(&rule.group, &rule.resource, &[verb], false);
        granted.verbs.iter().any(|granted_verb| {
            rbac::allows(&narrowed, &granted.group, &granted.resource, granted_verb)
        })
    };
    match verb {
        "bind" => has_written("rolebindings"),
        "escalate" => has_written("roles"),
        _ => {
            UNSEEN_VERBS.contains(&verb)
                || requests.iter().any(|request| request.used(rule, verb))
                || passed_on.iter().any(is_passed_on)
        }
    }
}

/// Returns the rules that the operator has granted to others, which Kubernetes allows only to one who holds them.
fn rules_passed_on(harness: &Harness) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    let made = harness
        .converged
        .values()
        .filter(|object| !object.is_sample);
    for object in made.filter(|object| object.resource.group == rbac::GROUP) {
        rules.extend(rbac::rules_of(&object.value));
        if object.value["roleRef"].is_object() {
            rules.extend(rbac::rules_bound_by(&harness.inventory.api, &object.value)?);
        }
    }
    Ok(rules)
}
