use std::{
    io::BufReader,
    path::PathBuf,
    process::{Command, Stdio},
};

use serde_json::{Deserializer, Value, json};

use super::{
    Project,
    local::{ControlPlane, Kubectl, Program, ScratchDir, unique_name},
    snapshot, until,
};

pub struct Cluster {
    pub admin: Kubectl,
    pub control_plane: Option<ControlPlane>,
    pub scratch: ScratchDir,
}

impl Cluster {
    /// A control plane with the CRDs of `projects`.
    pub fn start(projects: &[&Project]) -> Self {
        super::tier::assert_may_start_a_cluster();
        let scratch = ScratchDir::new().unwrap();
        let crds = scratch.path().join("crds");
        for project in projects {
            std::fs::create_dir_all(&crds).unwrap();
            for (name, text) in snapshot(&project.root.join("config/crd/bases")) {
                std::fs::write(crds.join(name), text).unwrap();
            }
        }
        let control_plane = ControlPlane::start(&crds).unwrap();
        Self {
            admin: control_plane.admin().clone(),
            control_plane: Some(control_plane),
            scratch,
        }
    }

    /// The one that `scripts/pods/with-cluster` started, and never somebody's own.
    pub fn with_pods() -> Self {
        let state = std::env::var("STATE").expect("run this through `make test-e2e`");
        assert!(std::env::var("KUBECONFIG").unwrap().starts_with(&state));
        let scratch = ScratchDir::new().unwrap();
        // A file in place of kubectl's cache: here one CRD comes and goes in different versions.
        std::fs::write(scratch.path().join("cache"), "").unwrap();
        Self {
            admin: Kubectl::of_context(scratch.path(), None).unwrap(),
            control_plane: None,
            scratch,
        }
    }

    pub fn new_space(&self) -> Space {
        let space = self.space(&unique_name("t").unwrap());
        space.run(&format!("create namespace {}", space.name));
        space
    }

    pub fn space(&self, name: &str) -> Space {
        Space {
            name: name.to_owned(),
            kubectl: self.admin.clone(),
            audit_log: self.control_plane.as_ref().map(ControlPlane::audit_log),
        }
    }
}

/// A namespace, as an administrator sees it. Objects are named `kind/name`.
#[derive(Clone)]
pub struct Space {
    pub name: String,
    pub kubectl: Kubectl,
    pub audit_log: Option<PathBuf>,
}

impl Space {
    /// `arguments` are split at spaces.
    pub fn attempt(&self, arguments: &str, input: &str) -> Result<String, String> {
        let mut all = vec!["--namespace", &self.name];
        all.extend(arguments.split_whitespace());
        self.kubectl.pipe(&all, input).map_err(|it| it.to_string())
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        self.pipe(arguments, "")
    }

    #[track_caller]
    pub fn pipe(&self, arguments: &str, input: &str) -> String {
        match self.attempt(arguments, input) {
            Ok(output) => output,
            Err(error) => panic!("{error}"),
        }
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) {
        self.pipe(
            "apply --server-side --force-conflicts -f -",
            &object.to_string(),
        );
    }

    #[track_caller]
    pub fn create_all(&self, objects: impl IntoIterator<Item = Value>) {
        let items: Vec<Value> = objects.into_iter().collect();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        self.pipe("create --validate=false -f -", &list.to_string());
    }

    /// A merge patch, or for an array a JSON patch. `object` may be followed by flags.
    #[track_caller]
    pub fn patch(&self, object: &str, patch: Value) {
        let kind = if patch.is_array() { "json" } else { "merge" };
        let arguments = format!("patch {object} --type={kind} --patch-file=/dev/stdin");
        self.pipe(&arguments, &patch.to_string());
    }

    #[track_caller]
    pub fn set_status(&self, object: &str, status: Value) {
        self.patch(
            &format!("{object} --subresource=status"),
            json!({"status": status}),
        );
    }

