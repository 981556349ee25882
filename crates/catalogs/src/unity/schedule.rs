//! Formats a refresh schedule as the value of a tag.

use hallmark_governance::Refresh;

/// Such as `daily_06h00_UTC`.
pub(super) fn schedule(refresh: &Refresh) -> String {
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
