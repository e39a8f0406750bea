//! Every request of a plan passes here, and leaves as a read or a dry run, or not at all. So does every write of
//! a webhook that is reviewing a dry run.

use http::{Method, Request, Response, Uri, header};
use kube::{Client, client::Body, core::Status};
use serde_json::{Value, json};
use tower::service_fn;

tokio::task_local! {
    static IS_REVIEWING_DRY_RUN: bool;
}

/// The subresources that are known to change nothing when read, and to honour a dry run.
const HARMLESS: [&str; 10] = [
    "",
    "approval",
    "binding",
    "ephemeralcontainers",
    "eviction",
    "finalize",
    "log",
    "resize",
    "scale",
    "status",
];

/// A client like `client` that cannot change anything.
pub(crate) fn gated(client: Client) -> Client {
    let namespace = client.default_namespace().to_owned();
    let service = service_fn(move |request: Request<Body>| {
        let client = client.clone();
        async move { send_as_dry_run(&client, request, "a plan").await }
    });
    Client::new(service, namespace)
}

/// Runs a webhook's `work`, and lets the clients that it uses know whether that is for a dry run.
pub(crate) fn reviewing<F: Future>(is_dry_run: bool, work: F) -> impl Future<Output = F::Output> {
    IS_REVIEWING_DRY_RUN.scope(is_dry_run, work)
}

pub(crate) fn is_reviewing_dry_run() -> bool {
    IS_REVIEWING_DRY_RUN.try_with(|is_dry_run| *is_dry_run) == Ok(true)
}

/// Unlike a plan, a webhook may read any subresource, as it must decide a dry run as it does a real request.
pub(crate) async fn send_for_review(
    client: &Client,
    request: Request<Body>,
) -> kube::Result<Response<Body>> {
    if request.method().is_safe() && !request.headers().contains_key(header::UPGRADE) {
        return client.send(request).await;
    }
    send_as_dry_run(client, request, "a webhook that reviews a dry run").await
}

async fn send_as_dry_run(
    client: &Client,
    request: Request<Body>,
    sender: &str,
) -> kube::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, body.collect_bytes().await?.to_vec());
    let request = as_dry_run(request).map_err(|why| {
        let refusal = Status::failure(&format!("{sender} {why}"), "Forbidden");
        kube::Error::Api(refusal.with_code(403).into())
    })?;
    client.send(request.map(Body::from)).await
}

/// The parts of a path to a collection or an object. Those that it lacks are empty.
#[derive(Debug, PartialEq)]
pub(crate) struct ResourcePath<'a> {
    pub group: &'a str,
    pub version: &'a str,
    pub namespace: &'a str,
    pub plural: &'a str,
    pub name: &'a str,
    pub subresource: &'a str,
}

impl<'a> ResourcePath<'a> {
    pub fn of(path: &'a str) -> Option<Self> {
        let segments = Vec::from_iter(path.split('/').filter(|segment| !segment.is_empty()));
        let (group, version, rest) = match segments.as_slice() {
            ["api", version, rest @ ..] => ("", *version, rest),
            ["apis", group, version, rest @ ..] => (*group, *version, rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] | ["namespaces", _] => ("", rest),
            ["namespaces", namespace, rest @ ..] => (*namespace, rest),
            _ => ("", rest),
        };
        let [name, subresource] = [1, 2].map(|index| rest.get(index).copied().unwrap_or_default());
        Some(Self {
            group,
            version,
            namespace,
            plural: rest.first()?,
            name,
            subresource,
        })
    }
}

