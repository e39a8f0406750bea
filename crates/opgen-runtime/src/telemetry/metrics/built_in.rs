//! Metrics under controller-runtime's names, so that existing dashboards and alerts keep working.

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use http::{Method, StatusCode};
use prometheus_client::{
    encoding::text::encode_registry,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};

use super::families;

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;
type Gauges = Family<Labels, Gauge>;
type Seconds = Family<Labels, Gauge<f64, AtomicU64>>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

const SECONDS: [f64; 14] = [
    0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0,
];
/// Linux reports CPU time in hundredths of a second on every architecture.
const TICKS_PER_SECOND: f64 = 100.0;

/// The built-in metrics of one operator. Another in the same process has its own.
pub(crate) struct Metrics {
    reconciles: Counters,
    errors: Counters,
    terminal_errors: Counters,
    panics: Counters,
    reconcile_time: Histograms,
    active_workers: Gauges,
    max_workers: Gauges,
    depth: Gauges,
    adds: Counters,
    retries: Counters,
    queue_time: Histograms,
    work_time: Histograms,
    unfinished_work: Seconds,
    longest_running: Seconds,
    unready: Gauges,
    longest_unready: Seconds,
    leading: Gauges,
    requests: Counters,
    watch_restarts: Counters,
    blind_watches: Gauge,
    webhook_requests: Counters,
    webhook_time: Histograms,
    registry: Registry,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::default();
        let into = &mut registry;
        Self {
            reconciles: add(
                into,
                "controller_runtime_reconcile",
                "Reconciles, by result",
            ),
            errors: add(
                into,
                "controller_runtime_reconcile_errors",
                "Reconciles that failed",
            ),
            terminal_errors: add(
                into,
                "controller_runtime_terminal_reconcile_errors",
                "Failures that are not retried",
            ),
            panics: add(
                into,
                "controller_runtime_reconcile_panics",
                "Reconciles that panicked",
            ),
            adds: add(into, "workqueue_adds", "Objects queued"),
            retries: add(
                into,
                "workqueue_retries",
                "Objects queued again after a delay",
            ),
            requests: add(into, "rest_client_requests", "Requests to the API server"),
            webhook_requests: add(
                into,
                "controller_runtime_webhook_requests",
                "Reviews answered",
            ),
            watch_restarts: add(
                into,
                "opgen_watch_restarts",
                "Watches replaced by a new list",
            ),
            active_workers: add(
                into,
                "controller_runtime_active_workers",
                "Reconciles under way",
            ),
            max_workers: add(
                into,
                "controller_runtime_max_concurrent_reconciles",
                "Reconciles allowed at once",
            ),
            depth: add(into, "workqueue_depth", "Objects waiting for a worker"),
            leading: add(
                into,
                "leader_election_master_status",
                "Whether this replica leads",
            ),
            unready: add(
                into,
                "opgen_unready_objects",
                "Objects that are waiting or failing",
            ),
            unfinished_work: add(
                into,
                "workqueue_unfinished_work_seconds",
                "Total age of the work under way",
            ),
            longest_running: add(
                into,
                "workqueue_longest_running_processor_seconds",
                "Age of the oldest work",
            ),
            longest_unready: add(
                into,
                "opgen_longest_unready_seconds",
                "Longest that an object has not been ready",
            ),
            blind_watches: add(into, "opgen_blind_watches", "Caches that cannot be listed"),
            reconcile_time: add_histograms(
                into,
                "controller_runtime_reconcile_time_seconds",
                "Length of a reconcile",
            ),
            webhook_time: add_histograms(
                into,
                "controller_runtime_webhook_latency_seconds",
                "Length of a review",
            ),
            queue_time: add_histograms(
                into,
                "workqueue_queue_duration_seconds",
                "Wait for a worker",
            ),
            work_time: add_histograms(
                into,
                "workqueue_work_duration_seconds",
                "Time taken by a worker",
            ),
            registry,
        }
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn add_histograms(registry: &mut Registry, name: &str, help: &str) -> Histograms {
    let family = Histograms::new_with_constructor(|| Histogram::new(SECONDS));
    registry.register(name, help, family.clone());
    family
}

impl Metrics {
    /// The page of `/metrics` in the OpenMetrics text format: the process's, these, and the author's.
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = process_metrics().unwrap_or_default();
        encode_registry(&mut text, &self.registry)?;
        Ok(text + &families::render()?)
    }

    pub fn requested(&self, method: &Method, host: &str, status: Option<StatusCode>) {
        let code = status.as_ref().map_or("<error>", StatusCode::as_str);
        let labels = labels(&[("code", code), ("host", host), ("method", method.as_str())]);
        self.requests.get_or_create(&labels).inc();
    }

    pub fn webhook_answered(&self, path: &str, status: StatusCode, took: Duration) {
        let with_code = labels(&[("code", status.as_str()), ("webhook", path)]);
        self.webhook_requests.get_or_create(&with_code).inc();
        let time = self
            .webhook_time
            .get_or_create(&labels(&[("webhook", path)]));
        time.observe(took.as_secs_f64());
    }

    pub fn set_leading(&self, lease: &str, leading: bool) {
        let gauge = self.leading.get_or_create(&labels(&[("name", lease)]));
        gauge.set(leading.into());
    }

    pub fn set_unlistable_caches(&self, count: usize) {
        self.blind_watches.set(count as i64);
    }
}

