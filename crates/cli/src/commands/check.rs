//! `hallmark check`: measures tables against a contract, with no server.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use chrono::{DateTime, SubsecRound, Utc};
use clap::{Args, ValueEnum};
use hallmark_contract::{Context, Contract, Outcome, Report};
use hallmark_measure::{At, Limits};
use hallmark_sources::{Choice, Federation, Options};
use hallmark_text::{encoding, words};

use crate::args::{LimitArgs, time};
use crate::exit::Exit;
use crate::output::{self, Progress};
use crate::publish::Publication;
use crate::render;
use crate::state::{self, History};

#[derive(Args)]
pub struct Check {
    /// An ODCS v3 contract, in YAML or JSON
    contract: PathBuf,
    /// One table, or a folder, bucket or database that holds the tables by name; replaces the contract's servers
    #[arg(long, value_name = "PATH|URL")]
    data: Option<String>,
    /// Which of the contract's servers to read; by default the first local one, or else the first
    #[arg(long, value_name = "NAME", conflicts_with = "data")]
    server: Option<String>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Read this version of a Delta or Iceberg table
    #[arg(long, value_name = "N", conflicts_with = "as_of")]
    at_version: Option<u64>,
    /// Read a Delta or Iceberg table as it was at this time, which is also the default for --now
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<DateTime<Utc>>,
    /// Judge freshness as if this were the current time
    #[arg(long, value_name = "TIME", value_parser = time)]
    now: Option<DateTime<Utc>>,
    /// A folder for anomaly rules' history, and for cached results so that only changed files are read again
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// The dates on which anomaly rules expect less, and arrival rules no load; may repeat
    #[arg(long, value_delimiter = ',', value_name = "DATE")]
    holidays: Vec<chrono::NaiveDate>,
    /// Attest that no row filter or column mask applies to the account, where the engine cannot show that
    #[arg(long)]
    exempt: bool,
    /// Say what BigQuery would scan and bill, and run nothing
    #[arg(long, conflicts_with_all = ["publish", "badge", "failing_rows", "state", "format"])]
    dry_run: bool,
    /// Write an SVG badge that says passed or failed, with the date
    #[arg(long, value_name = "FILE.svg")]
    badge: Option<PathBuf>,
    /// Write every failing row, masked like the samples, as CSV or, if the name ends in .jsonl, as JSON Lines
    #[arg(long, value_name = "FILE")]
    failing_rows: Option<PathBuf>,
    /// Report the run to the server, for a table that the server cannot reach. The FQN is optional once the server has
    /// the contract
    #[arg(long, value_name = "FQN", conflicts_with_all = ["at_version", "as_of", "now"])]
    publish: Option<Option<String>>,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
    Html,
}

impl Check {
    pub fn run(self) -> Result<Exit> {
        let now = self.now.or(self.as_of).unwrap_or_else(|| Utc::now().trunc_subsecs(3));
        let checked = self.check(now);
        if let Some(path) = &self.badge {
            // Written even when nothing could be checked, so that an earlier "passed" does not stay behind.
            let report = checked.as_ref().ok().and_then(Option::as_ref).map(|(report, _)| report);
            output::write_file(path, render::badge(report, now))?;
        }
        let Some((report, publication)) = checked? else { return Ok(Exit::CouldNotRun) };
        if self.dry_run {
            return Ok(Exit::Passed);
        }
        match self.format {
            Format::Text => output::styled(&render::text(&report, &self.contract))?,
            Format::Json => output::document(&(serde_json::to_string_pretty(&report)? + "\n"))?,
            Format::Junit => output::document(&render::junit(&report)?)?,
            Format::Html => output::document(&render::html(&report)?)?,
        }
        if report.outcome == Outcome::Error {
            explain_error(&report);
        }
        if let Some(Err(error)) = publication.map(|publication| publication.send(&report)) {
            output::error(&format!("the run was not reported: {error:#}"));
            return Ok(if report.outcome == Outcome::Failed { Exit::Failed } else { Exit::CouldNotRun });
        }
        Ok(match report.outcome {
            Outcome::Passed | Outcome::Warned => Exit::Passed,
            Outcome::Failed => Exit::Failed,
            Outcome::Error | Outcome::Skipped => Exit::CouldNotRun,
        })
    }

