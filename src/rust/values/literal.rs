//! Writes a value that fits its type as a Rust expression.

use std::collections::HashMap;

use k8s_openapi::ByteString;
use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, format_ident, quote};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    Imports,
    types::{Catalog, Definition, JSON, MAP, Struct, Type},
};
use crate::{
    formats::json::{pointer_to, text},
    rust::identifiers::{self, Scope},
};

/// Fields that a reader looks for first. The rest keep the type's order.
const LEADING: [&str; 7] = [
    "metadata",
    "name",
    "image",
    "command",
    "args",
    "initContainers",
    "containers",
];
/// What is this far inside an expression, and has as many levels itself, gets a `let`.
const DEEP: usize = 3;

/// What to write in place of parts of a value, by their JSON pointers.
#[derive(Default)]
pub struct Substitutes {
    /// Of the place's type, less any `Option`.
    pub values: HashMap<String, TokenStream>,
    /// A `String`, for whatever holds one.
    pub texts: HashMap<String, TokenStream>,
    /// An `Option`, which falls back on what would have been written, if there is anything.
    pub overrides: HashMap<String, TokenStream>,
    /// A statement that changes the pod template there, which is called `template`.
    pub amendments: HashMap<String, TokenStream>,
}

pub struct Writer<'a> {
    catalog: &'a Catalog,
    imports: &'a mut Imports,
    substitutes: &'a Substitutes,
    locals: Scope,
    /// They go before the expression.
    statements: Vec<TokenStream>,
    may_hoist: bool,
}

#[derive(Clone, Copy)]
struct Place<'a> {
    pointer: &'a str,
    /// The nearest field.
    field: &'a str,
    depth: usize,
}

impl<'a> Writer<'a> {
    /// `locals` has the names that no variable may hide.
    pub fn new(
        catalog: &'a Catalog,
        imports: &'a mut Imports,
        substitutes: &'a Substitutes,
        locals: Scope,
    ) -> Self {
        Self {
            catalog,
            imports,
            substitutes,
            locals,
            statements: Vec::new(),
            may_hoist: true,
        }
    }

    /// The statements, and the expression that follows them.
    pub fn write(mut self, type_: &Type, value: &Value) -> (TokenStream, TokenStream) {
        let root = Place {
            pointer: "",
            field: "",
            depth: 0,
        };
        let expression = self.expression(type_, value, root);
        (self.statements.into_iter().collect(), expression)
    }

