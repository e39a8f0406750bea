//! Whether a child may be replaced, and how its volumes would change.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt, Status};
use opgen_common::json::{list, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{managed_fields::within, quantity::is_larger};
use crate::model::{
    error::{Class, Error, Result},
    kind::Kind,
};

/// Whether the server refused an update for changing what cannot change. A policy's refusal is not that:
/// replacing the object would get round it.
pub(crate) fn is_about_immutable_fields(refusal: &Status) -> bool {
    let mut causes = refusal.details.iter().flat_map(|details| &details.causes);
    causes.any(|cause| {
        let phrases = ["immutable", "may not change", "cannot change"];
        let says_so = phrases.iter().any(|phrase| cause.message.contains(phrase));
        !cause.field.is_empty() && (says_so || cause.reason == "FieldValueForbidden")
    })
}

/// Whether a workload made from `body` would adopt the pods of `live`.
pub(crate) fn adopts_pods(body: &Value, live: &Value) -> bool {
    let labels = BTreeMap::deserialize(&live["spec"]["template"]["metadata"]["labels"]);
    let selector = LabelSelector::deserialize(&body["spec"]["selector"]).ok();
    let selector = selector.and_then(|selector| Selector::try_from(selector).ok());
    selector.is_some_and(|selector| {
        !selector.selects_all() && selector.matches(&labels.unwrap_or_default())
    })
}

/// The name and the size of each of a StatefulSet's `volumeClaimTemplates`.
pub(crate) fn volumes(set: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let templates = list(&set["spec"]["volumeClaimTemplates"]).iter();
    templates
        .filter_map(|template| Some((template["metadata"]["name"].as_str()?, size_of(template))))
}

pub(crate) fn size_of(claim: &Value) -> &Value {
    &claim["spec"]["resources"]["requests"]["storage"]
}

/// Whether a volume of `desired` is larger than in `live`. Fails if one is smaller.
pub(crate) fn has_grown(desired: &Value, live: &Value) -> Result<bool> {
    let mut has_grown = false;
    for (name, wanted) in volumes(desired) {
        let Some((_, size)) = volumes(live).find(|(volume, _)| *volume == name) else {
            continue;
        };
        if is_larger(size, wanted) {
            let [size, wanted] =
                [size, wanted].map(|quantity| quantity.as_str().unwrap_or_default());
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

/// An immutable field of a StatefulSet, other than the size of a volume, in which the two differ.
pub(crate) fn other_immutable_change(desired: &Value, live: &Value) -> Option<&'static str> {
    let wanted = &desired["spec"];
    let stored = &live["spec"];
    let is_parallel = |spec: &Value| spec["podManagementPolicy"] == "Parallel";
    let [new_claims, old_claims] = [wanted, stored].map(|spec| list(&spec["volumeClaimTemplates"]));
    let is_alike = |(new, old): (&Value, &Value)| {
        let mut spec = new["spec"].clone();
        json_patch::merge(&mut spec, &json!({"resources": null}));
        new["metadata"]["name"] == old["metadata"]["name"] && within(&spec, &old["spec"])
    };
    let selector_of = |spec: &Value| {
        let selector = LabelSelector::deserialize(&spec["selector"]).ok();
        selector.and_then(|selector| Selector::try_from(selector).ok())
    };
    if text(&wanted["serviceName"]) != text(&stored["serviceName"]) {
        Some("spec.serviceName")
    } else if selector_of(wanted) != selector_of(stored) {
        Some("spec.selector")
    } else if is_parallel(wanted) != is_parallel(stored) {
        Some("spec.podManagementPolicy")
    } else if new_claims.len() != old_claims.len()
        || !new_claims.iter().zip(old_claims).all(is_alike)
    {
        Some("spec.volumeClaimTemplates")
    } else {
        None
    }
}

/// `body` without the addresses and node ports that `live` holds, if that is a Service. A dry run would
/// find them taken, but they are free once `live` has gone.
pub(crate) fn without_held_allocations(kind: &Kind, mut body: Value, live: &Value) -> Value {
    let old = &live["spec"];
    let spec = body.get_mut("spec").filter(|_| kind.is("", "Service"));
    let Some(Value::Object(spec)) = spec else {
        return body;
    };
    let held_ports = list(&old["ports"]).iter().map(|port| &port["nodePort"]);
    let held_ports = Vec::from_iter(held_ports.chain([&old["healthCheckNodePort"]]));
    // Any other type may have no node port, and the dry run has to say so.
    let type_ = spec.get("type").map(text).unwrap_or_default();
    if ["NodePort", "LoadBalancer"].contains(&type_) {
        spec.retain(|name, port| name != "healthCheckNodePort" || !held_ports.contains(&&*port));
        let ports = spec.get_mut("ports").and_then(Value::as_array_mut);
        for port in ports.into_iter().flatten().filter_map(Value::as_object_mut) {
            port.retain(|name, port| name != "nodePort" || !held_ports.contains(&&*port));
        }
    }
    let first = spec.get("clusterIP").into_iter();
    let mut addresses = first.chain(spec.get("clusterIPs").map(list).unwrap_or_default());
    if addresses.any(|address| address != "None" && list(&old["clusterIPs"]).contains(address)) {
        spec.remove("clusterIP");
        spec.remove("clusterIPs");
    }
    body
}

#[cfg(test)]
mod tests {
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
                found.map_err(|error| error.message),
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
