//! What a catalog is to say about a table.

use hallmark_governance::{BadgeState, Facts, Fqn, Moment, Refresh, Stage, standing};
use hallmark_measure::names;
use hallmark_measure::tags::{COMMENT, ENDORSEMENT, Tags};

use crate::config::Showcase;

pub(super) const STATUS: &str = "certification_status";
pub(super) const CERTIFIED_BY: &str = "certified_by";
pub(super) const CERTIFIED_DATE: &str = "certified_date";
pub(super) const DUE: &str = "recertification_due";
pub(super) const OWNER: &str = "data_owner";
const REFRESH: &str = "sla_refresh";
/// `false` on a sign-off, and else absent.
const MEASURED: &str = "certification_measured";
/// The `schema.table` that the tags were written for. A table takes its tags with it when it is renamed.
const TABLE: &str = "certified_table";
const ALL: [&str; 9] = [STATUS, ENDORSEMENT, CERTIFIED_BY, CERTIFIED_DATE, DUE, OWNER, REFRESH, MEASURED, TABLE];
const MOST_CHARACTERS: usize = 255;

/// Nothing, for a table that nobody has decided anything about. `link` leads to its evidence.
pub(super) fn tags(facts: &Facts, moment: Moment, showcase: Showcase, link: Option<String>) -> Tags {
    let (dataset, standing) = (&facts.dataset, standing(facts, moment));
    let (status, endorsement) = match (standing.badge.state, standing.stage) {
        _ if standing.badge.is_green() => ("certified", Some("certified")),
        (BadgeState::Certified, _) => ("signed_off", None),
        (BadgeState::AtRisk, _) => ("at_risk", None),
        (_, Stage::Recommended) => ("recommended", None),
        (BadgeState::Deprecated, _) => ("deprecated", Some("deprecated")),
        _ if dataset.is_revoked => ("revoked", Some("deprecated")),
        _ => return Tags::new(),
    };
    let certified = dataset.certified();
    let approver = certified.and_then(|own| own.renewed_by.clone().or(own.certified_by.clone()));
    let approved_on = certified.and_then(|own| match &own.imported {
        Some(imported) => imported.certified_on,
        None => own.renewed_at.or(own.certified_at).map(|at| at.with_timezone(&moment.zone).date_naive()),
    });
    let due = certified.and_then(|own| own.next_review_date);
    let is_sign_off = certified.is_some() && !standing.badge.measured;
    if showcase == Showcase::Comment {
        let codes: Vec<_> = standing.badge.reasons.iter().map(|reason| reason.code).collect();
        let parts = [
            Some(match status {
                "signed_off" => "signed off, not measured".to_owned(),
                "at_risk" => format!("at risk ({})", codes.join(", ")),
                _ => status.to_owned(),
            }),
            approver.map(|by| {
                format!("approved by {by}{}", approved_on.map(|day| format!(" on {day}")).unwrap_or_default())
            }),
            due.map(|day| format!("review due {day}")),
            standing.certification.and_then(|own| own.replaced_by).map(|other| format!("use {other} instead")),
            dataset.owner.as_ref().map(|owner| format!("owner {owner}")),
            link,
        ];
        let line = parts.into_iter().flatten().collect::<Vec<_>>().join("; ");
        return Tags::from([(COMMENT.to_owned(), line.replace(|c: char| c.is_control() || "[]".contains(c), " "))]);
    }
    let all = [
        (STATUS, Some(status.to_owned())),
        (ENDORSEMENT, endorsement.map(str::to_owned)),
        (CERTIFIED_BY, approver),
        (CERTIFIED_DATE, approved_on.map(|day| day.to_string())),
        (DUE, due.map(|day| day.to_string())),
        (OWNER, dataset.owner.clone()),
        (REFRESH, dataset.refresh.as_ref().map(schedule)),
        (MEASURED, is_sign_off.then(|| "false".to_owned())),
        (TABLE, Some(marker(&dataset.fqn))),
    ];
    let fit = |value: String| {
        value.chars().filter(|c| !c.is_control()).take(MOST_CHARACTERS).collect::<String>().trim().to_owned()
    };
    all.into_iter().filter_map(|(tag, value)| Some((tag.to_owned(), fit(value?)))).collect()
}

/// Those of a table's tags that Hallmark wrote for a table of another name.
pub(super) fn of_another_table(tags: &Tags, fqn: &Fqn) -> Tags {
    let is_renamed = tags.get(TABLE).is_some_and(|named| *named != marker(fqn));
    tags.clone().into_iter().filter(|(tag, _)| is_renamed && ALL.contains(&tag.as_str())).collect()
}

fn marker(fqn: &Fqn) -> String {
    names::fold(&format!("{}.{}", fqn.schema, fqn.table)).chars().take(MOST_CHARACTERS).collect()
}

/// As `daily_06h00_UTC`.
fn schedule(refresh: &Refresh) -> String {
    const DAYS: [&str; 8] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun"];
    let cron = refresh.cron.to_lowercase();
    let (fields, number) = (cron.split_whitespace().collect::<Vec<_>>(), |field: &str| field.parse::<usize>().ok());
    let weekday = |field: &str| DAYS.get(number(field).or(DAYS.iter().position(|day| *day == field))?);
    let days_off: Vec<_> = refresh.days_off.iter().filter(|day| DAYS.contains(&day.as_str())).collect();
    let plain = || {
        let [minute, hour, day, "*", days] = fields[..] else { return None };
        let minute = number(minute)?;
        let often = match (day, weekday(days)) {
            ("*", None) if hour == "*" && days == "*" && days_off.is_empty() => {
                return Some(format!("hourly_{minute:02}m"));
            }
            ("*", Some(day)) => format!("weekly_{day}"),
            ("*", None) if days == "*" && days_off.is_empty() => "daily".to_owned(),
            ("*", None) if days_off == ["sat", "sun"] && ["*", "1-5", "mon-fri", "1,2,3,4,5"].contains(&days) => {
                "weekdays".to_owned()
            }
            _ if days == "*" => format!("monthly_{:02}", number(day)?),
            _ => return None,
        };
        Some(format!("{often}_{:02}h{minute:02}", number(hour)?))
    };
    format!(
        "{}_{}",
        plain().unwrap_or_else(|| format!("cron_{}", fields.join("_"))),
        refresh.time_zone.name().replace('/', "_")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_reads_as_words_where_it_can() {
        for (cron, zone, days_off, expected) in [
            ("0 6 * * *", "UTC", &[][..], "daily_06h00_UTC"),
            ("30 17 * * MON-FRI", "Europe/Berlin", &[], "weekdays_17h30_Europe_Berlin"),
            ("0 6 * * *", "UTC", &["sat", "sun", "2026-12-25"], "weekdays_06h00_UTC"),
            ("0 6 * * 7", "UTC", &[], "weekly_sun_06h00_UTC"),
            ("0 0 1 * *", "UTC", &[], "monthly_01_00h00_UTC"),
            ("5 * * * *", "UTC", &[], "hourly_05m_UTC"),
            ("0 6,18 * * *", "UTC", &[], "cron_0_6,18_*_*_*_UTC"),
            ("0 6 * * 1,4", "UTC", &[], "cron_0_6_*_*_1,4_UTC"),
        ] {
            let days_off: Vec<_> = days_off.iter().map(ToString::to_string).collect();
            assert_eq!(schedule(&Refresh::new(cron, zone.parse().unwrap(), 0, &days_off).unwrap()), expected);
        }
    }
}
