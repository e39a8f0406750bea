//! A cluster that is set up for a project, where its operator can run under its own role.

use std::{
    fs,
    path::PathBuf,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{
    Action, Admission, Await, ControlPlane, Curable, Fixtures, Install, Kubectl, Manifest, Process,
    Refusal, ScratchDir, free_port,
    install::is_converted,
    kubelet::Kubelet,
    operator::{PROBE_ADDRESS, WEBHOOK_CERT_PATH, WEBHOOK_PORT},
    webhooks::WebhookServer,
};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const LOG_LINES_SHOWN: usize = 10;
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Its methods block, and cannot be called on a thread that runs async code.
pub struct OperatorCluster {
    admin: Kubectl,
    account: String,
    operator: Kubectl,
    /// The fixtures that need not be sent again.
    installed: Vec<Manifest>,
    /// Those of them that went in while no admission webhook was registered.
    unadmitted: Vec<Manifest>,
    refused: Vec<Refusal>,
    /// Those that somebody's own cluster had already, until that has been reported.
    existing: Vec<Manifest>,
    /// Absent on somebody's own cluster, which could not reach webhooks here.
    throwaway: Option<Throwaway>,
    folder: ScratchDir,
}

struct Throwaway {
    kubelet: Option<Kubelet>,
    control_plane: ControlPlane,
    webhooks: WebhookServer,
    has_admission: bool,
}

impl OperatorCluster {
    /// How long a refused object is given, for a webhook's cache or a controller to catch up.
    pub const PATIENCE: Duration = Duration::from_secs(5);

    /// Starts a control plane that has the CRDs. [`Self::install`] adds the rest.
    pub fn throwaway(
        account: &str,
        install: &Install,
        fixtures: &Fixtures,
        admission: Admission,
    ) -> Result<Self> {
        check_distinct(install, fixtures)?;
        let folder = ScratchDir::new()?;
        let webhooks = WebhookServer::new(folder.path())?;
        let control_plane = ControlPlane::start_with(admission, |admin| {
            let crds = install.crds.iter().map(|crd| webhooks.converting_here(crd));
            install_own_crds(admin, &folder, crds.collect())?;
            install_fixture_crds(admin, Action::Apply, &fixtures.crds).map(drop)
        })?;
        let mut cluster = Self::new(account, control_plane.admin().clone(), folder)?;
        cluster.installed.clone_from(&fixtures.crds);
        cluster.throwaway = Some(Throwaway {
            kubelet: None,
            control_plane,
            webhooks,
            has_admission: false,
        });
        Ok(cluster)
    }

    /// The cluster of one of the user's contexts, by default the current one.
    pub fn existing(account: &str, context: Option<&str>) -> Result<Self> {
        let folder = ScratchDir::new()?;
        let admin = Kubectl::of_context(folder.path(), context)?;
        Self::new(account, admin, folder)
    }

    fn new(account: &str, admin: Kubectl, folder: ScratchDir) -> Result<Self> {
        Ok(Self {
            operator: admin.as_account(account)?,
            admin,
            account: account.to_owned(),
            installed: Vec::new(),
            unadmitted: Vec::new(),
            refused: Vec::new(),
            existing: Vec::new(),
            throwaway: None,
            folder,
        })
    }

    /// kubectl as an administrator.
    pub fn admin(&self) -> &Kubectl {
        &self.admin
    }

    /// kubectl under the operator's role.
    pub fn account(&self) -> &Kubectl {
        &self.operator
    }

    /// Only a throwaway one has one.
    pub fn audit_log(&self) -> Option<PathBuf> {
        Some(self.throwaway.as_ref()?.control_plane.audit_log())
    }

    /// Has pods run, claims bound and load balancers given an address. Somebody's own cluster is left to its
    /// real kubelets.
    pub fn simulate_kubelet(&mut self) -> Result<()> {
        if let Some(throwaway) = &mut self.throwaway {
            throwaway.kubelet = Some(Kubelet::start(&self.admin)?);
        }
        Ok(())
    }

    /// Keeps new pods from starting, or lets them start again.
    pub fn hold_pods(&self, are_held: bool) {
        let throwaway = self.throwaway.as_ref();
        if let Some(kubelet) = throwaway.and_then(|throwaway| throwaway.kubelet.as_ref()) {
            kubelet.hold_pods(are_held);
        }
    }

    /// Brings the CRDs, the role, the fixtures and the webhook configurations up to date.
    pub fn install(&mut self, install: &Install, fixtures: &Fixtures) -> Result<()> {
        check_distinct(install, fixtures)?;
        let crds = install.crds.iter().map(|crd| self.crd_to_install(crd));
        install_own_crds(&self.admin, &self.folder, crds.collect::<Result<_>>()?)?;
        self.admin.grant(&self.account, None, &install.rules)?;

        let is_current =
            |old: &Manifest| fixtures.iter().any(|known| known.object() == old.object());
        self.installed.retain(is_current);
        self.unadmitted.retain(is_current);
        let crds = self.not_installed(&fixtures.crds);
        let existing = install_fixture_crds(&self.admin, self.fixture_action(), &crds)?;
        self.existing.extend(existing);
        self.installed.extend(crds);
        self.send_fixtures(self.not_installed(&fixtures.objects), Duration::ZERO)?;

        // The operator may be down for want of the very fixture that waits for its webhook.
        let is_unanswered = |refusal: &Refusal| refusal.reason.contains("failed calling webhook");
        if self.has_admission() && self.refused.iter().any(is_unanswered) {
            self.register(&Install::new(Vec::new(), Vec::new(), Vec::new()))?;
            self.resend_fixtures(Self::PATIENCE)?;
        }
        self.register(install)
    }

    /// Starts `command`, which is the operator with the author's flags and variables.
    pub fn start_operator(&mut self, command: Command, until: Await) -> Result<Process> {
        let (mut operator, port) = self.spawn_operator(command, &self.operator, true)?;
        let started = Instant::now();
        while !until.is_reached(port) {
            if operator.exit_status().is_some() || started.elapsed() > START_TIMEOUT {
                let cause = format!(
                    "the operator did not become ready. Its log ends:\n{}{}",
                    operator.log_tail(LOG_LINES_SHOWN),
                    lines(&self.refused),
                );
                let cure = format!(
                    "mend what that names; a CRD or an object that it needs first belongs in {}",
                    Fixtures::FOLDER,
                );
                bail!(Curable::new(cause, cure));
            }
            // Its start-up may need a fixture that needs its conversion webhook.
            self.resend_fixtures(Duration::ZERO)?;
            sleep(Duration::from_millis(50));
        }
        Ok(operator)
    }

    /// Runs `command` as `account`, and returns it with the port of its probes. Only one process
    /// at a time can serve the webhooks.
    pub fn spawn_operator(
        &self,
        mut command: Command,
        account: &Kubectl,
        serves_webhooks: bool,
    ) -> Result<(Process, u16)> {
        let port = free_port()?;
        command.env("KUBECONFIG", account.kubeconfig());
        command.arg(format!("{PROBE_ADDRESS}=127.0.0.1:{port}"));
        match self.throwaway.as_ref().filter(|_| serves_webhooks) {
            Some(throwaway) => {
                command.arg(format!("{WEBHOOK_PORT}={}", throwaway.webhooks.port));
                command.arg(WEBHOOK_CERT_PATH).arg(self.folder.path())
            }
            None => command.env("ENABLE_WEBHOOKS", "false"),
        };
        let log = self.folder.path().join(format!("operator-{port}.log"));
        Ok((Process::spawn(command, &log)?, port))
    }

    /// Now that the operator runs, sends the fixtures that were refused without it, and shows its
    /// admission webhooks the others. Returns those that are still refused.
    pub fn finish_fixtures(&mut self) -> Result<&[Refusal]> {
        self.resend_fixtures(Self::PATIENCE)?;
        let unadmitted = std::mem::take(&mut self.unadmitted);
        if self.has_admission() {
            let readmitted = Action::Readmit.run(&self.admin, &unadmitted, Self::PATIENCE)?;
            for refusal in readmitted.refused {
                self.installed
                    .retain(|installed| !installed.is_same_object(&refusal.manifest));
                self.refused.push(refusal);
            }
        }
        Ok(&self.refused)
    }

    /// [`Self::finish_fixtures`], for a run that means nothing without them all.
    pub fn require_fixtures(&mut self) -> Result<()> {
        ensure_none(self.finish_fixtures()?)
    }

    /// The fixtures that were left as they were, since the last call.
    pub fn take_existing_fixtures(&mut self) -> Vec<Manifest> {
        std::mem::take(&mut self.existing)
    }

    fn has_admission(&self) -> bool {
        self.throwaway
            .as_ref()
            .is_some_and(|throwaway| throwaway.has_admission)
    }

    fn register(&mut self, install: &Install) -> Result<()> {
        if let Some(throwaway) = &mut self.throwaway
            && (throwaway.has_admission || install.has_admission())
        {
            throwaway
                .webhooks
                .register(&self.admin, &self.account, &install.configurations)?;
            throwaway.has_admission = install.has_admission();
        }
        Ok(())
    }

    fn crd_to_install(&self, crd: &Value) -> Result<Value> {
        if let Some(throwaway) = &self.throwaway {
            return Ok(throwaway.webhooks.converting_here(crd));
        }
        // Only an operator that is deployed there can convert, and then it must go on doing so.
        let mut crd = crd.clone();
        if is_converted(&crd) {
            let name = crd["metadata"]["name"].as_str().unwrap_or_default();
            let deployed = self.admin.client()?.get(&format!("{CRDS}/{name}"))?;
            crd["spec"]["conversion"] = if is_converted(&deployed) {
                deployed["spec"]["conversion"].clone()
            } else {
                json!({"strategy": "None"})
            };
        }
        Ok(crd)
    }

    fn fixture_action(&self) -> Action {
        match self.throwaway {
            Some(_) => Action::Apply,
            None => Action::CreateIfMissing,
        }
    }

    fn not_installed(&self, fixtures: &[Manifest]) -> Vec<Manifest> {
        let is_new = |new: &&Manifest| {
            self.installed
                .iter()
                .all(|known| known.object() != new.object())
        };
        fixtures.iter().filter(is_new).cloned().collect()
    }

    fn resend_fixtures(&mut self, patience: Duration) -> Result<()> {
        let refused = self.refused.iter().map(|refusal| refusal.manifest.clone());
        self.send_fixtures(refused.collect(), patience)
    }

    fn send_fixtures(&mut self, mut fixtures: Vec<Manifest>, patience: Duration) -> Result<()> {
        let applied = self
            .fixture_action()
            .run(&self.admin, &fixtures, patience)?;
        self.refused = applied.refused;
        self.existing.extend(applied.existing);
        fixtures.retain(|sent| {
            !self
                .refused
                .iter()
                .any(|refusal| refusal.manifest.is_same_object(sent))
        });
        if !self.has_admission() {
            self.unadmitted.extend_from_slice(&fixtures);
        }
        self.installed.extend(fixtures);
        Ok(())
    }
}

fn check_distinct(install: &Install, fixtures: &Fixtures) -> Result<()> {
    for fixture in &fixtures.crds {
        ensure!(
            install
                .crds
                .iter()
                .all(|crd| crd["metadata"]["name"] != fixture.name()),
            Curable::new(
                format!("{fixture} is one of the project's own CRDs"),
                "take it out of that file"
            )
        );
    }
    Ok(())
}

fn install_own_crds(admin: &Kubectl, folder: &ScratchDir, crds: Vec<Value>) -> Result<()> {
    if crds.is_empty() {
        return Ok(());
    }
    let file = folder.path().join("crds.json");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": crds});
    fs::write(&file, list.to_string())?;
    admin.install_crds(&file)
}

/// Returns those that were left as they were.
fn install_fixture_crds(admin: &Kubectl, how: Action, crds: &[Manifest]) -> Result<Vec<Manifest>> {
    let applied = how.run(admin, crds, Duration::ZERO)?;
    ensure_none(&applied.refused)?;
    if !crds.is_empty() {
        let names = ["crd"].into_iter().chain(crds.iter().map(Manifest::name));
        admin.await_crds(&Vec::from_iter(names))?;
    }
    Ok(applied.existing)
}

fn ensure_none(refused: &[Refusal]) -> Result<()> {
    ensure!(
        refused.is_empty(),
        Curable::new(
            format!("cannot install every fixture:{}", lines(refused)),
            format!("correct it, or add what it needs to {}", Fixtures::FOLDER)
        )
    );
    Ok(())
}

fn lines(refused: &[Refusal]) -> String {
    refused
        .iter()
        .map(|refusal| format!("\n  {refusal}"))
        .collect()
}
