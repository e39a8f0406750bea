//! `config/crd`, `config/rbac` and `config/manager`: what the chart installs by default.

use k8s_openapi::api::rbac::v1::PolicyRule;
use serde_json::{Value, json};

use super::{Files, bundle::Bundle, chart, with_notice};
use crate::{diagnostic::Result, project::Project, yaml};

const RBAC: &str = "rbac.authorization.k8s.io";

pub fn files(project: &Project, bundle: &Bundle) -> Result<Files> {
    let base = Base {
        project,
        bundle,
        defaults: chart::default_values(project)?,
    };
    let crds = bundle.crds.iter();
    let crds = crds.map(|crd| Ok((format!("bases/{}", crd.file_name()), crd.text.clone())));
    let rendered = |files: Vec<(&str, Vec<Value>)>| -> Result<Files> {
        let files = files.into_iter().filter(|(_, objects)| !objects.is_empty());
        files
            .map(|(name, objects)| Ok((name.to_owned(), with_notice(&yaml::documents(&objects)?))))
            .collect()
    };
    let mut files = Files::new();
    for (folder, contents) in [
        ("crd", crds.collect::<Result<_>>()?),
        ("rbac", rendered(base.rbac())?),
        ("manager", rendered(base.manager())?),
    ] {
        let index = json!({
            "apiVersion": "kustomize.config.k8s.io/v1beta1",
            "kind": "Kustomization",
            "resources": contents.keys().collect::<Vec<_>>(),
        });
        let index = (
            "kustomization.yaml".to_owned(),
            with_notice(&yaml::to_string(&index)?),
        );
        for (name, text) in contents.into_iter().chain([index]) {
            files.insert(format!("config/{folder}/{name}"), text);
        }
    }
    Ok(files)
}

struct Base<'a> {
    project: &'a Project,
    bundle: &'a Bundle,
    /// The chart's.
    defaults: Value,
}

#[derive(Clone, Copy)]
enum Scope {
    Namespace,
    Cluster,
}

impl Scope {
    fn role_kind(self) -> &'static str {
        match self {
            Self::Namespace => "Role",
            Self::Cluster => "ClusterRole",
        }
    }
}

