//! Finds the values of Secrets in other objects, and takes them out there too.

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    child::Child,
    mentions::is_free_text,
    report::{Report, Topic},
    secret_search::SecretSearch,
    secrets::SecretValue,
};
use crate::{diagnostic::Result, formats::json::text};

const MARK: &str = "REDACTED";

pub fn remove(children: &mut [Child], values: &[SecretValue], report: &mut Report) -> Result<()> {
    let search = SecretSearch::new(
        values,
        &children.iter().map(|child| child.name.as_str()).collect(),
    )?;
    for child in children {
        // Each with the pointer of the copy, that of what is replaced, and whether a person must mend it.
        let mut changes = Vec::new();
        let mut variables = Vec::new();
        child.walk(|place, value| {
            let pointer = &place.pointer;
            let is_built_in = !child.kind.is_custom;
            if let ["binaryData", key] = place.keys[..] {
                let bytes = ByteString::deserialize(value).unwrap_or_default().0;
                if !search
                    .copies(key, &String::from_utf8_lossy(&bytes), true)
                    .is_empty()
                {
                    changes.push((
                        pointer.clone(),
                        pointer.clone(),
                        json!(ByteString(MARK.into())),
                        true,
                    ));
                }
                return;
            }
            let is_variable = place.key(1) == "env" && place.key(0) == "value" && is_built_in;
            let setting = if is_variable {
                text(&place.parent["name"])
            } else {
                place.key(0)
            };
            let original = text(value);
            let copies = search.copies(setting, original, is_free_text(child, place));
            if let [(at, Some(source))] = &copies[..]
                && is_variable
                && at.len() == original.len()
            {
                let variable = pointer.trim_end_matches("/value").to_owned();
                return changes.push((
                    pointer.clone(),
                    variable,
                    variable_from(setting, source),
                    false,
                ));
            }
            // Kubernetes expands `$(NAME)` in these alone.
            let is_argument = matches!(
                place.keys[..],
                [.., "containers" | "initContainers", "args" | "command"]
            );
            let is_expanded = is_variable || (is_argument && is_built_in);
            let mut cleaned = String::new();
            let mut done = 0;
            let mut is_marked = false;
            for (at, source) in copies {
                cleaned += &original[done..at.start];
                done = at.end;
                let Some(source) = source.filter(|_| is_expanded) else {
                    cleaned += MARK;
                    is_marked = true;
                    continue;
                };
                let name = format!("SECRET_{}_{}", source.secret, source.key).to_uppercase();
                let name = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
                cleaned += &format!("$({name})");
                variables.push((container_of(pointer), variable_from(&name, source)));
            }
            if done > 0 {
                let cleaned = (cleaned + &original[done..]).into();
                changes.push((pointer.clone(), pointer.clone(), cleaned, is_marked));
            }
        });
        for (copy, replaced, value, is_marked) in changes {
            let outcome = if is_marked {
                &format!("it now reads {MARK}, which you must replace in the code")
            } else {
                "it now comes from the Secret"
            };
            report.add(
                Topic::SecretCopies,
                format!("{}: {outcome}", child.place(&copy)),
            );
            if let Some(place) = child.manifest.json.pointer_mut(&replaced) {
                *place = value;
            }
        }
        for (container, variable) in variables {
            let Some(container) = child
                .manifest
                .json
                .pointer_mut(&container)
                .and_then(Value::as_object_mut)
            else {
                continue;
            };
            // A variable can use only those before it.
            if let Value::Array(all) = container.entry("env").or_insert(json!([]))
                && !all.contains(&variable)
            {
                all.insert(0, variable);
            }
        }
    }
    Ok(())
}

fn variable_from(name: &str, value: &SecretValue) -> Value {
    json!({"name": name, "valueFrom": {"secretKeyRef": {"name": value.secret, "key": value.key}}})
}

fn container_of(pointer: &str) -> String {
    let mut ends = ["/env/", "/args/", "/command/"]
        .into_iter()
        .filter_map(|part| pointer.find(part));
    pointer[..ends.next().unwrap_or_default()].to_owned()
}
