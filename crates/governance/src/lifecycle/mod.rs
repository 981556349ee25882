//! A table's certification: its stored state, the events that change it, and the commands that produce them.

pub(crate) mod certification;
pub(crate) mod dataset;
pub(crate) mod decide;
pub(crate) mod event;
pub(crate) mod incident;
pub(crate) mod pin;
pub(crate) mod progress;
pub(crate) mod refusal;
pub(crate) mod rename;
pub(crate) mod settle;
pub(crate) mod tasks;
pub(crate) mod triggers;
