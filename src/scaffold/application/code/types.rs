//! The file of the kind's types.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_json::Value;

use super::printing::{self, doc};
use crate::{
    diagnostic::Result,
    project::templates,
    rust::{
        identifiers::{Scope, as_serde_renames},
        values::{Imports, Substitutes, Writer},
    },
    scaffold::application::{operator::Operator, spec::Bound},
};

pub fn file(operator: &Operator, kind_path: &str, variables: &Value) -> Result<String> {
    let mut imports = Imports::default();
    let substitutes = Substitutes::default();
    let kind = kind_path.rsplit("::").next().unwrap_or_default();
    ["", "Spec", "Status"]
        .iter()
        .for_each(|suffix| imports.reserve(&format!("{kind}{suffix}")));
    imports.reserve("Condition");
    let mut fields = TokenStream::new();
    let mut defaults = String::new();
    for field in &operator.spec.fields {
        let name = format_ident!("{}", field.name);
        let wire = &field.wire;
        let type_ = field.type_.tokens(&mut imports);
        let function = format!("default_{}", field.name);
        let text = doc(&field.doc);
        let rename =
            (as_serde_renames(&field.name) != *wire).then(|| quote!(#[serde(rename = #wire)]));
        let default = (!field.type_.is_optional()).then(|| quote!(#[serde(default = #function)]));
        let bound = field.bound.map(|bound| match bound {
            Bound::NotEmpty => quote!(#[schemars(length(min = 1))]),
            Bound::NotNegative => quote!(#[schemars(range(min = 0))]),
        });
        if default.is_some() {
            let writer = Writer::new(
                &operator.kinds.catalog,
                &mut imports,
                &substitutes,
                Scope::default(),
            );
            let (function, (statements, value)) = (
                format_ident!("{function}"),
                writer.write(&field.type_, &field.default),
            );
            defaults += &format!(
                "\n{}",
                printing::item(quote!(fn #function() -> #type_ { #statements #value }))?
            );
        }
        fields.extend(quote!(#text #rename #default #bound pub #name: #type_,));
    }
    let fields = printing::item(quote!(struct Spec { #fields }))?;
    let fields = fields.lines().filter(|line| line.starts_with(' '));
    let mut variables = variables.clone();
    variables["spec"] = serde_json::json!({
        "imports": imports.lines().strip_suffix('\n').unwrap_or_default(),
        "fields": Vec::from_iter(fields).join("\n"),
    });
    Ok(templates::render("api/types.rs.tera", &variables)? + &defaults)
}
