//! Doc comments and `#[schemars]` attributes for what a Rust type does not say by itself.

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use serde_json::Value;

use crate::crd::schema::{Keyword, SchemaBuf, TEXT_FENCE, verbatim};

/// Keywords that schemars and kube would rearrange. They pass the others through untouched.
const GUARDED: [Keyword; 8] = [
    Keyword::AdditionalProperties,
    Keyword::AllOf,
    Keyword::AnyOf,
    Keyword::Enum,
    Keyword::Items,
    Keyword::Not,
    Keyword::OneOf,
    Keyword::Properties,
];
/// `json!` recurses for each token, and stops at 128 levels.
const LARGEST_LITERAL: usize = 24;

/// Which of schemars's own settings suit a Rust type.
#[derive(Clone, Copy, PartialEq)]
pub enum Base {
    Text,
    Number,
    List,
    Other,
}

pub fn is_supported(keyword: Keyword) -> bool {
    keyword != Keyword::UniqueItems && !Keyword::UNSUPPORTED.contains(&keyword)
}

pub fn schemars(mut keywords: SchemaBuf, base: Base) -> TokenStream {
    let mut settings = Vec::new();
    settings.extend(match base {
        Base::Text => bounds(
            &mut keywords,
            quote!(length),
            [Keyword::MinLength, Keyword::MaxLength],
        ),
        Base::List => bounds(
            &mut keywords,
            quote!(length),
            [Keyword::MinItems, Keyword::MaxItems],
        ),
        Base::Number => bounds(
            &mut keywords,
            quote!(range),
            [Keyword::Minimum, Keyword::Maximum],
        ),
        Base::Other => None,
    });
    for (keyword, value) in keywords.entries() {
        settings.push(match (Keyword::parse(keyword), value) {
            (Some(Keyword::Pattern), Value::String(pattern)) if base == Base::Text => {
                quote!(pattern(#pattern))
            }
            _ => extend(keyword, value),
        });
    }
    quote!(#(#[schemars(#settings)])*)
}

/// Takes the lower and the upper bound out of `keywords`, as one of schemars's settings.
fn bounds(
    keywords: &mut SchemaBuf,
    setting: TokenStream,
    ends: [Keyword; 2],
) -> Option<TokenStream> {
    let bounds = ends.into_iter().zip([quote!(min), quote!(max)]);
    let bounds = bounds.filter_map(|(keyword, end)| {
        let bound = json(&keywords.remove(keyword)?);
        Some(quote!(#end = #bound))
    });
    let bounds: Vec<TokenStream> = bounds.collect();
    (!bounds.is_empty()).then(|| quote!(#setting(#(#bounds),*)))
}

pub fn extend(keyword: &str, value: &Value) -> TokenStream {
    let guarded = Keyword::parse(keyword).filter(|keyword| GUARDED.contains(keyword));
    let keyword = guarded.map_or(keyword.to_owned(), verbatim);
    let text = value.to_string();
    let value = if size(value) > LARGEST_LITERAL {
        quote!(#text.parse::<serde_json::Value>().unwrap_or_default())
    } else {
        json(value)
    };
    quote!(extend(#keyword = #value))
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.values().map(size).sum(),
        _ => 0,
    }
}

/// As `json!` takes it.
fn json(value: &Value) -> TokenStream {
    match value {
        Value::Null => quote!(null),
        Value::Bool(value) => quote!(#value),
        Value::String(value) => quote!(#value),
        Value::Number(number) => {
            let literal = match (number.as_i64(), number.as_f64().unwrap_or_default()) {
                (Some(whole), _) if i32::try_from(whole).is_ok() => Literal::i64_unsuffixed(whole),
                (Some(whole), _) => Literal::i64_suffixed(whole),
                (None, float) => Literal::f64_unsuffixed(float),
            };
            quote!(#literal)
        }
        Value::Array(items) => {
            let items = items.iter().map(json);
            quote!([#(#items),*])
        }
        Value::Object(fields) => {
            let names = fields.keys();
            let values = fields.values().map(json);
            quote!({#(#names: #values),*})
        }
    }
}

pub fn docs(description: Option<&Value>) -> TokenStream {
    let text = doc_text(description);
    let lines = text
        .lines()
        .map(|line| format!(" {line}").trim_end().to_owned());
    quote!(#(#[doc = #lines])*)
}

/// Text that rustdoc or clippy would read as more than prose goes in a `text` block.
pub fn doc_text(description: Option<&Value>) -> String {
    // rustc refuses these in a comment: they can make code look like something else.
    let is_unsafe = |c: char| {
        c.is_control() && c != '\n'
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let text = description.and_then(Value::as_str).unwrap_or_default();
    let text = text.replace('\r', "").replace(is_unsafe, " ");
    let mut text = text.trim().to_owned();
    let is_markup = |line: &str| {
        let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
        line.starts_with([' ', '-', '*', '+', '>', '#', '['])
            || after_number.starts_with(['.', ')'])
    };
    if text.lines().any(is_markup)
        || ["```", "~~~", "[^"]
            .iter()
            .any(|markup| text.contains(markup))
    {
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        text = format!("{fence}{TEXT_FENCE}{text}\n{fence}");
    }
    text
}
