//! Parses ODCS data contracts into rules, turns the rules into metrics, and judges the measured values.
//!
//! This crate does no I/O. [`Contract::load`] is handed text, and [`check`] is handed a source and the time.

mod changes;
mod condition;
mod contract;
mod days_off;
mod diff;
pub mod draft;
mod duration;
mod explanation;
mod history;
pub mod import;
mod odcs;
mod outline;
mod problem;
mod report;
mod rules;
mod run;
mod yaml;

pub use changes::{Effect, RuleChange, changes};
pub use contract::{ColumnSpec, Contract, LogicalType, Server, Table};
pub use days_off::DaysOff;
pub use diff::{ColumnChange, Diff, RowChanges, Shift, diff};
pub use duration::parse as parse_duration;
pub use explanation::{ColumnValue, Concentration, Explanation, FirstVersion};
pub use history::{Dismissed, Observation};
pub use outline::{ColumnOutline, Outline, RuleAbout};
pub use problem::Problem;
pub use report::{Cells, Check, CheckSample, ColumnReport, Outcome, Outlier, Report, TableReport, Tally, Trend};
pub use run::{Checked, Context, FailingRow, Snapshots, check, snapshots, unmeasured};
