//! Dates in the server's time zone, review frequencies and business days.

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveTime, Utc};
use chrono_tz::Tz;
use hallmark_measure::spelling;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The current time, and the time zone that defines a day.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    pub now: DateTime<Utc>,
    pub zone: Tz,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReviewFrequency {
    Monthly,
    Quarterly,
    Semiannual,
    #[default]
    Yearly,
}

impl Moment {
    pub fn today(self) -> NaiveDate {
        self.day_of(self.now)
    }

    pub fn day_of(self, at: DateTime<Utc>) -> NaiveDate {
        at.with_timezone(&self.zone).date_naive()
    }

    /// The instant at which `day` is over.
    pub fn end_of(self, day: NaiveDate) -> Option<DateTime<Utc>> {
        spelling::instant_in(self.zone, day.succ_opt()?.and_time(NaiveTime::MIN))
    }
}

impl ReviewFrequency {
    pub const ALL: [Self; 4] = [Self::Monthly, Self::Quarterly, Self::Semiannual, Self::Yearly];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The next review date after `day`, in calendar months. The 31st becomes the last day of a shorter month.
    pub fn after(self, day: NaiveDate) -> NaiveDate {
        let months = match self {
            Self::Monthly => 1,
            Self::Quarterly => 3,
            Self::Semiannual => 6,
            Self::Yearly => 12,
        };
        day.checked_add_months(Months::new(months)).unwrap_or(day)
    }
}

/// The day `count` business days after `day`. Business days are Monday to Friday, except holidays.
pub(crate) fn business_days_after(day: NaiveDate, count: u16, holidays: &[NaiveDate]) -> NaiveDate {
    let later =
        day.iter_days().skip(1).filter(|day| day.weekday().num_days_from_monday() < 5 && !holidays.contains(day));
    later.take(count.into()).last().unwrap_or(day)
}
