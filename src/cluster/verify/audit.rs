//! The operator's requests, as the API server recorded them.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::growing_file::GrowingFile;
use crate::{cluster::Resource, diagnostic::Result, formats::json::text, model::rule::Rule};

/// Writes to these are an operator's own housekeeping, and no step of a reconcile.
pub const HOUSEKEEPING: [&str; 8] = [
    "events",
    "leases",
    "localsubjectaccessreviews",
    "selfsubjectaccessreviews",
    "selfsubjectreviews",
    "selfsubjectrulesreviews",
    "subjectaccessreviews",
    "tokenreviews",
];

pub struct AuditLog {
    user: String,
    read: Mutex<Read>,
}

struct Read {
    file: GrowingFile,
    requests: Vec<AuditedRequest>,
}

/// A place in the log. The default is its start.
#[derive(Clone, Copy, Default)]
pub struct Mark(usize);

#[derive(Clone)]
pub struct AuditedRequest {
    pub verb: String,
    pub group: String,
    /// The plural with any subresource, as in `deployments/scale`. If `non_resource`, it is the URL's path.
    pub resource: String,
    non_resource: bool,
    pub namespace: String,
    pub name: String,
    pub code: u64,
    pub refusal: String,
    uri: String,
}

impl AuditedRequest {
    /// Whether the request was a write other than housekeeping, no matter how the server answered.
    pub fn asks_to_write(&self) -> bool {
        !["get", "list", "watch"].contains(&&*self.verb) && !HOUSEKEEPING.contains(&&*self.resource)
    }

    /// Whether it connects to a container, of which none runs here.
    pub fn needs_a_container(&self) -> bool {
        let subresource = self
            .resource
            .split_once('/')
            .map(|(_, subresource)| subresource);
        subresource
            .is_some_and(|name| ["attach", "exec", "log", "portforward", "proxy"].contains(&name))
    }

    /// Whether it is about that kind, or one of its subresources.
    pub fn is_on(&self, resource: &Resource) -> bool {
        self.group == resource.group && self.resource.split('/').next() == Some(&resource.plural)
    }

    /// Whether it got all objects of that kind, or their changes.
    pub fn follows(&self, resource: &Resource) -> bool {
        self.is_on(resource) && ["list", "watch"].contains(&&*self.verb) && self.code == 200
    }

    /// Whether the server took it as something to store. An update may still have changed nothing.
    pub fn is_write(&self) -> bool {
        self.asks_to_write()
            && (200..300).contains(&self.code)
            && !self.uri.contains("dryRun=")
            && !self.resource.ends_with("/token")
            && !self.needs_a_container()
    }

    /// A conflict is none, nor is a missing object, as operators try a write to find out about those.
    fn is_refused(&self) -> bool {
        [400, 403, 413, 422, 500].contains(&self.code) || self.code == 404 && self.verb == "create"
    }

    /// The path of the object, if this updated one that existed.
    pub fn updated_object(&self) -> Option<&str> {
        let path = self.uri.split('?').next()?;
        let is_update = ["patch", "update"].contains(&&*self.verb) && self.code == 200;
        is_update.then(|| {
            if self.resource.contains('/') {
                path.rsplit_once('/').unwrap_or_default().0
            } else {
                path
            }
        })
    }

    /// Whether `verb` of `rule` allows it, names and namespaces aside.
    pub fn used(&self, rule: &Rule, verb: &str) -> bool {
        let covers = |granted: &str, asked: &str| granted == "*" || granted == asked;
        let is_on_it = if rule.non_resource {
            let prefix = rule.resource.strip_suffix('*');
            prefix.map_or(rule.resource == self.resource, |start| {
                self.resource.starts_with(start)
            })
        } else {
            let subresource = self
                .resource
                .split_once('/')
                .map(|(_, subresource)| subresource);
            covers(&rule.group, &self.group)
                && (covers(&rule.resource, &self.resource)
                    || subresource.is_some_and(|name| rule.target() == ("*", name)))
        };
        // An apply that creates is logged as a patch, but needs both permissions.
        let has_verb = covers(verb, &self.verb) || verb == "create" && self.code == 201;
        rule.non_resource == self.non_resource && is_on_it && has_verb
    }
}

impl fmt::Display for AuditedRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = format!("{} {} {}", self.verb, self.resource, self.name);
        formatter.write_str(words.trim_end())
    }
}

