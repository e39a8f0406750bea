//! Keeps the values of Secrets out of the code: each Secret is generated, or is the user's.

use std::collections::HashMap;

use aho_corasick::AhoCorasick;
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    child::{Child, Piece},
    components::Components,
    manifest::Manifest,
    names::Names,
    report::{Report, Topic},
    spec::{Field, Spec},
};
use crate::{
    diagnostic::{Context, Result},
    formats::json::{pointer_to, text},
    rust::values::Type,
};

/// One value that a Secret of the input had.
pub struct SecretValue {
    pub secret: String,
    pub key: String,
    pub value: String,
    /// Whether the instance's pods can refer to its Secret.
    pub is_in_reach: bool,
}

/// Those of every Secret, even of one that is left out.
pub fn values_in(manifests: &[Manifest]) -> Vec<SecretValue> {
    let secrets = manifests
        .iter()
        .filter(|manifest| manifest.is("", "Secret"));
    secrets
        .flat_map(|secret| values_of(secret, false))
        .collect()
}

fn values_of(secret: &Manifest, is_in_reach: bool) -> impl Iterator<Item = SecretValue> {
    let entries = entries_of(&secret.json).into_iter();
    entries.map(move |(key, value)| SecretValue {
        secret: secret.name.clone(),
        key,
        value,
        is_in_reach,
    })
}

/// By Secret and key, the passwords that another entry has too. Random ones would no longer agree.
fn shared_passwords(values: &[SecretValue]) -> Result<HashMap<(&str, &str), &SecretValue>> {
    let mut passwords: HashMap<&str, Vec<&SecretValue>> = HashMap::new();
    for it in values
        .iter()
        .filter(|value| is_password(&value.key) && !value.value.is_empty())
    {
        passwords.entry(&it.value).or_default().push(it);
    }
    let (texts, owners): (Vec<_>, Vec<_>) = passwords.into_iter().unzip();
    let finder = AhoCorasick::new(&texts).or_bug()?;
    let mut shared = HashMap::new();
    for other in values {
        let found = finder.find_overlapping_iter(&other.value);
        let found = found.filter(|found| found.len() >= 6 || found.len() == other.value.len());
        for password in found.flat_map(|found| &owners[found.pattern()]) {
            if !std::ptr::eq(*password, other) {
                shared
                    .entry((&*password.secret, &*password.key))
                    .or_insert(other);
            }
        }
    }
    Ok(shared)
}

/// Whether nobody outside the application has to know the value of that key.
pub fn is_password(key: &str) -> bool {
    let key = key.to_lowercase().replace(['-', '_', '.'], "");
    let endings = [
        "password",
        "passwd",
        "pass",
        "pwd",
        "passphrase",
        "cookie",
        "sessionsecret",
        "jwtsecret",
        "cookiesecret",
    ];
    endings.iter().any(|ending| key.ends_with(ending))
        && !key.ends_with("htpasswd")
        && !key.contains("smtp")
}

/// Takes the values out of every Secret, and out of `children` the Secrets that the user has to bring.
/// Returns those values.
pub fn take_values(
    children: &mut Vec<Child>,
    names: &mut Names,
    components: &Components,
    spec: &mut Spec,
    report: &mut Report,
) -> Result<Vec<SecretValue>> {
    let secrets = children.iter().filter(|child| child.is("", "Secret"));
    let values = Vec::from_iter(
        secrets.flat_map(|secret| values_of(secret, secret.fixed_namespace.is_none())),
    );
    let shared = shared_passwords(&values)?;
    children.retain_mut(|child| {
        if !child.is("", "Secret") {
            return true;
        }
        let entries = entries_of(&child.json);
        if let Some(fields) = child.manifest.json.as_object_mut() {
            fields.retain(|key, _| key != "data" && key != "stringData");
        }
        let given = Vec::from_iter(entries.iter().filter(|(_, value)| !value.is_empty()).map(|(key,_)| key.as_str()));
        let keys = Vec::from_iter(entries.iter().map(|(key,_)| key.escape_debug().to_string())).join(", ");
        let agreements = String::from_iter(given.iter().filter_map(|key| {
            let other = shared.get(&(child.name.as_str(), *key))?;
            let [key, other_key, other] = [*key, &other.key, &other.secret].map(str::escape_debug);
            Some(format!("; {key} must agree with {other_key} of Secret/{other}"))
        }));
        let is_for_others = child.fixed_namespace.is_some() || child.name.contains("external");
        let is_generated = given.iter().all(|key| is_password(key)) && !is_for_others && agreements.is_empty();
        let is_child = given.is_empty() || is_generated;
        if !given.is_empty() {
            let stem = components.stem(names.suffix(&child.name)).trim_end_matches("secrets").trim_end_matches("secret");
            let field = spec.add(&format!("{stem} secret name"), name_field(child, names, is_generated, &keys));
            names.name_secret_by(&child.name, field);
            child.replaced_by = Some(field);
let secret = &child.manifest;
let field = &spec.fields[field].wire;
            report.add(Topic::Secrets, if is_generated { format!("{secret}: each instance gets a random {keys}, unless spec.{field} names a Secret of the user's, as it must for a password that is set elsewhere") } else { format!("{secret}: the user creates a Secret with {keys}, and names it in spec.{field}{agreements}") });
        }
        if is_child && !entries.is_empty() {
            let blanks = entries.iter().map(|(key, _)| (key.clone(), Value::from("")));
            child.manifest.json["stringData"] = Map::from_iter(blanks).into();
            child.texts.extend(given.iter().map(|key| (pointer_to("/stringData", key), vec![Piece::Password])));
        }
        is_child
    });
    Ok(values)
}

fn entries_of(secret: &Value) -> Vec<(String, String)> {
    let take = |field| secret[field].as_object().cloned().unwrap_or_default();
    let mut entries = std::collections::BTreeMap::new();
    for (key, encoded) in take("data") {
        let bytes = ByteString::deserialize(encoded).unwrap_or_default().0;
        entries.insert(key, String::from_utf8_lossy(&bytes).into_owned());
    }
    entries.extend(
        take("stringData")
            .into_iter()
            .map(|(key, value)| (key, text(&value).to_owned())),
    );
    entries.into_iter().collect()
}

fn name_field(secret: &Child, names: &Names, is_generated: bool, keys: &str) -> Field {
    let mut field = if is_generated {
        Field::new(
            Type::Text.optional(),
            Value::Null,
            format!("A Secret with {keys}. Without it, one is generated."),
        )
    } else {
        Field::new(
            Type::Text,
            secret.name.clone().into(),
            format!("The Secret with {keys}."),
        )
    };
    field.fallback_name = is_generated.then(|| names.own(&secret.name, false));
    field
}
