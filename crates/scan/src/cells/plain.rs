//! A fast path for text columns in which every cell is NULL or in the simplest format of its kind.

use arrow::array::{Array, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use chrono::NaiveDate;
use chrono_tz::Tz;
use hallmark_measure::{DecimalMark, Field, Kind, spelling};

use super::{Cells, Digits, Values};
use crate::batch::{Class, Texts};
use crate::survey::Convention;

/// Any number of this many digits fits 64 bits.
const MAX_DIGITS: usize = 18;

/// `None` if any cell needs the general parser.
pub(super) fn read(texts: &Texts, field: &Field, convention: &Convention) -> Option<Cells> {
    let is_iso = field.format.is_none() && convention.order.is_none();
    let has_points = field.decimal_mark.or(convention.mark) != Some(DecimalMark::Comma);
    let in_json =
        if matches!(field.kind, Kind::Integer | Kind::Number) { Class::JsonNumber } else { Class::JsonString };
    let has_other_class = |classes: &[Class]| {
        classes.iter().fold(false, |any, class| any | ((*class != in_json) & (*class != Class::Written)))
    };
    let ((digits, present), scale) = match field.kind {
        _ if texts.classes.as_deref().is_some_and(has_other_class) => return None,
        Kind::Integer => {
            (each(texts, |text| decimal(text).filter(|(_, scale)| *scale == 0).map(|(digits, _)| digits))?, 0)
        }
        Kind::Date if is_iso => (each(texts, date)?, 0),
        Kind::Timestamp if is_iso && field.zone == Tz::UTC => (each(texts, seconds)?, -9),
        Kind::Number if has_points => {
            let (decimals, present) = each(texts, decimal)?;
            let scale = decimals.iter().map(|(_, scale)| *scale).max().unwrap_or(0);
            let rescaled = |(digits, places): &(i64, u32)| {
                if *places == scale { Some(*digits) } else { digits.checked_mul(10i64.pow(scale - places)) }
            };
            ((decimals.iter().map(rescaled).collect::<Option<_>>()?, present), scale as i32)
        }
        _ => return None,
    };
    Some(Cells::new(field.kind, Values::Exact { digits: Digits::I64(digits.into()), scale }, present))
}

#[inline]
fn each<T: Default>(texts: &Texts, parse: impl Fn(&[u8]) -> Option<T>) -> Option<(Vec<T>, BooleanBuffer)> {
    let (cells, mut present) = (&texts.cells, BooleanBufferBuilder::new(texts.cells.len()));
    let mut values = Vec::with_capacity(cells.len());
    present.append_n(cells.len(), true);
    for row in 0..cells.len() {
        match cells.is_valid(row).then(|| parse(cells.value(row).as_bytes())) {
            Some(Some(value)) => values.push(value),
            Some(None) if texts.classes.is_some() || !spelling::is_null(cells.value(row)) => return None,
            _ => {
                values.push(T::default());
                present.set_bit(row, false);
            }
        }
    }
    Some((values, present.finish()))
}

/// `-12.50`, as its digits and the count of those after the point.
#[inline]
fn decimal(text: &[u8]) -> Option<(i64, u32)> {
    let (sign, unsigned) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
    if !(1..=MAX_DIGITS).contains(&unsigned.len()) {
        return None;
    }
    let (mut digits, mut scale) = (0, 0);
    for (place, byte) in unsigned.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..10 => digits = digits * 10 + i64::from(digit),
            _ if *byte == b'.' && scale == 0 && place > 0 && place + 1 < unsigned.len() => {
                scale = unsigned.len() - place - 1
            }
            _ => return None,
        }
    }
    Some((sign * digits, scale as u32))
}

/// `2026-03-10`, in days since 1970.
#[inline]
fn date(text: &[u8]) -> Option<i64> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = text else { return None };
    let year = pair(a, b)? * 100 + pair(c, d)?;
    Some(NaiveDate::from_ymd_opt(year as i32, pair(e, f)?, pair(g, h)?)?.to_epoch_days().into())
}

/// A date, or `2026-03-10T09:00:00Z` with a space for the T or without the Z, in seconds since 1970.
#[inline]
fn seconds(text: &[u8]) -> Option<i64> {
    let (day, time) = text.split_at_checked(10)?;
    let within_day = match *time {
        [] => 0,
        [b'T' | b' ', a, b, b':', c, d, b':', e, f] | [b'T' | b' ', a, b, b':', c, d, b':', e, f, b'Z'] => {
            let (hour, minute, second) = (pair(a, b)?, pair(c, d)?, pair(e, f)?);
            (hour < 24 && minute < 60 && second < 60).then_some(hour * 3600 + minute * 60 + second)?
        }
        _ => return None,
    };
    Some(date(day)? * 86_400 + i64::from(within_day))
}

#[inline]
fn pair(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens.max(ones) < 10).then(|| u32::from(tens * 10 + ones))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, TestRng, TestRunner};

    use super::*;

    #[test]
    fn a_column_that_it_reads_has_the_values_that_each_cell_spells() {
        let day = "(0000|1969|2024|2026)-(0[0-3]|12|13)-(0[01]|2[89]|3[012])";
        let spellings = [
            (Kind::Integer, "-?[0-9]{1,19}|NA|[-+ .e0-9]{0,4}".to_owned()),
            (Kind::Number, r"-?[0-9]{1,10}(\.[0-9]{1,9})?|NULL|[-+ .e0-9]{0,4}".to_owned()),
            (Kind::Date, format!("{day}|{day}.?")),
            (Kind::Timestamp, format!("{day}([T ][02][034]:[056]0:[056][09]Z?)?")),
        ];
        for (kind, spelling) in spellings {
            let (field, reads) = (Field::new("c", kind), std::cell::Cell::new(0));
            let agrees = |cells: Vec<Option<String>>| {
                let texts = Texts::written(cells.iter().map(Option::as_deref).collect());
                let Some(read) = read(&texts, &field, &Convention::default()) else { return Ok(()) };
                reads.update(|count| count + read.present.count_set_bits());
                for (row, cell) in cells.iter().enumerate() {
                    let spelled = cell
                        .as_deref()
                        .filter(|text| !spelling::is_null(text))
                        .map(|text| spelling::parse(text, &field));
                    prop_assert_eq!(Some(read.value(row)), spelled.unwrap_or(Some(hallmark_measure::Value::Null)));
                }
                Ok(())
            };
            let cells = prop::collection::vec(prop::option::of(prop::string::string_regex(&spelling).unwrap()), 1..4);
            let mut runner =
                TestRunner::new_with_rng(Config::with_cases(2000), TestRng::deterministic_rng(Default::default()));
            runner.run(&cells, agrees).unwrap();
            assert!(reads.get() > 100, "{kind:?}");
        }
    }
}
