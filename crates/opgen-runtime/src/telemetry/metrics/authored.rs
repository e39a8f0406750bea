//! The author's own metrics.

use std::{fmt::Display, sync::OnceLock};

use super::families::{
    self, Buckets, Counters, Gauges, Histograms, Labels, Removable, Subject, register,
};
use crate::model::{
    kind::{Kind, KubeObject},
    object::Key,
};

/// A count that only rises. It is on `/metrics`, with `_total` after its name, from its first use.
///
/// ```
/// # use std::sync::Arc;
/// use k8s_openapi::api::core::v1::Secret;
/// use opgen_runtime::{Counter, Result};
///
/// static ROTATIONS: Counter = Counter::new("vault_rotations", "Passwords that were replaced");
///
/// async fn reconcile(secret: Arc<Secret>) -> Result<()> {
///     ROTATIONS.of(&*secret).with("cause", "expired").inc();
///     Ok(())
/// }
/// ```
///
/// # Guarantees
///
/// A name that Prometheus would refuse does not compile.
///
/// ```compile_fail
/// static ROTATIONS: opgen_runtime::Counter = opgen_runtime::Counter::new("vault-rotations", "");
/// ```
///
/// Each replica has its own values. A metric whose name is taken is logged and left out.
pub struct Counter(Definition<Counters>);

/// A value that rises and falls. It is used as a [`Counter`] is.
pub struct Gauge(Definition<Gauges>);

/// Counts of values, by bucket. It is used as a [`Counter`] is.
pub struct Histogram(Definition<Histograms>, &'static [f64]);

struct Definition<Family> {
    name: &'static str,
    help: &'static str,
    family: OnceLock<Family>,
}

/// A metric with labels.
#[must_use]
pub struct Series<Metric: 'static> {
    metric: &'static Metric,
    labels: Labels,
    subject: Option<Subject>,
}

impl<Family> Definition<Family> {
    const fn new(name: &'static str, help: &'static str) -> Self {
        let bytes = name.as_bytes();
        let mut index = 0;
        let mut is_valid = !bytes.is_empty() && !bytes[0].is_ascii_digit();
        while index < bytes.len() {
            is_valid &= bytes[index].is_ascii_alphanumeric() || bytes[index] == b'_';
            index += 1;
        }
        assert!(
            is_valid,
            "a metric's name has only letters, digits and _, and no digit first"
        );
        let family = OnceLock::new();
        Self { name, help, family }
    }
}

impl Counter {
    /// For a `static`.
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self(Definition::new(name, help))
    }

    /// Adds 1 to the series without labels.
    pub fn inc(&'static self) {
        self.add(1);
    }

    /// Adds to the series without labels.
    pub fn add(&'static self, amount: u64) {
        Series::new(self).add(amount);
    }

    fn family(&self) -> &Counters {
        let name = self.0.name.strip_suffix("_total").unwrap_or(self.0.name);
        self.0
            .family
            .get_or_init(|| register(name, self.0.help, Counters::default()))
    }
}

impl Series<Counter> {
    /// Adds 1.
    pub fn inc(&self) {
        self.add(1);
    }

    /// Adding 0 starts the series, so that an alert sees its first increase.
    pub fn add(&self, amount: u64) {
        self.record(|metric, labels| metric.family().get_or_create(labels).inc_by(amount));
    }
}

impl Gauge {
    /// For a `static`.
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self(Definition::new(name, help))
    }

    /// Sets the series without labels.
    pub fn set(&'static self, value: f64) {
        Series::new(self).set(value);
    }

    /// Adds to the series without labels. `amount` may be negative.
    pub fn add(&'static self, amount: f64) {
        Series::new(self).add(amount);
    }

    fn family(&self) -> &Gauges {
        self.0
            .family
            .get_or_init(|| register(self.0.name, self.0.help, Gauges::default()))
    }
}

impl Series<Gauge> {
    /// Replaces the value.
    pub fn set(&self, value: f64) {
        self.record(|metric, labels| metric.family().get_or_create(labels).set(value));
    }

    /// `amount` may be negative.
    pub fn add(&self, amount: f64) {
        self.record(|metric, labels| metric.family().get_or_create(labels).inc_by(amount));
    }
}

impl Histogram {
    /// For a `static`. `buckets` are the upper bounds, in rising order.
    pub const fn new(name: &'static str, help: &'static str, buckets: &'static [f64]) -> Self {
        let mut index = 1;
        while index < buckets.len() {
            assert!(
                buckets[index - 1] < buckets[index],
                "a histogram's buckets must rise"
            );
            index += 1;
        }
        Self(Definition::new(name, help), buckets)
    }

    /// Counts `value` in the series without labels.
    pub fn observe(&'static self, value: f64) {
        Series::new(self).observe(value);
    }

