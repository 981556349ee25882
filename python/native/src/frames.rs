//! Takes a Python table through the Arrow stream interface. Its buffers are shared, and not copied.

use std::sync::atomic::Ordering;

use anyhow::{Context, ensure};
use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, RecordBatchReader, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use hallmark_contract::LogicalType;
use hallmark_sources::Frame;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::sync::Arc;

pub fn frame(table: &Bound<PyAny>) -> PyResult<Frame> {
    let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule of this name holds a valid stream. This moves it out, and leaves a released one behind.
    #[allow(unsafe_code)]
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
    crate::waiting::interruptibly(table.py(), move |stop| {
        let reader = RecordBatchStreamReader::try_new(stream).context("the table's columns cannot be read")?;
        let schema = reader.schema();
        let batches = reader.map(|batch| {
            ensure!(!stop.load(Ordering::Relaxed), "it was interrupted");
            batch.context("the table's rows cannot be read")
        });
        Ok(Frame { schema, batches: batches.collect::<anyhow::Result<_>>()? })
    })
}

/// Gives columns back the types that a library has lost. One that is all NULL has none. In pandas, whole numbers with a
/// gap are floats and dates are timestamps, so each is cast to its declared type if that changes no value.
pub fn retyped(frame: &Frame, declared: impl Fn(&str) -> Option<LogicalType>) -> anyhow::Result<Frame> {
    let mut fields: Vec<_> = frame.schema.fields().iter().map(|field| field.as_ref().clone()).collect();
    let mut batches: Vec<_> = frame.batches.iter().map(|batch| batch.columns().to_vec()).collect();
    let (is_pandas, has_rows) =
        (frame.schema.metadata().contains_key("pandas"), frame.batches.iter().any(|batch| batch.num_rows() > 0));
    for (position, field) in fields.iter_mut().enumerate() {
        let parts = || frame.batches.iter().map(|batch| batch.column(position));
        let wanted = match (field.data_type(), declared(field.name())) {
            _ if has_rows && parts().all(|part| part.null_count() == part.len()) => DataType::Null,
            (DataType::Float64, Some(LogicalType::Integer)) if is_pandas => DataType::Int64,
            (DataType::Timestamp(_, None), Some(LogicalType::Date)) if is_pandas => DataType::Date32,
            _ => continue,
        };
        let convert = |part: &ArrayRef| match wanted {
            DataType::Null => Some(new_null_array(&wanted, part.len())),
            _ => cast(part, &wanted).ok().filter(|new| cast(new, part.data_type()).is_ok_and(|back| &back == part)),
        };
        if let Some(converted) = parts().map(convert).collect::<Option<Vec<_>>>() {
            batches.iter_mut().zip(converted).for_each(|(columns, part)| columns[position] = part);
            *field = Field::new(field.name(), wanted, true);
        }
    }
    let schema = Arc::new(Schema::new(fields));
    let rebuilt = |(batch, columns): (&RecordBatch, _)| {
        RecordBatch::try_new_with_options(
            schema.clone(),
            columns,
            &RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
        )
    };
    Ok(Frame { batches: frame.batches.iter().zip(batches).map(rebuilt).collect::<Result<_, _>>()?, schema })
}
