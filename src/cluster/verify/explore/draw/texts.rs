//! Strings for a field: likely ones, other ones, and ones of a given length.

use std::net::{IpAddr, SocketAddr};

use heck::ToSnakeCase;
use regex_syntax::hir::{Class, Hir, HirKind};

use crate::crd::schema::Schema;

/// That domain is reserved, so an operator that connects to these reaches nothing.
pub const NOWHERE: [&str; 5] = [
    "one.invalid",
    "two.invalid",
    "https://one.invalid",
    "https://two.invalid",
    "one.invalid:443",
];

const ADDRESS_WORDS: [&str; 12] = [
    "addr", "address", "addresse", "broker", "domain", "dsn", "endpoint", "host", "hostname", "ip",
    "uri", "url",
];
const ADDRESS_FORMATS: [&str; 6] = ["cidr", "email", "hostname", "ipv4", "ipv6", "uri"];

/// Likely values, chosen by the last word of a field's name or by its format.
const LIKELY: [(&[&str], [&str; 2]); 9] = [
    (&["size", "storage", "memory", "capacity"], ["1Gi", "2Gi"]),
    (&["cpu"], ["100m", "200m"]),
    (&["schedule", "cron"], ["0 0 1 1 *", "0 0 2 1 *"]),
    (&["duration", "interval", "timeout"], ["30s", "40s"]),
    (&["path", "dir", "directory"], ["/alpha", "/beta"]),
    (&["image"], ["nginx:1.22", "nginx:1.23"]),
    (
        &["date-time"],
        ["2000-01-01T00:00:00Z", "2001-01-01T00:00:00Z"],
    ),
    (&["date"], ["2000-01-01", "2001-01-01"]),
    (&["byte"], ["YWxwaGE=", "YmV0YQ=="]),
];
const PLAIN: [&str; 7] = ["alpha", "beta", "gamma", "Alpha", "1", "2", "1.0.0"];

pub fn last_word(name: &str) -> String {
    let words = name
        .replace("URLs", "Urls")
        .replace("IPs", "Ips")
        .to_snake_case();
    words.rsplit('_').next().unwrap_or_default().to_owned()
}

/// Whether an operator may connect to what the field holds.
pub fn is_address(name: &str, schema: Schema, value: Option<&str>) -> bool {
    let word = last_word(name);
    let looks_like_one = |text: &str| {
        text.split_once("://")
            .is_some_and(|(scheme, _)| !scheme.contains(char::is_whitespace))
            || text.split(':').next() == Some("localhost")
            || text.parse::<IpAddr>().is_ok()
            || text.parse::<SocketAddr>().is_ok()
    };
    schema.type_() == "string"
        && schema.enum_values().is_none()
        && (ADDRESS_WORDS.contains(
            &word
                .strip_suffix('s')
                .filter(|_| word != "address")
                .unwrap_or(&word),
        ) || ["server", "servers"].contains(&&*word)
            || schema
                .alternatives()
                .chain([schema])
                .any(|alternative| ADDRESS_FORMATS.contains(&alternative.format()))
            || value.is_some_and(looks_like_one))
}

/// Returns texts for the field, the likeliest first. Some may not fit the schema.
pub fn likely(name: &str, schema: Schema, current: Option<&str>) -> Vec<String> {
    let words = [last_word(name), schema.format().to_owned()];
    let rows = LIKELY.iter();
    let rows = rows.filter(|(names, _)| words.iter().any(|word| names.contains(&&**word)));
    let known = rows.flat_map(|(_, texts)| texts).chain(&PLAIN);
    let variants = current
        .into_iter()
        .flat_map(|text| [1, 2].map(|by| variant(text, by)));
    let drawn = (1..4).filter_map(|length| matching(schema.pattern()?, length));
    variants
        .chain(known.map(|text| (*text).to_owned()))
        .chain(drawn)
        .collect()
}

/// Returns another text of the same form, be that a version, a quantity or a name.
fn variant(text: &str, by: u8) -> String {
    let end = text
        .rfind(|character: char| character.is_ascii_digit())
        .map_or(0, |position| position + 1);
    let head = text[..end].trim_end_matches(|character: char| character.is_ascii_digit());
    match text[head.len()..end].parse::<u32>() {
        Ok(number) => format!(
            "{head}{}{}",
            u64::from(number) + u64::from(by),
            &text[end..]
        ),
        Err(_) => format!("{text}{}", char::from(b'a' + by)),
    }
}

/// A text that matches, of about `length` characters if the pattern allows.
pub fn matching(pattern: &str, length: usize) -> Option<String> {
    let pattern = regex_syntax::parse(pattern).ok()?;
    let mut spare = length.saturating_sub(spelled(&pattern, &mut 0).chars().count());
    Some(spelled(&pattern, &mut spare))
}

/// Returns a text that the pattern matches. Its repetitions use up the `spare` characters.
fn spelled(pattern: &Hir, spare: &mut usize) -> String {
    match pattern.kind() {
        HirKind::Literal(text) => String::from_utf8_lossy(&text.0).into_owned(),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |character: &char| {
                class
                    .iter()
                    .any(|range| (range.start()..=range.end()).contains(character))
            };
            let first = class.iter().next().map(|range| range.start());
            String::from_iter("a1A".chars().find(has).or(first))
        }
        HirKind::Capture(group) => spelled(&group.sub, spare),
        HirKind::Concat(parts) => parts.iter().map(|part| spelled(part, spare)).collect(),
        HirKind::Alternation(choices) => {
            String::from_iter(choices.first().map(|choice| spelled(choice, spare)))
        }
        HirKind::Repetition(repeated) => {
            let each = spelled(&repeated.sub, &mut 0).chars().count().max(1);
            let mut text = String::new();
            let mut count = 0;
            // The length is capped, as repetitions that nest multiply their counts.
            while text.len() < 1 << 16
                && (count < repeated.min || *spare >= each && repeated.max != Some(count))
            {
                *spare -= if count < repeated.min { 0 } else { each };
                text += &spelled(&repeated.sub, spare);
                count += 1;
            }
            text
        }
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_drawn_text_matches_and_is_as_long_as_the_pattern_allows() {
        for (pattern, length, expected) in [
            (r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", 63, 63),
            (r"^\w[-\w.]{0,127}$", 300, 128),
            (r"^v\d+\.\d+(-rc)?$", 1, 4),
            (r"^(red|green)$", 20, 3),
            (r"^[^\x00-\x1f]+$", 5, 5),
        ] {
            let text = matching(pattern, length).unwrap();
            assert!(
                regex::Regex::new(pattern).unwrap().is_match(&text),
                "{text}"
            );
            assert_eq!(text.len(), expected, "{pattern}");
        }
    }

    #[test]
    fn a_variant_keeps_the_form() {
        let variants = ["nginx:1.22", "500Mi", "é", ""].map(|text| variant(text, 1));
        assert_eq!(variants, ["nginx:1.23", "501Mi", "éb", "b"]);
    }

    #[test]
    fn an_address_is_known_by_its_name_or_its_value() {
        let schema = json!({"type": "string"});
        for (name, value, expected) in [
            ("host", None, true),
            ("address", None, true),
            ("extraAddresses", None, true),
            ("webhookURLs", None, true),
            ("target", Some("10.0.0.1:80"), true),
            ("store", Some("s3://bucket"), true),
            ("serverRef", Some("main"), false),
            ("ghost", None, false),
            ("image", Some("nginx:1.22"), false),
        ] {
            assert_eq!(
                is_address(name, Schema::new(&schema), value),
                expected,
                "{name}"
            );
        }
    }
}
