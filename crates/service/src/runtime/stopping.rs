//! The steps by which a server stops.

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
    /// From now on it is not ready, and starts no run.
    pub fn begin_to_stop(&self) {
        self.stopping.0.send_replace(Step::Draining);
    }

    /// Leaves the runs that have no result yet, and tells those who wait for them.
    pub fn leave_runs(&self) {
        self.stopping.0.send_replace(Step::Leaving);
    }

    pub(crate) fn is_stopping(&self) -> bool {
        *self.stopping.0.borrow() != Step::Serving
    }

    /// `work` may be dropped at any point, so it must not write.
    pub(crate) async fn unless_left<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut steps = self.stopping.0.subscribe();
        tokio::select! {
            biased;
            _ = steps.wait_for(|step| *step == Step::Leaving) => Err(Error::Stopping),
            done = work => Ok(done),
        }
    }
}