    fn expression(&mut self, type_: &Type, value: &Value, place: Place) -> TokenStream {
        let given = self.substitutes.overrides.get(place.pointer);
        if value.is_null() && type_.is_optional() {
            return given.cloned().unwrap_or(quote!(None));
        }
        let inner = type_.without_option();
        let written = match given {
            Some(given) => {
                let may_hoist = std::mem::replace(&mut self.may_hoist, false);
                let fallback = self.present(inner, value, place);
                self.may_hoist = may_hoist;
                let given = if *inner == Type::Json {
                    self.as_json(given)
                } else {
                    given.clone()
                };
                match value {
                    Value::Bool(_) | Value::Number(_) => quote!(#given.unwrap_or(#fallback)),
                    _ => quote!(#given.unwrap_or_else(|| #fallback)),
                }
            }
            None => self.present(inner, value, place),
        };
        if type_.is_optional() {
            quote!(Some(#written))
        } else {
            written
        }
    }

    fn as_json(&mut self, option: &TokenStream) -> TokenStream {
        let json = self.imports.add(JSON);
        quote!(#option.map(#json::from))
    }

    fn present(&mut self, type_: &Type, value: &Value, place: Place) -> TokenStream {
        if let Some(substitute) = self.substitutes.values.get(place.pointer) {
            let json = (*type_ == Type::Json).then(|| self.imports.add(JSON));
            return json.map_or(substitute.clone(), |json| quote!(#json::from(#substitute)));
        }
        match type_ {
            Type::Bool => (value == true).to_token_stream(),
            Type::Int32 | Type::Int64 => integer(value, place.field),
            Type::Float => float(value),
            Type::Text => self.string(value, place),
            Type::Bytes => {
                let bytes = ByteString::deserialize(value).unwrap_or_default();
                let name = type_.tokens(self.imports);
                let bytes = Literal::byte_string(&bytes.0);
                quote!(#name(#bytes.to_vec()))
            }
            Type::Quantity => {
                let name = type_.tokens(self.imports);
                let amount = self.string(value, place);
                quote!(#name(#amount))
            }
            Type::IntOrString => {
                let name = type_.tokens(self.imports);
                let number = integer(value, "");
                let string = value.is_string().then(|| self.string(value, place));
                string.map_or(
                    quote!(#name::Int(#number)),
                    |string| quote!(#name::String(#string)),
                )
            }
            Type::Json | Type::Opaque(_) => self.json(value, place),
            Type::Optional(_) => self.expression(type_, value, place),
            Type::List(item) => match self.items(item, value, place) {
                items if items.is_empty() => quote!(Vec::new()),
                items => quote!(vec![#(#items),*]),
            },
            Type::Map(item) => self.map(item, value.as_object().into_iter().flatten(), place),
            Type::Named(path) => self.named(path, value, place),
        }
    }

    fn string(&self, value: &Value, place: Place) -> TokenStream {
        match (self.substitutes.texts.get(place.pointer), text(value)) {
            (Some(substitute), _) => substitute.clone(),
            (None, "") => quote!(String::new()),
            (None, text) => quote!(#text.to_owned()),
        }
    }

    fn items(&mut self, type_: &Type, list: &Value, place: Place) -> Vec<TokenStream> {
        let items = list.as_array().into_iter().flatten().enumerate();
        let items = items.map(|(index, element)| {
            let pointer = &format!("{}/{index}", place.pointer);
            self.expression(type_, element, Place { pointer, ..place })
        });
        items.collect()
    }

    fn map<'v>(
        &mut self,
        type_: &Type,
        entries: impl Iterator<Item = (&'v String, &'v Value)>,
        place: Place,
    ) -> TokenStream {
        let entries = entries.map(|(key, entry)| {
            let pointer = &pointer_to(place.pointer, key);
            let value = self.expression(type_, entry, Place { pointer, ..place });
            quote!((#key.to_owned(), #value))
        });
        let entries = Vec::from_iter(entries);
        let map = self.imports.add(MAP);
        if entries.is_empty() {
            quote!(#map::new())
        } else {
            quote!(#map::from([#(#entries),*]))
        }
    }

    fn json(&mut self, value: &Value, place: Place) -> TokenStream {
        let json = self.imports.add(JSON);
        let scalar = match value {
            Value::Null => return quote!(#json::Null),
            Value::Array(_) => {
                let items = self.items(&Type::Json, value, place);
                return quote!(#json::Array(vec![#(#items),*]));
            }
            Value::Object(entries) if entries.is_empty() => {
                return quote!(#json::Object(Default::default()));
            }
            Value::Object(entries) => {
                let entries = entries.iter().map(|(key, entry)| {
                    let pointer = &pointer_to(place.pointer, key);
                    let value = self.expression(&Type::Json, entry, Place { pointer, ..place });
                    quote!((#key, #value))
                });
                let entries = Vec::from_iter(entries);
                return quote!(#json::from_iter([#(#entries),*]));
            }
            Value::Bool(it) => quote!(#it),
            Value::Number(it) => match it.as_i64() {
                Some(whole) if i32::try_from(whole).is_err() => quote!(#whole),
                Some(_) => integer(value, ""),
                None => float(value),
            },
            Value::String(it) => self
                .substitutes
                .texts
                .get(place.pointer)
                .cloned()
                .unwrap_or(quote!(#it)),
        };
        quote!(#json::from(#scalar))
    }

    fn named(&mut self, path: &str, value: &Value, place: Place) -> TokenStream {
        let name = self.imports.add(path);
        let definition = match self.catalog.definitions.get(path) {
            Some(Definition::Struct(it)) => it,
            Some(Definition::Newtype(inner)) => {
                // The place's own substitutes are of the outer type.
                let held = match inner {
                    Type::Optional(_) if value.is_null() => quote!(None),
                    Type::Optional(inner) => {
                        let held = self.present(inner, value, place);
                        quote!(Some(#held))
                    }
                    _ => self.present(inner, value, place),
                };
                return quote!(#name(#held));
            }
            Some(Definition::Enum(variants)) => {
                let found = variants.iter().find(|(wire, _)| value == wire);
                let variant = found.map(|(_, variant)| format_ident!("{variant}"));
                return quote!(#name::#variant);
            }
            None => return quote!(#name::default()),
        };
        let empty = Map::new();
        let entries = value.as_object().unwrap_or(&empty);
        let amendment = self.substitutes.amendments.get(place.pointer);
        let variable = variable_for(path, value, place).filter(|_| self.may_hoist);
        let depth = if variable.is_some() { 0 } else { place.depth };
        let written = self.structure(&name, definition, entries, Place { depth, ..place });
        let Some(variable) = variable else {
            return written;
        };
        let variable = format_ident!("{}", self.locals.take_one(&variable));
        self.statements.push(match amendment {
            Some(amendment) => quote!(let mut #variable = #written; #amendment),
            None => quote!(let #variable = #written;),
        });
        quote!(#variable)
    }

    fn structure(
        &mut self,
        name: &TokenStream,
        definition: &Struct,
        entries: &Map<String, Value>,
        place: Place,
    ) -> TokenStream {
        let mut fields = Vec::from_iter(&definition.fields);
        fields.sort_by_key(|field| {
            LEADING
                .iter()
                .position(|name| *name == field.wire)
                .unwrap_or(usize::MAX)
        });
        let mut written = Vec::new();
        let mut is_whole = !definition.is_incomplete;
        if let Some(path) = &definition.flattened {
            fields.retain(|field| ["metadata", "status"].contains(&field.wire.as_str()));
            let mut spec = entries.clone();
            spec.remove("metadata");
            let spec = self.named(path, &spec.into(), place);
            written.push(quote!(spec: #spec));
        }
        for field in fields {
            let value = match entries.get(&field.wire) {
                Some(value) => {
                    let pointer = &pointer_to(place.pointer, &field.wire);
                    let inner = Place {
                        pointer,
                        field: &field.wire,
                        depth: place.depth + 1,
                    };
                    self.expression(&field.type_, value, inner)
                }
                None if definition.has_default => {
                    is_whole = false;
                    continue;
                }
                None if field.type_.is_optional() => quote!(None),
                None => quote!(Default::default()),
            };
            let name = format_ident!("{}", field.name);
            let is_shorthand =
                value.clone().into_iter().nth(1).is_none() && name == value.to_string();
            written.push(if is_shorthand {
                quote!(#name)
            } else {
                quote!(#name: #value)
            });
        }
        if let (Some(rest), None) = (&definition.rest, &definition.flattened) {
            let mut others = entries
                .iter()
                .filter(|(key, _)| definition.field(key).is_none())
                .peekable();
            if others.peek().is_some() || !definition.has_default {
                let rest = format_ident!("{rest}");
                let map = self.map(&Type::Json, others, place);
                written.push(quote!(#rest: #map));
            } else {
                is_whole = false;
            }
        }
        match is_whole {
            true => quote!(#name { #(#written),* }),
            false if written.is_empty() => quote!(#name::default()),
            false => quote!(#name { #(#written,)* ..Default::default() }),
        }
    }
}

/// What to call a struct that reads better with a `let` of its own.
fn variable_for(path: &str, value: &Value, place: Place) -> Option<String> {
    let name = match path.rsplit("::").next()? {
        _ if place.pointer.is_empty() => return None,
        "PodTemplateSpec" => "template".to_owned(),
        "PodSpec" => "pod".to_owned(),
        "Container" => format!("{} container", text(&value["name"])),
        own_name if place.depth >= DEEP && has_levels(value, DEEP) => own_name.to_owned(),
        _ => return None,
    };
    Some(identifiers::field(&name))
}

fn has_levels(value: &Value, levels: usize) -> bool {
    match value {
        Value::Object(it) => levels == 1 || it.values().any(|inner| has_levels(inner, levels - 1)),
        Value::Array(it) => it.iter().any(|inner| has_levels(inner, levels)),
        _ => false,
    }
}

fn integer(value: &Value, field: &str) -> TokenStream {
    let number = value.as_i64().unwrap_or_default();
    let spelt = match field {
        "mode" | "defaultMode" if (1..=0o7777).contains(&number) => format!("0o{number:o}"),
        _ => number.to_string(),
    };
    spelt.parse().unwrap_or_default()
}

fn float(value: &Value) -> TokenStream {
    let number = value.as_f64().unwrap_or_default();
    format!("{number:?}").parse().unwrap_or_default()
}
