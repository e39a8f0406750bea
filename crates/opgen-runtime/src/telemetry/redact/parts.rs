//! Splits the value of a Secret into the parts that a program may take out of it and repeat.
//!
//! It scans each line, and uses no parser: a value is most often quoted because it did not parse.

use std::collections::BTreeSet;

use serde_json::Number;

use super::encodings::{from_base64, without_backslash_escapes, without_percent_escapes};

/// This reaches the password in a registry's login, which is in `USER:PASSWORD`, in base64, in JSON.
const DEEPEST: u8 = 4;
const QUOTES: [char; 2] = ['"', '\''];
/// Words that are followed by a secret in files that have no `=` or `:`, such as `redis.conf` and `.netrc`.
const LABELS: [&str; 5] = ["auth", "key", "pass", "secret", "token"];

/// Its lines and their scalars. Keys are left out, as they are what makes a message useful.
pub(super) fn of(value: &str) -> BTreeSet<String> {
    let mut parts = BTreeSet::new();
    let mut level = vec![value.to_owned()];
    for depth in 0..=DEEPEST {
        let mut next = Vec::new();
        for line in level.iter().flat_map(|text| text.lines()).map(str::trim) {
            if may_be_secret(line) && parts.insert(line.to_owned()) && depth < DEEPEST {
                next.extend(scalars(line));
            }
        }
        level = next;
    }
    parts.retain(|part| !part.contains(char::REPLACEMENT_CHARACTER));
    parts
}

fn may_be_secret(text: &str) -> bool {
    let is_a_keyword = |keyword: &&str| text.eq_ignore_ascii_case(keyword);
    let has_substance = text.contains(char::is_alphanumeric) || text.len() >= 8;
    has_substance && !["true", "false", "null"].iter().any(is_a_keyword)
}

fn scalars(line: &str) -> Vec<String> {
    let plain = unquoted(line).into_iter().map(str::to_owned);
    let mut scalars = Vec::from_iter(plain);
    scalars.extend(quoted(line));
    scalars.extend(as_a_parser_prints(line));
    scalars.extend(decoded(line));
    scalars
}

fn unquoted(line: &str) -> Vec<&str> {
    let mut found = Vec::from_iter(line.strip_prefix("- "));
    found.extend(line.split_once(" #").map(|(code, _comment)| code));
    found.extend(assigned(line));
    found.extend(line.split('<').filter_map(after_a_tag));
    if !is_a_heading(line) {
        let fields = line.split([',', ';', '&', '{', '}', '[', ']']);
        found.extend(fields.map(|field| assigned(field).unwrap_or(field)));
    }
    let words = Vec::from_iter(line.split_whitespace());
    for word in &words {
        found.extend(word.split_once('=').map(|(_, value)| value));
        found.extend(password_in(word));
    }
    let labelled = words.windows(2).filter(|pair| is_a_label(pair[0]));
    found.extend(labelled.map(|pair| pair[1]));
    found
}

/// The value of `KEY=value` or `key: value`.
fn assigned(text: &str) -> Option<&str> {
    let (_, value) = text.split_once(['=', ':'])?;
    if value.starts_with("//") {
        // That was the colon of a URL, whose query may still assign something.
        return text.split_once('=').map(|(_, value)| value);
    }
    Some(value)
}

fn after_a_tag(xml: &str) -> Option<&str> {
    xml.split_once('>').map(|(_, content)| content)
}

/// Such as `[database]` in TOML.
fn is_a_heading(line: &str) -> bool {
    line.starts_with('[')
        && line.ends_with(']')
        && !line.contains(',')
        && line.contains(char::is_alphabetic)
}

fn is_a_label(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    !word.contains(['=', ':']) && LABELS.iter().any(|label| word.contains(label))
}

/// Of `scheme://user:password@host`, `scheme://token@host`, `user:password@host` or `…:user:password`.
fn password_in(word: &str) -> Option<&str> {
    let url = word.split_once("://").map(|(_, rest)| rest);
    match (url, url.unwrap_or(word).rsplit_once('@')) {
        (_, Some((login, _host))) if login.contains(':') => Some(login.split_once(':')?.1),
        (Some(_), Some((token, _host))) => Some(token),
        (Some(_), None) => None,
        (None, _) => Some(word.rsplit_once(':')?.1),
    }
}

/// The strings in quotes that are no keys, as they are written and as they are meant.
fn quoted(line: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut rest = line;
    while let Some(start) = rest.find(QUOTES) {
        let quote = rest.as_bytes()[start];
        rest = &rest[start + 1..];
        let Some(end) = closing(quote, rest.as_bytes()) else {
            continue;
        };
        let written = &rest[..end];
        rest = &rest[end + 1..];
        if !rest.trim_start().starts_with([':', '=']) {
            found.push(written.to_owned());
            found.push(match quote {
                b'"' => without_backslash_escapes(written),
                _ => written.replace("''", "'"),
            });
        }
    }
    found
}

fn closing(quote: u8, text: &[u8]) -> Option<usize> {
    let mut index = 0;
    loop {
        match (quote, text.get(index..)?) {
            (_, []) => return None,
            (b'"', [b'\\', ..]) | (b'\'', [b'\'', b'\'', ..]) => index += 2,
            (_, [next, ..]) if *next == quote => return Some(index),
            _ => index += 1,
        }
    }
}

/// A parser quotes a number as it has understood it: `0x1F` as `31`, and a long one as `1.2e+22`.
fn as_a_parser_prints(text: &str) -> Vec<String> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return Vec::new();
    }
    let digits = text.replace('_', "");
    let integer = match digits.split_at_checked(2) {
        Some(("0x", digits)) => i128::from_str_radix(digits, 16),
        Some(("0o", digits)) => i128::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    let mut printed = Vec::from_iter(integer.map(|integer| integer.to_string()));
    if let Ok(float) = digits.parse::<f64>() {
        printed.extend([format!("{float}"), format!("{float:?}")]);
        printed.extend(Number::from_f64(float).map(|number| number.to_string()));
    }
    printed
}

fn decoded(text: &str) -> Option<String> {
    if text.contains('%') {
        return Some(without_percent_escapes(text));
    }
    let decoded = String::from_utf8(from_base64(text)?).ok()?;
    let is_readable = |letter: char| !letter.is_control() || letter.is_whitespace();
    (decoded.len() >= 4 && decoded.chars().all(is_readable)).then_some(decoded)
}
