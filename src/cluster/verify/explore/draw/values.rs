//! The values that are worth trying in one field.

use opgen_control_plane::Kubelet;
use serde_json::{Map, Value, json};

use super::texts;
use crate::{
    crd::schema::{Keyword, Schema, violations},
    formats::json::list,
};

/// A number that is further than this above the sample's is tried only if it counts nothing.
pub const COUNT_STEP: i64 = 10;
/// The length to try for a text with no bound. It is more than any name or label can have.
const LONG: u64 = 300;
const LONGEST_TEXT: u64 = 4096;
const LONGEST_LIST: u64 = 12;
/// This text is valid in no name, and its second character has two bytes.
const ODD: &str = "Aé_b c";
const IMAGE_WORDS: [&str; 4] = ["image", "repository", "tag", "version"];

/// What the author has given for the field at a path.
pub type Given<'a> = &'a dyn Fn(&str) -> Option<&'a Vec<Value>>;

#[derive(Clone)]
pub struct SchemaNode<'a> {
    /// The path in the schema, as in `.spec.ports[*].name`.
    pub path: String,
    pub schema: Schema<'a>,
    pub given: Given<'a>,
    /// Whether this is a port beside a host. It is never changed, or the operator would connect to whatever
    /// listens on the other port.
    pub is_port_of_address: bool,
}

/// An edit of one field. At either end, `None` means that the field is absent.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldEdit {
    pub from: Option<Value>,
    pub to: Option<Value>,
}

impl FieldEdit {
    fn setting(from: Option<&Value>, to: Value) -> Self {
        Self {
            from: from.cloned(),
            to: Some(to),
        }
    }
}

impl<'a> SchemaNode<'a> {
    /// The last field of its path, which for a list's item is the list.
    pub fn name(&self) -> &str {
        let path = self.path.trim_end_matches(['[', '*', ']', '.']);
        path.rsplit('.').next().unwrap_or(path)
    }

    /// Returns the node of one property. `value` is the object that holds the property.
    pub fn property(&self, name: &str, value: &Value) -> Self {
        let mut others = self.schema.properties();
        let is_port_of_address = texts::last_word(name) == "port"
            && others.any(|(name, schema)| texts::is_address(name, schema, value[name].as_str()));
        Self {
            is_port_of_address,
            ..self.below(&format!(".{name}"), self.schema.property(name))
        }
    }

    pub fn item(&self) -> Self {
        self.below("[*]", self.schema.items())
    }

    pub fn map_value(&self) -> Self {
        self.below(".*", self.schema.map_values())
    }

    fn below(&self, step: &str, schema: Schema<'a>) -> Self {
        Self {
            path: format!("{}{step}", self.path),
            schema,
            given: self.given,
            is_port_of_address: false,
        }
    }

