//! The `hallmark` binary: wires the crates together, and turns outcomes into exit codes.

mod client;
mod commands;
mod connections;
mod crossing;
mod data;
mod demo;
mod federation;
mod folders;
mod heap;
mod interrupt;
mod lineage_files;
mod output;
mod publish;
mod render;
mod server;
mod state;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;

/// Dataset certification: measure a table against its contract, approve it on the evidence, and sign its badge.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Exit codes: 0 passed; 1 the data, gate or proof failed; 2 could not run.\nCommands that talk to a server read HALLMARK_URL and HALLMARK_TOKEN."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Passed = 0,
    Failed = 1,
    CouldNotRun = 2,
}

impl Exit {
    fn of(has_passed: bool) -> Self {
        if has_passed { Self::Passed } else { Self::Failed }
    }
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    // A decoder that panics on a corrupt file is reported as that file's error, so its own words are only noise.
    if !command.is_server() && std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| command.run()));
    let ended =
        ended.unwrap_or_else(|_| Err(anyhow::anyhow!("Hallmark hit a bug of its own; RUST_BACKTRACE=1 shows where")));
    let exit = ended.unwrap_or_else(|error| {
        output::error(&format!("{error:#}"));
        Exit::CouldNotRun
    });
    ExitCode::from(exit as u8)
}
