//! The use cases, with their permissions. The portal, the API and MCP call these, and add no rule of their own.
//!
//! Each folder is a feature that owns its state. Imports between them run one way, in the order of [`App::open`].

#[macro_use]
mod feature;

mod admin;
mod app;
mod assistant;
mod bulk;
mod catalogs;
mod certification;
mod config;
mod contracts;
mod datasets;
mod error;
mod exports;
mod gate;
mod home;
mod identity;
mod input;
mod insights;
mod lineage;
mod log;
mod notifications;
mod page;
mod publishing;
mod queries;
mod renames;
mod reviews;
mod runs;
mod runtime;
mod scheduler;
mod search;
mod secrets;
mod sources;
mod surveys;
mod tables;
mod topic;
mod watch;
mod writes;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use admin::backup::{Restored, restore};
pub use admin::doctor::{Diagnosis, Doctor, Examined, TestMessage};
pub use admin::keys::{Exposure, KeyChange, NewKey};
pub use admin::policies::{Amendment, Announcement, Impact, PolicyView};
pub use admin::resume::{Kept, Resumption};
pub use admin::settings::{PolicyChange, SourceChange, SourceView};
pub use admin::store_move::move_to_store;
pub use app::App;
pub use assistant::answers::Found;
pub use assistant::mention::{Badged, Mention};
pub use assistant::questions::{AnswerView, MAX_OFFERED, Question, TriedQuery};
pub use assistant::tools::Tool;
pub use bulk::actions::{BulkAction, BulkRequest, BulkResult, BulkView};
pub use bulk::board::{BoardRow, BoardView, DomainProgress, RankedFilter};
pub use catalogs::dashboards::{DashboardTable, DashboardView};
pub use catalogs::import::CatalogImport;
pub use catalogs::sync::{CatalogView, SyncView};
pub use certification::decisions::{
    CertificationView, Correction, Decision, Deprecation, NewCertification, Renewal, Revocation,
};
pub use certification::import::ImportView;
pub use config::{Config, SourceConfig, StoreConfig};
pub use contracts::drafts::Trial;
pub use contracts::folder::{ContractFolder, FolderPlan, PlannedAction, PlannedTable};
pub use contracts::proposals::{Acceptance, ContractView, EarlierProposal, Rejection};
pub use contracts::versions::{Comparison, Version};
pub use datasets::backfills::Backfill;
pub use datasets::consumers::{ConsumerView, Feedback, FeedbackAnswer, FeedbackKind, NewFeedback, Subscription};
pub use datasets::detail::Detail;
pub use datasets::incidents::{Acknowledgement, Fix, IncidentView};
pub use datasets::retention::Retention;
pub use datasets::settings::{DatasetChange, NewRefresh};
pub use datasets::views::{DatasetView, ScoreView, Then};
pub use error::{Error, Result};
pub use exports::changes::{Change, ChangeFilter};
pub use exports::packs::{PackView, Summary, is_pack, read_pack};
pub use exports::reports::{NewReport, ReportView, Used};
pub use gate::requests::{GateRequest, GateView, NewException};
pub use home::Home;
pub use identity::Accounts;
pub use identity::accounts::{Invitation, Joined};
pub use identity::directory::{Group, GroupEdit, Person};
pub use identity::handover::{Handover, NewDeputy, Succession};
pub use identity::oidc::SignInStart;
pub use identity::people::{AccountChange, AccountView};
pub use identity::tokens::{Access, NewToken, TokenView};
pub use insights::outcomes::{NewOpinion, OutcomeReport, Period};
pub use insights::reads::{ReadsFilter, ReadsView};
pub use lineage::intake::{BatchView, DbtView};
pub use lineage::marks::{Forgetting, Migration, OriginChange, OriginsView, TableList};
pub use lineage::sql_files::{SqlFolder, SqlView};
pub use lineage::surroundings::{Neighbour, Surroundings};
pub use lineage::views::{Gap, ImpactView, LineageView};
pub use log::audit::{Audit, AuditorInputs, Fault, FaultKind};
pub use log::keys::KeyView;
pub use log::proofs::Inclusion;
pub use log::verification::{Finding, Verification, kept_size, read_bundle};
pub use notifications::inbox::{Marked, NoticeView, Reading};
pub use page::{Page, Paging};
pub use publishing::write_back::WriteBackView;
pub use queries::requests::{Answered, ExhibitView, NewExhibit, Query};
pub use renames::Rename;
pub use reviews::views::Review;
pub use runs::checks::{Reasoned, RunView};
pub use runs::replay::{Replay, ReplayView};
pub use runtime::{Clock, Runtime};
pub use search::ranking::{Hit, Matching, Place};
pub use search::summary::{ContractSummary, DatasetSummary, Scores};
pub use sources::attestations::{Attestation, NewAttestation};
pub use surveys::state::{SurveyStatus, SurveyView};
pub use tables::contracts::table_in;
pub use topic::Topic;
pub use writes::delivery::DeliveryView;

/// Ignores poisoning: no mutex here guards anything that a panic could leave half changed.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
