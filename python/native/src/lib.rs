//! `hallmark._native`: checks and drafts in Python's own process, and the command line for the wheel's script.

mod checking;
mod frames;
mod waiting;

use pyo3::prelude::*;

pyo3::create_exception!(
    hallmark,
    HallmarkError,
    pyo3::exceptions::PyException,
    "Hallmark could not do what was asked."
);

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::HallmarkError;
    #[pymodule_export]
    use super::checking::{Checking, draft, render};
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command line, and returns its exit code. `python` is what the server's workers are started with.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>, python: PathBuf) -> u8 {
        // With `-P`, a folder named `hallmark` in the working folder is not taken for this package.
        hallmark_sources::Worker::start_with(vec![python.into(), "-P".into(), "-m".into(), "hallmark".into()]);
        py.detach(|| hallmark_cli::run(arguments))
    }
}
