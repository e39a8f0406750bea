//! The operator under test, in its cluster, and the ways to observe it.

use std::{
    collections::{BTreeMap, BTreeSet},
    thread::sleep,
    time::{Duration, Instant},
};

use opgen_control_plane::{Manifest, Refusal};
use serde_json::{Value, json};

use super::{
    comparison::{self, StatusTimes},
    inventory::{self, Inventory, Object, Objects},
    notes::{Note, Notes},
    operator_process::{OperatorProcess, Role, Start},
    references,
    standing::{Signs, Standing},
    target::{Origin, Target, namespace_of},
    test_bed::TestBed,
};
use crate::{
    cluster::{self, Resource},
    diagnostic::{Error, Result},
};

pub const POLL_EVERY: Duration = Duration::from_millis(100);

/// How long nothing must change before the operator counts as being at rest.
const QUIET: Duration = Duration::from_millis(1500);

/// How long a program's last controller may start after its first. A kind that it only reads never gets one.
const LAST_CONTROLLER: Duration = Duration::from_secs(10);

pub struct Harness<'a> {
    // This comes first, so that the process ends before its cluster does.
    pub operator: OperatorProcess,
    pub bed: TestBed<'a>,
    pub inventory: Inventory,
    /// An upgrade leaves these as the earlier operator had them.
    samples: &'a [Manifest],
    /// Whether the samples are in the cluster.
    pub has_samples: bool,
    /// False once a cleanup has waited for a sample that was to go after it.
    deletes_in_order: bool,
    /// The titles of the objects that need not become ready, as `converges` is waived.
    tolerated: BTreeSet<String>,
    pub timeout: Duration,
    /// The longest that the operator has stood still on its way to converging, as after a requeue.
    pub longest_pause: Duration,
    /// Whether it has kept changing something for a whole timeout. No later step waits that long for rest.
    never_rests: bool,
    /// The state that the last undisturbed run has reached.
    pub converged: Objects,
    pub notes: Notes,
}

/// What came of waiting for the operator to rest.
pub struct Rest {
    /// The titles of the objects that were still changing at the end.
    pub changing: Vec<String>,
    /// The longest time after which something still changed.
    pub longest_pause: Duration,
}

impl<'a> Harness<'a> {
    pub fn start(target: &'a Target<'a>, timeout: Duration) -> Result<Self> {
        let mut notes = Notes::default();
        let mut bed = TestBed::start(target, &mut notes)?;
        let mut operator = OperatorProcess::new(Role::Alone)?;
        match target.origin {
            Origin::Project(build) => {
                let variables = [operator.transcript.variable()];
                operator.adopt(bed.cluster.start_operator(build, &variables)?);
                bed.cluster.require_fixtures()?;
            }
            Origin::Program(_) => {
                // Its controllers start one after another.
                if operator.try_to_start(&bed, None, timeout)? == Start::Started {
                    bed.await_controllers(timeout.min(LAST_CONTROLLER))?;
                    sleep(QUIET);
                }
            }
        }
        let mut harness = Self {
            operator,
            inventory: Inventory::new(&bed)?,
            bed,
            samples: &target.samples,
            has_samples: false,
            deletes_in_order: true,
            tolerated: BTreeSet::new(),
            timeout,
            longest_pause: Duration::ZERO,
            never_rests: false,
            converged: Objects::new(),
            notes,
        };
        // Children of the fixtures belong to the baseline too, so the operator gets time to make them.
        if target.fixtures.iter().next().is_some() {
            harness.await_rest_for(QUIET, timeout)?;
        }
        harness.inventory.take_baseline()?;
        Ok(harness)
    }

    /// Stops the operator, installs the CRDs and role of `target`, and starts that.
    pub fn upgrade(&mut self, target: &'a Target<'a>) -> Result<()> {
        let build = target
            .build()
            .ok_or_else(|| Error::bug("only a project can be upgraded"))?;
        self.operator.stop();
        self.bed.target = target;
        self.bed.cluster.set_arguments(&target.arguments);
        self.bed.cluster.install(build, &target.fixtures)?;
        self.restart()?;
        self.bed.cluster.require_fixtures()?;
        self.inventory.add_kinds(&self.bed)?;
        for fixture in target.fixtures.iter() {
            self.inventory.spare(fixture.object());
        }
        Ok(())
    }

