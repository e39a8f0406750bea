//! Reads a schema.

use serde_json::Value;

use super::Keyword;
use crate::formats::json::{list, text};

/// One node of a schema. Where there is none, as for an unknown field, the view is of a schema
/// that does not [exist](Self::exists) and says nothing, so that lookups can be chained.
#[derive(Clone, Copy, Debug)]
pub struct Schema<'a>(&'a Value);

/// One entry of `x-kubernetes-validations`.
pub struct CelRule<'a> {
    pub rule: Option<&'a str>,
    pub message_expression: Option<&'a str>,
    pub optional_old_self: bool,
}

impl<'a> Schema<'a> {
    pub fn new(json: &'a Value) -> Self {
        Self(json)
    }

    pub fn json(self) -> &'a Value {
        self.0
    }

    pub fn exists(self) -> bool {
        self.0.is_object()
    }

    /// Whether both are the same node, and not merely equal.
    pub fn is_same_node(self, other: Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }

    /// Null if the keyword is absent.
    pub fn get(self, keyword: Keyword) -> &'a Value {
        &self.0[keyword.as_str()]
    }

    /// Unlike [`Self::get`], this tells an absent keyword from one that is null.
    pub fn entry(self, keyword: Keyword) -> Option<&'a Value> {
        self.0.get(keyword.as_str())
    }

    /// Whether the keyword has a value other than null.
    pub fn has(self, keyword: Keyword) -> bool {
        !self.get(keyword).is_null()
    }

    /// Whether it has no keyword, known or not, besides these.
    pub fn has_only(self, keywords: &[Keyword]) -> bool {
        let mut own = self
            .0
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys());
        own.all(|name| Keyword::parse(name).is_some_and(|keyword| keywords.contains(&keyword)))
    }

    /// The JSON type; empty if it names none.
    pub fn type_(self) -> &'a str {
        text(self.get(Keyword::Type))
    }

    /// What the server takes it to hold, for messages.
    pub fn type_in_words(self) -> &'a str {
        match self.get(Keyword::Type).as_str() {
            _ if self.is_int_or_string() => "integer or string",
            Some(name) => name,
            None => "any",
        }
    }

    pub fn format(self) -> &'a str {
        text(self.get(Keyword::Format))
    }

    pub fn description(self) -> &'a str {
        text(self.get(Keyword::Description))
    }

    pub fn pattern(self) -> Option<&'a str> {
        self.get(Keyword::Pattern).as_str()
    }

    /// To the server, a default of null is none.
    pub fn default(self) -> Option<&'a Value> {
        self.entry(Keyword::Default)
            .filter(|default| !default.is_null())
    }

    pub fn enum_values(self) -> Option<&'a [Value]> {
        self.get(Keyword::Enum).as_array().map(Vec::as_slice)
    }

    pub fn is_nullable(self) -> bool {
        self.get(Keyword::Nullable) == true
    }

    pub fn is_int_or_string(self) -> bool {
        self.get(Keyword::IntOrString) == true
    }

    pub fn is_embedded_resource(self) -> bool {
        self.get(Keyword::EmbeddedResource) == true
    }

    pub fn preserves_unknown_fields(self) -> bool {
        self.get(Keyword::PreserveUnknownFields) == true
    }

    /// Whether fields that it does not describe are kept, by either keyword.
    pub fn allows_any_field(self) -> bool {
        self.preserves_unknown_fields() || self.get(Keyword::AdditionalProperties) == true
    }

    pub fn property(self, name: &str) -> Self {
        Self(&self.get(Keyword::Properties)[name])
    }

    pub fn properties(self) -> impl Iterator<Item = (&'a str, Self)> {
        let properties = self
            .get(Keyword::Properties)
            .as_object()
            .into_iter()
            .flatten();
        properties.map(|(name, property)| (name.as_str(), Self(property)))
    }

    /// What applies to an object's field `name`: its property, or else `additionalProperties`.
    pub fn field(self, name: &str) -> Option<Self> {
        let property = self.get(Keyword::Properties).get(name);
        property
            .or(self.entry(Keyword::AdditionalProperties))
            .map(Self)
    }

    pub fn required(self) -> impl Iterator<Item = &'a str> {
        list(self.get(Keyword::Required)).iter().map(text)
    }

    pub fn requires(self, name: &str) -> bool {
        list(self.get(Keyword::Required))
            .iter()
            .any(|required| required == name)
    }

    pub fn items(self) -> Self {
        Self(self.get(Keyword::Items))
    }

    pub fn map_values(self) -> Self {
        Self(self.get(Keyword::AdditionalProperties))
    }

    /// Empty if it names none.
    pub fn list_type(self) -> &'a str {
        text(self.get(Keyword::ListType))
    }

    pub fn list_keys(self) -> impl Iterator<Item = &'a str> {
        list(self.get(Keyword::ListMapKeys)).iter().map(text)
    }

    /// Empty if it names none.
    pub fn map_type(self) -> &'a str {
        text(self.get(Keyword::MapType))
    }

    pub fn rules(self) -> impl Iterator<Item = CelRule<'a>> {
        list(self.get(Keyword::Validations))
            .iter()
            .map(|rule| CelRule {
                rule: rule["rule"].as_str(),
                message_expression: rule["messageExpression"].as_str(),
                optional_old_self: rule["optionalOldSelf"] == true,
            })
    }

    /// The schemas in `allOf`, `anyOf`, `oneOf` and `not`.
    pub fn alternatives(self) -> impl Iterator<Item = Self> {
        let lists = [Keyword::AllOf, Keyword::AnyOf, Keyword::OneOf].into_iter();
        let listed = lists.flat_map(move |keyword| list(self.get(keyword)));
        listed.chain(self.entry(Keyword::Not)).map(Self)
    }

    /// The schemas directly below it, each with the end of its path.
    pub fn children(self) -> impl Iterator<Item = (String, Self)> {
        let elements = [("[*]", self.items()), (".*", self.map_values())];
        let elements = elements.map(|(step, element)| (step.to_owned(), element));
        let fields = self
            .properties()
            .map(|(name, property)| (format!(".{name}"), property));
        fields.chain(elements).filter(|(_, child)| child.exists())
    }

    /// Visits it and all below it with their paths, parents first. `visit` returns whether to go
    /// deeper.
    pub fn walk(self, mut visit: impl FnMut(&str, Self) -> bool) {
        self.walk_from("", &mut visit);
    }

    fn walk_from(self, path: &str, visit: &mut impl FnMut(&str, Self) -> bool) {
        if visit(path, self) {
            for (step, child) in self.children() {
                child.walk_from(&format!("{path}{step}"), visit);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn example() -> Value {
        json!({"type": "object", "required": ["ports"], "properties": {
            "labels": {"type": "object", "additionalProperties": {"type": "string"}},
            "open": {"type": "object", "additionalProperties": true, "default": null},
            "ports": {
                "type": "array",
                "x-kubernetes-list-type": "map",
                "x-kubernetes-list-map-keys": ["port"],
                "x-kubernetes-validations": [{"rule": "a", "messageExpression": "b"}],
                "items": {"properties": {"port": {"x-kubernetes-int-or-string": true, "default": 80}}},
            },
        }})
    }

    #[test]
    fn lookups_chain_through_fields_lists_and_maps() {
        let json = example();
        let root = Schema::new(&json);
        let labels = root.property("labels");
        let open = root.property("open");
        let ports = root.property("ports");
        for (schema, exists, type_, default) in [
            (ports, true, "array", None),
            (
                ports.items().property("port"),
                true,
                "integer or string",
                Some(json!(80)),
            ),
            (labels.map_values(), true, "string", None),
            (labels.field("any").unwrap(), true, "string", None),
            (open, true, "object", None),
            (open.map_values(), false, "any", None),
            (
                root.property("none").items().property("none"),
                false,
                "any",
                None,
            ),
        ] {
            let found = (schema.exists(), schema.type_in_words(), schema.default());
            assert_eq!(found, (exists, type_, default.as_ref()), "{schema:?}");
        }
        assert!(root.field("none").is_none());
        assert_eq!(
            ["ports", "labels"].map(|name| root.requires(name)),
            [true, false]
        );
        assert_eq!([open, labels].map(Schema::allows_any_field), [true, false]);
        assert_eq!(
            (ports.list_type(), Vec::from_iter(ports.list_keys())),
            ("map", vec!["port"])
        );
        let rules = ports
            .rules()
            .map(|rule| (rule.rule, rule.message_expression));
        assert_eq!(Vec::from_iter(rules), [(Some("a"), Some("b"))]);
    }

    #[test]
    fn a_walk_goes_parents_first_and_only_as_deep_as_asked() {
        for (stop, expected) in [
            (
                "nowhere",
                " .labels .labels.* .open .ports .ports[*] .ports[*].port",
            ),
            (".ports", " .labels .labels.* .open .ports"),
        ] {
            let mut paths = Vec::new();
            Schema::new(&example()).walk(|path, _| {
                paths.push(path.to_owned());
                path != stop
            });
            assert_eq!(paths.join(" "), expected);
        }
    }

    #[test]
    fn an_unknown_keyword_counts_as_a_keyword() {
        for (json, expected) in [
            (json!({}), true),
            (json!({"type": "string"}), true),
            (json!({"title": "A"}), false),
            (json!({"x-ours": 1}), false),
        ] {
            assert_eq!(
                Schema::new(&json).has_only(&[Keyword::Type]),
                expected,
                "{json}"
            );
        }
    }
}
