//! Sends jobs to the worker process.

use hallmark_governance::ErrorCode;
use hallmark_governance::Fqn;
use hallmark_measure::{Limits, TableName};
use hallmark_warehouse::{Job, SourceSpec, Target};
use serde::de::DeserializeOwned;

use crate::config::SourceConfig;
use crate::sources::Sources;
use crate::{Error, Result};

impl Sources {
    pub(crate) fn target(&self, fqn: &Fqn) -> Result<Target> {
        let outside = || {
            Error::conflict(
                ErrorCode::NoSource,
                format!("`{}` is not one of the server's sources, so the server cannot read {fqn}", fqn.source),
            )
        };
        let source = self.settings().source(&fqn.source).ok_or_else(outside)?.spec.clone();
        Ok(Target { source, table: TableName { schema: fqn.schema.clone(), table: fqn.table.clone() } })
    }

    pub(crate) async fn ping(&self, source: &SourceSpec) -> Result<(), String> {
        let (warehouse, source) = (self.warehouse.clone(), source.to_owned());
        let answer = tokio::task::spawn_blocking(move || warehouse.ping(&source)).await;
        answer.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
    }

    /// Runs a job that is not a check. It waits for its source's limit first, so a source that hangs blocks no other.
    pub(crate) async fn read_job<T: DeserializeOwned>(&self, job: Job) -> Result<T, String> {
        let settings = self.settings();
        let is_limited = |source: &&SourceConfig| source.most_runs().is_some() && job.reads(&source.spec);
        // A query on several sources skips their limits: it would hold one source's permit while another hangs.
        let limited: Vec<_> = settings.sources.iter().filter(is_limited).collect();
        let _source_permit = self.read_limiter.take(limited.first().copied().filter(|_| limited.len() == 1)).await;
        let _server_permit = self.reading.acquire().await;
        self.run_job(job).await
    }

    pub(crate) async fn run_job<T: DeserializeOwned>(&self, job: Job) -> Result<T, String> {
        self.run_job_within(job, self.config.limits).await
    }

    pub(crate) async fn run_job_within<T: DeserializeOwned>(&self, job: Job, limits: Limits) -> Result<T, String> {
        let answer = self
            .warehouse
            .work(job, limits)
            .await
            .map_err(|cause| self.settings().without_paths(&cause.to_string()))?;
        serde_json::from_str(&answer).map_err(|error| format!("the answer of the job cannot be read: {error}"))
    }
}