    /// Lets the operator undo what it has done outside the cluster.
    pub fn tidy_up(&mut self) -> Result<()> {
        if self.has_samples {
            self.delete_samples()?;
        }
        Ok(())
    }

    /// Whether the operator says what its author asked for, as our runtime does. If it does not, a difference
    /// that may be intended is a note and not a failure.
    pub fn knows_intent(&self) -> bool {
        !self.operator.transcript.is_empty()
    }

    /// Returns the objects as they are now, and brings the transcript up to date with them.
    pub fn objects(&mut self) -> Result<Objects> {
        let objects = self.inventory.objects(self.samples, &self.bed.audit)?;
        self.operator.transcript.read()?;
        Ok(objects)
    }

    /// Applies the samples, and returns why the server refused any.
    pub fn apply_samples(&mut self, patience: Duration) -> Result<Vec<String>> {
        self.has_samples = true;
        let refused = self.bed.cluster.apply_samples(self.samples, patience)?;
        Ok(refused.iter().map(Refusal::to_string).collect())
    }

    /// Deletes the samples, each before those that it needs, and returns why the server refused any.
    pub fn delete_samples(&mut self) -> Result<Vec<String>> {
        let holds_fixtures = |sample: &Manifest| {
            let mut fixtures = self.bed.target.fixtures.iter();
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
            refused.extend(self.bed.cluster.delete_samples(group, Duration::ZERO)?);
            if self.deletes_in_order && refused.is_empty() {
                self.deletes_in_order = self
                    .until_none(|harness| harness.remaining(group))?
                    .is_empty();
            }
        }
        // A webhook may allow one delete only after another, so the refused ones get a second turn.
        let refused = Vec::from_iter(refused.into_iter().map(|refusal| refusal.manifest));
        let refused = self.bed.cluster.delete_samples(&refused, self.timeout)?;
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
    pub fn works(&mut self, sample: &Manifest) -> Result<bool> {
        let title = cluster::title(&self.stored(sample)?);
        Ok(matches!(
            self.standings()?.get(&title),
            Some(Standing::Ready(_) | Standing::Unclear(_))
        ))
    }

    /// Returns the sample's resource, if the operator reconciles that kind.
    pub fn resource_of(&self, sample: &Manifest) -> Option<&Resource> {
        let mut resources = self.inventory.reconciled.iter();
        resources.find(|resource| resource.is_kind_of(sample.object()))
    }

    /// Whether the checks judge it as an owner: one that is paused, or somebody else's, they do not.
    pub fn is_judged(&self, title: &str, object: &Object) -> bool {
        self.inventory.is_reconciled(&object.resource)
            && !self.tolerated.contains(title)
            && !self.operator.transcript.is_left_alone(object.uid())
    }

    pub fn promises_ready(&self, resource: &Resource) -> bool {
        self.bed
            .target
            .promises_ready(&resource.group, &resource.kind)
    }

    /// Returns the standing of each object that is judged, by its title.
    pub fn standings(&mut self) -> Result<BTreeMap<String, Standing>> {
        let objects = self.objects()?;
        let judged = objects
            .iter()
            .filter(|(title, object)| self.is_judged(title, object));
        let standings = judged.map(|(title, object)| {
            let children = inventory::descendants(object, &objects).into_iter();
            let signs = Signs {
                resource: &object.resource,
                object: &object.value,
                promises_ready: self.promises_ready(&object.resource),
                children: children
                    .map(|child| (&child.resource, &child.value))
                    .collect(),
                last: self.operator.transcript.reconcile_of(object.uid()),
            };
            (title.clone(), signs.standing())
        });
        Ok(standings.collect())
    }

    pub fn unready(&mut self) -> Result<Vec<String>> {
        let standings = self.standings()?.into_iter();
        let unready = standings
            .filter_map(|(title, standing)| Some(format!("{title}: {}", standing.why_unready()?)));
        Ok(unready.collect())
    }

    /// Excuses the objects that are not ready now from all later checks of readiness.
    pub fn tolerate_unready(&mut self) -> Result<()> {
        for (title, standing) in self.standings()? {
            if let Some(why) = standing.why_unready() {
                self.notes
                    .add(Note::Untested, format!("{title} is not ready: {why}"));
                self.tolerated.insert(title);
            }
        }
        Ok(())
    }

    pub fn restart(&mut self) -> Result<()> {
        self.operator.restart(&self.bed, None)
    }

    /// How long nothing must change. Only a transcript tells that a reconcile has ended, so it is longer without.
    pub fn quiet(&self) -> Duration {
        if self.knows_intent() {
            QUIET
        } else {
            QUIET + self.longest_pause.max(QUIET)
        }
    }

    pub fn await_rest(&mut self) -> Result<Rest> {
        let quiet = self.quiet();
        let limit = if self.never_rests {
            quiet * 2
        } else {
            self.timeout.max(quiet * 2)
        };
        let rest = self.await_rest_for(quiet, limit)?;
        self.never_rests |= !rest.changing.is_empty();
        Ok(rest)
    }

    /// Waits until no object has changed for `quiet`, but for at most `limit`. A new time in a status is no change.
    pub fn await_rest_for(&mut self, quiet: Duration, limit: Duration) -> Result<Rest> {
        let started = Instant::now();
        let mut changed_at = started;
        let mut rest = Rest {
            changing: Vec::new(),
            longest_pause: Duration::ZERO,
        };
        let mut states = BTreeMap::new();
        loop {
            let objects = self.objects()?;
            let earlier = std::mem::replace(&mut states, states_of(&objects));
            let titles = BTreeSet::from_iter(earlier.keys().chain(states.keys()));
            let changed = titles
                .into_iter()
                .filter(|title| earlier.get(*title) != states.get(*title));
            let changed = Vec::from_iter(changed.cloned());
            let is_reconciling = objects
                .values()
                .any(|object| self.operator.transcript.is_in_first_reconcile(object.uid()));
            if !changed.is_empty() {
                rest.longest_pause = rest.longest_pause.max(changed_at.elapsed());
                rest.changing = changed;
                changed_at = Instant::now();
            }
            let is_quiet = changed_at.elapsed() >= quiet;
            let is_over = started.elapsed() > limit;
            if is_quiet && (!is_reconciling || is_over) {
                rest.changing.clear();
                return Ok(rest);
            } else if is_over {
                return Ok(rest);
            }
            sleep(POLL_EVERY);
        }
    }

    /// Returns what `failures` still finds at the timeout, or once the operator has ended by itself.
    pub fn until_none<T>(
        &mut self,
        failures: impl Fn(&mut Self) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        self.until_none_for(self.timeout, failures)
    }

    pub fn until_none_for<T>(
        &mut self,
        limit: Duration,
        failures: impl Fn(&mut Self) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let started = Instant::now();
        loop {
            let found = failures(self)?;
            if found.is_empty() || started.elapsed() > limit || self.operator.exit().is_some() {
                return Ok(found);
            }
            sleep(POLL_EVERY);
        }
    }

    /// Whether the object at `path` comes to satisfy `holds` within `limit`. It is null while there is none.
    pub fn comes_to(
        &mut self,
        path: &str,
        limit: Duration,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<bool> {
        let unmet = |harness: &mut Self| {
            Ok(Vec::from_iter(
                (!holds(&harness.inventory.api.get(path)?)).then_some(()),
            ))
        };
        Ok(self.until_none_for(limit, unmet)?.is_empty())
    }

    /// Puts the messages of unready objects before the failures, as they often name the cause.
    pub fn with_ready_messages(&mut self, mut failures: Vec<String>) -> Result<Vec<String>> {
        if !failures.is_empty() {
            let mut unready = self.unready()?;
            unready.retain(|reason| !failures.contains(reason));
            failures.splice(..0, unready);
        }
        Ok(failures)
    }
}

fn states_of(objects: &Objects) -> BTreeMap<String, Value> {
    let state = |object: &Object| {
        let metadata = &object.value["metadata"];
        let fields = ["uid", "generation", "labels", "finalizers"].map(|field| &metadata[field]);
        json!([fields, comparison::comparable(object, StatusTimes::Ignored)])
    };
    objects
        .iter()
        .map(|(title, object)| (title.clone(), state(object)))
        .collect()
}
