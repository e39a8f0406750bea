//! The control plane with a target installed on it, where the target's operator can be started.

use std::{
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use opgen_control_plane::{Await, Kubectl, Manifest, OperatorCluster, Process};
use serde_json::{Value, json};

use super::{
    audit::{AuditLog, Mark},
    home::Home,
    notes::{Note, Notes},
    rbac,
    target::{Origin, Program, Target},
};
use crate::{
    cluster::{self, ApiClient, DevCluster, Launch, Resource},
    diagnostic::{Error, Result, listed},
    model::rule::Rule,
    project::Explained,
};

pub struct TestBed<'a> {
    pub target: &'a Target<'a>,
    pub cluster: DevCluster,
    /// This signs in as the operator.
    pub account: Kubectl,
    pub audit: AuditLog,
    /// The kinds that the operator may have a controller for.
    pub candidates: Vec<Resource>,
    home: Home,
}

/// How to tell that a process of the operator has started.
#[derive(Clone, Copy)]
pub enum StartSign {
    /// Our runtime says so at this port.
    Probe(u16),
    /// The audit log shows, after this place, that it follows a kind that it may reconcile.
    Watch(Mark),
}

impl<'a> TestBed<'a> {
    pub fn start(target: &'a Target<'a>, notes: &mut Notes) -> Result<Self> {
        let (cluster, account) = match &target.origin {
            Origin::Project(build) => {
                let cluster = DevCluster::new(build, &target.fixtures, None, &target.arguments)?;
                let account = cluster.account().clone();
                (cluster, account)
            }
            Origin::Program(program) => {
                let cluster = DevCluster::with_crds(target.crds.clone())?;
                notes.add_all(Note::LeftOut, &program.left_out);
                let account = install(&cluster, target, notes)?;
                (cluster, account)
            }
        };
        let log = cluster.audit_log();
        let log = log.ok_or_else(|| Error::bug("the control plane has no audit log"))?;
        let mut candidates = cluster.api()?.resources()?;
        candidates.retain(|resource| target.may_reconcile(&resource.group, &resource.kind));
        Ok(Self {
            target,
            audit: AuditLog::new(log, target.account().user()),
            cluster,
            account,
            candidates,
            home: Home::new()?,
        })
    }

    /// What the operator is allowed to do.
    pub fn rules(&self, api: &ApiClient) -> Result<Vec<Rule>> {
        match &self.target.origin {
            Origin::Project(build) => Ok(build.description.all_rules()),
            Origin::Program(program) => rbac::rules_held_by(api, &program.account),
        }
    }

    pub fn launch(&self, launch: Launch) -> Result<(Process, StartSign)> {
        match &self.target.origin {
            Origin::Project(build) => {
                let (process, port) = self.cluster.launch(build, launch)?;
                Ok((process, StartSign::Probe(port)))
            }
            Origin::Program(program) => {
                self.release_leases()?;
                let mark = self.audit.mark()?;
                Ok((
                    self.launch_program(program, launch)?,
                    StartSign::Watch(mark),
                ))
            }
        }
    }

    fn launch_program(&self, program: &Program, launch: Launch) -> Result<Process> {
        let kubeconfig = launch.account.kubeconfig();
        self.home.set_kubeconfig(kubeconfig)?;
        let mut command = Command::new(&program.executable);
        command
            .current_dir(&program.folder)
            .args(&self.target.arguments);
        command.envs(launch.variables.iter().cloned());
        command
            .env("KUBECONFIG", kubeconfig)
            .env("HOME", self.home.path());
        // If opgen runs in a pod, these would lead the program to that pod's cluster.
        command
            .env_remove("KUBERNETES_SERVICE_HOST")
            .env_remove("KUBERNETES_SERVICE_PORT");
        let log = kubeconfig.with_file_name("program.log");
        Process::spawn(command, &log).map_err(|error| {
            Error::new(
                format!("{error:#}"),
                "--operator must name a file that can be run",
            )
        })
    }

