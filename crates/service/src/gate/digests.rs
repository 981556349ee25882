//! Remembers the digests of what a table's rules read, while markers show that nothing has been written.

use hallmark_contract::Snapshots;
use hallmark_governance::{Facts, Fqn};

use crate::gate::Gate;
use crate::{Result, locked};

#[derive(Clone)]
pub(crate) struct Remembered {
    /// The table, and those that its rules read.
    tables: Vec<Fqn>,
    marker: String,
    snapshots: Snapshots,
}

impl Gate {
    pub(super) async fn remembered(&self, facts: &Facts) -> Option<Snapshots> {
        let known = locked(&self.digests).get(&facts.dataset.fqn.key()).cloned()?;
        (self.marker(facts, &known.tables).await? == known.marker).then_some(known.snapshots)
    }

    /// Like [`Self::snapshot`], and remembers the digests if the markers were the same before and after.
    pub(super) async fn snapshot_to_remember(&self, facts: &Facts) -> Result<Result<Snapshots, String>> {
        let (fqn, mut before) = (&facts.dataset.fqn, None);
        if let Some((run, contract)) = facts.evidence.conclusive.as_ref().zip(facts.dataset.contract.as_ref())
            && let Ok(mut tables) = self.runs.referenced(fqn, &contract.digest, &run.referenced).await
        {
            tables.push(fqn.clone());
            before = self.marker(facts, &tables).await.map(|marker| (tables, marker, &run.referenced));
        }
        let present = self.snapshot(facts).await?;
        if let (Some((tables, marker, read)), Ok(snapshots)) = (before, &present)
            && snapshots.referenced.keys().eq(read.keys())
            && tables.len() > read.len()
            && self.marker(facts, &tables).await.as_ref() == Some(&marker)
        {
            locked(&self.digests).insert(fqn.key(), Remembered { tables, marker, snapshots: snapshots.clone() });
        }
        Ok(present)
    }

    /// `None` unless each table has an exact marker.
    async fn marker(&self, facts: &Facts, tables: &[Fqn]) -> Option<String> {
        Some(self.sources.exact_marker(tables).await? + &facts.dataset.contract.as_ref()?.digest)
    }
}
