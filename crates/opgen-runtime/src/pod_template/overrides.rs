use std::borrow::Cow;

use k8s_openapi::{DeepMerge, api::core::v1::PodTemplateSpec};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Class, Error, Result};

/// Part of a pod template, for a field of your spec in which users adjust the pods that you make. It adds
/// three lines to the CRD, where a `PodTemplateSpec` adds thousands.
///
/// Lists are merged as `kubectl patch` merges them, such as containers and variables by name.
///
/// ```
/// use k8s_openapi::api::core::v1::PodTemplateSpec;
/// use opgen_runtime::PodTemplateOverride;
/// use serde_json::{from_value, json};
///
/// let mut template: PodTemplateSpec =
///     from_value(json!({"spec": {"containers": [{"name": "app", "image": "nginx"}]}}))?;
/// let wishes: PodTemplateOverride = from_value(json!({"spec": {"nodeSelector": {"disk": "ssd"}}}))?;
/// wishes.merge_into(&mut template)?;
///
/// let pod = template.spec.unwrap_or_default();
/// assert_eq!((pod.containers.len(), pod.node_selector.is_some()), (1, true));
/// # Ok::<_, opgen_runtime::Error>(())
/// ```
///
/// # Caveats
///
/// The API server does not check the field: a mistake is reported in the object's status. Users can set any
/// field of the pod, its service account and security context too, but remove none. Set what must hold after
/// merging.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct PodTemplateOverride(Map<String, Value>);

impl PodTemplateOverride {
    /// The labels that `template` has keep their values, so that its selector still matches.
    ///
    /// Fails with the reason `InvalidOverride`, and changes nothing, for a field that pods do not have or a
    /// value of the wrong type.
    pub fn merge_into(&self, template: &mut PodTemplateSpec) -> Result<()> {
        let invalid = |why: String| {
            let message = format!("the override of the pod template is wrong: {why}");
            Error::new(Class::Terminal, "InvalidOverride", message)
        };
        let given = Value::Object(self.0.clone());
        let wishes = PodTemplateSpec::deserialize(&given).map_err(|it| invalid(it.to_string()))?;
        let mut wishes = serde_json::to_value(wishes)?;
        if let Some(path) = first_unknown(&given, &wishes) {
            let path = path.trim_start_matches('.');
            return Err(invalid(format!(
                "pods have no field {path}; correct or remove it"
            )));
        }
        mark_unset(&mut wishes, &given);
        let mut merged = template.clone();
        merged.merge_from(serde_json::from_value(wishes)?);
        let mut merged = serde_json::to_value(merged)?;
        restore_unset(&mut merged, &serde_json::to_value(&template)?);

        let labels = template.metadata.as_ref().and_then(|it| it.labels.clone());
        *template = serde_json::from_value(merged)?;
        if let (Some(metadata), Some(labels)) = (&mut template.metadata, labels) {
            metadata.labels.get_or_insert_default().extend(labels);
        }
        Ok(())
    }
}

/// k8s-openapi gives a required field that is left out its zero, which would overwrite ours. These two stand
/// for such a field during the merge.
const UNSET_TEXT: &str = "\0";
const UNSET_NUMBER: i32 = i32::MIN;

fn mark_unset(decoded: &mut Value, given: &Value) {
    match decoded {
        Value::Object(fields) => {
            (fields.iter_mut()).for_each(|(name, it)| mark_unset(it, &given[name]))
        }
        Value::Array(items) => {
            (items.iter_mut().enumerate()).for_each(|(at, it)| mark_unset(it, &given[at]))
        }
        Value::String(_) if given.is_null() => *decoded = UNSET_TEXT.into(),
        Value::Number(_) if given.is_null() => *decoded = UNSET_NUMBER.into(),
        _ => {}
    }
}

