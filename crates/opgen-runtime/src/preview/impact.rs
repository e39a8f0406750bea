//! Whether a change restarts pods or destroys data.

use opgen_common::{
    irreplaceable::Loss,
    json::{list, same},
};
use serde_json::Value;

use super::sandbox::journal::Verb;
use crate::{cluster::seam::Dependents, model::kind::Kind};

/// `before` is null for a new object, and `after` for one that goes. `removal` is how it was deleted.
#[derive(Clone, Copy)]
pub(super) struct Impact<'a> {
    pub kind: &'a Kind,
    pub before: &'a Value,
    pub after: &'a Value,
    pub removal: Option<Verb>,
    /// As it is now.
    pub status: &'a Value,
}

impl Impact<'_> {
    pub fn restarts_pods(self) -> bool {
        let old = &self.before["spec"];
        let new = &self.after["spec"];
        if self.kind.is("", "Pod") {
            let [old, new] = [old, new].map(|spec| {
                list(&spec["containers"])
                    .iter()
                    .map(|container| &container["image"])
            });
            return !self.before.is_null() && (self.removal.is_some() || old.ne(new));
        }
        let has_pods = |spec: &Value| {
            spec["template"]["spec"]["containers"].is_array() && spec["replicas"] != 0
        };
        if !has_pods(old) || !has_pods(new) {
            return false;
        }
        let held = held_back(new);
        let rolls = !["Job", "ReplicaSet", "ReplicationController"].contains(&self.kind.name())
            && held < replicas(old).min(replicas(new));
        let is_released = held < held_back(old) && held < self.outdated_pods();
        self.takes_dependents()
            || rolls && (is_released || !same(&old["template"], &new["template"]))
    }

    fn outdated_pods(self) -> i64 {
        let count = |names: [&str; 2]| {
            names
                .iter()
                .find_map(|name| self.status[name].as_i64())
                .unwrap_or(0)
        };
        count(["replicas", "currentNumberScheduled"])
            .saturating_sub(count(["updatedReplicas", "updatedNumberScheduled"]))
    }

    pub fn destroys_data(self) -> bool {
        let old = &self.before["spec"];
        let new = &self.after["spec"];
        if self.removal.is_some() {
            let loss = Loss::of(self.kind.group(), self.kind.name(), self.before);
            match loss.filter(|_| !self.before.is_null()) {
                Some(Loss::ItsClaims) if !self.takes_dependents() => {}
                // It is removed for a new input, or once it is known to have run.
                None | Some(Loss::Run) => {}
                Some(_) => return true,
            }
        }
        self.kind.is("apps", "StatefulSet")
            && new["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
            && !list(&old["volumeClaimTemplates"]).is_empty()
            && replicas(new) < replicas(old)
    }

    fn takes_dependents(self) -> bool {
        self.removal
            .is_some_and(|verb| verb != Verb::Delete(Dependents::Orphaned))
    }
}

/// How many pods a rollout leaves alone.
fn held_back(spec: &Value) -> i64 {
    let strategy = &spec["updateStrategy"];
    if spec["paused"] == true || strategy["type"] == "OnDelete" {
        i64::MAX
    } else {
        strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0)
    }
}

