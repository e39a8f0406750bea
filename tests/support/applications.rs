//! Operators that are made from manifests.

use std::{collections::BTreeMap, path::Path};

use regex::Regex;
use serde_json::{Value, json};

use super::{Outcome, Project, verifying::verify, yaml_documents};

pub struct Application {
    pub project: Project,
    /// What `init` said.
    report: String,
    input: String,
}

impl Application {
    /// Its kind is `App`.
    #[track_caller]
    pub fn init(name: &str, file: &Path, flags: &str) -> Self {
        let project = Project::empty(name);
        let arguments = format!(
            "init --kind App --from-manifests {} {flags}",
            file.display()
        );
        let report = project.opgen(&arguments).ok().stderr;
        project.backdate_runtime();
        let input = std::fs::read_to_string(file).unwrap();
        Self {
            project,
            report,
            input,
        }
    }

    /// All that an author may count on, short of real pods.
    pub fn check(&self) {
        let before = self.project.files();
        self.project.lint();
        self.project.opgen("gen --force").ok();
        for (path, text) in self.project.files() {
            let predicted = before.get(&path).map_or("", String::as_str);
            let is_same =
                text == predicted || path == ".opgen/fingerprint" || path == ".opgen/state.json";
            assert!(
                is_same,
                "`gen` changed {path}:\n{}",
                diffy::create_patch(predicted, &text)
            );
        }
        self.assert_renders_its_input();
        self.project.run("cargo", "test --locked --lib").ok();
        verify(&self.project, "", "").passes();
    }

    pub fn render(&self, arguments: &str) -> Vec<Value> {
        yaml_documents(
            &self
                .project
                .opgen(&format!("render {arguments}"))
                .ok()
                .stdout,
        )
    }

    /// An object may be missing only if the report names it.
    pub fn assert_renders_its_input(&self) {
        let input = yaml_documents(&self.input);
        let namespaces = input.iter().filter(|it| it["spec"]["template"].is_object());
        let home = namespaces
            .filter_map(|it| it["metadata"]["namespace"].as_str())
            .next();
        let renamed = Regex::new(r"\bapp-sample-|-[0-9a-f]{8,12}\b").unwrap();
        let by_name = |objects: Vec<Value>| -> BTreeMap<String, Value> {
            let objects = objects.into_iter().filter(Value::is_object).map(|mut it| {
                it = it
                    .to_string()
                    .replace(
                        &format!(".{}.svc", home.unwrap_or("default")),
                        ".default.svc",
                    )
                    .parse()
                    .unwrap();
                reduce(&mut it, &renamed, home.unwrap_or("default"));
                let release = it["metadata"]["name"]
                    .as_str()
                    .unwrap()
                    .trim_start_matches("demo-");
                (format!("{}/{release}", it["kind"].as_str().unwrap()), it)
            });
            objects.collect()
        };
        let (given, mut rendered) = (by_name(input.clone()), by_name(self.render("")));
        let mut compared = 0;
        for (name, object) in given {
            let whole_name = format!(
                "{}/{}",
                object["kind"].as_str().unwrap(),
                object["metadata"]["name"].as_str().unwrap()
            );
            let Some(child) = rendered.remove(&name) else {
                let is_listed = [&name, &whole_name, &name.replacen('/', "/demo-", 1)]
                    .iter()
                    .any(|it| self.report.contains(&format!("  {it}")));
                assert!(
                    is_listed,
                    "{name} is neither rendered nor listed:\n{}",
                    self.report
                );
                continue;
            };
            let [child, object] = [child, object].map(|it| {
                serde_json::to_string_pretty(&it)
                    .unwrap()
                    .replace("demo-", "")
            });
            assert!(
                child == object,
                "{name} differs:\n{}",
                diffy::create_patch(&object, &child)
            );
            compared += 1;
        }
        assert!(
            compared > 0 && rendered.is_empty(),
            "{:?} are not in the input",
            rendered.keys()
        );
    }
}

