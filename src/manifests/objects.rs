//! The objects of an install that has the chart's default values.

use k8s_openapi::api::rbac::v1::PolicyRule;
use opgen_common::stored::OPERATOR_LABEL;
use serde_json::{Value, json};

use super::{
    admission_policy, chart,
    crds::GeneratedCrd,
    install::Install,
    webhooks::{CONFIGURATION_POLICY, Webhooks, is_for_labelled, leave_out, namespace_selector},
};
use crate::{diagnostic::Result, model::config::Config, project::Project};

pub const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";

pub struct Objects<'a> {
    config: &'a Config,
    install: &'a Install,
    /// The chart's.
    pub defaults: Value,
}

#[derive(Clone, Copy)]
pub enum Scope {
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

impl<'a> Objects<'a> {
    pub fn new(project: &'a Project, install: &'a Install) -> Result<Self> {
        Ok(Self {
            config: &project.config,
            install,
            defaults: chart::default_values(project)?,
        })
    }

    pub fn name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.config.name)
    }

    fn object(&self, api_version: &str, kind: &str, suffix: &str, scope: Scope) -> Value {
        let mut metadata = json!({
            "name": self.name(suffix),
            "labels": {"app.kubernetes.io/name": self.config.name, OPERATOR_LABEL: self.config.name},
        });
        if let Scope::Namespace = scope {
            metadata["namespace"] = self.name("system").into();
        }
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
    }

    pub fn role(&self, suffix: &str, scope: Scope, rules: &[PolicyRule]) -> Value {
        let mut role = self.object(&format!("{RBAC}/v1"), scope.role_kind(), suffix, scope);
        role["rules"] = json!(rules);
        role
    }

    fn binding(&self, stem: &str, scope: Scope) -> Value {
        let kind = scope.role_kind();
        let suffix = format!("{stem}-rolebinding");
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

    pub fn grant(&self, stem: &str, scope: Scope, rules: &[PolicyRule]) -> Vec<Value> {
        let role = self.role(&format!("{stem}-role"), scope, rules);
        vec![role, self.binding(stem, scope)]
    }

    pub fn rbac(&self) -> Vec<(&'static str, Vec<Value>)> {
        let rules = &self.install.rules;
        let mut manager = vec![(Scope::Cluster, &rules.all)];
        if self.config.namespaced {
            manager = vec![(Scope::Namespace, &rules.namespaced)];
            let cluster_scoped = Some(&rules.cluster_scoped).filter(|rules| !rules.is_empty());
            manager.extend(cluster_scoped.map(|rules| (Scope::Cluster, rules)));
        }
        let roles = manager
            .iter()
            .map(|(scope, rules)| self.role("manager-role", *scope, rules));
        let bindings = manager
            .iter()
            .map(|(scope, _)| self.binding("manager", *scope));
        let (limited_roles, limited_bindings): (Vec<_>, Vec<_>) = self.limited_grants().unzip();
        let account = self.object(
            "v1",
            "ServiceAccount",
            "controller-manager",
            Scope::Namespace,
        );
        let election = self.grant("leader-election", Scope::Namespace, &rules.leader_election);
        let mut metrics = self.grant("metrics-auth", Scope::Cluster, &rules.metrics_auth);
        metrics.push(self.role("metrics-reader", Scope::Cluster, &rules.metrics_reader));
        let kinds = self.install.kind_roles.iter();
        let kinds = kinds.map(|(suffix, rules)| self.role(suffix, Scope::Cluster, rules));
        vec![
            ("role.yaml", roles.chain(limited_roles).collect()),
            (
                "role_binding.yaml",
                bindings.chain(limited_bindings).collect(),
            ),
            ("service_account.yaml", vec![account]),
            ("leader_election.yaml", election),
            ("metrics.yaml", metrics),
            ("kind_roles.yaml", kinds.collect()),
            ("webhooks.yaml", self.with_webhooks(Self::webhook_roles)),
        ]
    }

    /// A Role and its binding for each namespace that rules are limited to.
    fn limited_grants(&self) -> impl Iterator<Item = (Value, Value)> {
        let rules = &self.install.rules;
        let own = Some(&rules.own_namespace).filter(|rules| !rules.is_empty());
        let own = own.map(|rules| ("own-namespace".to_owned(), self.name("system"), rules));
        let named = rules.by_namespace.iter();
        let named = named.map(|(name, rules)| (format!("in-{name}"), name.clone(), rules));
        own.into_iter()
            .chain(named)
            .map(|(stem, namespace, rules)| {
                let mut role = self.role(&format!("{stem}-role"), Scope::Namespace, rules);
                let mut binding = self.binding(&stem, Scope::Namespace);
                role["metadata"]["namespace"] = namespace.clone().into();
                binding["metadata"]["namespace"] = namespace.into();
                (role, binding)
            })
    }

    pub fn manager(&self) -> Vec<(&'static str, Vec<Value>)> {
        let namespace = self.object("v1", "Namespace", "system", Scope::Cluster);
        vec![
            (
                "manager.yaml",
                vec![namespace, self.deployment(&self.certificate_flags())],
            ),
            ("metrics_service.yaml", vec![self.metrics_service()]),
            ("ports_service.yaml", Vec::from_iter(self.ports_service())),
            ("webhooks.yaml", self.with_webhooks(Self::webhook_objects)),
            (
                "admission_policies.yaml",
                self.with_webhooks(Self::admission_policies),
            ),
        ]
    }

    pub fn metrics_service(&self) -> Value {
        let mut metrics = self.object("v1", "Service", "metrics", Scope::Namespace);
        metrics["spec"] = json!({
            "selector": self.selector(),
            "ports": [{
                "name": "metrics",
                "port": self.defaults["metrics"]["port"],
                "targetPort": "metrics",
            }],
        });
        metrics
    }

    pub fn ports_service(&self) -> Option<Value> {
        self.install.ports.first()?;
        let ports = self.install.ports.iter();
        let ports = ports
            .map(|port| json!({"name": port.name, "port": port.number, "targetPort": port.name}));
        let mut service = self.object("v1", "Service", "ports", Scope::Namespace);
        service["spec"] = json!({"selector": self.selector(), "ports": Vec::from_iter(ports)});
        Some(service)
    }

    pub fn crd(&self, crd: &GeneratedCrd) -> Value {
        let mut definition = crd.definition.clone();
        if let Some(webhooks) = self.install.webhooks.as_ref().filter(|_| crd.is_converted) {
            definition["spec"]["conversion"] = webhooks.conversion.clone();
            self.point_at_service(&mut definition["spec"]["conversion"]["webhook"]);
        }
        definition
    }

    fn point_at_service(&self, webhook: &mut Value) {
        let service = &mut webhook["clientConfig"]["service"];
        service["name"] = self.name("webhook").into();
        service["namespace"] = self.name("system").into();
    }

    fn with_webhooks(&self, objects: fn(&Self, &Webhooks) -> Vec<Value>) -> Vec<Value> {
        let webhooks = self.install.webhooks.as_ref();
        webhooks.map_or(Vec::new(), |webhooks| objects(self, webhooks))
    }

    fn webhook_roles(&self, webhooks: &Webhooks) -> Vec<Value> {
        let only = |rule: &PolicyRule, suffix| PolicyRule {
            resource_names: Some(vec![self.name(suffix)]),
            ..rule.clone()
        };
        let mut cluster_wide = webhooks.conversion_rules.clone();
        cluster_wide.extend(
            webhooks
                .configuration_rule
                .iter()
                .map(|rule| only(rule, "webhook")),
        );
        let secret = [only(&webhooks.secret_rule, "webhook-cert")];
        let mut roles = self.grant("webhook-certificate", Scope::Namespace, &secret);
        roles.extend(self.grant("webhook", Scope::Cluster, &cluster_wide));
        roles
    }

    fn webhook_objects(&self, webhooks: &Webhooks) -> Vec<Value> {
        let mut service = self.object("v1", "Service", "webhook", Scope::Namespace);
        service["spec"] = json!({
            "selector": self.selector(),
            "ports": [{"name": "webhook", "port": 443, "targetPort": "webhook"}],
        });
        let secret = self.object("v1", "Secret", "webhook-cert", Scope::Namespace);
        let configurations = webhooks.configurations.iter().map(|(kind, entries)| {
            let mut entries = entries.clone();
            for entry in &mut entries {
                self.point_at_service(entry);
                if self.config.namespaced {
                    entry["namespaceSelector"] = namespace_selector("In", &self.name("system"));
                }
                if is_for_labelled(entry) {
                    leave_out(entry, &self.name("system"));
                }
            }
            let mut configuration = self.object(ADMISSION, kind, "webhook", Scope::Cluster);
            configuration["webhooks"] = entries.into();
            configuration
        });
        [service, secret]
            .into_iter()
            .chain(configurations)
            .collect()
    }

    fn admission_policies(&self, webhooks: &Webhooks) -> Vec<Value> {
        let mut objects = Vec::new();
        for (&purpose, spec) in &webhooks.policies {
            let suffix = format!("webhook-{purpose}");
            let mut policy =
                self.object(ADMISSION, admission_policy::KIND, &suffix, Scope::Cluster);
            policy["spec"] = spec.clone();
            if purpose == CONFIGURATION_POLICY {
                let rule = &mut policy["spec"]["matchConstraints"]["resourceRules"][0];
                rule["resourceNames"] = json!([self.name("webhook")]);
            }
            let mut binding = self.object(
                ADMISSION,
                admission_policy::BINDING_KIND,
                &suffix,
                Scope::Cluster,
            );
            binding["spec"] = admission_policy::binding(&self.name(&suffix));
            objects.extend([policy, binding]);
        }
        objects
    }

    fn selector(&self) -> Value {
        json!({"app.kubernetes.io/name": self.config.name, "control-plane": "controller-manager"})
    }

    /// Each name is an argument of its own, as kustomize renames only whole values.
    fn certificate_flags(&self) -> Vec<String> {
        let names = [
            ("service", "webhook"),
            ("configuration", "webhook"),
            ("secret", "webhook-cert"),
        ];
        let flags = names
            .into_iter()
            .flat_map(|(flag, name)| [format!("--webhook-{flag}"), self.name(name)]);
        flags.collect()
    }

    /// The `certificate_flags` are passed if there are webhooks.
    pub fn deployment(&self, certificate_flags: &[String]) -> Value {
        let defaults = &self.defaults;
        let metrics_port = &defaults["metrics"]["port"];
        let mut container = json!({
            "name": "manager",
            "image": "controller",
            "imagePullPolicy": defaults["image"]["pullPolicy"],
            "args": [
                "--leader-elect",
                format!("--leader-election-id={}", self.config.name),
                "--log-level=info",
                "--log-format=text",
                format!("--metrics-bind-address=:{metrics_port}"),
                "--metrics-secure=true",
            ],
            "ports": [
                {"name": "health", "containerPort": self.install.health_port},
                {"name": "metrics", "containerPort": metrics_port},
            ],
            "livenessProbe": self.install.probes.liveness_probe,
            "readinessProbe": self.install.probes.readiness_probe,
            "resources": defaults["resources"],
            "securityContext": defaults["securityContext"],
        });
        let mut add =
            |list: &str, item| container[list].as_array_mut().map(|items| items.push(item));
        if self.install.webhooks.is_some() {
            let port = &defaults["webhooks"]["port"];
            add("args", format!("--webhook-port={port}").into());
            for flag in certificate_flags {
                add("args", json!(flag));
            }
            add("ports", json!({"name": "webhook", "containerPort": port}));
        }
        for port in &self.install.ports {
            add(
                "ports",
                json!({"name": port.name, "containerPort": port.number}),
            );
        }
        if self.config.namespaced {
            let own = json!({"fieldRef": {"fieldPath": "metadata.namespace"}});
            container["env"] = json!([{"name": "WATCH_NAMESPACE", "valueFrom": own}]);
        }
        let mut deployment = self.object(
            "apps/v1",
            "Deployment",
            "controller-manager",
            Scope::Namespace,
        );
        json_patch::merge(&mut deployment["metadata"]["labels"], &self.selector());
        let labels = deployment["metadata"]["labels"].clone();
        deployment["spec"] = json!({
            "replicas": defaults["replicaCount"],
            "selector": {"matchLabels": self.selector()},
            "template": {
                "metadata": {"labels": labels},
                "spec": {
                    "serviceAccountName": self.name("controller-manager"),
                    "securityContext": defaults["podSecurityContext"],
                    "containers": [container],
                },
            },
        });
        if let Some(seconds) = self.install.min_ready_seconds {
            deployment["spec"]["minReadySeconds"] = seconds.into();
        }
        deployment
    }
}
