//! Keeps the values of Secrets out of a preview, also where a reconciler has copied them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{model::kind::Kind, telemetry::redact::Redactor};

pub(super) struct Mask<'a> {
    pub redactor: &'a Redactor,
    /// What stands in for a value.
    pub word: &'static str,
}

impl Mask<'_> {
    /// What names the object stays.
    pub fn object(&self, kind: &Kind, object: &mut Value) {
        let is_secret = kind.is("", "Secret");
        for (name, field) in object.as_object_mut().into_iter().flatten() {
            match name.as_str() {
                "apiVersion" | "kind" => {}
                "data" | "stringData" if is_secret => self.blank(field),
                "type" if is_secret => {}
                "metadata" => {
                    let fields = field.as_object_mut().into_iter().flatten();
                    fields
                        .filter(|(name, _)| *name == "labels" || *name == "annotations")
                        .for_each(|(_, map)| self.copies_in(map));
                }
                "binaryData" => {
                    let values = field
                        .as_object_mut()
                        .into_iter()
                        .flat_map(|fields| fields.values_mut());
                    values.for_each(|encoded| self.copies_in_encoded(encoded));
                }
                _ => self.copies_in(field),
            }
        }
    }

    /// The value at `path` of such an object.
    pub fn field(&self, kind: &Kind, path: &str, value: &mut Value) {
        match path.split(['.', '[']).next() {
            Some("data" | "stringData") if kind.is("", "Secret") => self.blank(value),
            Some("binaryData") => self.copies_in_encoded(value),
            _ => self.copies_in(value),
        }
    }

    pub fn hides_part_of(&self, value: &Value) -> bool {
        let mut masked = value.clone();
        self.copies_in(&mut masked);
        masked != *value
    }

    fn blank(&self, value: &mut Value) {
        each_text(value, &mut |text| self.word.clone_into(text));
    }

    fn copies_in(&self, value: &mut Value) {
        each_text(value, &mut |text| {
            *text = self.redactor.redact_with(text, self.word)
        });
    }

    fn copies_in_encoded(&self, value: &mut Value) {
        each_text(value, &mut |text| {
            let bytes = BASE64_STANDARD.decode(&*text).unwrap_or_default();
            if self.hides_part_of(&String::from_utf8_lossy(&bytes).into()) {
                *text = BASE64_STANDARD.encode(self.word);
            }
        });
    }
}

pub(super) fn each_text(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, visit)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| each_text(field, visit)),
        _ => {}
    }
}
