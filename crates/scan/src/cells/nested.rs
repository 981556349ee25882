//! Extracts members and items from structs, lists and maps, stored natively or as JSON.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use chrono_tz::Tz;
use hallmark_text::names::{self, Match};

use super::stored::spelled;
use crate::batch::{Class, Raw, Texts, TextsBuilder};
use crate::formats::json;

/// The items of every list in a column.
pub(crate) struct Items {
    /// Where each list's items are. A list that is NULL has none.
    pub ranges: Vec<Range<usize>>,
    pub raw: Raw,
}

/// One member of each object. If the object is NULL, so is the member.
pub(crate) fn member(raw: &Raw, name: &str) -> Result<Raw, ArrowError> {
    if let Raw::Stored(array) = raw
        && let Some(object) = array.as_struct_opt()
    {
        let Some(member) = object.column_by_name(name) else { return Ok(Raw::nulls(array.len())) };
        return Ok(Raw::Stored(match object.null_count() {
            0 => member.clone(),
            _ => arrow::compute::nullif(member, &arrow::compute::is_null(object)?)?,
        }));
    }
    let (texts, mut builder) = (as_texts(raw)?, TextsBuilder::default());
    for cell in texts.iter() {
        let members = cell.and_then(json::members).map(|members| members.0).unwrap_or_default();
        let found = match names::find(name, members.iter().map(|(key, _)| &**key)) {
            Match::One(position) => Some(position),
            Match::Several(positions) => positions.last().copied(),
            Match::None => None,
        };
        json::push(&mut builder, found.map(|position| members[position].1.get()));
    }
    Ok(builder.finish())
}

/// The items of each list, or the entries of each map as objects with a `key` and a `value`.
pub(crate) fn items(raw: &Raw) -> Result<Items, ArrowError> {
    let stored = |array: &ArrayRef, offsets: &OffsetBuffer<i32>, items: ArrayRef| {
        let range =
            |row: usize| if array.is_valid(row) { offsets[row] as usize..offsets[row + 1] as usize } else { 0..0 };
        Ok(Items { ranges: (0..array.len()).map(range).collect(), raw: Raw::Stored(items) })
    };
    match raw {
        Raw::Stored(array) if matches!(array.data_type(), DataType::List(_)) => {
            let list = array.as_list::<i32>();
            return stored(array, list.offsets(), list.values().clone());
        }
        Raw::Stored(array) if matches!(array.data_type(), DataType::Map(..)) => {
            let entries: StructArray = array.as_map().entries().clone();
            return stored(array, array.as_map().offsets(), Arc::new(entries));
        }
        _ => {}
    }
    let (texts, mut builder, mut ranges) = (as_texts(raw)?, TextsBuilder::default(), Vec::new());
    for cell in texts.iter() {
        let start = builder.len();
        if let Some(items) = cell.and_then(json::items) {
            items.into_iter().for_each(|item| json::push(&mut builder, Some(item.get())));
        } else if let Some(members) = cell.and_then(json::members) {
            for (key, value) in members.0 {
                let entry = format!(r#"{{"key":{},"value":{value}}}"#, serde_json::Value::from(key));
                builder.push(Some((&entry, Class::JsonNested)));
            }
        }
        ranges.push(start..builder.len());
    }
    Ok(Items { ranges, raw: builder.finish() })
}

fn as_texts(raw: &Raw) -> Result<Texts, ArrowError> {
    match raw {
        Raw::Text(texts) => Ok(texts.clone()),
        Raw::Stored(array) => spelled(array, Tz::UTC),
    }
}
