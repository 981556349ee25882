//! Fuses all the counts, minimums, maximums and sums of a table into one SELECT, so that the table is scanned once.

use std::collections::HashMap;

use bigdecimal::BigDecimal;
use hallmark_measure::{Measured, Metric, Predicate, Request, SourceError, TableId, Value};

use crate::lower::{Class, Guard, Lowering};
use crate::session::Fault;
use crate::tables::Table;
use crate::{Database, Result, failure};

type Cells = HashMap<String, Result<Option<String>>>;

/// The SQL aggregates that answer one request, and those that count the rows which would make the answer wrong.
struct AggregatePlan {
    reading: Reading,
    guards: Vec<(String, Guard)>,
}

enum Reading {
    One(String, Class),
    Sum { parts: Vec<String>, terms: String, non_finite: Option<String>, is_tidied: bool },
}

impl Database {
    /// `None` for a request that needs a statement of its own.
    pub(crate) fn measure_together(&mut self, requests: &[Request]) -> Vec<Option<Result<Measured>>> {
        let plans: Vec<_> = requests.iter().map(|request| self.plan(request).transpose()).collect();
        let mut cells = vec![Cells::new(); self.tables.len()];
        for (position, cells) in cells.iter_mut().enumerate() {
            let of_table = plans.iter().zip(requests).filter(|(_, request)| request.table.0 == position);
            let of_table: Vec<_> =
                of_table.filter_map(|(plan, request)| Some((plan.as_ref()?.as_ref().ok()?, request))).collect();
            let table = self.table(TableId(position));
            // A count in the user's own SQL may read the time or another table, so it is not kept.
            let counts = distinct(
                of_table
                    .iter()
                    .filter(|(_, request)| matches!(request.metric, Metric::Count(_)))
                    .map(|(plan, _)| *plan),
            );
            if !counts.is_empty()
                && self.measured.insert(position)
                && let Some(totals) = self.count_by_partition(&table, &counts)
            {
                cells.extend(
                    counts.iter().zip(totals).map(|(sql, total)| ((*sql).to_owned(), Ok(Some(total.to_string())))),
                );
            }
            let mut aggregates = distinct(of_table.iter().map(|(plan, _)| *plan));
            aggregates.retain(|sql| !cells.contains_key(*sql));
            self.aggregate(&table, &aggregates, cells);
        }
        let answer = |(plan, request): (&Option<Result<AggregatePlan>>, &Request)| {
            let read = |plan: &AggregatePlan| plan.read(&self.tables[request.table.0], &cells[request.table.0]);
            Some(plan.as_ref()?.as_ref().map_err(Clone::clone).and_then(read))
        };
        plans.iter().zip(requests).map(answer).collect()
    }

    /// Fails if any row of the table matches a guard.
    pub(crate) fn check_guards(&mut self, table: &Table, from: &str, guards: &[Guard]) -> Result<()> {
        if guards.is_empty() {
            return Ok(());
        }
        let counts: Vec<_> =
            guards.iter().map(|guard| self.dialect.aggregate("count", "*", &guard.condition)).collect();
        let row = self.fetch(&format!("SELECT {} FROM {from}", counts.join(", ")))?.rows.concat();
        guards.iter().enumerate().try_for_each(|(index, guard)| match count(row.get(index).unwrap_or(&None))? {
            0 => Ok(()),
            rows => Err(guard.error(table, rows)),
        })
    }

    /// Runs the aggregates. A statement that is too long or is refused is halved, until the faulty aggregate is alone.
    fn aggregate(&mut self, table: &Table, aggregates: &[&str], cells: &mut Cells) {
        let (sql, (entries, bytes)) =
            (format!("SELECT {} FROM {} t", aggregates.join(", "), table.from), self.dialect.statement_limits());
        let is_too_long = aggregates.len() > entries || (sql.len() > bytes && aggregates.len() > 1);
        if aggregates.is_empty() {
            return;
        }
        match (!is_too_long).then(|| self.session.fetch(&sql, self.deadline())) {
            Some(Ok(answer)) => {
                let confirmed = self.confirmed(Ok(()));
                let values = answer.rows.concat().into_iter().map(|cell| confirmed.clone().map(|()| cell));
                cells.extend(aggregates.iter().map(|sql| (*sql).to_owned()).zip(values));
            }
            Some(Err(fault))
                if aggregates.len() == 1
                    || !matches!(fault, Fault::Refused { .. })
                    || self.is_unreadable(table, cells) =>
            {
                let error = SourceError::from(fault);
                cells.extend(aggregates.iter().map(|sql| ((*sql).to_owned(), Err(error.clone()))));
            }
            _ => {
                let (first, second) =
                    aggregates.split_at(if aggregates.len() > entries { entries } else { aggregates.len() / 2 });
                self.aggregate(table, first, cells);
                self.aggregate(table, second, cells);
            }
        }
    }

    /// Whether even `count(*)` fails, in which case splitting the statement cannot help.
    fn is_unreadable(&mut self, table: &Table, cells: &mut Cells) -> bool {
        if !cells.contains_key("count(*)") {
            self.aggregate(table, &["count(*)"], cells);
        }
        cells.get("count(*)").is_none_or(Result::is_err)
    }

