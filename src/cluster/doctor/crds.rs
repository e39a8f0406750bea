use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{
    Problem,
    problem::{FINALIZER_CURE, Found},
};
use crate::{
    cluster::{self, ApiClient, condition},
    crd::{CLIENT_SIDE_LIMIT, CrdView, breaking},
    diagnostic::counted,
    formats::json::text,
    manifests::GeneratedCrd,
};

/// A deletion counts as stuck only after this time, as its cleanup may simply be under way.
const STUCK_AFTER: SignedDuration = SignedDuration::from_secs(10);

/// One of the project's CRDs, as the cluster has it.
pub struct LiveCrd {
    pub definition: Value,
    /// Whether this operator converts between its versions.
    pub is_converted: bool,
}

pub fn compare(api: &ApiClient, generated: &GeneratedCrd, live: &Value) -> Option<Problem> {
    let name = generated.name();
    let ours = &generated.definition;
    let cure = if ours.to_string().len() > CLIENT_SIDE_LIMIT {
        "run `make install`, or upgrade the release that owns it; a plain `kubectl apply` cannot, as \
                 it is past the 262144-byte limit on annotations"
    } else {
        "run `make install`, or upgrade the release that owns it"
    };
    if live.is_null() {
        let cause = format!("the CRD {name} is not installed in {}", api.place);
        return Some(Problem::new(
            "crd",
            cause,
            format!("if that is the right context, {cure}"),
        ));
    }
    let views = [ours, live].map(CrdView::new);
    let [our_storage, its_storage] = views.map(CrdView::storage_version);
    if our_storage != its_storage {
        let cause = format!("the CRD {name} stores {its_storage}, and the project's {our_storage}");
        return Some(Problem::new("crd", cause, cure));
    }
    let [ours_converts, it_converts] = views.map(CrdView::has_conversion_webhook);
    if (generated.is_converted || ours_converts) && !it_converts {
        let cause = format!(
            "the CRD {name} has no conversion, so the server drops the fields in which its versions differ"
        );
        return Some(Problem::new("crd", cause, cure));
    }
    let ours = generated.as_installed(&live["spec"]["conversion"]);
    // Two CRDs differ in meaning just if going from one to the other, in either direction, is a breaking change.
    let ours = &[ours];
    let live = std::slice::from_ref(live);
    let first = |from, changes: breaking::Changes| {
        Some((
            from,
            changes.breaking.into_iter().chain(changes.notes).next()?,
        ))
    };
    let (from, first) = first("the project's", breaking::changes(ours, live))
        .or_else(|| first("the cluster's", breaking::changes(live, ours)))?;
    let cause = format!(
        "the CRD {name} differs from the project's; coming from {from}, {} {}: {}",
        first.version, first.path, first.message
    );
    Some(Problem::new("crd", cause, cure))
}

pub fn find_stuck_objects(api: &ApiClient, crd: CrdView, found: &mut Found) {
    let group = crd.group();
    let version = crd.storage_version();
    let path = format!("/apis/{group}/{version}/{}", crd.plural());
    let objects = match api.list(&path) {
        Ok(objects) => objects,
        Err(error) => {
            let cure = "mend any webhook problem that is listed too";
            return found
                .problems
                .push(Problem::new("objects", error.cause, cure));
        }
    };
    let is_stuck = |object: &&Value| {
        let since = text(&object["metadata"]["deletionTimestamp"]).parse::<Timestamp>();
        since.is_ok_and(|since| Timestamp::now().duration_since(since) > STUCK_AFTER)
    };
    let problems = objects.iter().filter(is_stuck).map(|object| {
        let title = cluster::title(object);
        let finalizers = &object["metadata"]["finalizers"];
        let why = Some(text(&condition(object, "Ready")["message"]))
            .filter(|message| !message.is_empty());
        let cause = format!(
            "{title} is being deleted, but held by {finalizers}{}",
            why.map_or(String::new(), |message| format!(": {message}"))
        );
        Problem::new("finalizer", cause, FINALIZER_CURE)
    });
    if !objects.is_empty() {
        found.add(
            problems,
            format!("{} of {}", counted(objects.len(), "object"), crd.name()),
        );
    }
}
