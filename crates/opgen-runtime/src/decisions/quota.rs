//! Whether a quota that refuses a second child would take it in place of the first.

use kube::core::Status;
use opgen_common::json::{self, text};
use serde_json::Value;

use super::quantity::{amount, parse};
use crate::model::kind::Kind;

pub(crate) fn is_about_a_quota(refusal: &Status) -> bool {
    refusal.code == 403 && refusal.message.contains("exceeded quota: ")
}

/// Whether `refusal` is a quota's, and would not be made once `old` has gone. The server asks quotas
/// last, so the new object has then passed validation and every other admission check.
pub(crate) fn fits_in_place_of(refusal: &Status, kind: &Kind, old: &Value) -> bool {
    let fits = || {
        // It ends as in `requested: pods=1, used: pods=3, limited: pods=3`.
        let (_, rest) = refusal.message.rsplit_once(", requested: ")?;
        let (requested, rest) = rest.split_once(", used: ")?;
        let (used, limited) = rest.split_once(", limited: ")?;
        for entry in requested.split(',') {
            let (resource, wanted) = entry.split_once('=')?;
            let others = amount_in(used, resource)? - usage(kind, old, resource);
            if others + parse(wanted)? > amount_in(limited, resource)? {
                return None;
            }
        }
        Some(())
    };
    is_about_a_quota(refusal) && fits().is_some()
}

fn amount_in(list: &str, resource: &str) -> Option<i128> {
    let mut entries = list.split(',').filter_map(|entry| entry.split_once('='));
    parse(entries.find(|(name, _)| *name == resource)?.1)
}

/// How much of `resource` the object counts for, at the least, in the unit of [`parse`].
fn usage(kind: &Kind, object: &Value, resource: &str) -> i128 {
    let spec = &object["spec"];
    let objects = |count: usize| parse(&count.to_string()).unwrap_or_default();
    let resource = match resource.split_once(".storageclass.storage.k8s.io/") {
        Some((class, resource)) if spec["storageClassName"] == class => resource,
        Some(_) => return 0,
        None => resource,
    };
    let has_ended = ["Succeeded", "Failed"].contains(&text(&object["status"]["phase"]));
    match (kind.name(), resource) {
        _ if resource.starts_with("count/") => objects(1),
        ("Pod", _) if has_ended => 0,
        _ if resource == kind.resource.plural => objects(1),
        ("Service", "services.loadbalancers") => objects((spec["type"] == "LoadBalancer").into()),
        ("Service", "services.nodeports") => {
            let ports = json::list(&spec["ports"]).iter();
            objects(ports.filter(|port| port["nodePort"].is_number()).count())
        }
        ("PersistentVolumeClaim", "requests.storage") => {
            amount(&spec["resources"]["requests"]["storage"]).unwrap_or_default()
        }
        ("Pod", _) => {
            let (bound, name) = match resource.split_once('.') {
                Some((bound @ ("requests" | "limits"), name)) => (bound, name),
                _ => ("requests", resource),
            };
            let of = |list: &str| {
                let containers = json::list(&spec[list]).iter();
                containers.filter_map(|container| amount(&container["resources"][bound][name]))
            };
            let running: i128 = of("containers").sum();
            of("initContainers").fold(running, i128::max)
        }
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_old_pod_uses_is_freed() {
        let container = json!({"resources": {"requests": {"cpu": "100m"}}});
        for (phase, [requested, used, limited], expected) in [
            ("Running", ["pods=1", "pods=3", "pods=3"], true),
            ("Running", ["pods=1", "pods=4", "pods=3"], false),
            ("Succeeded", ["pods=1", "pods=3", "pods=3"], false),
            ("Running", ["cpu=300m", "cpu=900m", "cpu=1"], true),
            ("Running", ["cpu=301m", "cpu=900m", "cpu=1"], false),
            (
                "Running",
                [
                    "limits.cpu=1,pods=1",
                    "limits.cpu=1,pods=1",
                    "limits.cpu=1,pods=1",
                ],
                false,
            ),
            ("Running", ["pods=1", "pods=many", "pods=3"], false),
        ] {
            let old =
                json!({"spec": {"containers": [container, container]}, "status": {"phase": phase}});
            let message = format!(
                "pods \"a\" is forbidden: exceeded quota: q, requested: {requested}, used: {used}, limited: {limited}"
            );
            let refusal = serde_json::from_value(json!({"code": 403, "message": message})).unwrap();
            let fits = fits_in_place_of(&refusal, &Kind::of::<Pod>(), &old);
            assert_eq!(fits, expected, "{phase}: {message}");
        }
    }
}
