//! Keeps the values of Secrets out of conditions, Events and the runtime's log lines.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::kind::Kind;

/// Blanking anything shorter, such as `1` or `no`, would garble messages and hide nothing.
const SHORTEST: usize = 4;

#[derive(Default)]
pub(crate) struct Redactor {
    spellings: BTreeSet<String>,
}

impl Redactor {
    /// Remembers the values of `object` if it is a Secret, in each form that a message may hold.
    pub fn learn(&mut self, kind: &Kind, object: impl FnOnce() -> Value) {
        if !kind.is("", "Secret") {
            return;
        }
        let secret = object();
        let data = secret["data"].as_object().into_iter().flatten();
        for encoded in data.filter_map(|(_, value)| value.as_str()) {
            let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let text = text.trim();
            if text.len() >= SHORTEST {
                let debugged = format!("{text:?}");
                self.spellings.extend([
                    encoded.to_owned(),
                    text.to_owned(),
                    debugged[1..debugged.len() - 1].to_owned(),
                    format!("{bytes:?}"),
                ]);
            }
        }
    }

    pub fn redact(&self, text: &str) -> String {
        let mut longest_first: Vec<&String> = self.spellings.iter().collect();
        longest_first.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
        let blank = |text: String, spelling: &String| text.replace(spelling, "[redacted]");
        longest_first.into_iter().fold(text.to_owned(), blank)
    }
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
    fn other_kinds_are_not_even_parsed() {
        let mut redactor = Redactor::default();
        redactor.learn(&Kind::of::<ConfigMap>(), || panic!("it was parsed"));
        assert_eq!(redactor.redact("hunter2"), "hunter2");
    }
}
