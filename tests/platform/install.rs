//! The chart is installed for its roles and its webhook configuration. The operator runs here, under
//! the chart's service account, and the API server reaches it through an ExternalName Service.

use std::{process::Command, sync::LazyLock};

use serde_json::{Value, json};

use crate::support::{
    local::{Program::Helm4, free_port},
    platform::{PLATFORM, object},
    *,
};

const ACCOUNT: &str = "platform-operator-controller-manager";

/// For the tests that neither end the operator nor measure it.
pub static SHARED: LazyLock<Install> = LazyLock::new(|| Install::start(""));

pub struct Install {
    pub operator: Running,
    pub cluster: Cluster,
    flags: String,
}

impl Install {
    /// `values` are flags for Helm.
    pub fn start(values: &str) -> Self {
        let (project, port) = (&PLATFORM.project, free_port().unwrap());
        let cluster = Cluster::start(&[project]);
        let template = format!("template platform-operator CHART {values}");
        let mut objects = yaml_documents(&project.helm(Helm4, &template).ok().stdout);
        let deployment = objects.iter().find(|it| it["kind"] == "Deployment");
        let flags = format!("--webhook-port={port} {}", flags_of(deployment.unwrap()));
        objects.retain(|it| it["kind"] != "Deployment");
        for object in &mut objects {
            if object["kind"] == "Service" {
                object["spec"] = json!({"type": "ExternalName", "externalName": "localhost"});
            }
            if let Some(service) = object.pointer_mut("/webhooks/0/clientConfig/service") {
                service["port"] = port.into();
            }
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        cluster.space("default").apply(&list);
        Self {
            operator: run(&cluster, &flags),
            cluster,
            flags,
        }
    }

    pub fn kill(&mut self) {
        self.operator.signal("KILL");
        until(|| self.operator.process.exit_status(), Option::is_some);
    }

    pub fn restart(&mut self) {
        self.operator = run(&self.cluster, &self.flags);
    }

    /// The operator's requests, from the audit log.
    pub fn requests(&self) -> Vec<Value> {
        let log = self.cluster.control_plane.as_ref().unwrap().audit_log();
        let log = std::fs::read_to_string(log).unwrap();
        let ours = log.lines().filter(|it| it.contains(ACCOUNT));
        ours.filter_map(|it| serde_json::from_str(it).ok())
            .collect()
    }
}

/// Those of the Deployment that do not depend on running in a pod.
fn flags_of(deployment: &Value) -> String {
    let kept = [
        "--pool-size",
        "--webhook-configuration",
        "--webhook-service",
    ];
    let arguments = items(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]);
    let arguments = arguments.iter().map(|it| it.as_str().unwrap());
    Vec::from_iter(arguments.filter(|it| kept.iter().any(|flag| it.starts_with(flag)))).join(" ")
}

fn run(cluster: &Cluster, flags: &str) -> Running {
    let account = cluster.admin.as_account(ACCOUNT).unwrap();
    let operator = Running::launch(Command::new(&PLATFORM.executable), &account, flags);
    operator.wait_until_ready();
    let probe = object("Database", "a", json!({"serverRef": "none", "name": "a"})).to_string();
    let home = cluster.space("default");
    let refusal = || home.attempt("create --dry-run=server -f -", &probe).err();
    until(refusal, |it| it.iter().any(|it| it.contains("there is no")));
    operator
}
