//! `hallmark import`: turns other tools' tests and contracts into ODCS.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use hallmark_contract::import::{self, ImportedTable, LeftOut};
use hallmark_text::words;
use serde_json::json;

use crate::args::{Format, FormatArg, LimitArgs, print_json};
use crate::exit::Exit;
use crate::{folders, lineage_files, output};

#[derive(Args)]
pub struct Import {
    /// A dbt project, its target folder or its manifest.json, or a YAML or JSON file of another tool, or a folder of such files
    path: PathBuf,
    /// Import only this table; for a Great Expectations suite, the name of its table
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// Write a file for each table in this folder, where none may exist yet. By default, one contract is printed
    #[arg(long = "out", value_name = "DIR")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    out: FormatArg,
}

impl Import {
    pub fn run(self) -> Result<Exit> {
        let Some(tables) = self.read()? else { return Ok(Exit::CouldNotRun) };
        let files = self.folder.as_deref().map(|folder| write(folder, &tables)).transpose()?;
        let left_out: Vec<_> = tables.iter().flat_map(|table| &table.left_out).collect();
        let (carried, text) = (
            tables.iter().map(|table| table.carried).sum::<usize>(),
            files.is_none().then(|| import::contract(&tables)),
        );
        match self.out.format {
            Format::Json => {
                print_json(&json!({"text": text, "files": files, "imported": carried, "left_out": left_out}))?
            }
            Format::Text => {
                let listed = files.iter().flatten().map(|path| output::printable(&path.to_string_lossy()) + "\n");
                output::document(&text.unwrap_or_else(|| listed.collect()))?;
                left_out.iter().copied().for_each(note);
                let all = words::counted((carried + left_out.len()) as u64, "check");
                output::note(&format!(
                    "imported {} of {all}, for {}",
                    words::grouped(carried),
                    words::counted(tables.len() as u64, "table")
                ));
            }
        }
        Ok(Exit::Passed)
    }

    /// `None` if the file has a fault, which has been shown.
    fn read(&self) -> Result<Option<Vec<ImportedTable>>> {
        let is_dbt = ["dbt_project.yml", "manifest.json", "target"].iter().any(|name| self.path.join(name).exists());
        if is_dbt || folders::name_of(&self.path).contains("manifest") {
            let dbt = lineage_files::dbt_artifacts(&self.path)?;
            let tables = match &self.table {
                Some(name) => import::dbt_model(&dbt.manifest, &dbt.catalog, name).map(|table| vec![table]),
                None => import::dbt_project(&dbt.manifest, &dbt.catalog),
            };
            return tables.map(Some).map_err(|cause| anyhow!("{}: {cause}", self.path.display()));
        }
        let (limits, mut tables) = (self.limits.limits()?, Vec::new());
        let files = match self.path.is_dir() {
            true => {
                let all = folders::read(&self.path, &["yml", "yaml", "json"])?;
                import::join_sodacl(
                    all.into_iter().map(|file| (self.path.join(file.path), file.text)).collect(),
                    &limits,
                )
            }
            false => vec![(self.path.clone(), folders::text(&self.path)?)],
        };
        for (path, text) in files {
            match import::file(&text, self.table.as_deref(), &limits) {
                Ok(more) => tables.extend(more),
                Err(problem) => {
                    anstream::eprintln!("{}", problem.render(&path.to_string_lossy(), &text, true));
                    return Ok(None);
                }
            }
        }
        ensure!(!tables.is_empty(), "{} holds no checks", self.path.display());
        if let Some(name) = &self.table {
            let hint = hallmark_text::names::hint(name, tables.iter().map(|table| table.name.as_str()));
            tables.retain(|table| hallmark_text::names::fold(&table.name) == hallmark_text::names::fold(name));
            ensure!(!tables.is_empty(), "the file has no table `{name}`; {hint}");
        }
        Ok(Some(tables))
    }
}

pub fn note(LeftOut { table, check, reason }: &LeftOut) {
    output::note(&format!("not imported: `{check}` on `{table}`: {reason}"));
}

fn write(folder: &Path, tables: &[ImportedTable]) -> Result<Vec<PathBuf>> {
    let paths: Vec<_> =
        tables.iter().map(|table| folder.join(folders::contract_path(table.schema.as_deref(), &table.name))).collect();
    let mut seen = std::collections::HashSet::new();
    if let Some(path) = paths.iter().find(|path| path.exists() || !seen.insert(*path)) {
        bail!("{} exists already, or two tables have that name; nothing was written", path.display());
    }
    paths
        .iter()
        .zip(tables)
        .try_for_each(|(path, table)| output::write_within(path, import::contract(std::slice::from_ref(table))))?;
    Ok(paths)
}
