//! The chart is installed for its CRDs, roles and webhook configurations. The operator runs here,
//! with the arguments and service account of the chart's Deployment.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    installed::call_webhooks_on,
    local::{Kubelet, Program::Helm4, free_port},
    operators::Built,
    *,
};

pub fn render(project: &Project, flags: &str) -> Vec<Value> {
    let template = format!("template {} CHART {flags}", project.name);
    let mut objects = yaml_documents(&project.helm(Helm4, &template).ok().stdout);
    objects.retain(Value::is_object);
    objects
}

pub struct Install {
    pub home: Space,
    pub cluster: Cluster,
    webhook_port: u16,
    _kubelet: Kubelet,
}

impl Install {
    pub fn new() -> Self {
        let cluster = Cluster::start(&[]);
        Self {
            home: cluster.space("default"),
            _kubelet: Kubelet::start(&cluster.admin).unwrap(),
            cluster,
            webhook_port: free_port().unwrap(),
        }
    }

    /// Installs or upgrades the chart, and starts its operator.
    pub fn deploy(&self, built: &Built) -> Running {
        let fixtures = built.project.root.join("config/fixtures");
        self.cluster.admin.install_crds(&fixtures).unwrap();
        let port = self.webhook_port;
        let mut objects = render(&built.project, &format!("--set webhooks.port={port}"));
        let mut pod = Value::Null;
        for object in &mut objects {
            if object["kind"] == "Service" {
                object["spec"] = json!({"type": "ExternalName", "externalName": "localhost"});
            }
            // It is applied all the same, so that the server refuses a change to its selector.
            if object["kind"] == "Deployment" {
                object["spec"]["replicas"] = 0.into();
                pod = object["spec"]["template"]["spec"].clone();
            }
            call_webhooks_on(object, port);
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.cluster.admin.apply(&list).unwrap();

        let arguments = items(&pod["containers"][0]["args"]).iter();
        let arguments = arguments.map(|it| it.as_str().unwrap());
        let arguments: Vec<&str> = arguments.filter(|it| !it.contains("--metrics-")).collect();
        let account = pod["serviceAccountName"].as_str().unwrap();
        let account = self.cluster.admin.as_account(account).unwrap();
        let command = Command::new(&built.executable);
        let operator = Running::launch(command, &account, &arguments.join(" "));
        operator.wait_until_ready();
        operator
    }

    /// The requests of the operator's service account that could change something.
    pub fn writes(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.home.audit_log.as_ref().unwrap()).unwrap();
        let ours = log
            .lines()
            .filter(|it| it.contains("serviceaccount:default:"));
        let requests = ours.filter_map(|line| line.parse::<Value>().ok());
        let is_read = |it: &Value| {
            ["get", "list", "watch"]
                .iter()
                .any(|verb| it["verb"] == *verb)
        };
        requests.filter(|it| !is_read(it)).collect()
    }
}

/// The operator finishes its running reconciles first, so that none is left to write later.
pub fn stop(mut operator: Running) {
    operator.signal("TERM");
    let status = until(|| operator.process.exit_status(), Option::is_some);
    assert!(status.unwrap().success());
}
