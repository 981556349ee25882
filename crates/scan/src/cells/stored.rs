//! Converts a typed Arrow column into cells of one kind.

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType, TimeUnit};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{NaiveTime, Offset, TimeZone};
use chrono_tz::Tz;
use hallmark_measure::{Field, Kind, Value, spelling};

use super::{Cells, Digits, Values, exact_value, from_text};
use crate::batch::Texts;
use crate::formats::types::data_type;
use crate::survey::Convention;

/// Reads `array` as the field's kind. A column of another kind is formatted as text and parsed.
pub(crate) fn read(array: &ArrayRef, field: &Field) -> Result<Cells, ArrowError> {
    let Some(stored) = data_type(array.data_type()).kind() else {
        let values = Values::Exact { digits: Digits::I32(vec![0; array.len()].into()), scale: 0 };
        return Ok(Cells::new(field.kind, values, BooleanBuffer::new_unset(array.len())));
    };
    if stored == field.kind || stored.is_comparable_with(field.kind) {
        return natural(array, stored, field.zone);
    }
    if (stored, field.kind) == (Kind::Date, Kind::Timestamp) {
        let days = natural(array, stored, field.zone)?;
        // Keyed by day and not by row, since a NULL's slot may hold the next row's day.
        let start = |day| spelling::instant_in(field.zone, Value::Date(day).as_date()?.and_time(NaiveTime::MIN));
        // Consecutive rows usually share a date, so the last result is cached.
        let (Values::Exact { digits, .. }, mut last) = (&days.values, None) else { return Ok(days) };
        let seconds = (0..days.len()).map(|row| match (digits.get(row) as i64, last) {
            (day, _) if field.zone == Tz::UTC => day * 86_400,
            (day, Some((known, seconds))) if known == day => seconds,
            (day, _) => last.insert((day, start(day).map_or(day * 86_400, |start| start.timestamp()))).1,
        });
        return Ok(Cells::new(
            field.kind,
            Values::Exact { digits: Digits::I64(seconds.collect()), scale: -9 },
            days.present.clone(),
        ));
    }
    let format = field.format.clone().filter(|_| stored == Kind::Text);
    Ok(from_text(&spelled(array, field.zone)?, &Field { format, ..field.clone() }, &Convention::default()).0)
}

/// The column as text.
pub(super) fn spelled(array: &ArrayRef, zone: Tz) -> Result<Texts, ArrowError> {
    if data_type(array.data_type()) == hallmark_measure::DataType::Text {
        return Ok(Texts::written(cast(array, &DataType::Utf8View)?.as_string_view().clone()));
    }
    let spell = |value: Value| (value != Value::Null).then(|| value.to_string());
    let cells: StringViewArray = match data_type(array.data_type()).kind().filter(|kind| kind.is_scalar()) {
        Some(kind) => {
            let cells = natural(array, kind, zone)?;
            (0..array.len()).map(|row| spell(cells.value(row))).collect()
        }
        None => (0..array.len()).map(|row| display(array, row, zone).map(spell)).collect::<Result<_, _>>()?,
    };
    Ok(Texts::written(cells))
}

/// One cell, as a sample shows it.
pub(crate) fn display(array: &ArrayRef, row: usize, zone: Tz) -> Result<Value, ArrowError> {
    let cell = array.slice(row, 1);
    match data_type(array.data_type()).kind() {
        Some(kind) if kind.is_scalar() => Ok(natural(&cell, kind, zone)?.value(0)),
        _ if cell.logical_null_count() == 1 => Ok(Value::Null),
        _ => Ok(Value::Text(
            ArrayFormatter::try_new(&cell, &FormatOptions::new().with_null("null"))?.value(0).to_string(),
        )),
    }
}

