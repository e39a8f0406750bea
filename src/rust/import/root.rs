//! The struct that derives `CustomResource`, and its status.

use quote::{format_ident, quote};
use serde_json::{Value, json};

use super::{
    attributes,
    kube_attributes::{metadata, names_and_version, settings_beyond_kube},
    types::{Site, Types},
};
use crate::{
    crd::{
        CrdView, VersionView,
        schema::{EXACT, Keyword, OMITTED, Schema, SchemaBuf},
    },
    formats::json::{list, text},
};

pub fn define(types: &mut Types, crd: CrdView, version: VersionView, type_name: &str) {
    let mut root = types.keywords(version.schema(), "");
    root.remove(Keyword::Type);
    let mut fields = root
        .remove(Keyword::Properties)
        .and_then(|properties| properties.as_object().cloned())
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
            .filter(|(_, metadata)| says_more_than_its_type(metadata)),
    );

    let has_status = version.has_status_subresource();
    let status = has_status.then(|| fields.remove("status"));
    let is_struct = |node: Schema| node.type_() == "object" && !node.map_values().exists();
    let has_spec = fields.len() == 1 && fields.get("spec").map(Schema::new).is_some_and(is_struct);
    let required = root.remove(Keyword::Required).unwrap_or(json!([]));

    let mut kube = names_and_version(crd, version, type_name);
    let spec = if has_spec {
        types.keywords(version.schema().property("spec"), ".spec")
    } else {
        kube.push(quote!(no_spec));
        let own = list(&required)
            .iter()
            .filter(|field| fields.contains_key(text(field)));
        let own: Value = own.cloned().collect();
        let mut spec = SchemaBuf::new();
        spec.set(Keyword::Required, own);
        spec.set(Keyword::Properties, fields);
        spec
    };
    let status_name = format!("{type_name}Status");
    kube.extend(has_status.then(|| quote!(status = #status_name)));

    let doc = attributes::doc_text(root.remove(Keyword::Description).as_ref());
    let doc = if doc.is_empty() {
        format!("A {type_name} object.")
    } else {
        doc
    };
    kube.push(quote!(doc = #doc));
    let derived = if has_spec {
        &json!(["spec"])
    } else {
        spec.view().get(Keyword::Required)
    };
    if required != *derived {
        root.set(Keyword::Required, required);
    }
    exact.extend((!root.is_empty()).then(|| ("root".to_owned(), root.into_json())));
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
        let (keywords, extra) = match &status {
            Some(node) => (status_keywords(types, Schema::new(node)), quote!()),
            None => (
                SchemaBuf::new(),
                quote!(#[schemars(extend(#OMITTED = true))]),
            ),
        };
        types.struct_item(
            &format_ident!("{status_name}"),
            keywords,
            &status_site,
            extra,
        )
    });
}

/// A status of any JSON, or a map, is an open struct that says what it was.
fn status_keywords(types: &mut Types, status: Schema) -> SchemaBuf {
    let mut keywords = types.keywords(status, ".status");
    if !status.has(Keyword::Type) {
        keywords.set_verbatim(Keyword::Type, false);
    }
    if status
        .get(Keyword::Type)
        .as_str()
        .is_some_and(|type_| type_ != "object")
    {
        types.report_loss(
            ".status",
            "its type; a status subresource is now an object with any fields",
        );
        keywords = keywords.split_off(&[Keyword::Description]);
        keywords.set(Keyword::PreserveUnknownFields, true);
    }
    if status.map_values().exists() {
        types.report_loss(
            ".status",
            "the type of its values, which may now be anything",
        );
        keywords.remove(Keyword::AdditionalProperties);
        keywords.set(Keyword::PreserveUnknownFields, true);
    }
    keywords
}

fn says_more_than_its_type(node: &Value) -> bool {
    !Schema::new(node).has_only(&[Keyword::Type, Keyword::Description])
}
