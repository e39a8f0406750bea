//! Whether a child may be replaced, and how its volumes would change.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt, Status};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    error::{Class, Error, Result},
    json::items,
};

/// Whether the server refused an update for changing what cannot change. A policy's refusal is not that:
/// replacing the object would get round it.
pub(crate) fn is_about_immutable_fields(refusal: &Status) -> bool {
    let mut causes = refusal.details.iter().flat_map(|details| &details.causes);
    causes.any(|cause| {
        let phrases = ["immutable", "may not change", "cannot change"];
        let says_so = phrases.iter().any(|it| cause.message.contains(it));
        !cause.field.is_empty() && (says_so || cause.reason == "FieldValueForbidden")
    })
}

/// Whether a workload made from `body` would adopt the pods of `live`.
pub(crate) fn adopts_pods(body: &Value, live: &Value) -> bool {
    let labels = BTreeMap::deserialize(&live["spec"]["template"]["metadata"]["labels"]);
    let selector = LabelSelector::deserialize(&body["spec"]["selector"]).ok();
    let selector = selector.and_then(|it| Selector::try_from(it).ok());
    selector.is_some_and(|it| !it.selects_all() && it.matches(&labels.unwrap_or_default()))
}

/// The name and the size of each of a StatefulSet's `volumeClaimTemplates`.
pub(crate) fn volumes(set: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let templates = items(&set["spec"]["volumeClaimTemplates"]).iter();
    templates.filter_map(|it| Some((it["metadata"]["name"].as_str()?, size_of(it))))
}

pub(crate) fn size_of(claim: &Value) -> &Value {
    &claim["spec"]["resources"]["requests"]["storage"]
}

/// Whether a volume of `desired` is larger than in `live`. Fails if one is smaller.
pub(crate) fn has_grown(desired: &Value, live: &Value) -> Result<bool> {
    let mut has_grown = false;
    for (name, wanted) in volumes(desired) {
        let Some((_, size)) = volumes(live).find(|it| it.0 == name) else {
            continue;
        };
        if is_larger(size, wanted) {
            let [size, wanted] = [size, wanted].map(|it| it.as_str().unwrap_or_default());
            return Err(Error::new(
                Class::Terminal,
                "VolumeCannotShrink",
                format!(
                    "the volume {name} cannot shrink from {size} to {wanted}; ask for {size} or more"
                ),
            ));
        }
        has_grown |= is_larger(wanted, size);
    }
    Ok(has_grown)
}

pub(crate) fn is_larger(quantity: &Value, other: &Value) -> bool {
    bytes(quantity)
        .zip(bytes(other))
        .is_some_and(|(one, other)| one > other)
}

fn bytes(quantity: &Value) -> Option<f64> {
    let text = quantity.as_str()?;
    let number = text.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    let power = |prefixes: [&str; 6], unit: &str| prefixes.iter().position(|it| *it == unit);
    let factor = match &text[number.len()..] {
        "" => 1.0,
        "m" => 1e-3,
        unit => match unit.strip_suffix('i') {
            Some(unit) => 1024_f64.powi(power(["K", "M", "G", "T", "P", "E"], unit)? as i32 + 1),
            None => 1000_f64.powi(power(["k", "M", "G", "T", "P", "E"], unit)? as i32 + 1),
        },
    };
    Some((number.parse::<f64>().ok()? * factor).round())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(volumes: &[(&str, &str)]) -> Value {
        let claim = |(name, size): &(&str, &str)| json!({"metadata": {"name": name}, "spec": {"resources": {"requests": {"storage": size}}}});
        json!({"spec": {"volumeClaimTemplates": Vec::from_iter(volumes.iter().map(claim))}})
    }

    #[test]
    fn sizes_are_compared_by_value_and_none_may_shrink() {
        let live = set(&[("data", "1Gi"), ("log", "1100M")]);
        for (data, log, expected) in [
            ("1024Mi", "1.1G", Ok(false)),
            ("1073741824", "11e8", Ok(false)),
            ("1.5Gi", "1100M", Ok(true)),
            ("1Gi", "1100Mi", Ok(true)),
            ("many", "1100M", Ok(false)),
            (
                "1G",
                "2G",
                Err("the volume data cannot shrink from 1Gi to 1G; ask for 1Gi or more"),
            ),
            (
                "2Gi",
                "1Gi",
                Err("the volume log cannot shrink from 1100M to 1Gi; ask for 1100M or more"),
            ),
        ] {
            let found = has_grown(&set(&[("data", data), ("log", log)]), &live);
            assert_eq!(
                found.map_err(|it| it.message),
                expected.map_err(str::to_owned)
            );
        }
    }

    #[test]
    fn pods_are_kept_only_for_a_workload_that_selects_them() {
        let live = json!({"spec": {"template": {"metadata": {"labels": {"a": "1", "b": "2"}}}}});
        for (selector, expected) in [
            (json!({"matchLabels": {"b": "2"}}), true),
            (json!({"matchLabels": {"a": "1", "c": "3"}}), false),
            (json!(null), false),
        ] {
            assert_eq!(
                adopts_pods(&json!({"spec": {"selector": selector}}), &live),
                expected
            );
        }
    }
}
