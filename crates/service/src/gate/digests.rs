//! Remembers the digests of a table's files while their markers show that nothing has been written.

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
            && self.settings().source(&fqn.source).is_some_and(|source| source.spec.database().is_none())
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
        let ((seen, _), settings) = (self.sources.look(tables.to_vec()).await, self.settings());
        let part = |fqn: &Fqn| {
            let marker = seen.get(&fqn.key())?.as_ref().filter(|marker| marker.is_exact)?;
            Some(format!("{} {}\n", settings.source(&fqn.source)?.url, marker.text))
        };
        Some(tables.iter().map(part).collect::<Option<String>>()? + &facts.dataset.contract.as_ref()?.digest)
    }
}