    /// Returns `None` if the contract is invalid, after printing the error.
    fn check(&self, now: DateTime<Utc>) -> Result<Option<(Report, Option<Publication>)>> {
        let limits = self.limits.limits()?;
        let Some((contract, text)) = load_contract(&self.contract, &limits)? else { return Ok(None) };
        let folder = self.contract.parent().unwrap_or(Path::new(""));
        let publication =
            self.publish.as_ref().map(|fqn| Publication::prepare(fqn.as_deref(), &contract, &text)).transpose()?;
        let history = self.state.as_ref().map(|folder| History::open(folder, &contract)).transpose()?;
        let at = self.at_version.map(At::Version).or(self.as_of.map(At::Time)).unwrap_or_default();
        let progress = Progress::new();
        let state = self.state.as_ref().map(|folder| state::of_files(folder, &contract));
        let options = Options {
            limits,
            digests: publication.is_some(),
            progress: progress.reporter(),
            state,
            ..Options::default()
        };
        let choice = Choice { data: self.data.as_deref(), server: self.server.as_deref(), at };
        let mut source = Federation::for_contract(&contract, folder, choice, options, now)?
            .attested(self.exempt)
            .dry_run(self.dry_run);
        let context = Context {
            history: history.as_ref().map(|history| &history.observations[..]),
            only: publication.as_ref().map(|publication| publication.position),
            days_off: publication.as_ref().and_then(|publication| publication.days_off.as_ref()),
            explain_seconds: if self.dry_run { 0 } else { limits.explain_seconds },
            holidays: &self.holidays,
            ..Context::at(now)
        };
        let checked = hallmark_contract::check(&contract, &mut source, context);
        drop(progress);

        if self.dry_run {
            // The statements had no answers, so only an error in opening a table means anything.
            let unopened = checked.report.checks.iter().find(|check| check.outcome == Outcome::Error);
            if let Some(check) = unopened.filter(|_| checked.report.tables.iter().any(|table| table.rows.is_none())) {
                anyhow::bail!("{}", check.message);
            }
            let costs = source.costs().join("\n");
            output::document(&format!(
                "{costs}\nA check that fails scans more, for its samples and its explanation.\n"
            ))?;
        }
        // Metrics of an old table version must not be recorded as today's.
        if let Some(history) = history.filter(|_| self.at_version.is_none() || self.now.is_some()) {
            history.record(&checked.observations)?;
        }
        if let Some(path) = &self.failing_rows {
            let rows = render::failing_rows(&checked, &contract, &mut source, path)?;
            output::note(&format!("wrote {} to {}", words::counted(rows, "failing row"), path.display()));
        }
        Ok(Some((checked.report, publication)))
    }
}

/// A contract and its text. `None` if it has a mistake, which is printed.
fn load_contract(path: &Path, limits: &Limits) -> Result<Option<(Contract, String)>> {
    let (loaded, text) =
        load_file(path, limits).map_err(|cause| anyhow!("{} cannot be read: {cause}", path.display()))?;
    Ok(loaded.ok().map(|contract| (contract, text)))
}

/// A contract, with those that it links to, and its text. A problem in it is printed.
pub fn load_file(
    path: &Path,
    limits: &Limits,
) -> Result<(Result<Contract, hallmark_contract::Problem>, String), String> {
    let text = read_contract(path, limits)?;
    let loaded = Contract::load_linked(&text, limits, &mut |file| read_contract(&path.with_file_name(file), limits));
    Ok((
        loaded.inspect_err(|problem| anstream::eprintln!("{}", problem.render(&path.to_string_lossy(), &text, true))),
        text,
    ))
}

/// Reads a contract in any supported encoding, and normalises its line endings.
pub fn read_contract(path: &Path, limits: &Limits) -> Result<String, String> {
    let (max_bytes, mut bytes) = (Limits::bytes(limits.contract_mib), Vec::new());
    let file = std::fs::File::open(path).map_err(|error| error.to_string())?;
    file.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() > max_bytes {
        return Err(format!("it is over {} MiB (the limit `contract_mib`)", limits.contract_mib));
    }
    encoding::decode_lines(&bytes)
}

/// Prints the cause of exit code 2 to standard error, so that a pipeline's log has it in any format.
fn explain_error(report: &Report) {
    let mut causes: Vec<_> =
        report.checks.iter().filter(|check| check.outcome == Outcome::Error).map(|check| &check.message).collect();
    causes.dedup();
    match causes[..] {
        [] => output::error("nothing was measured: the contract has no rule that Hallmark can check"),
        [cause] => output::error(cause),
        [first, ..] => output::error(&format!("{first}; the report has the other errors")),
    }
}
