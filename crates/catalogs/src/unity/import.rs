//! Reading a certification from the tags that a team kept by hand.

use chrono::{Months, NaiveDate};
use hallmark_measure::spelling;
use hallmark_text::names;

use super::{CERTIFIED_BY, CERTIFIED_DATE, DUE, ENDORSEMENT, OWNER, STATUS};
use crate::{ImportedTags, Tags};

const FREQUENCIES: [(u32, &str); 3] = [(12, "yearly"), (6, "semiannual"), (3, "quarterly")];

/// A tag that cannot be used gives a warning and not an error, since a catalog is harder to correct than a file.
pub(super) fn certification(tags: &Tags, people: &[String], today: NaiveDate) -> Option<ImportedTags> {
    let tag = |name: &str| {
        tags.iter()
            .find(|(key, _)| names::fold(key) == name)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    };
    let (said, endorsed) = (tag(STATUS).map(names::fold), tag(ENDORSEMENT).map(names::fold));
    let mut warnings = Vec::new();
    // If the two tags disagree, the less favourable one wins.
    let status = match (said.as_deref(), endorsed.as_deref()) {
        (Some("deprecated" | "revoked"), _) | (_, Some("deprecated")) => Some("deprecated"),
        (Some("certified"), _) | (None, Some("certified")) => Some("certified"),
        (None, None) if tag(OWNER).is_none() => return None,
        (other, _) => {
            warnings.extend(other.map(|other| format!("its status `{other}` is not imported")));
            None
        }
    };
    let owner = tag(OWNER).map(names::fold);
    if let Some(unknown) = owner.as_ref().filter(|owner| !people.contains(owner)) {
        warnings.push(format!("its owner is not imported: no person has the account {unknown}"));
    }
    let certified = |name: &str| tag(name).filter(|_| status == Some("certified"));
    let mut date = |name: &str, latest: NaiveDate| {
        let (text, read) =
            certified(name).map(|text| (text, spelling::date(text, None).filter(|day| *day <= latest)))?;
        warnings.extend(
            read.is_none().then(|| format!("its `{name}` is not imported: `{text}` is not a date that it could be")),
        );
        read
    };
    let (since, due) = (date(CERTIFIED_DATE, today), date(DUE, NaiveDate::MAX));
    // The longest review interval that fits between those dates.
    let frequency = due.map(|due| {
        let fits =
            |(months, _): &&(u32, &str)| since.unwrap_or(today) + Months::new(*months) <= due.succ_opt().unwrap_or(due);
        FREQUENCIES.iter().find(fits).map_or("monthly", |(_, name)| name)
    });
    let cells = vec![
        ("status", status.map(str::to_owned)),
        ("owner", owner.filter(|owner| people.contains(owner))),
        ("certified_by", certified(CERTIFIED_BY).map(str::to_owned)),
        ("certified_on", since.map(|day| day.to_string())),
        ("next_review_date", due.map(|day| day.to_string())),
        ("review_frequency", frequency.map(str::to_owned)),
    ];
    Some(ImportedTags { cells, warnings })
}
