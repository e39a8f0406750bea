//! What an operator that this one replaced has left in its way.

use serde_json::Value;

use super::{Problem, crds::LiveCrd};
use crate::{
    cluster::{self, ApiClient},
    crd::CrdView,
    diagnostic::Result,
    formats::json::{list, text},
};

const INJECT_FROM: &str = "cert-manager.io/inject-ca-from";

/// Reports somebody else's webhook configuration, if it names one of `crds` and nothing serves it.
pub fn in_configuration(
    api: &ApiClient,
    configuration: &Value,
    crds: &[LiveCrd],
) -> Result<Option<Problem>> {
    for entry in list(&configuration["webhooks"])
        .iter()
        .filter(|webhook| webhook["failurePolicy"] != "Ignore")
    {
        let is_named = |crd: &CrdView| {
            let has = |rule: &Value, field: &str, name: &str| {
                list(&rule[field]).iter().any(|listed| listed == name)
            };
            let mut rules = list(&entry["rules"]).iter();
            rules.any(|rule| {
                has(rule, "apiGroups", crd.group()) && has(rule, "resources", crd.plural())
            })
        };
        let [namespace, service] =
            ["namespace", "name"].map(|key| text(&entry["clientConfig"]["service"][key]));
        if let Some(crd) = crds
            .iter()
            .map(|crd| CrdView::new(&crd.definition))
            .find(is_named)
            && !service.is_empty()
            && !api.has_endpoint(namespace, service)?
        {
            let kind = text(&configuration["kind"]);
            let name = cluster::name(configuration);
            let cause = format!(
                "{kind} {name} is not this operator's, and blocks writes to {}, as nothing serves {namespace}/{service}",
                crd.name()
            );
            let cure = format!(
                "if it is of the operator that this one replaces, run `kubectl delete {} {name}`; never its \
                 `make undeploy`, which deletes the CRDs and with them every object",
                kind.to_lowercase()
            );
            return Ok(Some(Problem::new("leftover", cause, cure)));
        }
    }
    Ok(None)
}

/// Reports a CRD that this operator converts while cert-manager injects somebody else's certificate.
/// The chart gives its Certificate the name of its Service, so the two names must be equal.
pub fn in_crd(crd: &Value) -> Option<Problem> {
    let certificate = crd["metadata"]["annotations"][INJECT_FROM].as_str()?;
    let crd = CrdView::new(crd);
    let service = &crd.conversion()["webhook"]["clientConfig"]["service"];
    let name = crd.name();
    let own = format!("{}/{}", text(&service["namespace"]), text(&service["name"]));
    (certificate != own).then(|| {
        let cause =
            format!("cert-manager makes the CRD {name} trust {certificate}, but {own} converts it");
        Problem::new(
            "leftover",
            cause,
            format!("run `kubectl annotate crd {name} {INJECT_FROM}-`"),
        )
    })
}