impl Base<'_> {
    fn name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.project.name)
    }

    fn object(&self, api_version: &str, kind: &str, suffix: &str, scope: Scope) -> Value {
        let mut metadata = json!({
            "name": self.name(suffix),
            "labels": {"app.kubernetes.io/name": self.project.name},
        });
        if let Scope::Namespace = scope {
            metadata["namespace"] = self.name("system").into();
        }
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
    }

    fn role(&self, suffix: &str, scope: Scope, rules: &[PolicyRule]) -> Value {
        let mut role = self.object(&format!("{RBAC}/v1"), scope.role_kind(), suffix, scope);
        role["rules"] = json!(rules);
        role
    }

    fn binding(&self, stem: &str, scope: Scope) -> Value {
        let (kind, suffix) = (scope.role_kind(), format!("{stem}-rolebinding"));
        let mut binding = self.object(
            &format!("{RBAC}/v1"),
            &format!("{kind}Binding"),
            &suffix,
            scope,
        );
        let role = self.name(&format!("{stem}-role"));
        binding["roleRef"] = json!({"apiGroup": RBAC, "kind": kind, "name": role});
        binding["subjects"] = json!([{
            "kind": "ServiceAccount",
            "name": self.name("controller-manager"),
            "namespace": self.name("system"),
        }]);
        binding
    }

    fn grant(&self, stem: &str, scope: Scope, rules: &[PolicyRule]) -> Vec<Value> {
        let role = self.role(&format!("{stem}-role"), scope, rules);
        vec![role, self.binding(stem, scope)]
    }

    fn rbac(&self) -> Vec<(&'static str, Vec<Value>)> {
        let rules = &self.bundle.rules;
        let mut manager = vec![(Scope::Cluster, &rules.all)];
        if self.project.namespaced {
            manager = vec![(Scope::Namespace, &rules.namespaced)];
            let cluster_scoped = Some(&rules.cluster_scoped).filter(|it| !it.is_empty());
            manager.extend(cluster_scoped.map(|rules| (Scope::Cluster, rules)));
        }
        let roles = (manager.iter()).map(|(scope, rules)| self.role("manager-role", *scope, rules));
        let bindings = (manager.iter()).map(|(scope, _)| self.binding("manager", *scope));
        let account = self.object(
            "v1",
            "ServiceAccount",
            "controller-manager",
            Scope::Namespace,
        );
        let election = self.grant("leader-election", Scope::Namespace, &rules.leader_election);
        let mut metrics = self.grant("metrics-auth", Scope::Cluster, &rules.metrics_auth);
        metrics.push(self.role("metrics-reader", Scope::Cluster, &rules.metrics_reader));
        let kinds = self.bundle.kind_roles.iter();
        let kinds = kinds.map(|(suffix, rules)| self.role(suffix, Scope::Cluster, rules));
        vec![
            ("role.yaml", roles.collect()),
            ("role_binding.yaml", bindings.collect()),
            ("service_account.yaml", vec![account]),
            ("leader_election.yaml", election),
            ("metrics.yaml", metrics),
            ("kind_roles.yaml", kinds.collect()),
        ]
    }

    fn manager(&self) -> Vec<(&'static str, Vec<Value>)> {
        let namespace = self.object("v1", "Namespace", "system", Scope::Cluster);
        let mut metrics = self.object("v1", "Service", "metrics", Scope::Namespace);
        metrics["spec"] = json!({
            "selector": self.selector(),
            "ports": [{
                "name": "metrics",
                "port": self.defaults["metrics"]["port"],
                "targetPort": "metrics",
            }],
        });
        vec![
            ("manager.yaml", vec![namespace, self.deployment()]),
            ("metrics_service.yaml", vec![metrics]),
        ]
    }

    fn selector(&self) -> Value {
        json!({"app.kubernetes.io/name": self.project.name, "control-plane": "controller-manager"})
    }

    fn deployment(&self) -> Value {
        let defaults = &self.defaults;
        let metrics_port = &defaults["metrics"]["port"];
        let mut container = json!({
            "name": "manager",
            "image": "controller",
            "imagePullPolicy": defaults["image"]["pullPolicy"],
            "args": [
                "--leader-elect",
                format!("--leader-election-id={}", self.project.name),
                "--log-level=info",
                "--log-format=text",
                format!("--metrics-bind-address=:{metrics_port}"),
                "--metrics-secure=true",
            ],
            "ports": [
                {"name": "health", "containerPort": self.bundle.health_port},
                {"name": "metrics", "containerPort": metrics_port},
            ],
            "livenessProbe": self.bundle.probes.liveness_probe,
            "readinessProbe": self.bundle.probes.readiness_probe,
            "resources": defaults["resources"],
            "securityContext": defaults["securityContext"],
        });
        if self.project.namespaced {
            let own = json!({"fieldRef": {"fieldPath": "metadata.namespace"}});
            container["env"] = json!([{"name": "WATCH_NAMESPACE", "valueFrom": own}]);
        }
        let mut deployment = self.object(
            "apps/v1",
            "Deployment",
            "controller-manager",
            Scope::Namespace,
        );
        deployment["metadata"]["labels"] = self.selector();
        deployment["spec"] = json!({
            "replicas": defaults["replicaCount"],
            "selector": {"matchLabels": self.selector()},
            "template": {
                "metadata": {"labels": self.selector()},
                "spec": {
                    "serviceAccountName": self.name("controller-manager"),
                    "securityContext": defaults["podSecurityContext"],
                    "containers": [container],
                },
            },
        });
        deployment
    }
}
