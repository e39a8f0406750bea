//! A cluster that is set up for a project, where its operator can run under its own role.

use std::{
    collections::BTreeSet,
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::Command,
    sync::mpsc::Sender,
    thread::sleep,
    time::{Duration, Instant},
};

use opgen_testkit::local::{ControlPlane, Kubectl, Process, ScratchDir, free_port};
use serde_json::{Value, json};

use super::{ApiClient, kubelet, namespace};
use crate::{
    crd::CrdView,
    diagnostic::{Context, Error, Result},
    manifests::{self, LocalInstall},
    project::Build,
};

const START_TIMEOUT: Duration = Duration::from_secs(30);

pub struct DevCluster {
    pub admin: Kubectl,
    account: Kubectl,
    /// Absent on somebody's own cluster, which could not reach webhooks here.
    local: Option<Local>,
    folder: ScratchDir,
}

struct Local {
    _kubelet: Sender<()>,
    control_plane: ControlPlane,
    webhook_port: u16,
    certificate: String,
}

/// The test kit's errors, with their causes.
trait Explained<T> {
    fn explained(self, what: &str) -> Result<T>;
}

impl<T> Explained<T> for anyhow::Result<T> {
    fn explained(self, what: &str) -> Result<T> {
        self.map_err(|error| format!("{error:#}")).context(what)
    }
}

impl DevCluster {
    /// On a control plane of its own, or on the cluster of a context that the user named.
    pub fn new(build: &Build, context: Option<&str>) -> Result<Self> {
        let folder = ScratchDir::new().explained("cannot make a temporary folder")?;
        let (admin, local) = match context {
            Some(context) => (
                Kubectl::of_context(folder.path(), Some(context))
                    .explained("cannot use that context")?,
                None,
            ),
            None => {
                let local = Local::start(build, folder.path())?;
                (local.control_plane.admin().clone(), Some(local))
            }
        };
        let account = admin
            .as_account(&build.account())
            .explained("cannot make a service account")?;
        let dev_cluster = Self {
            admin,
            account,
            local,
            folder,
        };
        dev_cluster.install(build)?;
        Ok(dev_cluster)
    }

    /// Brings the CRDs, the role and the webhook configurations up to date.
    pub fn install(&self, build: &Build) -> Result<()> {
        let webhooks = self
            .local
            .as_ref()
            .map(|it| (it.webhook_port, it.certificate.as_str()));
        let install = manifests::local_install(&build.config, &build.description, webhooks)?;
        if self.local.is_none() {
            self.protect_conversions(&install.crds)?;
        }
        let what = "cannot install the project";
        self.admin
            .install_crds(&write_crds(self.folder.path(), &install)?)
            .explained(what)?;
        self.admin
            .grant(&build.account(), None, &install.rules)
            .explained(what)?;
        install
            .configurations
            .iter()
            .try_for_each(|it| self.admin.apply(it))
            .explained(what)
    }

    /// Without its conversion, the server would drop the fields in which a kind's versions differ.
    fn protect_conversions(&self, crds: &[Value]) -> Result<()> {
        let api = self.api()?;
        for crd in crds
            .iter()
            .map(CrdView::new)
            .filter(|it| !it.has_conversion_webhook())
        {
            let name = crd.name();
            if CrdView::new(&api.crd(&name)?).has_conversion_webhook() {
                return Err(Error::new(
                    format!(
                        "{name} has a conversion webhook in {}, which this would remove",
                        api.place
                    ),
                    "run `opgen dev` without --context, or on a cluster where the operator is not deployed",
                ));
            }
        }
        Ok(())
    }

    /// Starts the operator, and waits until it is ready.
    pub fn start_operator(&self, build: &Build, variables: &[(&str, String)]) -> Result<Process> {
        let what = "cannot start the operator";
        let port = free_port().explained(what)?;
        let mut command = Command::new(&build.executable);
        command
            .current_dir(&build.root)
            .env("KUBECONFIG", self.account.kubeconfig());
        command.envs(variables.iter().cloned());
        command.arg(format!("--health-probe-bind-address=127.0.0.1:{port}"));
        match &self.local {
            Some(local) => {
                command.arg(format!("--webhook-port={}", local.webhook_port));
                command.arg("--webhook-cert-path").arg(self.folder.path());
                command
                    .env_remove("ENABLE_WEBHOOKS")
                    .env_remove("WATCH_NAMESPACE")
            }
            None => command.env("ENABLE_WEBHOOKS", "false"),
        };
        let log = self.folder.path().join(format!("operator-{port}.log"));
        let mut operator = Process::spawn(command, &log).explained(what)?;
        let started = Instant::now();
        while !is_ready(port) {
            if operator.exit_status().is_some() || started.elapsed() > START_TIMEOUT {
                let cause = format!(
                    "the operator did not become ready. Its log ends:\n{}",
                    operator.log_tail(10)
                );
                return Err(Error::new(cause, "mend what that names"));
            }
            sleep(Duration::from_millis(50));
        }
        Ok(operator)
    }

    pub fn apply_samples(&self, samples: &[Value]) -> Result<()> {
        let (api, mut items) = (self.api()?, Vec::new());
        for name in samples.iter().map(namespace).collect::<BTreeSet<_>>() {
            // Applied over an existing one, this would take its labels away.
            if !name.is_empty() && api.get(&format!("/api/v1/namespaces/{name}"))?.is_null() {
                items.push(
                    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
                );
            }
        }
        items.extend_from_slice(samples);
        if items.is_empty() {
            return Ok(());
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        self.admin
            .apply(&list)
            .explained("cannot apply the samples")
    }

    pub fn api(&self) -> Result<ApiClient> {
        ApiClient::connect(Some(self.admin.kubeconfig()), None)
    }

    pub fn audit_log(&self) -> Option<PathBuf> {
        self.local.as_ref().map(|it| it.control_plane.audit_log())
    }
}

impl Local {
    fn start(build: &Build, folder: &Path) -> Result<Self> {
        let what = "cannot start a control plane";
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).or_bug()?;
        let (certificate, webhook_port) = (made.cert.pem(), free_port().explained(what)?);
        fs::write(folder.join("tls.crt"), &certificate).context(what)?;
        fs::write(folder.join("tls.key"), made.signing_key.serialize_pem()).context(what)?;
        let webhooks = Some((webhook_port, certificate.as_str()));
        let install = manifests::local_install(&build.config, &build.description, webhooks)?;
        let control_plane = ControlPlane::start(&write_crds(folder, &install)?).explained(what)?;
        let api = ApiClient::connect(Some(control_plane.admin().kubeconfig()), None)?;
        Ok(Self {
            _kubelet: kubelet::simulate(api),
            control_plane,
            webhook_port,
            certificate,
        })
    }
}

/// A path that does not exist if there are none.
fn write_crds(folder: &Path, install: &LocalInstall) -> Result<PathBuf> {
    if install.crds.is_empty() {
        return Ok(folder.join("no-crds"));
    }
    let (path, list) = (
        folder.join("crds.json"),
        json!({"apiVersion": "v1", "kind": "List", "items": install.crds}),
    );
    fs::write(&path, list.to_string()).context("cannot write a temporary file")?;
    Ok(path)
}

fn is_ready(port: u16) -> bool {
    let ask = || {
        let mut stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
        let mut status_line = [0; 12];
        stream
            .read_exact(&mut status_line)
            .map(|()| status_line.ends_with(b"200"))
    };
    ask().unwrap_or(false)
}
