//! When loads, runs and reviews are due.

pub(crate) mod agenda;
pub(crate) mod calendar;
pub(crate) mod cycles;
