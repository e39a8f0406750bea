//! Rust names for names on the wire, which can be anything.

use std::collections::BTreeSet;

use heck::{ToSnakeCase, ToUpperCamelCase};

use crate::model::names::is_keyword;

const SYMBOLS: [(char, &str); 12] = [
    ('!', "Not"),
    ('<', "Less"),
    ('>', "Greater"),
    ('=', "Equal"),
    ('~', "Tilde"),
    ('*', "Any"),
    ('+', "Plus"),
    ('-', "Minus"),
    ('/', "Slash"),
    ('.', "Dot"),
    ('&', "And"),
    ('|', "Or"),
];

/// The names taken in one scope.
#[derive(Default)]
pub struct Scope(BTreeSet<String>);

impl Scope {
    /// The first free one of `preferred`, or else the last with a number.
    pub fn take(&mut self, preferred: &[String]) -> String {
        let last = preferred.last().cloned().unwrap_or_default();
        let numbered = (2..).map(|number| format!("{last}{number}"));
        let mut candidates = preferred.iter().cloned().chain(numbered);
        candidates
            .find(|candidate| !is_keyword(candidate) && self.0.insert(candidate.clone()))
            .unwrap_or(last)
    }

    pub fn take_one(&mut self, preferred: &str) -> String {
        self.take(&[preferred.to_owned()])
    }

    pub fn reserving<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().map(str::to_owned).collect())
    }
}

fn ascii(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii(), " ")
}

pub fn field(wire: &str) -> String {
    match ascii(wire).to_snake_case() {
        name if name.is_empty() => "unnamed".to_owned(),
        name if name.starts_with(|c: char| c.is_ascii_digit()) => format!("n{name}"),
        name if is_keyword(&name) => format!("{name}_"),
        name => name,
    }
}

/// For a type or a variant.
pub fn capitalized(wire: &str) -> String {
    let spelt = |c| {
        SYMBOLS
            .iter()
            .find(|(symbol, _)| *symbol == c)
            .map_or("Symbol", |(_, word)| word)
    };
    match ascii(wire).to_upper_camel_case() {
        _ if wire.is_empty() => "Empty".to_owned(),
        name if name.is_empty() => wire.chars().take(8).map(spelt).collect(),
        name if name.starts_with(|c: char| c.is_ascii_digit()) => format!("N{name}"),
        name if is_keyword(&name) => format!("{name}Value"),
        name => name,
    }
}

/// The name of one element of a list or map called `plural`.
pub fn singular(plural: &str) -> String {
    let endings = [
        ("ies", "y"),
        ("sses", "ss"),
        ("uses", "us"),
        ("ches", "ch"),
        ("xes", "x"),
        ("ss", "ssItem"),
        ("us", "usItem"),
        ("s", ""),
    ];
    let mut endings = endings.iter();
    let singular =
        endings.find_map(|(end, new)| Some(format!("{}{new}", plural.strip_suffix(end)?)));
    singular
        .filter(|word| word.len() > 2)
        .unwrap_or_else(|| format!("{plural}Item"))
}

/// What `#[serde(rename_all = "camelCase")]` makes of a field's name.
pub fn as_serde_renames(field: &str) -> String {
    let words = field.split('_').filter(|word| !word.is_empty()).enumerate();
    let words = words.map(|(index, word)| match index {
        0 => word.to_owned(),
        _ => word[..1].to_uppercase() + &word[1..],
    });
    words.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_on_the_wire_gets_a_field_and_a_type() {
        for (wire, as_field, as_type) in [
            ("maxAge", "max_age", "MaxAge"),
            ("tls.crt", "tls_crt", "TlsCrt"),
            ("type", "type_", "Type"),
            ("self", "self_", "SelfValue"),
            ("3des", "n3des", "N3des"),
            ("!=", "unnamed", "NotEqual"),
            ("é", "unnamed", "Symbol"),
            ("", "unnamed", "Empty"),
        ] {
            assert_eq!([field(wire), capitalized(wire)], [as_field, as_type]);
        }
    }

    #[test]
    fn an_element_is_named_after_its_list() {
        for (plural, one) in [
            ("Ports", "Port"),
            ("Policies", "Policy"),
            ("Addresses", "Address"),
            ("Prefixes", "Prefix"),
            ("Status", "StatusItem"),
            ("Env", "EnvItem"),
            ("Ids", "IdsItem"),
        ] {
            assert_eq!(singular(plural), one);
        }
    }

    #[test]
    fn a_scope_gives_no_name_twice() {
        let mut scope = Scope::default();
        let preferred = ["Port", "SpecPort"].map(str::to_owned);
        assert_eq!(
            [(); 3].map(|()| scope.take(&preferred)),
            ["Port", "SpecPort", "SpecPort2"]
        );
    }
}
