//! Refuses Rust that would exhaust the memory or the stack of the parser.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

use crate::diagnostic::{Error, Result};

/// A syntax tree takes up to 250 times the size of its text.
const SIZE_LIMIT: usize = 4 << 20;
/// Real code stays under twenty.
const BRACKET_LIMIT: usize = 100;
/// A registration in `lib.rs` takes three or four. `main` has the stack for this many.
const CHAIN_LIMIT: usize = 4096;
/// The words that can nest an expression or a type with no punctuation.
const NESTING_WORDS: [&str; 12] = [
    "as", "become", "box", "break", "dyn", "else", "for", "if", "match", "return", "while", "yield",
];

pub(super) fn check_size(path: &str, text: &str) -> Result<()> {
    if text.len() > SIZE_LIMIT {
        Err(Error::new(
            format!("{path} is larger than 4 MiB, the limit for a Rust file"),
            "split it, or keep its data in a file for `include_bytes!` or `include_str!`",
        ))
    } else {
        Ok(())
    }
}

/// Each operator, call or generic may be one more level of the tree, up to the end of its statement or item.
pub(super) fn check_depth(tokens: &TokenStream) -> syn::Result<()> {
    let mut open = vec![(tokens.clone().into_iter(), Chain::default())];
    while let Some((innermost, chain)) = open.last_mut() {
        let Some(token) = innermost.next() else {
            open.pop();
            continue;
        };
        chain.extend(&token);
        let outer = chain.outer + chain.length;
        if outer > CHAIN_LIMIT {
            let message =
                format!("more than {CHAIN_LIMIT} operators, calls or generics are chained");
            return Err(syn::Error::new(token.span(), message));
        }
        if let TokenTree::Group(group) = token {
            if open.len() > BRACKET_LIMIT {
                let message = format!("brackets nest more than {BRACKET_LIMIT} deep");
                return Err(syn::Error::new(group.span(), message));
            }
            let chain = Chain {
                outer,
                ..Chain::default()
            };
            open.push((group.stream().into_iter(), chain));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Chain {
    /// The length of those that it is in.
    outer: usize,
    length: usize,
    /// Generics and the parameters of a closure have commas that end nothing.
    open_generics: usize,
    has_bar: bool,
    last: Last,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Last {
    #[default]
    Other,
    Block,
    /// With more punctuation directly after it.
    Joint(char),
    /// The `#` or `#!` of an attribute.
    Hash,
}

impl Chain {
    fn extend(&mut self, token: &TokenTree) {
        let last = std::mem::take(&mut self.last);
        match token {
            TokenTree::Ident(word) => match NESTING_WORDS.iter().find(|nesting| word == nesting) {
                Some(&"as" | &"else") => self.length += 1,
                nesting => {
                    if last == Last::Block && word != "in" {
                        self.end();
                    }
                    self.length += usize::from(nesting.is_some());
                }
            },
            TokenTree::Group(_) if last == Last::Hash => {}
            TokenTree::Group(group) => {
                self.length += 1;
                if group.delimiter() == Delimiter::Brace {
                    self.last = Last::Block;
                }
            }
            TokenTree::Punct(mark) => {
                if mark.spacing() == Spacing::Joint {
                    self.last = Last::Joint(mark.as_char());
                }
                self.punctuate(last, mark.as_char());
            }
            TokenTree::Literal(_) => {}
        }
    }

    fn punctuate(&mut self, last: Last, mark: char) {
        match (last, mark) {
            (_, ';') | (Last::Joint('='), '>') => self.end(),
            (_, ',') if self.open_generics == 0 && !self.has_bar => self.end(),
            (_, '#') | (Last::Hash, '!') => {
                if last == Last::Block {
                    self.end();
                }
                self.last = Last::Hash;
            }
            (_, ',' | ':') | (Last::Joint('-'), '>') => {}
            (_, '>') => {
                self.length += usize::from(self.open_generics == 0);
                self.open_generics = self.open_generics.saturating_sub(1);
            }
            _ => {
                self.length += 1;
                self.open_generics += usize::from(mark == '<');
                self.has_bar |= mark == '|';
            }
        }
    }

    fn end(&mut self) {
        self.length = 0;
        self.open_generics = 0;
        self.has_bar = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_code_that_is_not_deep_passes() {
        for (start, part, end) in [
            ("", "/// A.\n#[a] pub struct A { a: Vec<u8> }", ""),
            ("", "impl A<B, C> for D {}", ""),
            ("const A: [B; 9] = [", "B::<u8>(-1),", "];"),
            ("fn a() { match b {", "C | D => |e| e < 1,", "} }"),
            ("fn a() {", "if b < c { d() }", "}"),
            ("", "//! A.\n", ""),
        ] {
            let text = format!("{start}{}{end}", part.repeat(CHAIN_LIMIT + 1));
            assert!(check_depth(&text.parse().unwrap()).is_ok(), "{part}");
        }
    }
}
