//! The certification lifecycle and the badge. There is no I/O here, and time is an argument.
//!
//! [`decide`] turns a command into events or a refusal, [`settle`] gives the events that nobody commands,
//! [`Dataset::apply`] is the only writer of a dataset, and [`standing`] is the only judge of one.

mod access;
mod actions;
mod agenda;
mod badge;
mod calendar;
mod certification;
mod checklist;
mod dataset;
mod decide;
mod event;
mod evidence;
mod facts;
mod fqn;
mod gate;
mod incident;
mod lineage;
mod outcomes;
mod past;
mod people;
mod pin;
mod policy;
mod refusal;
mod schedule;
mod score;
mod settle;
mod sla;
mod standing;
mod streak;
mod tasks;
mod triggers;
mod unmeasured;

pub use actions::Action;
pub use badge::{Badge, BadgeState, Pillar, Pillars, Reason, ReasonClass};
pub use calendar::{Moment, ReviewFrequency};
pub use certification::{Certification, Dossier, Exhibit, Imported, Recommendation, Status, Structure, Terms};
pub use checklist::{Checklist, Part, PartStanding, Step, Unmet};
pub use dataset::{ContractVersion, Dataset, Dismissal, RefreshProposal, Settings};
pub use decide::{Approval, Command, Import, Request, decide, may_review, must_build, must_review, must_write_rules};
pub use event::{Entry, Event, Subject, Verdict};
pub use evidence::{Evidence, Mark, Origin, RunSummary};
pub use facts::Facts;
pub use fqn::Fqn;
pub use gate::{Caller, Exception, Objection, Passage, gate};
pub use incident::{Incident, Reprocessing};
pub use lineage::{Basis, Coverage, Lineage, Origins, Trouble};
pub use outcomes::{IncidentRate, Outcomes, Usage};
pub use past::{Past, Reliance, Sign};
pub use people::{Actor, Role};
pub use pin::{Pin, Recording, Work};
pub use policy::{Policy, Weights};
pub use refusal::Refusal;
pub use schedule::{Cycles, Refresh};
pub use score::{PillarScore, Score};
pub use settle::settle;
pub use sla::{Cycle, Outage, Sla, SlaState};
pub use standing::{Stage, Standing, standing};
pub use streak::{Record, Streak};
pub use tasks::{Duty, Task};
pub use triggers::{Trigger, Triggered};
