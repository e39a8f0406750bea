use std::{ops::Range, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde_json::Value;

use super::search::{SHORTEST, SecretValues, is_word, places};
use crate::model::kind::Kind;

pub(crate) const MASK: &str = "[redacted]";
/// A long-lived redactor remembers at least this many of its latest values.
const LONG_LIVED_VALUES: usize = 1024;

/// What one reconcile, task or review has learnt. A clone learns apart from the original, unlike a
/// [`RedactorHandle`](super::RedactorHandle).
#[derive(Default)]
pub(crate) struct Redactor(pub(super) Arc<Mutex<Knowledge>>);

#[derive(Clone, Default)]
pub(super) struct Knowledge {
    values: SecretValues,
    /// Whoever can read a message can read these too, and needs them to make sense of it.
    names: Vec<Arc<str>>,
    /// A task may read without end, so it keeps only the values before the current ones, here.
    earlier: Option<SecretValues>,
    has_seen_a_secret: bool,
}

impl Clone for Redactor {
    fn clone(&self) -> Self {
        Self(Arc::new(Mutex::new(self.0.lock().clone())))
    }
}

impl Redactor {
    /// It keeps no names, and only the latest values.
    pub fn long_lived() -> Self {
        let redactor = Self::default();
        redactor.0.lock().earlier = Some(SecretValues::default());
        redactor
    }

    pub fn has_seen_a_secret(&self) -> bool {
        self.0.lock().has_seen_a_secret
    }

    pub fn knows_no_value(&self) -> bool {
        self.0.lock().values.count() == 0
    }

    /// Remembers the values of `object` if it is a Secret.
    pub fn learn(&mut self, kind: &Kind, object: impl FnOnce() -> Value) {
        if kind.is("", "Secret") {
            self.learn_secret(&object());
        }
    }

    pub fn learn_secret(&mut self, secret: &Value) {
        self.0.lock().has_seen_a_secret = true;
        let texts_of = |field: &str| {
            let entries = secret[field].as_object().into_iter().flatten();
            entries.filter_map(|(_, value)| value.as_str())
        };
        for encoded in texts_of("data") {
            self.learn_value(&BASE64_STANDARD.decode(encoded).unwrap_or_default());
        }
        for text in texts_of("stringData") {
            self.learn_value(text.as_bytes());
        }
    }

    pub fn learn_from(&mut self, other: &Self) {
        let (values, has_seen_a_secret) = {
            let theirs = other.0.lock();
            (theirs.values.clone(), theirs.has_seen_a_secret)
        };
        let mut known = self.0.lock();
        known.values.extend(values);
        known.has_seen_a_secret |= has_seen_a_secret;
    }

    /// The same, with its names.
    pub fn learn_all_from(&mut self, other: &Self) {
        self.learn_from(other);
        let names = other.0.lock().names.clone();
        let mut known = self.0.lock();
        known.names.extend(names);
        known.names.sort();
        known.names.dedup();
    }

    pub fn learn_value(&mut self, bytes: &[u8]) {
        let known = &mut *self.0.lock();
        if let Some(earlier) = &mut known.earlier
            && known.values.count() >= LONG_LIVED_VALUES
        {
            *earlier = std::mem::take(&mut known.values);
        }
        known.values.insert(bytes);
    }

    /// For a text that has a secret somewhere in it, but whose other lines are public.
    pub fn learn_only_whole(&mut self, text: &str) {
        self.0.lock().values.insert_without_parts(text);
    }

    /// A value that is part of this object's name is not blanked where the name is written.
    pub fn learn_name(&mut self, name: &Arc<str>) {
        let mut known = self.0.lock();
        if name.len() >= SHORTEST && known.earlier.is_none() {
            known.names.push(name.clone());
        }
    }

    /// The same for a name that no object may have, and so might come out of a Secret.
    pub fn learn_unless_secret(&mut self, name: &Arc<str>) {
        let is_secret = self.0.lock().values.has_part(name);
        if !is_secret {
            self.learn_name(name);
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.redact_with(text, MASK)
    }

    pub fn redact_with(&self, text: &str, mask: &str) -> String {
        let secrets = self.0.lock().secrets_in(text);
        let mut redacted = String::new();
        let mut copied = 0;
        for place in secrets {
            if place.start >= copied {
                redacted.extend([&text[copied..place.start], mask]);
            }
            copied = copied.max(place.end);
        }
        redacted + &text[copied..]
    }

    /// A reason must stay one word.
    pub fn redact_reason(&self, reason: &str) -> String {
        self.redact_with(reason, "Redacted")
    }

    /// Redacts the conditions of a status, and its other messages. What `stored` already says is somebody
    /// else's, and stays.
    pub fn redact_new_messages(&self, status: &mut Value, stored: &Value) {
        if self.knows_no_value() {
            return;
        }
        let mut said = Vec::new();
        each_message(&mut stored.clone(), &mut |_, text| said.push(text.clone()));
        each_message(status, &mut |field, text| {
            *text = match field {
                _ if said.contains(text) => return,
                "reason" => self.redact_reason(text),
                _ => self.redact(text),
            }
        });
    }
}

impl Knowledge {
    /// The places are sorted by where they start, and may overlap.
    fn secrets_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut secrets = self.values.find_in(text);
        secrets.extend(self.earlier.iter().flat_map(|values| values.find_in(text)));
        if secrets.is_empty() {
            return secrets;
        }
        let names = self.names.iter().flat_map(|name| places(text, name));
        let names = Vec::from_iter(names.filter(|place| is_word(text, place)));
        secrets.retain(|secret| {
            let covers = |name: &Range<usize>| name.start <= secret.start && secret.end <= name.end;
            !names.iter().any(covers)
        });
        secrets.sort_by_key(|place| place.start);
        secrets
    }
}

/// Visits the fields of a status that are prose. The others are data, which a mask would destroy: the next
/// reconcile may read a user name or an id back from there.
fn each_message(value: &mut Value, visit: &mut dyn FnMut(&str, &mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_message(item, visit)),
        Value::Object(fields) => {
            for (name, field) in fields {
                if !is_prose(name) {
                    each_message(field, visit);
                    continue;
                }
                let items = match field {
                    Value::Array(items) => items,
                    single => std::slice::from_mut(single),
                };
                for item in items {
                    match item {
                        Value::String(text) => visit(name, text),
                        other => each_message(other, visit),
                    }
                }
            }
        }
        _ => {}
    }
}

fn is_prose(field: &str) -> bool {
    let field = field.trim_end_matches('s').to_ascii_lowercase();
    let endings = ["message", "error", "reason", "warning"];
    endings.iter().any(|ending| field.ends_with(ending))
}