fn as_dry_run(mut request: Request<Vec<u8>>) -> Result<Request<Vec<u8>>, String> {
    let path = request.uri().path().to_owned();
    let refused = |why: &str| format!("sends no request to {path}, as {why}");
    // The server decodes and cleans a path before it routes it.
    let is_disguised = ["%2f", "%2e", "//"]
        .iter()
        .any(|trick| path.to_lowercase().contains(trick))
        || path
            .split('/')
            .any(|segment| segment == "." || segment == "..")
        || path.split('/').take(4).any(|segment| segment.contains('%'));
    let target = ResourcePath::of(&path);
    if is_disguised
        || request.headers().contains_key(header::UPGRADE)
        || target
            .as_ref()
            .is_some_and(|target| !HARMLESS.contains(&target.subresource))
    {
        return Err(refused("it has no dry run"));
    }
    if request.method().is_safe() {
        return Ok(request);
    }
    if target.is_none() {
        return Err(refused("it is no Kubernetes object"));
    }
    // Once a delete has a body, the server ignores its query.
    if request.method() == Method::DELETE {
        let mut options = if request.body().is_empty() {
            serde_json::Map::new()
        } else {
            serde_json::from_slice(request.body())
                .map_err(|_| refused("its options are no JSON object"))?
        };
        options.insert("dryRun".to_owned(), json!(["All"]));
        *request.body_mut() = Value::Object(options).to_string().into_bytes();
        let headers = request.headers_mut();
        headers.remove(header::CONTENT_LENGTH);
        headers.insert(
            header::CONTENT_TYPE,
            header::HeaderValue::from_static("application/json"),
        );
    }
    let query = request.uri().query().unwrap_or_default().split('&');
    let kept = query.filter(|parameter| !parameter.is_empty() && !parameter.starts_with("dryRun="));
    let query = Vec::from_iter(["dryRun=All"].into_iter().chain(kept)).join("&");
    let uri = Uri::try_from(format!("{path}?{query}"));
    *request.uri_mut() = uri.map_err(|error| refused(&error.to_string()))?;
    Ok(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    const POD: &str = "/api/v1/namespaces/a/pods/b";

    fn sent(method: &str, uri: &str, body: &str) -> Result<String, String> {
        let request = Request::builder().method(method).uri(uri);
        let request = as_dry_run(request.body(body.into()).unwrap())?;
        let body = String::from_utf8_lossy(request.body());
        Ok(format!("{} {body}", request.uri()).replace(POD, ""))
    }

    #[test]
    fn a_write_becomes_a_dry_run_and_a_read_stays_as_it_is() {
        for (method, rest, body, expected) in [
            ("GET", "/log?tailLines=1", "", "/log?tailLines=1 "),
            ("PUT", "", "{}", "?dryRun=All {}"),
            (
                "PATCH",
                "/status?&fieldManager=a&dryRun=",
                "{}",
                "/status?dryRun=All&fieldManager=a {}",
            ),
            ("POST", "/eviction?", "{}", "/eviction?dryRun=All {}"),
            ("DELETE", "", "", r#"?dryRun=All {"dryRun":["All"]}"#),
            (
                "DELETE",
                "",
                r#"{"dryRun":[],"gracePeriodSeconds":0}"#,
                r#"?dryRun=All {"dryRun":["All"],"gracePeriodSeconds":0}"#,
            ),
        ] {
            assert_eq!(
                sent(method, &format!("{POD}{rest}"), body).unwrap(),
                expected
            );
        }
        for path in [
            "/version",
            "/apis",
            "/api/v1/namespaces/exec",
            "/api/v1/namespaces/a/pods/proxy",
        ] {
            assert!(sent("GET", path, "").is_ok(), "{path}");
        }
    }

    #[test]
    fn what_has_no_dry_run_is_refused() {
        for rest in [
            "/exec",
            "/attach",
            "/portforward",
            "/proxy",
            "/proxy/a/status",
            "/%70roxy",
            "%2Fproxy",
            "/status/../exec",
        ] {
            for method in ["GET", "POST"] {
                assert!(sent(method, &format!("{POD}{rest}"), "").is_err(), "{rest}");
            }
        }
        for (method, path, body) in [
            ("POST", "/api/v1/namespaces/a/serviceaccounts/b/token", "{}"),
            ("GET", "/api/v1/nodes/a/proxy/", ""),
            ("GET", "/%61pi/v1/nodes/a/proxy/", ""),
            (
                "PUT",
                "/apis/subresources.kubevirt.io/v1/namespaces/a/virtualmachines/b/start",
                "",
            ),
            ("PUT", "/debug/flags/v", "4"),
            ("DELETE", POD, "k8s\0"),
        ] {
            assert!(sent(method, path, body).is_err(), "{path}");
        }
        let upgrade = Request::get(POD).header(header::UPGRADE, "websocket");
        assert!(as_dry_run(upgrade.body(Vec::new()).unwrap()).is_err());
    }
}
