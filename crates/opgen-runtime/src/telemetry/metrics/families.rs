//! Keeps the author's metrics, and knows which series are about which object.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, atomic::AtomicU64},
};

use parking_lot::Mutex;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::{Family, MetricConstructor},
        gauge::Gauge,
        histogram::Histogram,
    },
    registry::{Metric, Registry},
};

use crate::model::{kind::Kind, object::Key};

/// The labels of one series, sorted by name.
pub(super) type Labels = Vec<(String, String)>;
pub(super) type Counters = Family<Labels, Counter>;
pub(super) type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;
pub(super) type Histograms = Family<Labels, Histogram, Buckets>;

static REGISTRY: LazyLock<Mutex<(Registry, Vec<&str>)>> = LazyLock::new(Mutex::default);
/// The series that are about objects, by the name of the metric and their labels.
static TRACKED: Mutex<BTreeMap<(&str, Labels), Tracked>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
pub(super) struct Buckets(pub &'static [f64]);

impl MetricConstructor<Histogram> for Buckets {
    fn new_metric(&self) -> Histogram {
        Histogram::new(self.0.iter().copied())
    }
}

pub trait Removable: Sync {
    fn name(&self) -> &'static str;
    fn remove(&self, labels: &Labels);
}

/// The object that a series is about.
pub(super) type Subject = (Kind, Key);

struct Tracked {
    metric: &'static dyn Removable,
    kind: Kind,
    key: Key,
}

/// A second metric of one name would make Prometheus refuse the whole page.
pub(super) fn register<M: Metric + Clone>(name: &'static str, help: &str, family: M) -> M {
    let (registry, names) = &mut *REGISTRY.lock();
    let prefixes = [
        "controller_runtime_",
        "leader_election_",
        "opgen_",
        "rest_client_",
        "workqueue_",
    ];
    if names.contains(&name)
        || prefixes.iter().any(|prefix| name.starts_with(prefix))
        || ["process_cpu_seconds", "process_resident_memory_bytes"].contains(&name)
    {
        tracing::error!("the metric {name} is left out, as its name is taken; rename it");
        return family;
    }
    names.push(name);
    let help = help.replace('\\', "\\\\").replace('\n', " ");
    registry.register(name, help.trim_end_matches('.'), family.clone());
    family
}

/// Calls `record` so that its series goes with `subject`.
pub(super) fn tracking(
    (kind, key): Subject,
    (metric, labels): (&'static dyn Removable, &Labels),
    record: impl FnOnce(),
) {
    let mut tracked = TRACKED.lock();
    tracked.insert(
        (metric.name(), labels.clone()),
        Tracked { metric, kind, key },
    );
    record();
}

pub(super) fn forget(metric: &dyn Removable, labels: Labels) {
    let mut tracked = TRACKED.lock();
    metric.remove(&labels);
    tracked.remove(&(metric.name(), labels));
}

pub(crate) fn drop_lost_objects(is_lost: impl Fn(&Kind, &Key) -> bool) {
    let mut tracked = TRACKED.lock();
    for ((_, labels), lost) in
        tracked.extract_if(.., |_, tracked| is_lost(&tracked.kind, &tracked.key))
    {
        lost.metric.remove(&labels);
    }
}

/// The author's metrics in the OpenMetrics text format, with the line that ends a page.
pub(super) fn render() -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    encode(&mut text, &REGISTRY.lock().0)?;
    Ok(text)
}
