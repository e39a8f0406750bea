use std::{borrow::Cow, fmt::Display};

use k8s_openapi::api::core::v1::PodTemplateSpec;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    privileges::{Gain, PodPrivilege, gains},
    strategic_merge::patched,
};
use crate::model::error::{Class, Error, Result};

/// Part of a pod template, for a field of your spec in which users adjust the pods that you make. It adds
/// three lines to the CRD, where a `PodTemplateSpec` adds thousands.
///
/// It is a strategic merge patch, as `kubectl patch` takes: containers and variables are merged by name, `null`
/// removes a field, and `$patch`, `$retainKeys` and `$setElementOrder` work. New items of a list go after yours.
/// The API server does not check the field, so a mistake is reported in the object's status.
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
/// # Guarantees
///
/// Users cannot give the pod a [`PodPrivilege`] that your template does not, unless you allow it.
///
/// They can choose the image and the command, so they can use whatever your template grants. And as whoever may
/// create a pod, they can mount the Secrets of its namespace. If a field must have your value, set it after merging.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct PodTemplateOverride(Map<String, Value>);

impl PodTemplateOverride {
    /// The labels that `template` has keep their values, so that its selector still matches.
    ///
    /// Fails with the reason `InvalidOverride`, and changes nothing, for a field that pods do not have, a value of
    /// the wrong type, or any [`PodPrivilege`] that `template` lacks.
    pub fn merge_into(&self, template: &mut PodTemplateSpec) -> Result<()> {
        self.merge_into_allowing(template, &[])
    }

    /// As [`merge_into`](Self::merge_into), but users may give the pod these privileges.
    ///
    /// ```
    /// use k8s_openapi::api::core::v1::PodTemplateSpec;
    /// use opgen_runtime::{PodPrivilege, PodTemplateOverride};
    /// use serde_json::{from_value, json};
    ///
    /// let mut template = PodTemplateSpec::default();
    /// let wishes: PodTemplateOverride = from_value(json!({"spec": {"serviceAccountName": "backup"}}))?;
    /// assert!(wishes.merge_into(&mut template).is_err());
    /// wishes.merge_into_allowing(&mut template, &[PodPrivilege::ServiceAccount])?;
    /// # Ok::<_, opgen_runtime::Error>(())
    /// ```
    pub fn merge_into_allowing(
        &self,
        template: &mut PodTemplateSpec,
        allowed: &[PodPrivilege],
    ) -> Result<()> {
        self.check_fields().map_err(invalid)?;
        let ours = serde_json::to_value(&template)?;
        let merged = patched(ours.clone(), &self.0).map_err(invalid)?;
        let mut merged = PodTemplateSpec::deserialize(merged).map_err(invalid)?;

        let mut gains = gains(&ours, &serde_json::to_value(&merged)?).into_iter();
        if let Some(Gain { field, privilege }) =
            gains.find(|gain| !allowed.contains(&gain.privilege))
        {
            return Err(invalid(format!(
                "it may not change {field}, as this operator does not allow PodPrivilege::{privilege:?}; take that out"
            )));
        }
        if let Some(labels) = template
            .metadata
            .take()
            .and_then(|metadata| metadata.labels)
        {
            let metadata = merged.metadata.get_or_insert_default();
            metadata.labels.get_or_insert_default().extend(labels);
        }
        *template = merged;
        Ok(())
    }

    /// It looks at the override alone, so that a path in the error is the user's own.
    fn check_fields(&self) -> Result<(), String> {
        let given = patched(Value::Null, &self.0)?;
        let kept = PodTemplateSpec::deserialize(&given).and_then(serde_json::to_value);
        match first_unknown(&given, &kept.map_err(|error| error.to_string())?) {
            Some(path) => {
                let path = path.trim_start_matches('.');
                Err(format!("pods have no field {path}; correct or remove it"))
            }
            None => Ok(()),
        }
    }
}

fn invalid(why: impl Display) -> Error {
    let message = format!("the override of the pod template is wrong: {why}");
    Error::new(Class::Terminal, "InvalidOverride", message)
}

/// k8s-openapi drops what it does not know, without a word.
fn first_unknown(given: &Value, kept: &Value) -> Option<String> {
    match given {
        Value::Null => None,
        _ if kept.is_null() => Some(String::new()),
        Value::Object(fields) => fields.iter().find_map(|(name, field)| {
            Some(format!(".{name}{}", first_unknown(field, &kept[name])?))
        }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            Some(format!("[{index}]{}", first_unknown(item, &kept[index])?))
        }),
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
mod tests;
