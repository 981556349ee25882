//! The use cases, with their permissions. Every face of the server calls these, and adds no rule of its own.

mod accounts;
mod certificates;
mod certifications;
mod changes;
mod config;
mod contracts;
mod datasets;
mod error;
mod home;
mod input;
mod ledger;
mod page;
mod reviews;
mod runs;
mod secrets;
mod throttle;
mod upkeep;
mod warehouse;

use std::path::Path;
use std::sync::Arc;

pub use accounts::{Invitation, Joined};
pub use certifications::{CertificationView, Decision, Deprecation, NewCertification, Renewal, Revocation};
pub use changes::Change;
use chrono::{DateTime, SubsecRound, Utc};
pub use config::{Config, SourceConfig};
pub use contracts::{Acceptance, ContractView};
pub use datasets::{DatasetChange, DatasetView};
pub use error::{Error, Result};
use hallmark_governance::Moment;
use hallmark_store::Store;
pub use home::Home;
pub use page::{Page, Paging};
pub use reviews::Review;
pub use runs::RunView;
pub use warehouse::{Job, Listed, Measuring, Warehouse};

/// The only source of the time.
pub type Clock = Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>;

/// One server's state. Clones share it.
#[derive(Clone)]
pub struct App(Arc<Shared>);

pub struct Shared {
    pub config: Config,
    home: Home,
    store: Store,
    clock: Clock,
    warehouse: Arc<dyn Warehouse>,
    /// Queues this process's writers, so that only one waits on the lock file.
    writing: tokio::sync::Mutex<()>,
    measuring: tokio::sync::Semaphore,
    /// Each check of a password takes megabytes.
    hashing: tokio::sync::Semaphore,
    listing: datasets::Listing,
    sign_ins: throttle::Throttle,
    /// What each badge's share token is derived from.
    share_secret: String,
}

impl App {
    /// Opens the server's folder, making what it lacks.
    pub async fn open(folder: &Path, config: Config, warehouse: Arc<dyn Warehouse>, clock: Clock) -> Result<Self> {
        let (home, store) = Home::open(folder).await?;
        let mut transaction = store.write().await?;
        let share_secret = transaction.setting("share_secret", &secrets::random(32)?).await?;
        transaction.commit().await?;
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Ok(Self(Arc::new(Shared {
            config,
            home,
            store,
            clock,
            warehouse,
            writing: tokio::sync::Mutex::default(),
            measuring: tokio::sync::Semaphore::new(cores.clamp(2, 4)),
            hashing: tokio::sync::Semaphore::new(cores),
            listing: datasets::Listing::default(),
            sign_ins: throttle::Throttle::default(),
            share_secret,
        })))
    }

    pub async fn close(&self) {
        self.store.close().await;
    }

    pub fn moment(&self) -> Moment {
        Moment { now: (self.clock)().trunc_subsecs(3), zone: self.config.time_zone }
    }
}

impl std::ops::Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}
