//! The use cases, with their permissions. Every face of the server calls these, and adds no rule of its own.

mod accounts;
mod administration;
mod assistant;
mod attestations;
mod audit;
mod backup;
mod catalog;
mod certificates;
mod certifications;
mod changes;
mod config;
mod consumers;
mod contracts;
mod datasets;
mod detail;
mod diagnosis;
mod drafts;
mod error;
mod facts;
mod fleet;
mod gate;
mod home;
mod import;
mod incidents;
mod input;
mod keys;
mod ledger;
mod lineage;
mod listing;
mod metrics;
mod notices;
mod oidc;
mod outcomes;
mod outgoing;
mod packed;
mod packs;
mod page;
mod past;
mod people;
mod policies;
mod proofs;
mod queries;
mod redaction;
mod reports;
mod restored_access;
mod resuming;
mod retention;
mod reviews;
mod runs;
mod scheduler;
mod secrets;
mod settings;
mod stopping;
mod tasks;
mod throttle;
mod tokens;
mod tools;
mod tree;
mod verification;
mod versions;
mod warehouse;
mod write_back;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use accounts::{Invitation, Joined};
pub use administration::{PolicyChange, SourceChange, SourceView};
pub use assistant::{AnswerView, MOST_OFFERED, Question, TriedQuery};
pub use attestations::{Attestation, NewAttestation};
pub use audit::{Audit, Brought, Fault, FaultKind};
pub use backup::Restored;
pub use catalog::{Card, Gist, Hit, Matching, Place, Scores};
pub use certifications::{CertificationView, Decision, Deprecation, NewCertification, Renewal, Revocation};
pub use changes::{Change, ChangeFilter};
use chrono::{DateTime, SubsecRound, Utc};
pub use config::{Config, SourceConfig, StoreConfig};
pub use consumers::{ConsumerView, Feedback, FeedbackAnswer, FeedbackKind, NewFeedback, Subscription};
pub use contracts::{Acceptance, ContractView, EarlierProposal, Rejection, table_in};
pub use datasets::{DatasetView, ScoreView};
pub use detail::Detail;
pub use error::{Error, Result};
pub use gate::{GateRequest, GateView, NewException};
use hallmark_governance::Moment;
use hallmark_store::Store;
pub use home::Home;
pub use import::ImportView;
pub use incidents::{Acknowledgement, Fix, IncidentView};
pub use keys::{Exposure, KeyChange, KeyView, NewKey};
pub use lineage::{
    BatchView, DbtView, Forgetting, Gap, ImpactView, LineageView, Migration, Neighbour, OriginChange, OriginsView,
    Surroundings, Tables,
};
pub use notices::{DeliveryView, Marked, NoticeView, Reading, Topic};
pub use oidc::Departure;
pub use outcomes::{NewOpinion, OutcomeReport, Period};
pub use packed::Stowed;
pub use packs::{PackView, Summary, is_pack, read_pack};
pub use page::{Page, Paging};
pub use past::Then;
pub use people::{AccountChange, AccountView, Handover, Succession, must_administer};
pub use policies::{Amendment, Announcement, Impact, PolicyView};
pub use proofs::Inclusion;
pub use queries::{Answered, ExhibitView, NewExhibit, Query};
pub use reports::{NewReport, ReportView, Used};
pub use resuming::{Kept, Resumption};
pub use retention::Retention;
pub use reviews::Review;
pub use runs::{Reasoned, Replay, ReplayView, RunView};
pub use settings::{DatasetChange, NewRefresh};
pub use tokens::{Access, NewToken, TokenView};
pub use tools::{Badged, Found, Mention, Tool};
pub use verification::{Finding, Verification, kept_size, read_bundle};
pub use versions::{Comparison, Version};
pub use warehouse::{Job, Listed, Measure, Measured, Pinned, Queried, Rows, Target, Warehouse, Working};
pub use write_back::WriteBackView;

/// The only source of the time.
pub type Clock = Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>;

/// One server's state. Clones share it.
#[derive(Clone)]
pub struct App(Arc<Shared>);

pub struct Shared {
    /// The settings at the start. Sources and policies can change: [`App::settings`] has those in force.
    pub config: Config,
    in_force: Mutex<Arc<Config>>,
    catalog: catalog::Catalog,
    pasts: outcomes::Pasts,
    home: Home,
    store: Store,
    clock: Clock,
    warehouse: Arc<dyn Warehouse>,
    /// Queues this process's writers, so that only one waits on the lock file.
    writing: tokio::sync::Mutex<()>,
    measuring: tokio::sync::Semaphore,
    turns: runs::Turns,
    /// Queries and snapshots, which must not wait behind long runs.
    reading: tokio::sync::Semaphore,
    reading_turns: runs::Turns,
    stopping: stopping::Stopping,
    agenda: scheduler::Agenda,
    couriers: notices::Couriers,
    fleet: fleet::Fleet,
    metrics: metrics::Metrics,
    outlines: facts::Outlines,
    map: lineage::SharedMap,
    /// Each check of a password takes megabytes.
    hashing: tokio::sync::Semaphore,
    listing: listing::Listing,
    sign_ins: throttle::Throttle,
    rates: throttle::Rates,
    watch: audit::Watch,
    retentions: retention::Retentions,
    /// What each badge's share token is derived from.
    share_secret: String,
}

impl App {
    /// Opens the server's folder, making what it lacks.
    pub async fn open(folder: &Path, config: Config, warehouse: Arc<dyn Warehouse>, clock: Clock) -> Result<Self> {
        let (home, store) = Home::open(folder, &config).await?;
        let mut transaction = store.write().await?;
        let share_secret = transaction.setting("share_secret", &secrets::random(32)?).await?;
        transaction.commit().await?;
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        let places = cores.clamp(3, 5);
        Ok(Self(Arc::new(Shared {
            in_force: Mutex::new(Arc::new(config.clone())),
            config,
            catalog: catalog::Catalog::default(),
            pasts: outcomes::Pasts::default(),
            home,
            store,
            clock,
            warehouse,
            writing: tokio::sync::Mutex::default(),
            measuring: tokio::sync::Semaphore::new(places),
            turns: runs::Turns::default(),
            reading: tokio::sync::Semaphore::new(places),
            reading_turns: runs::Turns::default(),
            stopping: stopping::Stopping::default(),
            agenda: scheduler::Agenda::new(places),
            couriers: notices::Couriers::default(),
            fleet: fleet::Fleet::new()?,
            metrics: metrics::Metrics::default(),
            outlines: facts::Outlines::default(),
            map: lineage::SharedMap::default(),
            hashing: tokio::sync::Semaphore::new(cores),
            listing: listing::Listing::default(),
            sign_ins: throttle::Throttle::default(),
            rates: throttle::Rates::default(),
            watch: audit::Watch::default(),
            retentions: retention::Retentions::default(),
            share_secret,
        })))
    }

    pub async fn close(&self) {
        let _ = self.end_lease().await;
        self.store.close().await;
    }

    pub fn settings(&self) -> Arc<Config> {
        locked(&self.in_force).clone()
    }

    pub fn moment(&self) -> Moment {
        Moment { now: (self.clock)().trunc_subsecs(3), zone: self.config.time_zone }
    }

    /// A time, for people.
    pub fn spell(&self, at: DateTime<Utc>) -> String {
        at.with_timezone(&self.config.time_zone).format("%Y-%m-%d %H:%M %Z").to_string()
    }
}

impl std::ops::Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// No lock here guards anything that a panic could leave half changed.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
