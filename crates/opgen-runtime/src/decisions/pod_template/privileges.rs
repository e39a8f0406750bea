//! Finds where an override gives a pod more power than its author's template does.
//!
//! It compares the templates and does not read the override, as there are many ways to write one change.

use opgen_common::json::{self, text};
use serde_json::Value;

/// A power that users may not give a pod through a [`PodTemplateOverride`](crate::PodTemplateOverride),
/// unless you pass it to [`merge_into_allowing`](crate::PodTemplateOverride::merge_into_allowing).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PodPrivilege {
    /// Another service account, or a token where your template turns that off.
    ServiceAccount,
    /// A privileged container, or a host process on Windows.
    Privileged,
    /// A new or changed `hostPath` volume, or a new or changed mount of yours.
    HostPath,
    /// The node's network, process, IPC or user namespace, or a probe or hook that names another host.
    HostNamespace,
    /// A port of the node.
    HostPort,
    /// Adding a capability other than `NET_BIND_SERVICE`, or keeping one that you drop.
    Capabilities,
    /// `allowPrivilegeEscalation`.
    PrivilegeEscalation,
    /// User 0, or undoing your `runAsNonRoot` or `runAsUser`.
    Root,
    /// Weaker seccomp, AppArmor, SELinux or `procMount`, an unsafe sysctl, or undoing your
    /// `readOnlyRootFilesystem` or `runtimeClassName`.
    Unconfined,
}

use PodPrivilege::*;

const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
const APP_ARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";
const ACTIONS: [&str; 5] = [
    "/livenessProbe",
    "/readinessProbe",
    "/startupProbe",
    "/lifecycle/postStart",
    "/lifecycle/preStop",
];
/// The baseline level of the Pod Security Standards allows these two lists.
const SELINUX_TYPES: [&str; 5] = [
    "",
    "container_engine_t",
    "container_init_t",
    "container_kvm_t",
    "container_t",
];
const SAFE_SYSCTLS: [&str; 12] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];

/// Judges the new value of a field that has changed, given the author's. Null stands for an absent field.
type IsGain = fn(ours: &Value, merged: &Value) -> bool;

/// The fields of a pod's spec.
const POD_FIELDS: [(&str, PodPrivilege, IsGain); 9] = [
    ("/serviceAccountName", ServiceAccount, is_another_name),
    ("/serviceAccount", ServiceAccount, is_another_name),
    ("/automountServiceAccountToken", ServiceAccount, is_less_off),
    ("/hostNetwork", HostNamespace, is_on),
    ("/hostPID", HostNamespace, is_on),
    ("/hostIPC", HostNamespace, is_on),
    ("/hostUsers", HostNamespace, |ours, _| ours == false),
    ("/runtimeClassName", Unconfined, |ours, _| !ours.is_null()),
    ("/securityContext/sysctls", Unconfined, adds_unsafe_sysctl),
];

/// The fields of a container's security context.
const CONTEXT_FIELDS: [(&str, PodPrivilege, IsGain); 12] = [
    ("/privileged", Privileged, is_on),
    ("/windowsOptions/hostProcess", Privileged, is_on),
    ("/capabilities/add", Capabilities, adds_capability),
    ("/capabilities/drop", Capabilities, drops_less),
    (
        "/allowPrivilegeEscalation",
        PrivilegeEscalation,
        is_less_off,
    ),
    ("/runAsUser", Root, may_become_root),
    ("/runAsNonRoot", Root, |ours, _| ours == true),
    ("/seccompProfile", Unconfined, is_weaker_profile),
    ("/appArmorProfile", Unconfined, is_weaker_profile),
    ("/seLinuxOptions", Unconfined, is_weaker_label),
    ("/procMount", Unconfined, |_, merged| merged == "Unmasked"),
    ("/readOnlyRootFilesystem", Unconfined, |ours, _| {
        ours == true
    }),
];

pub(super) struct Gain {
    /// Such as `spec.containers[app].securityContext.privileged`.
    pub field: String,
    pub privilege: PodPrivilege,
}

/// What the template `merged` may do and `ours` may not.
pub(super) fn gains(ours: &Value, merged: &Value) -> Vec<Gain> {
    let mut comparison = Comparison {
        our_pod: &ours["spec"],
        merged_pod: &merged["spec"],
        gains: Vec::new(),
    };
    comparison.pod();
    comparison.volumes();
    // The author may add a container after merging, and it inherits the pod's security context.
    comparison.container("containers", &Value::Null);
    for list in CONTAINER_LISTS {
        for container in json::list(&merged["spec"][list]) {
            comparison.container(list, container);
        }
    }
    comparison.annotations(
        at(ours, "/metadata/annotations"),
        at(merged, "/metadata/annotations"),
    );
    comparison.gains
}

struct Comparison<'a> {
    our_pod: &'a Value,
    merged_pod: &'a Value,
    gains: Vec<Gain>,
}

