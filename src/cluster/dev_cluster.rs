//! The test kit's cluster, for a project as it was just built.

use std::{path::PathBuf, process::Command, time::Duration};

use opgen_control_plane::{
    Action, Admission, Await, Fixtures, Install, Kubectl, Manifest, OperatorCluster, Process,
    Refusal,
};
use serde_json::Value;

use super::ApiClient;
use crate::{
    crd::CrdView,
    diagnostic::{Error, Result},
    manifests,
    project::{Build, Explained},
};

pub struct DevCluster {
    cluster: OperatorCluster,
    /// Whether opgen started the control plane. If not, it is somebody's own cluster.
    is_throwaway: bool,
    /// The arguments that the author gave for the operator.
    arguments: Vec<String>,
}

pub struct Launch<'a> {
    pub account: &'a Kubectl,
    pub variables: &'a [(&'a str, String)],
    /// A label selector for the objects to reconcile. With `None`, the operator takes all of them.
    pub selector: Option<&'a str>,
    pub serves_webhooks: bool,
}

impl DevCluster {
    /// Sets the project up on a new control plane, or on the cluster of a context that the user named.
    pub fn new(
        build: &Build,
        fixtures: &Fixtures,
        context: Option<&str>,
        arguments: &[String],
    ) -> Result<Self> {
        let mut cluster = match context {
            Some(_) => OperatorCluster::existing(&build.account(), context)
                .explained("cannot use that context")?,
            None => {
                let install = manifests::local_install(&build.config, &build.description)?;
                OperatorCluster::throwaway(&build.account(), &install, fixtures, Admission::Strict)
                    .explained("cannot start a control plane")?
            }
        };
        cluster
            .simulate_kubelet()
            .explained("cannot simulate pods")?;
        let mut dev_cluster = Self {
            cluster,
            is_throwaway: context.is_none(),
            arguments: arguments.to_vec(),
        };
        dev_cluster.install(build, fixtures)?;
        Ok(dev_cluster)
    }

    /// Starts a control plane that has only these CRDs, for an operator that opgen has not built. It admits
    /// what a cluster with default settings does, as that is all that such an operator may be meant for.
    pub fn with_crds(crds: Vec<Value>) -> Result<Self> {
        let install = Install::new(crds, Vec::new(), Vec::new());
        let cluster =
            OperatorCluster::throwaway("opgen", &install, &Fixtures::default(), Admission::Default);
        let mut cluster = cluster.explained("cannot start a control plane")?;
        cluster
            .simulate_kubelet()
            .explained("cannot simulate pods")?;
        Ok(Self {
            cluster,
            is_throwaway: true,
            arguments: Vec::new(),
        })
    }

    /// Keeps new pods from starting, or lets them start again.
    pub fn hold_pods(&self, are_held: bool) {
        self.cluster.hold_pods(are_held);
    }

    /// Brings the CRDs, the role, the fixtures and the webhook configurations up to date.
    pub fn install(&mut self, build: &Build, fixtures: &Fixtures) -> Result<()> {
        if !self.is_throwaway {
            self.protect_conversions(build)?;
        }
        let install = manifests::local_install(&build.config, &build.description)?;
        self.cluster
            .install(&install, fixtures)
            .explained("cannot install the project")
    }

    /// Webhooks are off here, so a deployed operator would convert for types that it does not know.
    fn protect_conversions(&self, build: &Build) -> Result<()> {
        let api = self.api()?;
        let crds = manifests::generated_crds(&build.config, &build.description)?;
        // An imported CRD may keep the conversion of its original.
        for crd in crds
            .iter()
            .filter(|crd| !CrdView::new(&crd.definition).has_conversion_webhook())
        {
            let name = crd.name();
            if CrdView::new(&api.crd(&name)?).has_conversion_webhook() {
                return Err(Error::new(
                    format!(
                        "{name} has a conversion webhook in {}, which this cannot serve",
                        api.place
                    ),
                    "run `opgen dev` without --context, or on a cluster where the operator is not deployed",
                ));
            }
        }
        Ok(())
    }

    /// Starts the operator, and waits until it is ready.
    pub fn start_operator(
        &mut self,
        build: &Build,
        variables: &[(&str, String)],
    ) -> Result<Process> {
        let command = self.command(build, variables, None);
        self.cluster
            .start_operator(command, Await::Ready)
            .diagnosed()
    }

    /// Starts one more operator, and returns it with the port of its probes.
    pub fn launch(&self, build: &Build, launch: Launch) -> Result<(Process, u16)> {
        let command = self.command(build, launch.variables, launch.selector);
        let process = self
            .cluster
            .spawn_operator(command, launch.account, launch.serves_webhooks);
        process.explained("cannot start the operator")
    }

    pub fn set_arguments(&mut self, arguments: &[String]) {
        self.arguments = arguments.to_vec();
    }

    fn command(
        &self,
        build: &Build,
        variables: &[(&str, String)],
        selector: Option<&str>,
    ) -> Command {
        let mut command = Command::new(&build.executable);
        command.current_dir(&build.root).args(&self.arguments);
        command.args(selector.map(|labels| format!("--watch-selector={labels}")));
        command.envs(variables.iter().cloned());
        if self.is_throwaway {
            command.env_remove("ENABLE_WEBHOOKS");
            command.env_remove("WATCH_NAMESPACE");
        }
        command
    }

    /// Call this once the operator runs, as a fixture may need its webhooks. It returns those still refused.
    pub fn finish_fixtures(&mut self) -> Result<Vec<Refusal>> {
        Ok(self.cluster.finish_fixtures().diagnosed()?.to_vec())
    }

    /// Applies the fixtures that were refused earlier, and fails if any still is.
    pub fn require_fixtures(&mut self) -> Result<()> {
        self.cluster.require_fixtures().diagnosed()
    }

    /// Returns the fixtures that somebody's own cluster already had, each only once.
    pub fn take_existing_fixtures(&mut self) -> Vec<Manifest> {
        self.cluster.take_existing_fixtures()
    }

    /// Returns the samples that the server refuses in every order, and still after `patience`.
    pub fn apply_samples(&self, samples: &[Manifest], patience: Duration) -> Result<Vec<Refusal>> {
        let applied = Action::Apply.run(self.admin(), samples, patience);
        Ok(applied.explained("cannot apply the samples")?.refused)
    }

    /// Returns the samples that the server still refuses to delete after `patience`.
    pub fn delete_samples(&self, samples: &[Manifest], patience: Duration) -> Result<Vec<Refusal>> {
        let deleted = Action::Delete.run(self.admin(), samples, patience);
        Ok(deleted.explained("cannot delete the samples")?.refused)
    }

    pub fn admin(&self) -> &Kubectl {
        self.cluster.admin()
    }

    /// Returns a kubectl that acts under the operator's role.
    pub fn account(&self) -> &Kubectl {
        self.cluster.account()
    }

    pub fn api(&self) -> Result<ApiClient> {
        ApiClient::connect(Some(self.admin().kubeconfig()), None)
    }

    pub fn audit_log(&self) -> Option<PathBuf> {
        self.cluster.audit_log()
    }
}
