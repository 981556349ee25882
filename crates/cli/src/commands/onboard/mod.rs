//! `hallmark onboard`: surveys a source, on the server or from this machine.

mod drafts;
mod local;
mod on_server;

use std::path::PathBuf;

use anyhow::{Result, bail};
use chrono::{DateTime, Utc};
use clap::Args;
use hallmark_survey::{Plan, SurveyOptions};
use indicatif::{ProgressBar, ProgressStyle};

use crate::args::{FormatArg, LimitArgs};
use crate::exit::Exit;
use crate::output;

#[derive(Args)]
pub struct Onboard {
    /// The name of one of the server's sources or, to survey without a server, a path such as ./lake or a URL
    source: String,
    /// Survey only this schema
    #[arg(long, value_name = "NAME")]
    schema: Option<String>,
    /// Stop after this many minutes, and exit 1; the same command resumes
    #[arg(long, default_value_t = SurveyOptions::default().minutes)]
    minutes: f64,
    /// Leave out a table that its source says is larger than this
    #[arg(long, value_name = "GIB", default_value_t = SurveyOptions::default().max_gib)]
    max_gib: f64,
    /// Also read the tables that an earlier survey has read
    #[arg(long)]
    again: bool,
    /// Only say what it would read
    #[arg(long)]
    dry_run: bool,
    /// Stop the server's survey of the source
    #[arg(long, conflicts_with = "dry_run")]
    stop: bool,
    /// Take descriptions, owners, tags and lineage from this dbt project, or its target folder
    #[arg(long, value_name = "DIR")]
    dbt: Option<PathBuf>,
    /// Take lineage from this folder of SQL files
    #[arg(long, value_name = "DIR")]
    sql: Option<PathBuf>,
    /// Write the drafts to this folder; without a server, `contracts` by default. A file that was edited is kept
    #[arg(long = "out", value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Without a server, judge how fresh the data is as of this time
    #[arg(long, value_name = "TIME", value_parser = crate::args::time)]
    now: Option<DateTime<Utc>>,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    out: FormatArg,
}

impl Onboard {
    pub fn run(self) -> Result<Exit> {
        let options = SurveyOptions {
            schema: self.schema.clone(),
            minutes: self.minutes,
            max_gib: self.max_gib,
            again: self.again,
        };
        if let Some((_, cause)) = options.fault() {
            bail!("{cause}");
        }
        let is_name = !self.source.contains(['/', '\\', '.', ':']) && std::env::var_os("HALLMARK_URL").is_some();
        match is_name {
            true if self.now.is_some() || !self.limits.changes.is_empty() => {
                bail!("--now and --limit are for a survey without a server")
            }
            true => on_server::run(&self, options),
            false if self.stop => bail!("--stop is for a survey on the server; stop this one with Ctrl-C"),
            false => local::run(&self, options),
        }
    }
}

fn announce(plan: &Plan) {
    plan.summary.iter().for_each(|line| output::note(line));
}

/// It shows only on a terminal.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos} of {len}");
    ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
