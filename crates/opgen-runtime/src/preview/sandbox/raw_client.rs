//! Notes what the author's own requests would change.

use std::{sync::Arc, time::Instant};

use http::{Method, Request, Response};
use kube::{
    Client,
    api::{ApiResource, GroupVersionKind},
    client::Body,
};
use opgen_common::json::{list, text};
use serde_json::{Value, json};
use tower::service_fn;

use super::journal::{SharedJournal, Verb, Write};
use crate::{
    cluster::{api::Api, gate::ResourcePath, seam::Dependents},
    model::{
        kind::Kind,
        object::{Key, Object},
    },
};

/// `api` must be gated.
pub(super) fn noting(api: Api, journal: SharedJournal) -> Client {
    let namespace = api.client.default_namespace().to_owned();
    let service = service_fn(move |request| send(api.clone(), journal.clone(), request));
    Client::new(service, namespace)
}

async fn send(
    api: Api,
    journal: SharedJournal,
    request: Request<Body>,
) -> kube::Result<Response<Body>> {
    let method = request.method().clone();
    let path = request.uri().path().to_owned();
    let is_a_change = |path: &ResourcePath| {
        !method.is_safe() && path.plural != "events" && !path.plural.ends_with("reviews")
    };
    let Some(target) = ResourcePath::of(&path).filter(is_a_change) else {
        return api.client.send(request).await;
    };
    let (head, body) = api.client.send(request).await?.into_parts();
    let body = body.collect_bytes().await?;
    if head.status.is_success() {
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let writes = writes(&api, &method, &target, answer).await;
        journal.lock().writes.extend(writes);
    }
    Ok(Response::from_parts(head, Body::from(body)))
}

async fn writes(
    api: &Api,
    method: &Method,
    target: &ResourcePath<'_>,
    answer: Value,
) -> Vec<Write> {
    let parsed = |value: &Value| {
        Object::parse(&value.to_string(), api.operator)
            .ok()
            .map(Arc::new)
    };
    let key = Key::new(target.namespace, target.name);
    let stored = match (target.name, target.subresource) {
        ("", _) => Ok(None),
        (_, "scale") => api.get_scale(&kind_of(target, ""), &key).await,
        _ => api.get(&kind_of(target, ""), &key).await,
    };
    let stored = stored.unwrap_or_else(|_| parsed(&json!({"metadata": {}})));
    let named = stored
        .as_ref()
        .map(|stored| stored.value())
        .into_iter()
        .chain([answer.clone()]);
    let name = named.map(|object| text(&object["kind"]).trim_end_matches("List").to_owned());
    let mut name = name.filter(|name| !["", "Status", "Scale"].contains(&name.as_str()));
    let kind = kind_of(
        target,
        &name.next().unwrap_or_else(|| target.plural.to_owned()),
    );
    let write = |verb, key: &Key, before, after: Option<Arc<Object>>| Write {
        at: Instant::now(),
        kind: kind.clone(),
        key: key.clone(),
        verb,
        before,
        sent: after
            .as_ref()
            .map(|after| after.value())
            .unwrap_or_default(),
        after,
        is_remembered: false,
    };
    let deleted = Verb::Delete(Dependents::Deleted);
    match (method, target.subresource) {
        (&Method::DELETE, _) if target.name.is_empty() => {
            let all = list(&answer["items"]).iter().filter_map(parsed);
            all.map(|object| write(deleted, &object.key.clone(), Some(object), None))
                .collect()
        }
        (&Method::DELETE, _) => vec![write(deleted, &key, stored, None)],
        (_, "eviction") => vec![write(Verb::Evict, &key, stored, None)],
        (_, subresource) => {
            let verb = if subresource == "status" {
                Verb::EditStatus
            } else {
                Verb::Edit
            };
            let after = parsed(&answer).filter(|after| !after.key.name.is_empty());
            Vec::from_iter(after.map(|after| write(verb, &after.key.clone(), stored, Some(after))))
        }
    }
}

fn kind_of(target: &ResourcePath, name: &str) -> Kind {
    let kind = GroupVersionKind::gvk(target.group, target.version, name);
    Kind {
        resource: Arc::new(ApiResource::from_gvk_with_plural(&kind, target.plural)),
        namespaced: !target.namespace.is_empty(),
    }
}
