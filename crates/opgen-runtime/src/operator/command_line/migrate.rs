//! `migrate-storage`: has every object stored in its kind's storage version, so that older
//! versions can be removed. It keeps no state, so after an interruption it is simply run again.

use futures::{StreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{api::ListParams, core::Request};
use serde_json::{Value, json};

use crate::{
    cluster::api::{Api, code},
    manager::client,
    model::{
        error::{Error, Result},
        kind::Kind,
        object::{Key, Object},
    },
    registry::Registry,
};

const PAGE_SIZE: u32 = 200;
const PARALLEL_WRITES: usize = 8;
const ATTEMPTS: usize = 10;

pub(super) async fn run(operator: &Registry, config: kube::Config) -> Result<()> {
    let connector = client::Connector::new(config, operator.name)?;
    let api = connector.api(operator.name, None);
    let mut seen = Vec::new();
    for crd in &operator.crds {
        let name = crd.kind.qualified_plural();
        if !seen.contains(&name) {
            let migrated = migrate(&api, &crd.kind, &name).await;
            migrated.map_err(|error| error.while_doing(format!("cannot migrate {name}")))?;
            seen.push(name);
        }
    }
    Ok(())
}

async fn migrate(api: &Api, kind: &Kind, name: &str) -> Result<()> {
    let crds = Kind::of::<CustomResourceDefinition>();
    let key = Key::new("", name);
    let fetch = || async {
        let crd = api.get(&crds, &key).await?;
        crd.ok_or_else(|| Error::terminal("its CRD is not installed"))
    };
    let versions: CustomResourceDefinition = fetch().await?.decode()?;
    let versions = versions.spec.versions;
    let storage = versions
        .iter()
        .find(|version| version.storage && version.served);
    let storage = storage.ok_or_else(|| Error::terminal("its storage version is not served"))?;
    let served = versions.iter().filter(|version| version.served);
    let served: Vec<String> = served
        .map(|version| format!("{}/{}", kind.group(), version.name))
        .collect();
    let kind = kind.at_version(&storage.name);

    let mut params = ListParams::default().limit(PAGE_SIZE);
    let mut count = 0;
    let mut failures = 0;
    loop {
        let request = Request::new(kind.collection_path(None)).list_metadata(&params);
        let mut page = api.value(request).await?;
        let items: Vec<Value> = serde_json::from_value(page["items"].take()).unwrap_or_default();
        count += items.len();
        let writes = stream::iter(items).map(|item| rewrite(api, &kind, item, &served));
        let results: Vec<_> = writes.buffer_unordered(PARALLEL_WRITES).collect().await;
        for error in results.into_iter().filter_map(Result::err) {
            tracing::error!("{error}");
            failures += 1;
        }
        let token = page["metadata"]["continue"].as_str();
        match token.filter(|token| !token.is_empty()) {
            Some(token) => params = params.continue_token(token),
            None => break,
        }
    }
    if failures > 0 {
        let message =
            format!("{failures} objects could not be rewritten; mend them and run this again");
        return Err(Error::terminal(message));
    }

    let crd = fetch().await?;
    if crd.decode::<CustomResourceDefinition>()?.spec.versions != versions {
        return Err(Error::terminal("its CRD changed meanwhile; run this again"));
    }
    let trimmed = json!({"status": {"storedVersions": [storage.name]}});
    api.merge(&crds, &crd, Some("status"), trimmed).await?;
    tracing::info!("all {count} {name} are stored as {}", storage.name);
    Ok(())
}

/// Any write, even an empty one, stores the object anew. This one also drops field ownership that
/// is recorded in versions no longer served, as that makes every apply fail once they are removed.
async fn rewrite(api: &Api, kind: &Kind, mut object: Value, served: &[String]) -> Result<()> {
    let mut attempts = 1;
    loop {
        let target = Object::parse(&object.to_string(), api.operator)?;
        let managers = object["metadata"]["managedFields"].take();
        let mut managers: Vec<Value> = serde_json::from_value(managers).unwrap_or_default();
        let before = managers.len();
        managers.retain(|entry| {
            served
                .iter()
                .any(|version| entry["apiVersion"] == **version)
        });
        let patch = match managers.len() {
            kept if kept == before => json!({}),
            // The server takes an empty list for "no change".
            0 => json!({"metadata": {"managedFields": [{}]}}),
            _ => json!({"metadata": {"managedFields": managers}}),
        };
        let error = match api.merge(kind, &target, None, patch).await {
            Ok(_) => return Ok(()),
            Err(error) if code(&error) != Some(409) || attempts == ATTEMPTS => error,
            Err(_) => match api.get_with_managed_fields(kind, &target.key).await {
                Ok(newer) => {
                    object = newer;
                    attempts += 1;
                    continue;
                }
                Err(error) => error,
            },
        };
        return match code(&error) {
            Some(404) => Ok(()),
            _ => Err(Error::from(error).while_doing(format!("cannot rewrite {}", target.key))),
        };
    }
}