    /// Null if there is none.
    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        let text = self.run(&format!("get {object} --ignore-not-found -o json"));
        serde_json::from_str(&text).unwrap_or_default()
    }

    #[track_caller]
    pub fn list(&self, kinds: &str) -> Vec<Value> {
        items(&self.get(kinds)["items"]).to_vec()
    }

    #[track_caller]
    pub fn names(&self, kinds: &str) -> Vec<String> {
        let names = self.run(&format!("get {kinds} -o name"));
        let names = names.lines().map(|it| it.rsplit('/').next().unwrap());
        names
            .filter(|it| *it != "kube-root-ca.crt")
            .map(str::to_owned)
            .collect()
    }

    #[track_caller]
    pub fn wait(&self, object: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let look = || {
            self.watch(object, &holds)
                .unwrap_or_else(|| self.get(object))
        };
        until(look, |it| !it.is_null() && holds(it))
    }

    /// The first version of `object` that satisfies `holds`, unless the watch ends before that.
    /// Polling would start kubectl ten times a second, on the cores that the operator needs.
    fn watch(&self, object: &str, holds: impl Fn(&Value) -> bool) -> Option<Value> {
        let (kind, name) = object.split_once('/')?;
        assert!(!name.contains(' '), "a watch takes no flags: {object}");
        let kubeconfig = self.kubectl.kubeconfig();
        let mut kubectl = Command::new(Program::Kubectl.path().unwrap())
            .env("KUBECONFIG", kubeconfig)
            .env("KUBECACHEDIR", kubeconfig.with_file_name("cache"))
            .args(["get", kind, "--namespace", &self.name, "--output=json"])
            .arg(format!("--field-selector=metadata.name={name}"))
            .args(["--watch", "--output-watch-events", "--request-timeout=10s"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let output = BufReader::new(kubectl.stdout.take().unwrap());
        let found = (Deserializer::from_reader(output).into_iter::<Value>())
            .map_while(Result::ok)
            .filter(|event| event["type"] == "ADDED" || event["type"] == "MODIFIED")
            .map(|mut event| event["object"].take())
            .find(holds);
        kubectl.kill().unwrap();
        kubectl.wait().unwrap();
        found
    }

    #[track_caller]
    pub fn wait_for(&self, object: &str) -> Value {
        self.wait(object, |_| true)
    }

    #[track_caller]
    pub fn wait_gone(&self, object: &str) {
        until(|| self.get(object), Value::is_null);
    }

    /// Waits until `Ready` is up to date, with this reason and `text` in its message.
    #[track_caller]
    pub fn wait_reason(&self, object: &str, reason: &str, text: &str) -> Value {
        self.wait(object, |it| {
            let ready = condition(it, "Ready");
            ready["observedGeneration"] == it["metadata"]["generation"]
                && ready["reason"] == reason
                && ready["message"].as_str().unwrap().contains(text)
        })
    }

    #[track_caller]
    pub fn wait_ready(&self, object: &str) -> Value {
        let object = self.wait_reason(object, "Reconciled", "");
        assert_eq!(condition(&object, "Ready")["status"], "True");
        object
    }

    /// Soon makes the server refuse an `operation` on `resource` here when the CEL `when` holds.
    pub fn refuse(&self, resource: &str, operation: &str, when: &str, message: &str) {
        let apply = |kind: &str, spec: Value| {
            let version = "admissionregistration.k8s.io/v1";
            self.apply(&json!({"apiVersion": version, "kind": kind, "metadata": {"name": self.name}, "spec": spec}));
        };
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": [operation], "resources": [resource]});
        let here = json!({"matchLabels": {"kubernetes.io/metadata.name": self.name}});
        apply(
            "ValidatingAdmissionPolicy",
            json!({
                "matchConstraints": {"namespaceSelector": here, "resourceRules": [rule]},
                "validations": [{"expression": format!("!({when})"), "message": message}],
            }),
        );
        apply(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": self.name, "validationActions": ["Deny"]}),
        );
    }

    /// That of the server: 34 for Kubernetes 1.34.
    pub fn minor_version(&self) -> u32 {
        let version: Value = self.run("get --raw /version").parse().unwrap();
        let minor = version["gitVersion"].as_str().unwrap().split('.').nth(1);
        minor.unwrap().parse().unwrap()
    }

    /// Each as `Type Reason: note`.
    pub fn events(&self, name: &str) -> Vec<String> {
        let events = self.list(&format!(
            "events --field-selector involvedObject.name={name}"
        ));
        let line = |it: &Value| {
            let [kind, reason, note] =
                ["type", "reason", "message"].map(|field| it[field].as_str().unwrap_or_default());
            format!("{kind} {reason}: {note}")
        };
        events.iter().map(line).collect()
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Null if there is none.
pub fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = items(&object["status"]["conditions"]).iter();
    conditions
        .find(|it| it["type"] == type_)
        .unwrap_or(&Value::Null)
}
