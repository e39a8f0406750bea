//! The struct that derives `CustomResource`, and its `#[kube]` attributes.

use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use serde_json::{Value, json};

use super::{
    attributes,
    types::{Site, Types},
};
use crate::{
    crd::{
        self,
        schema::{self, EXACT, Node, OMITTED, PRESERVE},
    },
    formats::json::{list, text},
};

/// Set by whatever generated or installed the original, and untrue of the copy.
const TOOL_METADATA: [&str; 4] = [
    "app.kubernetes.io/managed-by",
    "controller-gen.kubebuilder.io/",
    "kubectl.kubernetes.io/",
    "meta.helm.sh/",
];

pub fn define(types: &mut Types, crd: &Value, version: &Value, type_name: &str) {
    let mut root = types.keywords(schema::root(version), "");
    root.remove("type");
    let mut fields = root
        .remove("properties")
        .and_then(|it| it.as_object().cloned())
        .unwrap_or_default();
    let mut exact = settings_beyond_kube(crd);
    for implied in ["apiVersion", "kind"] {
        let node = fields.remove(implied).unwrap_or_default();
        if says_more_than_its_type(&node) {
            types.report_loss(
                &format!(".{implied}"),
                "its constraints; the server sets it anyway",
            );
        }
    }
    exact.extend(
        fields
            .remove_entry("metadata")
            .filter(|(_, it)| says_more_than_its_type(it)),
    );

    let has_status = version["subresources"]["status"].is_object();
    let status = has_status.then(|| fields.remove("status"));
    let is_struct =
        |node: &Value| node["type"] == "object" && !node["additionalProperties"].is_object();
    let has_spec = fields.len() == 1 && fields.get("spec").is_some_and(is_struct);
    let required = root.remove("required").unwrap_or(json!([]));

    let mut kube = names_and_version(crd, version, type_name);
    let spec = if has_spec {
        types.keywords(&fields.remove("spec").unwrap_or_default(), ".spec")
    } else {
        kube.push(quote!(no_spec));
        let own = list(&required)
            .iter()
            .filter(|it| fields.contains_key(text(it)));
        let own: Value = own.cloned().collect();
        Node::from_iter([
            ("required".to_owned(), own),
            ("properties".to_owned(), fields.into()),
        ])
    };
    let status_name = format!("{type_name}Status");
    kube.extend(has_status.then(|| quote!(status = #status_name)));

    let doc = attributes::doc_text(root.remove("description").as_ref());
    let doc = if doc.is_empty() {
        format!("A {type_name} object.")
    } else {
        doc
    };
    kube.push(quote!(doc = #doc));
    let derived = if has_spec {
        &json!(["spec"])
    } else {
        &spec["required"]
    };
    if required != *derived {
        root.insert("required".to_owned(), required);
    }
    exact.extend((!root.is_empty()).then(|| ("root".to_owned(), root.into())));
    let exact = attributes::extend(EXACT, &exact.into());
    kube.extend(metadata(types, crd));

    let site = |path: &str, name: &str| Site {
        path: path.to_owned(),
        name: name.to_owned(),
        parent: type_name.to_owned(),
    };
    let spec_site = site(if has_spec { ".spec" } else { "" }, "Spec");
    types.add(&spec_site, |types| {
        let extra = quote!(#[derive(CustomResource)] #(#[kube(#kube)])* #[schemars(#exact)]);
        types.struct_item(&format_ident!("{type_name}Spec"), spec, &spec_site, extra)
    });
    let (Some(status), status_site) = (status, site(".status", "Status")) else {
        return;
    };
    types.add(&status_site, |types| {
        let (mut keywords, mut extra) = (Node::new(), quote!(#[schemars(extend(#OMITTED = true))]));
        if let Some(node) = status {
            (keywords, extra) = (types.keywords(&node, ".status"), quote!());
            // A status of any JSON, or a map, is an open struct that says what it was.
            keywords.extend(
                node["type"]
                    .is_null()
                    .then(|| (format!("{}type", schema::VERBATIM), false.into())),
            );
            if node["type"].as_str().is_some_and(|it| it != "object") {
                types.report_loss(
                    ".status",
                    "its type; a status subresource is now an object with any fields",
                );
                keywords.retain(|keyword, _| keyword == "description");
                keywords.insert(PRESERVE.to_owned(), true.into());
            }
            if node["additionalProperties"].is_object() {
                types.report_loss(
                    ".status",
                    "the type of its values, which may now be anything",
                );
                keywords.remove("additionalProperties");
                keywords.insert(PRESERVE.to_owned(), true.into());
            }
        }
        types.struct_item(
            &format_ident!("{status_name}"),
            keywords,
            &status_site,
            extra,
        )
    });
}

fn says_more_than_its_type(node: &Value) -> bool {
    let mut keywords = node.as_object().into_iter().flatten();
    keywords.any(|(it, _)| it != "type" && it != "description")
}

fn settings_beyond_kube(crd: &Value) -> Node {
    let (spec, mut settings) = (&crd["spec"], Node::new());
    if crd::has_conversion(crd) {
        settings.insert("conversion".to_owned(), spec["conversion"].clone());
    }
    let usual = format!("{}List", text(&spec["names"]["kind"]));
    let list_kind = spec["names"].get("listKind").filter(|it| **it != usual);
    settings.extend(list_kind.map(|it| ("listKind".to_owned(), it.clone())));
    settings
}

fn names_and_version(crd: &Value, version: &Value, type_name: &str) -> Vec<TokenStream> {
    let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
    let [group, name, kind, plural] = [
        &spec["group"],
        &version["name"],
        &names["kind"],
        &names["plural"],
    ]
    .map(text);
    let unstored = (version["storage"] != true).then(|| quote!(, storage = false));
    let mut kube = vec![
        quote!(group = #group, version = #name #unstored),
        quote!(kind = #kind, plural = #plural),
    ];
    let singular = names["singular"]
        .as_str()
        .filter(|it| *it != kind.to_lowercase());
    kube.extend(singular.map(|it| quote!(singular = #it)));
    kube.extend((type_name != kind).then(|| quote!(root = #type_name)));
    kube.extend((spec["scope"] != "Cluster").then(|| quote!(namespaced)));
    kube.extend((version["served"] != true).then(|| quote!(served = false)));
    kube.extend((version["deprecated"] == true).then(
        || match version["deprecationWarning"].as_str() {
            Some(warning) => quote!(deprecated = #warning),
            None => quote!(deprecated),
        },
    ));
    kube.extend(
        list(&names["shortNames"])
            .iter()
            .map(text)
            .map(|it| quote!(shortname = #it)),
    );
    kube.extend(
        list(&names["categories"])
            .iter()
            .map(text)
            .map(|it| quote!(category = #it)),
    );
    let selectable = list(&version["selectableFields"])
        .iter()
        .map(|it| text(&it["jsonPath"]));
    kube.extend(selectable.map(|it| quote!(selectable = #it)));

    let scale = [
        ("specReplicasPath", "spec_replicas_path"),
        ("statusReplicasPath", "status_replicas_path"),
        ("labelSelectorPath", "label_selector_path"),
    ];
    let scale = version["subresources"]
        .get("scale")
        .map(|it| renamed(it, &scale));
    kube.extend(scale.map(|settings| quote!(scale(#settings))));
    let column = [
        ("name", "name"),
        ("type", "type_"),
        ("jsonPath", "json_path"),
        ("description", "description"),
        ("format", "format"),
        ("priority", "priority"),
    ];
    let columns = list(&version["additionalPrinterColumns"])
        .iter()
        .map(|it| renamed(it, &column));
    kube.extend(columns.map(|settings| quote!(printcolumn(#settings))));
    kube
}

/// The fields of `object` as `name = value` settings.
fn renamed(object: &Value, names: &[(&str, &str)]) -> TokenStream {
    let settings = names.iter().filter_map(|(wire, name)| {
        let value = match object.get(wire)? {
            Value::String(text) => Literal::string(text),
            number => Literal::i64_unsuffixed(number.as_i64()?),
        };
        let name = format_ident!("{name}");
        Some(quote!(#name = #value))
    });
    quote!(#(#settings),*)
}

fn metadata(types: &mut Types, crd: &Value) -> Vec<TokenStream> {
    let mut kube = Vec::new();
    for (field, setting) in [
        ("annotations", quote!(annotation)),
        ("labels", quote!(label)),
    ] {
        for (key, value) in crd["metadata"][field].as_object().into_iter().flatten() {
            let value = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            match TOOL_METADATA.iter().any(|it| key.starts_with(it)) {
                true => types.report_loss(
                    &format!("the CRD's {field}"),
                    &format!("`{key}`, which is another tool's"),
                ),
                false => kube.push(quote!(#setting(#key, #value))),
            }
        }
    }
    kube
}
