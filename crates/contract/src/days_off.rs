//! Days off: days on which a table is not loaded, and which do not count towards its age.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, TimeDelta, Utc, Weekday};
use chrono_tz::Tz;
use hallmark_measure::spelling;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DaysOff {
    #[schema(value_type = String)]
    pub time_zone: Tz,
    #[schema(value_type = Vec<String>)]
    pub weekdays: Vec<Weekday>,
    pub dates: Vec<NaiveDate>,
}

impl DaysOff {
    pub fn include(&self, at: DateTime<Utc>) -> bool {
        let day = at.with_timezone(&self.time_zone).date_naive();
        self.weekdays.contains(&day.weekday()) || self.dates.contains(&day)
    }

    /// The time between two instants, not counting days off.
    pub fn age(&self, from: DateTime<Utc>, to: DateTime<Utc>) -> TimeDelta {
        self.working_spans(from).take_while(|(start, _)| *start < to).map(|(start, end)| end.min(to) - start).sum()
    }

    /// The last instant at which something from `from` is no older than `age`.
    pub fn until(&self, from: DateTime<Utc>, mut age: TimeDelta) -> Option<DateTime<Utc>> {
        for (start, end) in self.working_spans(from) {
            if age < end - start {
                return Some(start + age);
            }
            age -= end - start;
        }
        None
    }

    /// The start and end of each working day from `from` on, up to the year 9999.
    fn working_spans(&self, from: DateTime<Utc>) -> impl Iterator<Item = (DateTime<Utc>, DateTime<Utc>)> {
        let later_days =
            from.with_timezone(&self.time_zone).date_naive().iter_days().skip(1).take_while(|day| day.year() <= 9999);
        let ends = later_days.filter_map(|day| spelling::instant_in(self.time_zone, day.and_time(NaiveTime::MIN)));
        ends.scan(from, |start, end| Some((std::mem::replace(start, end), end)))
            .filter(|(start, _)| !self.include(*start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weekend_with_a_change_of_clocks_and_a_holiday_add_nothing_to_an_age() {
        let at = |text: &str| text.parse::<DateTime<Utc>>().unwrap();
        let dates = vec!["2026-03-30".parse().unwrap()];
        let off = DaysOff { time_zone: Tz::Europe__Berlin, weekdays: vec![Weekday::Sat, Weekday::Sun], dates };
        let (friday, tuesday) = (at("2026-03-27T06:00:00+01:00"), at("2026-03-31T06:00:00+02:00"));
        assert_eq!(off.age(friday, at("2026-03-29T12:00:00Z")), TimeDelta::hours(18));
        assert_eq!(off.age(friday, tuesday), TimeDelta::hours(24));
        assert_eq!(off.until(friday, TimeDelta::hours(24)), Some(tuesday));
        assert_eq!(off.until(friday, TimeDelta::hours(18)), Some(at("2026-03-31T00:00:00+02:00")));
    }
}
