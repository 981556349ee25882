use std::path::Path;

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use clap::Args;
use hallmark_contract::{Draft, Server};
use hallmark_measure::{Mask, Reading};
use hallmark_pushdown::{Address, Engine, Name};
use hallmark_scan::{Files, Format, Options, is_bucket, is_one_table, list_tables, table_name};

use super::LimitArgs;
use super::remote::Shown;
use crate::Exit;
use crate::data::{self, Home};
use crate::federation::connect;
use crate::output::{self, Progress};

#[derive(Args)]
pub struct Init {
    /// A file, a Delta table, a folder of one table's files, a folder of tables, or the URL of a bucket or a database
    data: String,
    /// The sheet to read, where a workbook has several tables
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Whether CSV files have a header, where that is in doubt. Without one, the columns are column1, column2, …
    #[arg(long, value_name = "true|false")]
    header: Option<bool>,
    /// What stands before a quote inside a quoted CSV cell, if not a second quote
    #[arg(long, value_parser = ["backslash"])]
    escape: Option<String>,
    /// In a database, a table to describe; may repeat. By default, all of them
    #[arg(long = "table", value_name = "NAME")]
    tables: Vec<String>,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    shown: Shown,
}

impl Init {
    pub fn run(self) -> Result<Exit> {
        if Engine::of(&self.data).is_some() {
            return self.of_database();
        }
        ensure!(self.tables.is_empty(), "--table is for a database; name a file or a folder itself");
        let mut path = data::path(&self.data)?;
        if !is_bucket(&self.data) {
            // In full, because nobody knows yet which folder the contract will be saved in.
            path = std::path::absolute(path)?;
            path =
                path.canonicalize().ok().filter(|_| path.file_name().is_none()).unwrap_or(path.components().collect());
        }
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
        let server =
            if is_bucket(&self.data) { remote_server(&self.data, Some(format)) } else { local_server(&path, format) };
        let reading = Reading { has_header: self.header, escape: self.escape.map(|_| b'\\'), ..Reading::default() };
        let server = Server { reading: reading.clone(), ..server };
        let (home, own_options) = (Home::at(&path, tables.clone(), reading), options.clone());
        let mut files = Files::new(Box::new(move |wanted| home.find(wanted, true, &own_options)), options);
        let contract = hallmark_contract::draft(
            &mut files,
            &Draft { name: &name_of(&path), tables: &tables, server: &server, now: Utc::now(), mask: &Mask::default() },
        )?;
        drop(progress);
        self.shown.contract(&contract)?;
        Ok(Exit::Passed)
    }

    fn of_database(self) -> Result<Exit> {
        let (address, limits) = (Address::parse(&self.data)?, self.limits.limits()?);
        // A draft gives no verdict, so it may be of whatever rows the account is shown.
        let mut database =
            connect(&self.data, hallmark_pushdown::Options { limits, is_attested: true, ..Default::default() })?;
        let found = match &self.tables[..] {
            [] => database.list()?,
            names => names.iter().map(|name| database.locate(name)).collect::<Result<_, _>>()?,
        };
        let first = found.first().with_context(|| format!("{address} holds no tables"))?;
        let is_one_schema = found.iter().all(|own| own.schema == first.schema);
        let name = |own: &Name| {
            if own.schema == first.schema { own.table.clone() } else { format!("{}.{}", own.schema, own.table) }
        };
        let tables: Vec<_> = found.iter().map(name).collect();
        let mut url = url::Url::parse(&self.data)?;
        if address.schema.is_none() {
            url.query_pairs_mut().append_pair("schema", &first.schema);
        }
        database.home = Some(first.schema.clone());
        let name = match &found[..] {
            [one] => &one.table,
            _ => address.catalog.as_ref().filter(|_| !is_one_schema).unwrap_or(&first.schema),
        };
        let draft = Draft {
            name,
            tables: &tables,
            server: &remote_server(url.as_str(), None),
            now: Utc::now(),
            mask: &Mask::default(),
        };
        let (contract, faults) = hallmark_contract::draft_readable(&mut database, &draft)?;
        database.must_be_connected()?;
        ensure!(self.tables.is_empty() || faults.is_empty(), "{}", faults.join("; "));
        faults.iter().for_each(|fault| output::note(&format!("{fault}. It is left out")));
        self.shown.contract(&contract)?;
        Ok(Exit::Passed)
    }
}

/// The contract gets the parts of the URL that say where the data is, and no credentials.
pub(super) fn remote_server(url: &str, format: Option<Format>) -> Server {
    Server {
        name: "source".to_owned(),
        kind: "custom".to_owned(),
        path: Some(url.to_owned()),
        format: format.map(|format| format.name().to_owned()),
        reading: Reading::default(),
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
