//! The functions for names and labels that all children share, and the calls of them.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::{
    label_groups::{LabelGroups, slice_of},
    printing::{self, doc},
};
use crate::{
    diagnostic::Result,
    rust::values::Imports,
    scaffold::application::{
        child::{NameForm, Piece},
        operator::Operator,
    },
};

/// No variable or function of a child may take these names.
pub const NAMES: &str = "app cluster_name_for instance_of labels_for labels_from name_for namespace_of \
    random_password roll_on_change workload_name_for";

pub struct Common<'a> {
    pub operator: &'a Operator,
    pub kind_path: &'a str,
    groups: LabelGroups,
    /// The functions that something calls.
    used: BTreeSet<&'static str>,
    secret_names: BTreeMap<usize, Piece>,
}

/// A file that uses them.
pub struct User {
    pub imports: Imports,
    /// How it reaches their module. That module itself needs no path.
    pub common_path: Option<&'static str>,
}

impl User {
    pub fn new(common_path: Option<&'static str>) -> Self {
        let mut imports = Imports::default();
        "Box Default None Ok Option Some String Vec"
            .split(' ')
            .chain(common_path.is_none().then_some("Labels"))
            .for_each(|name| imports.reserve(name));
        Self {
            imports,
            common_path,
        }
    }

    fn item(&mut self, name: &str) -> TokenStream {
        match self.common_path {
            Some(path) => self.imports.add(&format!("{path}::{name}")),
            None => name.parse().unwrap_or_default(),
        }
    }
}

impl<'a> Common<'a> {
    pub fn new(operator: &'a Operator, kind_path: &'a str) -> Self {
        Self {
            operator,
            kind_path,
            groups: LabelGroups::new(&operator.children),
            used: BTreeSet::new(),
            secret_names: BTreeMap::new(),
        }
    }

    fn function(&mut self, user: &mut User, name: &'static str) -> TokenStream {
        self.used.insert(name);
        user.item(name)
    }

    /// A `String`.
    pub fn piece(&mut self, user: &mut User, piece: &Piece) -> TokenStream {
        let (function, suffix) = match piece {
            Piece::Literal(text) => return quote!(#text.to_owned()),
            Piece::Password => {
                let function = user.imports.add("opgen_runtime::random_password");
                return quote!(#function()?);
            }
            Piece::SecretName(index) => {
                let field = &self.operator.spec.fields[*index];
                let name = format_ident!("{}", field.name);
                let Some(fallback) = &field.fallback_name else {
                    return quote!(app.spec.#name.clone());
                };
                self.secret_names.insert(*index, fallback.clone());
                let function = user.item(&format!("{name}_for"));
                return quote!(#function(app));
            }
            Piece::Namespace => ("namespace_of", None),
            Piece::Instance => ("instance_of", None),
            Piece::Name(NameForm::Plain, suffix) => ("name_for", Some(suffix)),
            Piece::Name(NameForm::Workload, suffix) => ("workload_name_for", Some(suffix)),
            Piece::Name(NameForm::Cluster, suffix) => ("cluster_name_for", Some(suffix)),
        };
        let function = self.function(user, function);
        let suffix = suffix.into_iter();
        quote!(#function(app #(, #suffix)*))
    }

    /// A map of `labels`, and of the instance's own if it has one.
    pub fn labels(&mut self, user: &mut User, labels: Vec<(String, String)>) -> TokenStream {
        let (groups, rest) = self.groups.split(labels);
        let mut groups = Vec::from_iter(
            groups
                .into_iter()
                .map(|group| user.item(&group.to_string())),
        );
        groups.extend((!rest.is_empty()).then(|| slice_of(&rest)));
        let (function, app) = match self.operator.labels.instance_key {
            Some(_) => (self.function(user, "labels_for"), quote!(app,)),
            None => (self.function(user, "labels_from"), quote!()),
        };
        quote!(#function(#app &[#(#groups),*]))
    }

    /// `None` if nothing calls it.
    pub fn module(mut self) -> Result<Option<String>> {
        let user = &mut User::new(None);
        let mut functions = Vec::new();
        for (index, fallback) in std::mem::take(&mut self.secret_names) {
            let field = format_ident!("{}", self.operator.spec.fields[index].name);
            let kind = user.imports.add(self.kind_path);
            let name = format_ident!("{field}_for");
            let generated = self.piece(user, &fallback);
            functions.push(quote! {
                /// The user's Secret, or else the generated one.
                pub fn #name(app: &#kind) -> String {
                    let chosen = app.spec.#field.clone();
                    chosen.unwrap_or_else(|| #generated)
                }
            });
        }
        let has_labels = self.used.iter().any(|helper| helper.starts_with("labels"));
        let mut items = Vec::from_iter(has_labels.then(|| {
            quote!(
                type Labels = &'static [(&'static str, &'static str)];
            )
        }));
        items.extend(self.groups.constants());
        if self.used.contains("labels_for") {
            self.used.insert("instance_of");
        }
        if self.used.contains("cluster_name_for") {
            self.used.insert("namespace_of");
        }
        items.extend(
            self.used
                .iter()
                .rev()
                .map(|helper| self.definition(&mut user.imports, helper)),
        );
        items.extend(functions);
        let heading = "The names and labels that the children share.";
        (!items.is_empty())
            .then(|| printing::file(heading, &user.imports, items))
            .transpose()
    }

    fn definition(&self, imports: &mut Imports, name: &str) -> TokenStream {
        let pairs = quote! {
            let pairs = groups.concat().into_iter();
            let pairs = pairs.map(|(key, value)| (key.to_owned(), value.to_owned()));
        };
        if name == "labels_from" {
            let map = imports.add("std::collections::BTreeMap");
            return quote!(pub fn labels_from(groups: &[Labels]) -> #map<String, String> { #pairs pairs.collect() });
        }
        let kind = imports.add(self.kind_path);
        imports.add("kube::ResourceExt");
        let mut runtime = |function: &str| imports.add(&format!("opgen_runtime::{function}"));
        let (text, body) = match name {
            "name_for" => {
                let function = runtime("child_name");
                (
                    "`<instance>-<suffix>`.",
                    quote!(#function(&app.name_any(), suffix)),
                )
            }
            "workload_name_for" => {
                let function = runtime("workload_name");
                (
                    "`<instance>-<suffix>`, short enough for a StatefulSet or a CronJob.",
                    quote!(#function(&app.name_any(), suffix)),
                )
            }
            "cluster_name_for" => {
                let function = runtime("cluster_child_name");
                (
                    "With a hash, as instances in two namespaces may have one name.",
                    quote!(#function(&namespace_of(app), &app.name_any(), suffix)),
                )
            }
            "instance_of" => {
                let function = runtime("label_value");
                return quote!(pub fn instance_of(app: &#kind) -> String { #function(&app.name_any()) });
            }
            "namespace_of" => {
                return quote!(pub fn namespace_of(app: &#kind) -> String { app.namespace().unwrap_or_default() });
            }
            _ => {
                let map = imports.add("std::collections::BTreeMap");
                let key = &self.operator.labels.instance_key;
                return quote! {
                    /// With the instance's own label, so that no selector matches the pods of another instance.
                    pub fn labels_for(app: &#kind, groups: &[Labels]) -> #map<String, String> {
                        #pairs
                        let instance = (#key.to_owned(), instance_of(app));
                        pairs.chain([instance]).collect()
                    }
                };
            }
        };
        let text = doc(text);
        let name = format_ident!("{name}");
        quote!(#text pub fn #name(app: &#kind, suffix: &str) -> String { #body })
    }
}
