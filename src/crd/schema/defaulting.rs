//! Fills in a value as the API server does before it validates.

use serde_json::Value;

use super::Schema;

/// `value` as it is validated: without the nulls that the server drops, and with defaults.
pub fn defaulted(schema: Schema, value: Value) -> Value {
    opgen_common::defaulting::defaulted(schema.json(), value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::flow;

    #[test]
    fn values_are_defaulted_as_the_server_does() {
        for (schema, given, expected) in [
            ("{properties: {a: {default: 1}}}", "{}", "{a: 1}"),
            ("{properties: {a: {default: 1}}}", "{a: 0}", "{a: 0}"),
            ("{properties: {a: {default: 1}}}", "{a: null}", "{a: 1}"),
            (
                "{properties: {a: {default: 1, nullable: true}}}",
                "{a: null}",
                "{a: null}",
            ),
            ("{properties: {a: {default: null}}}", "{}", "{}"),
            (
                "{properties: {a: {}}}",
                "{a: null, unknown: null}",
                "{unknown: null}",
            ),
            (
                "{properties: {a: {properties: {b: {default: 1}}}}}",
                "{}",
                "{}",
            ),
            (
                "{properties: {a: {default: {}, properties: {b: {default: 1}}}}}",
                "{}",
                "{a: {b: 1}}",
            ),
            (
                "{items: {properties: {a: {default: 1}}}}",
                "[{}, {a: 2}]",
                "[{a: 1}, {a: 2}]",
            ),
            (
                "{additionalProperties: {properties: {a: {default: 1}}}}",
                "{k: {}, gone: null}",
                "{k: {a: 1}}",
            ),
        ] {
            assert_eq!(
                defaulted(Schema::new(&flow(schema)), flow(given)),
                flow(expected),
                "{given} by {schema}"
            );
        }
    }
}