    fn plan(&self, request: &Request) -> Result<Option<AggregatePlan>> {
        let (dialect, rows) = (self.dialect, Class::Exact(None));
        let mut lowering = Lowering::new(dialect, &self.tables[request.table.0]);
        let over = |function: &str, value: &str, condition: &str| match condition {
            "true" => format!("{function}({value})"),
            _ => dialect.aggregate(function, value, condition),
        };
        let mut extreme = |function, field, filter: &Predicate| {
            let (value, filter) = (lowering.scalar(field)?, lowering.condition(filter)?);
            let best = over(function, &value.sql, &lowering.without_nan(filter, &[&value]));
            Ok::<_, SourceError>(Reading::One(lowering.text(&best, value.class), value.class))
        };
        let reading = match &request.metric {
            Metric::Min(field, filter) => extreme("min", field, filter)?,
            Metric::Max(field, filter) => extreme("max", field, filter)?,
            Metric::Count(predicate) => Reading::One(over("count", "*", &lowering.condition(predicate)?), rows),
            Metric::Sum(field, filter) => {
                let (value, filter) = (lowering.scalar(field)?, lowering.condition(filter)?);
                let is_tidied = value.class.is_float() || !lowering.guards.is_empty();
                let (parts, non_finite) = lowering.summands(value)?;
                Reading::Sum {
                    terms: over("count", &parts[parts.len() - 1], &filter),
                    parts: parts
                        .iter()
                        .map(|part| dialect.cast_to_text(&over(dialect.sum_function(), part, &filter)))
                        .collect(),
                    non_finite: non_finite.map(|test| over("count", "*", &format!("({filter} AND {test})"))),
                    is_tidied,
                }
            }
            Metric::Sql(sql) => match self.counted(sql, request.table) {
                Some((filter, test)) => {
                    Reading::One(over("count", "*", &format!("({} AND ({test}))", lowering.condition(filter)?)), rows)
                }
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        let guards = lowering.guards.into_iter().map(|guard| (over("count", "*", &guard.condition), guard)).collect();
        Ok(Some(AggregatePlan { reading, guards }))
    }
}

impl AggregatePlan {
    fn aggregates(&self) -> Vec<&str> {
        let all: Vec<_> = match &self.reading {
            Reading::One(sql, _) => vec![sql],
            Reading::Sum { parts, terms, non_finite, .. } => parts.iter().chain([terms]).chain(non_finite).collect(),
        };
        all.into_iter().chain(self.guards.iter().map(|(sql, _)| sql)).map(String::as_str).collect()
    }

    fn read(&self, table: &Table, cells: &Cells) -> Result<Measured> {
        let cell = |aggregate: &String| {
            cells.get(aggregate).cloned().unwrap_or_else(|| Err(failure("the engine gave no value")))
        };
        for (aggregate, guard) in &self.guards {
            if let rows @ 1.. = count(&cell(aggregate)?)? {
                return Err(guard.error(table, rows));
            }
        }
        let (parts, terms, non_finite, is_tidied) = match &self.reading {
            Reading::One(aggregate, class) => return Ok(class.read(cell(aggregate)?.as_deref()).into()),
            Reading::Sum { parts, terms, non_finite, is_tidied } => (parts, terms, non_finite, is_tidied),
        };
        let parts: Vec<_> = parts.iter().map(cell).collect::<Result<_>>()?;
        let non_finite = non_finite.as_ref().map_or(Ok(0), |sql| count(&cell(sql)?))?;
        Ok(match total(&parts, count(&cell(terms)?)?, non_finite)? {
            Value::Number(total) if *is_tidied => Value::Number(total.normalized()),
            total => total,
        }
        .into())
    }
}

/// The aggregates of these plans, each once.
fn distinct<'a>(plans: impl Iterator<Item = &'a AggregatePlan>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    plans.flat_map(AggregatePlan::aggregates).filter(|sql| seen.insert(*sql)).collect()
}

/// Adds the partial sums of a column. `terms` counts the values in the last one, and `non_finite` the NaN and infinite.
pub(crate) fn total(parts: &[Option<String>], terms: u64, non_finite: u64) -> Result<Value> {
    let mut total = Some(BigDecimal::from(0));
    for (position, part) in parts.iter().enumerate() {
        match Class::Exact(None).read(part.as_deref()) {
            // Outside ANSI mode, Spark gives NULL when a sum overflows.
            Value::Null if position + 1 == parts.len() && terms > 0 => {
                return Err(failure("the sum has more digits than the engine's decimals have room for"));
            }
            Value::Null => {}
            value => total = total.zip(value.exact()).map(|(total, value)| total + value),
        }
    }
    Ok(total.filter(|_| non_finite == 0).map_or(Value::Float(f64::NAN), Value::Number))
}

pub(crate) fn count(cell: &Option<String>) -> Result<u64> {
    Class::Exact(None).read(cell.as_deref()).as_count().ok_or_else(|| failure("the engine gave no count"))
}
