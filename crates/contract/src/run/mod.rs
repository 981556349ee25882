//! One run: open the tables, plan every rule, measure once, and judge.

mod answers;
mod bind;
mod explain;
mod plan;
mod unmeasured;
mod verdict;
mod versions;

use std::collections::BTreeMap;

pub(crate) use answers::Answers;
pub(crate) use bind::{BoundColumn, Missing};
use chrono::{DateTime, Utc};
use hallmark_measure::{Field, Kind, Metric, Request, Source, SourceError, TableInfo, Value};
pub(crate) use plan::{MetricHandle, Plan, for_any_item};
pub use unmeasured::unmeasured;
pub(crate) use verdict::{EarlyVerdict, Planned, Verdict};

use crate::rules::Rule;
use crate::{Cells, Check, ColumnReport, Contract, DaysOff, Observation, Outcome, Report, Table, TableReport, Tally};

/// What a run needs to know beside the contract and the data.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub now: DateTime<Utc>,
    /// What earlier runs observed; `None` where no history is kept.
    pub history: Option<&'a [Observation]>,
    /// Checks only the table at this position in [`Contract::tables`], which fails if it is gone.
    pub only: Option<usize>,
    pub days_off: Option<&'a DaysOff>,
    /// Widens the range of each anomaly rule that does not set its own `deviations`. 1 leaves it as it is.
    pub anomaly_tolerance: f64,
    /// The time zone of `holidays`, and of the days and hours that history is divided into.
    pub zone: chrono_tz::Tz,
    pub holidays: &'a [chrono::NaiveDate],
    pub dismissed: &'a [crate::Dismissed],
    /// The time after which no further query is started to explain a failure. 0 turns explanations off.
    pub explain_seconds: u64,
}

impl Context<'_> {
    /// For a run of every table, with no history and no schedule.
    pub fn at(now: DateTime<Utc>) -> Self {
        Self {
            now,
            history: None,
            only: None,
            days_off: None,
            anomaly_tolerance: 1.0,
            zone: chrono_tz::Tz::UTC,
            holidays: &[],
            dismissed: &[],
            explain_seconds: 0,
        }
    }
}

/// A finished run.
pub struct Checked {
    pub report: Report,
    /// What later runs will judge against.
    pub observations: Vec<Observation>,
    /// The requests behind each check that did not pass: its position, and the table whose rows it counts.
    evidence: Vec<(usize, usize, Request)>,
    tables: Vec<Opened>,
}

/// One row that a check counted, with every cell of it.
#[derive(Debug, Clone, PartialEq)]
pub struct FailingRow<'a> {
    pub check: &'a Check,
    pub table: &'a str,
    pub at: String,
    pub cells: Vec<(&'a str, Option<String>)>,
}

/// The digests of all tables that one table's rules read. A run is current only while none of them changes.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Snapshots {
    pub table: String,
    /// The digests of the other tables, by their names in the contract.
    pub referenced: BTreeMap<String, String>,
}

type Opened = Result<TableInfo, SourceError>;

