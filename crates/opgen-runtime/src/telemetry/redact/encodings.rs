//! Decodes whatever in a text may be an encoded copy of something, and remembers where that stood.

use std::ops::Range;

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};

/// Four bytes, the shortest value that is searched for, take this many characters in base64.
const SHORTEST_WORD: usize = 6;
const LENIENT_BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    NO_PAD.with_decode_allow_trailing_bits(true),
);

pub(super) struct Decoded {
    pub bytes: Vec<u8>,
    source: Source,
}

enum Source {
    /// All bytes come from this word, of which no character may stay.
    Word(Range<usize>),
    /// Each byte comes from the character or the escape at its index here.
    PerByte(Vec<Range<usize>>),
}

/// If a text starts with an escape, this gives the bytes that it stands for, and its length.
type Unescape = fn(&str) -> Option<(Vec<u8>, usize)>;

impl Decoded {
    /// It is as long as the bytes, so that a place in one is the same place in the other.
    pub fn text(&self) -> String {
        let mut text = String::with_capacity(self.bytes.len());
        for chunk in self.bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| '\0'));
        }
        text
    }

    /// `place` is not empty.
    pub fn source_of(&self, place: Range<usize>) -> Range<usize> {
        match &self.source {
            Source::Word(word) => word.clone(),
            Source::PerByte(sources) => sources[place.start].start..sources[place.end - 1].end,
        }
    }
}

pub(super) fn decodings_of(text: &str) -> Vec<Decoded> {
    let mut decodings = Vec::new();
    let escapes: [(char, Unescape); 3] = [('%', percent), ('+', form), ('\\', backslash)];
    for (marker, unescape) in escapes {
        if text.contains(marker) {
            decodings.push(unescaped(text, unescape));
        }
    }
    let mut add = |bytes: Option<Vec<u8>>, word: Range<usize>| {
        let source = Source::Word(word);
        decodings.extend(bytes.map(|bytes| Decoded { bytes, source }));
    };
    // Something else may be glued to the front of an encoded copy, so each alignment is tried.
    for word in base64_words(text) {
        let padding = text[word.end..].bytes().take_while(|byte| *byte == b'=');
        let padded = word.start..word.end + padding.take(2).count();
        for skipped in 0..4 {
            let aligned = &text[word.start + skipped..word.end];
            add(from_base64(aligned), padded.clone());
        }
    }
    for word in words(text, |byte| byte.is_ascii_hexdigit()) {
        for skipped in 0..2 {
            add(
                from_hex(&text[word.start + skipped..word.end]),
                word.clone(),
            );
        }
    }
    for list in words(text, |byte| {
        byte.is_ascii_digit() || b"[], \n".contains(&byte)
    }) {
        for (start, _) in text[list.clone()].match_indices('[') {
            let start = list.start + start;
            if let Some((numbers, _)) = text[start + 1..list.end].split_once(']') {
                add(from_numbers(numbers), start..start + numbers.len() + 2);
            }
        }
    }
    decodings
}

/// The words in either alphabet of base64, without their padding.
pub(super) fn base64_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    words(text, |byte| {
        byte.is_ascii_alphanumeric() || b"+/-_".contains(&byte)
    })
}

/// The runs of ASCII characters that are long enough to encode a value.
fn words(text: &str, belongs: fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    let runs = text.as_bytes().split(move |byte| !belongs(*byte));
    let places = runs.map(move |run| {
        let place = start..start + run.len();
        start = place.end + 1;
        place
    });
    places.filter(|place| place.len() >= SHORTEST_WORD)
}

pub(super) fn from_base64(word: &str) -> Option<Vec<u8>> {
    let mut word = word
        .trim_end_matches('=')
        .replace('-', "+")
        .replace('_', "/");
    if word.len() % 4 == 1 {
        word.pop();
    }
    LENIENT_BASE64.decode(word).ok()
}

fn from_hex(word: &str) -> Option<Vec<u8>> {
    let starts = (0..word.len() / 2).map(|pair| 2 * pair);
    starts.map(|start| hex_byte(word, start)).collect()
}

fn hex_byte(text: &str, start: usize) -> Option<u8> {
    u8::from_str_radix(text.get(start..start + 2)?, 16).ok()
}

/// This is how `{:?}` and `{:#?}` print bytes.
fn from_numbers(list: &str) -> Option<Vec<u8>> {
    let numbers = list.trim_end().trim_end_matches(',').split(',');
    numbers.map(|number| number.trim().parse().ok()).collect()
}

pub(super) fn without_percent_escapes(text: &str) -> String {
    unescaped(text, percent).text()
}

pub(super) fn without_backslash_escapes(text: &str) -> String {
    unescaped(text, backslash).text()
}

fn unescaped(text: &str, unescape: Unescape) -> Decoded {
    let mut bytes = Vec::new();
    let mut sources = Vec::new();
    let mut start = 0;
    while let Some(next) = text[start..].chars().next() {
        let mut end = start + next.len_utf8();
        match unescape(&text[start..]) {
            Some((meant, length)) => {
                bytes.extend(meant);
                end = start + length;
            }
            None => bytes.extend(text[start..end].bytes()),
        }
        sources.resize(bytes.len(), start..end);
        start = end;
    }
    let source = Source::PerByte(sources);
    Decoded { bytes, source }
}

fn percent(text: &str) -> Option<(Vec<u8>, usize)> {
    let byte = hex_byte(text.strip_prefix('%')?, 0)?;
    Some((vec![byte], 3))
}

/// A form, unlike a URL, writes a space as `+`.
fn form(text: &str) -> Option<(Vec<u8>, usize)> {
    percent(text).or_else(|| text.starts_with('+').then(|| (vec![b' '], 1)))
}

/// The escapes of JSON, YAML, TOML and Rust's `{:?}`.
fn backslash(text: &str) -> Option<(Vec<u8>, usize)> {
    let byte = match *text.strip_prefix('\\')?.as_bytes().first()? {
        b'u' => return unicode(text).map(|(meant, length)| (meant.into_bytes(), length)),
        b'x' => return Some((vec![hex_byte(text, 2)?], 4)),
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'0' => 0,
        other if other.is_ascii_punctuation() => other,
        _ => return None,
    };
    Some((vec![byte], 2))
}

/// Reads `\u{e9}`, `\u00e9`, or two of the latter that make one character.
fn unicode(text: &str) -> Option<(String, usize)> {
    if let Some(rest) = text.strip_prefix("\\u{") {
        let digits = rest.bytes().take(7).position(|byte| byte == b'}')?;
        let character = char::from_u32(u32::from_str_radix(&rest[..digits], 16).ok()?)?;
        return Some((character.to_string(), digits + "\\u{}".len()));
    }
    [6, 12].into_iter().find_map(|length| {
        let meant = serde_json::from_str(&format!("\"{}\"", text.get(..length)?));
        Some((meant.ok()?, length))
    })
}
