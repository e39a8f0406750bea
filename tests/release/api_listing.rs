//! Turns rustdoc's JSON into facts, with the `public-api` library.
//!
//! That lists items. Added here is what a list cannot show: that a new variant, field or trait
//! method breaks those who match, construct or implement.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::LazyLock,
};

use public_api::PublicApi;
use regex::Regex;
use serde_json::{Value, json};

use crate::{releases::Facts, support::items};

type Ids = HashSet<String>;

/// Marks a type or trait that cannot grow without a break.
pub const CLOSED: &str = " is exhaustive or unsealed";

/// No code on stable Rust has a use for these as a bound.
const IGNORED_TRAITS: [&str; 4] = ["Drop", "Freeze", "StructuralPartialEq", "UnsafeUnpin"];

static PRIVATE_TUPLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\(_(, _)*\)").unwrap());

pub fn facts(rustdoc_json: &Path) -> Facts {
    let mut docs: Value = std::fs::read_to_string(rustdoc_json)
        .unwrap()
        .parse()
        .unwrap();
    let private = private_ids(&docs);
    shorten_paths(&mut docs, &private);
    let sealed = drop_sealing_bounds(&mut docs, &private);
    let api = list(&docs);

    let lines: HashMap<u32, String> = api.items().map(|it| (it.id().0, it.to_string())).collect();
    let mut facts = Facts::new();
    for item in api.items() {
        let (id, mut line) = (item.id().0.to_string(), item.to_string());
        let entry = &docs["index"][&id];
        let block = &entry["inner"]["impl"];
        if is_no_promise(block) || private.contains(&block["trait"]["id"].to_string()) {
            continue;
        }
        // Whether an opaque struct is a tuple is its own business.
        if entry["inner"]["struct"].is_object() {
            line = PRIVATE_TUPLE.replace(&line, "").into_owned();
        }
        if let Some(parent) = item.parent_id()
            && let Some(block) = docs["index"][parent.0.to_string()]["inner"].get("impl")
        {
            // The trait dictates these.
            if block["trait"].is_object() && entry["inner"].get("function").is_some() {
                continue;
            }
            // A method's bounds are also those of its block.
            if !items(&block["generics"]["params"]).is_empty() || block["trait"].is_object() {
                line = format!("{line} in {}", lines[&parent.0]);
            }
        }
        if let Some(members) = demanded_members(&docs, entry).filter(|_| !sealed.contains(&id)) {
            facts.insert(format!("{line}{CLOSED}"));
            facts.extend(members.iter().map(|it| format!("{line} requires {it}")));
        }
        for name in defaulted_parameters(entry) {
            facts.insert(format!("{line} has a default for {name}"));
        }
        facts.insert(line);
    }
    facts
}

fn list(docs: &Value) -> PublicApi {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, docs.to_string()).unwrap();
    let builder = public_api::Builder::from_rustdoc_json(file.path());
    (builder.omit_blanket_impls(true).build())
        .expect("public-api must be a version that reads this toolchain's rustdoc JSON")
}

/// The crate's own items that other crates cannot name.
fn private_ids(docs: &Value) -> Ids {
    let public: Ids = list(docs).items().map(|it| it.id().0.to_string()).collect();
    let paths = docs["paths"].as_object().unwrap().iter();
    let own = paths.filter(|(_, entry)| entry["crate_id"] == 0);
    own.map(|(id, _)| id.clone())
        .filter(|id| !public.contains(id))
        .collect()
}

fn is_no_promise(block: &Value) -> bool {
    let name = block["trait"]["path"].as_str().unwrap_or_default();
    let name = name.rsplit("::").next().unwrap();
    let is_inherent = block.is_object() && block["trait"].is_null();
    is_inherent || block["is_negative"] == true || IGNORED_TRAITS.contains(&name)
}

/// The members that another crate must name, all of them, to match, construct or implement `entry`.
fn demanded_members<'a>(docs: &'a Value, entry: &Value) -> Option<Vec<&'a str>> {
    if items(&entry["attrs"]).contains(&"non_exhaustive".into()) {
        return None;
    }
    let members = |ids: &Value| -> Vec<&'a Value> {
        let ids = items(ids).iter();
        ids.map(|id| &docs["index"][id.to_string()]).collect()
    };
    let (sort, inner) = entry["inner"].as_object()?.iter().next()?;
    let shape = &inner["kind"];
    let members = match sort.as_str() {
        "enum" => members(&inner["variants"]),
        "struct" if shape == "unit" => Vec::new(),
        "struct" if shape["tuple"].is_array() => members(&shape["tuple"]),
        "struct" if shape["plain"]["has_stripped_fields"] == false => {
            members(&shape["plain"]["fields"])
        }
        "variant" if shape["struct"]["has_stripped_fields"] == false => {
            members(&shape["struct"]["fields"])
        }
        "trait" => {
            let mut required = members(&inner["items"]);
            required.retain(|it| !has_default(&it["inner"]));
            Some(required).filter(|it| !it.is_empty())?
        }
        _ => return None,
    };
    // A private field of a tuple has no entry.
    members.iter().map(|it| it["name"].as_str()).collect()
}

fn defaulted_parameters(entry: &Value) -> impl Iterator<Item = &str> {
    let inner = entry["inner"].as_object().into_iter().flatten();
    let parameters = inner.flat_map(|(_, it)| items(&it["generics"]["params"]));
    let defaulted = parameters.filter(|it| !it["kind"]["type"]["default"].is_null());
    defaulted.filter_map(|it| it["name"].as_str())
}

fn has_default(member: &Value) -> bool {
    member["function"]["has_body"] == true
        || !member["assoc_type"]["type"].is_null()
        || !member["assoc_const"]["value"].is_null()
}

/// rustdoc names a private or foreign item by the module that defines it, which may change.
fn shorten_paths(docs: &mut Value, private: &Ids) {
    for (id, entry) in docs["paths"].as_object_mut().unwrap() {
        if entry["crate_id"] == 0 && !private.contains(id) {
            continue;
        }
        let path = items(&entry["path"]).iter();
        let path: Vec<&str> = path.filter_map(Value::as_str).collect();
        entry["path"] = match path[..] {
            ["core" | "alloc", .., name] => json!(["std", name]),
            ["k8s_openapi", .., group, version, _, name] => {
                json!(["k8s_openapi", group, version, name])
            }
            [home, .., name] => json!([home, name]),
            _ => continue,
        };
    }
}

/// Returns the traits that had a private supertrait.
fn drop_sealing_bounds(docs: &mut Value, private: &Ids) -> Ids {
    let seals = |bound: &Value| private.contains(&bound["trait_bound"]["trait"]["id"].to_string());
    let mut sealed = Ids::new();
    for (id, entry) in docs["index"].as_object_mut().unwrap() {
        if let Some(Value::Array(bounds)) = entry.pointer_mut("/inner/trait/bounds")
            && bounds.iter().any(seals)
        {
            bounds.retain(|it| !seals(it));
            sealed.insert(id.clone());
        }
    }
    sealed
}
