//! The lifecycle, told through the use cases: on a real database and real files, with a clock that the tests turn.

mod administration;
mod catalog;
mod certifying;
mod consumers;
mod evidence;
mod incidents;
mod lake;
mod lineage;
mod model;
mod notices;
mod organisation;
mod outcomes;
mod proposals;
mod recertifying;
mod scheduling;
mod story;
