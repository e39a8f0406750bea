//! The one place that says what cannot be made again. Such an object is never deleted as a side
//! effect: pruning, replacing, `plan` and `verify` all ask here.

use serde_json::Value;

use crate::{
    json::list,
    stored::{CREATED_ONCE, RUN_ONCE},
};

/// What is lost for good when an object is deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// It is a PersistentVolumeClaim.
    Claim,
    /// Its PersistentVolumeClaims are deleted with it.
    ItsClaims,
    /// It is a volume or a snapshot, or it takes other people's objects with it.
    Contents,
    /// It was made by `create_once`, or is a Secret that is not known to have been applied.
    Generated,
    /// It is a Job of `run_once`, which would run again.
    Run,
}

impl Loss {
    /// What deleting `object` and its dependents would lose, as far as the object itself shows.
    pub fn of(group: &str, kind: &str, object: &Value) -> Option<Self> {
        let annotations = &object["metadata"]["annotations"];
        Some(match (group, kind) {
            ("", "PersistentVolumeClaim") => Self::Claim,
            ("", "Namespace" | "PersistentVolume")
            | ("apiextensions.k8s.io", "CustomResourceDefinition")
            | ("snapshot.storage.k8s.io", "VolumeSnapshot" | "VolumeSnapshotContent")
            | (
                "groupsnapshot.storage.k8s.io",
                "VolumeGroupSnapshot" | "VolumeGroupSnapshotContent",
            ) => Self::Contents,
            _ if annotations[RUN_ONCE].is_string() => Self::Run,
            _ if annotations[CREATED_ONCE] == "true" => Self::Generated,
            ("", "Secret") if annotations[CREATED_ONCE] != "false" => Self::Generated,
            _ if deletes_claims(group, &object["spec"]) => Self::ItsClaims,
            _ => return None,
        })
    }

    /// Whether the object itself holds the data, so that a new one of its name is an empty one.
    pub fn is_of_stored_data(self) -> bool {
        matches!(self, Self::Claim | Self::Contents)
    }

    /// Completes "deleting it would …".
    pub fn consequence(self) -> &'static str {
        match self {
            Self::Claim | Self::Contents => "destroy its data",
            Self::ItsClaims => "destroy its data, as its claims go with it",
            Self::Generated => "lose what was generated for it",
            Self::Run => "let it run again",
        }
    }
}

/// Custom kinds that stand for a StatefulSet have taken over its field, but not its templates' name.
fn deletes_claims(group: &str, spec: &Value) -> bool {
    spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        && (group != "apps" || !list(&spec["volumeClaimTemplates"]).is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Loss::*, *};

    #[test]
    fn only_data_and_what_was_generated_or_run_once_cannot_be_made_again() {
        let plain = json!({});
        let marked = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
        let set = |policy: &str, templates: Value| {
            let policy = json!({"whenDeleted": policy});
            json!({"spec": {"persistentVolumeClaimRetentionPolicy": policy, "volumeClaimTemplates": templates}})
        };
        for (group, kind, object, expected) in [
            ("", "PersistentVolumeClaim", plain.clone(), Some(Claim)),
            ("", "PersistentVolume", plain.clone(), Some(Contents)),
            ("", "Namespace", plain.clone(), Some(Contents)),
            (
                "apiextensions.k8s.io",
                "CustomResourceDefinition",
                plain.clone(),
                Some(Contents),
            ),
            (
                "snapshot.storage.k8s.io",
                "VolumeSnapshot",
                plain.clone(),
                Some(Contents),
            ),
            ("example.com", "Namespace", plain.clone(), None),
            ("", "ConfigMap", plain.clone(), None),
            (
                "",
                "ConfigMap",
                marked(CREATED_ONCE, "true"),
                Some(Generated),
            ),
            ("", "Secret", plain.clone(), Some(Generated)),
            ("", "Secret", marked(CREATED_ONCE, "false"), None),
            (
                "rbac.authorization.k8s.io",
                "RoleBinding",
                plain.clone(),
                None,
            ),
            ("batch", "Job", plain.clone(), None),
            ("batch", "Job", marked(RUN_ONCE, "Migrated"), Some(Run)),
            (
                "apps",
                "StatefulSet",
                set("Delete", json!([{}])),
                Some(ItsClaims),
            ),
            ("apps", "StatefulSet", set("Delete", json!([])), None),
            ("apps", "StatefulSet", set("Retain", json!([{}])), None),
            (
                "monitoring.coreos.com",
                "Prometheus",
                set("Delete", json!(null)),
                Some(ItsClaims),
            ),
        ] {
            assert_eq!(Loss::of(group, kind, &object), expected, "{kind} {object}");
        }
    }
}
