//! Folders of CSV files, measured in this process.

use std::path::Path;

use hallmark_contract::{ColumnReport, Context, Contract};
use hallmark_measure::{Limits, Source, SourceError};
use hallmark_scan::{Files, Options, Place, find_schema, find_table, list_tables, table_name};
use hallmark_service::{Job, Listed, Measured, Target, Warehouse, Working};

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
                let report = hallmark_contract::check(&contract, &mut files(&job.target), context).report;
                let path = path(&job.target).ok().map(|path| format!("sales/{}", path.file_name().unwrap().display()));
                Ok(serde_json::to_string(&Measured { report, path }).unwrap())
            }
            Job::Snapshot { target, contract, position } => {
                let table = files(&target).open(&Contract::load(&contract, &limits).unwrap().tables[position].wanted());
                table
                    .map(|table| serde_json::to_string(&table.snapshot.unwrap().digest).unwrap())
                    .map_err(|error| error.to_string())
            }
            Job::Columns { target } => {
                let columns = files(&target).open(&Default::default()).unwrap().columns;
                Ok(serde_json::to_string(&columns.iter().map(ColumnReport::from).collect::<Vec<_>>()).unwrap())
            }
            _ => Err("the tests of the binary cover SQL and Delta".to_owned()),
        };
        Box::pin(std::future::ready(answer))
    }
}

fn path(target: &Target) -> Result<std::path::PathBuf, SourceError> {
    find_table(&target.source.join(&target.table.schema), &target.table.table)
}

fn files(target: &Target) -> Files {
    let target = target.clone();
    Files::new(Box::new(move |_| path(&target).map(Place::at)), Options { digests: true, ..Options::default() })
}
