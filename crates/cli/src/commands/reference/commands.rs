//! Generates the command reference from the clap definitions.

use clap::{Arg, Command, CommandFactory};

use super::table;
use crate::commands::Cli;

pub fn page() -> String {
    let mut root = Cli::command().bin_name("hallmark").disable_help_subcommand(true);
    root.build();
    let row = |sub: &Command| [format!("[`{0}`](#hallmark-{0})", sub.get_name()), about(sub)];
    format!(
        "# Command reference\n\nEach command that has a result takes `--format json`, unless its own `--format` or its output says otherwise. \
         [Commands](../guides/command-line.md) has the exit codes, the gate and the SQL dialect.\n{}{}",
        table(["Command", "Does"], visible(&root).map(row)),
        visible(&root).map(|sub| section(sub, 2)).collect::<String>()
    )
}

fn section(command: &Command, depth: usize) -> String {
    let head =
        format!("\n{} {}\n\n{}.\n", "#".repeat(depth), command.get_bin_name().unwrap_or_default(), about(command));
    if command.has_subcommands() {
        return head + &visible(command).map(|sub| section(sub, depth + 1)).collect::<String>();
    }
    let usage = command.clone().render_usage().to_string();
    let arguments = command.get_arguments().filter(|arg| arg.get_id() != "help" && !arg.is_global_set());
    let rows = arguments
        .map(|arg| [format!("`{arg}`"), meaning(arg)])
        .filter(|[name, does]| name.starts_with("`-") || !does.is_empty());
    format!("{head}\n    {}\n{}", usage.trim_start_matches("Usage: "), table(["Argument", "Is"], rows))
}

fn meaning(argument: &Arg) -> String {
    let has_value = argument.get_action().takes_values();
    let listed = |lead: &str, values: Vec<String>| {
        (has_value && !values.is_empty()).then(|| format!("{lead} `{}`", values.join("`, `")))
    };
    let parts = [
        argument.get_help().map(ToString::to_string),
        listed("One of", argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect()),
        listed("By default", argument.get_default_values().iter().map(|value| value.display().to_string()).collect()),
        listed("Also set by", argument.get_env().iter().map(|value| value.display().to_string()).collect()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(". ")
}

fn visible(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|sub| !sub.is_hide_set())
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}
