//! The operator under test, in its cluster, and the ways to observe it.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use opgen_testkit::local::{Fixtures, Manifest, Process, Refusal};

use super::{
    audit::{self, Request},
    inventory::{self, Inventory, Object, Objects},
};
use crate::{
    cluster::{self, DevCluster, Readiness},
    diagnostic::{Error, Result},
    project::Build,
};

pub const POLL_EVERY: Duration = Duration::from_millis(100);

pub const QUIET: Duration = Duration::from_millis(1500);
/// Read by debug builds of the runtime.
const CRASH_AFTER: &str = "OPGEN_CRASH_AFTER_WRITES";

pub struct Harness<'a> {
    pub build: &'a Build,
    pub operator: Option<Process>,
    pub dev_cluster: DevCluster,
    pub inventory: Inventory,
    pub samples: Vec<Manifest>,
    fixtures: Fixtures,
    pub timeout: Duration,
    /// The state that the first convergence reached, and how many writes it took.
    pub converged: Objects,
    pub writes_to_converge: usize,
    /// What the checks had to leave out.
    pub untested: Vec<String>,
}

impl<'a> Harness<'a> {
    pub fn start(build: &'a Build, arguments: &[String], timeout: Duration) -> Result<Self> {
        let (samples, fixtures) = (build.samples()?, build.fixtures()?);
        if samples.is_empty() {
            return Err(Error::new(
                "there is no sample to test with",
                "put an object that is not a fixture in config/samples",
            ));
        }
        let mut dev_cluster = DevCluster::new(build, &fixtures, None, arguments)?;
        let operator = Some(dev_cluster.start_operator(build, &[])?);
        dev_cluster.require_fixtures()?;
        let inventory = Inventory::new(dev_cluster.api()?, &build.description)?;
        let (converged, writes_to_converge) = (Objects::new(), 0);
        let mut harness = Self {
            build,
            operator,
            dev_cluster,
            inventory,
            samples,
            fixtures,
            timeout,
            converged,
            writes_to_converge,
            untested: Vec::new(),
        };
        // What the operator makes of the fixtures is no more the samples' doing than they are.
        if harness.fixtures.iter().next().is_some() {
            harness.await_quiet()?;
        }
        harness.inventory.take_baseline()?;
        Ok(harness)
    }

    /// Returns the refusals.
    pub fn apply_samples(&self, patience: Duration) -> Result<Vec<String>> {
        let refused = self.dev_cluster.apply_samples(&self.samples, patience)?;
        Ok(refused.iter().map(Refusal::to_string).collect())
    }

    /// Returns the refusals.
    pub fn delete_samples(&mut self) -> Result<Vec<String>> {
        let holds_fixtures = |sample: &Manifest| {
            let mut fixtures = self.fixtures.iter();
            sample.name() == "default" || fixtures.any(|it| it.namespace() == sample.name())
        };
        // A Namespace would take its fixtures with it, and hide what the operator leaves behind.
        let (kept, deleted): (Vec<_>, Vec<_>) = self.samples.iter().cloned().partition(|it| {
            it.is_namespace() && (holds_fixtures(it) || !self.inventory.has_namespaces())
        });
        for namespace in &kept {
            self.inventory.spare(namespace.object());
        }
        let refused = self.dev_cluster.delete_samples(&deleted, self.timeout)?;
        let refused = refused.iter();
        Ok(Vec::from_iter(refused.map(|it| {
            format!("{} cannot be deleted: {}", it.manifest, it.reason)
        })))
    }

    pub fn is_child(&self, object: &Object) -> bool {
        let metadata = &object.value["metadata"];
        metadata["labels"]["app.kubernetes.io/managed-by"] == *self.build.config.name
            && metadata["ownerReferences"].is_array()
    }

    pub fn has_conditions(&self, object: &Object) -> bool {
        let resource = &object.resource;
        inventory::is_reconciled(&self.build.description, resource)
            && self.kind_has_conditions(&resource.group, &resource.kind)
    }

    /// Whether that kind is the project's, and its status has conditions.
    pub fn kind_has_conditions(&self, group: &str, kind: &str) -> bool {
        self.build.description.crds.iter().any(|it| {
            let status = it.entry().schema().property("status");
            it.group() == group && it.kind() == kind && status.property("conditions").exists()
        })
    }

    pub fn unready(&self) -> Result<Vec<String>> {
        let objects = self.inventory.objects()?;
        let reporting = objects.iter().filter(|(_, it)| self.has_conditions(it));
        let unready = reporting.filter_map(|(title, it)| {
            match cluster::readiness(&it.resource.group, &it.resource.kind, true, &it.value) {
                Readiness::Pending(why) | Readiness::Failed(why) => Some(format!("{title}: {why}")),
                _ => None,
            }
        });
        Ok(unready.collect())
    }

    pub fn restart(&mut self, crash_after: Option<usize>) -> Result<()> {
        self.operator = None;
        let variables = Vec::from_iter(crash_after.map(|it| (CRASH_AFTER, it.to_string())));
        self.operator = Some(self.dev_cluster.start_operator(self.build, &variables)?);
        Ok(())
    }

    pub fn requests(&self) -> Result<Vec<Request>> {
        audit::requests(
            &self.dev_cluster.audit_log().unwrap_or_default(),
            &self.build.account(),
        )
    }

    pub fn writes(&self) -> Result<Vec<Request>> {
        Ok(self
            .requests()?
            .into_iter()
            .filter(Request::is_write)
            .collect())
    }

    pub fn await_quiet(&self) -> Result<()> {
        let still_writing = self.until_none(|harness| {
            let before = harness.writes()?.len();
            sleep(QUIET);
            Ok(harness
                .writes()?
                .iter()
                .skip(before)
                .map(Request::to_string)
                .collect())
        });
        still_writing.map(drop)
    }

    /// Returns what `failures` still finds at the timeout.
    pub fn until_none(
        &self,
        failures: impl Fn(&Self) -> Result<Vec<String>>,
    ) -> Result<Vec<String>> {
        let started = Instant::now();
        loop {
            let found = failures(self)?;
            if found.is_empty() || started.elapsed() > self.timeout {
                return Ok(found);
            }
            sleep(POLL_EVERY);
        }
    }
}
