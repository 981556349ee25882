//! Writing a contract: a first draft from the table's profile, and a trial that leaves no trace.

use hallmark_contract::Report;
use hallmark_governance::{Actor, Facts, must_build};

use crate::{App, Error, Job, Measured, Result};

impl App {
    /// A contract that the table passes. It may list a column's values, so it takes the right to see rows.
    pub async fn draft_contract(&self, actor: &Actor, name: &str) -> Result<String> {
        let facts = self.to_draft_for(actor, name).await?;
        let (target, mask) = (self.target(&facts.dataset.fqn)?, self.mask_for(actor, &facts));
        let drafted = self.look(Job::Profile { target, now: self.moment().now, mask }).await;
        drafted.map_err(|cause| Error::conflict("unreadable_table", cause))
    }

    /// Measures a table under a contract that is not saved. Nothing is recorded, and no badge changes.
    pub async fn try_contract(&self, actor: &Actor, name: &str, text: &str) -> Result<Report> {
        let facts = self.to_draft_for(actor, name).await?;
        let job = self.job_under(&facts, text.to_owned(), self.moment().now).await?;
        let _turn = self.turn_to_measure(&facts.dataset.fqn).await;
        let measured = self.ask::<Measured>(Job::Measure(job.into())).await;
        let mut report = measured.map_err(|cause| Error::conflict("unreadable_table", cause))?.report;
        report.checks.iter_mut().for_each(|check| check.message = self.settings().without_paths(&check.message));
        self.redact(actor, &facts.dataset.fqn, std::slice::from_mut(&mut report)).await?;
        Ok(report)
    }

    async fn to_draft_for(&self, actor: &Actor, name: &str) -> Result<Facts> {
        let fqn = self.resolve("fqn", name).await?;
        must_build(&self.present(&fqn).await?.0, actor, "write a contract")?;
        self.readable(actor, &fqn).await
    }
}
