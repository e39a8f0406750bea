//! Chooses a Rust type for each schema, and defines those that need defining, once each.

use std::collections::HashMap;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use serde_json::{Value, json};

use super::{
    attributes::{self, Base},
    reused,
};
use crate::{
    crd::schema::{Keyword, Schema, SchemaBuf},
    formats::{
        digest::hash,
        json::{list, text},
    },
    model::names::TYPES_IN_USE,
    rust::identifiers::{self, Scope},
};

/// Besides those of every scaffold.
const IMPORTED_NAMES: &str =
    "AsRef Drop Eq Extend Fn Iterator Ord ToOwned ToString TryFrom TryInto Unpin";

pub struct Item {
    /// The field of the spec or status under which it was first met, if any.
    pub section: Option<String>,
    pub tokens: TokenStream,
}

pub struct Types {
    pub items: Vec<Item>,
    pub losses: Vec<String>,
    names: Scope,
    /// By a hash of the schema that each stands for.
    defined: HashMap<String, Ident>,
}

/// Where a schema is, and so what its type should be called.
#[derive(Clone)]
pub struct Site {
    pub path: String,
    pub name: String,
    pub parent: String,
}

/// A type, and the keywords that it does not express.
struct Use {
    type_: TokenStream,
    base: Base,
    rest: SchemaBuf,
}

impl Types {
    pub fn new(kind: &str) -> Self {
        let mut names = Scope::default();
        let own = ["", "Spec", "Status"].map(|suffix| format!("{kind}{suffix}"));
        let in_use = TYPES_IN_USE.split(' ').filter(|name| {
            ![
                "Condition",
                "Container",
                "ContainerPort",
                "Probe",
                "Service",
            ]
            .contains(name)
        });
        for name in in_use
            .chain(IMPORTED_NAMES.split(' '))
            .map(str::to_owned)
            .chain(own)
        {
            names.take(&[name]);
        }
        Self {
            items: Vec::new(),
            losses: Vec::new(),
            names,
            defined: HashMap::new(),
        }
    }

    pub fn report_loss(&mut self, path: &str, what: &str) {
        self.losses.push(format!(
            "{}: {what}",
            if path.is_empty() { "." } else { path }
        ));
    }

    /// The keywords of `node` that a CRD can have. The others are reported.
    pub fn keywords(&mut self, node: Schema, path: &str) -> SchemaBuf {
        let mut keywords = SchemaBuf::from(node);
        keywords.retain(|keyword, value| {
            let known = Keyword::parse(keyword);
            let is_data = matches!(known, Some(Keyword::Default | Keyword::Example));
            let says_nothing = value.is_null() || *value == false && !is_data;
            let is_supported = known.is_some_and(attributes::is_supported);
            if !is_supported && !says_nothing {
                self.report_loss(path, &format!("a v1 CRD cannot have `{keyword}`"));
            }
            is_supported && !says_nothing
        });
        keywords
    }

