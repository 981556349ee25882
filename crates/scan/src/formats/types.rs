//! Maps Arrow types to Hallmark's, and merges the schemas of a table's files.

use std::sync::Arc;

use arrow::datatypes::{DataType as Arrow, Field, FieldRef, Fields, TimeUnit};
use hallmark_measure::{Column, DataType};
use hallmark_text::names;

pub(crate) fn column(field: &Field) -> Column {
    Column { name: field.name().clone(), data_type: data_type(field.data_type()) }
}

pub(crate) fn data_type(stored: &Arrow) -> DataType {
    match stored {
        Arrow::Null => DataType::Null,
        Arrow::Boolean => DataType::Boolean,
        _ if stored.is_integer() => DataType::Integer,
        _ if stored.is_floating() => DataType::Float,
        Arrow::Decimal32(precision, scale)
        | Arrow::Decimal64(precision, scale)
        | Arrow::Decimal128(precision, scale)
        | Arrow::Decimal256(precision, scale) => DataType::Decimal { precision: *precision, scale: *scale },
        Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => DataType::Text,
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => DataType::Binary,
        Arrow::Date32 | Arrow::Date64 => DataType::Date,
        Arrow::Timestamp(..) => DataType::Timestamp,
        Arrow::Time32(_) | Arrow::Time64(_) => DataType::Time,
        Arrow::Dictionary(_, values) => data_type(values),
        Arrow::Struct(members) => DataType::Struct(members.iter().map(|member| column(member)).collect()),
        Arrow::List(item) => DataType::List(Box::new(data_type(item.data_type()))),
        Arrow::Map(entry, _) => match data_type(entry.data_type()) {
            DataType::Struct(parts) if parts.len() == 2 => {
                DataType::Map(Box::new(parts[0].data_type.clone()), Box::new(parts[1].data_type.clone()))
            }
            _ => DataType::Other("map".to_owned()),
        },
        other => DataType::Other(other.to_string().to_lowercase()),
    }
}

/// The type's SQL name. A column that holds only NULL has none.
pub(crate) fn physical_type(stored: &Arrow) -> Option<String> {
    let name = match stored {
        Arrow::Null => return None,
        Arrow::Int8 => "tinyint",
        Arrow::Int16 => "smallint",
        Arrow::Int32 => "integer",
        Arrow::Int64 => "bigint",
        Arrow::Float32 => "real",
        Arrow::Float64 => "double",
        Arrow::Timestamp(_, None) => "timestamp without time zone",
        Arrow::Timestamp(..) => "timestamp with time zone",
        _ if stored.is_unsigned_integer() => return Some(stored.to_string().to_lowercase()),
        _ => return Some(data_type(stored).to_string()),
    };
    Some(name.to_owned())
}

/// The field made nullable at every level except a map's keys, since a file may lack any part of it.
pub(super) fn relaxed(field: &Field) -> Field {
    let inner = match field.data_type() {
        Arrow::Struct(members) => Arrow::Struct(members.iter().map(|member| relaxed(member)).collect()),
        Arrow::List(item) => Arrow::List(Arc::new(relaxed(item))),
        Arrow::Map(entry, _) => match entry.data_type() {
            Arrow::Struct(parts) if parts.len() == 2 => map_of(relaxed(&parts[0]), relaxed(&parts[1])),
            _ => field.data_type().clone(),
        },
        other => other.clone(),
    };
    field.clone().with_data_type(inner).with_nullable(true)
}

/// Adds a file's columns to those of the files before it, or gives the name of one whose types clash.
pub(super) fn merge(known: &Fields, added: &Fields) -> Result<Fields, String> {
    let mut merged: Vec<FieldRef> = known.to_vec();
    for field in added {
        let find = |same: &dyn Fn(&str) -> bool| known.iter().position(|other| same(other.name()));
        let position =
            find(&|name| name == field.name()).or_else(|| find(&|name| names::fold(name) == names::fold(field.name())));
        let Some(position) = position else {
            merged.push(field.clone());
            continue;
        };
        let (old, new) = (known[position].data_type(), field.data_type());
        let clash =
            || format!("`{}` is {} here and {} in an earlier file", field.name(), data_type(new), data_type(old));
        merged[position] =
            Arc::new(known[position].as_ref().clone().with_data_type(widen(old, new).ok_or_else(clash)?));
    }
    Ok(merged.into())
}

/// A type that holds every value of both.
fn widen(left: &Arrow, right: &Arrow) -> Option<Arrow> {
    let scale = |stored| match data_type(stored) {
        DataType::Integer => Some(0),
        DataType::Decimal { scale, .. } => Some(scale),
        _ => None,
    };
    let part =
        |left: &Field, right: &Field| Some(left.clone().with_data_type(widen(left.data_type(), right.data_type())?));
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Arrow::Null, other) | (other, Arrow::Null) => other.clone(),
        _ if left.is_integer() && right.is_integer() && ![left, right].contains(&&Arrow::UInt64) => Arrow::Int64,
        _ if left.is_numeric() && right.is_numeric() => match (scale(left), scale(right)) {
            (Some(first), Some(second)) => Arrow::Decimal128(38, first.max(second)),
            _ => Arrow::Float64,
        },
        (Arrow::Utf8, Arrow::Binary) | (Arrow::Binary, Arrow::Utf8) => Arrow::Binary,
        (Arrow::Timestamp(first, zone), Arrow::Timestamp(second, other)) => {
            Arrow::Timestamp(*first.max(second), zone.clone().or(other.clone()))
        }
        (Arrow::Time32(_) | Arrow::Time64(_), Arrow::Time32(_) | Arrow::Time64(_)) => {
            Arrow::Time64(TimeUnit::Nanosecond)
        }
        (Arrow::Struct(first), Arrow::Struct(second)) => Arrow::Struct(merge(first, second).ok()?),
        (Arrow::List(first), Arrow::List(second)) => Arrow::List(Arc::new(part(first, second)?)),
        (Arrow::Map(first, _), Arrow::Map(second, _)) => Arrow::Map(Arc::new(part(first, second)?), false),
        _ => return None,
    })
}

fn map_of(key: Field, value: Field) -> Arrow {
    let parts = vec![key.with_name("key").with_nullable(false), value.with_name("value")];
    Arrow::Map(Arc::new(Field::new_struct("entries", parts, false)), false)
}
