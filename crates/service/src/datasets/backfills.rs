//! Logs a rewrite of a table's past data, and tells those who recorded a report on the earlier data.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use hallmark_governance::{Actor, Command, Entry, Event, Facts};
use hallmark_store::LogFilter;
use hallmark_text::words;
use hallmark_warehouse::Job;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::datasets::Datasets;
use crate::writes::transaction::WriteTransaction;
use crate::{DatasetView, Result, Topic, input};

/// The most reports that one notice names.
const MAX_NAMED: usize = 10;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Backfill {
    pub reason: String,
    /// The first day that the rewritten rows are about. A report from before that day is not affected.
    #[schema(format = Date)]
    pub from: Option<String>,
    /// The last such day.
    #[schema(format = Date)]
    pub to: Option<String>,
}

impl Datasets {
    pub async fn declare_backfill(&self, actor: &Actor, name: &str, body: Backfill) -> Result<DatasetView> {
        let (fqn, reason) = (self.sources.resolve("fqn", name).await?, input::required("reason", &body.reason)?);
        let (from, to) = (input::date("from", body.from.as_deref())?, input::date("to", body.to.as_deref())?);
        let mut write = self.writes.begin().await?;
        let facts = write.command(&fqn, actor, Command::DeclareBackfill { reason: reason.clone(), from, to }).await?;
        tell_recorders(&mut write, &facts, from, &format!("Reason: {reason}")).await?;
        write.note_write(&fqn);
        write.commit().await?;
        Ok(self.dataset_view(&facts, self.moment()))
    }

    /// Logs a backfill if the table's versions show one. `before` is from before the run that found `version`.
    pub(crate) async fn note_rewrite(&self, before: &Facts, version: Option<u64>) -> Result<()> {
        let earlier = [&before.evidence.latest, &before.evidence.conclusive]
            .into_iter()
            .flatten()
            .find_map(|run| Some((run.version?, run.started_at)));
        let Some(((after, since), last)) = earlier.zip(version).filter(|((after, _), last)| after < last) else {
            return Ok(());
        };
        let fqn = &before.dataset.fqn;
        // A source that cannot list its versions leaves a backfill to be declared.
        let found = self
            .sources
            .read_job::<Option<u64>>(Job::Rewrite { target: self.sources.target(fqn)?, since, after, last })
            .await;
        let Ok(Some(version)) = found else { return Ok(()) };
        let mut write = self.writes.begin().await?;
        if write.transaction.is_new_reminder(&format!("backfill {} {version}", fqn.key())).await? {
            let mut facts = write.settled(fqn).await?;
            write
                .record(
                    &mut facts,
                    Entry::SYSTEM,
                    Event::Backfilled { reason: None, from: None, to: None, version: Some(version) },
                )
                .await?;
            tell_recorders(&mut write, &facts, None, &format!("Its version {version} deleted or replaced rows."))
                .await?;
        }
        write.commit().await
    }
}

async fn tell_recorders(
    write: &mut WriteTransaction<'_>,
    facts: &Facts,
    from: Option<NaiveDate>,
    why: &str,
) -> Result<()> {
    let (fqn, others) = (&facts.dataset.fqn, facts.dataset.former_names.clone());
    let since = from.and_then(|day| write.moment.end_of(day.pred_opt()?));
    let filter = LogFilter { fqn: Some(fqn.clone()), others, since, ..LogFilter::of_kinds(&["snapshot_pinned"]) };
    let mut reports = BTreeMap::<_, Vec<_>>::new();
    for (_, text) in write.transaction.entries_where(&filter, u64::MAX, u64::MAX).await? {
        if let Entry { actor, at, event: Event::SnapshotPinned { name, .. }, .. } = serde_json::from_str(&text)? {
            reports.entry(actor).or_default().push(format!("“{name}” of {}", write.moment.day_of(at)));
        }
    }
    for (recorder, mut named) in reports {
        if named.len() > MAX_NAMED {
            let more = words::counted((named.len() - MAX_NAMED) as u64, "earlier one");
            named.splice(MAX_NAMED.., [more]);
        }
        let text = format!(
            "Its past data was rewritten after {recorder} recorded {}, whose figures may differ now. {why}",
            words::listed(named)
        );
        write
            .address(|account| account.email == recorder, Topic::Backfill, &fqn.to_string(), &fqn.source, &text)
            .await?;
    }
    Ok(())
}
