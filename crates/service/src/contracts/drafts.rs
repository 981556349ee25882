//! Drafts a contract from a table's profile, and tries a contract without saving it.

use hallmark_contract::Report;
use hallmark_governance::ErrorCode;
use hallmark_governance::{Actor, Facts, Right, authorize};
use hallmark_warehouse::{Job, Measured};

use crate::contracts::Contracts;
use crate::{Error, Result};

impl Contracts {
    /// Drafts a contract that the table passes. It may list a column's values, so it needs the right to see rows.
    pub async fn draft_contract(&self, actor: &Actor, name: &str) -> Result<String> {
        let facts = self.authorize_draft(actor, name).await?;
        let (target, mask) = (self.sources.target(&facts.dataset.fqn)?, self.datasets.mask_for(actor, &facts));
        let drafted = self.sources.read_job(Job::Profile { target, now: self.moment().now, mask }).await;
        drafted.map_err(|cause| Error::conflict(ErrorCode::UnreadableTable, cause))
    }

    /// Measures a table under a contract that is not saved. Nothing is recorded, and no badge changes.
    pub async fn try_contract(&self, actor: &Actor, name: &str, text: &str) -> Result<Report> {
        let facts = self.authorize_draft(actor, name).await?;
        let job = self.runs.job_under(&facts, text.to_owned(), self.moment().now).await?;
        let _permit = self.sources.run_permits(&facts.dataset.fqn).await;
        let measured = self.sources.run_job::<Measured>(Job::Measure(job.into())).await;
        let mut report = measured.map_err(|cause| Error::conflict(ErrorCode::UnreadableTable, cause))?.report;
        report.checks.iter_mut().for_each(|check| check.message = self.settings().without_paths(&check.message));
        self.datasets.redact(actor, &facts.dataset.fqn, std::slice::from_mut(&mut report)).await?;
        Ok(report)
    }

    pub(crate) async fn authorize_draft(&self, actor: &Actor, name: &str) -> Result<Facts> {
        let fqn = self.sources.resolve("fqn", name).await?;
        authorize(actor, Right::Build(&self.tables.current_facts(&fqn).await?.0), "write a contract")?;
        self.queries.readable(actor, &fqn).await
    }
}
