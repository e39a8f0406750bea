//! The ClusterServiceVersion.

use serde_json::{Value, json};

use super::{Release, base, webhooks};
use crate::{
    diagnostic::{Error, Result},
    formats::json::{list, text, to_json},
    manifests::{install::Install, objects::Objects},
    model::description::Description,
    project::{Project, samples},
    system::ui,
};

/// That of the chart.
const OLDEST_KUBERNETES: &str = "1.29.0";

pub(super) struct Parts<'a> {
    pub project: &'a Project,
    pub description: &'a Description,
    pub install: &'a Install,
    pub objects: &'a Objects<'a>,
    pub release: &'a Release,
}

impl Parts<'_> {
    /// What the code decides replaces what the author's `base` says, and the rest only fills its gaps.
    pub fn cluster_service_version(&self, base: Value) -> Result<Value> {
        let crds = &base["spec"]["customresourcedefinitions"];
        let deployment = self.deployment(&base)?;
        let webhooks = self.install.webhooks.as_ref().map(|webhooks| {
            let port = &self.objects.defaults["webhooks"]["port"];
            webhooks::definitions(webhooks, text(&deployment["name"]), port)
        });
        let given = &base["spec"]["install"]["spec"];
        let [permissions, cluster_permissions] = self.permissions(given);
        let other_deployments = list(&given["deployments"]).iter().skip(1);
        let decided = json!({
            "metadata": {
                "name": self.release.name,
                "annotations": {"alm-examples": self.examples()?, "containerImage": self.release.image},
            },
            "spec": {
                "version": self.release.version.to_string(),
                "customresourcedefinitions": {
                    "owned": self.owned(&crds["owned"]),
                    "required": Some(self.required(&crds["required"])).filter(|required| !required.is_empty()),
                },
                "installModes": self.install_modes(&base["spec"]["installModes"]),
                "install": {"strategy": "deployment", "spec": {
                    "deployments": Vec::from_iter([&deployment].into_iter().chain(other_deployments)),
                    "permissions": permissions,
                    "clusterPermissions": cluster_permissions,
                }},
                "webhookdefinitions": webhooks,
            },
        });
        let mut csv = json!({
            "apiVersion": "operators.coreos.com/v1alpha1",
            "metadata": {"namespace": "placeholder"},
            "spec": {"minKubeVersion": OLDEST_KUBERNETES},
        });
        json_patch::merge(&mut csv, &base);
        json_patch::merge(&mut csv, &decided);
        if let Some(spec) = csv["spec"].as_object_mut() {
            spec.retain(|_, value| *value != json!([]));
        }
        Ok(csv)
    }

    fn examples(&self) -> Result<String> {
        let files = samples::read(&self.project.staged)?.into_iter();
        let mut objects = Vec::from_iter(files.flat_map(|file| file.objects.unwrap_or_default()));
        objects.retain(|object| {
            let mut crds = self
                .description
                .crds
                .iter()
                .filter(|crd| object["kind"] == crd.kind());
            crds.any(|crd| object["apiVersion"] == format!("{}/{}", crd.group(), crd.version()))
        });
        Ok(to_json(&objects)?.trim_end().to_owned())
    }

    /// Each with what the author has `given` for it, such as descriptors.
    fn owned(&self, given: &Value) -> Vec<Value> {
        for name in list(given).iter().map(|entry| text(&entry["name"])) {
            if !self
                .description
                .crds
                .iter()
                .any(|crd| crd.view().name() == name)
            {
                let base = self.project.config.bundle_base();
                ui::warning(format!(
                    "{base} owns {name:?}, which is no CRD of this project, and is left out"
                ));
            }
        }
        let owned = self.description.crds.iter().map(|crd| {
let name = crd.view().name();
let about = crd.entry().schema().description();
            let mut entry = json!({"displayName": crd.kind(), "description": about.lines().next().unwrap_or(crd.kind())});
            let is_for_it = |entry: &&Value| entry["name"] == name && entry.get("version").is_none_or(|version| version == crd.version());
            if let Some(given) = list(given).iter().find(is_for_it) {
                json_patch::merge(&mut entry, given);
            }
            json_patch::merge(&mut entry, &json!({"name": name, "kind": crd.kind(), "version": crd.version()}));
            entry
        });
        owned.collect()
    }

    /// Those that the author has `given`, and the external kinds that the operator cannot start without.
    fn required(&self, given: &Value) -> Vec<Value> {
        let mut required = list(given).to_vec();
        let rules = self.description.all_rules();
        let external = self
            .project
            .config
            .apis
            .iter()
            .filter(|api| api.imported && !api.resource);
        // The last version is the newest.
        for api in external.rev() {
            let name = format!("{}.{}", api.plural, api.group);
            let mut rules = rules
                .iter()
                .filter(|rule| (&*rule.group, &*rule.resource) == (&api.group, &api.plural));
            if rules.any(|rule| !rule.optional)
                && !required.iter().any(|entry| entry["name"] == name)
            {
                required.push(json!({"name": name, "kind": api.kind, "version": api.version, "displayName": api.kind}));
            }
        }
        required
    }

    fn install_modes(&self, given: &Value) -> Value {
        let converts = self.install.crds.iter().any(|crd| crd.is_converted);
        let is_chosen = !list(given).is_empty();
        let is_narrow = |mode: &Value| mode["supported"] == true && mode["type"] != "AllNamespaces";
        let wants_namespaces = if is_chosen {
            list(given).iter().any(is_narrow)
        } else {
            self.project.config.namespaced
        };
        if converts && wants_namespaces {
            ui::warning(
                "OLM lets an operator convert versions only if it watches all namespaces, so the bundle does",
            );
        }
        if is_chosen && !converts {
            return given.clone();
        }
        let is_namespaced = wants_namespaces && !converts;
        let modes = [
            "OwnNamespace",
            "SingleNamespace",
            "MultiNamespace",
            "AllNamespaces",
        ];
        json!(modes.map(
            |mode| json!({"type": mode, "supported": (mode == "AllNamespaces") != is_namespaced})
        ))
    }

    /// Those that OLM grants in each watched namespace and in the operator's own, and those for the cluster.
    /// Those that the author has `given` follow them.
    fn permissions(&self, given: &Value) -> [Value; 2] {
        let rules = &self.install.rules;
        for namespace in rules.by_namespace.keys() {
            ui::warning(format!(
                "OLM cannot grant a rule in the namespace {namespace} alone, so the bundle grants it in all"
            ));
        }
        let namespaced = Vec::from_iter(rules.namespaced.iter().chain(&rules.leader_election));
        let cluster_wide = rules
            .cluster_scoped
            .iter()
            .chain(&rules.metrics_auth)
            .chain(rules.by_namespace.values().flatten());
        let account = self.objects.name("controller-manager");
        [
            ("permissions", namespaced),
            ("clusterPermissions", cluster_wide.collect()),
        ]
        .map(|(field, rules)| {
            let ours = json!({"rules": rules});
            let all = [&ours]
                .into_iter()
                .chain(list(&given[field]))
                .map(|given_entry| {
                    let mut entry = json!({"serviceAccountName": account});
                    json_patch::merge(&mut entry, given_entry);
                    entry
                });
            all.collect()
        })
    }

    fn deployment(&self, base: &Value) -> Result<Value> {
        let mut deployment = self
            .objects
            .deployment(&[webhooks::CERTIFICATE_FLAG.to_owned()]);
        let mut spec = deployment["spec"].take();
        let manager = &mut spec["template"]["spec"]["containers"][0];
        let watched =
            json!({"fieldRef": {"fieldPath": "metadata.annotations['olm.targetNamespaces']"}});
        manager["env"] = json!([{"name": "WATCH_NAMESPACE", "valueFrom": watched}]);
        manager["image"] = json!(self.release.image);
        base::patch_deployment(base, &mut spec);

        let arguments = list(&spec["template"]["spec"]["containers"][0]["args"]);
        let is_passed = |flag: &str| {
            arguments
                .iter()
                .any(|argument| text(argument).split('=').next() == Some(&format!("--{flag}")))
        };
        if let Some(flag) = self
            .install
            .flags
            .iter()
            .find(|flag| flag.required && !is_passed(&flag.name))
        {
            let cure = format!(
                "in {}, add it to the `args` of spec.install.spec.deployments[0].spec.template.spec.containers[0]",
                self.project.config.bundle_base()
            );
            return Err(Error::new(
                format!("the operator needs --{}", flag.name),
                cure,
            ));
        }
        // OLM names a Service after it.
        let usual = Some(text(&deployment["metadata"]["name"]))
            .filter(|name| name.len() + "-service".len() <= 63);
        let name = usual.unwrap_or(&self.project.config.name);
        Ok(json!({"name": name, "label": deployment["metadata"]["labels"], "spec": spec}))
    }
}
