//! When the scheduler must next run a table's checks or update its state.

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::Outcome;

use crate::evidence::streak::RECORD_DAYS;
use crate::{Facts, Moment, Status};

/// Checks run this long before the SLA expires, so that a new load is seen before the badge turns amber.
const SLA_MARGIN: TimeDelta = TimeDelta::minutes(5);
const LATE_RECHECK: TimeDelta = TimeDelta::hours(1);

impl Facts {
    /// When the checks are next due. If that is in the past, a single run catches up.
    pub fn next_check(&self) -> Option<DateTime<Utc>> {
        let (dataset, status) = (&self.dataset, self.dataset.status());
        let contract = dataset.contract.as_ref().filter(|_| self.is_in_source && status != Some(Status::Deprecated))?;
        let Some(latest) = &self.evidence.latest else {
            return Some(self.lineage.written_at.unwrap_or(self.cycles.next(contract.at)));
        };
        let last = latest.started_at;
        let mut times = vec![self.cycles.next(last)];
        times.extend(
            self.reprocessed_by().into_iter().chain(self.lineage.written_at).chain(latest.origin.provisional_until),
        );
        if latest.outcome == Outcome::Error && !latest.origin.is_provisional() {
            let errors = self
                .evidence
                .marks
                .iter()
                .filter(|mark| !mark.is_replayed)
                .take_while(|mark| mark.outcome == Outcome::Error)
                .count();
            // Retrying an unreachable source is cheap, but a run that ends in an error may take an hour.
            let most = if latest.origin.unreachable { 15 } else { 6 * 60 };
            times.push(last + TimeDelta::minutes(most.min(1 << errors.saturating_sub(1).min(10))));
        } else if matches!(status, Some(Status::Certified | Status::PendingReview)) {
            times.extend(
                latest.fresh_until.into_iter().flat_map(|lapse| [lapse - SLA_MARGIN, lapse + TimeDelta::seconds(1)]),
            );
            times.extend((latest.freshness.failed > 0).then_some(last + LATE_RECHECK));
        }
        times.into_iter().filter(|time| *time > last).min()
    }

    /// Until when the table's status, stage, badge, score and tasks stay the same, if nothing is written.
    pub fn unchanged_until(&self, moment: Moment) -> DateTime<Utc> {
        let floor = self.cycles.shifted(moment.now, -RECORD_DAYS);
        let oldest = self.evidence.marks.iter().rfind(|mark| mark.at > floor);
        let forgotten = oldest.map(|mark| self.cycles.shifted(mark.at, RECORD_DAYS).max(moment.now));
        forgotten.into_iter().fold(self.next_change(moment), Ord::min)
    }

    /// The first time at which a check is due, or at which an event may need to be logged.
    pub fn next_wake(&self, moment: Moment) -> DateTime<Utc> {
        self.next_check().into_iter().fold(self.next_change(moment), Ord::min)
    }

    /// The first time at which an event may need to be logged.
    pub fn next_change(&self, moment: Moment) -> DateTime<Utc> {
        let run = self.evidence.conclusive.as_ref();
        let lapses =
            run.map(|run| self.cycles.two_after(run.started_at)).into_iter().chain(run.and_then(|run| run.fresh_until));
        let changes = lapses
            .map(|last| last + TimeDelta::milliseconds(1))
            .chain(self.escalation())
            .chain(self.unmeasured_from())
            .chain([self.cycles.next(moment.now)]);
        let tomorrow = moment.end_of(moment.today()).unwrap_or(moment.now + TimeDelta::days(1));
        changes.filter(|time| *time > moment.now).fold(tomorrow, Ord::min)
    }
}
