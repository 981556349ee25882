//! Renders a run's checks, worst first, and grids of sample or query rows.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use askama::Template;
use hallmark_contract::{Check, Outcome, Report, RuleAbout};
use hallmark_governance::Moment;
use hallmark_text::words;
use hallmark_warehouse::Rows;

use super::{Markup, count, icon, prose, sentence, trend};

/// How many passed checks are shown before the rest are collapsed.
const OPEN_PASSES: usize = 5;
/// The rows on one page of a query's answer.
pub const PAGE_ROWS: usize = 200;

#[derive(Template)]
#[template(path = "parts/checks.html")]
struct Checks<'a> {
    /// The visible checks, and the collapsed ones.
    groups: [Vec<Line<'a>>; 2],
    left_out: usize,
    gives_advice: bool,
}

/// What a table's own page knows of its checks, beside their latest results.
pub struct Background<'a> {
    /// The recent reports, oldest first.
    pub reports: &'a [Report],
    pub rules: &'a BTreeMap<String, RuleAbout>,
    pub moment: Moment,
    /// Whether the viewer works on the table.
    pub gives_advice: bool,
}

struct Line<'a> {
    check: &'a Check,
    about: Option<&'a RuleAbout>,
    chart: Option<Markup>,
    /// In the place of a chart.
    steady: Option<String>,
    samples: Option<Markup>,
}

#[derive(Template)]
#[template(path = "parts/rows.html")]
struct Grid<'a> {
    name: &'a str,
    columns: Vec<&'a str>,
    rows: Vec<Vec<Option<String>>>,
}

/// Up to `most` of a report's checks. With a background, each has its rule's words and its trend.
pub fn list(report: &Report, background: Option<&Background>, most: usize) -> Markup {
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
    for (moment, report) in
        background.iter().flat_map(|known| known.reports.iter().map(|report| (known.moment, report)))
    {
        for check in &report.checks {
            let value = if check.trend.is_some() {
                check.judged()
            } else {
                check.value.as_ref().and_then(|value| value.as_f64())
            };
            let point = trend::Point { day: moment.day_of(report.checked_at), outcome: check.outcome, value };
            if let Some(points) = series.get_mut(check.id.as_str()) {
                points.push(point);
            }
        }
    }
    let passes = if background.is_some_and(|known| !known.reports.is_empty()) { OPEN_PASSES } else { 0 };
    let open =
        checks.iter().filter(|check| !matches!(check.outcome, Outcome::Passed | Outcome::Skipped)).count() + passes;
    let mut lines = Vec::new();
    for check in checks {
        let (about, points) = (background.and_then(|known| known.rules.get(&check.id)), &series[check.id.as_str()]);
        let expected = check.trend.as_ref().map(|trend| trend.expected.map(Vec::from).unwrap_or_default());
        let limits = expected.or_else(|| Some(about?.limits.clone())).unwrap_or_default();
        let chart = trend::chart(points, &limits, check.kind == "latency");
        lines.push(Line {
            check,
            about,
            steady: trend::steady(points).filter(|_| chart.is_none()),
            chart,
            samples: samples(check),
        });
    }
    let folded = lines.split_off(open.min(lines.len()));
    Markup::of(Checks {
        groups: [lines, folded],
        left_out,
        gives_advice: background.is_none_or(|known| known.gives_advice),
    })
}

/// Like [`list`], without trends and with all passed checks collapsed.
pub fn plain(report: &Report, most: usize) -> Markup {
    list(report, None, most)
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

/// One page of a query's rows, after the first `skip`.
pub fn answer_from(answer: &Rows, skip: usize) -> Markup {
    let rows = cells(answer).skip(skip).take(PAGE_ROWS).collect();
    Markup::of(Grid { name: "Answer", columns: answer.columns.iter().map(String::as_str).collect(), rows })
}

/// A query's first rows.
pub fn answer(answer: &Rows) -> Markup {
    let left_out = answer.rows.len().checked_sub(PAGE_ROWS).filter(|more| *more > 0);
    let note = left_out.map(|more| format!("<small>Not shown: {}.</small>", count(more, "more row")));
    Markup(answer_from(answer, 0).0 + &note.unwrap_or_default())
}

/// Each row's cells as text; `None` for null.
pub fn cells(answer: &Rows) -> impl Iterator<Item = Vec<Option<String>>> {
    let cell = |json: &str| {
        Some(json).filter(|json| *json != "null").map(|json| serde_json::from_str(json).unwrap_or(json.to_owned()))
    };
    answer.rows.iter().map(move |row| row.iter().map(|raw| cell(raw.get())).collect())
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
    (!check.samples.is_empty()).then(|| Markup::of(Grid { name: &format!("Samples of {}", check.id), columns, rows }))
}
