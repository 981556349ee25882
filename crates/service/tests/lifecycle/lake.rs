//! Folders of CSV files, measured in this process.

use std::path::Path;

use hallmark_contract::{ColumnReport, Context, Contract};
use hallmark_measure::{Limits, Source, SourceError, Wanted};
use hallmark_scan::{Files, Options, Place, find_schema, find_table, list_tables, table_name};
use hallmark_service::{Job, Listed, Measured, Pinned, Target, Warehouse, Working};

pub struct Lake;

impl Warehouse for Lake {
    fn list(&self, source: &Path) -> Result<Vec<Listed>, SourceError> {
        let tables = list_tables(&source.join("sales"))?.into_iter();
        Ok(tables.map(|(table, _)| Listed { schema: "sales".to_owned(), table }).collect())
    }

    fn find(&self, source: &Path, schema: &str, table: &str) -> Result<Listed, SourceError> {
        Ok(Listed { schema: schema.to_owned(), table: table_name(&find_table(&find_schema(source, schema)?, table)?) })
    }

    fn work(&self, job: Job, limits: Limits) -> Working {
        let answer = match job {
            Job::Measure(job) => {
                let contract = Contract::load(&job.contract, &limits).unwrap();
                let (now, history, days_off) = (job.now, Some(&job.history[..]), job.days_off.as_ref());
                let context = Context {
                    now,
                    history,
                    only: Some(job.position),
                    days_off,
                    anomaly_tolerance: job.anomaly_tolerance,
                };
                let report = hallmark_contract::check(
                    &contract,
                    &mut files(&job.target, &contract.tables[job.position].physical_name),
                    context,
                )
                .report;
                let path = path(&job.target).ok().map(|path| format!("sales/{}", path.file_name().unwrap().display()));
                Ok(serde_json::to_string(&Measured { report, path }).unwrap())
            }
            Job::Snapshot(job) => {
                let contract = Contract::load(&job.contract, &limits).unwrap();
                let mut files = files(&job.target, &contract.tables[job.position].physical_name);
                hallmark_contract::snapshots(&contract, &mut files, job.position, job.now)
                    .map(|snapshots| serde_json::to_string(&snapshots).unwrap())
                    .map_err(|error| error.to_string())
            }
            Job::Pin { target, version: None, .. } => {
                let snapshot = files(&target, "").open(&Default::default()).unwrap().snapshot.unwrap();
                Ok(serde_json::to_string(&Pinned { snapshot, version: None, kept_until: None }).unwrap())
            }
            Job::Columns { target } => {
                let table = files(&target, "").open(&Default::default()).unwrap();
                Ok(serde_json::to_string(&ColumnReport::of_table(&table)).unwrap())
            }
            _ => Err("the tests of the binary cover SQL and Delta".to_owned()),
        };
        Box::pin(std::future::ready(answer))
    }
}

fn path(target: &Target) -> Result<std::path::PathBuf, SourceError> {
    find_table(&target.source.join(&target.table.schema), &target.table.table)
}

/// The contract calls the target `name`. Its other tables are files beside that one.
fn files(target: &Target, name: &str) -> Files {
    let (target, name) = (target.clone(), name.to_owned());
    let locate = move |wanted: &Wanted| match wanted.name == name {
        true => path(&target).map(Place::at),
        false => find_table(&target.source.join(&target.table.schema), &wanted.name).map(Place::at),
    };
    Files::new(Box::new(locate), Options { digests: true, ..Options::default() })
}
