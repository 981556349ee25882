//! The changes that open a recertification of a certified table.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Days, NaiveDate, TimeDelta, Utc};
use hallmark_contract::ColumnReport;
use hallmark_text::words;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::evidence::lineage;
use crate::{Certification, Facts, Moment, ReviewFrequency, RunPoint, RunSummary, Structure};

/// The SLA may be missed for this many cycles in a row.
pub(crate) const MISSES_ALLOWED: usize = 3;
/// An anomalous value that was approved opens no review for this long, after which it is the baseline.
const BASELINE_WINDOW: TimeDelta = TimeDelta::days(14);
/// For this long after a table doubles, a return to its earlier size counts as the fix of a duplicate load.
const DOUBLE_LOAD_WINDOW: TimeDelta = TimeDelta::days(7);
/// The maximum number of column changes that a review lists.
const MAX_CHANGES: usize = 50;

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::IntoStaticStr,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Trigger {
    #[default]
    ReviewDate,
    SchemaChange,
    LocationChange,
    SlaBreach,
    Anomaly,
    VolumeDrop,
    JobChange,
    OriginChange,
    CoverageLost,
    /// One person approved the table, and its policy now requires three.
    PolicyChange,
    /// Opened by a steward, for example because an upstream source system was replaced.
    Declared,
    /// The key that signed the table's certificate has been marked as compromised.
    KeyCompromised,
    /// The server was restored to an earlier state, so a later revocation may have been lost.
    Restored,
}

/// One cause of an open review.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Triggered {
    pub trigger: Trigger,
    pub detail: String,
    /// The last day before the table is downgraded.
    pub grace_until: NaiveDate,
}

