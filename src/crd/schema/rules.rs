//! Validation that includes the CEL rules.

use kube_cel::ErrorKind;
use serde_json::Value;

use super::Violation;
use crate::crd::schema;

const RESERVED_WORDS: &str = "as break const continue else for function if import let loop namespace \
    package return var void while";

pub fn object_violations(root: &Value, object: &Value) -> Vec<Violation> {
    violations_with_rules(root, &schema::defaulted(root, object.clone()), true)
}

/// Against the schema, and then against its CEL rules.
pub fn violations_with_rules(root: &Value, object: &Value, is_resource: bool) -> Vec<Violation> {
    let violations = schema::violations(root, object, is_resource);
    let mut has_rules = false;
    schema::walk(root, "", &mut |_, node| {
        has_rules |= node[schema::RULES].is_array();
        !has_rules
    });
    if !violations.is_empty() || !has_rules {
        return violations;
    }
    // kube-cel would fill in the fields' defaults, which the server does not do to a default.
    let mut root = root.clone();
    schema::walk_mut(&mut root, "", &mut |_, node| drop(node.remove("default")));
    let failures = kube_cel::validate(&root, object, None).err();
    let failures = failures.into_iter().flat_map(|it| it.into_vec());
    // Any other kind of error may be this implementation's, and not the server's.
    let failures = failures.filter(|it| it.kind == ErrorKind::ValidationFailure);
    let failures = failures.filter(|it| !selects_reserved_word(&it.rule));
    let violations = failures.map(|it| Violation {
        path: format!(".{}", it.field_path)
            .trim_end_matches('.')
            .to_owned(),
        message: format!("breaks a rule: {}", it.message),
    });
    violations.collect()
}

/// The server finds such a field by its plain name, and kube-cel only by its escaped one.
fn selects_reserved_word(rule: &str) -> bool {
    rule.split('.').skip(1).any(|step| {
        let mut words = step
            .trim_start_matches('?')
            .split(|it: char| !it.is_alphanumeric() && it != '_');
        words
            .next()
            .is_some_and(|word| RESERVED_WORDS.split_whitespace().any(|it| it == word))
    })
}