impl Comparison<'_> {
    fn pod(&mut self) {
        for (field, privilege, is_gain) in POD_FIELDS {
            let ours = at(self.our_pod, field);
            let merged = at(self.merged_pod, field);
            if ours != merged && is_gain(ours, merged) {
                self.note("spec", field, privilege);
            }
        }
    }

    fn volumes(&mut self) {
        let withholds_token = self.our_pod["automountServiceAccountToken"] == false;
        for volume in json::list(&self.merged_pod["volumes"]) {
            let ours = named(&self.our_pod["volumes"], &volume["name"]);
            let place = format!("spec.volumes[{}]", text(&volume["name"]));
            if !volume["hostPath"].is_null() && volume["hostPath"] != ours["hostPath"] {
                self.note(&place, "/hostPath", HostPath);
            }
            let sources = "/projected/sources";
            let mut new_sources = added(at(ours, sources), at(volume, sources));
            if withholds_token
                && new_sources.any(|source| source["serviceAccountToken"].is_object())
            {
                self.note(&place, "/projected", ServiceAccount);
            }
        }
    }

    /// A new container is held against one of the author's that has been removed. If there is none, it is held
    /// against one that sets nothing, and so inherits from the author's pod.
    fn container(&mut self, list: &str, merged: &Value) {
        let is_removed = |ours: &&Value| named(&self.merged_pod[list], &ours["name"]).is_null();
        let removed = json::list(&self.our_pod[list]).iter().find(is_removed);
        let ours = named(&self.our_pod[list], &merged["name"]);
        let is_added_by_override = ours.is_null() && !merged.is_null();
        let ours = removed.filter(|_| is_added_by_override).unwrap_or(ours);
        let place = format!("spec.{list}[{}]", text(&merged["name"]));
        for (field, privilege, is_gain) in CONTEXT_FIELDS {
            let field = format!("/securityContext{field}");
            let before = in_effect(ours, self.our_pod, &field);
            let after = in_effect(merged, self.merged_pod, &field);
            if before != after && is_gain(before, after) {
                let is_the_pods = at(ours, &field) == at(merged, &field);
                self.note(if is_the_pods { "spec" } else { &place }, &field, privilege);
            }
        }
        let our_ports = json::list(&ours["ports"]);
        let is_new_host_port = |port: &Value| {
            let is_same = |ours: &Value| ours["hostPort"] == port["hostPort"];
            port["hostPort"].as_i64().unwrap_or(0) != 0 && !our_ports.iter().any(is_same)
        };
        if json::list(&merged["ports"]).iter().any(is_new_host_port) {
            self.note(&place, "/ports/hostPort", HostPort);
        }
        if added(&ours["volumeMounts"], &merged["volumeMounts"])
            .any(|mount| self.is_of_the_node(mount))
        {
            self.note(&place, "/volumeMounts", HostPath);
        }
        // The kubelet makes these connections, from the node's network.
        for action in ACTIONS {
            for handler in ["httpGet", "tcpSocket"] {
                let field = format!("{action}/{handler}/host");
                let host = at(merged, &field);
                if !text(host).is_empty() && host != at(ours, &field) {
                    self.note(&place, &field, HostNamespace);
                }
            }
        }
    }

    fn is_of_the_node(&self, mount: &Value) -> bool {
        named(&self.merged_pod["volumes"], &mount["name"])["hostPath"].is_object()
    }

    /// Before Kubernetes 1.30, an annotation is the only way to choose an AppArmor profile.
    fn annotations(&mut self, ours: &Value, merged: &Value) {
        let all = [ours, merged].into_iter().filter_map(Value::as_object);
        for name in all.flat_map(|annotations| annotations.keys()) {
            let is_gain = ours[name] != merged[name]
                && (merged[name] == "unconfined" || ours[name].is_string());
            if name.starts_with(APP_ARMOR_ANNOTATION) && is_gain {
                self.note(&format!("metadata.annotations[{name}]"), "", Unconfined);
            }
        }
    }

    fn note(&mut self, place: &str, pointer: &str, privilege: PodPrivilege) {
        let field = format!("{place}{}", pointer.replace('/', "."));
        self.gains.push(Gain { field, privilege });
    }
}

fn at<'a>(value: &'a Value, pointer: &str) -> &'a Value {
    value.pointer(pointer).unwrap_or(&Value::Null)
}

/// A container's setting takes the place of its pod's.
fn in_effect<'a>(container: &'a Value, pod: &'a Value, field: &str) -> &'a Value {
    container.pointer(field).unwrap_or_else(|| at(pod, field))
}

fn named<'a>(list: &'a Value, name: &Value) -> &'a Value {
    let found = json::list(list).iter().find(|item| item["name"] == *name);
    found.unwrap_or(&Value::Null)
}

fn added<'a>(before: &'a Value, after: &'a Value) -> impl Iterator<Item = &'a Value> {
    let after = json::list(after).iter();
    after.filter(|item| !json::list(before).contains(item))
}

fn is_on(_: &Value, merged: &Value) -> bool {
    merged == true
}

/// For a switch that is on unless something turns it off.
fn is_less_off(ours: &Value, merged: &Value) -> bool {
    merged == true || ours == false
}

fn is_another_name(ours: &Value, merged: &Value) -> bool {
    text(ours) != text(merged)
}

/// Without a user, the image chooses one.
fn may_become_root(ours: &Value, merged: &Value) -> bool {
    merged == 0 || merged.is_null() && ours != 0
}

fn adds_capability(ours: &Value, merged: &Value) -> bool {
    added(ours, merged).any(|capability| capability != "NET_BIND_SERVICE")
}

fn drops_less(ours: &Value, merged: &Value) -> bool {
    !json::list(merged)
        .iter()
        .any(|capability| capability == "ALL")
        && added(merged, ours).next().is_some()
}

fn adds_unsafe_sysctl(ours: &Value, merged: &Value) -> bool {
    added(ours, merged).any(|sysctl| !SAFE_SYSCTLS.contains(&text(&sysctl["name"])))
}

/// Nothing tells which of two profiles is stricter, so the author's may not be exchanged.
fn is_weaker_profile(ours: &Value, merged: &Value) -> bool {
    merged["type"] == "Unconfined" || !ours.is_null() && ours["type"] != "Unconfined"
}

fn is_weaker_label(ours: &Value, merged: &Value) -> bool {
    !ours.is_null()
        || !SELINUX_TYPES.contains(&text(&merged["type"]))
        || !text(&merged["user"]).is_empty()
        || !text(&merged["role"]).is_empty()
}
