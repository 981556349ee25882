//! Limits the concurrent jobs on each source.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hallmark_governance::Fqn;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::SourceConfig;
use crate::locked;
use crate::sources::Sources;

/// One semaphore per source name and limit.
#[derive(Default)]
pub(crate) struct SourceLimiter(Mutex<HashMap<(String, usize), Arc<Semaphore>>>);

impl SourceLimiter {
    /// Take this before the server-wide permit, so that jobs waiting for a busy source do not block other sources.
    pub async fn take(&self, source: Option<&SourceConfig>) -> Option<OwnedSemaphorePermit> {
        let (name, most) = source.and_then(|source| Some((source.name.clone(), source.most_runs()?)))?;
        let permits = locked(&self.0).entry((name, most)).or_insert_with(|| Semaphore::new(most).into()).clone();
        permits.acquire_owned().await.ok()
    }
}

impl Sources {
    /// Waits for the source's permit and the server-wide permit for a run. Dropping the result releases both.
    pub(crate) async fn run_permits(&self, fqn: &Fqn) -> impl Sized + use<'_> {
        (self.run_limiter.take(self.settings().source(&fqn.source)).await, self.measuring.acquire().await)
    }
}
