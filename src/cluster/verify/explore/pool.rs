//! Sets lanes up: side by side if copies of the sample can all become ready, and otherwise one in its place.

use std::{
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use opgen_control_plane::{Manifest, OperatorCluster};
use serde_json::{Value, json};

use super::{
    judge::Judge,
    lane::{Lane, Place},
    site::Site,
};
use crate::{
    cluster::verify::{
        harness::{Harness, namespace_of},
        references,
    },
    diagnostic::{Error, Result},
};

/// If the first two lanes take this long for the sample, each core gets one more.
const LANE_TIME_PER_CORE: Duration = Duration::from_millis(2500);

/// The objects of the sample's namespace that it may need: all but the other samples of reconciled kinds,
/// and of those the ones that it names.
pub fn companions(harness: &Harness, sample: &Manifest) -> Result<Vec<Manifest>> {
    let resources = harness.inventory.api.resources()?;
    let is_beside = |it: &&Manifest| {
        let mut resources = resources.iter();
        resources.any(|kind| kind.namespaced && kind.is_kind_of(it.object()))
            && namespace_of(it) == namespace_of(sample)
            && !it.is_same_object(sample)
    };
    let samples = harness.samples.iter().filter(is_beside).cloned();
    let (mut reconciled, mut needed): (Vec<_>, Vec<_>) =
        samples.partition(|it| harness.resource_of(it).is_some());
    needed.extend(harness.fixtures.iter().filter(is_beside).cloned());
    let mut naming = vec![sample.clone()];
    while let Some(object) = naming.pop() {
        naming.extend(reconciled.extract_if(.., |it| references::names(&object, it)));
        needed.extend((!object.is_same_object(sample)).then_some(object));
    }
    Ok(needed)
}

/// Up to `most`, and fewer for a kind whose objects take long to make, as the machine would then only
/// finish each case later. None if they get in each other's way, or need what only the sample's place has.
pub fn side_by_side<'a>(
    site: &'a Site<'a>,
    companions: &[Manifest],
    most: usize,
) -> Result<Vec<Judge<'a>>> {
    let mut letters = ('a'..='z').take(most);
    let Some(mut lanes) = set_up(site, companions, letters.by_ref().take(2))? else {
        return Ok(Vec::new());
    };
    let (together, started) = (Barrier::new(lanes.len()), Instant::now());
    let is_ready = |lane: &mut Lane| {
        let is_ready = lane.try_sample();
        together.wait();
        is_ready && lane.remove().is_ok_and(|it| it.is_empty())
    };
    if in_parallel(&mut lanes, is_ready)?.contains(&false) {
        return Ok(Vec::new());
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let more = LANE_TIME_PER_CORE.div_duration_f64(started.elapsed()) * cores as f64;
    lanes.extend(
        set_up(site, companions, letters.take(more.max(2.0) as usize))?.unwrap_or_default(),
    );
    Ok(lanes.into_iter().map(Judge::new).collect())
}

/// `None` if a copy of a companion is refused.
fn set_up<'a>(
    site: &'a Site<'a>,
    companions: &[Manifest],
    letters: impl Iterator<Item = char>,
) -> Result<Option<Vec<Lane<'a>>>> {
    let mut lanes = Vec::new();
    for letter in letters {
        let namespace = format!("explore-{}-{letter}", site.name());
        let own = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
        let copies = companions.iter().map(|it| {
            let mut copy = it.object().clone();
            copy["metadata"]["namespace"] = namespace.as_str().into();
            copy
        });
        let objects = Vec::from_iter(
            [own]
                .into_iter()
                .chain(copies)
                .map(|it| Manifest::new("a copy", it)),
        );
        if !site
            .cluster
            .apply_samples(&objects, OperatorCluster::PATIENCE)?
            .is_empty()
        {
            return Ok(None);
        }
        lanes.push(Lane::new(site, Some(Place { letter, namespace }))?);
    }
    Ok(Some(lanes))
}

/// `stored` is the sample, which has to make room. None if it does not become ready a second time.
pub fn alone<'a>(site: &'a Site<'a>, stored: Value) -> Result<Vec<Judge<'a>>> {
    let mut judge = Judge::new(Lane::new(site, None)?);
    judge.lane.reset(false)?;
    judge.lane.adopt(stored);
    judge.judges_cleanup = judge.lane.remove()?.is_empty();
    Ok(Vec::from_iter(judge.lane.try_sample().then_some(judge)))
}

pub fn in_parallel<L: Send, T: Send>(
    lanes: &mut [L],
    work: impl Fn(&mut L) -> T + Sync,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let threads = Vec::from_iter(lanes.iter_mut().map(|it| scope.spawn(|| work(it))));
        let results = threads.into_iter().map(|it| it.join());
        results
            .map(|it| it.map_err(|_| Error::bug("a lane has panicked")))
            .collect()
    })
}
