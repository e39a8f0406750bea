//! Finds the service account as which an operator runs, in its manifests.

use std::collections::BTreeSet;

use opgen_control_plane::Manifest;
use serde_json::json;

use super::sorting::pod_spec;
use crate::{
    cluster::verify::{
        rbac,
        target::{Account, namespace_of},
    },
    diagnostic::{Error, Result, listed},
    formats::json::text,
};

pub struct Access {
    pub account: Account,
    /// The bindings that the manifests lack, if they have only roles.
    pub added_bindings: Vec<Manifest>,
    /// Whether it may see the samples in any namespace, and not only in its own.
    pub is_cluster_wide: bool,
}

pub fn choose(manifests: &[Manifest], samples: &[Manifest], named: Option<&str>) -> Result<Access> {
    let of_kinds = |kinds: [&'static str; 2]| {
        let manifests = manifests.iter();
        manifests.filter(move |manifest| {
            manifest.group() == rbac::GROUP && kinds.contains(&manifest.kind())
        })
    };
    let roles = Vec::from_iter(of_kinds(["Role", "ClusterRole"]));
    let bindings = Vec::from_iter(of_kinds(["RoleBinding", "ClusterRoleBinding"]));
    let accounts_of = |bindings: &[&Manifest]| {
        BTreeSet::from_iter(
            bindings
                .iter()
                .flat_map(|binding| rbac::accounts_in(binding.object())),
        )
    };
    let bound = accounts_of(&bindings);
    if bound.is_empty() {
        return with_every_role(&roles, named.unwrap_or("operator"));
    }

    let mut relevant = bindings.clone();
    relevant.retain(|binding| may_show_samples(binding, &roles, samples));
    let mut candidates = bound.clone();
    if let Some(named) = named {
        candidates.retain(|account| account.name == named || account.to_string() == named);
    } else {
        let of_workloads = BTreeSet::from_iter(manifests.iter().filter_map(account_of_workload));
        for preferred in [accounts_of(&relevant), of_workloads] {
            if !candidates.is_disjoint(&preferred) {
                candidates.retain(|account| preferred.contains(account));
            }
        }
    }
    let (Some(account), true) = (candidates.pop_first(), candidates.is_empty()) else {
        let cause = match named {
            Some(named) => {
                format!("{named:?} is not just one of the service accounts that the manifests bind")
            }
            None => "the operator could run as any of these service accounts".to_owned(),
        };
        let cure = "name one with --service-account NAMESPACE/NAME";
        return Err(Error::new(format!("{cause}:{}", listed(&bound)), cure));
    };
    relevant.retain(|binding| binding.kind() == "ClusterRoleBinding");
    Ok(Access {
        is_cluster_wide: accounts_of(&relevant).contains(&account),
        account,
        added_bindings: Vec::new(),
    })
}

/// A role that the manifests lack is one of Kubernetes' own, such as `cluster-admin`, and may allow anything.
fn may_show_samples(binding: &Manifest, roles: &[&Manifest], samples: &[Manifest]) -> bool {
    let reference = &binding.object()["roleRef"];
    let is_it =
        |role: &&&Manifest| reference["kind"] == role.kind() && reference["name"] == role.name();
    let Some(role) = roles.iter().find(is_it) else {
        return true;
    };
    role.object()["aggregationRule"].is_object()
        || rbac::rules_of(role.object()).iter().any(|rule| {
            let mut samples = samples.iter();
            samples.any(|sample| rbac::allows(rule, sample.group(), &rule.resource, "list"))
        })
}

fn account_of_workload(workload: &Manifest) -> Option<Account> {
    let pod = pod_spec(workload).as_object()?;
    let name = pod.get("serviceAccountName").or(pod.get("serviceAccount"));
    Some(Account {
        namespace: namespace_of(workload).to_owned(),
        name: name.map_or("default", text).to_owned(),
    })
}

