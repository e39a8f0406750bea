//! `config/crd`, `config/rbac` and `config/manager`: what the chart installs by default.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    admission_policy,
    crds::GeneratedCrd,
    files::{Files, yaml_file},
    install::Install,
    objects::{Objects, RBAC},
};
use crate::{
    diagnostic::Result,
    formats::{json::text, yaml},
    project::Project,
};

pub const KUSTOMIZATION: &str = "config/default/kustomization.yaml";
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const NAME_REFERENCES: &str = "kustomizeconfig.yaml";

pub fn files(project: &Project, install: &Install) -> Result<Files> {
    let base = Objects::new(project, install)?;
    let named = |files: Vec<(&str, Vec<Value>)>| {
        let files = files.into_iter().filter(|(_, objects)| !objects.is_empty());
        files
            .map(|(name, objects)| (name.to_owned(), objects))
            .collect()
    };
    let crds = install.crds.iter();
    let crds = crds.map(|crd| (format!("bases/{}", crd.file_name()), vec![base.crd(crd)]));
    let folders: [(&str, BTreeMap<String, Vec<Value>>); 3] = [
        ("crd", crds.collect()),
        ("rbac", named(base.rbac())),
        ("manager", named(base.manager())),
    ];
    let namespaces = (!install.rules.by_namespace.is_empty()).then(|| {
        (
            "namespaces",
            named(vec![("roles.yaml", moves_back(&base, install))]),
        )
    });
    let mut files = Files::new();
    for (folder, mut contents) in folders.into_iter().chain(namespaces) {
        let mut index = json!({
            "apiVersion": "kustomize.config.k8s.io/v1beta1",
            "kind": "Kustomization",
            "resources": contents.keys().collect::<Vec<_>>(),
        });
        if folder == "manager" && install.webhooks.is_some() {
            index["configurations"] = json!([NAME_REFERENCES]);
            let has_policies = install
                .webhooks
                .iter()
                .any(|webhooks| !webhooks.policies.is_empty());
            contents.insert(
                NAME_REFERENCES.to_owned(),
                vec![name_references(has_policies)],
            );
        }
        if folder == "crd" && !install.crds.is_empty() {
            index["patches"] = install
                .crds
                .iter()
                .map(never_pruned)
                .collect::<Result<_>>()?;
        }
        contents.insert("kustomization.yaml".to_owned(), vec![index]);
        for (name, objects) in contents {
            files.insert(format!("config/{folder}/{name}"), yaml_file(&objects)?);
        }
    }
    Ok(files)
}

/// A patch that keeps Argo CD and Flux from pruning the CRD, which would delete every object of its kind.
fn never_pruned(crd: &GeneratedCrd) -> Result<Value> {
    let given = text(&crd.definition["metadata"]["annotations"][ARGO_OPTIONS]);
    let others = given.split(',').map(str::trim);
    let others = others.filter(|option| !option.is_empty() && !option.starts_with("Prune="));
    let options = Vec::from_iter(others.chain(["Prune=false"])).join(",");
    let annotations =
        json!({ARGO_OPTIONS: options, "kustomize.toolkit.fluxcd.io/prune": "disabled"});
    let patch = json!({
        "apiVersion": crd.definition["apiVersion"],
        "kind": crd.definition["kind"],
        "metadata": {"name": crd.name(), "annotations": annotations},
    });
    Ok(json!({"patch": yaml::documents(&[patch])?}))
}

/// Where the webhooks' objects are named, beyond what kustomize knows. It follows these in every overlay.
fn name_references(has_policies: bool) -> Value {
    let field = |kind: &str, path: &str| json!({"kind": kind, "path": path});
    let flags = field("Deployment", "spec/template/spec/containers/args");
    let conversion = "spec/conversion/webhook/clientConfig/service/name";
    let configurations = [
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
    ];
    let watched = configurations
        .map(|kind| field(kind, "webhooks/namespaceSelector/matchExpressions/values"));
    let mut references = vec![
        json!({"kind": "Service", "fieldSpecs": [flags, field("CustomResourceDefinition", conversion)]}),
        json!({"kind": "Secret", "fieldSpecs": [flags]}),
        json!({"kind": "Namespace", "fieldSpecs": watched}),
    ];
    let mut granted = vec![field("ClusterRole", "rules/resourceNames")];
    if has_policies {
        let guarded = "spec/matchConstraints/resourceRules/resourceNames";
        granted.push(field(admission_policy::KIND, guarded));
        let bound = field(admission_policy::BINDING_KIND, "spec/policyName");
        references.push(json!({"kind": admission_policy::KIND, "fieldSpecs": [bound]}));
    }
    references.extend(configurations.map(|kind| json!({"kind": kind, "fieldSpecs": granted})));
    json!({"nameReference": references})
}

/// Transformers run after a kustomization's `namespace`, and patches before it.
fn moves_back(base: &Objects, install: &Install) -> Vec<Value> {
    let transformer =
        |kind, name| json!({"apiVersion": "builtin", "kind": kind, "metadata": {"name": name}});
    let transformers = install.rules.by_namespace.keys().map(|namespace| {
            let stem = base.name(&format!("in-{namespace}"));
            let mut moving = transformer("PatchTransformer", stem.clone());
            moving["target"] = json!({"group": RBAC, "name": format!("{stem}-role(binding)?")});
            let patch = json!([{"op": "replace", "path": "/metadata/namespace", "value": namespace}]);
            moving["patch"] = patch.to_string().into();

            // kustomize does not follow an account that has moved from a binding in another namespace.
let account = base.name("controller-manager");
let binding = format!("{stem}-rolebinding");
            let mut following = transformer("ReplacementTransformer", stem);
            following["replacements"] = json!(["name", "namespace"].map(|field| json!({
                "source": {"kind": "ServiceAccount", "name": account, "fieldPath": format!("metadata.{field}")},
                "targets": [{
                    "select": {"kind": "RoleBinding", "name": binding},
                    "fieldPaths": [format!("subjects.0.{field}")],
                }],
            })));
            [moving, following]
        });
    transformers.flatten().collect()
}
