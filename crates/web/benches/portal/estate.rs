//! Many made-up tables of ten columns. Each is an empty file, and a run of it is a report that is made here.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::{ColumnReport, Contract, Outcome, Report};
use hallmark_measure::{Limits, SourceError, TableName};
use hallmark_service::{App, Config};
use hallmark_warehouse::{Job, Measured, SourceSpec, Warehouse, Working};
use serde_json::{Value, json};

pub const OWNER: &str = "owner@example.com";
/// Whether the next run fails.
pub static IS_FAILING: AtomicBool = AtomicBool::new(false);

/// How many runs have been made.
pub static RUNS: AtomicUsize = AtomicUsize::new(0);
const WORDS: &str = "orders customers revenue refunds invoices payments sessions clicks campaigns products prices stock \
    suppliers parcels returns tickets agents contracts renewals churn forecasts budgets salaries hires regions stores \
    devices events margins taxes discounts reviews ratings carts visits leads deals quotas credits claims finance";

#[derive(Clone)]
pub struct Clock(Arc<Mutex<DateTime<Utc>>>);

struct Lake;

impl Clock {
    pub fn at(time: DateTime<Utc>) -> Self {
        Self(Arc::new(Mutex::new(time)))
    }

    pub fn turn_to(&self, time: DateTime<Utc>) {
        *self.0.lock().unwrap() = time;
    }
}

/// How many tables there are.
pub fn tables() -> usize {
    std::env::var("HALLMARK_BENCH_TABLES").map_or(10_000, |count| count.parse().unwrap())
}

pub async fn open(home: &Path, clock: &Clock) -> App {
    let time = clock.0.clone();
    let app = App::open(
        home,
        Config::load(home, hallmark_sources::parse).unwrap(),
        Arc::new(Lake),
        Arc::new(move || *time.lock().unwrap()),
    )
    .await
    .unwrap();
    app.scheduler.recover().await.unwrap();
    app
}

fn word(number: usize) -> &'static str {
    WORDS.split_whitespace().cycle().nth(number % 41).unwrap()
}

pub fn name(table: usize) -> String {
    format!("lake.{}.{}_{}_{table}", word(table), word(table / 41), word(table / 7))
}

/// One word, two, one with a letter missing, or the start of one.
pub fn search(turn: usize) -> String {
    let term = word(turn * 3);
    [
        term.to_owned(),
        format!("{term}+{}", word(turn + 5)),
        format!("{}{}", &term[..2], &term[3..]),
        term[..3].to_owned(),
    ][turn % 4]
        .clone()
}

/// Nine of them; the tenth is `loaded_at`.
fn columns(table: usize) -> impl Iterator<Item = String> {
    (0..9).map(move |column| format!("{}_{}", word(table + column * 4), (table * 13 + column) % 900))
}

pub fn contract(table: usize) -> String {
    let short = name(table).rsplit('.').next().unwrap().to_owned();
    let column = |name| json!({"name": name, "description": format!("The {name} of the {}", word(table / 3)), "classification": "internal", "required": true});
    let properties: Vec<_> = columns(table).chain(["loaded_at".to_owned()]).map(column).collect();
    let contract = json!({
        "apiVersion": "v3.2.0", "kind": "DataContract", "id": short, "version": "1", "tags": [word(table / 11)],
        "schema": [{"name": short, "description": format!("One row for each of the {} by {}", word(table / 41), word(table / 5)), "properties": properties}],
        "slaProperties": [{"property": "latency", "element": format!("{short}.loaded_at"), "value": 50, "unit": "h"}],
    });
    serde_json::to_string_pretty(&contract).unwrap()
}

/// Each table but every tenth is made from the one before it.
pub fn lineage(table: usize, at: DateTime<Utc>) -> Option<Value> {
    let (fqn, above) = (name(table), name(table.checked_sub(1).filter(|_| !table.is_multiple_of(10))?));
    let made = |(column, from): (String, String)| {
        (column, json!({"inputFields": [{"namespace": "hallmark", "name": above, "field": from}]}))
    };
    let fields = Value::from_iter(columns(table).zip(columns(table - 1)).map(made));
    Some(json!({
        "eventTime": at, "eventType": "COMPLETE", "run": {"runId": fqn}, "inputs": [{"namespace": "hallmark", "name": above}],
        "job": {"namespace": "bench", "name": fqn, "facets": {"sql": {"query": format!("SELECT * FROM {above}")}}},
        "outputs": [{"namespace": "hallmark", "name": fqn, "facets": {"columnLineage": {"fields": fields}}}],
    }))
}

/// What a run would say of a table of 1,000 rows that passes.
pub fn report(contract: &Contract, now: DateTime<Utc>) -> Report {
    let mut report = hallmark_contract::unmeasured(contract, 0, "0 of 1,000 rows break this rule", now);
    for check in &mut report.checks {
        (check.outcome, check.value) = (Outcome::Passed, Some(0.into()));
        check.valid_until = check.is_freshness().then(|| now + TimeDelta::hours(50));
    }
    let columns = contract.tables[0].columns.iter().map(|column| ColumnReport {
        name: column.label.clone(),
        data_type: "integer".to_owned(),
        physical_type: None,
    });
    report.tables =
        vec![hallmark_contract::TableReport { rows: Some(1000), columns: columns.collect(), ..Default::default() }];
    Report { outcome: Outcome::Passed, ..report }
}

impl Warehouse for Lake {
    fn change_markers(
        &self,
        _: &SourceSpec,
        tables: &[TableName],
    ) -> Result<Vec<Option<hallmark_measure::ChangeMarker>>, SourceError> {
        Ok(vec![None; tables.len()])
    }

    fn ping(&self, _: &SourceSpec) -> Result<(), SourceError> {
        Ok(())
    }

    fn list(&self, source: &SourceSpec) -> Result<Vec<TableName>, SourceError> {
        let source = source.local_path().unwrap();
        let names =
            |folder: &Path| folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        Ok(names(source)
            .flat_map(|schema| {
                names(&source.join(&schema)).map(move |table| TableName { schema: schema.clone(), table })
            })
            .collect())
    }

    fn find(&self, _: &SourceSpec, schema: &str, table: &str) -> Result<TableName, SourceError> {
        Ok(TableName { schema: schema.to_owned(), table: table.to_owned() })
    }

    fn work(&self, job: Job, limits: Limits) -> Working {
        let Job::Measure(job) = job else {
            return Box::pin(std::future::ready(Err(SourceError::Unsupported("only runs are made up".to_owned()))));
        };
        let mut report = report(&Contract::load(&job.contract, &limits).unwrap(), job.now);
        RUNS.fetch_add(1, Ordering::Relaxed);
        if IS_FAILING.swap(false, Ordering::Relaxed) {
            (report.outcome, report.checks[1].outcome) = (Outcome::Failed, Outcome::Failed);
        }
        Box::pin(std::future::ready(Ok(serde_json::to_string(&Measured {
            report,
            observations: Vec::new(),
            path: None,
        })
        .unwrap())))
    }
}
