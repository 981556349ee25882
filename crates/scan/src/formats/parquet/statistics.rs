//! Column statistics from a Parquet footer, limited to those that writers are known to get right.
//!
//! Min and max are used only for types stored as signed 32-bit or 64-bit integers. For floats they leave NaN out, for
//! strings they may be truncated, and for wide decimals some writers have ordered them wrongly.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array, Int64Array, make_array};
use arrow::datatypes::DataType;
use parquet::basic::SortOrder;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;

/// The null count of a top-level column. A missing count is unknown, not 0.
pub(crate) fn nulls(chunk: &ColumnChunkMetaData) -> Option<u64> {
    chunk.statistics()?.null_count_opt().filter(|nulls| *nulls <= chunk.num_values().unsigned_abs())
}

/// The min and the max, as a two-element array that is read like a column of type `stored`.
pub(crate) fn ends(chunk: &ColumnChunkMetaData, stored: &DataType) -> Option<ArrayRef> {
    fn ordered<T: Copy + Ord>(least: Option<&T>, greatest: Option<&T>) -> Option<Vec<T>> {
        Some(vec![*least?, *greatest?]).filter(|ends| ends.is_sorted())
    }
    let statistics = chunk.statistics().filter(|stats| stats.min_is_exact() && stats.max_is_exact())?;
    let plain: ArrayRef = match statistics {
        _ if chunk.column_descr().sort_order() != SortOrder::SIGNED => return None,
        Statistics::Int32(stats) => Arc::new(Int32Array::from(ordered(stats.min_opt(), stats.max_opt())?)),
        Statistics::Int64(stats) => Arc::new(Int64Array::from(ordered(stats.min_opt(), stats.max_opt())?)),
        _ => return None,
    };
    let meant = match (stored, plain.data_type()) {
        (DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64, integer) => integer.clone(),
        (DataType::Decimal128(precision, scale), DataType::Int32) => DataType::Decimal32(*precision, *scale),
        (DataType::Date32, DataType::Int32) | (DataType::Decimal64(..) | DataType::Timestamp(..), DataType::Int64) => {
            stored.clone()
        }
        _ => return None,
    };
    plain.to_data().into_builder().data_type(meant).build().ok().map(make_array)
}