fn natural(array: &ArrayRef, kind: Kind, zone: Tz) -> Result<Cells, ArrowError> {
    let present = array.logical_nulls().map_or_else(|| BooleanBuffer::new_set(array.len()), |nulls| nulls.into_inner());
    let exact = |digits, scale: i8| Values::Exact { digits, scale: scale.into() };
    let as_type = |target: DataType| natural(&cast(array, &target)?, kind, zone);
    let to_nanos = |unit: &TimeUnit| match unit {
        TimeUnit::Second => -9,
        TimeUnit::Millisecond => -6,
        TimeUnit::Microsecond => -3,
        TimeUnit::Nanosecond => 0,
    };
    let values = match array.data_type() {
        DataType::Int32 | DataType::Date32 => exact(Digits::I32(native(array)), 0),
        DataType::Int64 => exact(Digits::I64(native(array)), 0),
        DataType::Boolean | DataType::Int8 | DataType::Int16 | DataType::UInt8 | DataType::UInt16 => {
            return as_type(DataType::Int32);
        }
        DataType::UInt32 => return as_type(DataType::Int64),
        DataType::UInt64 => return as_type(DataType::Decimal128(38, 0)),
        DataType::Date64 => return as_type(DataType::Date32),
        DataType::Float16 => return as_type(DataType::Float32),
        DataType::Float32 => Values::F32(native(array)),
        DataType::Float64 => Values::F64(native(array)),
        DataType::Decimal32(_, scale) => exact(Digits::I32(native(array)), *scale),
        DataType::Decimal64(_, scale) => exact(Digits::I64(native(array)), *scale),
        DataType::Decimal128(_, scale) => exact(Digits::I128(native(array)), *scale),
        DataType::Decimal256(..) => {
            let number = |text: Option<&str>| text.and_then(spelling::number).map_or(Value::Null, Value::Number);
            Values::Mixed(cast(array, &DataType::Utf8)?.as_string::<i32>().iter().map(number).collect())
        }
        DataType::Time32(unit) => exact(Digits::I32(native(array)), to_nanos(unit)),
        DataType::Timestamp(unit, None) if zone != Tz::UTC => {
            exact(Digits::I64(zoned(&native(array), to_nanos(unit), zone)), to_nanos(unit))
        }
        DataType::Time64(unit) | DataType::Timestamp(unit, _) => exact(Digits::I64(native(array)), to_nanos(unit)),
        DataType::BinaryView => Values::Text(array.as_binary_view().clone()),
        DataType::Utf8View => Values::Text(array.as_string_view().clone().to_binary_view()),
        DataType::Utf8 | DataType::LargeUtf8 => return as_type(DataType::Utf8View),
        DataType::Binary | DataType::LargeBinary | DataType::FixedSizeBinary(_) => {
            return as_type(DataType::BinaryView);
        }
        DataType::Dictionary(_, entries) => match array.as_dictionary_opt::<arrow::datatypes::Int32Type>() {
            Some(coded) if **entries == DataType::Utf8 => {
                let entries = StringViewArray::from(coded.values().as_string::<i32>()).to_binary_view();
                Values::Coded { codes: coded.keys().values().clone(), entries }
            }
            _ => return as_type((**entries).clone()),
        },
        DataType::List(_) => {
            Values::Lengths(array.as_list::<i32>().offsets().lengths().map(|length| length as u64).collect())
        }
        DataType::Map(..) => Values::Lengths(array.as_map().offsets().lengths().map(|length| length as u64).collect()),
        DataType::Struct(_) => {
            let nulls: Vec<_> = array.as_struct().columns().iter().map(|member| member.logical_nulls()).collect();
            let filled = |row| {
                nulls.iter().filter(|nulls| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))).count() as u64
            };
            Values::Lengths((0..array.len()).map(filled).collect())
        }
        _ => Values::Lengths(vec![0; array.len()]),
    };
    Ok(Cells::new(kind, values, present))
}

fn native<T: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// Converts local times in `zone` to instants.
fn zoned(local: &ScalarBuffer<i64>, scale: i8, zone: Tz) -> ScalarBuffer<i64> {
    let per_second = 10i64.pow((9 + scale).unsigned_abs().into());
    let offset = |units: i64| {
        let reading = exact_value(Kind::Timestamp, units.into(), scale.into()).as_instant()?.naive_utc();
        let quick =
            zone.offset_from_local_datetime(&reading).single().map(|offset| offset.fix().local_minus_utc().into());
        quick.or_else(|| Some((reading - spelling::instant_in(zone, reading)?.naive_utc()).num_seconds()))
    };
    local.iter().map(|units| units.saturating_sub(offset(*units).unwrap_or(0) * per_second)).collect()
}
