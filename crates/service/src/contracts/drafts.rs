//! Drafts a contract from a table's profile, and tries a contract without saving it.

use hallmark_contract::Report;
use hallmark_governance::ErrorCode;
use hallmark_governance::{Actor, Facts, Right, Step, authorize};
use hallmark_warehouse::{Job, Measured};

use crate::contracts::Contracts;
use crate::{Error, Result};

/// A run that was not recorded.
#[derive(Debug, Clone, serde::Serialize, utoipa::ToSchema)]
pub struct Trial {
    pub table_fqn: String,
    #[serde(flatten)]
    pub report: Report,
    /// What the table's policy asks for, and the proposal would take away.
    pub warnings: Vec<String>,
}

impl Contracts {
    /// Measures a table under its proposed contract. Nothing is recorded, and no badge changes.
    pub async fn try_proposal(&self, actor: &Actor, name: &str) -> Result<Trial> {
        let facts = self.authorize_draft(actor, name).await?;
        let proposal = facts
            .dataset
            .proposal
            .as_ref()
            .ok_or_else(|| Error::conflict(ErrorCode::NoProposal, "no change to its rules is waiting"))?;
        let text = self.tables.text(&mut self.store.read().await?, &proposal.digest).await?;
        let (report, warnings) =
            (self.try_contract(actor, name, &text).await?, self.policy_warnings(&facts, &text).await);
        Ok(Trial { table_fqn: facts.dataset.fqn.to_string(), report, warnings })
    }

    /// A warning for each demand of the table's policy that it meets now, and would not under this contract.
    pub(crate) async fn policy_warnings(&self, facts: &Facts, contract: &str) -> Vec<String> {
        let after =
            Facts { outline: Some(self.tables.outline_of(contract, &facts.dataset.fqn).await), ..facts.clone() };
        let (before, after) = (facts.unmet(Step::Renew, self.moment()), after.unmet(Step::Renew, self.moment()));
        let new = after.into_iter().filter(|unmet| !before.contains(unmet));
        new.map(|unmet| {
            format!(
                "the proposal would break the policy `{}`, so that the table could not be renewed: {}",
                facts.policy.name, unmet.message
            )
        })
        .collect()
    }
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
