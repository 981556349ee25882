//! Renders the SVG for `check --badge`.

use chrono::{DateTime, Utc};
use hallmark_contract::{Outcome, Report};
use hallmark_governance::{Pillar, Pillars, RunSummary};
use hallmark_web::{Picture, Tone};

/// The badge says passed or failed, with the date. It never says certified, since nobody has approved the table.
pub fn badge(report: Option<&Report>, now: DateTime<Utc>) -> String {
    let (verdict, tone) = match report.map(|report| report.outcome) {
        Some(Outcome::Passed) => ("passed", Tone::Green),
        Some(Outcome::Failed) => ("failed", Tone::Red),
        _ => ("could not run", Tone::Grey),
    };
    let name =
        report.map_or("data", |report| if let [table] = &report.tables[..] { &table.name } else { &report.contract });
    let pillars = |run: RunSummary| Pillars {
        quality: run.quality.into(),
        freshness: run.freshness.into(),
        lineage: Pillar::NotMeasured,
    };
    let pillars = report.map(|report| pillars(RunSummary::new("", report, Default::default()))).unwrap_or_default();
    Picture { name: name.to_owned(), state: format!("checks {verdict} {}", now.date_naive()), tone, pillars }.svg()
}
