//! The operator's requests, as the API server recorded them.

use std::{fmt, path::Path};

use serde_json::Value;

use crate::{
    diagnostic::{Context, Result},
    formats::json::text,
    model::rule::Rule,
};

pub struct AuditedRequest {
    pub verb: String,
    pub group: String,
    /// The plural with any subresource, as in `deployments/scale`. If `non_resource`, it is the URL's path.
    pub resource: String,
    non_resource: bool,
    pub name: String,
    pub code: u64,
    pub refusal: String,
    uri: String,
}

impl AuditedRequest {
    /// Whether the request was a write, no matter how the server answered.
    pub fn asks_to_write(&self) -> bool {
        !["get", "list", "watch"].contains(&&*self.verb) && !self.resource.ends_with("reviews")
    }

    /// Whether the server took it as something to store. An update may still have changed nothing.
    pub fn is_write(&self) -> bool {
        let stores_nothing = ["/token", "/exec", "/proxy"]
            .iter()
            .any(|suffix| self.resource.ends_with(suffix));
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
        is_update.then(|| {
            if self.resource.contains('/') {
                path.rsplit_once('/').unwrap_or_default().0
            } else {
                path
            }
        })
    }

    fn is_heartbeat(&self) -> bool {
        self.group == "coordination.k8s.io" && self.verb == "update"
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
        write!(formatter, "{} {} {}", self.verb, self.resource, self.name)
    }
}

pub fn requests(log: &Path, account: &str) -> Result<Vec<AuditedRequest>> {
    let log = std::fs::read_to_string(log).context("cannot read the audit log")?;
    let user = format!("\"system:serviceaccount:default:{account}\"");
    // The last line may be half written.
    let entries = log
        .lines()
        .filter(|line| line.contains(&user))
        .flat_map(str::parse::<Value>);
    Ok(entries.map(|entry| request_of(&entry)).collect())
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
