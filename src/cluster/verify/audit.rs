//! The operator's requests, as the API server recorded them.

use std::{fmt, path::Path};

use serde_json::Value;

use crate::{
    diagnostic::{Context, Result},
    formats::json::text,
};

pub struct Request {
    pub verb: String,
    pub group: String,
    /// With any subresource.
    pub resource: String,
    pub name: String,
    pub code: u64,
    pub refusal: String,
    uri: String,
}

impl Request {
    /// Whatever came of it.
    pub fn asks_to_write(&self) -> bool {
        !["get", "list", "watch"].contains(&&*self.verb) && !self.resource.ends_with("reviews")
    }

    /// Whether the server took it as something to store. An update may still have changed nothing.
    pub fn is_write(&self) -> bool {
        let stores_nothing = ["/token", "/exec", "/proxy"]
            .iter()
            .any(|it| self.resource.ends_with(it));
        self.asks_to_write()
            && (200..300).contains(&self.code)
            && !self.uri.contains("dryRun=")
            && !stores_nothing
            && !self.is_heartbeat()
    }

    /// The path of the object, if this updated one that existed.
    pub fn updated_object(&self) -> Option<&str> {
        let path = self.uri.split('?').next()?;
        let is_update = ["patch", "update"].contains(&&*self.verb) && self.code == 200;
        is_update.then(|| match self.resource.contains('/') {
            true => path.rsplit_once('/').unwrap_or_default().0,
            false => path,
        })
    }

    fn is_heartbeat(&self) -> bool {
        self.group == "coordination.k8s.io" && self.verb == "update"
    }

    /// An apply that creates is logged as a patch, but needs both permissions.
    pub fn used(&self, verb: &str) -> bool {
        self.verb == verb || verb == "create" && self.code == 201
    }
}

impl fmt::Display for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} {}", self.verb, self.resource, self.name)
    }
}

pub fn requests(log: &Path, account: &str) -> Result<Vec<Request>> {
    let log = std::fs::read_to_string(log).context("cannot read the audit log")?;
    let user = format!("\"system:serviceaccount:default:{account}\"");
    // The last line may be half written.
    let entries = log
        .lines()
        .filter(|it| it.contains(&user))
        .flat_map(str::parse::<Value>);
    let requests = entries.map(|entry| {
        let (target, response) = (&entry["objectRef"], &entry["responseStatus"]);
        let resource = format!(
            "{}/{}",
            text(&target["resource"]),
            text(&target["subresource"])
        );
        Request {
            verb: text(&entry["verb"]).to_owned(),
            group: text(&target["apiGroup"]).to_owned(),
            resource: resource.trim_end_matches('/').to_owned(),
            name: text(&target["name"]).to_owned(),
            code: response["code"].as_u64().unwrap_or_default(),
            refusal: text(&response["message"]).to_owned(),
            uri: text(&entry["requestURI"]).to_owned(),
        }
    });
    Ok(requests.collect())
}
