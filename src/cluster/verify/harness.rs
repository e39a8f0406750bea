//! The operator under test, in its cluster, and the ways to observe it.

use std::{
    cell::{Ref, RefCell},
    collections::BTreeSet,
    thread::sleep,
    time::{Duration, Instant},
};

use opgen_common::debug_switches::{CRASH_AFTER_WRITES, EXPLORING};
use opgen_control_plane::{Fixtures, Manifest, Process, Refusal};
use serde_json::Value;

use super::{
    audit::{self, AuditedRequest},
    inventory::{self, Inventory, Object, Objects},
    references,
    transcript::Transcript,
};
use crate::{
    cluster::{self, DevCluster, Resource},
    diagnostic::{Error, Result},
    project::Build,
};

pub const POLL_EVERY: Duration = Duration::from_millis(100);

pub const QUIET: Duration = Duration::from_millis(1500);

pub struct Harness<'a> {
    pub build: &'a Build,
    pub operator: Option<Process>,
    pub dev_cluster: DevCluster,
    pub inventory: Inventory,
    pub samples: Vec<Manifest>,
    pub fixtures: Fixtures,
    transcript: RefCell<Transcript>,
    /// Whether the samples are in the cluster.
    pub has_samples: bool,
    /// False once a cleanup has waited for a sample that was to go after it.
    deletes_in_order: bool,
    /// The titles of the objects that need not become ready, as `converges` is waived.
    tolerated: BTreeSet<String>,
    /// A `--watch-selector`, while other operators run beside this one.
    pub selector: Option<String>,
    pub timeout: Duration,
    /// The state that the first convergence reached, and how many writes it took.
    pub converged: Objects,
    pub writes_to_converge: usize,
    /// What the checks had to leave out.
    pub untested: Vec<String>,
}

impl<'a> Harness<'a> {
    pub fn start(build: &'a Build, arguments: &[String], timeout: Duration) -> Result<Self> {
        let samples = build.samples()?;
        let fixtures = build.fixtures()?;
        if samples.is_empty() {
            return Err(Error::new(
                "there is no sample to test with",
                "put an object that is not a fixture in config/samples",
            ));
        }
        let mut dev_cluster = DevCluster::new(build, &fixtures, None, arguments)?;
        let transcript = Transcript::new()?;
        let operator = Some(dev_cluster.start_operator(build, &[transcript.variable()], None)?);
        dev_cluster.require_fixtures()?;
        let inventory = Inventory::new(dev_cluster.api()?, &build.description)?;
        let converged = Objects::new();
        let writes_to_converge = 0;
        let mut harness = Self {
            build,
            operator,
            dev_cluster,
            inventory,
            samples,
            fixtures,
            transcript: transcript.into(),
            has_samples: false,
            deletes_in_order: true,
            tolerated: BTreeSet::new(),
            selector: None,
            timeout,
            converged,
            writes_to_converge,
            untested: Vec::new(),
        };
        // Children of the fixtures belong to the baseline too, so the operator gets time to make them.
        if harness.fixtures.iter().next().is_some() {
            harness.await_quiet()?;
        }
        harness.inventory.take_baseline()?;
        Ok(harness)
    }

    /// Stops the operator, installs the CRDs and role of `build`, and starts that.
    pub fn upgrade(&mut self, build: &'a Build, arguments: &[String]) -> Result<()> {
        self.fixtures = build.fixtures()?;
        self.operator = None;
        self.build = build;
        self.dev_cluster.set_arguments(arguments);
        self.dev_cluster.install(build, &self.fixtures)?;
        self.restart(None)?;
        self.dev_cluster.require_fixtures()?;
        self.inventory.add_kinds_of(&build.description)?;
        self.fixtures
            .iter()
            .for_each(|fixture| self.inventory.spare(fixture.object()));
        Ok(())
    }

    /// Lets the operator undo what it has done outside the cluster.
    pub fn tidy_up(&mut self) -> Result<()> {
        if self.has_samples {
            self.delete_samples()?;
        }
        Ok(())
    }

