//! Typed values: cells, literals and measurements.

use std::cmp::Ordering;
use std::fmt;

use bigdecimal::{BigDecimal, ToPrimitive};
use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat, Timelike, Utc};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// One cell, literal or measured quantity.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    /// An integer or a decimal, held exactly.
    Number(BigDecimal),
    Float(f64),
    Text(String),
    /// Days since 1970-01-01.
    Date(i64),
    /// Nanoseconds since 1970-01-01T00:00:00Z.
    Timestamp(i128),
    /// Nanoseconds since midnight.
    Time(i64),
}

impl Value {
    pub fn count(count: u64) -> Self {
        Self::Number(count.into())
    }

    /// The value as an exact quantity in its own unit. A float gives its shortest decimal form.
    pub fn exact(&self) -> Option<BigDecimal> {
        match self {
            Self::Null | Self::Text(_) => None,
            Self::Boolean(flag) => Some(u8::from(*flag).into()),
            Self::Number(number) => Some(number.clone()),
            Self::Float(float) => format!("{float:e}").parse().ok(),
            Self::Date(units) | Self::Time(units) => Some((*units).into()),
            Self::Timestamp(nanos) => Some((*nanos).into()),
        }
    }

    /// The nearest double, for a number.
    pub fn approximate(&self) -> Option<f64> {
        match self {
            Self::Float(float) => Some(*float),
            // Parsing the digits rounds correctly, which scaling by a power of ten does not.
            Self::Number(number) => number.to_scientific_notation().parse().ok(),
            _ => None,
        }
    }

    /// Orders two values of one kind. NULL and NaN have no order.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => Some(left.cmp(right)),
            (Self::Float(left), Self::Float(right)) => left.partial_cmp(right),
            (Self::Float(float), Self::Number(_)) if !float.is_finite() => float.partial_cmp(&0.0),
            (Self::Number(_), Self::Float(float)) if !float.is_finite() => 0.0.partial_cmp(float),
            _ => Some(self.exact()?.cmp(&other.exact()?)),
        }
    }

    pub fn as_count(&self) -> Option<u64> {
        let Self::Number(number) = self else { return None };
        number.to_u64()
    }

    pub fn as_date(&self) -> Option<NaiveDate> {
        let Self::Date(days) = self else { return None };
        NaiveDate::from_epoch_days(i32::try_from(*days).ok()?)
    }

    pub fn as_instant(&self) -> Option<DateTime<Utc>> {
        let Self::Timestamp(nanos) = self else { return None };
        let seconds = i64::try_from(nanos.div_euclid(NANOS_PER_SECOND)).ok()?;
        DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS_PER_SECOND) as u32)
    }
}

impl From<NaiveDate> for Value {
    fn from(date: NaiveDate) -> Self {
        Self::Date(date.to_epoch_days().into())
    }
}

impl From<DateTime<Utc>> for Value {
    fn from(instant: DateTime<Utc>) -> Self {
        let nanos = i128::from(instant.timestamp_subsec_nanos());
        Self::Timestamp(i128::from(instant.timestamp()) * NANOS_PER_SECOND + nanos)
    }
}

impl From<NaiveTime> for Value {
    fn from(time: NaiveTime) -> Self {
        Self::Time(i64::from(time.num_seconds_from_midnight()) * 1_000_000_000 + i64::from(time.nanosecond()))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(flag) => write!(f, "{flag}"),
            Self::Number(number) => f.write_str(&number.to_plain_string()),
            Self::Float(float) => write!(f, "{float:?}"),
            Self::Text(text) => f.write_str(text),
            Self::Date(days) => match self.as_date() {
                Some(date) => write!(f, "{date}"),
                None => write!(f, "day {days} from 1970"),
            },
            Self::Timestamp(nanos) => match self.as_instant() {
                Some(instant) => f.write_str(&instant.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
                None => write!(f, "{nanos} ns from 1970"),
            },
            Self::Time(nanos) => {
                let (seconds, fraction) = ((nanos / 1_000_000_000) as u32, (nanos % 1_000_000_000) as u32);
                match NaiveTime::from_num_seconds_from_midnight_opt(seconds, fraction) {
                    Some(time) => write!(f, "{time}"),
                    None => write!(f, "{nanos} ns from midnight"),
                }
            }
        }
    }
}
