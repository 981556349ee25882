//! Renders a table's past status and a report's tables, for both the portal and audit packs.

use askama::Template;
use chrono::{DateTime, Utc};
use hallmark_contract::Outcome;
use hallmark_governance::Pin;
use hallmark_measure::Covers;
use hallmark_service::{DatasetView, PackView, ReportView, Then, Used};
use hallmark_text::words;

use super::badge::BadgeStyle;
use super::{Markup, checks, count, entries, icon, label, prose, sentence};

#[derive(Template)]
#[template(path = "parts/past.html")]
struct Standing<'a> {
    view: &'a DatasetView,
    then: &'a Then,
    style: BadgeStyle,
    used: Option<&'a Used>,
    pin: Option<&'a Pin>,
}

#[derive(Template)]
#[template(path = "parts/report.html")]
struct Report<'a> {
    report: &'a ReportView,
}

#[derive(Template)]
#[template(path = "pack.html")]
struct Summary<'a> {
    pack: &'a PackView,
    styles: Markup,
    tables: Markup,
}

pub fn standing(view: &DatasetView, used: Option<&Used>, pin: Option<&Pin>) -> Markup {
    let show = |then| Markup::of(Standing { view, then, style: BadgeStyle::of(&view.badge, view.stage), used, pin });
    view.then.as_deref().map(show).unwrap_or_default()
}

/// Renders the report's record, and then each of `tables`.
pub fn behind(report: Option<&ReportView>, tables: &[Used]) -> Markup {
    let pin = |place: usize| report.and_then(|report| report.recording.pins.get(place));
    let each = tables.iter().enumerate().map(|(place, used)| standing(&used.standing, Some(used), pin(place)));
    Markup(report.map(|report| Markup::of(Report { report })).into_iter().chain(each).map(|html| html.0).collect())
}

/// An audit pack's summary, as a self-contained HTML page.
pub fn summary(pack: &PackView) -> String {
    let (styles, tables) = (Markup(crate::portal::STYLES.to_owned()), behind(pack.report.as_ref(), &pack.datasets));
    Summary { pack, styles, tables }.to_string()
}

/// In UTC, since a pack is read anywhere.
fn utc(at: &DateTime<Utc>) -> String {
    at.format("%Y-%m-%d %H:%M UTC").to_string()
}

fn covered(covers: &Covers) -> &'static str {
    match covers {
        Covers::Contents => "every byte of its files",
        Covers::FileList => "the version's schema and list of files",
        Covers::Observed => "what was observed in its database: the columns, and a version or a checksum",
        Covers::Name => "only its name: the server saw no data",
    }
}

impl Standing<'_> {
    fn badge_now(used: &Used) -> String {
        BadgeStyle::of(&used.badge_now, hallmark_governance::Stage::Raw).label
    }

    fn tally(&self) -> String {
        let having = |outcome| (self.then.checks.iter().filter(|check| check.outcome == outcome).count(), outcome);
        let all = [Outcome::Failed, Outcome::Error, Outcome::Warned, Outcome::Passed, Outcome::Skipped].map(having);
        words::listed(
            all.iter().filter(|(count, _)| *count > 0).map(|(count, outcome)| format!("{count} {}", outcome.name())),
        )
    }

    fn terms(&self) -> String {
        serde_json::to_string_pretty(&self.then.policy).unwrap_or_default()
    }
}
