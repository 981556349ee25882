//! The counters and timings that Prometheus reads.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::runtime::Runtime;

/// Label values come from routes and settings, never from a request, which bounds their cardinality.
pub(crate) type Labels = Vec<(&'static str, String)>;
type Timings = Family<Labels, Histogram, fn() -> Histogram>;

pub(crate) struct Metrics {
    requests: Family<Labels, Counter>,
    request_seconds: Timings,
    runs: Family<Labels, Counter>,
    run_seconds: Timings,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            request_seconds: Timings::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8))),
            runs: Family::default(),
            run_seconds: Timings::new_with_constructor(|| Histogram::new(exponential_buckets(0.25, 4.0, 8))),
        }
    }
}

impl Metrics {
    pub fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("hallmark");
        registry.register("requests", "Requests that this server has answered", self.requests.clone());
        registry.register("request_seconds", "How long they took", self.request_seconds.clone());
        registry.register("runs", "Runs that this server has finished", self.runs.clone());
        registry.register("run_seconds", "How long they took", self.run_seconds.clone());
        registry
    }

    pub fn count_run(&self, source: &str, outcome: &str, seconds: f64) {
        self.runs.get_or_create(&vec![("source", label(source)), ("outcome", outcome.to_owned())]).inc();
        self.run_seconds.get_or_create(&vec![("source", label(source))]).observe(seconds);
    }
}

impl Runtime {
    /// `route` is a pattern, such as `/badges/{file}`.
    pub fn count_response(&self, route: &str, status: u16, took: Duration) {
        self.metrics.requests.get_or_create(&vec![("route", route.to_owned()), ("status", status.to_string())]).inc();
        self.metrics.request_seconds.get_or_create(&vec![("route", route.to_owned())]).observe(took.as_secs_f64());
    }
}

/// Escapes a label value, which the encoder does not do.
fn label(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}
