//! Parses durations, such as `36h` or `P1DT12H`.

use chrono::TimeDelta;
use hallmark_measure::{BigDecimal, spelling};
use hallmark_text::names;

use crate::Problem;
use crate::yaml::Node;

const SECOND: u64 = 1000;
const DAY: u64 = 86_400 * SECOND;
/// Each unit's names, and its length in milliseconds.
const UNITS: [(&str, u64); 8] = [
    ("ms milli millis millisecond milliseconds", 1),
    ("s sec secs second seconds", SECOND),
    ("m min mins minute minutes", 60 * SECOND),
    ("h hr hrs hour hours", 3600 * SECOND),
    ("d day days", DAY),
    ("w wk week weeks", 7 * DAY),
    ("mo month months", 30 * DAY),
    ("y yr yrs year years", 365 * DAY),
];
const HINT: &str = "write a number and a unit (ms, s, min, h, d, w, month or y), such as `90 min`, or ISO 8601: PT90M";

/// Reads a duration that carries its unit.
pub(crate) fn read(node: &Node) -> Result<TimeDelta, Problem> {
    parse(node.text()?).ok_or_else(|| node.expected("a length of time", HINT))
}

/// Reads the `value` and `unit` of an SLA. A bare number is in days.
pub(crate) fn read_sla(value: &Node, unit: Option<&Node>) -> Result<TimeDelta, Problem> {
    let Ok(amount) = value.number() else { return read(value) };
    let millis = match unit {
        None => DAY,
        Some(unit) => millis_in(unit.text()?).ok_or_else(|| unit.expected("a unit of time", HINT))?,
    };
    delta(amount * BigDecimal::from(millis)).ok_or_else(|| value.expected("0 to 10,000 years", HINT))
}

/// `36h`, `1.5 days` or `P1DT12H`.
pub fn parse(text: &str) -> Option<TimeDelta> {
    let text = names::fold(text);
    let (is_iso, mut rest) = text.strip_prefix('p').map_or((false, text.as_str()), |rest| (true, rest));
    let (mut total, mut in_time) = (None, !is_iso);
    while !rest.is_empty() {
        if let Some(time) = rest.strip_prefix('t').filter(|_| is_iso) {
            (rest, in_time) = (time, true);
        }
        let (amount, tail) = rest.split_at(rest.find(|c: char| c.is_ascii_alphabetic())?);
        let end = if is_iso { 1 } else { tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len()) };
        let unit = if &tail[..end] == "m" && !in_time { "month" } else { &tail[..end] };
        let millis = spelling::number(amount.trim())? * BigDecimal::from(millis_in(unit)?);
        total = Some(total.unwrap_or_else(|| BigDecimal::from(0)) + millis);
        rest = &tail[end..];
    }
    delta(total?)
}

fn millis_in(unit: &str) -> Option<u64> {
    let unit = names::fold(unit);
    UNITS.iter().find(|(names, _)| names.split(' ').any(|name| name == unit)).map(|(_, millis)| *millis)
}

fn delta(millis: BigDecimal) -> Option<TimeDelta> {
    let millis: i64 = millis.round(0).to_plain_string().parse().ok()?;
    TimeDelta::try_milliseconds(millis).filter(|delta| (0..=3_650_000).contains(&delta.num_days()) && millis >= 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_day_and_a_half_agrees() {
        for text in ["36h", "1.5 Days", "1d 12h", "P1DT12H", "PT2160M", "129600000 ms"] {
            assert_eq!(parse(text), Some(TimeDelta::hours(36)), "{text}");
        }
        assert_eq!(parse("P1M"), Some(TimeDelta::days(30)));
        for text in ["", "P", "36", "h", "-1h", "3 parsecs", "1e30y"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
