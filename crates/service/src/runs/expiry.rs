//! Deletes runs, reads and notices once they are older than `history_days`. The log, and what it cites, is never deleted.

use chrono::{DateTime, TimeDelta, Utc};

use crate::Result;
use crate::runs::Runs;

const PROGRESS: &str = "runs deleted until";
/// The setting that has the time from which every past badge can still be computed, once a run has been deleted.
pub(crate) const HISTORY_START: &str = "history starts";
/// The tables whose runs one write deletes.
const AT_ONCE: usize = 20;

impl Runs {
    /// Returns how many runs were deleted.
    pub async fn delete_old_history(&self) -> Result<u64> {
        self.log.must_be_audited().await?;
        // A badge at the start of the history rests on the runs before it.
        let (start, lookback) = (self.moment().now - self.config.history, self.lookback());
        let done = self.store.read().await?.find_setting(PROGRESS).await?.and_then(|time| time.parse().ok());
        let (period, mut count) = (done.unwrap_or(DateTime::<Utc>::UNIX_EPOCH)..start - lookback, 0);
        let tables = self.store.read().await?.datasets_run_in(&period).await?;
        for keys in tables.chunks(AT_ONCE) {
            let (mut transaction, before) = (self.store.write().await?, count);
            for key in keys {
                let cited = self.cited(&mut transaction, key).await?;
                let is_before_report = |at| {
                    cited.reports.iter().any(|report| (*report - lookback..*report + TimeDelta::days(1)).contains(&at))
                };
                count += transaction.delete_runs(key, &period, &cited.runs, is_before_report).await?;
            }
            if count > before {
                transaction.change_setting(HISTORY_START, &start.to_rfc3339()).await?;
            }
            transaction.commit().await?;
        }
        let mut transaction = self.store.write().await?;
        transaction.delete_messages(start).await?;
        transaction.delete_reads(start).await?;
        transaction.change_setting(PROGRESS, &period.end.max(period.start).to_rfc3339()).await?;
        transaction.commit().await?;
        Ok(count)
    }
}
