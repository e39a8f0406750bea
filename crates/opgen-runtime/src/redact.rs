//! Keeps the values of Secrets out of conditions, Events and the runtime's log lines.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::kind::Kind;

pub(crate) const MASK: &str = "[redacted]";
/// Blanking anything shorter, such as `1` or `no`, would garble messages and hide nothing.
const SHORTEST: usize = 4;
const LONG_LIVED_SPELLINGS: usize = 4096;

#[derive(Clone, Default)]
pub(crate) struct Redactor {
    spellings: BTreeSet<String>,
    /// Whoever can read a message can read these too, and needs them to make sense of it.
    names: Vec<Arc<str>>,
    /// For a task, which may read without end: the spellings before the current ones.
    earlier: Option<BTreeSet<String>>,
    /// Even one whose values are all too short.
    pub has_seen_a_secret: bool,
}

impl Redactor {
    /// It keeps no names, and only the latest values.
    pub fn long_lived() -> Self {
        Self {
            earlier: Some(BTreeSet::new()),
            ..Self::default()
        }
    }

    /// Remembers the values of `object` if it is a Secret, in each form that a message may hold.
    pub fn learn(&mut self, kind: &Kind, object: impl FnOnce() -> Value) {
        if !kind.is("", "Secret") {
            return;
        }
        self.has_seen_a_secret = true;
        let secret = object();
        let data = secret["data"].as_object().into_iter().flatten();
        for encoded in data.filter_map(|(_, value)| value.as_str()) {
            let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
            self.learn_value(&bytes);
        }
    }

    pub fn learn_from(&mut self, other: &Self) {
        self.spellings.extend(other.spellings.iter().cloned());
        self.has_seen_a_secret |= other.has_seen_a_secret;
    }

    /// The same, with its names.
    pub fn learn_all_from(&mut self, other: &Self) {
        self.learn_from(other);
        self.names.extend(other.names.iter().cloned());
        self.names.sort();
        self.names.dedup();
    }

    pub fn learn_value(&mut self, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim();
        if let Some(earlier) = &mut self.earlier
            && self.spellings.len() >= LONG_LIVED_SPELLINGS
        {
            *earlier = std::mem::take(&mut self.spellings);
        }
        if text.len() >= SHORTEST {
            let debugged = format!("{text:?}");
            self.spellings.extend([
                BASE64_STANDARD.encode(bytes),
                text.to_owned(),
                debugged[1..debugged.len() - 1].to_owned(),
                format!("{bytes:?}"),
            ]);
        }
    }

    /// A value that is part of this object's name is not blanked where the name is written.
    pub fn learn_name(&mut self, name: &Arc<str>) {
        if name.len() >= SHORTEST && self.earlier.is_none() {
            self.names.push(name.clone());
        }
    }

