//! What a CRD says beside its schema, as `#[kube]` attributes.

use opgen_common::stored::MANAGED_BY;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use serde_json::{Map, Value};

use super::types::Types;
use crate::{
    crd::{CrdView, VersionView},
    formats::json::{list, text},
};

/// Set by whatever generated or installed the original, and untrue of the copy.
const TOOL_METADATA: [&str; 5] = [
    MANAGED_BY,
    "cert-manager.io/inject-ca-from",
    "controller-gen.kubebuilder.io/",
    "kubectl.kubernetes.io/",
    "meta.helm.sh/",
];

/// What `#[kube]` has no setting for.
pub fn settings_beyond_kube(crd: CrdView) -> Map<String, Value> {
    let mut settings = Map::new();
    if crd.has_conversion_webhook() {
        settings.insert("conversion".to_owned(), crd.conversion().clone());
    }
    let usual = format!("{}List", crd.kind());
    let list_kind = crd
        .names()
        .get("listKind")
        .filter(|list_kind| **list_kind != usual);
    settings.extend(list_kind.map(|list_kind| ("listKind".to_owned(), list_kind.clone())));
    settings
}

pub fn names_and_version(crd: CrdView, version: VersionView, type_name: &str) -> Vec<TokenStream> {
    let names = crd.names();
    let [group, name, kind, plural] = [crd.group(), version.name(), crd.kind(), crd.plural()];
    let unstored = (!version.is_storage()).then(|| quote!(, storage = false));
    let mut kube = vec![
        quote!(group = #group, version = #name #unstored),
        quote!(kind = #kind, plural = #plural),
    ];
    let singular = names["singular"]
        .as_str()
        .filter(|name| *name != kind.to_lowercase());
    kube.extend(singular.map(|name| quote!(singular = #name)));
    kube.extend((type_name != kind).then(|| quote!(root = #type_name)));
    kube.extend(crd.is_namespaced().then(|| quote!(namespaced)));
    kube.extend((!version.is_served()).then(|| quote!(served = false)));
    kube.extend(
        version
            .is_deprecated()
            .then(|| match version.deprecation_warning() {
                Some(warning) => quote!(deprecated = #warning),
                None => quote!(deprecated),
            }),
    );
    kube.extend(
        list(&names["shortNames"])
            .iter()
            .map(text)
            .map(|name| quote!(shortname = #name)),
    );
    kube.extend(
        list(&names["categories"])
            .iter()
            .map(text)
            .map(|name| quote!(category = #name)),
    );
    let selectable = version.selectable_fields();
    kube.extend(selectable.map(|field| quote!(selectable = #field)));

    let scale = [
        ("specReplicasPath", "spec_replicas_path"),
        ("statusReplicasPath", "status_replicas_path"),
        ("labelSelectorPath", "label_selector_path"),
    ];
    let scale = version.json()["subresources"]
        .get("scale")
        .map(|given| renamed(given, &scale));
    kube.extend(scale.map(|settings| quote!(scale(#settings))));
    let column = [
        ("name", "name"),
        ("type", "type_"),
        ("jsonPath", "json_path"),
        ("description", "description"),
        ("format", "format"),
        ("priority", "priority"),
    ];
    let columns = version
        .printer_columns()
        .iter()
        .map(|given| renamed(given, &column));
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

pub fn metadata(types: &mut Types, crd: CrdView) -> Vec<TokenStream> {
    let mut kube = Vec::new();
    for (field, setting) in [
        ("annotations", quote!(annotation)),
        ("labels", quote!(label)),
    ] {
        for (key, value) in crd.json()["metadata"][field]
            .as_object()
            .into_iter()
            .flatten()
        {
            let value = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            if TOOL_METADATA.iter().any(|prefix| key.starts_with(prefix)) {
                types.report_loss(
                    &format!("the CRD's {field}"),
                    &format!("`{key}`, which is another tool's"),
                )
            } else {
                kube.push(quote!(#setting(#key, #value)))
            }
        }
    }
    kube
}
