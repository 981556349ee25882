//! Each run is one server's to finish. Where the store is shared, those of a dead server are taken over.

use hallmark_store::{Lease, Run, Transaction};
use tokio::task::JoinHandle;

use crate::runs::Runs;
use crate::{Result, locked};

/// A run that has outlived this many servers may be what ends them.
const MOST_TAKEOVERS: u64 = 5;

/// While it lasts, this server is at work on a run.
pub(crate) struct AtWork(Runs, String);

impl Drop for AtWork {
    fn drop(&mut self) {
        locked(&self.0.cluster.running).remove(&self.1);
    }
}

impl Runs {
    pub(crate) fn at_work(&self, run: &Run) -> AtWork {
        locked(&self.cluster.running).insert(run.id.clone());
        AtWork(self.clone(), run.id.clone())
    }

    /// Whether this server may still write of a run.
    pub(crate) async fn holds(&self, transaction: &mut Transaction, run: &Run) -> Result<bool> {
        Ok(!self.store.is_shared() || transaction.holds(&self.cluster.id, &run.id).await?)
    }

    /// Starts anew the runs that nobody is at work on: a dead server's, and its own whose result it could not store.
    pub(crate) async fn take_over_runs(&self) -> Result<Vec<JoinHandle<()>>> {
        let (mut tasks, leases) = (Vec::new(), self.store.read().await?.leases().await?);
        let is_abandoned = |own: &Lease| self.cluster.is_abandoned(&own.run, own.server.as_ref());
        if leases.iter().any(is_abandoned) {
            // Its server may only be too new to be known here.
            self.renew_lease().await?;
        }
        for lease in leases.into_iter().filter(is_abandoned) {
            let mut transaction = self.store.write().await?;
            let is_taken = transaction.hand_over(&lease.run, lease.server.as_deref(), &self.cluster.id).await?;
            let Some(run) = transaction.run(&lease.run).await?.filter(|_| is_taken) else { continue };
            let (this, at_work) = (self.clone(), self.at_work(&run));
            transaction.commit().await?;
            tracing::info!(run = run.id, table = %run.fqn, "a run that was left unfinished is started again");
            tasks.push(tokio::spawn(async move {
                let done = match lease.takeovers < MOST_TAKEOVERS {
                    true => this.carry_out(run).await,
                    false => {
                        this.finish_run(&run, Err("one server after another stopped during the run".to_owned())).await
                    }
                };
                drop(at_work);
                done.unwrap_or_else(|error| tracing::error!("a run could not be recorded: {error}"));
            }));
        }
        Ok(tasks)
    }
}
