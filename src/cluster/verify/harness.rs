//! The operator under test, in its cluster, and the ways to observe it.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use opgen_testkit::local::Process;
use serde_json::Value;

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
    pub samples: Vec<Value>,
    pub timeout: Duration,
    /// The state that the first convergence reached, and how many writes it took.
    pub converged: Objects,
    pub writes_to_converge: usize,
    /// What the checks had to leave out.
    pub untested: Vec<String>,
}

impl<'a> Harness<'a> {
    pub fn start(build: &'a Build, timeout: Duration) -> Result<Self> {
        let samples = build.samples()?;
        if samples.is_empty() {
            return Err(Error::new(
                "there is no sample to test with",
                "put an object in config/samples",
            ));
        }
        let dev_cluster = DevCluster::new(build, None)?;
        let operator = Some(dev_cluster.start_operator(build, &[])?);
        let inventory = Inventory::new(dev_cluster.api()?, &build.description)?;
        let (converged, writes_to_converge) = (Objects::new(), 0);
        Ok(Self {
            build,
            operator,
            dev_cluster,
            inventory,
            samples,
            timeout,
            converged,
            writes_to_converge,
            untested: Vec::new(),
        })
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
