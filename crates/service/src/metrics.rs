//! What Prometheus is told, and whether the server is ready.

use std::collections::BTreeMap;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::home::files;
use crate::resuming::Pause;
use crate::{App, Error, Result};

/// A label's values come from the routes and the settings, never from a request, so there are only so many.
type Labels = Vec<(&'static str, String)>;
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
    pub fn count_run(&self, source: &str, outcome: &str, seconds: f64) {
        self.runs.get_or_create(&vec![("source", label(source)), ("outcome", outcome.to_owned())]).inc();
        self.run_seconds.get_or_create(&vec![("source", label(source))]).observe(seconds);
    }
}

impl App {
    /// `route` is a pattern, such as `/badges/{file}`.
    pub fn count_answer(&self, route: &str, status: u16, took: Duration) {
        self.metrics.requests.get_or_create(&vec![("route", route.to_owned()), ("status", status.to_string())]).inc();
        self.metrics.request_seconds.get_or_create(&vec![("route", route.to_owned())]).observe(took.as_secs_f64());
    }

    /// In the OpenMetrics text format.
    pub async fn metrics(&self) -> Result<String> {
        let (mut registry, own) = (Registry::with_prefix("hallmark"), &self.metrics);
        registry.register("requests", "Requests that this server has answered", own.requests.clone());
        registry.register("request_seconds", "How long they took", own.request_seconds.clone());
        registry.register("runs", "Runs that this server has finished", own.runs.clone());
        registry.register("run_seconds", "How long they took", own.run_seconds.clone());

        let (tables, mut states) = (Family::<Labels, Gauge>::default(), BTreeMap::new());
        let is_trusted = self.must_be_trusted().is_ok();
        for card in if is_trusted { self.cards().await? } else { Vec::new() } {
            *states
                .entry(serde_json::to_value(card.badge.state)?.as_str().unwrap_or_default().to_owned())
                .or_default() += 1;
        }
        states.into_iter().for_each(|(state, count)| _ = tables.get_or_create(&vec![("badge", state)]).set(count));
        registry.register("tables", "Tables, by the state of their badges", tables);
        let mut transaction = self.store.read().await?;
        for (name, help, value) in [
            ("trusted", "0 while an audit has failed, and nothing is signed", usize::from(is_trusted)),
            ("servers", "Servers that have a lease", self.servers()),
            ("log_entries", "Entries in the log", transaction.log_size().await? as usize),
            ("runs_unfinished", "Runs that wait or are under way, on any server", transaction.leases().await?.len()),
            (
                "channels_behind",
                "Mail and webhooks that have a delivery due",
                transaction.due_channels(self.moment().now).await?.len(),
            ),
        ] {
            let gauge = Gauge::<i64>::default();
            gauge.set(value as i64);
            registry.register(name, help, gauge);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map(|()| text).map_err(Error::internal)
    }

    /// Whether a load balancer should send it requests.
    pub async fn must_be_ready(&self) -> Result<()> {
        if self.is_stopping() {
            return Err(Error::Stopping);
        }
        self.store.journal_end().await?;
        // Gates and queries write, to log their use.
        let folder = self.home.folder().to_owned();
        tokio::task::spawn_blocking(move || files::must_have_room(&folder)).await??;
        Pause::must_be_over(self.home.folder()).and_then(|()| self.must_be_trusted())
    }
}

/// The encoder leaves this to its caller.
fn label(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}
