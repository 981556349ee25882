//! A table's freshness SLA: its current state, recent cycles and outages.

use chrono::{DateTime, Utc};
use hallmark_contract::Outcome;

use crate::evidence::outcomes;
use crate::lifecycle::triggers::MISSES_ALLOWED;
use crate::{Facts, Moment, Pillar, Record, RunPoint, RunSummary, standing};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sla {
    pub state: SlaState,
    /// Up to [`Sla::CYCLES`] cycles, oldest first, starting at the first cycle that has a run.
    pub cycles: Vec<(DateTime<Utc>, Cycle)>,
    /// The cycles of the past 30 days that were on time.
    pub record: Record,
    pub next_deadline: DateTime<Utc>,
    /// If it is on time now, when the first of the latest runs in a row found it so.
    pub on_time_at: Option<DateTime<Utc>>,
    /// When the table's current data stops, or stopped, being fresh.
    pub fresh_until: Option<DateTime<Utc>>,
    /// The median age of the newest data when a check found it: how long a consumer can expect to wait for an event.
    pub usual_age_seconds: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SlaState {
    /// Late for more than three cycles, or no longer measured.
    Broken,
    Late,
    OnTime,
    /// It declares no SLA, or has never been measured.
    NotMeasured,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cycle {
    OnTime,
    Late,
    /// Every run in it ended in an error.
    Unreadable,
    NotChecked,
}

/// Cycles in a row in which a table was late or could not be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outage {
    pub from: DateTime<Utc>,
    /// The start of the next cycle that was on time or, if it has ended within this cycle, when it was found on time.
    pub until: Option<DateTime<Utc>>,
    pub cycles: u64,
}

impl Sla {
    pub const CYCLES: usize = 30;

    /// Oldest first. A cycle that was not checked neither ends an outage nor counts in it.
    pub fn outages(&self) -> Vec<Outage> {
        let mut outages: Vec<Outage> = Vec::new();
        for (start, cycle) in &self.cycles {
            match (cycle, outages.last_mut().filter(|last| last.until.is_none())) {
                (Cycle::Late | Cycle::Unreadable, Some(open)) => open.cycles += 1,
                (Cycle::Late | Cycle::Unreadable, None) => {
                    outages.push(Outage { from: *start, until: None, cycles: 1 })
                }
                (Cycle::OnTime, Some(open)) => open.until = Some(*start),
                _ => {}
            }
        }
        outages.iter_mut().for_each(|outage| outage.until = outage.until.or(self.on_time_at));
        outages
    }
}

impl Facts {
    /// When the table became late: the SLA's expiry, but no earlier than the last on-time run (or the first run).
    /// Otherwise one load of old timestamps would make the table late for days when it was on time or unmeasured.
    pub(crate) fn late_since(&self, run: &RunSummary) -> Option<DateTime<Utc>> {
        let marks = &self.evidence.marks;
        let last_on_time = marks.iter().find(|mark| mark.is_on_time == Some(true)).or(marks.last());
        Some(run.fresh_until?).max(last_on_time.map(|mark| mark.at))
    }

    pub fn sla(&self, moment: Moment) -> Sla {
        let judge = |marks: &[RunPoint]| match self.verdict(marks, |mark| mark.is_on_time) {
            Some(true) => Cycle::OnTime,
            Some(false) => Cycle::Late,
            None if !marks.is_empty() && marks.iter().all(|mark| mark.outcome == Outcome::Error) => Cycle::Unreadable,
            None => Cycle::NotChecked,
        };
        let (marks, mut cycles, mut ages, mut seen) = (&self.evidence.marks, Vec::new(), Vec::new(), 0);
        for (start, in_cycle) in self.by_cycle(moment.now).take(Sla::CYCLES) {
            if seen == marks.len() {
                break;
            }
            seen += in_cycle.len();
            cycles.push((start, judge(in_cycle)));
            // Take the cycle's minimum, since later checks between two loads only see the same data get older.
            ages.extend(in_cycle.iter().filter_map(|mark| mark.age_seconds).min());
        }
        cycles.reverse();
        let run = self.evidence.conclusive.as_ref().filter(|run| run.freshness.attempted() > 0);
        let fresh_until = run.and_then(|run| run.fresh_until);
        let is_long =
            |lapse| self.cycles.after(lapse).nth(MISSES_ALLOWED).is_some_and(|deadline| deadline <= moment.now);
        let state = match standing(self, moment).badge.pillars.freshness {
            _ if run.is_none() => SlaState::NotMeasured,
            Pillar::Met => SlaState::OnTime,
            Pillar::NotMet if !run.and_then(|run| self.late_since(run)).is_some_and(is_long) => SlaState::Late,
            Pillar::NotMet | Pillar::NotMeasured => SlaState::Broken,
        };
        let on_time = marks.iter().take_while(|mark| state == SlaState::OnTime && mark.is_on_time == Some(true));
        Sla {
            state,
            cycles,
            on_time_at: on_time.last().map(|mark| mark.at),
            record: self.punctuality(moment.now),
            next_deadline: self.cycles.next(moment.now),
            fresh_until,
            usual_age_seconds: outcomes::median(ages),
        }
    }
}
