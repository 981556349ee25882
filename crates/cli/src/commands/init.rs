use std::path::Path;

use anyhow::{Result, ensure};
use chrono::Utc;
use clap::Args;
use hallmark_contract::{Draft, Server};
use hallmark_measure::Reading;
use hallmark_scan::{Files, Format, Options, is_one_table, list_tables, table_name};

use super::LimitArgs;
use crate::Exit;
use crate::data::{self, Home};
use crate::output::{self, Progress};

#[derive(Args)]
pub struct Init {
    /// A file, a Delta table, a folder of one table's files, or a folder of tables
    data: String,
    /// The sheet to read, where a workbook has several tables
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    #[command(flatten)]
    limits: LimitArgs,
}

impl Init {
    pub fn run(self) -> Result<Exit> {
        // In full, because nobody knows yet which folder the contract will be saved in.
        let path = std::path::absolute(data::path(&self.data)?)?;
        let path =
            path.canonicalize().ok().filter(|_| path.file_name().is_none()).unwrap_or(path.components().collect());
        let progress = Progress::new();
        let options = Options { limits: self.limits.limits()?, progress: progress.reporter(), ..Options::default() };
        let (tables, format) = if is_one_table(&path, None, &options) {
            (vec![self.sheet.unwrap_or_else(|| name_of(&path))], Format::of_table(&path)?)
        } else {
            let tables = list_tables(&path)?;
            ensure!(
                !tables.is_empty(),
                "{} holds no tables: no CSV, JSON Lines, Excel, Parquet or Delta",
                path.display()
            );
            let format = Format::of_table(&tables[0].1)?;
            (tables.into_iter().map(|(name, _)| name).collect(), format)
        };
        let server = local_server(&path, format);
        let (home, own_options) = (Home::at(&path, tables.clone()), options.clone());
        let mut files = Files::new(Box::new(move |wanted| home.find(wanted, true, &own_options)), options);
        let contract = hallmark_contract::draft(
            &mut files,
            &Draft { name: &name_of(&path), tables: &tables, server: &server, now: Utc::now() },
        )?;
        drop(progress);
        output::document(&contract)?;
        Ok(Exit::Passed)
    }
}

pub(super) fn local_server(path: &Path, format: Format) -> Server {
    Server {
        name: "local".to_owned(),
        kind: "local".to_owned(),
        path: Some(path.to_string_lossy().into_owned()),
        format: Some(format.name().to_owned()),
        reading: Reading::default(),
    }
}

/// The table's name; for a pattern, that of the folder which it searches.
fn name_of(path: &Path) -> String {
    path.ancestors().map(table_name).find(|name| !name.contains(['*', '?'])).unwrap_or_default()
}
