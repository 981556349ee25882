//! The certification lifecycle and the badge. There is no I/O here, and time is an argument.
//!
//! [`decide`] turns a command into events or a refusal, [`Dataset::apply`] is the only writer of a dataset, and
//! [`standing`] is the only judge of one.

mod badge;
mod calendar;
mod certification;
mod dataset;
mod decide;
mod event;
mod evidence;
mod fqn;
mod people;
mod policy;
mod refusal;
mod standing;

pub use badge::{Badge, BadgeState, Pillar, Pillars, Reason, ReasonClass};
pub use calendar::{Moment, ReviewFrequency};
pub use certification::{Certification, Status, Terms};
pub use dataset::{ContractVersion, Dataset};
pub use decide::{Approval, Command, Request, decide, may_review, settle};
pub use event::{Entry, Event};
pub use evidence::{Evidence, RunSummary, Unmet};
pub use fqn::Fqn;
pub use people::{Actor, Role};
pub use policy::Policy;
pub use refusal::Refusal;
pub use standing::{Stage, Standing, standing};

/// All that is stored about a dataset and bears on a decision.
#[derive(Debug, Clone, PartialEq)]
pub struct Facts {
    pub dataset: Dataset,
    pub evidence: Evidence,
    pub policy: Policy,
    /// Whether its FQN names one of the server's sources.
    pub is_in_source: bool,
}
