//! Renders a report for a terminal. Failures come last, nearest the prompt.

use std::path::Path;

use anstyle::Style;
use hallmark_contract::{Check, Outcome, Report, TableReport};
use hallmark_text::words;

use super::{sample_line, table_facts};
use crate::output::{BOLD, DIM, GREEN, RED, YELLOW, printable};

const INDENT: &str = "           ";

pub fn text(report: &Report, contract: &Path) -> String {
    let mut lines = Vec::new();
    let mut by_table = std::collections::HashMap::<_, Vec<_>>::new();
    report.checks.iter().for_each(|check| by_table.entry(check.table.as_ref()).or_default().push(check));
    for table in report.tables.iter().map(Some).chain([None]) {
        let mut checks = by_table.get(&table.map(|table| &table.name)).cloned().unwrap_or_default();
        if checks.is_empty() {
            continue;
        }
        lines.extend(table.map_or_else(|| vec![format!("{BOLD}The contract as a whole{BOLD:#}")], heading));
        let is_routine =
            |check: &&Check| check.outcome == Outcome::Passed && matches!(check.kind.as_str(), "present" | "type");
        let routine = checks.extract_if(.., |check| is_routine(check)).count() as u64;
        if routine > 0 {
            lines.push(format!(
                "  {} {} of the columns' presence and types",
                label(Outcome::Passed),
                words::counted(routine, "check")
            ));
        }
        checks.sort_by_key(|check| {
            [Outcome::Passed, Outcome::Skipped, Outcome::Warned, Outcome::Error]
                .iter()
                .position(|early| *early == check.outcome)
                .unwrap_or(4)
        });
        // One cause, such as an unreadable file, can be the error of every check.
        for group in checks.chunk_by(|left, right| left.outcome == Outcome::Error && left.message == right.message) {
            lines.extend(entry(group, contract));
        }
        lines.push(String::new());
    }
    lines.extend(report.upstream_changes.iter().map(|change| format!("upstream: {}", printable(change))));
    let verdict = if report.outcome == Outcome::Error {
        "COULD NOT CHECK".to_owned()
    } else {
        report.outcome.name().to_uppercase()
    };
    let style = style(report.outcome);
    lines.push(format!("{style}{verdict}{style:#}  {}\n", report.tally()));
    lines.join("\n")
}

fn heading(table: &TableReport) -> Vec<String> {
    let title = format!("{BOLD}{}{BOLD:#}  {}", printable(&table.name), table_facts(table)).trim_end().to_owned();
    [title].into_iter().chain(table.notes.iter().map(|note| format!("  note     {}", printable(note)))).collect()
}

fn entry(group: &[&Check], contract: &Path) -> Vec<String> {
    let check = group[0];
    let ids = printable(&group.iter().map(|check| check.id.as_str()).collect::<Vec<_>>().join(", "));
    let mut lines = vec![match (check.outcome, group.len()) {
        (Outcome::Passed | Outcome::Skipped, _) => {
            format!("  {} {ids}: {DIM}{}{DIM:#}", label(check.outcome), printable(&check.message))
        }
        (_, 1) => format!("  {} {BOLD}{ids}{BOLD:#}: {}", label(check.outcome), printable(&check.message)),
        (_, count) => format!(
            "  {} {BOLD}{count} checks{BOLD:#}: {}\n{INDENT}{DIM}{ids}{DIM:#}",
            label(check.outcome),
            printable(&check.message)
        ),
    }];
    if !matches!(check.outcome, Outcome::Passed | Outcome::Skipped) {
        lines.extend(check.explanation.iter().map(|found| format!("{INDENT}where: {}", printable(&found.message))));
        lines.extend(
            check.samples.iter().map(|sample| format!("{INDENT}{DIM}{}{DIM:#}", printable(&sample_line(sample)))),
        );
        lines.extend(check.remedy.iter().map(|remedy| {
            format!("{INDENT}hint: {} {DIM}({}:{}){DIM:#}", printable(remedy), contract.display(), check.line)
        }));
    }
    lines
}

fn label(outcome: Outcome) -> String {
    let style = style(outcome);
    format!("{style}{:8}{style:#}", outcome.name())
}

fn style(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Passed => GREEN,
        Outcome::Warned => YELLOW,
        Outcome::Failed | Outcome::Error => RED,
        Outcome::Skipped => DIM,
    }
}
