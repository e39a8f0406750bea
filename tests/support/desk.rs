//! The operator with flags, tasks, metrics and webhooks that look things up.

use std::{io::Read, net::TcpStream, sync::LazyLock};

use k8s_openapi::ByteString;
use serde_json::json;

use super::{
    Account, Project, Running, Space,
    behind::SPEED,
    local::{ScratchDir, free_port},
    operators::Built,
    write_certificate, yaml_documents,
};

/// Its webhooks for Pods and Deployments, and its validator of MyApp, are registered as they were scaffolded.
pub static DESK: LazyLock<Built> = LazyLock::new(|| {
    let project = Project::init("desk", "--kind MyApp");
    for webhook in [
        "--kind MyApp --defaulting --programmatic-validation",
        "--group core --kind Pod --defaulting",
        "--group core --kind ConfigMap --programmatic-validation",
        "--group apps --kind Deployment --programmatic-validation",
    ] {
        project.opgen(&format!("create webhook {webhook}")).ok();
    }
    let example = "    let key = ";
    for (module, replicas) in [
        ("my_app", "object.spec.replicas"),
        (
            "deployment",
            "object.spec.as_ref().and_then(|it| it.replicas).unwrap_or(1)",
        ),
    ] {
        let check = format!(
            "if {replicas} > 3 {{ findings.error(\"spec.replicas\", \"at most 3\"); }}\n{example}"
        );
        project.replace(
            &format!("src/webhooks/{module}/validation.rs"),
            example,
            &check,
        );
    }
    let working_dir =
        "object.spec.get_or_insert_default().containers[0].working_dir = Some(\"/set\".into());";
    project.replace(
        "src/webhooks/pod/defaulting.rs",
        example,
        &format!("{working_dir}\n{example}"),
    );
    project.overlay("desk");
    let clap = "clap = { version = \"4\", default-features = false, features = [\"derive\"] }";
    project.replace("Cargo.toml", "schemars = ", &format!("{clap}\nschemars = "));
    project.replace(
        "src/lib.rs",
        "pub mod controllers;",
        "pub mod controllers;\nmod process;",
    );
    project.replace(
        "src/lib.rs",
        "Operator::new(\"desk\")",
        "process::added_to(Operator::new(\"desk\"))",
    );
    Built::new(project)
});

/// One replica, which watches one namespace.
pub struct Desk {
    pub operator: Running,
    pushes_port: u16,
    webhook_port: u16,
    certificate: String,
    _folder: ScratchDir,
}

impl Desk {
    pub fn launch(account: &Account, flags: &str) -> Self {
        let folder = ScratchDir::new().unwrap();
        let certificate = write_certificate(folder.path());
        let (home, [pushes_port, webhook_port]) =
            (&account.space.name, [(); 2].map(|()| free_port().unwrap()));
        let flags = format!(
            "--home={home} --pushes-port={pushes_port} --webhook-port={webhook_port} --webhook-cert-path={} {flags}",
            folder.path().display()
        );
        let variables = [("OPGEN_TIMER_SPEED", SPEED)];
        let variables = &variables[..usize::from(!flags.contains("--leader-elect"))];
        Self {
            operator: account.launch_with(home, &flags, variables),
            certificate,
            _folder: folder,
            pushes_port,
            webhook_port,
        }
    }

    /// Applies the generated configurations, for this replica and only for `space`.
    pub fn register_webhooks(&self, space: &Space) {
        let objects = yaml_documents(&DESK.project.read("config/manager/webhooks.yaml"));
        for mut configuration in objects.into_iter().filter(|it| it["webhooks"].is_array()) {
            configuration["metadata"] = json!({"name": space.name});
            let entries = configuration["webhooks"].as_array_mut().unwrap();
            // These leave out the operator's namespace, which is `space`.
            entries.retain(|entry| !entry["name"].as_str().unwrap().starts_with("labelled."));
            for entry in entries {
                let path = entry["clientConfig"]["service"]["path"].as_str().unwrap();
                let url = format!("https://127.0.0.1:{}{path}", self.webhook_port);
                let bundle = ByteString(self.certificate.clone().into());
                entry["clientConfig"] = json!({"url": url, "caBundle": bundle});
                entry["namespaceSelector"] =
                    json!({"matchLabels": {"kubernetes.io/metadata.name": space.name}});
            }
            space.apply(&configuration);
        }
    }

    /// What its task answers, or nothing if that does not listen.
    pub fn push(&self) -> String {
        let mut answer = String::new();
        if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", self.pushes_port)) {
            stream.read_to_string(&mut answer).unwrap();
        }
        answer
    }
}
