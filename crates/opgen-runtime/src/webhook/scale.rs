//! Turns a change of the scale into the update of the whole object that a validator expects.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use crate::model::error::{Error, Result};

/// Where built-in kinds keep their replicas.
pub(super) const USUAL_FIELD: &str = ".spec.replicas";

pub(super) fn field_in(crd: CustomResourceDefinition) -> Option<String> {
    let version = crd.spec.versions.into_iter().next()?;
    Some(version.subresources?.scale?.spec_replicas_path)
}

/// `stored` as it would be with the replicas of the new Scale at `field`.
pub(super) fn scaled(mut stored: Value, field: &str, [old, new]: [&Value; 2]) -> Result<Value> {
    let replicas = |scale: &Value| scale["spec"]["replicas"].as_i64().unwrap_or(0);
    let names = Vec::from_iter(field.split('.').skip(1));
    let found = names.iter().fold(&stored, |value, name| &value[name]);
    let version = |object: &Value| object["metadata"]["resourceVersion"].clone();
    // Otherwise the validator would judge a field that the request does not change.
    if version(&stored) == version(old) && found.as_i64().unwrap_or(0) != replicas(old).max(0) {
        return Err(Error::terminal(format!(
            "its replicas are not at {field}; name their field with Webhook::with_scale_at"
        )));
    }
    let patch = names
        .iter()
        .rfold(json!(replicas(new)), |inner, name| json!({*name: inner}));
    json_patch::merge(&mut stored, &patch);
    Ok(stored)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_replicas_go_where_the_kind_keeps_them() {
        let size = |size| json!({"spec": {"pool": {"size": size}, "image": "a"}});
        let scale = |replicas| json!({"spec": {"replicas": replicas}});
        let to = |field, new: Value| scaled(size(2), field, [&scale(2), &new]);
        assert_eq!(to(".spec.pool.size", scale(4)).unwrap(), size(4));
        assert_eq!(to(".spec.pool.size", json!({"spec": {}})).unwrap(), size(0));
        assert!(
            to(USUAL_FIELD, scale(4))
                .unwrap_err()
                .message
                .contains("with_scale_at")
        );
    }
}