/// Binds each of `roles` to a new account, which is `named` as `NAME` or `NAMESPACE/NAME`.
fn with_every_role(roles: &[&Manifest], named: &str) -> Result<Access> {
    if roles.is_empty() {
        return Err(Error::new(
            "the manifests grant the operator nothing",
            "add its Role or ClusterRole to --manifests; it never runs as an administrator",
        ));
    }
    let namespaced = roles.iter().find(|role| role.kind() == "Role");
    let home = namespaced.map_or("default", |role| namespace_of(role));
    let (namespace, name) = named.split_once('/').unwrap_or((home, named));
    let account = Account {
        namespace: namespace.to_owned(),
        name: name.to_owned(),
    };
    let bindings = roles.iter().map(|role| {
        let binding = json!({
            "apiVersion": format!("{}/v1", rbac::GROUP),
            "kind": format!("{}Binding", role.kind()),
            "metadata": {"name": role.name(), "namespace": namespace_of(role)},
            "roleRef": {"apiGroup": rbac::GROUP, "kind": role.kind(), "name": role.name()},
            "subjects": [{"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}],
        });
        Manifest::new(role.file(), binding)
    });
    Ok(Access {
        added_bindings: bindings.collect(),
        is_cluster_wide: roles.iter().any(|role| role.kind() == "ClusterRole"),
        account,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::yaml::flow;

    fn rbac(kind: &str, name: &str, rest: &str) -> String {
        format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: {kind}, metadata: {{name: {name}, namespace: ops}}, {rest}}}"
        )
    }

    fn role(kind: &str, name: &str, group: &str) -> String {
        rbac(
            kind,
            name,
            &format!("rules: [{{apiGroups: [{group}], resources: ['*'], verbs: [list]}}]"),
        )
    }

    fn binding(kind: &str, role: &str, account: &str) -> String {
        let rest = format!(
            "roleRef: {{kind: {kind}, name: {role}}}, subjects: [{{kind: ServiceAccount, name: {account}}}]"
        );
        rbac(&format!("{kind}Binding"), account, &rest)
    }

    #[test]
    fn the_account_is_the_one_that_may_see_the_samples_or_else_the_one_of_a_workload() {
        let apps = || role("ClusterRole", "apps", "example.com");
        let other = || role("ClusterRole", "other", "batch");
        let bound = |role, account| binding("ClusterRole", role, account);
        let workload =
            "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: ops},
            spec: {template: {spec: {serviceAccountName: b}}}}";
        let two = || vec![apps(), bound("apps", "a"), bound("apps", "b")];
        for (manifests, named, expected) in [
            (
                vec![apps(), other(), bound("other", "a"), bound("apps", "b")],
                None,
                "ops/b everywhere",
            ),
            (
                [two(), vec![workload.to_owned()]].concat(),
                None,
                "ops/b everywhere",
            ),
            (two(), Some("a"), "ops/a everywhere"),
            (two(), None, "the operator could run as any"),
            (two(), Some("c"), "\"c\" is not just one"),
            (vec![bound("cluster-admin", "a")], None, "ops/a everywhere"),
            (
                vec![
                    role("Role", "apps", "example.com"),
                    binding("Role", "apps", "a"),
                ],
                None,
                "ops/a at home",
            ),
            (vec![apps()], None, "default/operator everywhere"),
            (vec![apps()], Some("ops/a"), "ops/a everywhere"),
            (vec![], None, "the manifests grant the operator nothing"),
        ] {
            let manifests =
                Vec::from_iter(manifests.iter().map(|yaml| Manifest::new("", flow(yaml))));
            let sample = Manifest::new("", flow("{apiVersion: example.com/v1, kind: App}"));
            let found = match choose(&manifests, &[sample], named) {
                Ok(access) if access.is_cluster_wide => format!("{} everywhere", access.account),
                Ok(access) => format!("{} at home", access.account),
                Err(error) => error.cause,
            };
            assert!(found.starts_with(expected), "{found}");
        }
    }
}
