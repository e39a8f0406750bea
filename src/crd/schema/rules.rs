//! Validation that includes the CEL rules.

use kube_cel::ErrorKind;
use serde_json::Value;

use super::{Keyword, Schema, SchemaBuf, Violation, defaulted, violations};

const RESERVED_WORDS: &str = "as break const continue else for function if import let loop namespace \
    package return var void while";

pub fn object_violations(root: Schema, object: &Value) -> Vec<Violation> {
    violations_with_rules(root, &defaulted(root, object.clone()), true)
}

/// Against the schema, and then against its CEL rules.
pub fn violations_with_rules(root: Schema, object: &Value, is_resource: bool) -> Vec<Violation> {
    let violations = violations(root, object, is_resource);
    let mut has_rules = false;
    root.walk(|_, node| {
        has_rules |= node.get(Keyword::Validations).is_array();
        !has_rules
    });
    if !violations.is_empty() || !has_rules {
        return violations;
    }
    // kube-cel would fill in the fields' defaults, which the server does not do to a default.
    let mut root = SchemaBuf::from(root);
    root.walk_mut(|_, node| drop(node.remove(Keyword::Default)));
    let failures = kube_cel::validate(&root.into_json(), object, None).err();
    let failures = failures.into_iter().flat_map(|errors| errors.into_vec());
    // Any other kind of error may be this implementation's, and not the server's.
    let failures = failures.filter(|failure| failure.kind == ErrorKind::ValidationFailure);
    let failures = failures.filter(|failure| !selects_reserved_word(&failure.rule));
    let violations = failures.map(|failure| Violation {
        path: format!(".{}", failure.field_path)
            .trim_end_matches('.')
            .to_owned(),
        message: format!("breaks a rule: {}", failure.message),
    });
    violations.collect()
}

/// The server finds such a field by its plain name, and kube-cel only by its escaped one.
fn selects_reserved_word(rule: &str) -> bool {
    rule.split('.').skip(1).any(|step| {
        let mut words = step
            .trim_start_matches('?')
            .split(|character: char| !character.is_alphanumeric() && character != '_');
        words.next().is_some_and(|word| {
            RESERVED_WORDS
                .split_whitespace()
                .any(|reserved| reserved == word)
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::formats::yaml::flow;

    #[test]
    fn rules_run_on_a_defaulted_object_that_fits_its_schema() {
        for (rule, spec, expected) in [
            ("self.a < 5", "{a: 4}", ""),
            ("self.a < 5", "{a: 5}", ".spec breaks a rule: no"),
            ("self.a < 5", "{}", ".spec breaks a rule: no"),
            ("self.a < 5", "{a: x}", ".spec.a must be of type integer"),
            ("has(self.namespace)", "{namespace: x}", ""),
        ] {
            let root = json!({"type": "object", "properties": {"spec": {
                "type": "object",
                "properties": {"a": {"type": "integer", "default": 9}, "namespace": {"type": "string"}},
                "x-kubernetes-validations": [{"rule": rule, "message": "no"}],
            }}});
            let found = object_violations(Schema::new(&root), &json!({"spec": flow(spec)}));
            let found = found
                .iter()
                .map(|violation| format!("{} {}", violation.path, violation.message));
            assert_eq!(String::from_iter(found), expected, "{spec} by {rule}");
        }
    }
}
