//! Finds the Rust field behind a path in a schema. It goes by names, without resolving imports, so
//! it stops at the last field that it is sure of.

use std::ops::Range;

use proc_macro2::{Span, TokenTree};
use quote::ToTokens;
use syn::{Attribute, Fields, Item, ext::IdentExt, spanned::Spanned};

use super::{
    attributes::{setting, tokens_of},
    file::{SourceFile, sources},
};
use crate::{diagnostic::Result, project::StagedFiles};

/// How many flattened or untagged layers are looked through.
const SEARCH_DEPTH: usize = 8;

pub struct Location {
    pub path: String,
    pub text: String,
    pub span: Range<usize>,
}

pub struct TypeIndex {
    files: Vec<SourceFile>,
    types: Vec<Type>,
}

struct Type {
    file: usize,
    name: String,
    span: Span,
    attributes: Vec<Attribute>,
    members: Vec<Member>,
}

/// A field or a variant.
struct Member {
    /// `None` if it adds no step to a path, being flattened or a newtype's content.
    wire_name: Option<String>,
    span: Span,
    mentions: Vec<String>,
    /// A struct variant's fields.
    members: Vec<Member>,
}

impl TypeIndex {
    pub fn read(staged: &StagedFiles) -> Result<Self> {
        // The code has just compiled, so a file that does not parse is no part of it.
        let files = sources(staged)?.into_iter();
        let files: Vec<_> = files
            .filter_map(|it| SourceFile::read(staged, &it).ok()?)
            .collect();
        let mut types = Vec::new();
        for (index, file) in files.iter().enumerate() {
            collect(&file.syntax.items, index, &mut types);
        }
        Ok(Self { files, types })
    }

    /// `root` is the Rust path of a kind's type.
    pub fn locate(&self, root: &str, path: &str) -> Option<Location> {
        let (module, name) = root.rsplit_once("::")?;
        let named = |it: &Type, key| {
            Some(
                setting(&it.attributes, "kube", key)?
                    .to_string()
                    .replace('"', ""),
            )
        };
        let specs = self
            .types
            .iter()
            .filter(|it| named(it, "root").or(named(it, "kind")).as_deref() == Some(name));
        let folder = format!(
            "src/{}",
            module.split("::").skip(1).collect::<Vec<_>>().join("/")
        );
        let spec = specs.max_by_key(|it| self.files[it.file].path.starts_with(&folder))?;

        let mut steps = path
            .split('.')
            .filter_map(|it| it.split('[').next())
            .filter(|it| !["", "*"].contains(it))
            .peekable();
        let start = match steps.next_if(|it| ["spec", "status"].contains(it)) {
            Some("status") => named(spec, "status")
                .and_then(|it| self.find(&it, spec.file))
                .unwrap_or(spec),
            _ => spec,
        };
        let (mut file, mut span) = (start.file, start.span);
        let mut scopes = vec![(file, &start.members[..])];
        for step in steps {
            let Some((found_in, member)) = self.member(scopes, step) else {
                break;
            };
            (file, span) = (found_in, member.span);
            scopes = self.inside(member, file);
        }
        let file = &self.files[file];
        Some(Location {
            path: file.path.clone(),
            text: file.text.clone(),
            span: span.byte_range(),
        })
    }

    fn find(&self, name: &str, near: usize) -> Option<&Type> {
        let folder = |file: usize| self.files[file].path.rsplit_once('/').map(|it| it.0);
        let candidates = self.types.iter().filter(|it| it.name == name);
        candidates.max_by_key(|it| (it.file == near, folder(it.file) == folder(near)))
    }

    fn inside<'a>(&'a self, member: &'a Member, file: usize) -> Vec<(usize, &'a [Member])> {
        let types = member.mentions.iter().filter_map(|it| self.find(it, file));
        types
            .map(|it| (it.file, &it.members[..]))
            .chain([(file, &member.members[..])])
            .collect()
    }

    fn member<'a>(
        &'a self,
        mut scopes: Vec<(usize, &'a [Member])>,
        name: &str,
    ) -> Option<(usize, &'a Member)> {
        for _ in 0..SEARCH_DEPTH {
            let members = scopes
                .iter()
                .flat_map(|(file, members)| members.iter().map(|it| (*file, it)));
            let is_it =
                |(_, it): &(_, &Member)| it.wire_name.as_deref().map(bare) == Some(bare(name));
            if let Some(found) = members.clone().find(is_it) {
                return Some(found);
            }
            let transparent = members.filter(|(_, it)| it.wire_name.is_none());
            scopes = transparent
                .flat_map(|(file, it)| self.inside(it, file))
                .collect();
        }
        None
    }
}

/// What a name keeps under every `rename_all`.
fn bare(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

fn collect(items: &[Item], file: usize, types: &mut Vec<Type>) {
    for item in items {
        let (ident, attributes, members) = match item {
            Item::Struct(it) => (&it.ident, &it.attrs, members_of(&it.fields)),
            Item::Enum(it) => {
                let variants = it.variants.iter().map(|variant| Member {
                    wire_name: wire_name(&variant.attrs, Some(&variant.ident))
                        .filter(|_| !says(&it.attrs, "untagged")),
                    span: variant.ident.span(),
                    mentions: Vec::new(),
                    members: members_of(&variant.fields),
                });
                (&it.ident, &it.attrs, variants.collect())
            }
            Item::Mod(it) => {
                it.content
                    .iter()
                    .for_each(|(_, items)| collect(items, file, types));
                continue;
            }
            _ => continue,
        };
        let (name, span, attributes) = (ident.to_string(), ident.span(), attributes.clone());
        types.push(Type {
            file,
            name,
            span,
            attributes,
            members,
        });
    }
}

fn members_of(fields: &Fields) -> Vec<Member> {
    let members = fields.iter().map(|field| Member {
        wire_name: wire_name(&field.attrs, field.ident.as_ref())
            .filter(|_| !says(&field.attrs, "flatten")),
        span: field
            .ident
            .as_ref()
            .and_then(|it| it.span().join(field.ty.span()))
            .unwrap_or(field.ty.span()),
        mentions: field
            .ty
            .to_token_stream()
            .into_iter()
            .map(|it| it.to_string())
            .collect(),
        members: Vec::new(),
    });
    members.collect()
}

fn wire_name(attributes: &[Attribute], ident: Option<&syn::Ident>) -> Option<String> {
    let renamed = setting(attributes, "serde", "rename").map(|it| it.to_string().replace('"', ""));
    renamed.or(ident.map(|it| it.unraw().to_string()))
}

fn says(attributes: &[Attribute], word: &str) -> bool {
    let mut tokens = tokens_of(attributes, "serde").into_iter();
    tokens.any(|it| matches!(it, TokenTree::Ident(it) if it == word))
}
