//! Changes a schema.

use serde_json::{Map, Value};

use super::{Keyword, Schema};

/// An owned schema, whose keywords stay as they are until they are named.
#[derive(Clone, Debug)]
pub struct SchemaBuf(Value);

impl SchemaBuf {
    pub fn new() -> Self {
        Self(Map::new().into())
    }

    /// Anything but an object gives the empty schema.
    pub fn from_json(json: Value) -> Self {
        if json.is_object() {
            Self(json)
        } else {
            Self::new()
        }
    }

    pub fn into_json(self) -> Value {
        self.0
    }

    pub fn view(&self) -> Schema<'_> {
        Schema::new(&self.0)
    }

    pub fn is_empty(&self) -> bool {
        self.view().has_only(&[])
    }

    pub fn set(&mut self, keyword: Keyword, value: impl Into<Value>) {
        self.set_spelt(keyword.as_str(), value);
    }

    /// For an extension that is no [`Keyword`].
    pub(super) fn set_spelt(&mut self, keyword: &str, value: impl Into<Value>) {
        self.0[keyword] = value.into();
    }

    pub fn set_if_absent(&mut self, keyword: Keyword, value: impl Into<Value>) {
        if self.view().entry(keyword).is_none() {
            self.set(keyword, value);
        }
    }

    pub fn get_mut(&mut self, keyword: Keyword) -> Option<&mut Value> {
        self.0.get_mut(keyword.as_str())
    }

    pub fn remove(&mut self, keyword: Keyword) -> Option<Value> {
        self.0.as_object_mut()?.remove(keyword.as_str())
    }

    /// Moves those of `keywords` that it has into a schema of their own.
    pub fn split_off(&mut self, keywords: &[Keyword]) -> Self {
        let mut taken = Self::new();
        for &keyword in keywords {
            if let Some(value) = self.remove(keyword) {
                taken.set(keyword, value);
            }
        }
        taken
    }

    /// `keep` gets each keyword as it is spelt, known or not.
    pub fn retain(&mut self, mut keep: impl FnMut(&str, &Value) -> bool) {
        if let Value::Object(keywords) = &mut self.0 {
            keywords.retain(|keyword, value| keep(keyword, value));
        }
    }

    /// Each keyword as it is spelt, known or not, with its value.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.as_object().into_iter().flatten()
    }

    pub fn description_mut(&mut self) -> Option<&mut String> {
        match self.get_mut(Keyword::Description)? {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// Does nothing if there is no such property.
    pub fn edit_property(&mut self, name: &str, change: impl FnOnce(&mut Self)) {
        if let Some(property) = self
            .get_mut(Keyword::Properties)
            .and_then(|properties| properties.get_mut(name))
        {
            edit(property, change);
        }
    }

    pub fn edit_properties(&mut self, mut change: impl FnMut(&str, &mut Self)) {
        let properties = self
            .get_mut(Keyword::Properties)
            .and_then(Value::as_object_mut);
        for (name, property) in properties.into_iter().flatten() {
            edit(property, |schema| change(name, schema));
        }
    }

    /// Does nothing if there is no schema for items.
    pub fn edit_items(&mut self, change: impl FnOnce(&mut Self)) {
        if let Some(items) = self.get_mut(Keyword::Items) {
            edit(items, change);
        }
    }

    /// Visits it and all below it with their paths, parents first.
    pub fn walk_mut(&mut self, mut visit: impl FnMut(&str, &mut Self)) {
        self.walk_from("", &mut visit);
    }

    fn walk_from(&mut self, path: &str, visit: &mut impl FnMut(&str, &mut Self)) {
        visit(path, self);
        if let Some(values) = self.get_mut(Keyword::AdditionalProperties) {
            edit(values, |schema| {
                schema.walk_from(&format!("{path}.*"), visit)
            });
        }
        self.edit_items(|schema| schema.walk_from(&format!("{path}[*]"), visit));
        self.edit_properties(|name, schema| schema.walk_from(&format!("{path}.{name}"), visit));
    }
}

impl From<Schema<'_>> for SchemaBuf {
    fn from(schema: Schema<'_>) -> Self {
        Self::from_json(schema.json().clone())
    }
}

/// Changes the schema in `json` in place, if that is one.
pub fn edit(json: &mut Value, change: impl FnOnce(&mut SchemaBuf)) {
    if json.is_object() {
        let mut schema = SchemaBuf(json.take());
        change(&mut schema);
        *json = schema.0;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_walk_changes_each_schema_and_nothing_else() {
        let mut schema = SchemaBuf::from_json(json!({
            "x-ours": {"items": {}},
            "default": {"properties": {"a": {}}},
            "properties": {"title": {"items": {"x-ours": null}, "additionalProperties": true}, "map": {"additionalProperties": {}}},
        }));
        schema.walk_mut(|path, node| node.set(Keyword::Title, path));
        let expected = json!({
            "title": "",
            "x-ours": {"items": {}},
            "default": {"properties": {"a": {}}},
            "properties": {
                "title": {"title": ".title", "items": {"title": ".title[*]", "x-ours": null}, "additionalProperties": true},
                "map": {"title": ".map", "additionalProperties": {"title": ".map.*"}},
            },
        });
        assert_eq!(schema.into_json(), expected);
    }

    #[test]
    fn an_edit_touches_only_the_keywords_that_it_names() {
        type Change = fn(&mut SchemaBuf);
        let cases: [(Change, Value); 6] = [
            (
                |schema| schema.set(Keyword::Minimum, 2),
                json!({"minimum": 2, "x-ours": 1}),
            ),
            (
                |schema| schema.set_if_absent(Keyword::Minimum, 2),
                json!({"minimum": 1, "x-ours": 1}),
            ),
            (
                |schema| schema.set_if_absent(Keyword::Maximum, 2),
                json!({"minimum": 1, "maximum": 2, "x-ours": 1}),
            ),
            (
                |schema| drop(schema.remove(Keyword::Minimum)),
                json!({"x-ours": 1}),
            ),
            (
                |schema| *schema = schema.split_off(&[Keyword::Minimum, Keyword::Type]),
                json!({"minimum": 1}),
            ),
            (
                |schema| schema.edit_property("none", |schema| schema.set(Keyword::Title, "A")),
                json!({"minimum": 1, "x-ours": 1}),
            ),
        ];
        for (change, expected) in cases {
            let mut json = json!({"minimum": 1, "x-ours": 1});
            edit(&mut json, change);
            assert_eq!(json, expected);
        }
    }
}
