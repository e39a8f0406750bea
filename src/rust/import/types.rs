//! Chooses a Rust type for each schema, and defines those that need defining, once each.

use std::collections::HashMap;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use serde_json::{Value, json};

use super::{
    attributes::{self, Base},
    identifiers::{self, Scope},
    reused,
};
use crate::{
    crd::schema::{EMBEDDED, INT_OR_STRING, Node, PRESERVE, VERBATIM},
    formats::{
        digest::hash,
        json::{list, text},
    },
    model::names::TYPES_IN_USE,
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
    rest: Node,
}

impl Types {
    pub fn new(kind: &str) -> Self {
        let mut names = Scope::default();
        let own = ["", "Spec", "Status"].map(|suffix| format!("{kind}{suffix}"));
        let in_use = TYPES_IN_USE.split(' ').filter(|it| {
            ![
                "Condition",
                "Container",
                "ContainerPort",
                "Probe",
                "Service",
            ]
            .contains(it)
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
    pub fn keywords(&mut self, node: &Value, path: &str) -> Node {
        let mut keywords = node.as_object().cloned().unwrap_or_default();
        keywords.retain(|keyword, value| {
            let says_nothing =
                value.is_null() || *value == false && keyword != "default" && keyword != "example";
            let is_supported = keyword == "type" || attributes::is_supported(keyword);
            if !is_supported && !says_nothing {
                self.report_loss(path, &format!("a v1 CRD cannot have `{keyword}`"));
            }
            is_supported && !says_nothing
        });
        keywords
    }

    fn choose(&mut self, mut rest: Node, site: &Site) -> Use {
        let type_name = rest.remove("type").unwrap_or_default();
        let has = |keyword: &str| rest.get(keyword).is_some_and(|it| it == true);
        let (is_int_or_string, preserves) = (has(INT_OR_STRING), has(PRESERVE));
        let (type_, base) = match text(&type_name) {
            _ if is_int_or_string => (int_or_string(&mut rest), Base::Other),
            "boolean" => (quote!(bool), Base::Other),
            "integer" if rest.get("format").is_some_and(|it| it == "int32") => {
                number(&mut rest, "int32", quote!(i32))
            }
            "integer" => number(&mut rest, "int64", quote!(i64)),
            "number" => number(&mut rest, "double", quote!(f64)),
            "string"
                if rest
                    .get("enum")
                    .is_some_and(|it| list(it).iter().any(Value::is_string)) =>
            {
                (self.enumeration(&mut rest, site), Base::Other)
            }
            "string" => (quote!(String), Base::Text),
            "array" => {
                let item = self.element(&rest.remove("items").unwrap_or_default(), site, "[*]");
                (quote!(Vec<#item>), Base::List)
            }
            "object" if !rest.contains_key("properties") => {
                (self.map(&mut rest, site, preserves), Base::Other)
            }
            "object" => (self.structure(&mut rest, site), Base::Other),
            _ => {
                rest.remove(PRESERVE);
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

    fn map(&mut self, rest: &mut Node, site: &Site, preserves: bool) -> TokenStream {
        match rest.remove("additionalProperties") {
            Some(values @ Value::Object(_)) => {
                let value = self.element(&values, site, ".*");
                quote!(BTreeMap<String, #value>)
            }
            Some(anything) => {
                rest.insert("additionalProperties".to_owned(), anything);
                rest.insert(format!("{VERBATIM}{PRESERVE}"), preserves.into());
                quote!(BTreeMap<String, Value>)
            }
            None if preserves => {
                rest.remove(PRESERVE);
                quote!(BTreeMap<String, Value>)
            }
            None => self.structure(rest, site),
        }
    }

    /// The type of a list's items or a map's values, which have no field to hang attributes on.
    fn element(&mut self, node: &Value, owner: &Site, step: &str) -> TokenStream {
        let site = Site {
            path: format!("{}{step}", owner.path),
            name: identifiers::singular(&owner.name),
            parent: owner.parent.clone(),
        };
        let keywords = self.keywords(node, &site.path);
        let is_struct =
            node["type"] == "object" && node["properties"].is_object() && node["nullable"] != true;
        if is_struct && reused::type_for(node).is_none() {
            let name = self.define(node, &site, |types, name| {
                types.struct_item(name, keywords, &site, quote!())
            });
            return quote!(#name);
        }
        let inner = Site {
            name: format!("{}Value", site.name),
            ..site.clone()
        };
        let is_bare = keywords.keys().all(|it| it == "type" || it == "enum");
        let Use {
            type_,
            base,
            mut rest,
        } = self.choose(keywords, if is_bare { &site } else { &inner });
        if is_struct || rest.is_empty() {
            return type_;
        }
        let docs = attributes::docs(rest.remove("description").as_ref());
        let type_ = if rest.contains_key("nullable") {
            quote!(Option<#type_>)
        } else {
            type_
        };
        let attributes = attributes::schemars(rest, base);
        let name = self.define(&json!({"newtype": node}), &site, |_, name| {
            let derives = derives();
            quote!(#docs #derives pub struct #name(#attributes pub #type_);)
        });
        quote!(#name)
    }

    fn structure(&mut self, rest: &mut Node, site: &Site) -> TokenStream {
        let mut own = Node::new();
        for keyword in [
            "properties",
            "required",
            "additionalProperties",
            PRESERVE,
            EMBEDDED,
        ] {
            own.extend(rest.remove_entry(keyword));
        }
        own.insert("type".to_owned(), "object".into());
        let node = Value::Object(own);
        if let Some(path) = reused::type_for(&node) {
            return path.parse().unwrap_or_default();
        }
        let name = self.define(&node, site, |types, name| {
            types.struct_item(
                name,
                node.as_object().cloned().unwrap_or_default(),
                site,
                quote!(),
            )
        });
        quote!(#name)
    }

    fn enumeration(&mut self, rest: &mut Node, site: &Site) -> TokenStream {
        let given = rest.remove("enum").unwrap_or_default();
        let mut seen = std::collections::HashSet::new();
        let values: Vec<&str> = list(&given)
            .iter()
            .filter_map(Value::as_str)
            .filter(|it| seen.insert(*it))
            .collect();
        if !list(&given).iter().all(Value::is_string) {
            rest.insert("enum".to_owned(), given.clone());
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
            .map(|it| identifiers::field(it.trim_end_matches("[*]")));
        let (place, tokens) = (self.items.len(), TokenStream::new());
        self.items.push(Item { section, tokens });
        self.items[place].tokens = item(self);
    }

    /// `extra` goes after the derive.
    pub fn struct_item(
        &mut self,
        name: &Ident,
        mut keywords: Node,
        site: &Site,
        extra: TokenStream,
    ) -> TokenStream {
        keywords.remove("type");
        let docs = attributes::docs(keywords.remove("description").as_ref());
        let properties = keywords.remove("properties").unwrap_or_default();
        let required = keywords.remove("required").unwrap_or_default();
        let is_plain = |name: &Value| {
            properties
                .get(text(name))
                .is_some_and(|it| it["nullable"] != true)
        };
        if !list(&required).iter().all(is_plain) {
            keywords.insert("required".to_owned(), required.clone());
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
        for (wire, node) in properties.as_object().into_iter().flatten() {
            let site = Site {
                path: format!("{}.{wire}", site.path),
                name: identifiers::capitalized(wire),
                parent: site.name.clone(),
            };
            let is_required = list(&required).iter().any(|it| it == wire);
            fields.push(self.field(&mut scope, wire, node, is_required, &site));
        }
        let is_open = |keyword| keywords.get(keyword).is_some_and(|it| it == true);
        if is_open(PRESERVE) || is_open(EMBEDDED) || is_open("additionalProperties") {
            if keywords.remove(PRESERVE).is_none() {
                keywords.insert(format!("{VERBATIM}{PRESERVE}"), false.into());
            }
            let other = format_ident!("{}", scope.take(&["other".to_owned()]));
            fields.push(quote!(#[serde(flatten)] pub #other: BTreeMap<String, Value>));
        }
        let (derives, attributes) = (derives(), attributes::schemars(keywords, Base::Other));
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
        node: &Value,
        is_required: bool,
        site: &Site,
    ) -> TokenStream {
        let mut keywords = self.keywords(node, &site.path);
        let docs = attributes::docs(keywords.remove("description").as_ref());
        let Use { type_, base, rest } = self.choose(keywords, site);
        let name = scope.take(&[identifiers::field(wire)]);
        let rename = (identifiers::as_serde_renames(&name) != wire)
            .then(|| quote!(#[serde(rename = #wire)]));
        let skip =
            (!is_required).then(|| quote!(#[serde(skip_serializing_if = "Option::is_none")]));
        let type_ = if is_required && node["nullable"] != true {
            type_
        } else {
            quote!(Option<#type_>)
        };
        let (name, attributes) = (format_ident!("{name}"), attributes::schemars(rest, base));
        quote!(#docs #rename #skip #attributes pub #name: #type_)
    }
}

fn derives() -> TokenStream {
    quote!(#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)])
}

/// `implied` is the format that schemars gives `type_`.
fn number(rest: &mut Node, implied: &str, type_: TokenStream) -> (TokenStream, Base) {
    let format = rest.remove("format").unwrap_or_default();
    if format != implied {
        rest.insert("format".to_owned(), format);
    }
    (type_, Base::Number)
}

fn int_or_string(rest: &mut Node) -> TokenStream {
    rest.remove(INT_OR_STRING);
    if rest.get("anyOf") == Some(&json!([{"type": "integer"}, {"type": "string"}])) {
        rest.remove("anyOf");
    }
    match rest
        .get("pattern")
        .is_some_and(|it| text(it).contains("KMGTPE"))
    {
        true => quote!(Quantity),
        false => quote!(IntOrString),
    }
}
