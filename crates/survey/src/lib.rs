//! Surveys a whole source: drafts each table's contract, derives lineage, and ranks the tables. There is no I/O here.
//!
//! A [`Survey`] starts from the answer to [`Step::List`]. Its driver, the server or the command line, then runs the
//! steps of each [`Phase`], and stores each table's [`Record`] as it changes. Those records let a later survey resume.

mod annotations;
mod duplicates;
mod finding;
mod plan;
mod ranking;
mod record;
mod spread;
mod step;
mod survey;

pub use finding::{Finding, Relationship, SensitiveColumn, State};
pub use plan::{Plan, SurveyOptions};
pub use record::Record;
pub use step::{Inventory, Listed, PastStatement, Profiled, Step, View};
pub use survey::{Phase, Survey, follow_lineage};
