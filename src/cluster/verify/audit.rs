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
}

impl Request {
    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&&*self.verb) && !self.resource.ends_with("reviews")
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
        }
    });
    Ok(requests.collect())
}