    pub fn given(&self) -> Option<&'a Vec<Value>> {
        (self.given)(&self.path)
    }

    pub fn names_address(&self, current: Option<&Value>) -> bool {
        let text = current.and_then(Value::as_str);
        self.given().is_none()
            && (self.is_port_of_address || texts::is_address(self.name(), self.schema, text))
    }

    fn fits(&self, value: &Value) -> bool {
        violations(self.schema, value, false).is_empty()
    }

    /// Returns a value that a user might write, with only the fields that it needs.
    pub fn likely(&self) -> Value {
        let given = self.given().and_then(|values| values.first());
        match (given.or(self.schema.default()), self.schema.type_()) {
            (Some(value), _) => value.clone(),
            (None, "object") if self.schema.map_values().exists() => {
                self.grown(&json!({}), self.bound(Keyword::MinProperties).unwrap_or(0))
            }
            (None, "object") => {
                let needed = self.schema.required();
                let value = |name: &str| self.property(name, &Value::Null).likely();
                Value::Object(needed.map(|name| (name.to_owned(), value(name))).collect())
            }
            (None, "array") => self.grown(&json!([]), self.bound(Keyword::MinItems).unwrap_or(0)),
            _ => self.others(None).into_iter().next().unwrap_or_default(),
        }
    }

    /// Ordinary scalars that fit, and differ from `current`.
    fn others(&self, current: Option<&Value>) -> Vec<Value> {
        let schema = self.schema;
        let text = current.and_then(Value::as_str);
        let mut values = match (
            self.given().map(Vec::as_slice).or(schema.enum_values()),
            schema.type_(),
        ) {
            (Some(values), _) => values.to_vec(),
            _ if self.is_port_of_address && current.is_some() => Vec::new(),
            (None, "string") if self.names_address(current) => {
                texts::NOWHERE.map(Value::from).into()
            }
            (None, "boolean") => vec![true.into(), false.into()],
            (None, type_) if type_ == "string" || text.is_some() => self.texts(text),
            (None, "integer" | "number") => self.numbers_near(current),
            // An integer or string with a pattern is a quantity.
            _ if schema.is_int_or_string() && schema.pattern().is_some() => self.texts(None),
            _ if schema.is_int_or_string() => {
                [self.numbers_near(current), self.texts(None)].concat()
            }
            _ => Vec::new(),
        };
        values.retain(|value| !value.is_null() && Some(value) != current && self.fits(value));
        values
    }

    fn texts(&self, current: Option<&str>) -> Vec<Value> {
        let mut texts = texts::likely(self.name(), self.schema, current);
        texts.extend(
            self.bound(Keyword::MinLength)
                .map(|length| self.text_of(length.min(LONGEST_TEXT))),
        );
        texts.into_iter().map(Value::from).collect()
    }

    fn text_of(&self, length: u64) -> String {
        let plain = "a".repeat(length as usize);
        let pattern = self.schema.pattern().filter(|_| !self.fits(&json!(plain)));
        pattern
            .and_then(|pattern| texts::matching(pattern, length as usize))
            .unwrap_or(plain)
    }

    fn numbers_near(&self, current: Option<&Value>) -> Vec<Value> {
        let usual = match &*texts::last_word(self.name()) {
            "port" => 8080,
            _ => 1,
        };
        let start = current.and_then(Value::as_f64).map(|number| number as i64);
        let least = self
            .schema
            .get(Keyword::Minimum)
            .as_f64()
            .map(|number| number as i64);
        let step = self.bound(Keyword::MultipleOf).unwrap_or(1) as i64;
        let near =
            |number: i64| [1, 2, -1].map(|times| number.saturating_add(step.saturating_mul(times)));
        let numbers = start.into_iter().flat_map(near).chain([usual, usual + 1]);
        let numbers = numbers.chain(least).chain(least.into_iter().flat_map(near));
        numbers.map(Value::from).collect()
    }

    fn bound(&self, keyword: Keyword) -> Option<u64> {
        self.schema.get(keyword).as_u64()
    }

    /// A list or a map with up to `count` entries, each unlike the others.
    pub fn grown(&self, value: &Value, count: u64) -> Value {
        let count = count.min(LONGEST_LIST) as usize;
        let Value::Object(entries) = value else {
            let mut items = list(value).to_vec();
            let item = self.item();
            while items.len() < count {
                items.push(item.unlike(&items));
            }
            return items.into();
        };
        let mut entries = entries.clone();
        for index in 0..count.saturating_sub(entries.len()) {
            let value = self
                .map_value()
                .unlike(&Vec::from_iter(entries.values().cloned()));
            entries.insert(format!("key{}", entries.len() + index), value);
        }
        entries.into()
    }

    /// Returns a value that is not among `values`. It is made from the last, so that it makes as much sense.
    fn unlike(&self, values: &[Value]) -> Value {
        let Some(last) = values.last() else {
            return self.likely();
        };
        let Value::Object(fields) = last else {
            let mut others = self.others(Some(last)).into_iter();
            return others
                .find(|value| !values.contains(value))
                .unwrap_or(last.clone());
        };
        let fields = fields.iter().map(|(name, value)| {
            let node = self.property(name, last);
            let tells_apart = (value.is_string() || value.is_number())
                && node.schema.enum_values().is_none()
                && value != "";
            let taken = Vec::from_iter(values.iter().map(|other| other[name].clone()));
            let value = if tells_apart {
                node.unlike(&taken)
            } else {
                value.clone()
            };
            (name.clone(), value)
        });
        Value::Object(fields.collect())
    }

    /// Returns the edits to try, the ordinary ones first. `seen` are the field's values in other samples.
    pub fn changes(
        &self,
        current: Option<&Value>,
        seen: &[Value],
        can_be_absent: bool,
    ) -> Vec<FieldEdit> {
        let effective = current.or(self.schema.default());
        let from_here = |to: Value| FieldEdit::setting(current, to);
        let absent = (can_be_absent && current.is_some()).then(|| FieldEdit {
            from: current.cloned(),
            to: None,
        });
        let mut changes = Vec::from_iter(match self.given() {
            Some(given) => Vec::from_iter(given.iter().cloned().map(from_here)),
            None if self.is_port_of_address => Vec::new(),
            None if self.names_address(effective) => {
                Vec::from_iter(self.others(effective).into_iter().take(1).map(from_here))
            }
            None => {
                let mut changes = match self.schema.type_() {
                    "array" | "object" => self.of_container(current),
                    _ => Vec::from_iter(self.scalars(effective).into_iter().map(from_here)),
                };
                changes.extend(seen.iter().cloned().map(from_here));
                changes
            }
        });
        if self.given().is_none() && !self.is_port_of_address {
            changes.splice(changes.len().min(1)..changes.len().min(1), absent);
        }
        let mut distinct = Vec::new();
        for change in changes {
            let fits = [&change.from, &change.to]
                .into_iter()
                .flatten()
                .all(|value| self.fits(value));
            let differs = change.to.as_ref() != change.from.as_ref().or(self.schema.default());
            if fits && differs && !distinct.contains(&change) {
                distinct.push(change);
            }
        }
        distinct
    }

    fn scalars(&self, current: Option<&Value>) -> Vec<Value> {
        let schema = self.schema;
        let mut values = self.others(current);
        if schema.enum_values().is_some() {
            return values;
        }
        values.truncate(1);
        let is_number = ["integer", "number"].contains(&schema.type_());
        if is_number || schema.is_int_or_string() && !current.is_some_and(Value::is_string) {
            values.extend(self.extreme_numbers(current));
        }
        if !is_number && schema.type_() != "boolean" {
            let is_image = IMAGE_WORDS.contains(&&*texts::last_word(self.name()));
            values.extend(is_image.then(|| Kubelet::MISSING_IMAGE.into()));
            let longest = self
                .bound(Keyword::MaxLength)
                .unwrap_or(LONG)
                .min(LONGEST_TEXT);
            match schema
                .pattern()
                .filter(|_| self.fits(&json!("1Ki")) && !self.fits(&json!("a")))
            {
                // A pattern that takes `1Ki` and not `a` is that of a quantity.
                Some(_) => values.extend(["0", "-1"].map(Value::from)),
                None => values.extend(["", &self.text_of(longest), ODD].map(Value::from)),
            }
        }
        values
    }

    fn extreme_numbers(&self, current: Option<&Value>) -> Vec<Value> {
        let bound = |keyword| {
            self.schema
                .get(keyword)
                .as_f64()
                .map(|number| number as i64)
        };
        let inside = |bound: i64, step: i64| {
            if self.fits(&bound.into()) {
                bound
            } else {
                bound.saturating_add(step)
            }
        };
        let of_type = match self.schema.format() {
            "int64" | "uint64" | "uint" => i64::MAX,
            _ => i32::MAX.into(),
        };
        let least = bound(Keyword::Minimum).map_or(-1, |minimum| inside(minimum, 1));
        let most = bound(Keyword::Maximum).map_or(of_type, |maximum| inside(maximum, -1));
        let start = current.and_then(Value::as_f64).unwrap_or(1.0) as i64;
        let numbers = [
            0,
            least,
            most,
            start.saturating_sub(1),
            start.saturating_add(COUNT_STEP),
        ];
        let fraction = (self.schema.type_() == "number").then(|| json!(0.5));
        numbers
            .into_iter()
            .map(Value::from)
            .chain(fraction)
            .collect()
    }

    fn of_container(&self, current: Option<&Value>) -> Vec<FieldEdit> {
        let from_here = |to: Value| FieldEdit::setting(current, to);
        let is_list = self.schema.type_() == "array";
        let empty = if is_list { json!([]) } else { json!({}) };
        if !is_list && !self.schema.map_values().exists() {
            return vec![from_here(current.map_or_else(|| self.likely(), |_| empty))];
        }
        let start = current.or(self.schema.default()).unwrap_or(&empty);
        let length = start.as_object().map_or(list(start).len(), Map::len) as u64;
        let most = self
            .bound(Keyword::MaxItems)
            .or(self.bound(Keyword::MaxProperties));
        let several = self.grown(start, most.unwrap_or(3).min(3));
        let from_several = |to: Value| FieldEdit::setting(Some(&several), to);
        let mut changes = vec![from_here(self.grown(start, length + 1))];
        match &several {
            Value::Array(items) => {
                let rest = Vec::from_iter(items.iter().skip(1).cloned());
                changes.push(from_several(rest.into()));
                changes.push(from_here(empty.clone()));
                changes.push(from_several(items.iter().rev().cloned().collect()));
                let repeated = items.iter().take(1).chain(items.iter().take(1));
                changes.push(from_here(repeated.cloned().collect()));
            }
            entries => {
                let entries = entries.as_object().into_iter().flatten();
                changes.push(from_several(
                    Map::from_iter(
                        entries
                            .skip(1)
                            .map(|(key, entry)| (key.clone(), entry.clone())),
                    )
                    .into(),
                ));
                changes.push(from_here(empty.clone()));
                let keys = ["a".repeat(LONG as usize), ODD.to_owned()];
                changes.extend(keys.map(|key| from_here(json!({key: self.map_value().likely()}))));
            }
        }
        changes.push(from_here(self.grown(start, most.unwrap_or(length + 3))));
        changes
    }
}