    pub fn transcript(&self) -> Result<Ref<'_, Transcript>> {
        self.transcript.borrow_mut().read()?;
        Ok(self.transcript.borrow())
    }

    /// Applies the samples, and returns why the server refused any.
    pub fn apply_samples(&mut self, patience: Duration) -> Result<Vec<String>> {
        self.has_samples = true;
        let refused = self.dev_cluster.apply_samples(&self.samples, patience)?;
        Ok(refused.iter().map(Refusal::to_string).collect())
    }

    /// Deletes the samples, each before those that it needs, and returns why the server refused any.
    pub fn delete_samples(&mut self) -> Result<Vec<String>> {
        let holds_fixtures = |sample: &Manifest| {
            let mut fixtures = self.fixtures.iter();
            sample.name() == "default"
                || fixtures.any(|fixture| fixture.namespace() == sample.name())
        };
        // A Namespace would take its fixtures with it, and hide what the operator leaves behind.
        let (kept, deleted): (Vec<_>, Vec<_>) = self.samples.iter().cloned().partition(|sample| {
            sample.is_namespace() && (holds_fixtures(sample) || !self.inventory.has_namespaces())
        });
        for namespace in &kept {
            self.inventory.spare(namespace.object());
        }
        self.has_samples = false;
        let groups =
            references::deletion_order(deleted, |sample| self.resource_of(sample).is_some());
        let mut refused = Vec::new();
        for group in &groups {
            refused.extend(self.dev_cluster.delete_samples(group, Duration::ZERO)?);
            if self.deletes_in_order && refused.is_empty() {
                self.deletes_in_order = self
                    .until_none(|harness| harness.remaining(group))?
                    .is_empty();
            }
        }
        // A webhook may allow one delete only after another, so the refused ones get a second turn.
        let refused = Vec::from_iter(refused.into_iter().map(|refusal| refusal.manifest));
        let refused = self.dev_cluster.delete_samples(&refused, self.timeout)?;
        let refused = refused.iter();
        Ok(Vec::from_iter(refused.map(|refusal| {
            format!("{} cannot be deleted: {}", refusal.manifest, refusal.reason)
        })))
    }

    fn remaining(&self, samples: &[Manifest]) -> Result<Vec<String>> {
        let mut remaining = Vec::new();
        for sample in samples {
            remaining.extend((!self.stored(sample)?.is_null()).then(|| sample.to_string()));
        }
        Ok(remaining)
    }

    /// Returns the sample as the server has it. That is null unless it exists and its kind is reconciled.
    pub fn stored(&self, sample: &Manifest) -> Result<Value> {
        let Some(resource) = self.resource_of(sample) else {
            return Ok(Value::Null);
        };
        let collection = resource.collection_path(Some(namespace_of(sample)));
        self.inventory
            .api
            .get(&format!("{collection}/{}", sample.name()))
    }

    /// Whether the sample is reconciled, and has become ready.
    pub fn works(&self, sample: &Manifest) -> Result<bool> {
        let stored = self.stored(sample)?;
        Ok(!stored.is_null()
            && !self.tolerated.contains(&cluster::title(&stored))
            && !self.transcript()?.is_left_alone(cluster::uid(&stored)))
    }

    /// Returns the sample's resource, if the operator reconciles that kind.
    pub fn resource_of(&self, sample: &Manifest) -> Option<&Resource> {
        let mut resources = self.inventory.resources.iter();
        let resource = resources.find(|resource| resource.is_kind_of(sample.object()));
        resource.filter(|resource| inventory::is_reconciled(&self.build.description, resource))
    }

    pub fn is_child(&self, object: &Object) -> bool {
        let metadata = &object.value["metadata"];
        metadata["labels"][opgen_common::stored::MANAGED_BY] == *self.build.config.name
            && metadata["ownerReferences"].is_array()
    }

    pub fn has_conditions(&self, object: &Object) -> bool {
        let resource = &object.resource;
        inventory::is_reconciled(&self.build.description, resource)
            && self.kind_has_conditions(&resource.group, &resource.kind)
    }

    /// Whether that kind is the project's, and its status has conditions.
    pub fn kind_has_conditions(&self, group: &str, kind: &str) -> bool {
        self.build.description.crds.iter().any(|crd| {
            let status = crd.entry().schema().property("status");
            crd.group() == group && crd.kind() == kind && status.property("conditions").exists()
        })
    }

    /// Whether it should have `Ready`: one that is paused, or somebody else's, need not.
    pub fn is_judged(&self, title: &str, object: &Object) -> Result<bool> {
        Ok(self.has_conditions(object)
            && !self.tolerated.contains(title)
            && !self
                .transcript()?
                .is_left_alone(cluster::uid(&object.value)))
    }

    pub fn unready(&self) -> Result<Vec<String>> {
        let unready = self.reasons_by_title()?.into_iter();
        Ok(Vec::from_iter(
            unready.map(|(title, why)| format!("{title}: {why}")),
        ))
    }

    /// Excuses the objects that are not ready now from all later checks of readiness.
    pub fn tolerate_unready(&mut self) -> Result<()> {
        let unready = self.reasons_by_title()?;
        self.tolerated
            .extend(unready.into_iter().map(|(title, _)| title));
        Ok(())
    }

    fn reasons_by_title(&self) -> Result<Vec<(String, String)>> {
        let mut unready = Vec::new();
        for (title, object) in self.inventory.objects()? {
            if let Some(why) = cluster::readiness(
                &object.resource.group,
                &object.resource.kind,
                true,
                &object.value,
            )
            .why_not_ready()
                && self.is_judged(&title, &object)?
            {
                unready.push((title, why));
            }
        }
        Ok(unready)
    }

    /// Restarts the operator, and returns the errors that its reconciles end with until it is quiet.
    pub fn errors_after_a_restart(&mut self) -> Result<Vec<String>> {
        self.operator = None;
        self.transcript.get_mut().take_errors()?;
        self.restart(None)?;
        self.await_quiet()?;
        let errors = self.transcript.get_mut().take_errors()?;
        let objects = self.inventory.objects()?;
        let described = errors.iter().map(|(uid, message)| {
            let found = objects
                .iter()
                .find(|(_, object)| cluster::uid(&object.value) == uid);
            let title = found.map_or("an object that is no sample", |(title, _)| title);
            format!("{title}: {message}")
        });
        Ok(described.collect())
    }

    pub fn restart(&mut self, crash_after: Option<usize>) -> Result<()> {
        self.operator = None;
        let mut variables = vec![self.transcript.borrow().variable()];
        variables.extend(self.selector.as_ref().map(|_| exploring()));
        variables.extend(crash_after.map(|writes| (CRASH_AFTER_WRITES, writes.to_string())));
        self.operator = Some(self.dev_cluster.start_operator(
            self.build,
            &variables,
            self.selector.as_deref(),
        )?);
        Ok(())
    }

    pub fn requests(&self) -> Result<Vec<AuditedRequest>> {
        audit::requests(
            &self.dev_cluster.audit_log().unwrap_or_default(),
            &self.build.account(),
        )
    }

    pub fn writes(&self) -> Result<Vec<AuditedRequest>> {
        Ok(self
            .requests()?
            .into_iter()
            .filter(AuditedRequest::is_write)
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
                .map(AuditedRequest::to_string)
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

/// Returns the namespace that the manifest is applied in. A cluster-scoped kind ignores it.
pub fn namespace_of(manifest: &Manifest) -> &str {
    match manifest.namespace() {
        "" => "default",
        named => named,
    }
}

/// Makes a debug build of the runtime cheaper to start, and to run beside others.
pub fn exploring() -> (&'static str, String) {
    (EXPLORING, "true".to_owned())
}