    /// The same for a name that no object may have, and so might come out of a Secret.
    pub fn learn_unless_secret(&mut self, name: &Arc<str>) {
        if !self.spellings.contains(&**name) {
            self.learn_name(name);
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.redact_with(text, MASK)
    }

    pub fn redact_with(&self, text: &str, mask: &str) -> String {
        let mut secret: Vec<_> = self
            .spellings
            .iter()
            .chain(self.earlier.iter().flatten())
            .flat_map(|it| places(text, it))
            .collect();
        if secret.is_empty() {
            return text.to_owned();
        }
        let is_word = |place: &Range<usize>| {
            !text[..place.start].ends_with(char::is_alphanumeric)
                && !text[place.end..].starts_with(char::is_alphanumeric)
        };
        let names = self.names.iter().flat_map(|name| places(text, name));
        let names = Vec::from_iter(names.filter(is_word));
        secret.retain(|it| {
            !names
                .iter()
                .any(|name| name.start <= it.start && it.end <= name.end)
        });
        secret.sort_by_key(|place| place.start);

        let (mut redacted, mut copied) = (String::new(), 0);
        for place in secret {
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

    pub fn redact_conditions(&self, status: &mut Value) {
        let conditions = status.get_mut("conditions").and_then(Value::as_array_mut);
        for condition in conditions.into_iter().flatten() {
            if let Some(Value::String(message)) = condition.get_mut("message") {
                *message = self.redact(message);
            }
            if let Some(Value::String(reason)) = condition.get_mut("reason") {
                *reason = self.redact_reason(reason);
            }
        }
    }
}

fn places<'a>(text: &'a str, part: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    text.match_indices(part)
        .map(|(start, _)| start..start + part.len())
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{ConfigMap, Secret};
    use serde_json::json;

    use super::*;

    fn holding(values: &[&str]) -> Value {
        let entries = values.iter().map(|it| (*it, BASE64_STANDARD.encode(it)));
        json!({"data": entries.collect::<Value>()})
    }

    #[test]
    fn every_spelling_of_a_value_is_blanked() {
        let cases: [(&[&str], &str, &str); 9] = [
            (
                &["hunter2"],
                "a hunter2 b hunter2",
                "a [redacted] b [redacted]",
            ),
            (&["hunter2"], "sent aHVudGVyMg==", "sent [redacted]"),
            (&["hunter2\n"], "as hunter2.", "as [redacted]."),
            (&["a\"b\\c"], r#"got "a\"b\\c""#, r#"got "[redacted]""#),
            (&["abcd"], "bytes [97, 98, 99, 100]", "bytes [redacted]"),
            (
                &["pass", "password1"],
                "password1 pass",
                "[redacted] [redacted]",
            ),
            (&["pässwörd"], "é pässwörd é", "é [redacted] é"),
            (&["abc", ""], "abc is too short", "abc is too short"),
            (&[], "nothing is known", "nothing is known"),
        ];
        for (values, text, expected) in cases {
            let mut redactor = Redactor::default();
            redactor.learn(&Kind::of::<Secret>(), || holding(values));
            assert_eq!(redactor.redact(text), expected);
        }
    }

    #[test]
    fn a_value_stays_only_where_it_is_part_of_an_objects_name() {
        let mut redactor = Redactor::default();
        redactor.learn(&Kind::of::<Secret>(), || {
            holding(&["shop", "shop-db-x9f", "hunter2"])
        });
        redactor.learn_name(&"shop-db".into());
        redactor.learn_unless_secret(&"hunter2".into());
        redactor.learn_unless_secret(&"shop-tls".into());
        for (text, expected) in [
            (
                "Pod shop-db-0 of home/shop-db: user shop",
                "Pod shop-db-0 of home/shop-db: user [redacted]",
            ),
            ("shop-dbx, shop-db-x9f", "[redacted]-dbx, [redacted]"),
            ("no hunter2, no shop-tls", "no [redacted], no shop-tls"),
        ] {
            assert_eq!(redactor.redact(text), expected);
        }
    }

    #[test]
    fn a_condition_keeps_its_form() {
        let mut redactor = Redactor::default();
        redactor.learn(&Kind::of::<Secret>(), || holding(&["hunter2"]));
        let mut status =
            json!({"conditions": [{"reason": "Nothunter2", "message": "not hunter2"}, 1]});
        redactor.redact_conditions(&mut status);
        assert_eq!(
            status,
            json!({"conditions": [{"reason": "NotRedacted", "message": "not [redacted]"}, 1]})
        );
    }

    #[test]
    fn other_kinds_are_not_even_parsed() {
        let mut redactor = Redactor::default();
        redactor.learn(&Kind::of::<ConfigMap>(), || panic!("it was parsed"));
        assert_eq!(redactor.redact("hunter2"), "hunter2");
    }

    #[test]
    fn a_task_forgets_only_values_that_it_read_long_ago() {
        let mut redactor = Redactor::long_lived();
        for number in 0..10_000 {
            redactor.learn_value(format!("token-{number}-").as_bytes());
        }
        let redacted = redactor.redact("token-0- token-9000- token-9999-");
        assert_eq!(redacted, "token-0- [redacted] [redacted]");
    }
}
