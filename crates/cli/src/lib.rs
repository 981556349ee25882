//! The `hallmark` command: wires the crates together, and turns outcomes into exit codes.

mod args;
mod client;
mod commands;
mod connections;
mod demo;
pub mod embedded;
mod exit;
mod folders;
mod lineage_files;
mod output;
mod publish;
mod render;
mod server;
mod state;

use clap::Parser;

use crate::commands::Cli;
use crate::exit::Exit;

/// Returns the exit code.
pub fn run(arguments: Vec<std::ffi::OsString>) -> u8 {
    let command = Cli::parse_from(arguments).command;
    // A decoder's panic on a corrupt file is reported as that file's error, so the panic message is only noise.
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
    exit as u8
}
