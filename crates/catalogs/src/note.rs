//! Hallmark's note: a `[Hallmark: ...]` part in a text that other people also write.

use std::ops::Range;

const START: &str = "[Hallmark: ";

/// The text with its note replaced, added on a line of its own, or removed.
pub(crate) fn merged(text: &str, note: Option<&str>) -> String {
    match (range(text), note.map(|note| format!("{START}{note}]"))) {
        // Remove any further copies, since an old one could say `certified`.
        (Some(old), Some(note)) => format!("{}{note}{}", &text[..old.start], merged(&text[old.end..], None)),
        (Some(old), None) => {
            let before = &text[..old.start];
            format!("{}{}", before.strip_suffix('\n').unwrap_or(before), merged(&text[old.end..], None))
        }
        (None, Some(note)) if text.is_empty() => note,
        (None, Some(note)) => format!("{text}\n{note}"),
        (None, None) => text.to_owned(),
    }
}

/// What a text's note says.
pub(crate) fn found(text: &str) -> Option<&str> {
    range(text).map(|part| &text[part.start + START.len()..part.end - 1])
}

pub(crate) fn says_certified(text: &str) -> bool {
    found(text).is_some_and(|note| note.starts_with("certified"))
}

/// What other people wrote, if anything.
pub(crate) fn theirs(text: &str) -> Option<String> {
    Some(merged(text, None).trim().to_owned()).filter(|text| !text.is_empty())
}

/// A note contains no bracket or line break.
fn range(text: &str) -> Option<Range<usize>> {
    text.match_indices(START).find_map(|(start, _)| {
        let end = start + 1 + text[start + 1..].find(['[', ']', '\n'])?;
        text[end..].starts_with(']').then_some(start..end + 1)
    })
}
