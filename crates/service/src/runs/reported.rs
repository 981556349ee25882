//! Records runs that a pipeline reports for a table that the server cannot read.

use hallmark_governance::ErrorCode;
use std::collections::BTreeSet;

use chrono::{SubsecRound, TimeDelta};
use hallmark_contract::Report;
use hallmark_governance::{Actor, Origin};
use hallmark_measure::Exemption;
use hallmark_text::names;

use crate::runs::Runs;
use crate::runs::checks::RunView;
use crate::{Error, Result};

/// How far a pipeline's clock may be ahead of the server's.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(5);
/// The oldest report accepted. Older ones could fill a streak with days on which nobody was watching.
const MAX_DELAY: TimeDelta = TimeDelta::hours(6);

impl Runs {
    /// Records a report on the caller's authority, without its samples.
    pub async fn report_run(&self, actor: &Actor, name: &str, report: Report) -> Result<RunView> {
        let (facts, now) = (self.authorize_run(actor, name).await?, self.moment().now);
        let fqn = &facts.dataset.fqn;
        if facts.is_in_source {
            return Err(Error::conflict(
                ErrorCode::MeasuredByServer,
                format!("{fqn} is in one of the server's sources, so the server measures it itself"),
            ));
        }
        let origin = Origin { reported_by: Some(actor.email.clone()), ..Origin::default() };
        let run = self.new_run(&facts, &actor.email, report.checked_at.trunc_subsecs(3).min(now), origin)?;
        if facts.dataset.rules() != Some(&report.rules_digest) || report.days_off != facts.dataset.days_off() {
            let message = format!(
                "it was not measured under the rules and days off in force for {fqn}; put the contract first, or check against the server's"
            );
            return Err(Error::conflict(ErrorCode::RulesDiffer, message));
        }
        if report.exemption == Some(Exemption::Attested)
            && !self.sources.attestations().await?.contains_key(&names::fold(&fqn.source))
        {
            let message = format!(
                "the engine could not show that its account is exempt from row filters and masks; an admin can say so with `hallmark source attest {}`",
                fqn.source
            );
            return Err(Error::conflict(ErrorCode::NotAttested, message));
        }
        let expected: BTreeSet<_> = facts.outline.iter().flat_map(|outline| &outline.checks).collect();
        let found: BTreeSet<_> = report.checks.iter().map(|check| (&check.id, &check.kind)).collect();
        let faults = [
            (report.format != Report::FORMAT, "format", "the report is of a format that this server does not know"),
            (
                report.tables.len() != 1 || found != expected,
                "checks",
                "a report is of one table, and has each of its checks",
            ),
            (report.outcome != report.tally().outcome(), "outcome", "the report's outcome is not that of its checks"),
            (
                !(now - MAX_DELAY..=now + CLOCK_SKEW).contains(&report.checked_at),
                "checked_at",
                "a report must be of the past six hours",
            ),
        ];
        if let Some((_, field, message)) = faults.into_iter().find(|(is_faulty, ..)| *is_faulty) {
            return Err(Error::invalid(field, message));
        }
        let mut write = self.writes.begin().await?;
        write.settled(fqn).await?;
        write.note_columns_in(fqn, &report).await?;
        write.transaction.begin_run(&run).await?;
        write
            .transaction
            .finish_run(&run, &Report { checked_at: run.started_at, ..report.without_samples() }, write.moment.now)
            .await?;
        write.settled(fqn).await?;
        write.commit().await?;
        self.run(actor, &run.id).await
    }
}