fn replicas(spec: &Value) -> i64 {
    spec["replicas"].as_i64().unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{
        apps::v1::{DaemonSet, Deployment, ReplicaSet, StatefulSet},
        core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret},
    };
    use serde_json::json;

    use super::*;

    #[test]
    fn releasing_a_rollout_restarts_the_pods_that_it_held_back() {
        let partition = |at: i32| json!({"updateStrategy": {"rollingUpdate": {"partition": at}}});
        let paused = json!({"paused": true});
        let free = json!({});
        let on_delete = json!({"updateStrategy": {"type": "OnDelete"}});
        for (old, new, updated, expected) in [
            (&paused, &free, None, true),
            (&paused, &free, Some(3), false),
            (&on_delete, &free, Some(2), true),
            (&on_delete, &paused, None, false),
            (&partition(2), &partition(1), Some(1), true),
            (&partition(2), &partition(1), Some(2), false),
            (&partition(1), &partition(2), None, false),
            (&free, &free, Some(1), false),
        ] {
            let [before, after] = [old, new].map(|settings| {
                let mut spec = json!({"replicas": 3, "template": {"spec": {"containers": []}}});
                json_patch::merge(&mut spec, settings);
                json!({"spec": spec})
            });
            let impact = Impact {
                kind: &Kind::of::<StatefulSet>(),
                before: &before,
                after: &after,
                removal: None,
                status: &json!({"replicas": 3, "updatedReplicas": updated}),
            };
            assert_eq!(impact.restarts_pods(), expected, "{old} {new} {updated:?}");
        }
    }

    #[test]
    fn restarts_and_losses_follow_what_kubernetes_does() {
        let [deployment, set] = [Kind::of::<Deployment>(), Kind::of::<StatefulSet>()];
        let [deleted, orphaned] = [Dependents::Deleted, Dependents::Orphaned]
            .map(|dependents| Some(Verb::Delete(dependents)));
        let image = |name: &str| json!({"template": {"spec": {"containers": [{"image": name}]}}});
        let policy = |when: &str| json!({"persistentVolumeClaimRetentionPolicy": {when: "Delete"}});
        let none = json!({});
        let gone = Value::Null;
        let new_image = image("b");
        let partition = |at: i32| json!({"updateStrategy": {"rollingUpdate": {"partition": at}}});
        // The kind, its settings, the change, how it was deleted, and what that does.
        for (kind, settings, patch, removal, expected) in [
            (&deployment, &none, &new_image, None, "restart"),
            (
                &Kind::of::<DaemonSet>(),
                &json!({"replicas": null}),
                &new_image,
                None,
                "restart",
            ),
            (&deployment, &none, &json!({"replicas": 5}), None, ""),
            (&deployment, &json!({"replicas": 0}), &new_image, None, ""),
            (&deployment, &json!({"paused": true}), &new_image, None, ""),
            (&Kind::of::<ReplicaSet>(), &none, &new_image, None, ""),
            (
                &set,
                &json!({"updateStrategy": {"type": "OnDelete"}}),
                &new_image,
                None,
                "",
            ),
            (&set, &partition(1), &new_image, None, "restart"),
            (&set, &partition(2), &new_image, None, ""),
            (&set, &none, &none, deleted, "restart"),
            (&set, &none, &none, orphaned, ""),
            (&set, &none, &new_image, orphaned, "restart"),
            (&set, &none, &gone, deleted, ""),
            (
                &set,
                &policy("whenDeleted"),
                &gone,
                Some(Verb::Collect),
                "loss",
            ),
            (&set, &policy("whenDeleted"), &none, orphaned, ""),
            (
                &set,
                &policy("whenScaled"),
                &json!({"replicas": 1}),
                None,
                "loss",
            ),
            (
                &set,
                &policy("whenScaled"),
                &json!({"replicas": 3}),
                None,
                "",
            ),
            (&set, &none, &json!({"replicas": 1}), None, ""),
            (
                &Kind::of::<Pod>(),
                &none,
                &gone,
                Some(Verb::Evict),
                "restart",
            ),
            (
                &Kind::of::<Pod>(),
                &none,
                &json!({"activeDeadlineSeconds": 9}),
                None,
                "",
            ),
            (
                &Kind::of::<PersistentVolumeClaim>(),
                &json!({"template": null}),
                &none,
                deleted,
                "loss",
            ),
            (&Kind::of::<Secret>(), &none, &gone, deleted, "loss"),
            (&Kind::of::<ConfigMap>(), &none, &gone, deleted, ""),
        ] {
            let mut before = json!({"spec": image("a")});
            json_patch::merge(
                &mut before["spec"],
                &json!({"replicas": 2, "volumeClaimTemplates": [{}]}),
            );
            json_patch::merge(&mut before["spec"], settings);
            let mut after = before.clone();
            json_patch::merge(&mut after["spec"], patch);
            let before = &before;
            let after = if patch.is_null() { &gone } else { &after };
            let impact = Impact {
                kind,
                before,
                after,
                removal,
                status: &Value::Null,
            };
            let found = [
                (impact.restarts_pods(), "restart"),
                (impact.destroys_data(), "loss"),
            ];
            let found = String::from_iter(
                found
                    .iter()
                    .filter(|(holds, _)| *holds)
                    .map(|(_, letter)| *letter),
            );
            assert_eq!(
                found,
                expected,
                "{} {settings} {patch} {removal:?}",
                kind.name()
            );
        }
    }
}
