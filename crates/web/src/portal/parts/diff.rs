//! Renders a line diff of two versions of a contract.

use std::time::Duration;

use askama::Template;
use similar::{ChangeTag, TextDiff};

use super::Markup;

const CONTEXT: usize = 2;

#[derive(Template)]
#[template(path = "parts/diff.html")]
struct Diff {
    /// Each line has its kind of change, its number in the newer version, and its text.
    hunks: Vec<Vec<(ChangeTag, Option<usize>, String)>>,
}

/// The lines that differ, with a few around them. None is left out, since a reviewer approves them all.
pub fn between(before: &str, after: &str) -> Markup {
    let [before, after] = [before, after].map(|text| text.lines().collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(Duration::from_millis(200)).diff_slices(&before, &after);
    let hunk = |operations: Vec<_>| {
        let changes = operations.iter().flat_map(|operation| diff.iter_changes(operation));
        changes
            .map(|change| {
                (change.tag(), change.new_index().map(|index| index + 1), change.to_string_lossy().into_owned())
            })
            .collect()
    };
    Markup::of(Diff { hunks: diff.grouped_ops(CONTEXT).into_iter().map(hunk).collect() })
}

pub fn whole(text: &str) -> Markup {
    let lines = text.lines().zip(1..).map(|(line, number)| (ChangeTag::Equal, Some(number), line.to_owned()));
    Markup::of(Diff { hunks: vec![lines.collect()] })
}
