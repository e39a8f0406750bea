//! The pod that a StatefulSet will not replace, though its template has changed.

use serde_json::Value;

use crate::{cluster, formats::json::text};

/// Why `pod` stays unready, and the cure, if it is such a pod of `owner`. What its containers say is then
/// about a template that is no longer wanted.
pub fn why_not_replaced(owner: &Value, pod: &Value) -> Option<(String, String)> {
    let spec = &owner["spec"];
    let strategy = &spec["updateStrategy"];
    let revision = pod["metadata"]["labels"]["controller-revision-hash"].as_str()?;
    let wanted = owner["status"]["updateRevision"].as_str()?;
    let name = cluster::name(pod);
    let ordinal: i64 = name.rsplit('-').next()?.parse().ok()?;
    let first_updated = spec["ordinals"]["start"].as_i64().unwrap_or(0)
        + strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    let is_replaced_anyway =
        spec["podManagementPolicy"] == "Parallel" && text(&strategy["type"]) != "OnDelete";
    if revision == wanted
        || ordinal < first_updated
        || is_replaced_anyway
        || cluster::is_deleting(pod)
    {
        return None;
    }
    let why = "it is from an earlier template, and its StatefulSet does not replace it while it is not ready";
    let namespace = cluster::namespace(pod);
    let cure = format!("delete it: `kubectl delete pod {name} -n {namespace}`");
    Some((why.to_owned(), cure))
}
