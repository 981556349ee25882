//! Small charts, as SVG. Each state has its own shape as well as its colour, and each chart says in words what it shows.

use askama::Template;

use hallmark_governance::{Cycle, Sla};
use hallmark_text::words;

use super::Markup;
use crate::portal::viewer::Viewer;

#[derive(Template)]
#[template(path = "parts/chart.html")]
struct Chart {
    kind: &'static str,
    size: (usize, usize),
    summary: String,
    /// Each shape's CSS class, SVG path and tooltip.
    shapes: Vec<(&'static str, String, String)>,
}

/// A value and its tooltip.
pub type Point = (Option<f64>, String);

/// A meter for a score from 0 to 100.
pub fn meter(score: &Option<f64>) -> Markup {
    Markup(score.map_or(r#"<span class="soft">Not measured</span>"#.to_owned(), |score| {
        let bar = format!(r#"<svg viewBox="0 0 100 6" preserveAspectRatio="none" aria-hidden="true"><rect class="track" width="100" height="6"/><rect width="{score}" height="6"/></svg>"#);
        format!(r#"<span class="meter"><b>{score}</b>{bar}</span>"#)
    }))
}

/// A stacked bar. Each part has a CSS class, a name and a count.
pub fn shares(parts: &[(&'static str, &str, usize)]) -> Markup {
    let (total, mut start) = (parts.iter().map(|(.., count)| count).sum::<usize>().max(1) as f64, 0.0);
    let shape = |(class, name, count): &(&'static str, &str, usize)| {
        let (from, width) = (start, 1000.0 * *count as f64 / total);
        start += width;
        (
            *class,
            format!("M{from:.1} 0h{:.1}v10H{from:.1}z", (width - 2.0).max(1.0)),
            format!("{name}: {}", words::grouped(count)),
        )
    };
    let shapes: Vec<_> = parts.iter().filter(|(.., count)| *count > 0).map(shape).collect();
    if shapes.is_empty() {
        return Markup::default();
    }
    Markup::of(Chart { kind: "shares", size: (998, 10), summary: summary(&shapes), shapes })
}

/// A bar for each period and series. `None` is a period with nothing to measure.
pub fn bars(series: &[(&'static str, Vec<Point>)], most: Option<f64>) -> Markup {
    const STEP: f64 = 20.0;
    const HEIGHT: f64 = 44.0;
    let highest =
        series.iter().flat_map(|(_, points)| points).filter_map(|(value, _)| *value).fold(f64::MIN_POSITIVE, f64::max);
    let (width, mut shapes, mut captions) = (16.0 / series.len() as f64, Vec::new(), Vec::new());
    for (place, (class, points)) in series.iter().enumerate() {
        for (period, (value, words)) in points.iter().enumerate() {
            let height = value.map_or(1.0, |value| (HEIGHT * value / most.unwrap_or(highest)).max(2.5));
            let outline = format!(
                "M{:.1} {HEIGHT}v-{height:.1}h{width:.1}V{HEIGHT}z",
                period as f64 * STEP + place as f64 * width
            );
            shapes.push((if value.is_some() { *class } else { "none" }, outline, words.clone()));
            captions.extend(value.map(|_| words.as_str()));
        }
    }
    let periods = series.first().map_or(1, |(_, points)| points.len());
    let summary = if captions.is_empty() { "Nothing to show yet".to_owned() } else { captions.join("; ") };
    Markup::of(Chart { kind: "bars", size: (periods * STEP as usize - 4, HEIGHT as usize), summary, shapes })
}

/// The latest cycles, the newest at the right.
pub fn timeline(sla: &Sla, viewer: &Viewer) -> Markup {
    let first = Sla::CYCLES - sla.cycles.len();
    let shape = |(place, (start, cycle)): (usize, &(_, Cycle))| {
        let (class, outline, words) = cycle_style(*cycle);
        (class, format!("M{} 0{outline}", (first + place) * 9), format!("{}: {words}", viewer.at(start)))
    };
    let count = |kind: Cycle| {
        format!("{} {}", sla.cycles.iter().filter(|(_, cycle)| *cycle == kind).count(), cycle_style(kind).2)
    };
    let summary = format!("Cycles: {}", CYCLES.map(count).join(", "));
    Markup::of(Chart {
        kind: "timeline",
        size: (Sla::CYCLES * 9 - 2, 22),
        summary,
        shapes: sla.cycles.iter().enumerate().map(shape).collect(),
    })
}

pub fn timeline_key() -> Markup {
    let entry = |(class, outline, words)| {
        format!(
            r#"<li><svg class="timeline" viewBox="0 0 7 22" aria-hidden="true"><path class="{class}" d="M0 0{outline}"/></svg>{words}</li>"#
        )
    };
    Markup(format!(r#"<ul class="key">{}</ul>"#, CYCLES.map(cycle_style).map(entry).concat()))
}

const CYCLES: [Cycle; 4] = [Cycle::OnTime, Cycle::Late, Cycle::Unreadable, Cycle::NotChecked];

fn cycle_style(cycle: Cycle) -> (&'static str, &'static str, &'static str) {
    match cycle {
        Cycle::OnTime => ("green", "h7v22h-7z", "on time"),
        Cycle::Late => ("amber", "m0 12h7v10h-7z", "late"),
        Cycle::Unreadable => ("red", "h7v14h-7zm0 17h7v5h-7z", "could not be read"),
        Cycle::NotChecked => ("none", "m0 19h7v3h-7z", "not checked"),
    }
}

fn summary(shapes: &[(&str, String, String)]) -> String {
    shapes.iter().map(|(.., words)| words.as_str()).collect::<Vec<_>>().join("; ")
}
