//! The command-line parser, and the dispatch to each command.

mod audit;
mod backup;
pub(crate) mod check;
mod completions;
mod demo;
mod diff;
mod doctor;
mod import;
mod init;
mod lint;
mod onboard;
#[cfg(feature = "sql")]
mod query;
mod reference;
mod remote;
mod serve;
mod source;
mod store;
mod user;
mod verify;

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::remote::{Group, Single};
use crate::exit::Exit;

/// Dataset certification: measure a table against its contract, approve it on the evidence, and sign its badge.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Exit codes: 0 passed; 1 the data, gate or proof failed; 2 could not run.\nCommands that talk to a server read HALLMARK_URL and HALLMARK_TOKEN."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Create and certify sample tables, then serve the portal with them
    Demo(demo::Demo),
    /// Profile a table, or each table of a folder, and print a contract that the data passes
    Init(init::Init),
    /// Survey a whole source: draft each table's contract, derive lineage, and rank what to certify first
    Onboard(onboard::Onboard),
    /// Turn dbt tests, Soda checks, Great Expectations suites or a Data Contract Specification into ODCS
    Import(import::Import),
    /// Measure tables against their contract; needs no server
    Check(check::Check),
    /// Find the mistakes in contracts, without reading data; exits 1 if there is one
    Lint(lint::Lint),
    /// Compare two tables, or two versions of one; exits 1 if they differ
    Diff(diff::Diff),
    /// Run read-only SQL, with VERSION AS OF and TIMESTAMP AS OF on Delta or Iceberg tables
    #[cfg(feature = "sql")]
    Query(query::Query),
    /// Serve the portal and the API
    Serve(serve::Serve),
    /// Test a server's settings, sources, mail, sign-on and catalogs; exits 1 if one fails
    Doctor(doctor::Doctor),
    /// Add accounts to a server's folder, and give them tokens
    User(Group<user::User>),
    /// Verify a certificate's bundle or an audit pack, offline
    Verify(verify::Verify),
    /// Verify the log, prove that it is append-only, and export audit records
    Audit(Group<audit::Audit>),
    /// Record which table snapshots a report or a model used, and look them up
    Report(Group<remote::reports::Report>),
    /// Copy a server's database, key and checkpoint to a new folder, while it runs
    Backup(backup::Backup),
    /// Restore a backup into a server's folder
    Restore(backup::Restore),
    /// Let a server start again after a restore, a rollback or an edit to its database, and log why
    Resume(backup::Resume),
    /// Move a server's state from SQLite to PostgreSQL
    Store(Group<store::Store>),
    /// See and rotate the server's signing keys
    Key(Group<remote::secrets::Key>),
    /// Make, list and revoke API tokens on a running server
    Token(Group<remote::secrets::Token>),
    /// Exit 0 only if each table's badge is green and its current snapshot has been measured
    Gate(Single<remote::gate::Gate>),
    /// After `dbt build`: send the lineage, measure what was built, and gate the project's sources
    Dbt(remote::dbt::Dbt),
    /// Search for tables, listing certified ones first
    Search(Single<remote::asking::Search>),
    /// Ask the server's assistant a question
    Ask(Single<remote::asking::Question>),
    /// See, set up and measure the server's tables
    Dataset(Group<remote::dataset::Dataset>),
    /// Set a table's contract, and decide on changes to it
    Contract(Group<remote::contract::Contract>),
    /// Say what applying a folder of contracts would change, as Markdown; exits 1 if a file is faulty
    Plan(remote::folder::Plan),
    /// Save a folder of contracts on the server, all or none; on a certified table, a change becomes a proposal
    Apply(remote::folder::Folder),
    /// Accept drafts, set people and policies, run, request or approve for many tables; exits 1 if one is refused
    Bulk(remote::bulk::Bulk),
    /// Show each domain's way to certification, or rank its tables
    Board(Single<remote::bulk::Board>),
    /// Set a table's refresh schedule, and decide on changes to it
    Schedule(Group<remote::contract::Schedule>),
    /// Request, review, renew, end and import certifications
    Cert(Group<remote::cert::Cert>),
    /// Load lineage, and see coverage, gaps and impact
    Lineage(remote::lineage::Lineage),
    /// Grant and end exceptions to the gate
    Exception(Group<remote::gate::Exception>),
    /// Investigate failed runs, and record their fixes
    Incident(Group<remote::incident::Incident>),
    /// List the tasks that are waiting for you
    Tasks(Single<remote::notices::Tasks>),
    /// Read your notices
    Inbox(Single<remote::notices::Inbox>),
    /// Get notices about a table in your inbox
    Subscribe(Single<remote::consuming::Subscribe>),
    /// Report a problem, ask for stronger guarantees, or propose a rule
    Feedback(Group<remote::consuming::Feedback>),
    /// See the policies, and whom a change would affect
    Policy(Group<remote::policy::Policy>),
    /// Change accounts on a running server, and reassign the tables of someone who leaves
    Account(Group<remote::accounts::Account>),
    /// Test a source, see the server's sources, and show badges in their catalogs
    Source(source::Source),
    /// Show badges in catalogs and dashboard tools, and import their owners and domains
    Catalog(Group<remote::catalog::Catalog>),
    /// List the dashboards, each with the worst badge of its tables
    Dashboards(Single<remote::catalog::Dashboards>),
    /// See and retry deliveries by mail, by webhook and to catalogs
    Outbox(Group<remote::notices::Outbox>),
    /// Print a script that completes these commands in a shell
    Completions(completions::Completions),
    /// Prints a page of the manual's reference
    #[command(hide = true)]
    Reference(reference::Reference),
    /// The child process in which the server reads tables
    #[command(hide = true)]
    Measure,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Demo(command) => command.run(),
            Self::Dbt(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::Catalog(command) => command.run(),
            Self::Dashboards(command) => command.run(),
            Self::User(Group { command, out }) => command.run(out),
            Self::Verify(command) => command.run(),
            Self::Audit(Group { command, out }) => command.run(out),
            Self::Report(command) => command.run(),
            Self::Backup(command) => command.run(),
            Self::Restore(command) => command.run(),
            Self::Resume(command) => command.run(),
            Self::Store(Group { command, out }) => command.run(out),
            Self::Key(command) => command.run(),
            Self::Token(command) => command.run(),
            Self::Gate(command) => command.run(),
            Self::Dataset(command) => command.run(),
            Self::Contract(command) => command.run(),
            Self::Schedule(command) => command.run(),
            Self::Cert(command) => command.run(),
            Self::Lineage(command) => command.run(),
            Self::Exception(command) => command.run(),
            Self::Incident(command) => command.run(),
            Self::Tasks(command) => command.run(),
            Self::Inbox(command) => command.run(),
            Self::Subscribe(command) => command.run(),
            Self::Feedback(command) => command.run(),
            Self::Policy(command) => command.run(),
            Self::Account(command) => command.run(),
            Self::Outbox(command) => command.run(),
            Self::Search(command) => command.run(),
            Self::Ask(command) => command.run(),
            Self::Source(command) => command.run(),
            Self::Completions(command) => command.run(),
            Self::Reference(command) => command.run(),
            Self::Measure => Ok(Exit::of(hallmark_sources::serve_job()?)),
            Self::Init(command) => command.run(),
            Self::Onboard(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Plan(command) => command.run(),
            Self::Apply(command) => command.apply(),
            Self::Bulk(command) => command.run(),
            Self::Board(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Lint(command) => command.run(),
            Self::Diff(command) => command.run(),
            #[cfg(feature = "sql")]
            Self::Query(command) => command.run(),
        }
    }

    pub fn is_server(&self) -> bool {
        matches!(self, Self::Demo(_) | Self::Serve(_) | Self::Measure)
    }
}
