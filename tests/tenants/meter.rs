//! Reads the engine's gauges and counters.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use parking_lot::Mutex;

/// Each series goes by its name and then its labels' values, with spaces between.
#[derive(Default)]
pub(crate) struct Meter(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

impl Meter {
    fn series(&self, key: &Key) -> Arc<AtomicU64> {
        let words: Vec<&str> = [key.name()].into_iter().chain(key.labels().map(|label| label.value())).collect();
        self.0.lock().entry(words.join(" ")).or_default().clone()
    }

    pub(crate) fn count(&self, series: &str) -> u64 {
        self.0.lock()[series].load(Ordering::Relaxed)
    }

    pub(crate) fn level(&self, gauge: &str) -> f64 {
        f64::from_bits(self.count(gauge))
    }
}

impl Recorder for Meter {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.series(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.series(key))
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}
