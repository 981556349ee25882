//! How many runs one source has at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hallmark_governance::Fqn;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::config::SourceConfig;
use crate::locked;
use crate::sources::Sources;

/// By each source's name and its limit.
#[derive(Default)]
pub(crate) struct SourceLimiter(Mutex<HashMap<(String, usize), Arc<Semaphore>>>);

impl SourceLimiter {
    /// Taken before a place among all the runs, so that those which wait for a busy source keep no other's waiting.
    pub async fn take(&self, source: Option<&SourceConfig>) -> Option<OwnedSemaphorePermit> {
        let (name, most) = source.and_then(|own| Some((own.name.clone(), own.most_runs()?)))?;
        let places = locked(&self.0).entry((name, most)).or_insert_with(|| Semaphore::new(most).into()).clone();
        places.acquire_owned().await.ok()
    }
}

impl Sources {
    /// It lasts until it is dropped.
    pub(crate) async fn turn_to_measure(&self, fqn: &Fqn) -> impl Sized + use<'_> {
        (self.run_limiter.take(self.settings().source(&fqn.source)).await, self.measuring.acquire().await)
    }
}
