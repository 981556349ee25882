//! Run leases. One server owns each run; on a shared store, the others take over a dead server's runs.

use hallmark_store::{Lease, Run, Transaction};
use tokio::task::JoinHandle;

use crate::Result;
use crate::runs::Runs;

/// A run that was taken over this many times may be what crashes the servers.
const MAX_TAKEOVERS: u64 = 5;

impl Runs {
    /// Whether this server still holds the run's lease.
    pub(crate) async fn holds(&self, transaction: &mut Transaction, run: &Run) -> Result<bool> {
        Ok(!self.store.is_shared() || transaction.holds(&self.cluster.id, &run.id).await?)
    }

    /// Restarts abandoned runs: those of a dead server, and those whose result this server could not store.
    pub(crate) async fn take_over_runs(&self) -> Result<Vec<JoinHandle<()>>> {
        let (mut tasks, leases) = (Vec::new(), self.store.read().await?.leases().await?);
        let is_abandoned = |lease: &Lease| self.cluster.is_abandoned(&lease.run, lease.server.as_ref());
        if leases.iter().any(is_abandoned) {
            // Refresh the list of servers first: the run's server may just be too new to be known here.
            self.renew_lease().await?;
        }
        for lease in leases.into_iter().filter(is_abandoned) {
            let mut transaction = self.store.write().await?;
            let is_taken = transaction.hand_over(&lease.run, lease.server.as_deref(), &self.cluster.id).await?;
            let Some(run) = transaction.run(&lease.run).await?.filter(|_| is_taken) else { continue };
            let (runs, guard) = (self.clone(), self.cluster.working_on(&run.id));
            transaction.commit().await?;
            tracing::info!(run = run.id, table = %run.fqn, "a run that was left unfinished is started again");
            tasks.push(tokio::spawn(async move {
                let done = match lease.takeovers < MAX_TAKEOVERS {
                    true => runs.execute(run).await,
                    false => runs.fail_run(&run, "one server after another stopped during the run").await,
                };
                drop(guard);
                done.unwrap_or_else(|error| tracing::error!("a run could not be recorded: {error}"));
            }));
        }
        Ok(tasks)
    }
}
