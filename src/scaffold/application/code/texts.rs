//! Writes a text that depends on the instance, or is long enough for a file of its own.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use quote::quote;

use super::common::{Common, User};
use crate::{
    formats::json::{pointer_keys, text},
    scaffold::application::{
        child::{Child, NameForm, Piece},
        fields::is_long,
    },
};

#[derive(Default)]
pub struct Files {
    /// By their paths from the controller's folder.
    pub written: Vec<(String, String)>,
    /// In lower case, as some file systems do not tell cases apart.
    taken: HashSet<String>,
}

impl Files {
    /// A `String` for the text at `pointer`, unless a plain literal will do.
    pub fn expression(
        &mut self,
        common: &mut Common,
        user: &mut User,
        child: &Child,
        pointer: &str,
    ) -> Option<TokenStream> {
        let original = text(child.at(pointer));
        let whole = [Piece::Literal(original.to_owned())];
        let pieces = child.texts.get(pointer).map_or(&whole[..], Vec::as_slice);
        let mut variable = Vec::from_iter(
            pieces
                .iter()
                .filter(|piece| !matches!(piece, Piece::Literal(_))),
        );
        if !is_long(original) {
            return match pieces {
                _ if variable.is_empty() => None,
                [piece] => Some(common.piece(user, piece)),
                _ => {
                    let format = spelt(
                        pieces,
                        |text| text.replace('{', "{{").replace('}', "}}"),
                        |_| "{}".to_owned(),
                    );
                    let arguments = variable.iter().map(|piece| match piece {
                        Piece::SecretName(_) => without_clone(common.piece(user, piece)),
                        _ => common.piece(user, piece),
                    });
                    Some(quote!(format!(#format, #(#arguments),*)))
                }
            };
        }

        // It must not be in the text itself.
        let longest = original.match_indices("%{").map(|(at, _)| {
            original[..=at]
                .bytes()
                .rev()
                .take_while(|byte| *byte == b'%')
                .count()
        });
        let opening = "%".repeat(longest.max().unwrap_or(0) + 1);
        let placeholder = |piece: &Piece| {
            let name = match piece {
                Piece::Name(NameForm::Cluster, suffix) => format!("cluster {suffix}"),
                Piece::Name(_, suffix) => format!("name {suffix}"),
                Piece::SecretName(field) => common.operator.spec.fields[*field].wire.clone(),
                Piece::Namespace => "namespace".to_owned(),
                _ => "instance".to_owned(),
            };
            format!("{opening}{{{}}}", name.replace(' ', ":"))
        };
        let path = self.add(
            &folder_of(common, child),
            &file_name(child, pointer),
            spelt(pieces, str::to_owned, placeholder),
        );
        let mut seen = HashSet::new();
        variable.retain(|piece| seen.insert(placeholder(piece)));
        let placeholders = Vec::from_iter(variable.iter().map(|piece| placeholder(piece)));
        let values = variable
            .iter()
            .map(|piece| without_clone(common.piece(user, piece)));
        Some(if placeholders.is_empty() {
            quote!(include_str!(#path).to_owned())
        } else {
            quote!(include_str!(#path) #(.replace(#placeholders, &#values))*)
        })
    }

    fn add(&mut self, folder: &str, name: &str, text: String) -> String {
        let folder = safe(folder);
        let name = safe(name);
        // Tools would take these for the project's own.
        let ending = if name.ends_with(".rs") || name.starts_with("Cargo.") {
            ".txt"
        } else {
            ""
        };
        let numbered = (2..).map(|number| format!("files/{folder}/{number}-{name}{ending}"));
        let mut paths = [format!("files/{folder}/{name}{ending}")]
            .into_iter()
            .chain(numbered);
        let path = paths
            .find(|path| self.taken.insert(path.to_lowercase()))
            .unwrap_or_default();
        self.written.push((path.clone(), text));
        path
    }
}

/// For where it is only borrowed.
fn without_clone(expression: TokenStream) -> TokenStream {
    match syn::parse2::<syn::ExprMethodCall>(expression.clone()) {
        Ok(syn::ExprMethodCall {
            method, receiver, ..
        }) if method == "clone" => quote!(#receiver),
        _ => expression,
    }
}

fn spelt(
    pieces: &[Piece],
    literal: impl Fn(&str) -> String,
    other: impl Fn(&Piece) -> String,
) -> String {
    let parts = pieces.iter().map(|piece| match piece {
        Piece::Literal(text) => literal(text),
        _ => other(piece),
    });
    parts.collect()
}

fn folder_of(common: &Common, child: &Child) -> String {
    common.operator.names.suffix(&child.name).to_owned()
}

fn file_name(child: &Child, pointer: &str) -> String {
    let container = child
        .containers()
        .into_iter()
        .find(|container| pointer.starts_with(&format!("{}/", container.pointer)));
    let Some(container) = container else {
        let keys = pointer_keys(pointer).filter(|key| key.parse::<usize>().is_err());
        return keys.last().unwrap_or_default().replace('/', "-");
    };
    let name = text(&container.json["name"]);
    let inner = &pointer[container.pointer.len() + 1..];
    match inner.split('/').next() {
        Some("env") => format!(
            "{}.txt",
            text(&child.at(pointer.trim_end_matches("/value"))["name"])
        ),
        Some(field) => format!("{name}-{field}.sh"),
        None => name.to_owned(),
    }
}

/// It is not hidden, and means nothing to git or the file system.
fn safe(name: &str) -> String {
    let allowed = |(index, character): (usize, char)| match character {
        '.' | '-' if index > 0 => character,
        _ if character.is_ascii_alphanumeric() => character,
        _ => '_',
    };
    let name: String = name.chars().take(100).enumerate().map(allowed).collect();
    if name.is_empty() {
        "_".to_owned()
    } else {
        name
    }
}
