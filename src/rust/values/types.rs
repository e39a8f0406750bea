//! As much of a Rust type as it takes to write a value of it.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::quote;

use super::Imports;
use crate::formats::json::pointer_keys;

pub(super) const QUANTITY: &str = "k8s_openapi::apimachinery::pkg::api::resource::Quantity";
pub(super) const INT_OR_STRING: &str = "k8s_openapi::apimachinery::pkg::util::intstr::IntOrString";
pub(super) const OBJECT_META: &str = "k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta";
pub(super) const BYTE_STRING: &str = "k8s_openapi::ByteString";
pub(super) const MAP: &str = "std::collections::BTreeMap";
pub(super) const JSON: &str = "serde_json::Value";

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Bool,
    Int32,
    Int64,
    Float,
    Text,
    Bytes,
    Quantity,
    IntOrString,
    Json,
    Optional(Box<Type>),
    List(Box<Type>),
    Map(Box<Type>),
    /// By its path in the catalog.
    Named(String),
    /// One of which opgen can write no value, by its spelling.
    Opaque(String),
}

pub(super) enum Definition {
    Struct(Struct),
    /// Each variant's name on the wire, and in Rust.
    Enum(Vec<(String, String)>),
    Newtype(Type),
}

#[derive(Default)]
pub(super) struct Struct {
    pub fields: Vec<Field>,
    /// The flattened map that takes all other fields.
    pub rest: Option<String>,
    /// The struct in the field `spec`, if that holds all of these but `metadata` and `status`.
    pub flattened: Option<String>,
    pub has_default: bool,
    /// Whether the project's k8s-openapi has fields besides these.
    pub is_incomplete: bool,
    /// Whether the API server lets a field be left out that is no `Option` here.
    pub is_lenient: bool,
}

pub(super) struct Field {
    pub wire: String,
    pub name: String,
    pub type_: Type,
}

/// The named types.
#[derive(Default)]
pub struct Catalog {
    pub(super) definitions: HashMap<String, Definition>,
    pub(super) copied: Vec<String>,
}

impl Struct {
    pub fn field(&self, wire: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.wire == wire)
    }
}

impl Catalog {
    /// The type of what a value of `parent` holds under `step`, a key or an index.
    pub fn below(&self, parent: &Type, step: &str) -> Option<Type> {
        match parent {
            Type::Json => Some(Type::Json),
            Type::Optional(inner) => self.below(inner, step),
            Type::List(item) | Type::Map(item) => Some((**item).clone()),
            Type::Named(path) => match self.definitions.get(path)? {
                Definition::Struct(it) => it
                    .field(step)
                    .map(|field| field.type_.clone())
                    .or(it.rest.as_ref().map(|_| Type::Json)),
                Definition::Newtype(inner) => self.below(inner, step),
                Definition::Enum(_) => None,
            },
            _ => None,
        }
    }

    /// The type of what a value of `root` holds at a JSON pointer.
    pub fn at(&self, root: &Type, pointer: &str) -> Option<Type> {
        pointer_keys(pointer).try_fold(root.clone(), |outer, key| self.below(&outer, &key))
    }

    pub fn is_copy(&self, type_: &Type) -> bool {
        match type_ {
            Type::Bool | Type::Int32 | Type::Int64 | Type::Float => true,
            Type::Optional(inner) => self.is_copy(inner),
            Type::Named(path) => self.copied.contains(path),
            _ => false,
        }
    }
}

impl Type {
    pub fn optional(self) -> Self {
        Self::Optional(Box::new(self))
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Optional(_))
    }

    pub fn without_option(&self) -> &Self {
        match self {
            Self::Optional(inner) => inner,
            other => other,
        }
    }

    pub fn tokens(&self, imports: &mut Imports) -> TokenStream {
        match self {
            Self::Bool => quote!(bool),
            Self::Int32 => quote!(i32),
            Self::Int64 => quote!(i64),
            Self::Float => quote!(f64),
            Self::Text => quote!(String),
            Self::Bytes => imports.add(BYTE_STRING),
            Self::Quantity => imports.add(QUANTITY),
            Self::IntOrString => imports.add(INT_OR_STRING),
            Self::Json | Self::Opaque(_) => imports.add(JSON),
            Self::Optional(inner) => {
                let inner = inner.tokens(imports);
                quote!(Option<#inner>)
            }
            Self::List(item) => {
                let item = item.tokens(imports);
                quote!(Vec<#item>)
            }
            Self::Map(value) => {
                let map = imports.add(MAP);
                let value = value.tokens(imports);
                quote!(#map<String, #value>)
            }
            Self::Named(path) => imports.add(path),
        }
    }

    /// For a message.
    pub fn spelling(&self) -> String {
        let tokens = self.tokens(&mut Imports::default()).to_string();
        tokens.replace(' ', "").replace(',', ", ")
    }
}
