use k8s_openapi::api::core::v1::{ConfigMap, PodTemplateSpec, Secret};
use opgen_common::stored::CONFIG_HASH;
use ring::hmac;
use serde_json::json;

use crate::model::{
    error::{Error, Result},
    names::hex_digest,
};

/// Annotates `template` so that its pods roll when the data of one of `sources` changes, and not when
/// only their labels or their order do.
///
/// ```
/// # use std::sync::Arc;
/// # #[derive(kube::CustomResource, Clone, Debug, serde::Deserialize, serde::Serialize)]
/// # #[kube(group = "example.com", version = "v1", kind = "App", namespaced, schema = "disabled")]
/// # pub struct AppSpec { secret_name: String }
/// # fn settings_for(_: &App) -> ConfigMap { ConfigMap::default() }
/// use k8s_openapi::api::core::v1::{ConfigMap, PodTemplateSpec, Secret};
/// use opgen_runtime::{Error, Follows, Owns, Result, roll_on_change};
///
/// async fn reconcile(app: Arc<App>, maps: Owns<ConfigMap>, secrets: Follows<Secret>) -> Result<()> {
///     let settings = maps.apply(settings_for(&app)).await?;
///     let login = secrets.get(&app.spec.secret_name).await?;
///     let login = login.ok_or_else(|| Error::retry("the Secret is missing"))?;
///     let mut template = PodTemplateSpec::default();
///     roll_on_change(&mut template, &[&settings, &login])?;
///     Ok(())
/// }
/// # fn is_a_reconciler() { let _ = opgen_runtime::Controller::typed(reconcile); }
/// ```
///
/// # Guarantees
///
/// A Secret's data is hashed with its uid as the key. So whoever can read the pods but not that uid cannot
/// test guesses of a password against the annotation.
///
/// # What to pass
///
/// Pass each Secret as a handle returned it: one without a uid is an error. A Secret that is deleted and
/// created again rolls the pods. A second call replaces the first.
pub fn roll_on_change(template: &mut PodTemplateSpec, sources: &[&dyn PodConfig]) -> Result<()> {
    let digests: Result<Vec<String>> = sources.iter().map(|source| source.digest()).collect();
    let mut digests = digests?;
    digests.sort();
    let annotations = template
        .metadata
        .get_or_insert_default()
        .annotations
        .get_or_insert_default();
    annotations.insert(
        CONFIG_HASH.to_owned(),
        hex_digest(digests.concat().as_bytes(), 12),
    );
    Ok(())
}

/// A `ConfigMap` or a `Secret`.
pub trait PodConfig: sealed::Sealed {}

impl PodConfig for ConfigMap {}
impl PodConfig for Secret {}

mod sealed {
    pub trait Sealed: Sync {
        fn digest(&self) -> crate::model::error::Result<String>;
    }
}

impl sealed::Sealed for ConfigMap {
    fn digest(&self) -> Result<String> {
        let data = self.data.as_ref().filter(|data| !data.is_empty());
        let binary_data = self.binary_data.as_ref().filter(|data| !data.is_empty());
        let content = json!([self.metadata.name, data, binary_data]);
        Ok(hex_digest(content.to_string().as_bytes(), 32))
    }
}

impl sealed::Sealed for Secret {
    fn digest(&self) -> Result<String> {
        let Some(uid) = self.metadata.uid.as_ref().filter(|uid| !uid.is_empty()) else {
            let name = self.metadata.name.as_deref().unwrap_or_default();
            return Err(Error::terminal(format!(
                "Secret {name} has no uid; give roll_on_change the Secret that a handle returned"
            )));
        };
        let data = json!(self.data.as_ref().filter(|data| !data.is_empty())).to_string();
        let key = hmac::Key::new(hmac::HMAC_SHA256, uid.as_bytes());
        Ok(hex_digest(hmac::sign(&key, data.as_bytes()).as_ref(), 32))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;

    fn hash(sources: &[&dyn PodConfig]) -> Result<String> {
        let mut template = PodTemplateSpec::default();
        roll_on_change(&mut template, sources)?;
        Ok(template.metadata.unwrap().annotations.unwrap()[CONFIG_HASH].clone())
    }

    fn secret(metadata: Value, data: &str) -> Secret {
        from_value(json!({"metadata": metadata, "data": {"password": data}})).unwrap()
    }

    #[test]
    fn the_hash_follows_the_data_and_the_uid_of_a_secret_alone() {
        let map: ConfigMap =
            from_value(json!({"metadata": {"name": "m"}, "data": {"a": "1"}})).unwrap();
        let login = secret(json!({"uid": "1"}), "YQ==");
        let first = hash(&[&map, &login]).unwrap();
        assert_eq!(first, "49fa9f47ad74878b0eb30e65");
        assert_eq!(hash(&[&login, &map]).unwrap(), first);
        for (metadata, data, is_same) in [
            (
                json!({"uid": "1", "resourceVersion": "9", "labels": {"a": "b"}}),
                "YQ==",
                true,
            ),
            (json!({"uid": "1"}), "Yg==", false),
            (json!({"uid": "2"}), "YQ==", false),
        ] {
            assert_eq!(
                hash(&[&map, &secret(metadata, data)]).unwrap() == first,
                is_same
            );
        }
        let unread = hash(&[&secret(json!({"name": "s"}), "YQ==")]);
        assert!(unread.unwrap_err().message.contains("Secret s has no uid"));
    }
}
