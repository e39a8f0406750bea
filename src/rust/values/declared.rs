//! The types of one of the project's kinds, as their source declares them.

use std::collections::HashSet;

use heck::{ToKebabCase, ToLowerCamelCase, ToShoutySnakeCase, ToSnakeCase};
use quote::ToTokens;
use syn::{Attribute, Fields, GenericArgument, Item, ItemStruct, PathArguments, ext::IdentExt};

use super::types::{Catalog, Definition, Field, OBJECT_META, Struct, Type};
use crate::rust::{
    identifiers::as_serde_renames,
    source::{has_word, text_setting},
};

impl Catalog {
    /// Adds the `items` of `module`, and returns the type that they derive for `kind`.
    pub fn declare(&mut self, module: &str, items: &[Item], kind: &str) -> Option<Type> {
        let names = items.iter().filter_map(|item| match item {
            Item::Struct(it) => Some(it.ident.to_string()),
            Item::Enum(it) => Some(it.ident.to_string()),
            _ => None,
        });
        let reader = Reader {
            module,
            local: names.collect(),
            catalog: self,
        };
        let mut definitions = Vec::new();
        let mut copied = Vec::new();
        let mut root = None;
        for item in items {
            let (name, attributes, definition) = match item {
                Item::Struct(it) => (&it.ident, &it.attrs, reader.structure(it)),
                Item::Enum(it) => (&it.ident, &it.attrs, enumeration(it)),
                _ => continue,
            };
            let path = format!("{module}::{name}");
            copied.extend(has_word(attributes, "derive", "Copy").then(|| path.clone()));
            definitions.extend(definition.map(|definition| (path, definition)));
            if let Item::Struct(spec) = item
                && text_setting(attributes, "kube", "kind").as_deref() == Some(kind)
            {
                let name = text_setting(attributes, "kube", "root");
                let path = format!("{module}::{}", name.as_deref().unwrap_or(kind));
                definitions.push((path.clone(), Definition::Struct(reader.root(spec))));
                root = Some(Type::Named(path));
            }
        }
        self.definitions.extend(definitions);
        self.copied.extend(copied);
        root
    }
}

struct Reader<'a> {
    module: &'a str,
    local: HashSet<String>,
    catalog: &'a Catalog,
}

impl Reader<'_> {
    /// What kube derives.
    fn root(&self, spec: &ItemStruct) -> Struct {
        let field = |name: &str, type_| Field {
            wire: name.to_owned(),
            name: name.to_owned(),
            type_,
        };
        let mut root = Struct::default();
        let path = format!("{}::{}", self.module, spec.ident);
        if has_word(&spec.attrs, "kube", "no_spec") {
            root = Struct {
                flattened: Some(path),
                has_default: false,
                ..self.named_fields(spec)
            };
        } else {
            root.fields.push(field("spec", Type::Named(path)));
        }
        root.fields
            .push(field("metadata", Type::Named(OBJECT_META.to_owned())));
        let status = text_setting(&spec.attrs, "kube", "status");
        root.fields
            .extend(status.map(|status| field("status", Type::Opaque(status).optional())));
        root
    }

    fn structure(&self, item: &ItemStruct) -> Option<Definition> {
        match &item.fields {
            Fields::Named(_) => Some(Definition::Struct(self.named_fields(item))),
            Fields::Unnamed(it) if it.unnamed.len() == 1 => {
                Some(Definition::Newtype(self.type_of(&it.unnamed[0].ty)))
            }
            _ => None,
        }
    }

    fn named_fields(&self, item: &ItemStruct) -> Struct {
        let mut read = Struct {
            has_default: has_word(&item.attrs, "derive", "Default"),
            ..Struct::default()
        };
        for field in &item.fields {
            let Some(name) = &field.ident else { continue };
            let type_ = self.type_of(&field.ty);
            if has_word(&field.attrs, "serde", "flatten")
                && type_ == Type::Map(Box::new(Type::Json))
            {
                read.rest = Some(name.to_string());
                continue;
            }
            read.fields.push(Field {
                wire: wire_name(&name.unraw().to_string(), &field.attrs, &item.attrs),
                name: name.to_string(),
                type_,
            });
        }
        read
    }

    fn type_of(&self, type_: &syn::Type) -> Type {
        let opaque = || Type::Opaque(type_.to_token_stream().to_string().replace(' ', ""));
        let syn::Type::Path(syn::TypePath { path, .. }) = type_ else {
            return opaque();
        };
        let Some(last) = path.segments.last() else {
            return opaque();
        };
        let argument = || match &last.arguments {
            PathArguments::AngleBracketed(it) => match it.args.last() {
                Some(GenericArgument::Type(inner)) => Box::new(self.type_of(inner)),
                _ => Box::new(opaque()),
            },
            _ => Box::new(opaque()),
        };
        match last.ident.to_string().as_str() {
            name if path.segments.len() == 1 && self.local.contains(name) => {
                Type::Named(format!("{}::{name}", self.module))
            }
            "bool" => Type::Bool,
            "i8" | "i16" | "i32" | "u8" | "u16" => Type::Int32,
            "i64" | "u32" | "u64" => Type::Int64,
            "f32" | "f64" => Type::Float,
            "String" => Type::Text,
            "Quantity" => Type::Quantity,
            "IntOrString" => Type::IntOrString,
            "Value" => Type::Json,
            "Option" => Type::Optional(argument()),
            "Vec" => Type::List(argument()),
            "BTreeMap" => Type::Map(argument()),
            name => {
                let ending = format!("::{name}");
                let paths = self.catalog.definitions.keys();
                let found =
                    paths.filter(|path| path.starts_with("k8s_openapi") && path.ends_with(&ending));
                found.max().cloned().map_or_else(opaque, Type::Named)
            }
        }
    }
}

fn enumeration(item: &syn::ItemEnum) -> Option<Definition> {
    let variants = item.variants.iter().map(|variant| {
        let name = variant.ident.to_string();
        variant
            .fields
            .is_empty()
            .then(|| (wire_name(&name, &variant.attrs, &item.attrs), name))
    });
    variants.collect::<Option<_>>().map(Definition::Enum)
}

fn wire_name(name: &str, own: &[Attribute], container: &[Attribute]) -> String {
    let is_field = name.starts_with(|character: char| !character.is_uppercase());
    let by_rule = || match text_setting(container, "serde", "rename_all").as_deref() {
        Some("camelCase") if is_field => as_serde_renames(name),
        Some("camelCase") => name.to_lower_camel_case(),
        Some("lowercase") => name.to_lowercase(),
        Some("UPPERCASE") => name.to_uppercase(),
        Some("snake_case") => name.to_snake_case(),
        Some("kebab-case") => name.to_kebab_case(),
        Some("SCREAMING_SNAKE_CASE") => name.to_shouty_snake_case(),
        _ => name.to_owned(),
    };
    text_setting(own, "serde", "rename").unwrap_or_else(by_rule)
}
