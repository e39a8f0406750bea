//! Recognises the value of a Secret in a text.

use std::{collections::HashSet, ops::Range};

use aho_corasick::AhoCorasick;
use heck::ToSnakeCase;
use k8s_openapi::ByteString;
use serde_json::json;

use super::secrets::{SecretValue, is_password};
use crate::{
    diagnostic::{Context, Result},
    formats::json::text,
};

/// The last words of keys that say who and where, and hold nothing secret.
const PUBLIC_KEYS: &str = "crt database db dbname host hostname name namespace port user username";

pub struct SecretSearch<'a> {
    finder: AhoCorasick,
    patterns: Vec<Pattern<'a>>,
}

struct Pattern<'a> {
    /// What a reference can put in its place. None for a part of a value, or another spelling.
    source: Option<&'a SecretValue>,
    /// A value such as `postgres` or `true` is in many texts by chance.
    is_distinctive: bool,
    is_credential: bool,
}

impl<'a> SecretSearch<'a> {
    /// Of equal values, the first counts. `names` are those of the input's objects.
    pub fn new(values: &'a [SecretValue], names: &HashSet<&str>) -> Result<Self> {
        let mut texts = Vec::new();
        let mut patterns = Vec::new();
        let mut seen = HashSet::new();
        for it in values.iter().filter(|candidate| !is_public(candidate)) {
            let value = it.value.trim();
            let encoded = json!(ByteString(it.value.clone().into()));
            let whole =
                Some(it).filter(|candidate| candidate.is_in_reach && candidate.value == value);
            let is_secret = is_credential(&it.key);
            let mut forms = vec![(value, whole, is_secret)];
            forms.extend(password_in_url(value).map(|password| (password, None, true)));
            forms.extend(is_distinctive(value, names).then(|| (text(&encoded), None, is_secret)));
            for (form, source, is_credential) in forms {
                if !form.is_empty() && seen.insert(form.to_owned()) {
                    texts.push(form.to_owned());
                    let is_distinctive = is_distinctive(form, names);
                    patterns.push(Pattern {
                        source,
                        is_distinctive,
                        is_credential,
                    });
                }
            }
        }
        let finder = AhoCorasick::new(texts).or_bug()?;
        Ok(Self { finder, patterns })
    }

    /// Where `text`, the value of `setting`, has one. Unless a program reads it, only credentials count.
    pub fn copies(
        &self,
        setting: &str,
        text: &str,
        is_free_text: bool,
    ) -> Vec<(Range<usize>, Option<&'a SecretValue>)> {
        let mut found = Vec::from_iter(self.finder.find_overlapping_iter(text).filter(|found| {
            let pattern = &self.patterns[found.pattern()];
            if pattern.is_distinctive {
                is_free_text || pattern.is_credential
            } else {
                is_free_text && stands_as_credential(setting, text, found.range())
            }
        }));
        found.sort_by_key(|found| (found.start(), usize::MAX - found.end()));
        found.dedup_by(|later, earlier| later.start() < earlier.end());
        let copies = found.iter();
        Vec::from_iter(copies.map(|found| (found.range(), self.patterns[found.pattern()].source)))
    }
}

fn is_public(it: &SecretValue) -> bool {
    let key = it.key.to_snake_case();
    let last = key.rsplit('_').next().unwrap_or_default();
    PUBLIC_KEYS.split(' ').any(|public| public == last) && password_in_url(&it.value).is_none()
}

fn is_credential(key: &str) -> bool {
    let lower = key.to_lowercase();
    is_password(key)
        || ["key", "secret", "token"]
            .iter()
            .any(|ending| lower.ends_with(ending))
}

fn is_distinctive(value: &str, names: &HashSet<&str>) -> bool {
    let is_word = value.len() < 12 && value.bytes().all(|byte| byte.is_ascii_lowercase());
    value.len() >= 6 && !is_word && !names.contains(value)
}

fn password_in_url(url: &str) -> Option<&str> {
    let authority = url.split_once("://")?.1.split(['/', ' ', '\n']).next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// As in `password = word` and `user:word@host`.
fn stands_as_credential(setting: &str, text: &str, at: Range<usize>) -> bool {
    let before = &text[..at.start];
    let after = &text[at.end..];
    let before = &before[before.ceil_char_boundary(at.start.saturating_sub(64))..];
    let name = before.trim_end_matches([' ', '\t', '=', ':', '"', '\'']);
    let is_assigned = if before.is_empty() {
        after.trim_end_matches('\n').is_empty() && is_password(setting)
    } else {
        before[name.len()..].contains(['=', ':']) && is_credential(name)
    };
    let has_ended = after
        .chars()
        .next()
        .is_none_or(|character| " \t\n\"',;&}".contains(character));
    (is_assigned && has_ended) || (before.ends_with(':') && after.starts_with('@'))
}