/// The CPU time and memory of the process, on systems that have `/proc`.
fn process_metrics() -> Option<String> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks: f64 = user_and_system.flat_map(str::parse::<f64>).sum();
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let resident = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
    Some(format!(
        "# HELP process_cpu_seconds User and system CPU time.\n\
         # TYPE process_cpu_seconds counter\n\
         process_cpu_seconds_total {}\n\
         # HELP process_resident_memory_bytes Resident memory.\n\
         # TYPE process_resident_memory_bytes gauge\n\
         process_resident_memory_bytes {}\n",
        ticks / TICKS_PER_SECOND,
        resident.parse::<u64>().ok()? * 1024
    ))
}

pub(crate) struct WatchMetrics {
    all: Arc<Metrics>,
    resource: String,
}

impl WatchMetrics {
    /// Starts a series for each of `reasons` at zero.
    pub fn new<const N: usize>(all: &Arc<Metrics>, resource: &str, reasons: [&str; N]) -> Self {
        let this = Self {
            all: all.clone(),
            resource: resource.to_owned(),
        };
        reasons
            .into_iter()
            .for_each(|reason| drop(this.restarts(reason)));
        this
    }

    pub fn restarted(&self, reason: &str) {
        self.restarts(reason).inc();
    }

    fn restarts(&self, reason: &str) -> Counter {
        let labels = labels(&[("resource", &self.resource), ("reason", reason)]);
        self.all.watch_restarts.get_or_create_owned(&labels)
    }
}

fn labels(pairs: &[(&'static str, &str)]) -> Labels {
    let pairs = pairs.iter();
    pairs
        .map(|(name, value)| (*name, (*value).to_owned()))
        .collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    Success,
    RequeuedAfter,
    Requeued,
    Error,
    Terminal,
}

impl Ending {
    fn label(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::RequeuedAfter => "requeue_after",
            Self::Requeued => "requeue",
            Self::Error | Self::Terminal => "error",
        }
    }
}

#[derive(Clone)]
pub(crate) struct ControllerMetrics {
    all: Arc<Metrics>,
    controller: Labels,
    queue: Labels,
}

impl ControllerMetrics {
    /// Starts every series at zero, so that an alert sees its first increase.
    pub fn new(all: &Arc<Metrics>, name: &str, concurrency: usize) -> Self {
        let this = Self {
            all: all.clone(),
            controller: labels(&[("controller", name)]),
            queue: labels(&[("controller", name), ("name", name)]),
        };
        use Ending::{Error, Requeued, RequeuedAfter, Success};
        for ending in [Success, RequeuedAfter, Requeued, Error] {
            this.reconciles(ending);
        }
        for counters in [&all.errors, &all.terminal_errors, &all.panics] {
            counters.get_or_create_owned(&this.controller);
        }
        for counters in [&all.adds, &all.retries] {
            counters.get_or_create_owned(&this.queue);
        }
        all.reconcile_time.get_or_create_owned(&this.controller);
        all.queue_time.get_or_create_owned(&this.queue);
        all.work_time.get_or_create_owned(&this.queue);
        all.active_workers.get_or_create_owned(&this.controller);
        let limit = all.max_workers.get_or_create_owned(&this.controller);
        limit.set(concurrency as i64);
        this
    }

    fn reconciles(&self, ending: Ending) -> Counter {
        let mut labels = self.controller.clone();
        labels.push(("result", ending.label().to_owned()));
        self.all.reconciles.get_or_create_owned(&labels)
    }

    pub fn ended(&self, ending: Ending, took: Duration) {
        let all = &*self.all;
        self.reconciles(ending).inc();
        let time = all.reconcile_time.get_or_create(&self.controller);
        time.observe(took.as_secs_f64());
        if matches!(ending, Ending::Error | Ending::Terminal) {
            all.errors.get_or_create(&self.controller).inc();
        }
        match ending {
            Ending::Success => 0,
            Ending::Terminal => all.terminal_errors.get_or_create(&self.controller).inc(),
            _ => all.retries.get_or_create(&self.queue).inc(),
        };
    }

    pub fn panicked(&self) {
        self.all.panics.get_or_create(&self.controller).inc();
    }

    pub fn queued(&self) {
        self.all.adds.get_or_create(&self.queue).inc();
    }

    pub fn waited_in_queue(&self, time: Duration) {
        let histogram = self.all.queue_time.get_or_create(&self.queue);
        histogram.observe(time.as_secs_f64());
    }

    pub fn worked(&self, time: Duration) {
        let histogram = self.all.work_time.get_or_create(&self.queue);
        histogram.observe(time.as_secs_f64());
    }

    pub fn set_queue_depth(&self, depth: usize) {
        self.all.depth.get_or_create(&self.queue).set(depth as i64);
    }

    /// Takes the age of each piece of work that is under way.
    pub fn set_unfinished_work(&self, ages: &[Duration]) {
        let total: Duration = ages.iter().sum();
        let longest = ages.iter().max().copied().unwrap_or_default();
        let all = &*self.all;
        for (gauges, time) in [
            (&all.unfinished_work, total),
            (&all.longest_running, longest),
        ] {
            gauges.get_or_create(&self.queue).set(time.as_secs_f64());
        }
    }

    pub fn set_unready(&self, (count, longest): (usize, Duration)) {
        let all = &*self.all;
        let labels = &self.controller;
        all.unready.get_or_create(labels).set(count as i64);
        all.longest_unready
            .get_or_create(labels)
            .set(longest.as_secs_f64());
    }

    /// Counts as an active worker until dropped.
    pub fn active(&self) -> Active {
        let gauge = self
            .all
            .active_workers
            .get_or_create_owned(&self.controller);
        gauge.inc();
        Active(gauge)
    }
}

pub(crate) struct Active(Gauge);

impl Drop for Active {
    fn drop(&mut self) {
        self.0.dec();
    }
}