/// Measures `contract` against `source`. Every rule gets a verdict, whatever goes wrong.
pub fn check(contract: &Contract, source: &mut dyn Source, context: Context) -> Checked {
    let is_checked = |table: usize| context.only.is_none_or(|only| only == table);
    let rules: Vec<_> = contract.rules.iter().filter(|rule| rule.table.is_none_or(is_checked)).collect();
    let mut plan = Plan::new(contract, source, context);
    let checked: Vec<_> = contract.described().filter(|(table, _)| is_checked(*table)).collect();
    let row_counts: Vec<_> = checked.iter().map(|(table, _)| plan.all_rows(*table).ok()).collect();
    let planned: Vec<_> = rules
        .iter()
        .map(|rule| (plan.rule(rule), std::mem::take(&mut plan.computed_from), plan.filter.clone()))
        .collect();
    let (answers, tables) = plan.measure();

    let (mut checks, mut evidence) = (Vec::new(), Vec::new());
    let (mut observations, mut failures) = (Vec::<Observation>::new(), Vec::new());
    for (rule, (planned, computed_from, scope)) in rules.iter().zip(planned) {
        let mut verdict = planned.and_then(|judge| judge(&answers)).unwrap_or_else(Verdict::from);
        if verdict.outcome == Outcome::Failed && rule.is_warning {
            verdict.outcome = Outcome::Warned;
        }
        if verdict.outcome == Outcome::Passed {
            verdict.evidence.clear();
        }
        evidence.extend(verdict.evidence.iter().map(|ask| (checks.len(), answers.table(*ask), answers.request(*ask))));
        observations.append(&mut verdict.observations);
        let counted = verdict.evidence.iter().filter_map(|ask| Some((*ask, answers.count(*ask).ok()?)));
        if let Some((ask, count)) = counted.max_by_key(|(_, count)| *count)
            && matches!(verdict.outcome, Outcome::Failed | Outcome::Warned)
            && Some(answers.table(ask)) == rule.table
            && let (Ok(info), Ok(measured)) = (&tables[answers.table(ask)], answers.measured(ask))
        {
            let (table, metric) = (&contract.tables[answers.table(ask)], answers.request(ask).metric);
            failures.push((
                checks.len(),
                explain::Failure { table, info, metric, scope, count, samples: &measured.samples },
            ));
        }
        checks.push(report_check(rule, verdict, computed_from, contract, &answers));
    }
    let report_table = |((position, table), rows): ((usize, &Table), Option<MetricHandle>)| {
        let Ok(info) = &tables[position] else { return TableReport { name: table.name.clone(), ..Default::default() } };
        let remarks = source.remarks(info.id);
        TableReport {
            name: table.name.clone(),
            rows: rows.and_then(|rows| answers.count(rows).ok()),
            version: info.version,
            blank_rows: remarks.blank_rows,
            columns: ColumnReport::of_table(info),
            definition: info.definition.clone(),
            notes: remarks.notes,
            snapshot: info.snapshot.clone(),
        }
    };
    let mut report = Report {
        format: Report::FORMAT,
        outcome: checks.iter().collect::<Tally>().outcome(),
        contract: contract.id.clone(),
        contract_version: contract.version.clone(),
        rules_digest: context.only.map_or_else(|| contract.rules_digest.clone(), |only| contract.rules_digest_of(only)),
        checked_at: context.now,
        days_off: context.days_off.cloned(),
        tables: checked.into_iter().zip(row_counts).map(report_table).collect(),
        checks,
        referenced: referenced(contract, &tables, |table| contract.tables[table].is_described && is_checked(table)),
        exemption: tables.iter().flatten().filter_map(|table| table.exemption).max(),
        upstream_changes: Vec::new(),
    };
    failures
        .sort_by_key(|(check, failure)| (report.checks[*check].outcome != Outcome::Failed, u64::MAX - failure.count));
    failures.truncate(explain::MAX_EXPLAINED);
    let mut explainer =
        explain::Explainer::new(source, context, &failures.iter().map(|(_, failure)| failure).collect::<Vec<_>>());
    for (check, failure) in &failures {
        report.checks[*check].explanation = explainer.explain(failure);
    }
    // Two rules may follow the same series.
    observations.sort_by(|left, right| (left.at, &left.series).cmp(&(right.at, &right.series)));
    observations.dedup();
    Checked { report, observations, evidence, tables }
}

/// Opens the tables that a run of the table at `position` would read, and measures nothing.
pub fn snapshots(
    contract: &Contract,
    source: &mut dyn Source,
    position: usize,
    now: DateTime<Utc>,
) -> Result<Snapshots, SourceError> {
    let mut plan = Plan::new(contract, source, Context { only: Some(position), ..Context::at(now) });
    plan.is_dry = true;
    let _ = plan.info(position);
    contract.rules_of(position).for_each(|rule| drop(plan.rule(rule)));
    let tables = plan.tables();
    let snapshot = tables[position]
        .clone()?
        .snapshot
        .ok_or_else(|| SourceError::Unreadable("the table has no digest".to_owned()))?;
    Ok(Snapshots { table: snapshot.digest, referenced: referenced(contract, &tables, |table| table == position) })
}