/// A merge leaves our list entries in their places.
fn restore_unset(merged: &mut Value, ours: &Value) {
    let ours_or = |zero: Value| if ours.is_null() { zero } else { ours.clone() };
    match merged {
        Value::Object(fields) => {
            (fields.iter_mut()).for_each(|(name, it)| restore_unset(it, &ours[name]))
        }
        Value::Array(items) => {
            (items.iter_mut().enumerate()).for_each(|(at, it)| restore_unset(it, &ours[at]))
        }
        _ if *merged == UNSET_TEXT => *merged = ours_or("".into()),
        _ if *merged == UNSET_NUMBER => *merged = ours_or(0.into()),
        _ => {}
    }
}

/// k8s-openapi drops what it does not know, without a word.
fn first_unknown(given: &Value, kept: &Value) -> Option<String> {
    match given {
        Value::Null => None,
        _ if kept.is_null() => Some(String::new()),
        Value::Object(fields) => (fields.iter())
            .find_map(|(name, it)| Some(format!(".{name}{}", first_unknown(it, &kept[name])?))),
        Value::Array(items) => (items.iter().enumerate())
            .find_map(|(index, it)| Some(format!("[{index}]{}", first_unknown(it, &kept[index])?))),
        _ => None,
    }
}

impl JsonSchema for PodTemplateOverride {
    fn schema_name() -> Cow<'static, str> {
        "PodTemplateOverride".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn merged(wishes: Value) -> Result<Value> {
        let app = json!({"name": "app", "image": "a", "env": [{"name": "A", "value": "1"}]});
        let template =
            json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [app]}});
        let mut template = from_value(template)?;
        from_value::<PodTemplateOverride>(wishes)?.merge_into(&mut template)?;
        Ok(json!(template))
    }

    #[test]
    fn lists_merge_by_name_and_the_selectors_labels_stay() {
        let limits = |cpu| json!({"limits": {"cpu": cpu}});
        let b = json!({"name": "B", "value": "2"});
        let sidecar = json!({"name": "sidecar", "image": "s"});
        let found = merged(json!({
            "metadata": {"labels": {"app": "other", "team": "a"}},
            "spec": {"containers": [sidecar, {"name": "app", "env": [b], "resources": limits(json!(1))}]},
        }));
        let env = json!([{"name": "A", "value": "1"}, b]);
        let app = json!({"name": "app", "image": "a", "env": env, "resources": limits(json!("1"))});
        let labels = json!({"app": "web", "team": "a"});
        assert_eq!(
            found.unwrap(),
            json!({"metadata": {"labels": labels}, "spec": {"containers": [app, sidecar]}})
        );
    }

    #[test]
    fn a_required_field_that_is_left_out_keeps_our_value() {
        let pod = |probe: Value, mounts: Value| {
            let app = json!({"name": "app", "readinessProbe": {"httpGet": probe}, "volumeMounts": mounts});
            json!({"spec": {"containers": [app]}})
        };
        let logs = json!({"name": "logs", "mountPath": "/logs"});
        let ours = pod(
            json!({"port": "web"}),
            json!([logs, {"name": "data", "mountPath": "/data"}]),
        );
        let wishes = pod(
            json!({"path": "/x"}),
            json!([{"mountPath": "/data", "readOnly": true}]),
        );
        let mut template = from_value(ours).unwrap();
        from_value::<PodTemplateOverride>(wishes)
            .unwrap()
            .merge_into(&mut template)
            .unwrap();
        let data = json!({"name": "data", "mountPath": "/data", "readOnly": true});
        assert_eq!(
            json!(template),
            pod(json!({"port": "web", "path": "/x"}), json!([logs, data]))
        );
    }

    #[test]
    fn a_mistake_is_named() {
        for (spec, expected) in [
            (json!({"nodeSelectr": {}}), "no field spec.nodeSelectr;"),
            (
                json!({"containers": [{"name": "app", "imag": "b"}]}),
                "spec.containers[0].imag;",
            ),
            (
                json!({"nodeSelector": "ssd"}),
                "invalid type: string \"ssd\", expected a map",
            ),
        ] {
            let error = merged(json!({"spec": spec})).unwrap_err();
            assert!(
                error.reason == "InvalidOverride" && error.message.contains(expected),
                "{error}"
            );
        }
    }
}
