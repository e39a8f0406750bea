//! Finds where a text repeats a secret value, or a part of one.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::{encodings, parts};

/// Blanking anything shorter wherever it stands, such as `1` or `no`, would garble messages and hide nothing.
pub(super) const SHORTEST: usize = 4;
/// A shorter part counts only as a whole word, or a kubeconfig's `kind: Config` would garble `ConfigMap`.
const SHORTEST_INSIDE_A_WORD: usize = 8;
/// How many encodings may lie on top of each other.
const DEEPEST_ENCODING: u8 = 2;

/// Most reconciles have nothing to say, so a value is split into its parts only when a text is searched.
#[derive(Clone, Default)]
pub(super) struct SecretValues(BTreeMap<Arc<[u8]>, Arc<OnceLock<Spellings>>>);

struct Spellings {
    whole: String,
    parts: BTreeSet<String>,
    is_binary: bool,
}

impl SecretValues {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn insert(&mut self, value: &[u8]) {
        if !value.is_empty() && !self.0.contains_key(value) {
            self.0.insert(value.into(), Arc::default());
        }
    }

    pub fn insert_without_parts(&mut self, value: &str) {
        let spellings = Spellings {
            whole: value.trim().to_owned(),
            parts: BTreeSet::new(),
            is_binary: false,
        };
        let entry = self.0.entry(value.as_bytes().into());
        entry.or_insert_with(|| Arc::new(spellings.into()));
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn has_part(&self, text: &str) -> bool {
        // The cheap test spares the splitting of every value for each name that a reconcile looks up.
        let holders = self.0.iter().filter(|(value, _)| contains(value, text));
        let mut spellings = holders.map(|(value, cell)| cell.get_or_init(|| Spellings::of(value)));
        spellings.any(|spellings| spellings.whole == text || spellings.parts.contains(text))
    }

    pub fn find_in(&self, text: &str) -> Vec<Range<usize>> {
        if text.is_empty() || self.0.is_empty() {
            return Vec::new();
        }
        self.find(text, DEEPEST_ENCODING)
    }

    fn find(&self, text: &str, depth: u8) -> Vec<Range<usize>> {
        let words = encodings::base64_words(text);
        let tokens = Vec::from_iter(words.filter(|word| looks_like_a_token(&text[word.clone()])));
        let mut found = Vec::new();
        for (_, spellings) in self.spellings() {
            spellings.find(text, &tokens, &mut found);
        }
        if depth == 0 {
            return found;
        }
        let has_binary = self.spellings().any(|(_, spellings)| spellings.is_binary);
        for decoded in encodings::decodings_of(text) {
            let readable = decoded.text();
            let mut inner = Vec::new();
            // Nearly every word decodes to noise, and searching that would be most of the work.
            if readable
                .split(char::is_control)
                .any(|run| run.len() >= SHORTEST)
            {
                inner = self.find(&readable, depth - 1);
            }
            if has_binary {
                inner.extend(self.find_binary(&decoded.bytes));
            }
            found.extend(inner.into_iter().map(|place| decoded.source_of(place)));
        }
        found
    }

    fn find_binary(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for (value, spellings) in self.spellings() {
            if spellings.is_binary && value.len() >= SHORTEST {
                let windows = bytes.windows(value.len()).enumerate();
                let copies = windows.filter(|(_, window)| *window == value);
                found.extend(copies.map(|(start, _)| start..start + value.len()));
            }
        }
        found
    }

    fn spellings(&self) -> impl Iterator<Item = (&[u8], &Spellings)> {
        let values = self.0.iter();
        values.map(|(value, cell)| (&**value, cell.get_or_init(|| Spellings::of(value))))
    }
}

impl Spellings {
    fn of(value: &[u8]) -> Self {
        let whole = String::from_utf8_lossy(value).trim().to_owned();
        Self {
            parts: parts::of(&whole),
            is_binary: str::from_utf8(value).is_err(),
            whole,
        }
    }

    /// `tokens` are the words of `text` that may be the start or the middle of a long secret.
    fn find(&self, text: &str, tokens: &[Range<usize>], found: &mut Vec<Range<usize>>) {
        if self.whole.len() >= SHORTEST {
            found.extend(places(text, &self.whole));
        }
        for part in &self.parts {
            found.extend(places(text, part).filter(|place| match part.len() {
                ..SHORTEST => is_quoted_by_serde(text, place),
                SHORTEST..SHORTEST_INSIDE_A_WORD => is_word(text, place),
                _ => true,
            }));
            // A parser that shows the line of a mistake cuts a long one short.
            let is_cut_from_it = |token: &&Range<usize>| part.contains(&text[(*token).clone()]);
            found.extend(tokens.iter().filter(is_cut_from_it).cloned());
        }
    }
}

/// It is too long, or too mixed, to be a word of prose.
fn looks_like_a_token(word: &str) -> bool {
    word.len() >= 24 || word.len() >= 12 && word.bytes().any(|byte| byte.is_ascii_digit())
}

/// As in ``invalid type: integer `123` `` and `invalid type: string "abc"`.
fn is_quoted_by_serde(text: &str, place: &Range<usize>) -> bool {
    let before = &text[..place.start];
    let after = &text[place.end..];
    before.ends_with('`') && after.starts_with('`')
        || before.ends_with("string \"") && after.starts_with('"')
}

pub(super) fn is_word(text: &str, place: &Range<usize>) -> bool {
    !text[..place.start].ends_with(char::is_alphanumeric)
        && !text[place.end..].starts_with(char::is_alphanumeric)
}

pub(super) fn places<'a>(text: &'a str, part: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    // `contains` is much faster than preparing a search, and nearly every search finds nothing.
    let matches = text.contains(part).then(|| text.match_indices(part));
    let matches = matches.into_iter().flatten();
    matches.map(|(start, _)| start..start + part.len())
}

fn contains(value: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(value).contains(text)
}
