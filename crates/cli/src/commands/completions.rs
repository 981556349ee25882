//! `hallmark completions`: prints a shell completion script.

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::commands::Cli;
use crate::exit::Exit;
use crate::output;

#[derive(Args)]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<Exit> {
        // clap_complete would offer hidden commands too.
        let (all, mut script) = (Cli::command(), Vec::new());
        let visible = all.get_subcommands().filter(|sub| !sub.is_hide_set()).cloned();
        let mut command = clap::Command::new("hallmark").version(env!("CARGO_PKG_VERSION")).subcommands(visible);
        clap_complete::generate(self.shell, &mut command, "hallmark", &mut script);
        output::document(&String::from_utf8(script)?).map(|()| Exit::Passed)
    }
}
