//! A child that is refused is always reported, and hides no revocation.

use serde_json::json;

use crate::{
    CLUSTER,
    support::{operators::*, *},
};

/// A Roster with a RoleBinding in two namespaces, and a ClusterRoleBinding for one user.
struct Grants {
    home: Space,
    doomed: Space,
    user: String,
    action: &'static str,
    operator: Running,
}

impl Grants {
    fn start(action: &'static str) -> Self {
        let [home, doomed] = [(); 2].map(|()| CLUSTER.new_space());
        home.apply(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "empty"}}));
        let account = Account::powerless(&ANNEX, &home);
        account.grant(None, &["role"], |_| true);
        let watched = format!("{},{}", home.name, doomed.name);
        let grants = Self {
            operator: account.launch_with(&watched, "", &[("CONTROLLER", "grants")]),
            user: format!("{}-admin", home.name),
            home,
            doomed,
            action,
        };
        grants.ask_for(&[&grants.user]);
        grants.home.wait_ready("roster/r");
        grants
    }

    fn ask_for(&self, users: &[&str]) {
        let namespaces = [&self.doomed.name, &self.home.name];
        let spec = json!({"action": self.action, "namespaces": namespaces, "names": users});
        self.home.apply(&roster("r", spec));
    }

    fn delete_the_namespace_and_revoke_the_user(&self) {
        self.home.run(&format!(
            "delete namespace {} --timeout=90s",
            self.doomed.name
        ));
        self.ask_for(&[]);
    }

    fn has_cluster_binding(&self) -> bool {
        !self
            .home
            .get(&format!("clusterrolebinding/{}", self.user))
            .is_null()
    }
}

#[test]
fn the_status_names_what_a_failure_keeps_from_being_pruned() {
    let grants = Grants::start("");
    grants.delete_the_namespace_and_revoke_the_user();
    let binding = format!("ClusterRoleBinding {}", grants.user);
    grants
        .home
        .wait_reason("roster/r", "ReconcileError", &binding);
    assert!(grants.has_cluster_binding());
}

#[test]
fn a_refusal_that_the_author_ignores_is_reported_and_counted() {
    let grants = Grants::start("ignore");
    grants.delete_the_namespace_and_revoke_the_user();
    grants.home.wait_reason(
        "roster/r",
        "ReconcileError",
        "cannot apply RoleBinding reader",
    );
    assert!(!grants.has_cluster_binding());
    assert!(
        grants
            .operator
            .metric("controller_runtime_reconcile_errors_total")
            > 0.0
    );
}

#[test]
fn a_child_in_another_namespace_that_stays_terminating_is_reported() {
    let grants = Grants::start("");
    let mut blocker = config_map("blocker", "v");
    blocker["metadata"]["finalizers"] = json!(["example.com/slow"]);
    grants.doomed.apply(&blocker);
    grants.home.run(&format!(
        "delete namespace {} --wait=false",
        grants.doomed.name
    ));
    grants.home.wait_reason(
        "roster/r",
        "NamespaceTerminating",
        "cannot apply RoleBinding reader",
    );
}

#[test]
fn apply_all_applies_the_rest_lets_the_revoked_binding_go_and_reports_the_failure() {
    let grants = Grants::start("all");
    grants.delete_the_namespace_and_revoke_the_user();
    grants.home.wait_reason(
        "roster/r",
        "ReconcileError",
        "cannot apply RoleBinding reader",
    );
    assert!(!grants.has_cluster_binding());
    grants.home.run("delete rolebinding reader");
    grants.home.wait_for("rolebinding/reader");
}

#[test]
fn a_refusal_that_is_dismissed_by_its_reason_is_no_failure() {
    let grants = Grants::start("dismiss");
    grants.delete_the_namespace_and_revoke_the_user();
    grants.home.wait_ready("roster/r");
}

#[test]
fn a_child_that_cannot_be_deleted_keeps_no_other_from_being_pruned() {
    let (space, _account, _operator) = crate::start(&LAB, "");
    let [a, b] = ["a", "b"].map(|name| apply(&config_map(name, "v")));
    space.apply(&trial("t", &[&a, &b]));
    space.wait_ready("trial/t");
    space.refuse(
        "configmaps",
        "DELETE",
        "oldObject.metadata.name == 'a'",
        "it is protected",
    );
    until(
        || {
            space
                .attempt("delete configmap a --dry-run=server", "")
                .is_err()
        },
        |is_refused| *is_refused,
    );
    space.apply(&trial("t", &[]));
    space.wait_reason("trial/t", "Invalid", "cannot delete ConfigMap a");
    assert_eq!(space.names("configmaps"), ["a"]);
}

#[test]
fn a_pruned_child_that_a_finalizer_holds_keeps_its_owner_unready() {
    let (space, _account, _operator) = crate::start(&LAB, "");
    space.apply(&trial("t", &[&apply(&config_map("m", "v"))]));
    space.wait_ready("trial/t");
    space.patch(
        "configmap/m",
        json!({"metadata": {"finalizers": ["example.com/slow"]}}),
    );
    space.apply(&trial("t", &[]));
    space.wait_reason(
        "trial/t",
        "ChildNotReady",
        "ConfigMap m: it is pruned, but a finalizer",
    );
    space.patch("configmap/m", json!({"metadata": {"finalizers": null}}));
    space.wait_ready("trial/t");
}

#[test]
fn what_is_built_from_the_result_of_apply_all_outlives_a_refused_update() {
    let (space, _account, _operator) = crate::start(&LAB, "");
    let mut map = config_map("m", "v");
    space.apply(&trial("t", &[&format!("apply-all-with-copies [{map}]")]));
    space.wait_ready("trial/t");
    map["data"] = json!({"not a key": "v"});
    space.apply(&trial("t", &[&format!("apply-all-with-copies [{map}]")]));
    space.wait_reason("trial/t", "Invalid", "cannot apply ConfigMap m");
    assert_eq!(space.names("secrets"), ["m"]);
}
