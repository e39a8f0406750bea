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
            .filter_map(|path| SourceFile::read(staged, &path).ok()?)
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
        let named = |candidate: &Type, key| {
            Some(
                setting(&candidate.attributes, "kube", key)?
                    .to_string()
                    .replace('"', ""),
            )
        };
        let specs = self.types.iter().filter(|candidate| {
            named(candidate, "root")
                .or(named(candidate, "kind"))
                .as_deref()
                == Some(name)
        });
        let folder = format!(
            "src/{}",
            module.split("::").skip(1).collect::<Vec<_>>().join("/")
        );
        let spec =
            specs.max_by_key(|candidate| self.files[candidate.file].path.starts_with(&folder))?;

        let mut steps = path
            .split('.')
            .filter_map(|step| step.split('[').next())
            .filter(|step| !["", "*"].contains(step))
            .peekable();
        let start = match steps.next_if(|step| ["spec", "status"].contains(step)) {
            Some("status") => named(spec, "status")
                .and_then(|name| self.find(&name, spec.file))
                .unwrap_or(spec),
            _ => spec,
        };
        let mut file = start.file;
        let mut span = start.span;
        let mut scopes = vec![(file, &start.members[..])];
        for step in steps {
            let Some((found_in, member)) = self.member(scopes, step) else {
                break;
            };
            file = found_in;
            span = member.span;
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
        let folder = |file: usize| {
            self.files[file]
                .path
                .rsplit_once('/')
                .map(|(folder, _)| folder)
        };
        let candidates = self.types.iter().filter(|candidate| candidate.name == name);
        candidates.max_by_key(|candidate| {
            (
                candidate.file == near,
                folder(candidate.file) == folder(near),
            )
        })
    }

    fn inside<'a>(&'a self, member: &'a Member, file: usize) -> Vec<(usize, &'a [Member])> {
        let types = member
            .mentions
            .iter()
            .filter_map(|name| self.find(name, file));
        types
            .map(|candidate| (candidate.file, &candidate.members[..]))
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
                .flat_map(|(file, members)| members.iter().map(|member| (*file, member)));
            let is_it = |(_, member): &(_, &Member)| {
                member.wire_name.as_deref().map(bare) == Some(bare(name))
            };
            if let Some(found) = members.clone().find(is_it) {
                return Some(found);
            }
            let transparent = members.filter(|(_, member)| member.wire_name.is_none());
            scopes = transparent
                .flat_map(|(file, member)| self.inside(member, file))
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
        let name = ident.to_string();
        let span = ident.span();
        let attributes = attributes.clone();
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
            .and_then(|ident| ident.span().join(field.ty.span()))
            .unwrap_or(field.ty.span()),
        mentions: field
            .ty
            .to_token_stream()
            .into_iter()
            .map(|token| token.to_string())
            .collect(),
        members: Vec::new(),
    });
    members.collect()
}

fn wire_name(attributes: &[Attribute], ident: Option<&syn::Ident>) -> Option<String> {
    let renamed =
        setting(attributes, "serde", "rename").map(|literal| literal.to_string().replace('"', ""));
    renamed.or(ident.map(|ident| ident.unraw().to_string()))
}

fn says(attributes: &[Attribute], word: &str) -> bool {
    let mut tokens = tokens_of(attributes, "serde").into_iter();
    tokens.any(|token| matches!(token, TokenTree::Ident(token) if token == word))
}
