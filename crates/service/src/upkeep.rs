//! What a server does by itself. No badge waits for this: it only brings the log up to date.

use hallmark_governance::{Status, settle};

use crate::{App, Result};

impl App {
    /// Ends the runs that the last server on this folder left unfinished.
    pub async fn recover(&self) -> Result<()> {
        self.ledger().await?.commit().await?;
        let unfinished = self.store.read().await?.unfinished_runs().await?;
        for id in unfinished {
            let run = self.store.read().await?.run(&id).await?;
            if let Some(run) = run {
                self.finish_run(run, Err("the server stopped during the run".to_owned())).await?;
            }
        }
        self.sweep().await
    }

    /// Logs each expiry and each change of badge that the passing of time has caused.
    pub async fn sweep(&self) -> Result<()> {
        let (mut transaction, moment, mut behind) = (self.store.read().await?, self.moment(), Vec::new());
        for dataset in transaction.datasets().await? {
            if dataset.certification.as_ref().is_some_and(|own| own.status == Status::Certified) {
                let facts = self.facts(&mut transaction, dataset).await?;
                behind.extend(settle(&facts, moment).map(|_| facts.dataset.fqn));
            }
        }
        drop(transaction);
        for fqn in behind {
            let mut ledger = self.ledger().await?;
            ledger.settled(&fqn).await?;
            ledger.commit().await?;
        }
        Ok(())
    }
}
