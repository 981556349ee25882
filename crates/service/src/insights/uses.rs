//! Counts the uses of tables. A consumer's first use is stored at once, so that it gets notices. Later ones may wait
//! for the next tick, so that asking the gate needs no write.

use std::collections::{HashMap, HashSet};

use chrono::NaiveDate;
use hallmark_governance::Fqn;
use hallmark_store::{Consumer, Reads, Transaction};

use crate::insights::Insights;
use crate::{Result, locked};

/// A table's key, an account, and the name that it gave.
type Use = (String, String, String);

#[derive(Default)]
pub(crate) struct Uses {
    stored: HashSet<Use>,
    latest: HashMap<Use, (Fqn, Consumer)>,
    reads: HashMap<(Use, NaiveDate), (Fqn, Reads)>,
    /// By day, and by whether the table was certified.
    counts: HashMap<(NaiveDate, bool), u64>,
}

impl Insights {
    pub(crate) async fn note_use(
        &self,
        transaction: &mut Transaction,
        fqn: &Fqn,
        is_certified: bool,
        consumer: Consumer,
    ) -> Result<()> {
        transaction.note_consumer(fqn, &consumer).await?;
        transaction
            .add_reads(fqn, &Reads { day: self.moment().today(), first_at: consumer.last_at, times: 1, consumer })
            .await?;
        Ok(transaction.count_uses(self.moment().today(), is_certified, 1).await?)
    }

    /// Call once a use has been committed.
    pub(crate) fn know_consumer(&self, fqn: &Fqn, consumer: &Consumer) {
        let mut uses = locked(&self.uses);
        uses.latest.remove(&of(fqn, consumer));
        uses.stored.insert(of(fqn, consumer));
    }

    pub(crate) fn knows_consumer(&self, fqn: &Fqn, consumer: &Consumer) -> bool {
        locked(&self.uses).stored.contains(&of(fqn, consumer))
    }

    pub(crate) fn note_use_soon(&self, fqn: &Fqn, is_certified: bool, consumer: Consumer) {
        let mut uses = locked(&self.uses);
        *uses.counts.entry((self.moment().today(), is_certified)).or_default() += 1;
        let day = self.moment().today();
        let first = || (fqn.clone(), Reads { day, consumer: consumer.clone(), times: 0, first_at: consumer.last_at });
        let (_, reads) = uses.reads.entry((of(fqn, &consumer), day)).or_insert_with(first);
        (reads.times, reads.consumer.last_at) = (reads.times + 1, consumer.last_at);
        uses.latest.insert(of(fqn, &consumer), (fqn.clone(), consumer));
    }

    /// Stores the uses that have waited.
    pub async fn store_uses(&self) -> Result<()> {
        if locked(&self.uses).counts.is_empty() {
            return Ok(());
        }
        let mut transaction = self.store.write().await?;
        let (latest, reads, counts) = {
            let uses = &mut *locked(&self.uses);
            (std::mem::take(&mut uses.latest), std::mem::take(&mut uses.reads), std::mem::take(&mut uses.counts))
        };
        for (fqn, reads) in reads.into_values() {
            transaction.add_reads(&fqn, &reads).await?;
        }
        for (fqn, consumer) in latest.into_values() {
            transaction.note_consumer(&fqn, &consumer).await?;
        }
        for ((day, is_certified), count) in counts {
            transaction.count_uses(day, is_certified, count).await?;
        }
        Ok(transaction.commit().await?)
    }
}

fn of(fqn: &Fqn, consumer: &Consumer) -> Use {
    (fqn.key(), consumer.account.clone(), consumer.name.clone())
}