    fn choose(&mut self, mut rest: SchemaBuf, site: &Site) -> Use {
        let type_name = rest.remove(Keyword::Type).unwrap_or_default();
        let is_int_or_string = rest.view().is_int_or_string();
        let preserves = rest.view().preserves_unknown_fields();
        let (type_, base) = match text(&type_name) {
            _ if is_int_or_string => (int_or_string(&mut rest), Base::Other),
            "boolean" => (quote!(bool), Base::Other),
            "integer" if rest.view().format() == "int32" => number(&mut rest, "int32", quote!(i32)),
            "integer" => number(&mut rest, "int64", quote!(i64)),
            "number" => number(&mut rest, "double", quote!(f64)),
            "string"
                if rest
                    .view()
                    .enum_values()
                    .is_some_and(|values| values.iter().any(Value::is_string)) =>
            {
                (self.enumeration(&mut rest, site), Base::Other)
            }
            "string" => (quote!(String), Base::Text),
            "array" => {
                let items = rest.remove(Keyword::Items).unwrap_or_default();
                let item = self.element(Schema::new(&items), site, "[*]");
                (quote!(Vec<#item>), Base::List)
            }
            "object" if !rest.view().has(Keyword::Properties) => {
                (self.map(&mut rest, site, preserves), Base::Other)
            }
            "object" => (self.structure(&mut rest, site), Base::Other),
            _ => {
                rest.remove(Keyword::PreserveUnknownFields);
                if !preserves {
                    self.report_loss(
                        &site.path,
                        "it has no type that a v1 CRD can have, and now takes any JSON",
                    );
                }
                (quote!(Value), Base::Other)
            }
        };
        Use { type_, base, rest }
    }

    fn map(&mut self, rest: &mut SchemaBuf, site: &Site, preserves: bool) -> TokenStream {
        match rest.remove(Keyword::AdditionalProperties) {
            Some(values @ Value::Object(_)) => {
                let value = self.element(Schema::new(&values), site, ".*");
                quote!(BTreeMap<String, #value>)
            }
            Some(anything) => {
                rest.set(Keyword::AdditionalProperties, anything);
                rest.set_verbatim(Keyword::PreserveUnknownFields, preserves);
                quote!(BTreeMap<String, Value>)
            }
            None if preserves => {
                rest.remove(Keyword::PreserveUnknownFields);
                quote!(BTreeMap<String, Value>)
            }
            None => self.structure(rest, site),
        }
    }

    /// The type of a list's items or a map's values, which have no field to hang attributes on.
    fn element(&mut self, node: Schema, owner: &Site, step: &str) -> TokenStream {
        let site = Site {
            path: format!("{}{step}", owner.path),
            name: identifiers::singular(&owner.name),
            parent: owner.parent.clone(),
        };
        let keywords = self.keywords(node, &site.path);
        let is_struct = node.type_() == "object"
            && node.get(Keyword::Properties).is_object()
            && !node.is_nullable();
        if is_struct && reused::type_for(node).is_none() {
            let name = self.define(node.json(), &site, |types, name| {
                types.struct_item(name, keywords, &site, quote!())
            });
            return quote!(#name);
        }
        let inner = Site {
            name: format!("{}Value", site.name),
            ..site.clone()
        };
        let is_bare = keywords.view().has_only(&[Keyword::Type, Keyword::Enum]);
        let Use {
            type_,
            base,
            mut rest,
        } = self.choose(keywords, if is_bare { &site } else { &inner });
        if is_struct || rest.is_empty() {
            return type_;
        }
        let docs = attributes::docs(rest.remove(Keyword::Description).as_ref());
        let type_ = if rest.view().has(Keyword::Nullable) {
            quote!(Option<#type_>)
        } else {
            type_
        };
        let attributes = attributes::schemars(rest, base);
        let name = self.define(&json!({"newtype": node.json()}), &site, |_, name| {
            let derives = derives();
            quote!(#docs #derives pub struct #name(#attributes pub #type_);)
        });
        quote!(#name)
    }

    fn structure(&mut self, rest: &mut SchemaBuf, site: &Site) -> TokenStream {
        let mut own = rest.split_off(&[
            Keyword::Properties,
            Keyword::Required,
            Keyword::AdditionalProperties,
            Keyword::PreserveUnknownFields,
            Keyword::EmbeddedResource,
        ]);
        own.set(Keyword::Type, "object");
        if let Some(path) = reused::type_for(own.view()) {
            return path.parse().unwrap_or_default();
        }
        let name = self.define(own.view().json(), site, |types, name| {
            types.struct_item(name, own.clone(), site, quote!())
        });
        quote!(#name)
    }

    fn enumeration(&mut self, rest: &mut SchemaBuf, site: &Site) -> TokenStream {
        let given = rest.remove(Keyword::Enum).unwrap_or_default();
        let mut seen = std::collections::HashSet::new();
        let values: Vec<&str> = list(&given)
            .iter()
            .filter_map(Value::as_str)
            .filter(|value| seen.insert(*value))
            .collect();
        if !list(&given).iter().all(Value::is_string) {
            rest.set(Keyword::Enum, given.clone());
        }
        let name = self.define(&json!(values), site, |_, name| {
            let mut scope = Scope::default();
            let variants = values.iter().enumerate().map(|(index, wire)| {
                let variant = format_ident!("{}", scope.take(&[identifiers::capitalized(wire)]));
                let rename = (variant != wire).then(|| quote!(#[serde(rename = #wire)]));
                let default = (index == 0).then(|| quote!(#[default]));
                quote!(#default #rename #variant)
            });
            quote! {
                #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
                pub enum #name { #(#variants),* }
            }
        });
        quote!(#name)
    }

    /// The name of the type for `schema`, which `item` defines if it is new.
    fn define(
        &mut self,
        schema: &Value,
        site: &Site,
        item: impl FnOnce(&mut Self, &Ident) -> TokenStream,
    ) -> Ident {
        let key = hash(schema.to_string());
        if let Some(name) = self.defined.get(&key) {
            return name.clone();
        }
        // A derive's own type parameters have one letter.
        let preferred = [site.name.clone(), format!("{}{}", site.parent, site.name)];
        let name = format_ident!(
            "{}",
            self.names
                .take(&preferred[usize::from(site.name.len() == 1)..])
        );
        self.defined.insert(key, name.clone());
        self.add(site, |types| item(types, &name));
        name
    }

    /// Adds an item, before those that it needs.
    pub fn add(&mut self, site: &Site, item: impl FnOnce(&mut Self) -> TokenStream) {
        let section = site
            .path
            .split('.')
            .nth(2)
            .map(|step| identifiers::field(step.trim_end_matches("[*]")));
        let place = self.items.len();
        let tokens = TokenStream::new();
        self.items.push(Item { section, tokens });
        self.items[place].tokens = item(self);
    }

    /// `extra` goes after the derive.
    pub fn struct_item(
        &mut self,
        name: &Ident,
        mut keywords: SchemaBuf,
        site: &Site,
        extra: TokenStream,
    ) -> TokenStream {
        keywords.remove(Keyword::Type);
        let docs = attributes::docs(keywords.remove(Keyword::Description).as_ref());
        let members = keywords.split_off(&[Keyword::Properties, Keyword::Required]);
        let members = members.view();
        let is_plain =
            |name| members.property(name).exists() && !members.property(name).is_nullable();
        if !members.required().all(is_plain) {
            keywords.set(Keyword::Required, members.get(Keyword::Required).clone());
        }

        let mut scope = Scope::default();
        // kube keeps these names for the root's own fields.
        for taken in ["api_version", "kind", "metadata", "status"]
            .iter()
            .filter(|_| site.path.is_empty())
        {
            scope.take(&[(*taken).to_owned()]);
        }
        let mut fields = Vec::new();
        for (wire, node) in members.properties() {
            let site = Site {
                path: format!("{}.{wire}", site.path),
                name: identifiers::capitalized(wire),
                parent: site.name.clone(),
            };
            let is_required = members.requires(wire);
            fields.push(self.field(&mut scope, wire, node, is_required, &site));
        }
        if keywords.view().allows_any_field() || keywords.view().is_embedded_resource() {
            if keywords.remove(Keyword::PreserveUnknownFields).is_none() {
                keywords.set_verbatim(Keyword::PreserveUnknownFields, false);
            }
            let other = format_ident!("{}", scope.take(&["other".to_owned()]));
            fields.push(quote!(#[serde(flatten)] pub #other: BTreeMap<String, Value>));
        }
        let derives = derives();
        let attributes = attributes::schemars(keywords, Base::Other);
        quote! {
            #docs #derives #extra
            #[serde(rename_all = "camelCase")]
            #attributes
            pub struct #name { #(#fields),* }
        }
    }

    fn field(
        &mut self,
        scope: &mut Scope,
        wire: &str,
        node: Schema,
        is_required: bool,
        site: &Site,
    ) -> TokenStream {
        let mut keywords = self.keywords(node, &site.path);
        let docs = attributes::docs(keywords.remove(Keyword::Description).as_ref());
        let Use { type_, base, rest } = self.choose(keywords, site);
        let name = scope.take(&[identifiers::field(wire)]);
        let rename = (identifiers::as_serde_renames(&name) != wire)
            .then(|| quote!(#[serde(rename = #wire)]));
        let skip =
            (!is_required).then(|| quote!(#[serde(skip_serializing_if = "Option::is_none")]));
        let type_ = if is_required && !node.is_nullable() {
            type_
        } else {
            quote!(Option<#type_>)
        };
        let name = format_ident!("{name}");
        let attributes = attributes::schemars(rest, base);
        quote!(#docs #rename #skip #attributes pub #name: #type_)
    }
}

fn derives() -> TokenStream {
    quote!(#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)])
}

/// `implied` is the format that schemars gives `type_`.
fn number(rest: &mut SchemaBuf, implied: &str, type_: TokenStream) -> (TokenStream, Base) {
    let format = rest.remove(Keyword::Format).unwrap_or_default();
    if format != implied {
        rest.set(Keyword::Format, format);
    }
    (type_, Base::Number)
}

fn int_or_string(rest: &mut SchemaBuf) -> TokenStream {
    rest.remove(Keyword::IntOrString);
    if *rest.view().get(Keyword::AnyOf) == json!([{"type": "integer"}, {"type": "string"}]) {
        rest.remove(Keyword::AnyOf);
    }
    if rest
        .view()
        .pattern()
        .is_some_and(|pattern| pattern.contains("KMGTPE"))
    {
        quote!(Quantity)
    } else {
        quote!(IntOrString)
    }
}
