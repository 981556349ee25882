//! Runs long work without the interpreter's lock, and lets Ctrl-C interrupt it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::prelude::*;

use crate::HallmarkError;

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// `work` gets a flag that is set when nobody waits for it any more.
pub fn interruptibly<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(Arc<AtomicBool>) -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    hallmark_sources::signals::leave_to_host();
    let (stop, (sender, receiver)) = (Arc::new(AtomicBool::new(false)), channel());
    let flag = stop.clone();
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || sender.send(work(flag)).is_ok())?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(result) => return result.map_err(|error| HallmarkError::new_err(format!("{error:#}"))),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(HallmarkError::new_err("Hallmark hit a bug of its own"));
                }
                Err(RecvTimeoutError::Timeout) => {
                    Python::attach(|py| py.check_signals()).inspect_err(|_| stop.store(true, Ordering::Relaxed))?
                }
            }
        }
    })
}
