//! Metrics for Prometheus, and the readiness check for load balancers.

use std::collections::BTreeMap;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use crate::admin::Admin;
use crate::home::files;
use crate::home::pause::Pause;
use crate::runtime::metrics::Labels;
use crate::{Error, Result};

impl Admin {
    /// In the OpenMetrics text format.
    pub async fn metrics(&self) -> Result<String> {
        let mut registry = self.metrics.registry();

        let (tables, mut states) = (Family::<Labels, Gauge>::default(), BTreeMap::new());
        let is_trusted = self.must_be_trusted().is_ok();
        for summary in if is_trusted { self.search.summaries().await? } else { Vec::new() } {
            *states
                .entry(serde_json::to_value(summary.badge.state)?.as_str().unwrap_or_default().to_owned())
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

    /// Fails if a load balancer should not send requests to this server.
    pub async fn must_be_ready(&self) -> Result<()> {
        if self.is_stopping() {
            return Err(Error::Stopping);
        }
        self.store.journal_end().await?;
        // Gates and queries write, to log their use.
        let folder = self.home.folder().to_owned();
        tokio::task::spawn_blocking(move || files::must_have_room(&folder)).await??;
        Pause::must_be_resumed(self.home.folder()).and_then(|()| self.must_be_trusted())
    }
}
