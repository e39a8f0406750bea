//! Sets the workers up. They run side by side if copies of the sample can all become ready. Otherwise one
//! worker replaces the sample itself.

use std::{
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use opgen_control_plane::{Manifest, OperatorCluster};
use serde_json::{Value, json};

use super::{
    environment::Environment,
    judge::Judge,
    worker::{Isolation, Worker},
};
use crate::{
    cluster::verify::{harness::Harness, references, target::namespace_of},
    diagnostic::{Error, Result},
};

/// If the first two workers take this long to run the sample, the pool gets one more worker for each core.
const WORKER_TIME_PER_CORE: Duration = Duration::from_millis(2500);

/// The objects of the sample's namespace that it may need: all but the other samples of reconciled kinds,
/// and of those the ones that it names.
pub fn dependencies(harness: &Harness, sample: &Manifest) -> Result<Vec<Manifest>> {
    let resources = harness.inventory.api.resources()?;
    let is_beside = |other: &&Manifest| {
        let mut resources = resources.iter();
        resources.any(|kind| kind.namespaced && kind.is_kind_of(other.object()))
            && namespace_of(other) == namespace_of(sample)
            && !other.is_same_object(sample)
    };
    let samples = harness.bed.target.samples.iter().filter(is_beside).cloned();
    let (mut reconciled, mut needed): (Vec<_>, Vec<_>) =
        samples.partition(|other| harness.resource_of(other).is_some());
    needed.extend(
        harness
            .bed
            .target
            .fixtures
            .iter()
            .filter(is_beside)
            .cloned(),
    );
    let mut naming = vec![sample.clone()];
    while let Some(object) = naming.pop() {
        naming.extend(reconciled.extract_if(.., |other| references::names(&object, other)));
        needed.extend((!object.is_same_object(sample)).then_some(object));
    }
    Ok(needed)
}

/// Sets up at most `most` workers, and fewer for a slow kind, as more would only finish each case later.
/// It returns none if the copies get in each other's way, or work only in the sample's own namespace.
pub fn side_by_side<'a>(
    environment: &'a Environment<'a>,
    dependencies: &[Manifest],
    most: usize,
) -> Result<Vec<Judge<'a>>> {
    let mut letters = ('a'..='z').take(most);
    let Some(mut workers) = set_up(environment, dependencies, letters.by_ref().take(2))? else {
        return Ok(Vec::new());
    };
    let together = Barrier::new(workers.len());
    let started = Instant::now();
    let is_ready = |worker: &mut Worker| {
        let is_ready = worker.try_sample();
        together.wait();
        is_ready && worker.remove().is_ok_and(|left| left.is_empty())
    };
    if in_parallel(&mut workers, is_ready)?.contains(&false) {
        return Ok(Vec::new());
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let more = WORKER_TIME_PER_CORE.div_duration_f64(started.elapsed()) * cores as f64;
    workers.extend(
        set_up(
            environment,
            dependencies,
            letters.take(more.max(2.0) as usize),
        )?
        .unwrap_or_default(),
    );
    Ok(workers.into_iter().map(Judge::new).collect())
}

/// Makes a namespace and a worker for each letter. It returns `None` if a copy of a dependency is refused.
fn set_up<'a>(
    environment: &'a Environment<'a>,
    dependencies: &[Manifest],
    letters: impl Iterator<Item = char>,
) -> Result<Option<Vec<Worker<'a>>>> {
    let mut workers = Vec::new();
    for letter in letters {
        let namespace = format!("explore-{}-{letter}", environment.name());
        let own = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
        let copies = dependencies.iter().map(|dependency| {
            let mut copy = dependency.object().clone();
            copy["metadata"]["namespace"] = namespace.as_str().into();
            copy
        });
        let objects = Vec::from_iter(
            [own]
                .into_iter()
                .chain(copies)
                .map(|object| Manifest::new("a copy", object)),
        );
        if !environment
            .bed
            .cluster
            .apply_samples(&objects, OperatorCluster::PATIENCE)?
            .is_empty()
        {
            return Ok(None);
        }
        workers.push(Worker::new(
            environment,
            Some(Isolation { letter, namespace }),
        )?);
    }
    Ok(Some(workers))
}

/// Deletes `stored`, the sample, and sets up one worker in its place. It returns none if a new copy of the
/// sample does not become ready.
pub fn alone<'a>(environment: &'a Environment<'a>, stored: Value) -> Result<Vec<Judge<'a>>> {
    let mut judge = Judge::new(Worker::new(environment, None)?);
    judge.worker.reset(false)?;
    judge.worker.adopt(stored);
    judge.judges_cleanup = judge.worker.remove()?.is_empty();
    Ok(Vec::from_iter(judge.worker.try_sample().then_some(judge)))
}

pub fn in_parallel<L: Send, T: Send>(
    workers: &mut [L],
    work: impl Fn(&mut L) -> T + Sync,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let threads = Vec::from_iter(
            workers
                .iter_mut()
                .map(|worker| scope.spawn(|| work(worker))),
        );
        let results = threads.into_iter().map(|thread| thread.join());
        results
            .map(|result| result.map_err(|_| Error::bug("a worker has panicked")))
            .collect()
    })
}
