//! The certification lifecycle and the badge. There is no I/O here, and time is an argument.
//!
//! [`decide`] turns a command into events or a refusal, and [`settle`] returns the events that time and runs cause.
//! Only [`Dataset::apply`] changes a dataset, and only [`standing`] computes its status, stage and badge.

mod access;
mod badge;
mod evidence;
mod fqn;
mod lifecycle;
mod policy;
mod schedule;

pub use access::actions::Action;
pub use access::authorize::{Right, authorize};
pub use access::deputy::Deputy;
pub use access::people::{Actor, Role};
pub use badge::code::ReasonCode;
pub use badge::gate::{Caller, Exception, GateResult, Objection, gate};
pub use badge::standing::{Stage, Standing, TrustLevel, standing};
pub use badge::state::{Badge, BadgeState, Pillar, Pillars, Reason, ReasonClass};
pub use evidence::facts::Facts;
pub use evidence::lineage::{Basis, Coverage, Lineage, Origins, UpstreamFailure};
pub use evidence::outcomes::{IncidentRate, Outcomes, Usage};
pub use evidence::past::{TableHistory, UsageSignals, WarningSign};
pub use evidence::runs::{Evidence, Origin, RunPoint, RunSummary};
pub use evidence::score::{PillarScore, Score};
pub use evidence::sla::{Cycle, Outage, Sla, SlaState};
pub use evidence::streak::{Record, Streak};
pub use evidence::watch::Watch;
pub use fqn::Fqn;
pub use lifecycle::certification::{
    Certification, Dossier, Exhibit, Imported, Recommendation, Status, Structure, Terms,
};
pub use lifecycle::dataset::{ContractVersion, Dataset, Dismissal, RefreshProposal, Settings};
pub use lifecycle::decide::{Approval, Command, Import, Request, decide, may_review};
pub use lifecycle::event::{Entry, Event, Subject, Verdict};
pub use lifecycle::incident::{Incident, Reprocessing};
pub use lifecycle::pin::{Pin, Recording, Work};
pub use lifecycle::progress::{NextStep, Progress};
pub use lifecycle::refusal::{ErrorCode, Refusal};
pub use lifecycle::rename::{Inherited, rename};
pub use lifecycle::settle::settle;
pub use lifecycle::tasks::{Assignee, Task};
pub use lifecycle::triggers::{Trigger, Triggered};
pub use policy::checklist::{Checklist, Part, PartStanding, Step, Unmet, UnmetCode};
pub use policy::rules::{Policy, Weights};
pub use schedule::calendar::{Moment, ReviewFrequency};
pub use schedule::cycles::{Cycles, Refresh};