impl Trigger {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Facts {
    /// A cause of a review, with a grace period that starts on `from`.
    pub fn triggered(&self, trigger: Trigger, detail: String, from: NaiveDate) -> Triggered {
        Triggered { trigger, detail, grace_until: from + Days::new(self.policy.grace_days.into()) }
    }
}

/// The causes that apply now, whether or not the open review has them.
pub(crate) fn triggers(facts: &Facts, certification: &Certification, moment: Moment) -> Vec<Triggered> {
    let notice = Days::new(if certification.terms.review_frequency == ReviewFrequency::Monthly { 7 } else { 30 });
    let due = certification.next_review_date.filter(|due| *due - notice <= moment.today());
    let mut found: Vec<_> = due
        .map(|due| facts.triggered(Trigger::ReviewDate, format!("its review is due on {due}"), due))
        .into_iter()
        .collect();

    found.extend(
        lineage::changes(facts, certification)
            .into_iter()
            .map(|(trigger, detail)| facts.triggered(trigger, detail, moment.today())),
    );

    let had_three = certification.recommendation.is_some() || certification.was_recommended;
    if facts.policy.needs_three_people() && !had_three && certification.imported.is_none() {
        let detail = format!("one person approved it, and its policy `{}` takes three", facts.policy.name);
        found.push(facts.triggered(Trigger::PolicyChange, detail, moment.today()));
    }
    // The approver has seen everything up to the run that they approved.
    let approved = facts.evidence.approved.as_ref().filter(|run| certification.approved_run.as_ref() == Some(&run.id));
    let Some(seen) = approved.map(|run| run.started_at).or(certification.certified_at) else { return found };
    let is_new = |run: &&RunSummary| run.started_at >= seen && certification.approved_run.as_ref() != Some(&run.id);
    // A run in which one check ended in an error has still read the table's columns and rows.
    let has_read = |run: &&RunSummary| run.rows.is_some() && facts.dataset.rules() == Some(&run.rules);
    let newest = facts.evidence.latest.as_ref().filter(has_read).or(facts.evidence.conclusive.as_ref());
    let Some(run) = newest.filter(|run| is_new(run) && !run.origin.is_provisional()) else { return found };
    let details = [
        (Trigger::SchemaChange, approved.and_then(|approved| approved.structure().changes_to(&run.structure()))),
        (Trigger::LocationChange, approved.and_then(|approved| location_change(approved, run))),
        (Trigger::SlaBreach, sla_breach(facts, run, seen)),
        (Trigger::Anomaly, anomaly(approved, run)),
        (Trigger::VolumeDrop, volume_drop(facts, run, seen)),
    ];
    let day = moment.day_of(run.started_at);
    found.extend(details.into_iter().filter_map(|(trigger, detail)| Some(facts.triggered(trigger, detail?, day))));
    found
}

impl Structure {
    /// Describes what differs in `after`. A physical type or view query known on only one side is not a difference.
    pub fn changes_to(&self, after: &Self) -> Option<String> {
        let by_name = |columns: &[ColumnReport]| -> HashMap<_, _> {
            columns.iter().map(|column| (column.name.to_lowercase(), column.clone())).collect()
        };
        let (old_columns, new_columns) = (by_name(&self.schema), by_name(&after.schema));
        let removed = self
            .schema
            .iter()
            .filter(|old| !new_columns.contains_key(&old.name.to_lowercase()))
            .map(|old| format!("`{}` was removed", old.name));
        let unchanged: HashSet<_> =
            self.schema.iter().map(|old| (&old.name, &old.data_type, &old.physical_type)).collect();
        let others = after
            .schema
            .iter()
            .filter(|new| !unchanged.contains(&(&new.name, &new.data_type, &new.physical_type)))
            .filter_map(|new| {
                let Some(old) = old_columns.get(&new.name.to_lowercase()) else {
                    return Some(format!("`{}` was added", new.name));
                };
                let types = [
                    Some((&old.data_type, &new.data_type)),
                    old.physical_type.as_ref().zip(new.physical_type.as_ref()),
                ];
                let (from, to) = types.into_iter().flatten().find(|(from, to)| from != to)?;
                Some(format!("`{}` went from {from} to {to}", new.name))
            });
        let queries = self.definition.as_ref().zip(after.definition.as_ref()).filter(|(old, new)| old != new);
        let redefined = queries.map(|(_, digest)| format!("the view has a new query ({digest:.8})"));
        let mut changes: Vec<_> = redefined.into_iter().chain(removed).chain(others).collect();
        if changes.len() > MAX_CHANGES {
            let more = format!("{} more columns changed", words::grouped(changes.len() - MAX_CHANGES));
            changes.splice(MAX_CHANGES.., [more]);
        }
        // A table that is gone has failed, and has no schema to compare.
        (!changes.is_empty() && !after.schema.is_empty()).then(|| words::listed(changes))
    }
}

fn location_change(approved: &RunSummary, run: &RunSummary) -> Option<String> {
    let (before, after) = (approved.origin.location.as_ref()?, run.origin.location.as_ref()?);
    (before != after).then(|| format!("it has moved from {before} to {after}"))
}

/// Counts only measured cycles: while the server was down, the table is not known to have been late.
fn sla_breach(facts: &Facts, run: &RunSummary, seen: DateTime<Utc>) -> Option<String> {
    let is_lacking = run.freshness.failed > 0;
    let has_lacked_since =
        |lapse| facts.cycles.after(lapse).nth(MISSES_ALLOWED).is_some_and(|deadline| deadline <= run.started_at);
    let mut cycles = facts.by_cycle(run.started_at);
    let is_always_late = (0..=MISSES_ALLOWED).all(|_| {
        cycles
            .next()
            .is_some_and(|(start, marks)| start > seen && facts.verdict(marks, |mark| mark.is_on_time) == Some(false))
    });
    (is_lacking && (is_always_late || facts.late_since(run).is_some_and(has_lacked_since)))
        .then(|| "its freshness SLA has been missed for more than three cycles in a row".to_owned())
}

fn anomaly(approved: Option<&RunSummary>, run: &RunSummary) -> Option<String> {
    let recent = approved.filter(|approved| run.started_at - approved.started_at < BASELINE_WINDOW);
    let is_accepted = |id: &String, value: Option<f64>| {
        let seen = recent.and_then(|approved| *approved.anomalies.get(id)?);
        seen.zip(value).is_some_and(|(seen, value)| (value - seen).abs() <= seen.abs() / 5.0)
    };
    let new: Vec<_> = run.anomalies.iter().filter(|(id, value)| !is_accepted(id, **value)).map(|(id, _)| id).collect();
    (!new.is_empty()).then(|| format!("{} found an anomaly", words::quoted(new)))
}

fn volume_drop(facts: &Facts, run: &RunSummary, seen: DateTime<Utc>) -> Option<String> {
    let last_cycle = facts.cycles.back_from(run.started_at).nth(1)?;
    let recent = last_cycle.min(run.started_at - TimeDelta::days(1)).max(seen)..=run.started_at;
    let marks = || {
        facts
            .evidence
            .marks
            .iter()
            .filter(|mark| !mark.is_replayed && !mark.is_provisional && mark.id != run.id && mark.rows.is_some())
    };
    // After a gap in the runs, compare with the last run before the gap.
    let previous = marks().find(|mark| (seen..=run.started_at).contains(&mark.at));
    let most = marks()
        .filter(|mark| recent.contains(&mark.at))
        .chain(previous)
        .filter(|mark| !facts.dataset.is_dismissed(&mark.id));
    let (before, after) = (most.filter_map(|mark| mark.rows).max().filter(|rows| *rows > 0)?, run.rows?);
    let is_drop_from =
        |before: u64| u128::from(after) * 100 <= u128::from(before) * u128::from(100 - facts.policy.drop_percent);
    let lately: Vec<_> = marks().filter(|mark| mark.at >= seen && mark.at <= run.started_at).collect();
    let undoes = |pair: &[&RunPoint]| {
        let (newer, older) = (pair[0].rows.unwrap_or(0), pair[1].rows.unwrap_or(0));
        let has_doubled =
            (1.8..=2.2).contains(&(newer as f64 / older as f64)) && run.started_at - pair[0].at < DOUBLE_LOAD_WINDOW;
        has_doubled && before as f64 <= newer as f64 * 1.1 && !is_drop_from(older)
    };
    (is_drop_from(before) && !lately.windows(2).any(undoes))
        .then(|| format!("it fell from {} to {}", words::grouped(before), words::counted(after, "row")))
}
