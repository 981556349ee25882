//! What a Parquet footer says of one column of one row group, where writers are known to say it truly.
//!
//! The least and the greatest are taken only of signed 32-bit and 64-bit integers, and the types stored as those. For floats
//! they leave NaN out, for strings they may be cut short, and for wide decimals some writers have ordered them wrongly.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array, Int64Array, make_array};
use arrow::datatypes::DataType;
use parquet::basic::SortOrder;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;

/// The rows in which a top-level column is NULL. A count that is left out is not 0.
pub(crate) fn nulls(chunk: &ColumnChunkMetaData) -> Option<u64> {
    chunk.statistics()?.null_count_opt().filter(|nulls| *nulls <= chunk.num_values().unsigned_abs())
}

/// The least and the greatest value, as an array of two that means what one of type `stored` would.
pub(crate) fn ends(chunk: &ColumnChunkMetaData, stored: &DataType) -> Option<ArrayRef> {
    fn ordered<T: Copy + Ord>(least: Option<&T>, greatest: Option<&T>) -> Option<Vec<T>> {
        Some(vec![*least?, *greatest?]).filter(|ends| ends.is_sorted())
    }
    let statistics = chunk.statistics().filter(|own| own.min_is_exact() && own.max_is_exact())?;
    let plain: ArrayRef = match statistics {
        _ if chunk.column_descr().sort_order() != SortOrder::SIGNED => return None,
        Statistics::Int32(own) => Arc::new(Int32Array::from(ordered(own.min_opt(), own.max_opt())?)),
        Statistics::Int64(own) => Arc::new(Int64Array::from(ordered(own.min_opt(), own.max_opt())?)),
        _ => return None,
    };
    let meant = match (stored, plain.data_type()) {
        (DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64, own) => own.clone(),
        (DataType::Decimal128(precision, scale), DataType::Int32) => DataType::Decimal32(*precision, *scale),
        (DataType::Date32, DataType::Int32) | (DataType::Decimal64(..) | DataType::Timestamp(..), DataType::Int64) => {
            stored.clone()
        }
        _ => return None,
    };
    plain.to_data().into_builder().data_type(meant).build().ok().map(make_array)
}
