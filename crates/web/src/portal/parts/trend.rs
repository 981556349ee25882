//! A check's value from run to run, as a chart with dates, values, the rule's limit and the failed runs.

use askama::Template;
use chrono::NaiveDate;
use hallmark_contract::Outcome;
use hallmark_text::words;

use super::Markup;

/// The edges of the plot, within a picture of 560 by 150.
const LEFT: f64 = 84.0;
const RIGHT: f64 = 548.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = 124.0;

pub struct Point {
    pub day: NaiveDate,
    pub outcome: Outcome,
    pub value: Option<f64>,
}

#[derive(Template)]
#[template(path = "parts/trend.html")]
struct Chart {
    summary: String,
    line: String,
    /// Each run's class, outline and tooltip.
    marks: Vec<(&'static str, String, String)>,
    /// The height and the words of each limit, and of the least and greatest value.
    limits: Vec<(f64, String)>,
    values: Vec<(f64, String)>,
    /// The place, anchor and words of each date.
    days: Vec<(f64, &'static str, NaiveDate)>,
}

/// `None` unless the value has changed or a run has failed. `is_duration` says that the values are seconds.
pub fn chart(points: &[Point], limits: &[f64], is_duration: bool) -> Option<Markup> {
    let values = || points.iter().filter_map(|point| point.value);
    let (least, most) = (values().reduce(f64::min)?, values().reduce(f64::max)?);
    if points.len() < 2 || (least == most && failures(points) == 0) {
        return None;
    }
    let (low, high) = (limits.iter().copied().fold(least, f64::min), limits.iter().copied().fold(most, f64::max));
    let height =
        |value: f64| if high > low { (BOTTOM - (BOTTOM - TOP) * (value - low) / (high - low)).round() } else { BOTTOM };
    let place = |run: usize| (LEFT + (RIGHT - LEFT) * run as f64 / (points.len() - 1) as f64).round();
    let show = |value: f64| {
        if is_duration { words::duration(value as i64) } else { words::grouped((value * 1000.0).round() / 1000.0) }
    };

    let (mut line, mut marks) = (String::new(), Vec::new());
    for (run, Point { day, outcome, value }) in points.iter().enumerate() {
        let (x, y) = (place(run), value.map_or(BOTTOM, height));
        line.extend(value.map(|_| format!("{}{x} {y}", if line.is_empty() { 'M' } else { 'L' })));
        let words = format!("{day}: {}, {}", value.map_or("no value".to_owned(), show), outcome.name());
        marks.push(match (outcome, value) {
            (Outcome::Failed, _) => ("failed", format!("M{} {}l8 8m0-8l-8 8", x - 4.0, y - 4.0), words),
            (_, None) => ("unread", format!("M{x} {}v6", y - 3.0), words),
            _ => ("run", format!("M{x} {y}h0"), words),
        });
    }
    let mut labels = vec![(height(most), show(most))];
    labels.extend((height(least) - height(most) >= 12.0).then(|| (height(least), show(least))));
    let mut days = vec![(0, "start"), (points.len() - 1, "end")];
    days.extend((points.len() > 8).then_some((points.len() / 2, "middle")));
    Some(Markup::of(Chart {
        summary: format!(
            "Failed in {} of the last {}; its value ran from {} to {}",
            failures(points),
            words::counted(points.len() as u64, "run"),
            show(least),
            show(most)
        ),
        line,
        marks,
        limits: limits.iter().map(|limit| (height(*limit), format!("Limit: {}", show(*limit)))).collect(),
        values: labels,
        days: days.into_iter().map(|(run, anchor)| (place(run), anchor, points[run].day)).collect(),
    }))
}

/// What to say of a check that needs no chart, if it has run before.
pub fn steady(points: &[Point]) -> Option<String> {
    let runs = words::counted(points.len() as u64, "run");
    match (points.len(), failures(points)) {
        (..2, _) => None,
        (_, 0) if points.iter().all(|point| point.outcome == Outcome::Passed) => {
            Some(format!("Passed in all of the last {runs}"))
        }
        (_, failed) => Some(format!("Failed in {failed} of the last {runs}")),
    }
}

fn failures(points: &[Point]) -> usize {
    points.iter().filter(|point| point.outcome == Outcome::Failed).count()
}
