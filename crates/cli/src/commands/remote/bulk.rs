//! `hallmark bulk` and `board`: act on many tables at once, and see how far they are.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::source::has_error;
use super::{IntoRequest, ListLimit, Request, pair};
use crate::args::FormatArg;
use crate::client::{Call, Client, non_null};
use crate::exit::Exit;
use crate::render::remote::onboarding as view;

#[derive(Args)]
pub struct Bulk {
    #[command(subcommand)]
    command: Command,
    /// Say what would be done to each table, and change nothing
    #[arg(long, global = true)]
    dry_run: bool,
    #[command(flatten)]
    out: FormatArg,
}

#[derive(Subcommand)]
enum Command {
    /// Make each table's draft from a survey its contract, and run its checks
    Accept(Tables),
    /// Set the tables' people, domain, policy or schedule
    Set {
        #[command(flatten)]
        tables: Tables,
        #[command(flatten)]
        settings: super::dataset::Settings,
        /// Where a table has no owner, prefer the likely owner that a survey found, if they have an account
        #[arg(long)]
        likely_owners: bool,
        /// When loads are due, as a cron expression such as '0 6 * * 1-5'
        #[arg(long, value_name = "CRON")]
        schedule: Option<String>,
        /// The schedule's time zone; the server's by default
        #[arg(long, value_name = "ZONE", requires = "schedule")]
        time_zone: Option<String>,
        /// How late a load may be, such as 90min
        #[arg(long, requires = "schedule")]
        grace: Option<String>,
    },
    /// Have the server measure the tables now
    Run(Tables),
    /// Request a certification of each table; each reviewer gets one notice
    Request {
        #[command(flatten)]
        tables: Tables,
        #[arg(long)]
        notes: Option<String>,
        /// monthly, quarterly, semiannual or yearly (the default)
        #[arg(long, value_name = "HOW_OFTEN")]
        review_frequency: Option<String>,
        /// How the tables are produced
        #[arg(long, value_name = "TEXT")]
        pipeline_notes: Option<String>,
        #[arg(long, value_name = "TEXT")]
        known_limitations: Option<String>,
    },
    /// Show each pending request's evidence and, once you confirm, recommend or certify it
    Approve {
        #[command(flatten)]
        tables: Tables,
        #[arg(long)]
        notes: Option<String>,
        /// An answer to one of the policies' questions; may repeat
        #[arg(long = "answer", value_name = "NAME=TEXT", value_parser = pair)]
        answers: Vec<(String, String)>,
        /// Do not ask for confirmation
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Args)]
struct Tables {
    /// FQNs, or quoted patterns in which * stands for any characters, such as 'lake.sales.*'
    #[arg(required = true)]
    tables: Vec<String>,
}

#[derive(Args)]
pub struct Board {
    /// Rank the tables of this domain, or of this source.schema
    domain: Option<String>,
    /// Rank the tables of every domain
    #[arg(long)]
    tables: bool,
    #[command(flatten)]
    limit: ListLimit,
}

impl Bulk {
    pub fn run(self) -> Result<Exit> {
        let (client, asks) =
            (Client::from_environment()?, matches!(self.command, Command::Approve { yes: false, .. }) && !self.dry_run);
        let mut body = self.command.body()?;
        let send = |body: &Value, is_dry_run| {
            let answer = client.send(&Call::post(&["bulk"], body).with("dry_run", Some(is_dry_run)))?;
            self.out.show(&answer, view::acted).map(|()| answer)
        };
        if asks {
            let shown = send(&body, true)?;
            let ready = shown["tables"].as_array().into_iter().flatten().filter(|table| table["error"].is_null());
            let evidence: serde_json::Map<_, _> = ready
                .filter_map(|table| Some((table["table_fqn"].as_str()?.to_owned(), table["evidence"].clone())))
                .collect();
            if evidence.is_empty() {
                return Ok(Exit::Failed);
            }
            confirm(evidence.len())?;
            (body["tables"], body["evidence"]) = (evidence.keys().cloned().collect(), evidence.into());
        }
        Ok(Exit::of(!has_error(&send(&body, self.dry_run)?["tables"])))
    }
}

impl Command {
    fn body(self) -> Result<Value> {
        let (action, Tables { tables }, mut body) = match self {
            Self::Accept(tables) => ("accept_drafts", tables, json!({})),
            Self::Run(tables) => ("run", tables, json!({})),
            Self::Set { tables, settings, likely_owners, schedule, time_zone, grace } => {
                let mut change = settings.change()?;
                if let Some(cron) = schedule {
                    change["refresh"] = non_null(json!({"cron": cron, "time_zone": time_zone, "grace": grace}));
                }
                ensure!(likely_owners || change != json!({}), "name something to set, such as --owner");
                ("set", tables, json!({"change": change, "likely_owners": likely_owners}))
            }
            Self::Request { tables, notes, review_frequency, pipeline_notes, known_limitations } => (
                "request",
                tables,
                json!({"notes": notes, "review_frequency": review_frequency, "pipeline_notes": pipeline_notes, "known_limitations": known_limitations}),
            ),
            Self::Approve { tables, notes, answers, .. } => {
                ("approve", tables, json!({"notes": notes, "answers": Value::from_iter(answers)}))
            }
        };
        (body["action"], body["tables"]) = (action.into(), tables.into());
        Ok(body)
    }
}

impl IntoRequest for Board {
    fn into_request(self) -> Result<Request> {
        Ok(match self.tables || self.domain.is_some() {
            true => Call::get(&["board", "tables"]).with("domain", self.domain).listed(self.limit, view::ranked),
            false => Call::get(&["board"]).view(view::board),
        })
    }
}

fn confirm(count: usize) -> Result<()> {
    ensure!(std::io::stdin().is_terminal(), "nothing was approved; add --yes to approve these without being asked");
    eprint!("Approve {} on this evidence? [y/N] ", hallmark_text::words::counted(count as u64, "table"));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    ensure!(["y", "yes"].contains(&&*answer.trim().to_lowercase()), "nothing was approved");
    Ok(())
}
