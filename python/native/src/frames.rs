//! Takes a Python table through the Arrow stream interface. Its buffers are shared, and not copied.

use std::sync::atomic::Ordering;

use anyhow::{Context, ensure};
use arrow::array::RecordBatchReader;
use arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use hallmark_sources::Frame;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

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