fn referenced(contract: &Contract, tables: &[Opened], is_checked: impl Fn(usize) -> bool) -> BTreeMap<String, String> {
    let others = tables.iter().enumerate().filter(|(position, _)| !is_checked(*position));
    let digest = |(position, table): (usize, &Opened)| {
        Some((contract.tables[position].name.clone(), table.as_ref().ok()?.snapshot.clone()?.digest))
    };
    others.filter_map(digest).collect()
}

impl Checked {
    /// The names of the columns that [`Checked::failing_rows`] will give, each once.
    pub fn failing_columns(&self) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        let columns = self.evidence.iter().flat_map(|(_, table, _)| self.stored_columns(*table));
        columns.filter(|name| seen.insert(*name)).collect()
    }

    /// Reads the tables again, and calls `each` with every row that a check which did not pass counted.
    pub fn failing_rows(
        &self,
        contract: &Contract,
        source: &mut dyn Source,
        each: &mut dyn FnMut(FailingRow),
    ) -> Result<(), SourceError> {
        let is_of_rows =
            |metric: &Metric| matches!(metric, Metric::Count(_) | Metric::DuplicateCount(_) | Metric::Orphans { .. });
        let evidence: Vec<_> = self.evidence.iter().filter(|(.., request)| is_of_rows(&request.metric)).collect();
        let whole_rows = |(_, table, request): &&(usize, usize, Request)| Request {
            show: self.stored_columns(*table).map(|name| Field::new(name, Kind::Text)).collect(),
            ..request.clone()
        };
        let masks: Vec<Vec<_>> = (contract.tables.iter().enumerate())
            .map(|(position, table)| self.stored_columns(position).map(|name| table.hides(name)).collect())
            .collect();
        source.list_rows(&evidence.iter().map(whole_rows).collect::<Vec<_>>(), &mut |position, row| {
            let (check, table, _) = evidence[position];
            let cells =
                row.values.iter().zip(&masks[*table]).map(|(value, is_masked)| answers::cell(value, *is_masked));
            each(FailingRow {
                check: &self.report.checks[*check],
                table: &contract.tables[*table].name,
                at: answers::masked_path(&row.place, contract),
                cells: self.stored_columns(*table).zip(cells).collect(),
            });
        })
    }

    fn stored_columns(&self, table: usize) -> impl Iterator<Item = &str> {
        self.tables[table].iter().flat_map(|info| &info.columns).map(|column| column.name.as_str())
    }
}

fn report_check(
    rule: &Rule,
    verdict: Verdict,
    computed_from: Vec<Cells>,
    contract: &Contract,
    answers: &Answers,
) -> Check {
    let may_show_cells = !computed_from.is_empty() || Check::MAY_SHOW_CELLS.contains(&rule.kind.as_str());
    let (value, exact) = verdict.value.as_ref().map_or((None, None), json_number);
    Check {
        id: rule.id.clone(),
        table: rule.table.map(|table| contract.tables[table].name.clone()),
        columns: rule.columns.clone(),
        kind: rule.kind.clone(),
        dimension: rule.dimension.to_owned(),
        outcome: verdict.outcome,
        value,
        exact,
        message: match verdict.outcome {
            Outcome::Error => answers::masked_path(&verdict.message, contract),
            _ => verdict.message,
        },
        remedy: verdict.remedy.filter(|_| verdict.outcome != Outcome::Passed),
        samples: answers.samples(&verdict.evidence, contract),
        line: rule.line,
        valid_until: verdict.valid_until.filter(|_| !rule.is_warning),
        trend: verdict.trend,
        explanation: None,
        computed_from: may_show_cells.then_some(computed_from),
    }
}

/// The nearest JSON number, and the exact digits if that number loses precision.
fn json_number(value: &Value) -> (Option<serde_json::Number>, Option<String>) {
    let Some(double) = value.approximate() else { return (None, None) };
    let is_whole = double.fract() == 0.0 && double.abs() <= 2f64.powi(53);
    let number = if is_whole { Some((double as i64).into()) } else { serde_json::Number::from_f64(double) };
    let is_exact = number.is_some() && Value::Float(double).exact() == value.exact();
    let whole = value.to_string().parse::<i64>().ok().map(Into::into);
    (whole.or(number), (!is_exact).then(|| value.to_string()))
}
