//! Fields that the author has stopped setting, and that an apply alone would not remove.
//!
//! The server removes a field that its manager no longer applies, but it may then fill that field in
//! again, from another field or from the old object. What we last applied shows in the fields that we own.

use opgen_common::json::{same, text};
use serde_json::{Value, json};

use super::{
    field_path::{FieldPath, listed},
    field_set::reaches,
    managed_fields::owned_fields,
};
use crate::model::{
    error::{Class, Error, Result},
    kind::Kind,
    object::Object,
};

/// Adds to `body` what makes the server drop those fields. Fails if only a new object can be without one.
pub(crate) fn clear_dropped_fields(kind: &Kind, body: &mut Value, live: &Object) -> Result<()> {
    if let Some(path) = pod_spec_path(kind) {
        clear_service_account(path, body, live);
    } else if kind.is("", "Service") && body["spec"]["type"] != "ExternalName" {
        let stored = live.value();
        let owned = owned_fields(live);
        let is_dropped = |field| reaches(&owned, &["spec", field]) && body["spec"][field].is_null();
        let address = &stored["spec"]["clusterIP"];
        let names_an_address = ["clusterIP", "clusterIPs"]
            .iter()
            .any(|field| !body["spec"][field].is_null());
        if address == "None"
            && !names_an_address
            && (is_dropped("clusterIP") || is_dropped("clusterIPs"))
        {
            return Err(immutable(
                "spec.clusterIP is no longer set, but a headless Service cannot get an address",
            ));
        }
        // A headless Service without a selector has another default.
        let is_single_by_default = address != "None" || !body["spec"]["selector"].is_null();
        if is_dropped("ipFamilyPolicy") && !address.is_null() && is_single_by_default {
            json_patch::merge(body, &json!({"spec": {"ipFamilyPolicy": "SingleStack"}}));
        }
    }
    Ok(())
}

/// The refusal of a change that the server would ignore, or that it has not been asked about yet.
pub(crate) fn immutable(change: &str) -> Error {
    let message = format!("{change}; undo the change, or use ApplyOptions::replace");
    Error {
        is_about_immutable_fields: true,
        ..Error::new(Class::Blocked, "Invalid", message)
    }
}

fn pod_spec_path(kind: &Kind) -> Option<&'static [&'static str]> {
    Some(match (kind.group(), kind.name()) {
        ("", "Pod") => &["spec"],
        ("", "PodTemplate") => &["template", "spec"],
        ("", "ReplicationController")
        | ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
        | ("batch", "Job") => &["spec", "template", "spec"],
        ("batch", "CronJob") => &["spec", "jobTemplate", "spec", "template", "spec"],
        _ => return None,
    })
}

/// The server keeps the account under two names, and fills in either from the other. Where they
/// differ, the newer name wins.
fn clear_service_account(path: &[&str], body: &mut Value, live: &Object) {
    const NAMES: [&str; 2] = ["serviceAccountName", "serviceAccount"];
    let pointer = format!("/{}", path.join("/"));
    let Some(Value::Object(wanted)) = body.pointer_mut(&pointer) else {
        return;
    };
    let given = |name: &str| wanted.get(name).map(|account| text(account).to_owned());
    let [newer, older] = NAMES.map(given);
    if newer.as_ref().is_some_and(|account| !account.is_empty()) {
        return;
    }
    let stored = live.value();
    let owned = owned_fields(live);
    let stored = stored.pointer(&pointer).unwrap_or(&Value::Null);
    let has_account = NAMES.iter().all(|name| !text(&stored[name]).is_empty());
    let was_ours = NAMES
        .iter()
        .any(|name| reaches(&owned, &[path, &[name]].concat()));
    if has_account && (was_ours || newer.is_some() || older.is_some()) {
        let account = older.unwrap_or_default();
        wanted.extend(NAMES.map(|name| (name.to_owned(), json!(account))));
    }
}

/// Names the fields that an apply has given up, and that are still as they were.
pub(crate) fn describe_kept_fields(before: &Object, after: &Object) -> Option<String> {
    if before.owned_fields == after.owned_fields {
        return None;
    }
    let owned_before = owned_fields(before);
    let owned_after = owned_fields(after);
    let mut given_up = FieldPath::all_in(&owned_before);
    given_up.retain(|path| !path.is_in(&owned_after));
    if given_up.is_empty() {
        return None;
    }
    let before = before.value();
    let after = after.value();
    let is_kept = |path: &&FieldPath| {
        let values = path.value_in(&before).zip(path.value_in(&after));
        values.is_some_and(|(old, new)| same(old, new))
    };
    let kept = Vec::from_iter(given_up.iter().filter(is_kept).map(FieldPath::label));
    (!kept.is_empty()).then(|| {
        format!(
            "still has {}, which the reconciler no longer sets; the server fills in that value, or \
             another field manager sets it too",
            listed(&kept)
        )
    })
}
