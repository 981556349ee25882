//! Graceful shutdown: first stop starting runs, then abandon those in progress.

use tokio::sync::watch;

use crate::runtime::Runtime;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Stopping(watch::Sender<Step>);

#[derive(Clone, Copy, Default, PartialEq)]
enum Step {
    #[default]
    Serving,
    Draining,
    Leaving,
}

impl Runtime {
    /// From now on the server reports that it is not ready, and starts no run.
    pub fn begin_to_stop(&self) {
        self.stopping.0.send_replace(Step::Draining);
    }

    /// Abandons unfinished runs. Callers that wait for them get [`Error::Stopping`].
    pub fn abandon_runs(&self) {
        self.stopping.0.send_replace(Step::Leaving);
    }

    pub(crate) fn is_stopping(&self) -> bool {
        *self.stopping.0.borrow() != Step::Serving
    }

    /// Awaits `work` unless the server abandons its runs. `work` may be dropped at any point, so it must not write.
    pub(crate) async fn unless_abandoned<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut steps = self.stopping.0.subscribe();
        tokio::select! {
            biased;
            _ = steps.wait_for(|step| *step == Step::Leaving) => Err(Error::Stopping),
            done = work => Ok(done),
        }
    }
}