    fn family(&self) -> &Histograms {
        let family = || Histograms::new_with_constructor(Buckets(self.1));
        self.0
            .family
            .get_or_init(|| register(self.0.name, self.0.help, family()))
    }
}

impl Series<Histogram> {
    /// Counts `value`.
    pub fn observe(&self, value: f64) {
        self.record(|metric, labels| metric.family().get_or_create(labels).observe(value));
    }
}

impl<Metric> Series<Metric> {
    fn new(metric: &'static Metric) -> Self {
        let labels = Labels::new();
        let subject = None;
        Self {
            metric,
            labels,
            subject,
        }
    }

    /// The series that has this label too. A character that a label's name cannot have becomes `_`.
    pub fn with(mut self, label: &str, value: impl Display) -> Self {
        let mut label = label.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        if label
            .chars()
            .next()
            .is_none_or(|character| character.is_ascii_digit())
        {
            label.insert(0, '_');
        }
        self.labels.retain(|(name, _)| *name != label);
        self.labels.push((label, value.to_string()));
        self.labels.sort();
        self
    }

    fn about<K: KubeObject>(mut self, object: &K) -> Self {
        let metadata = object.meta();
        let [namespace, name] =
            [&metadata.namespace, &metadata.name].map(|part| part.as_deref().unwrap_or_default());
        self.subject = Some((Kind::of::<K>(), Key::new(namespace, name)));
        match namespace {
            "" => self.with("name", name),
            _ => self.with("name", name).with("namespace", namespace),
        }
    }

    fn record<T>(&self, change: impl FnOnce(&Metric, &Labels) -> T)
    where
        Metric: Removable,
    {
        let record = || drop(change(self.metric, &self.labels));
        match &self.subject {
            Some(subject) => {
                families::tracking(subject.clone(), (self.metric, &self.labels), record)
            }
            None => record(),
        }
    }
}

macro_rules! labelled {
    ($($metric:ident)*) => {$(
        impl $metric {
            /// The series with this label.
            pub fn with(&'static self, label: &str, value: impl Display) -> Series<Self> {
                Series::new(self).with(label, value)
            }

            /// The series with the labels `namespace` and `name` of `object`. If its kind has a
            /// controller, the series goes when the object does; otherwise call `forget`.
            pub fn of<K: KubeObject>(&'static self, object: &K) -> Series<Self> {
                Series::new(self).about(object)
            }
        }

        impl Series<$metric> {
            /// Takes the series off `/metrics`.
            pub fn forget(self) {
                families::forget(self.metric, self.labels);
            }
        }

        impl Removable for $metric {
            fn name(&self) -> &'static str {
                self.0.name
            }

            fn remove(&self, labels: &Labels) {
                self.family().remove(labels);
            }
        }
    )*};
}

labelled!(Counter Gauge Histogram);

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;

    use super::*;

    fn lines(name: &str) -> Vec<String> {
        let page = families::render().unwrap();
        let lines = page.lines().filter(|line| line.starts_with(name));
        let mut lines = Vec::from_iter(lines.map(str::to_owned));
        lines.sort();
        lines
    }

    fn secret(name: &str, uid: &str) -> Secret {
        let metadata = serde_json::json!({"namespace": "n", "name": name, "uid": uid});
        serde_json::from_value(serde_json::json!({"metadata": metadata})).unwrap()
    }

    #[test]
    fn text_stays_text_and_a_name_is_used_once() {
        static FIRST: Counter = Counter::new("odd_total", "Two\nlines");
        static SECOND: Gauge = Gauge::new("odd", "");
        FIRST.with("b.c", "\"\n").with("1", 1).inc();
        FIRST.with("1", 2).with("1", 1).with("b.c", "\"\n").add(2);
        SECOND.set(9.0);
        assert_eq!(lines("odd"), [r#"odd_total{_1="1",b_c="\"\n"} 3"#]);
        assert_eq!(lines("# HELP odd"), ["# HELP odd Two lines."]);
    }

    #[test]
    fn the_series_of_an_object_go_with_it_and_not_with_a_refused_one_of_its_name() {
        static SIZE: Gauge = Gauge::new("size", "");
        let series = |name: &str, value| format!(r#"size{{name="{name}",namespace="n"}} {value}"#);
        for name in ["gone", "kept", "forgotten"] {
            SIZE.of(&secret(name, "1")).add(1.0);
            SIZE.of(&secret(name, "1")).with("part", "a").add(1.0);
        }
        families::drop_lost_objects(|_, key| &*key.name == "gone");
        SIZE.of(&secret("kept", "2")).add(0.5);
        SIZE.of(&secret("forgotten", "1"))
            .with("part", "a")
            .forget();
        let part = r#"size{name="kept",namespace="n",part="a"} 1.0"#.to_owned();
        assert_eq!(
            lines("size"),
            [series("forgotten", "1.0"), part, series("kept", "1.5")]
        );
    }
}
