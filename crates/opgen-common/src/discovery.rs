//! Asks an API server which kinds it serves.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::Client;
use serde_json::Value;

use crate::json::{group_of, text};

/// A kind as the server serves it in one version.
#[derive(Clone)]
pub struct Resource {
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub has_status: bool,
    pub is_listable: bool,
    /// Every name that kubectl would take for it, in lower case and without the group.
    aliases: Vec<String>,
    api_version: String,
}

/// The kinds of one `apiVersion`. There are none if the server does not know it.
pub async fn resources_in(client: &Client, api_version: &str) -> kube::Result<Vec<Resource>> {
    let answer = if api_version.contains('/') {
        client.list_api_group_resources(api_version).await
    } else {
        client.list_core_api_resources(api_version).await
    };
    let entries = match answer {
        Err(kube::Error::Api(status)) if status.code == 404 => Vec::new(),
        answer => answer?.resources,
    };
    let kinds = entries.iter().filter(|entry| !entry.name.contains('/'));
    Ok(kinds
        .map(|entry| Resource::new(api_version, entry, &entries))
        .collect())
}

/// Every `apiVersion` that the server has. The preferred version of a group comes before its others.
pub async fn api_versions(client: &Client) -> kube::Result<Vec<String>> {
    let groups = client.list_api_groups().await?.groups;
    let versions = groups.into_iter().flat_map(|group| group.versions);
    let versions = versions.map(|version| version.group_version);
    Ok(["v1".to_owned()].into_iter().chain(versions).collect())
}

impl Resource {
    /// `all` are the entries of that `apiVersion`, among which are the subresources of `entry`.
    pub fn new(api_version: &str, entry: &APIResource, all: &[APIResource]) -> Self {
        let status = format!("{}/status", entry.name);
        let names = [&entry.name, &entry.kind, &entry.singular_name].into_iter();
        let names = names.chain(entry.short_names.iter().flatten());
        let (group, _) = api_version.split_once('/').unwrap_or_default();
        Self {
            group: group.to_owned(),
            kind: entry.kind.clone(),
            plural: entry.name.clone(),
            namespaced: entry.namespaced,
            has_status: all.iter().any(|other| other.name == status),
            is_listable: entry.verbs.iter().any(|verb| verb == "list"),
            aliases: names.map(|name| name.to_lowercase()).collect(),
            api_version: api_version.to_owned(),
        }
    }

    /// The path of the collection in one namespace, or with `None` in all of them.
    pub fn collection_path(&self, namespace: Option<&str>) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let prefix = format!("/{root}/{}", self.api_version);
        match namespace.filter(|_| self.namespaced) {
            Some(namespace) => format!("{prefix}/namespaces/{namespace}/{}", self.plural),
            None => format!("{prefix}/{}", self.plural),
        }
    }

    pub fn path_of(&self, object: &Value) -> String {
        let metadata = &object["metadata"];
        let namespace = metadata["namespace"]
            .as_str()
            .filter(|name| !name.is_empty());
        format!(
            "{}/{}",
            self.collection_path(namespace),
            text(&metadata["name"])
        )
    }

    /// The same kind in another `apiVersion` of its group.
    pub fn in_version(&self, api_version: &str) -> Self {
        Self {
            api_version: api_version.to_owned(),
            ..self.clone()
        }
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_kind_of(&self, object: &Value) -> bool {
        self.group == group_of(object) && self.kind == object["kind"]
    }

    /// Whether kubectl would take `name` for it, as it takes `deploy`, `Deployment` or `deployments.apps`.
    pub fn is_called(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let (alias, group) = name.split_once('.').unwrap_or((&name, &self.group));
        group == self.group && self.aliases.iter().any(|known| known == alias)
    }
}
