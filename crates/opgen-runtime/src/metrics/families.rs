//! Keeps the author's metrics, and knows which series are about which object.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock, atomic::AtomicU64},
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

use super::built_in::render_built_in;
use crate::{kind::Kind, object::Key};

/// Sorted by name.
pub(super) type Labels = Vec<(String, String)>;
pub(super) type Counters = Family<Labels, Counter>;
pub(super) type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;
pub(super) type Histograms = Family<Labels, Histogram, Buckets>;

static REGISTRY: LazyLock<Mutex<(Registry, Vec<&str>)>> = LazyLock::new(Mutex::default);
/// By qualified plural and key.
static OBJECTS: Mutex<BTreeMap<(String, Key), Tracked>> = Mutex::new(BTreeMap::new());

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
#[derive(Clone)]
pub(super) struct Subject {
    pub kind: Kind,
    pub key: Key,
    pub uid: Arc<str>,
}

/// Its series go with it.
struct Tracked {
    subject: Subject,
    series: HashMap<(&'static str, Labels), &'static dyn Removable>,
}

impl Drop for Tracked {
    fn drop(&mut self) {
        for ((_, labels), metric) in &self.series {
            metric.remove(labels);
        }
    }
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
        || prefixes.iter().any(|it| name.starts_with(it))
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

/// Calls `record` so that its series goes with `subject`. A new object of the same name starts afresh.
pub(super) fn tracking(
    subject: &Subject,
    (metric, labels): (&'static dyn Removable, &Labels),
    record: impl FnOnce(),
) {
    let mut objects = OBJECTS.lock();
    let fresh = || Tracked {
        subject: subject.clone(),
        series: HashMap::new(),
    };
    let tracked = objects.entry(subject.entry()).or_insert_with(fresh);
    if tracked.subject.uid != subject.uid {
        *tracked = fresh();
    }
    (tracked.series).insert((metric.name(), labels.clone()), metric);
    record();
}

pub(super) fn stop_tracking(subject: &Subject, name: &'static str, labels: Labels) {
    let mut objects = OBJECTS.lock();
    if let Some(tracked) = objects.get_mut(&subject.entry()) {
        tracked.series.remove(&(name, labels));
        if tracked.series.is_empty() {
            objects.remove(&subject.entry());
        }
    }
}

impl Subject {
    fn entry(&self) -> (String, Key) {
        (self.kind.qualified_plural(), self.key.clone())
    }
}

/// `is_lost` gets an object's kind, key and uid.
pub(crate) fn drop_lost_objects(is_lost: impl Fn(&Kind, &Key, &str) -> bool) {
    (OBJECTS.lock()).retain(|_, it| !is_lost(&it.subject.kind, &it.subject.key, &it.subject.uid));
}

/// Everything, in the OpenMetrics text format.
pub(crate) fn render() -> Result<String, std::fmt::Error> {
    let mut text = render_built_in()?;
    encode(&mut text, &REGISTRY.lock().0)?;
    Ok(text)
}