    pub fn has_started(&self, sign: StartSign) -> Result<bool> {
        Ok(match sign {
            StartSign::Probe(port) => Await::Ready.is_reached(port),
            StartSign::Watch(mark) => !self.followed_since(mark)?.is_empty(),
        })
    }

    /// Returns those of the candidates that the operator has listed or watched.
    pub fn followed_since(&self, mark: Mark) -> Result<Vec<Resource>> {
        let requests = self.audit.requests_since(mark)?;
        let mut followed = self.candidates.clone();
        followed.retain(|resource| requests.iter().any(|request| request.follows(resource)));
        Ok(followed)
    }

    /// Waits until the operator follows each kind that has a sample and that it may reconcile.
    pub fn await_controllers(&self, limit: Duration) -> Result<()> {
        let sampled = |kinds: &[Resource]| {
            let samples = self.target.samples.iter();
            samples
                .filter(|sample| kinds.iter().any(|kind| kind.is_kind_of(sample.object())))
                .count()
        };
        let started = Instant::now();
        while sampled(&self.followed_since(Mark::default())?) < sampled(&self.candidates)
            && started.elapsed() < limit
        {
            sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    /// Deletes the Leases of a killed leader, as its successor would otherwise wait for them to run out.
    fn release_leases(&self) -> Result<()> {
        let mut created = self.audit.requests_since(Mark::default())?;
        created.retain(|request| request.resource == "leases" && request.code == 201);
        if created.is_empty() {
            return Ok(());
        }
        let api = self.cluster.api()?;
        for lease in api.list("/apis/coordination.k8s.io/v1/leases")? {
            let [namespace, name] = [cluster::namespace(&lease), cluster::name(&lease)];
            let is_its = created
                .iter()
                .any(|request| request.namespace == namespace && request.name == name);
            if is_its && lease["spec"]["holderIdentity"].is_string() {
                let path =
                    format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}");
                api.send("DELETE", &path, &Value::Null)?;
            }
        }
        Ok(())
    }
}

/// Installs a program's manifests, and returns its account.
fn install(cluster: &DevCluster, target: &Target, notes: &mut Notes) -> Result<Kubectl> {
    let served = cluster.api()?.resources()?;
    require_kinds_of(&target.samples, &served)?;
    let account = target.account();
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": account.namespace}});
    let mut objects = vec![Manifest::new(
        "the namespace of the service account",
        namespace,
    )];
    for fixture in target.fixtures.iter().filter(|fixture| !fixture.is_crd()) {
        if served
            .iter()
            .any(|resource| resource.is_kind_of(fixture.object()))
        {
            objects.push(fixture.clone());
        } else {
            notes.add(
                Note::LeftOut,
                format!("{fixture}: the manifests have no CRD for its kind"),
            );
        }
    }
    let refused = cluster.apply_samples(&objects, OperatorCluster::PATIENCE)?;
    if !refused.is_empty() {
        return Err(Error::new(
            format!("cannot install the manifests:{}", listed(refused)),
            "correct that, or leave it out",
        ));
    }
    let signed_in = cluster
        .admin()
        .as_account_in(&account.namespace, &account.name);
    signed_in.explained(&format!("cannot sign in as {account}"))
}

/// Without this, a program that has no kind to watch would be blamed for watching none.
fn require_kinds_of(samples: &[Manifest], served: &[Resource]) -> Result<()> {
    let is_unknown = |sample: &&Manifest| {
        !served
            .iter()
            .any(|resource| resource.is_kind_of(sample.object()))
    };
    let unknown = Vec::from_iter(samples.iter().filter(is_unknown));
    if unknown.is_empty() {
        return Ok(());
    }
    Err(Error::new(
        format!(
            "the manifests have no CRD for these samples:{}",
            listed(unknown)
        ),
        "correct the kind and the apiVersion, or add the CRD to --manifests",
    ))
}
