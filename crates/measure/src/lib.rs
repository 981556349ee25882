//! The types that rules and back ends share.
//!
//! A rule compiles to [`Metric`]s over [`Field`]s. A [`Source`] measures metrics and never sees a rule.

mod ascii_pattern;
mod catalog;
mod error;
mod field;
mod limits;
mod mask;
mod metric;
mod pattern;
mod predicate;
mod schema;
mod source;
mod value;
mod version;

pub mod spelling;

pub use bigdecimal::BigDecimal;
pub use catalog::{CatalogEntry, PastQuery};
pub use error::SourceError;
pub use field::{DecimalMark, Field, Step};
pub use limits::Limits;
pub use mask::Mask;
pub use metric::{Grouping, Key, Metric, Sql, SqlTable};
pub use pattern::{Pattern, PatternError, Patterns};
pub use predicate::{Comparison, Operation, Predicate, Term};
pub use schema::{Column, DataType, Kind};
pub use source::{
    Covers, Exemption, Group, LastChange, Measured, ReadNotes, ReadOptions, Request, SAMPLE_LIMIT, Sample, Snapshot,
    Source, TableId, TableInfo, TableName, TableRequest,
};
pub use value::Value;
pub use version::{At, ChangeMarker, Commit};
