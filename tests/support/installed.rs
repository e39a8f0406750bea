//! An install whose operator runs here, with the arguments and the service account of its Deployment. The API
//! server reaches it through an ExternalName Service.

use std::process::Command;

use serde_json::{Value, json};

use super::{
    Cluster, Project, Running, Space, items,
    local::{Kubectl, Program, free_port},
    operators::Built,
    yaml_documents,
};

pub struct Installed {
    pub home: Space,
    pub deployment: Value,
    webhook_port: u16,
}

impl Installed {
    pub fn apply(cluster: &Cluster, manifests: &str) -> Self {
        let (mut objects, webhook_port) = (yaml_documents(manifests), free_port().unwrap());
        objects.retain(Value::is_object);
        let deployment = objects
            .iter()
            .find(|it| it["kind"] == "Deployment")
            .unwrap()
            .clone();
        let home = cluster.space(deployment["metadata"]["namespace"].as_str().unwrap());
        home.apply(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home.name}}),
        );
        keep_served(&home, &mut objects);
        for object in &mut objects {
            if object["kind"] == "Service" && object["spec"]["ports"][0]["name"] == "webhook" {
                object["spec"] = json!({"type": "ExternalName", "externalName": "localhost"});
            }
            call_webhooks_on(object, webhook_port);
        }
        // Last, so that its pod has to get past the webhooks.
        objects.sort_by_key(|it| it["kind"] == "Deployment");
        cluster
            .admin
            .apply(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))
            .unwrap();
        Self {
            home,
            deployment,
            webhook_port,
        }
    }

    /// `flags` come after the Deployment's own.
    pub fn run(&self, built: &Built, flags: &str) -> Running {
        let pod = &self.deployment["spec"]["template"]["spec"];
        let mut command = Command::new(&built.executable);
        let container = &pod["containers"][0];
        command.args(
            items(&container["args"])
                .iter()
                .map(|it| it.as_str().unwrap()),
        );
        for variable in items(&container["env"]) {
            let value = variable["value"].as_str().unwrap_or(&self.home.name);
            command.env(variable["name"].as_str().unwrap(), value);
        }
        let account = self.account(pod["serviceAccountName"].as_str().unwrap());
        let flags = format!("--webhook-port={} {flags}", self.webhook_port);
        let operator = Running::launch(command, &account, &flags);
        operator.wait_until_ready();
        operator
    }

    fn account(&self, name: &str) -> Kubectl {
        let admin = self.home.kubectl.kubeconfig();
        let config: Value = std::fs::read_to_string(admin).unwrap().parse().unwrap();
        let token = self.home.run(&format!("create token {name}"));
        let file = admin.with_file_name(format!("{}-{name}.kubeconfig", self.home.name));
        let account =
            Kubectl::create(file, &config["clusters"][0]["cluster"], token.trim()).unwrap();
        (account.run(&[
            "config",
            "set-context",
            "--current",
            "--namespace",
            &self.home.name,
        ]))
        .unwrap();
        account
    }
}

/// Leaves out the admission policies on a server that has none, as Helm and `make deploy` do.
pub fn keep_served(space: &Space, objects: &mut Vec<Value>) {
    let is_policy = |object: &Value| {
        object["kind"]
            .as_str()
            .is_some_and(|kind| kind.starts_with("ValidatingAdmissionPolicy"))
    };
    if objects.iter().any(is_policy) && space.minor_version() < 30 {
        objects.retain(|object| !is_policy(object));
    }
}

/// Sets the port of each webhook that `object` configures.
pub fn call_webhooks_on(object: &mut Value, port: u16) {
    let entries = (0..items(&object["webhooks"]).len()).map(|index| format!("/webhooks/{index}"));
    for pointer in entries.chain(["/spec/conversion/webhook".to_owned()]) {
        if let Some(webhook) = object.pointer_mut(&pointer) {
            webhook["clientConfig"]["service"]["port"] = port.into();
        }
    }
}

/// A chart that has the project's as a dependency, with the fields of `dependency`.
pub fn umbrella(project: &Project, mut dependency: Value) -> Project {
    let folder = Project::empty("umbrella");
    let name = &project.name;
    for (path, text) in super::snapshot(&project.root.join(format!("charts/{name}"))) {
        folder.write(&format!("charts/{name}/{path}"), &text);
    }
    json_patch::merge(&mut dependency, &json!({"name": name, "version": "0.1.0"}));
    let chart = json!({"apiVersion": "v2", "name": "umbrella", "version": "1.0.0", "dependencies": [dependency]});
    folder.write("Chart.yaml", &chart.to_string());
    folder
}

/// What an overlay with these `fields` makes of the project's `config/default`.
pub fn overlaid(project: &Project, mut fields: Value) -> String {
    let folder = Project::empty("overlay");
    for (path, text) in super::snapshot(&project.root.join("config")) {
        folder.write(&format!("config/{path}"), &text);
    }
    fields["resources"] = json!(["config/default"]);
    folder.write("kustomization.yaml", &fields.to_string());
    folder
        .run(Program::Kubectl.path().unwrap(), "kustomize .")
        .ok()
        .stdout
}
