//! One function for each child, in modules by component.

use std::collections::{BTreeMap, HashMap};

use heck::ToSnakeCase;
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};

use super::{
    common::{Common, NAMES, User},
    label_groups::constant_pairs,
    printing,
    texts::Files,
};
use crate::{
    diagnostic::Result,
    formats::json::pointer_to,
    rust::{
        identifiers::{self, Scope},
        values::{Substitutes, Type, Writer},
    },
    scaffold::application::{
        child::{Child, Piece},
        fields::is_within,
        labels::pairs,
        operator::Operator,
    },
};

/// The names that the controller's file has for other things.
const TAKEN_MODULES: &str = "common core files k8s_openapi kube opgen_runtime opgen_testkit permissions serde_json std tests tokio";

/// The function that gives a child.
#[derive(Clone)]
pub struct Builder {
    pub module: Ident,
    pub function: Ident,
    pub takes_app: bool,
    pub is_fallible: bool,
}

/// A builder for each child, and the text of each module by its name.
pub fn modules(
    common: &mut Common,
    files: &mut Files,
) -> Result<(Vec<Builder>, BTreeMap<String, String>)> {
    let children = &common.operator.children;
    let mut builders = named(common.operator);
    let maps = children
        .iter()
        .enumerate()
        .filter(|(_, child)| child.is("", "ConfigMap") && !child.is_outside());
    let config_maps: HashMap<&str, usize> = maps
        .map(|(index, child)| (child.name.as_str(), index))
        .collect();
    // A workload calls the functions of its ConfigMaps, so their signatures come first.
    let mut order = Vec::from_iter(0..children.len());
    order.sort_by_key(|index| !children[*index].is("", "ConfigMap"));

    let mut modules: BTreeMap<String, (User, Vec<(bool, TokenStream)>)> = BTreeMap::new();
    for index in order {
        let child = &children[index];
        let builder = builders[index].clone();
        let (user, items) = modules
            .entry(builder.module.to_string())
            .or_insert_with(|| (User::new(Some("super::common")), Vec::new()));
        let mut substitutes = substitutes_for(common, user, files, child);
        let mounted = child
            .config_maps
            .iter()
            .filter_map(|name| config_maps.get(name.as_str()))
            .map(|index| &builders[*index]);
        let mounted = Vec::from_iter(
            mounted.filter(|_| child.is("apps", "DaemonSet Deployment StatefulSet")),
        );
        let is_rolled = !mounted.is_empty() && child.at("/spec/template").is_object();
        if is_rolled {
            let calls = mounted.iter().map(|mounted| {
                let module = (mounted.module != builder.module)
                    .then(|| user.imports.add(&format!("super::{}", mounted.module)))
                    .into_iter();
                let function = &mounted.function;
                let app = mounted.takes_app.then(|| quote!(app));
                quote!(&#(#module::)* #function(#app))
            });
            let calls = Vec::from_iter(calls);
            let roll = user.imports.add("opgen_runtime::roll_on_change");
            substitutes.amendments.insert(
                "/spec/template".to_owned(),
                quote!(#roll(&mut template, &[#(#calls),*])?;),
            );
        }

        let mut json = child.json.clone();
        if let Some(namespace) = &child.fixed_namespace {
            json["metadata"]["namespace"] = namespace.clone().into();
        }
        let called = Vec::from_iter(mounted.iter().map(|mounted| mounted.function.to_string()));
        let locals = NAMES.split(' ').chain(called.iter().map(String::as_str));
        let writer = Writer::new(
            &common.operator.kinds.catalog,
            &mut user.imports,
            &substitutes,
            Scope::reserving(locals),
        );
        let (statements, mut value) = writer.write(&child.kind.type_, &json);

        let is_fallible = is_rolled
            || child
                .texts
                .values()
                .flatten()
                .any(|piece| *piece == Piece::Password);
        let takes_app = mentions_app(&statements) || mentions_app(&value);
        let mut type_ = child.kind.type_.tokens(&mut user.imports);
        if is_fallible {
            let result = user.imports.add("opgen_runtime::Result");
            type_ = quote!(#result<#type_>);
            value = quote!(Ok(#value));
        }
        let function = &builder.function;
        let kind = takes_app
            .then(|| user.imports.add(common.kind_path))
            .into_iter();
        items.push((
            child.pod_template().is_none(),
            quote!(pub fn #function(#(app: &#kind)*) -> #type_ { #statements #value }),
        ));
        builders[index] = Builder {
            takes_app,
            is_fallible,
            ..builder
        };
    }

    let modules = modules.into_iter().map(|(name, (user, mut items))| {
        items.sort_by_key(|(is_secondary, _)| *is_secondary);
        let heading = match name.as_str() {
            "children" => "One function for each child.".to_owned(),
            "shared" => "The children that belong to no one component.".to_owned(),
            _ => format!("The children of the component `{name}`."),
        };
        let text = printing::file(
            &heading,
            &user.imports,
            items.into_iter().map(|(_, item)| item).collect(),
        )?;
        Ok((name, text))
    });
    Ok((builders, modules.collect::<Result<_>>()?))
}

fn named(operator: &Operator) -> Vec<Builder> {
    let mut taken = Scope::reserving(TAKEN_MODULES.split(' '));
    let mut modules: HashMap<String, (Ident, Scope)> = HashMap::new();
    let builders = operator.children.iter().map(|child| {
        let (module, words) = operator.components.place_of(child);
        let (module, functions) = modules.entry(module).or_insert_with_key(|words| {
            let name = identifiers::field(&words.chars().take(80).collect::<String>());
            let name = taken.take(&[
                name.clone(),
                format!("{}_component", name.trim_end_matches('_')),
            ]);
            (format_ident!("{name}"), Scope::reserving(NAMES.split(' ')))
        });
        let kind = child.manifest.kind.to_snake_case();
        let words = words.to_snake_case();
        let words = words.strip_suffix(&kind).unwrap_or(&words);
        let name = identifiers::field(&format!("{words} {kind}"));
        Builder {
            module: module.clone(),
            function: format_ident!("{}", functions.take_one(&name)),
            takes_app: true,
            is_fallible: false,
        }
    });
    builders.collect()
}

fn substitutes_for(
    common: &mut Common,
    user: &mut User,
    files: &mut Files,
    child: &Child,
) -> Substitutes {
    let operator = common.operator;
    let mut substitutes = Substitutes::default();
    for (pointer, index) in &child.fields {
        let field = &operator.spec.fields[*index];
        let place = operator
            .kinds
            .catalog
            .at(&child.kind.type_, pointer)
            .unwrap_or(Type::Json);
        let name = format_ident!("{}", field.name);
        let mut value = quote!(app.spec.#name);
        let converted = match (field.type_.without_option(), place.without_option()) {
            (Type::Int32, Type::IntOrString) => {
                let type_ = Type::IntOrString.tokens(&mut user.imports);
                Some(quote!(#type_::Int))
            }
            (Type::Int32, Type::Int64) => Some(quote!(i64::from)),
            _ => None,
        };
        let is_spelt =
            *place.without_option() == Type::Text && *field.type_.without_option() != Type::Text;
        value = match (field.type_.is_optional(), converted) {
            (true, Some(function)) => quote!(#value.map(#function)),
            (false, Some(function)) => quote!(#function(#value)),
            (true, None) if is_spelt => quote!(#value.map(|value| value.to_string())),
            (false, None) if is_spelt => quote!(#value.to_string()),
            _ if operator.kinds.catalog.is_copy(&field.type_) => value,
            _ => quote!(#value.clone()),
        };
        let kind = if field.type_.is_optional() {
            &mut substitutes.overrides
        } else {
            &mut substitutes.values
        };
        kind.insert(pointer.clone(), value);
    }
    child.walk(|place, value| {
        // A field's default has all of its value.
        if value.is_string()
            && !substitutes
                .values
                .keys()
                .any(|inner| is_within(&place.pointer, inner))
        {
            let is_binary = place.keys[0] == "binaryData" || place.key(0) == "caBundle";
            let text = (!is_binary)
                .then(|| files.expression(common, user, child, &place.pointer))
                .flatten();
            substitutes
                .texts
                .extend(text.map(|text| (place.pointer.clone(), text)));
        }
    });
    for pointer in &child.labels {
        let mut labels = common.labels(user, constant_pairs(child, pointer));
        let varying = pairs(child.at(pointer)).filter_map(|(key, given)| {
            let pointer = pointer_to(pointer, &key);
            let value = match (
                substitutes.values.get(&pointer),
                substitutes.overrides.get(&pointer),
                substitutes.texts.get(&pointer),
            ) {
                (Some(value), ..) | (None, None, Some(value)) => value.clone(),
                (None, Some(option), _) => quote!(#option.unwrap_or_else(|| #given.to_owned())),
                (None, None, None) => child
                    .texts
                    .contains_key(&pointer)
                    .then(|| quote!(#given.to_owned()))?,
            };
            Some(quote!((#key.to_owned(), #value)))
        });
        let varying = Vec::from_iter(varying);
        if !varying.is_empty() {
            labels = quote!(#labels.into_iter().chain([#(#varying),*]).collect());
        }
        substitutes.values.insert(pointer.clone(), labels);
    }
    substitutes
}

pub fn mentions_app(tokens: &TokenStream) -> bool {
    tokens.clone().into_iter().any(|token| match token {
        TokenTree::Ident(it) => it == "app",
        TokenTree::Group(it) => mentions_app(&it.stream()),
        _ => false,
    })
}