impl AuditLog {
    /// Follows the requests of one user.
    pub fn new(path: PathBuf, user: String) -> Self {
        let read = Read {
            file: GrowingFile::new(path),
            requests: Vec::new(),
        };
        Self {
            user,
            read: read.into(),
        }
    }

    pub fn mark(&self) -> Result<Mark> {
        Ok(Mark(self.up_to_date()?.requests.len()))
    }

    pub fn requests_since(&self, mark: Mark) -> Result<Vec<AuditedRequest>> {
        Ok(self.up_to_date()?.requests[mark.0..].to_vec())
    }

    /// Whether the operator has ever created an object of that kind.
    pub fn has_created(&self, resource: &Resource) -> Result<bool> {
        let read = self.up_to_date()?;
        Ok(read
            .requests
            .iter()
            .any(|request| request.code == 201 && request.is_on(resource)))
    }

    fn up_to_date(&self) -> Result<MutexGuard<'_, Read>> {
        let mut read = self.read.lock();
        let entries: Vec<Value> = read.file.new_lines()?;
        // A watch is logged again when it ends, which may be after the process that opened it has.
        let is_end_of_watch =
            |entry: &Value| entry["verb"] == "watch" && entry["stage"] == "ResponseComplete";
        let own = entries
            .iter()
            .filter(|entry| entry["user"]["username"] == *self.user && !is_end_of_watch(entry));
        read.requests.extend(own.map(request_of));
        Ok(read)
    }

    /// Returns the writes since `mark` that the server refused for what they hold or for who sent them, and
    /// that no later write to the same object has made good.
    pub fn refusals_since(&self, mark: Mark) -> Result<Vec<AuditedRequest>> {
        let mut refusals = BTreeMap::new();
        for write in self.requests_since(mark)? {
            let object = (
                write.resource.clone(),
                write.namespace.clone(),
                write.name.clone(),
            );
            if write.is_write() {
                refusals.remove(&object);
            } else if write.asks_to_write() && !write.needs_a_container() && write.is_refused() {
                refusals.insert(object, write);
            }
        }
        Ok(refusals.into_values().collect())
    }
}

fn request_of(entry: &Value) -> AuditedRequest {
    let target = &entry["objectRef"];
    let response = &entry["responseStatus"];
    let uri = text(&entry["requestURI"]);
    let resource = match (target["resource"].as_str(), text(&target["subresource"])) {
        (None, _) => uri.split('?').next().unwrap_or_default().to_owned(),
        (Some(resource), "") => resource.to_owned(),
        (Some(resource), subresource) => format!("{resource}/{subresource}"),
    };
    AuditedRequest {
        verb: text(&entry["verb"]).to_owned(),
        group: text(&target["apiGroup"]).to_owned(),
        resource,
        non_resource: target["resource"].is_null(),
        namespace: text(&target["namespace"]).to_owned(),
        name: text(&target["name"]).to_owned(),
        code: response["code"].as_u64().unwrap_or_default(),
        refusal: text(&response["message"]).to_owned(),
        uri: uri.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_request_uses_the_rules_that_rbac_would_match() {
        let target = json!({"apiGroup": "apps", "resource": "deployments", "subresource": "scale"});
        let scale = request_of(&json!({"verb": "get", "objectRef": target}));
        let url = request_of(&json!({"verb": "get", "requestURI": "/metrics/slis?a=b"}));
        let on = |group, resource| Rule::new(group, resource, &[], true);
        let at = |url| Rule {
            non_resource: true,
            ..on("", url)
        };
        for (rule, verb, expected) in [
            (on("apps", "deployments/scale"), "get", [true, false]),
            (on("apps", "deployments/scale"), "patch", [false, false]),
            (on("apps", "deployments"), "get", [false, false]),
            (on("apps", "*/scale"), "get", [true, false]),
            (on("", "*"), "get", [false, false]),
            (on("*", "*"), "*", [true, false]),
            (at("/metrics/slis"), "get", [false, true]),
            (at("/metrics"), "get", [false, false]),
            (at("/metrics/*"), "get", [false, true]),
            (at("*"), "*", [false, true]),
        ] {
            let found = [&scale, &url].map(|request| request.used(&rule, verb));
            assert_eq!(found, expected, "{verb} {rule:?}");
        }
    }
}
