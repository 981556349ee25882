//! Records which state of a watched table a run measured, and decides whether a fault that it found is provisional.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::{Check, Outcome, Report};
use hallmark_governance::{Entry, Facts, Fqn};
use hallmark_store::{Markers, Run, WatchState};

use super::Runs;
use crate::Result;
use crate::sources::markers;

/// After this many watch intervals without a change, a load is taken to be complete.
pub(crate) const INTERVALS_TO_COMPLETE: i32 = 20;
/// A table that keeps changing and failing gets an incident after this many watch intervals.
const MAX_PROVISIONAL_INTERVALS: i32 = 240;
/// How long a run waits for its table's markers.
const LOOK_TIMEOUT: Duration = Duration::from_secs(10);

/// The markers that were read as a run began.
pub(super) struct Start {
    earlier: Option<WatchState>,
    markers: Markers,
    at: DateTime<Utc>,
    is_writing: bool,
    interval: TimeDelta,
}

impl Runs {
    /// `None` if the table is not watched, or its source does not answer.
    pub(super) async fn look_before(&self, fqn: &Fqn) -> Result<Option<Start>> {
        let Some(interval) = self.settings().source(&fqn.source).and_then(|source| source.watch_interval().ok()) else {
            return Ok(None);
        };
        let (earlier, at) = (self.store.read().await?.watch(fqn).await?.map(|(state, _)| state), self.moment().now);
        let read = earlier.iter().flat_map(|state| state.markers.keys()).filter_map(|key| key.parse().ok());
        let (markers, is_writing) = self.markers([fqn.clone()].into_iter().chain(read).collect()).await;
        Ok(markers.contains_key(&fqn.key()).then_some(Start { earlier, markers, at, is_writing, interval }))
    }

    /// The table's watch state after a run. It also marks the run as provisional, if it is.
    pub(super) async fn look_after(
        &self,
        start: Start,
        facts: &Facts,
        run: &mut Run,
        report: &Report,
    ) -> Result<WatchState> {
        let Start { earlier, mut markers, at, is_writing, interval } = start;
        let differs = |old: &Markers, new: &Markers| {
            new.iter().any(|(key, marker)| old.get(key).is_some_and(|old| old != marker))
        };
        let is_suspect = run.started_by == Entry::SYSTEM && !run.origin.unreachable && is_suspect(facts, report);
        let mut has_changed = is_writing || earlier.as_ref().is_some_and(|earlier| differs(&earlier.markers, &markers));
        if is_suspect && !has_changed {
            has_changed = differs(&markers, &self.markers(vec![run.fqn.clone()]).await.0);
        }
        let loaded_at = if has_changed { Some(at) } else { earlier.and_then(|earlier| earlier.loaded_at) };

        let complete_at = loaded_at.map(|at| at + interval * INTERVALS_TO_COMPLETE).filter(|complete| *complete > at);
        let first_provisional = facts.evidence.marks.iter().take_while(|point| point.is_provisional).last();
        let is_overdue = first_provisional.is_some_and(|first| at - first.at >= interval * MAX_PROVISIONAL_INTERVALS);
        // A lineage event that reports a write says that the load is complete.
        let is_declared_complete = facts
            .lineage
            .written_at
            .is_some_and(|written| facts.evidence.latest.as_ref().is_none_or(|run| written > run.started_at));
        run.origin.provisional_until = complete_at.filter(|_| is_suspect && !is_overdue && !is_declared_complete);

        // A run that ended in an error may not have reached all the tables that its rules read.
        if report.outcome != Outcome::Error {
            let read = self.referenced(&run.fqn, &run.contract, &report.referenced).await?;
            markers.retain(|key, _| *key == run.fqn.key() || read.iter().any(|fqn| fqn.key() == *key));
            let unseen: Vec<_> = read.into_iter().filter(|fqn| !markers.contains_key(&fqn.key())).collect();
            markers.extend(self.markers(unseen).await.0);
        }
        Ok(WatchState { markers, read_at: at, is_measured: true, changed_at: None, loaded_at, is_over_budget: false })
    }

    /// The other tables that a table's run read. `contract` is a digest, and `names` has their names in it.
    pub(crate) async fn referenced<T>(
        &self,
        fqn: &Fqn,
        contract: &str,
        names: &std::collections::BTreeMap<String, T>,
    ) -> Result<Vec<Fqn>> {
        let mut read = Vec::new();
        if !names.is_empty() {
            let text = self.tables.text(&mut self.store.read().await?, contract).await?;
            let (contract, _) = self.tables.load_contract(&text, fqn).await?;
            for table in contract.tables.iter().filter(|table| names.contains_key(&table.name)) {
                read.push(self.datasets.table_meant(fqn, Some(&table.physical_name)).await?);
            }
        }
        Ok(read)
    }

    /// Also says whether a writer shows that it has not finished.
    async fn markers(&self, tables: Vec<Fqn>) -> (Markers, bool) {
        let (seen, _) = tokio::time::timeout(LOOK_TIMEOUT, self.sources.look(tables)).await.unwrap_or_default();
        let is_writing = seen.values().flatten().any(|marker| marker.is_writing);
        (seen.into_iter().map(|(key, marker)| (key, markers::stored(&marker))).collect(), is_writing)
    }
}

/// Whether a run found something new that would open an incident or a review, and that half a load could explain.
fn is_suspect(facts: &Facts, report: &Report) -> bool {
    let before =
        facts.evidence.marks.iter().find(|point| !point.is_provisional && !point.is_replayed && point.rows.is_some());
    let rows = before.and_then(|point| point.rows).zip(report.tables.first().and_then(|table| table.rows));
    let has_dropped = rows.is_some_and(|(before, now)| {
        before > 0 && u128::from(now) * 100 <= u128::from(before) * u128::from(100 - facts.policy.drop_percent)
    });
    let is_new = !facts.dataset.is_failing
        && (report.outcome == Outcome::Failed || report.checks.iter().any(Check::is_anomalous));
    let was_error = facts
        .evidence
        .marks
        .iter()
        .find(|point| !point.is_provisional)
        .is_some_and(|point| point.outcome == Outcome::Error);
    has_dropped || is_new || (report.outcome == Outcome::Error && !was_error)
}