/// Takes out what may differ: Helm's marks, the instance's name, label and namespace, and a Secret's values.
fn reduce(value: &mut Value, renamed: &Regex, home: &str) {
    const MARKS: &str = "helm.sh/ checksum/ opgen/config-hash opgen/run-once app.kubernetes.io/managed-by app.kubernetes.io/instance";
    match value {
        Value::String(text) => *text = renamed.replace_all(text, "").into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|it| reduce(it, renamed, home)),
        Value::Object(fields) => {
            if fields.get("kind") == Some(&json!("Secret")) && fields.contains_key("metadata") {
                let keys = ["data", "stringData"]
                    .into_iter()
                    .filter_map(|it| fields.remove(it));
                let keys = Vec::from_iter(keys.flat_map(|it| {
                    Vec::from_iter(it.as_object().into_iter().flatten().map(|it| it.0.clone()))
                }));
                fields.insert("keys".to_owned(), keys.into());
            }
            if let Some(Value::String(version)) = fields.get_mut("apiVersion") {
                *version = version.replace("v1beta1", "v1");
            }
            if fields.contains_key("spec")
                && fields.get("kind") == Some(&json!("PersistentVolumeClaim"))
            {
                fields.remove("apiVersion");
            }
            if let Some(Value::Array(claims)) = fields.get_mut("volumeClaimTemplates") {
                claims
                    .iter_mut()
                    .for_each(|it| it["kind"] = "PersistentVolumeClaim".into());
            }
            for (key, field) in fields.iter_mut() {
                reduce(field, renamed, home);
                if ["limits", "requests"].contains(&key.as_str()) {
                    let amounts = field
                        .as_object_mut()
                        .into_iter()
                        .flat_map(|it| it.values_mut());
                    amounts
                        .filter(|it| it.is_number())
                        .for_each(|it| *it = it.to_string().into());
                }
            }
            fields.retain(|key, it| {
                let may_be_empty = [
                    "annotations",
                    "data",
                    "labels",
                    "matchLabels",
                    "metadata",
                    "resources",
                ]
                .contains(&key.as_str());
                let is_empty = it.is_null() || (may_be_empty && *it == json!({}));
                let is_home = key == "namespace" && (it == home || it == "default");
                !is_empty && !is_home && !MARKS.split(' ').any(|it| key.starts_with(it))
            });
        }
        _ => {}
    }
}

/// `opgen create api` with `input` in the file `in.yaml`.
pub fn create(project: &Project, input: &str, flags: &str) -> Outcome {
    project.write("in.yaml", input);
    project.opgen(&format!(
        "create api --kind App --from-manifests in.yaml {flags}"
    ))
}

/// That many objects: for each of a quarter as many services, a ConfigMap, a Deployment, a Service and an account.
pub fn fleet_of_manifests(objects: usize) -> String {
    let services = (0..objects / 4).flat_map(|index| {
        let (name, next) = (format!("part{index}"), format!("part{}", (index + 1) % (objects / 4)));
        let (labels, object) = (json!({"app": "fleet", "part": name}), |version: &str, kind: &str, key: &str, body: Value| {
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, key: body})
        });
        let container = json!({
            "name": "main", "image": "example.com/part:1", "ports": [{"containerPort": 80}],
            "env": [{"name": "NEXT", "value": format!("http://{next}:80")}],
            "envFrom": [{"configMapRef": {"name": name}}],
            "readinessProbe": {"httpGet": {"path": "/", "port": 80}},
            "resources": {"requests": {"cpu": "10m"}},
        });
        let template = json!({"metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": [container]}});
        [
            object("v1", "ServiceAccount", "automountServiceAccountToken", false.into()),
            object("v1", "ConfigMap", "data", json!({"settings": format!("host = {next}\n").repeat(20)})),
            object("v1", "Service", "spec", json!({"selector": labels, "ports": [{"port": 80}]})),
            object("apps/v1", "Deployment", "spec", json!({"selector": {"matchLabels": labels}, "template": template})),
        ]
    });
    services.map(|it| format!("{it}\n---\n")).collect()
}
