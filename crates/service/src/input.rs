//! Parses and validates request fields. Each error names its field.

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use hallmark_governance::{Fqn, Moment};
use hallmark_measure::spelling;
use hallmark_text::names;
use serde::{Deserialize, Deserializer};

use crate::{Error, Result};

const MAX_CHARACTERS: usize = 20_000;

/// Distinguishes a null field from a missing field.
pub(crate) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

pub(crate) fn fqn(field: &'static str, text: &str) -> Result<Fqn> {
    text.parse().map_err(|message: String| Error::invalid(field, message))
}

/// Free text; `None` if it is blank.
pub(crate) fn text(field: &'static str, text: Option<&str>) -> Result<Option<String>> {
    match text.filter(|text| !text.trim().is_empty()) {
        Some(text) if text.chars().count() > MAX_CHARACTERS => {
            Err(Error::invalid(field, format!("`{field}` is over 20,000 characters")))
        }
        text => Ok(text.map(|text| text.replace("\r\n", "\n"))),
    }
}

pub(crate) fn required(field: &'static str, given: &str) -> Result<String> {
    text(field, Some(given))?.ok_or_else(|| Error::invalid(field, format!("`{field}` must not be empty")))
}

/// The name of a domain, a group or the like, in lower case.
pub(crate) fn name(field: &'static str, text: &str) -> Result<String> {
    let name =
        Some(names::fold(text)).filter(|name| (1..=254).contains(&name.len()) && !name.contains(char::is_control));
    name.ok_or_else(|| Error::invalid(field, format!("`{field}` is a name of up to 254 characters, on one line")))
}

pub(crate) fn groups(given: &[String]) -> Result<Vec<String>> {
    if given.iter().any(|group| group.contains('@')) {
        return Err(Error::invalid("groups", "a group's name has no @, so that it is never taken for a person's"));
    }
    let groups: std::collections::BTreeSet<_> =
        given.iter().map(|group| name("groups", group)).collect::<Result<_>>()?;
    Ok(groups.into_iter().collect())
}

/// A date; `None` if it is blank.
pub(crate) fn date(field: &'static str, text: Option<&str>) -> Result<Option<NaiveDate>> {
    let read = |text: &str| {
        let impossible = || {
            Error::invalid(
                field,
                format!("`{field}` is `{}`, which is no date or could be two; write it as 2026-12-31", shortened(text)),
            )
        };
        spelling::date(text, None).ok_or_else(impossible)
    };
    text.map(str::trim).filter(|text| !text.is_empty()).map(read).transpose()
}

/// Parses a timestamp. A date means the start of that day.
pub(crate) fn start(field: &'static str, text: &str, moment: Moment) -> Result<DateTime<Utc>> {
    time(field, text, moment, |day| moment.end_of(day.pred_opt()?))
}

/// Parses a timestamp. A date means the end of that day.
pub(crate) fn end(field: &'static str, text: &str, moment: Moment) -> Result<DateTime<Utc>> {
    time(field, text, moment, |day| Some(moment.end_of(day)? - TimeDelta::microseconds(1)))
}

fn time(
    field: &'static str,
    text: &str,
    moment: Moment,
    of_day: impl Fn(NaiveDate) -> Option<DateTime<Utc>>,
) -> Result<DateTime<Utc>> {
    let text = text.trim();
    // In a URL, the + of an offset that was not escaped arrives as a space.
    let repaired =
        text.rsplit_once(' ').filter(|(time, _)| time.contains(':')).map(|(time, offset)| format!("{time}+{offset}"));
    let read = |text: &str| spelling::timestamp(text, None, moment.zone);
    let of_date = spelling::date(text, None).filter(|_| !text.contains(':')).and_then(of_day);
    let time = of_date.or_else(|| read(text)).or_else(|| read(&repaired?));
    time.ok_or_else(|| Error::invalid(field, format!("write `{field}` as 2026-03-31, or 2026-03-31T09:00:00Z")))
}

/// Finds the choice with this name, ignoring case.
pub(crate) fn choice<T: Copy>(
    field: &'static str,
    text: &str,
    choices: &[T],
    name: fn(T) -> &'static str,
) -> Result<T> {
    choices.iter().copied().find(|choice| name(*choice) == names::fold(text)).ok_or_else(|| {
        let hint = names::hint(text, choices.iter().copied().map(name));
        Error::invalid(field, format!("`{field}` cannot be `{}`; {hint}", shortened(text)))
    })
}

pub(crate) fn email(field: &'static str, text: &str) -> Result<String> {
    let email = names::fold(text);
    let is_plain =
        email.len() <= 254 && !email.contains(|c: char| c.is_whitespace() || c.is_control() || "<>,;\"".contains(c));
    match email.split_once('@') {
        Some((user, host)) if is_plain && !user.is_empty() && !host.is_empty() && !host.contains('@') => Ok(email),
        _ => Err(Error::invalid(field, format!("`{}` is not an email address", shortened(text)))),
    }
}

fn shortened(text: &str) -> String {
    text.chars().take(80).collect()
}
