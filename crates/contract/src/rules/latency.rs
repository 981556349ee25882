//! Reads `slaProperties`, and checks `latency`, the only one that can be measured.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_measure::{Comparison, LastChange, Metric, Predicate, Value};
use hallmark_text::{names, words};

use super::{Rule, Test};
use crate::odcs::{self, Reader};
use crate::run::{EarlyVerdict, Plan, Planned, Verdict};
use crate::yaml::Node;
use crate::{ColumnSpec, DaysOff, Problem, Table, duration};

const REMEDY: &str = "find out why the last load did not arrive, and run it";

pub(crate) fn read(reader: &mut Reader, root: &Node) -> Result<(), Problem> {
    let default_element = root.text_of("slaDefaultElement")?;
    for node in root.items_of("slaProperties")? {
        node.check_keys("an SLA", &[odcs::SLA])?;
        let property = node.need("property", "an SLA")?;
        let name = property.text()?.trim();
        let limit = match names::fold(name).as_str() {
            "latency" | "freshness" | "ly" => {
                Some(duration::read_sla(node.need("value", "an SLA")?, node.get("unit"))?)
            }
            other => match names::by_edit_distance(other, ["latency", "freshness"])[0] {
                (..=2, meant) => {
                    return Err(
                        property.problem(format!("`{name}` would not be measured"), format!("did you mean `{meant}`?"))
                    );
                }
                _ => None,
            },
        };
        for subject in subjects(reader, node.text_of("element")?.or(default_element), limit.is_some()) {
            let (table, column) = subject.clone().map_or((None, None), |(table, column)| (Some(table), column));
            let test: Box<dyn Test> = match (limit, subject) {
                (None, _) => Box::new(EarlyVerdict::skipped(format!("`{name}` cannot be measured from the table"))),
                (Some(_), Err(cause)) => Box::new(EarlyVerdict::error(cause)),
                (Some(limit), Ok(_)) => Box::new(Latency { column: column.clone(), limit }),
            };
            let mut rule = Rule::new(if limit.is_some() { "latency" } else { name }, table, node, test);
            rule.about.limits = limit.map(|limit| limit.num_seconds() as f64).into_iter().collect();
            rule.columns.extend(column.map(|column| column.label.clone()));
            rule.dimension = "timeliness";
            reader.rules.push(rule.named_and_filtered(node, reader)?);
        }
    }
    Ok(())
}

/// A table and an optional column, or why an SLA's `element` could not be resolved.
type Subject = Result<(usize, Option<Arc<ColumnSpec>>), String>;

fn subjects(reader: &Reader, elements: Option<&str>, is_for_each_table: bool) -> Vec<Subject> {
    let described = reader.tables.iter().take_while(|table| table.is_described).count();
    let home = (described == 1).then_some(0);
    let subject = |element: &str| {
        let is_column = home.is_some_and(|home| reader.tables[home].stored_as(element).is_some());
        match Table::find(&reader.tables, element.trim()).filter(|_| !is_column) {
            Some(table) => Ok((table, None)),
            None => reader.local_reference(element, home).map(|found| (found.table, Some(found.column))),
        }
    };
    match elements {
        Some(elements) => elements.split(',').map(subject).collect(),
        None if described == 1 || (described > 1 && is_for_each_table) => {
            (0..described).map(|table| Ok((table, None))).collect()
        }
        None => vec![Err("the contract describes no table to measure this on".to_owned())],
    }
}

struct Latency {
    column: Option<Arc<ColumnSpec>>,
    limit: TimeDelta,
}

impl Test for Latency {
    fn plan<'a, 'c: 'a>(&'a self, plan: &mut Plan<'c>) -> Planned<'a> {
        let (now, days_off) = (plan.now(), plan.context().days_off.cloned());
        let Some(spec) = &self.column else {
            let verdict = self.of_last_change(plan.info(plan.table)?.last_change, now, days_off.as_ref())?;
            return Ok(Box::new(|_| Ok(verdict)));
        };
        let bound = plan.instants(plan.table, spec)?;
        let compare_to_now = |comparison| Predicate::Compare(bound.field.clone(), comparison, now.into());
        let newest = Metric::Max(bound.field.clone(), plan.filter.clone().and(compare_to_now(Comparison::AtMost)));
        let newest = plan.ask(plan.table, newest, &[])?;
        // A table's age is on its badge, which everyone sees, so only a masked column counts as revealed.
        plan.computed_from.retain(|_| spec.is_masked);
        let ahead = plan.count(compare_to_now(Comparison::Greater), std::slice::from_ref(&bound))?;
        Ok(Box::new(move |answers| {
            let future = answers.count(ahead)?;
            let verdict = match answers.value(newest)?.as_instant() {
                Some(newest) => self.judge(newest, now, days_off.as_ref(), &format!("the newest {}", spec.label)),
                None => {
                    let which = if future > 0 { " that is not in the future" } else { "" };
                    EarlyVerdict::failed(format!("no row has a {}{which}", spec.label)).remedy(REMEDY).into()
                }
            };
            if future == 0 {
                return Ok(verdict);
            }
            let warning = format!("{} in the future", words::counted(future, "value"));
            Ok(verdict
                .warn(&warning, "check the producer's clock, and the column's `defaultTimezone`")
                .shown_by([ahead]))
        }))
    }
}

impl Latency {
    fn of_last_change(
        &self,
        change: Option<LastChange>,
        now: DateTime<Utc>,
        days_off: Option<&DaysOff>,
    ) -> Result<Verdict, EarlyVerdict> {
        let (at, subject) = match change {
            Some(LastChange::Commit(at)) => (at, "the last commit that changed rows"),
            Some(LastChange::FileModified(at)) => {
                (at, "the newest file, by its modification time, which copying resets,")
            }
            Some(LastChange::Before(at)) if !self.judge(at.min(now), now, days_off, "").outcome.is_passing() => {
                (at, "the last write, which the log does not date, is no later than an entry that")
            }
            Some(LastChange::Unrecorded | LastChange::Before(_)) => {
                let early = EarlyVerdict::error("the source keeps no record of when this table's rows last changed");
                return Err(early.remedy("name a date or timestamp column as the SLA's `element`"));
            }
            None => return Err(EarlyVerdict::failed("no change to the table's rows is on record").remedy(REMEDY)),
        };
        let verdict = self.judge(at.min(now), now, days_off, subject);
        // A write may land between the start of a run and the opening of its table.
        let is_ahead = at - now > TimeDelta::minutes(5);
        Ok(if is_ahead { verdict.warn("that time is in the future", "check the clocks") } else { verdict })
    }

    fn judge(&self, newest: DateTime<Utc>, now: DateTime<Utc>, days_off: Option<&DaysOff>, subject: &str) -> Verdict {
        let age = days_off.map_or(now - newest, |days_off| days_off.age(newest, now));
        let aside = if age < now - newest { ", not counting days off" } else { "" };
        let (shown, limit) = (words::duration(age.num_seconds()), words::duration(self.limit.num_seconds()));
        let message = format!("{subject} is {shown} old{aside}; the limit is {limit}");
        let verdict = Verdict::new(age <= self.limit, Value::Number(age.num_seconds().into()), message);
        // A year of five digits cannot be written in RFC 3339.
        let valid_until = days_off
            .map_or(newest.checked_add_signed(self.limit), |days_off| days_off.until(newest, self.limit))
            .filter(|until| chrono::Datelike::year(until) <= 9999);
        Verdict { valid_until, ..verdict.remedy(REMEDY) }
    }
}
