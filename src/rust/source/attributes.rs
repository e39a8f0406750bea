//! Reads settings out of attributes such as `#[kube(...)]`.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Attribute, LitStr, Meta};

/// All that stands in the brackets of the attributes called `attribute`.
pub(super) fn tokens_of(attributes: &[Attribute], attribute: &str) -> Vec<TokenTree> {
    let lists = attributes
        .iter()
        .filter_map(|candidate| match &candidate.meta {
            Meta::List(list) if list.path.is_ident(attribute) => Some(list.tokens.clone()),
            _ => None,
        });
    lists.flat_map(TokenStream::into_iter).collect()
}

/// The value of `name = ...` there.
pub(super) fn setting(attributes: &[Attribute], attribute: &str, name: &str) -> Option<TokenTree> {
    let tokens = tokens_of(attributes, attribute);
    tokens.windows(3).find_map(|window| match window {
        [TokenTree::Ident(key), TokenTree::Punct(sign), value]
            if key == name && sign.as_char() == '=' =>
        {
            Some(value.clone())
        }
        _ => None,
    })
}

/// The same, if it is a string.
pub fn text_setting(attributes: &[Attribute], attribute: &str, name: &str) -> Option<String> {
    let value = syn::parse2::<LitStr>(setting(attributes, attribute, name)?.into());
    value.ok().map(|literal| literal.value())
}

/// Whether `word` stands there, as `Copy` does in `#[derive(Clone, Copy)]`.
pub fn has_word(attributes: &[Attribute], attribute: &str, word: &str) -> bool {
    let mut tokens = tokens_of(attributes, attribute).into_iter();
    tokens.any(|token| matches!(token, TokenTree::Ident(token) if token == word))
}

pub(super) fn squeezed(syntax: &impl ToTokens) -> String {
    syntax.to_token_stream().to_string().replace(' ', "")
}
