//! Outcomes over time: as tiles on the overview, as a report to print, and as CSV.

use askama::Template;
use hallmark_governance::Outcomes;
use hallmark_service::{OutcomeReport, Period, Result};
use hallmark_text::words;

use crate::portal::PageResult;
use crate::portal::parts::terms::{self, Term};
use crate::portal::parts::{Markup, charts, icon, lists};
use crate::portal::viewer::Viewer;
use crate::spreadsheet;

/// A metric: its name, its CSV column, its getter and its formatter.
struct Figure(&'static str, &'static str, fn(&Outcomes) -> Option<f64>, fn(f64) -> String);

const FIGURES: [Figure; 9] = [
    Figure(
        "Incidents before certification",
        "incidents_per_100_days_before",
        |row| row.before.per_hundred_days(),
        tenths,
    ),
    Figure("Incidents after certification", "incidents_per_100_days_after", |row| row.after.per_hundred_days(), tenths),
    Figure("Time to detect", "median_seconds_to_detect", |row| row.seconds_to_detect.map(|n| n as f64), length),
    Figure("Time to fix", "median_seconds_to_mend", |row| row.seconds_to_mend.map(|n| n as f64), length),
    Figure("Time to certify", "median_seconds_to_certify", |row| row.seconds_to_certify.map(|n| n as f64), length),
    Figure(
        "Use that is of certified data",
        "certified_share_of_use",
        |row| row.usage.certified_share(),
        words::percent,
    ),
    Figure("Found the badge useful", "useful_share", |row| row.usage.useful_share(), words::percent),
    Figure(
        "Time saved, each time",
        "mean_minutes_saved",
        |row| row.usage.mean_minutes_saved(),
        |minutes| format!("{minutes:.0} min"),
    ),
    Figure(
        "Confidence in results",
        "mean_confidence_of_5",
        |row| row.usage.mean_confidence(),
        |mean| format!("{mean:.1} of 5"),
    ),
];

#[derive(Template)]
#[template(path = "parts/outcomes.html")]
struct Tiles<'a> {
    viewer: &'a Viewer,
    tiles: Vec<Tile>,
    span: String,
    periods: Markup,
}

struct Tile {
    name: &'static str,
    term: Term,
    value: Option<String>,
    basis: String,
    chart: Markup,
}

#[derive(Template)]
#[template(path = "pages/outcomes.html")]
struct Report<'a> {
    viewer: &'a Viewer,
    tiles: Markup,
    report: OutcomeReport,
}

pub(super) async fn tiles(viewer: &Viewer) -> Result<Markup> {
    Ok(tiles_of(viewer, &read(viewer).await?))
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let report = read(&viewer).await?;
    viewer.page("Outcome report", &Report { viewer: &viewer, tiles: tiles_of(&viewer, &report), report })
}

pub(super) async fn export(viewer: Viewer) -> PageResult {
    const COUNTS: [&str; 6] =
        ["incidents_before", "table_days_before", "incidents_after", "table_days_after", "uses", "opinions"];
    let report = read(&viewer).await?;
    let row = |(kind, period): (&str, &Outcomes)| {
        let (before, after) = (period.before, period.after);
        let counts = [
            before.incidents as f64,
            before.table_days,
            after.incidents as f64,
            after.table_days,
            period.usage.uses as f64,
            period.usage.opinions as f64,
        ];
        let numbers = FIGURES.iter().map(|figure| figure.2(period)).chain(counts.map(Some));
        let numbers =
            numbers.map(|number| number.map(|n| ((n * 1000.0).round() / 1000.0).to_string()).unwrap_or_default());
        [kind.to_owned(), period.from.to_string(), period.to.to_string()].into_iter().chain(numbers).collect()
    };
    let header = ["row", "from", "to"]
        .into_iter()
        .chain(FIGURES.iter().map(|figure| figure.1))
        .chain(COUNTS)
        .map(str::to_owned)
        .collect();
    let rows = report.periods.iter().map(|period| ("period", period)).chain([("total", &report.total)]).map(row);
    Ok(spreadsheet::file(&format!("outcomes-{}.csv", viewer.moment.today()), [header].into_iter().chain(rows)))
}

async fn read(viewer: &Viewer) -> Result<OutcomeReport> {
    viewer.app.insights.outcomes(if viewer.address.get("by") == "month" { Period::Month } else { Period::Week }).await
}

fn tiles_of(viewer: &Viewer, report: &OutcomeReport) -> Markup {
    let (total, [before, after, detect, fix, certify, share, useful, saved, confidence]) = (&report.total, &FIGURES);
    let series = |figure: &Figure| {
        report
            .periods
            .iter()
            .map(|period| (figure.2(period), format!("{}, from {}: {}", figure.0, period.from, figure.of(period))))
            .collect()
    };
    let tile = |figure: &Figure, term, basis: String, most| Tile {
        name: figure.0,
        term,
        value: figure.2(total).map(figure.3),
        basis,
        chart: charts::bars(&[("bar", series(figure))], most),
    };
    let (answers, median) = (words::counted(total.usage.opinions, "answer"), || "Median".to_owned());
    let incidents = Tile {
        name: "Incidents, before → after",
        term: terms::INCIDENT_RATE,
        value: before.2(total).or(after.2(total)).map(|_| format!("{} → {}", before.of(total), after.of(total))),
        basis: "Per 100 days; hollow is before".to_owned(),
        chart: charts::bars(&[("hollow", series(before)), ("bar", series(after))], None),
    };
    let tiles = vec![
        incidents,
        tile(detect, terms::TIME_TO_DETECT, median(), None),
        tile(fix, terms::TIME_TO_FIX, median(), None),
        tile(certify, terms::TIME_TO_CERTIFY, median(), None),
        tile(share, terms::CERTIFIED_USE, format!("Of {}", words::counted(total.usage.uses, "use")), Some(1.0)),
        tile(useful, terms::OPINIONS, format!("Of {answers}"), Some(1.0)),
        tile(saved, terms::OPINIONS, format!("Mean of {answers}"), None),
        tile(confidence, terms::OPINIONS, format!("Mean of {answers}"), Some(5.0)),
    ];
    let periods =
        lists::filters(&viewer.address, "by", "Period", [("", "12 weeks", None), ("month", "12 months", None)]);
    Markup::of(Tiles { viewer, tiles, span: format!("{} to {}", total.from, total.to), periods })
}

impl Figure {
    fn of(&self, outcomes: &Outcomes) -> String {
        self.2(outcomes).map_or("–".to_owned(), self.3)
    }
}

fn tenths(number: f64) -> String {
    format!("{number:.1}")
}

fn length(seconds: f64) -> String {
    words::duration(seconds as i64)
}
