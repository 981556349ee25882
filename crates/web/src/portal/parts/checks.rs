//! Renders a run's checks, worst first, and grids of sample or query rows.

use std::collections::{BTreeSet, HashMap};

use askama::Template;
use hallmark_contract::{Check, Outcome, Report};
use hallmark_text::words;
use hallmark_warehouse::Rows;

use super::{Markup, charts, count, icon, prose, sentence};

/// How many passed checks are shown before the rest are collapsed.
const OPEN_PASSES: usize = 5;
const MAX_ROWS: usize = 200;

#[derive(Template)]
#[template(path = "parts/checks.html")]
struct Checks<'a> {
    /// The visible checks, and the collapsed ones.
    groups: [Vec<Line<'a>>; 2],
    left_out: usize,
}

struct Line<'a> {
    check: &'a Check,
    trend: Option<Markup>,
    samples: Option<Markup>,
}

#[derive(Template)]
#[template(path = "parts/rows.html")]
struct Grid<'a> {
    name: &'a str,
    columns: Vec<&'a str>,
    rows: Vec<Vec<Option<String>>>,
    left_out: usize,
}

/// Up to `most` of a report's checks. With `earlier` reports, each has its trend.
pub fn list(report: &Report, earlier: &[Report], most: usize) -> Markup {
    let order = [Outcome::Failed, Outcome::Error, Outcome::Warned, Outcome::Passed, Outcome::Skipped];
    let mut checks: Vec<_> = report.checks.iter().collect();
    // Among passed checks, table-level rules are more informative than column presence and type.
    checks.sort_by_key(|check| {
        (
            order.iter().position(|outcome| *outcome == check.outcome),
            !check.columns.is_empty() && !check.is_freshness(),
            ["present", "type"].contains(&&*check.kind),
        )
    });
    checks.dedup_by(|next, first| next.outcome == Outcome::Error && next.message == first.message);
    let left_out = checks.split_off(most.min(checks.len())).len();
    let mut series: HashMap<&str, Vec<_>> = checks.iter().map(|check| (check.id.as_str(), Vec::new())).collect();
    for check in earlier.iter().flat_map(|report| &report.checks) {
        let point = (check.outcome, check.value.as_ref().and_then(|value| value.as_f64()));
        series.get_mut(check.id.as_str()).into_iter().for_each(|points| points.push(point));
    }
    let passes = if earlier.is_empty() { 0 } else { OPEN_PASSES };
    let open =
        checks.iter().filter(|check| !matches!(check.outcome, Outcome::Passed | Outcome::Skipped)).count() + passes;
    let line = |check: &&'_ Check| {
        (
            series.get(check.id.as_str()).filter(|points| !points.is_empty()).map(|points| charts::trend(points)),
            samples(check),
        )
    };
    let mut lines: Vec<_> = checks
        .iter()
        .map(|check| (check, line(check)))
        .map(|(check, (trend, samples))| Line { check, trend, samples })
        .collect();
    let folded = lines.split_off(open.min(lines.len()));
    Markup::of(Checks { groups: [lines, folded], left_out })
}

/// Like [`list`], without trends and with all passed checks collapsed.
pub fn plain(report: &Report, most: usize) -> Markup {
    list(report, &[], most)
}

/// An outcome, as a label with an icon.
pub fn outcome(outcome: &Outcome) -> Markup {
    let (tone, sign) = match outcome {
        Outcome::Passed => ("green", "tick"),
        Outcome::Warned => ("amber", "alert"),
        Outcome::Failed => ("red", "cross"),
        Outcome::Error => ("red", "alert"),
        Outcome::Skipped => ("grey", "dash"),
    };
    Markup(format!(r#"<span class="state {tone}">{}{}</span>"#, icon(sign), super::label(outcome.name())))
}

/// A report in a few words.
pub fn summary(report: &Report) -> String {
    let rows = report.tables.first().and_then(|table| table.rows);
    format!(
        "{}{}",
        report.tally(),
        rows.map(|rows| format!(", on {}", words::counted(rows, "row"))).unwrap_or_default()
    )
}

/// A query's first rows.
pub fn answer(answer: &Rows) -> Markup {
    let cell = |json: &str| {
        Some(json).filter(|json| *json != "null").map(|json| serde_json::from_str(json).unwrap_or(json.to_owned()))
    };
    let rows = answer.rows.iter().take(MAX_ROWS).map(|row| row.iter().map(|raw| cell(raw.get())).collect()).collect();
    let columns = answer.columns.iter().map(String::as_str).collect();
    Markup::of(Grid { name: "Answer", columns, rows, left_out: answer.rows.len().saturating_sub(MAX_ROWS) })
}

fn samples(check: &Check) -> Option<Markup> {
    let names: BTreeSet<_> = check.samples.iter().flat_map(|sample| sample.values.keys()).collect();
    let row = |sample: &hallmark_contract::CheckSample| {
        [Some(sample.at.clone())]
            .into_iter()
            .chain(names.iter().map(|name| sample.values.get(*name).cloned().flatten()))
            .collect()
    };
    let columns = ["Where"].into_iter().chain(names.iter().map(|name| name.as_str())).collect();
    let rows = check.samples.iter().map(row).collect();
    (!check.samples.is_empty())
        .then(|| Markup::of(Grid { name: &format!("Samples of {}", check.id), columns, rows, left_out: 0 }))
}
