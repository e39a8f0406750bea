use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use rcgen::KeyPair;
use serde_json::json;

use super::{Kubectl, LoopbackIdentity, Process, Program, ScratchDir, unique_name};

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// etcd, kube-apiserver and kube-controller-manager, until this is dropped.
///
/// RBAC is on, and service accounts are audited.
pub struct ControlPlane {
    admission: Admission,
    admin: Kubectl,
    ports: Ports,
    controller_manager: Option<Process>,
    api_server: Option<Process>,
    etcd: Process,
    folder: ScratchDir,
}

/// Which admission plugins the API server runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Admission {
    /// Those that Kubernetes turns on by default.
    Default,
    /// Also OwnerReferencesPermissionEnforcement, as on OpenShift.
    Strict,
}

struct Ports {
    etcd: u16,
    api: u16,
}

impl ControlPlane {
    /// Starts it with the CRDs in `crds`.
    pub fn start(crds: &Path) -> Result<Self> {
        Self::start_with(Admission::Strict, |admin| admin.install_crds(crds))
    }

    /// CRDs go in before the controller manager starts, as its garbage collector looks for new kinds
    /// only every 30 s.
    pub(super) fn start_with(
        admission: Admission,
        install_crds: impl FnOnce(&Kubectl) -> Result<()>,
    ) -> Result<Self> {
        let folder = ScratchDir::new()?;
        let ports = Ports {
            etcd: free_port()?,
            api: free_port()?,
        };
        let admin = write_credentials(folder.path(), ports.api)?;
        let client_url = loopback(ports.etcd);
        let peer_url = loopback(free_port()?);
        let etcd = [
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            &format!("--listen-client-urls={client_url}"),
            &format!("--advertise-client-urls={client_url}"),
            &format!("--listen-peer-urls={peer_url}"),
        ];
        let mut this = Self {
            etcd: spawn(Program::Etcd, folder.path(), &etcd)?,
            api_server: None,
            controller_manager: None,
            admission,
            admin,
            ports,
            folder,
        };
        this.restart_api_server()?;
        install_crds(&this.admin)?;
        this.start_controller_manager()?;
        Ok(this)
    }

    /// kubectl as an administrator.
    pub fn admin(&self) -> &Kubectl {
        &self.admin
    }

    /// A file with one line of JSON for each request by a service account.
    pub fn audit_log(&self) -> PathBuf {
        self.folder.path().join("audit.log")
    }

    /// Kills the API server if it runs, starts it, and waits until it is ready.
    pub fn restart_api_server(&mut self) -> Result<()> {
        self.api_server = None;
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
        });
        fs::write(self.folder.path().join("audit.json"), policy.to_string())?;
        let mut version = Command::new(Program::ApiServer.path()?);
        let version = super::output_of(version.arg("--version"), "")?;
        let arguments: &[&str] = &[
            &format!("--etcd-servers={}", loopback(self.ports.etcd)),
            &format!("--secure-port={}", self.ports.api),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            match self.admission {
                Admission::Default => "--enable-admission-plugins=",
                Admission::Strict => {
                    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"
                }
            },
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=1000",
            // That feature waits for progress reports which etcd 3.4.16 does not send.
            if version.contains("v1.34.") {
                "--feature-gates=SizeBasedListCostEstimate=false"
            } else {
                "--feature-gates="
            },
        ];
        let mut server = spawn(Program::ApiServer, self.folder.path(), arguments)?;
        let ready = self.wait_for(&mut server, &["get", "--raw", "/readyz"]);
        self.api_server = Some(server);
        ready.context("kube-apiserver did not start")
    }

    /// From now on nothing collects garbage or acts on a Deployment.
    pub fn stop_controller_manager(&mut self) {
        self.controller_manager = None;
    }

    fn start_controller_manager(&mut self) -> Result<()> {
        let arguments = [
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--root-ca-file=ca.crt",
            "--service-account-private-key-file=accounts.key",
            "--flex-volume-plugin-dir=plugins",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ];
        let mut manager = spawn(Program::ControllerManager, self.folder.path(), &arguments)?;
        let ready = self.wait_for(&mut manager, &["get", "serviceaccount", "default"]);
        self.controller_manager = Some(manager);
        ready.context("kube-controller-manager did not start")
    }

    fn wait_for(&mut self, process: &mut Process, probe: &[&str]) -> Result<()> {
        let started = Instant::now();
        while let Err(error) = self.admin.run(probe) {
            if self.etcd.exit_status().is_some() {
                bail!("etcd ended:\n{}", self.etcd.log_tail(10));
            }
            if process.exit_status().is_some() || started.elapsed() > START_TIMEOUT {
                bail!("{error}\nIts log ends:\n{}", process.log_tail(10));
            }
            sleep(Duration::from_millis(200));
        }
        Ok(())
    }
}

fn spawn(program: Program, folder: &Path, arguments: &[&str]) -> Result<Process> {
    let mut command = Command::new(std::path::absolute(program.path()?)?);
    command.current_dir(folder).args(arguments);
    // etcd 3.4.16 reports its progress only unasked. Without such reports the API server ends each watch that names
    // no version. This is a variable and not a flag, as the etcd that needs none would refuse the flag.
    command.env("ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL", "1s");
    Process::spawn(command, &folder.join(format!("{program:?}.log")))
}

fn write_credentials(folder: &Path, port: u16) -> Result<Kubectl> {
    let server = LoopbackIdentity::new()?;
    let accounts = KeyPair::generate()?;
    let token = unique_name("admin")?;
    for (name, content) in [
        ("ca.crt", server.authority),
        ("server.crt", server.certificate),
        ("server.key", server.key),
        ("accounts.key", accounts.serialize_pem()),
        ("accounts.pub", accounts.public_key_pem()),
        ("tokens.csv", format!("{token},admin,admin,system:masters")),
    ] {
        fs::write(folder.join(name), content)?;
    }
    let cluster = json!({
        "server": format!("https://127.0.0.1:{port}"),
        "certificate-authority": folder.join("ca.crt"),
    });
    Kubectl::create(folder.join("kubeconfig"), &cluster, &token)
}

fn loopback(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

/// A free port below the range that the kernel hands to outgoing connections, so that it is still
/// free when a server gets round to binding it. No two calls give the same one.
pub fn free_port() -> Result<u16> {
    const FIRST: u32 = 12_000;
    const COUNT: u32 = 18_000;
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let start = std::process::id().wrapping_mul(7919) % COUNT;
    (0..COUNT)
        .map(|_| (FIRST + (start + TAKEN.fetch_add(1, Ordering::Relaxed)) % COUNT) as u16)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .context("found no free port")
}
