//! `hallmark init`: profiles data and prints a draft contract.

use anyhow::Result;
use clap::Args;
use hallmark_measure::ReadOptions;
use hallmark_sources::Options;

use crate::args::{FormatArg, LimitArgs};
use crate::exit::Exit;
use crate::output::{self, Progress};

#[derive(Args)]
pub struct Init {
    /// A file, a Delta or Iceberg table, a folder of one table's files, a folder of tables, or the URL of a bucket or a database
    data: String,
    /// The sheet to read, where a workbook has several tables
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Whether CSV files have a header row, if it cannot be detected. Without one, the columns are column1, column2, …
    #[arg(long, value_name = "true|false")]
    header: Option<bool>,
    /// The character that escapes a quote inside a quoted CSV cell; by default, a second quote
    #[arg(long, value_parser = ["backslash"])]
    escape: Option<String>,
    /// In a database, a table to describe; may repeat. By default, all of them
    #[arg(long = "table", value_name = "NAME")]
    tables: Vec<String>,
    /// Judge how fresh the data is as of this time, and not now
    #[arg(long, value_name = "TIME", value_parser = crate::args::time)]
    now: Option<chrono::DateTime<chrono::Utc>>,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    out: FormatArg,
}

impl Init {
    pub fn run(self) -> Result<Exit> {
        let (source, progress) = (hallmark_sources::parse_data(&self.data)?, Progress::new());
        let options = Options { limits: self.limits.limits()?, progress: progress.reporter(), ..Options::default() };
        let reading = ReadOptions {
            sheet: self.sheet,
            has_header: self.header,
            escape: self.escape.map(|_| b'\\'),
            ..ReadOptions::default()
        };
        let (contract, faults) = hallmark_sources::draft(
            &source,
            &self.tables,
            reading,
            options,
            self.now.unwrap_or_else(chrono::Utc::now),
        )?;
        drop(progress);
        faults.iter().for_each(|fault| output::note(&format!("{fault}. It is left out")));
        self.out.contract(&contract)?;
        Ok(Exit::Passed)
    }
}
