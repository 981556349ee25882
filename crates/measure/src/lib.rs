//! The vocabulary that rules and back ends share.
//!
//! A rule lowers to [`Metric`]s over [`Field`]s. A [`Source`] measures metrics and never sees a rule.

mod field;
mod limits;
mod mask;
mod metric;
mod pattern;
mod predicate;
mod schema;
mod source;
mod stencil;
mod value;

pub mod encoding;
pub mod names;
pub mod postgres_tls;
pub mod spelling;
pub mod spreadsheet;
pub mod tags;
pub mod words;

pub use bigdecimal::BigDecimal;
pub use field::{DecimalMark, Field, Step};
pub use limits::Limits;
pub use mask::Mask;
pub use metric::{Key, Metric, Sql, SqlTable};
pub use pattern::{Pattern, PatternError, Patterns};
pub use predicate::{Comparison, Operation, Predicate, Term};
pub use schema::{Column, DataType, Kind};
pub use source::{
    Covers, Exemption, LastChange, Measured, Reading, Remarks, Request, SAMPLE_LIMIT, Sample, Snapshot, Source,
    SourceError, TableId, TableInfo, Wanted,
};
pub use value::Value;
