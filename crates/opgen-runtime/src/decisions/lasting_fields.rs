//! The fields that adoption never drops, though the reconciler does not set them.

use crate::model::kind::Kind;

/// Annotations and labels that Kubernetes sets, and that a restored object has from its backup.
const ASSIGNED_KEYS: [&str; 11] = [
    "batch.kubernetes.io/",
    "controller-uid",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "job-name",
    "kubectl.kubernetes.io/restartedAt",
    "kubernetes.io/metadata.name",
    "kubernetes.io/service-account.",
    "pv.kubernetes.io/",
    "volume.beta.kubernetes.io/",
    "volume.kubernetes.io/",
];

/// Whether the field at `path` is immutable, assigned by the cluster, or an autoscaler's. The
/// server's refusal tells of further immutable ones; it says nothing of those that it would
/// assign anew.
pub(super) fn is_lasting(kind: &Kind, path: &[&str]) -> bool {
    let field = match path {
        ["status"] | ["spec", "replicas"] | ["metadata", "finalizers" | "generateName"] => {
            return true;
        }
        ["metadata", "ownerReferences"] => return true,
        [.., "metadata", "annotations" | "labels", key] => {
            return ASSIGNED_KEYS
                .iter()
                .any(|assigned| key.starts_with(assigned));
        }
        ["spec", field] => *field,
        ["spec", "resources", "requests", "storage"] => {
            return kind.is("", "PersistentVolumeClaim");
        }
        ["spec", "capacity", "storage"] => return kind.is("", "PersistentVolume"),
        ["type" | "immutable"] => return kind.is("", "Secret") || kind.is("", "ConfigMap"),
        ["secrets"] => return kind.is("", "ServiceAccount"),
        _ => return false,
    };
    let fields: &[&str] = match (kind.group(), kind.name()) {
        ("", "Pod" | "PersistentVolume" | "PersistentVolumeClaim" | "Namespace") => return true,
        ("", "Service") => &[
            "clusterIP",
            "clusterIPs",
            "healthCheckNodePort",
            "ipFamilies",
            "ipFamilyPolicy",
            "loadBalancerClass",
        ],
        ("apps", "StatefulSet") => &[
            "podManagementPolicy",
            "selector",
            "serviceName",
            "volumeClaimTemplates",
        ],
        ("apps", _) => &["selector"],
        ("batch", "Job") => &[
            "completionMode",
            "completions",
            "manualSelector",
            "selector",
            "template",
        ],
        _ => &[],
    };
    fields.contains(&field)
}
