//! Renames or moves a table with its record, and finds the table that a vanished one may have become.

use std::collections::BTreeSet;

use hallmark_contract::ColumnReport;
use hallmark_governance::{Actor, Dataset, Facts, Fqn, Origin, rename};
use hallmark_lineage::Claim;
use hallmark_store::{Run, Transaction};
use hallmark_text::names;
use hallmark_warehouse::Job;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::datasets::Datasets;
use crate::lineage::LineageService;
use crate::runs::Runs;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::writes::Writes;
use crate::writes::certificate::next_ids;
use crate::{DatasetView, Error, Result, TableList, input, secrets};

/// The most tables whose columns are read in one search for a twin.
const MAX_READ: usize = 20;

feature! {
    pub struct Renames uses (tables: Tables, sources: Sources, writes: Writes, datasets: Datasets, lineage: LineageService, runs: Runs) {}
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rename {
    /// The new FQN. The table must be there already.
    pub to: String,
    pub reason: Option<String>,
}

impl Renames {
    /// Returns the table under its new name, after a run.
    pub async fn rename(&self, actor: &Actor, name: &str, body: Rename) -> Result<DatasetView> {
        let (from, reason) = (self.sources.resolve("fqn", name).await?, input::text("reason", body.reason.as_deref())?);
        let to = self
            .sources
            .resolve_or_external("to", &body.to)
            .await
            .map_err(|error| Error::invalid("to", error.to_string()))?;
        let is_twin = self.is_twin(&from, &to).await?;

        let mut write = self.writes.begin().await?;
        let (mut old, mut new) = (write.settled(&from).await?, write.settled(&to).await?);
        let ids = next_ids(&mut write.transaction, write.moment).await?;
        let [ended, begun] = rename([&old, &new], is_twin, reason, ids, actor, write.moment)?;
        let (earlier, is_origin) = (old.clone(), write.map.graph.marked_origins().contains(&from.key()));
        for event in ended {
            write.record(&mut old, &actor.email, event).await?;
        }
        for event in begun {
            write.record(&mut new, &actor.email, event).await?;
        }
        if is_origin {
            write
                .assert(
                    &format!("origin {}", to.key()),
                    &actor.email,
                    Claim { origin: Some(to.key()), ..Claim::default() },
                )
                .await?;
        }
        copy_history(&mut write.transaction, &earlier, &to).await?;
        write.settled(&from).await?;
        let new = write.settled(&to).await?;
        write.commit().await?;

        if new.is_in_source && new.dataset.contract.is_some() {
            self.runs.spawn_run(&new, &actor.email).await?.1.await??;
        }
        let mut view = self.datasets.dataset(&to.to_string()).await?;
        let edit =
            |other| format!("the contract of {other} refers to {from}, and cannot be measured until it is edited");
        view.warnings.extend(self.referring_to(&from).await?.into_iter().map(edit));
        Ok(view)
    }

    /// The tables whose rules read this one, when they were last measured.
    async fn referring_to(&self, fqn: &Fqn) -> Result<Vec<Fqn>> {
        let (mut transaction, now, mut found) = (self.store.read().await?, self.moment().now, Vec::new());
        for dataset in transaction.datasets().await?.into_iter().filter(Dataset::is_checked) {
            if let Some((run, contract)) = transaction.evidence(&dataset, now).await?.conclusive.zip(dataset.contract)
                && let Ok(read) = self.runs.referenced(&dataset.fqn, &contract.digest, &run.referenced).await
                && read.iter().any(|other| other.key() == fqn.key())
            {
                found.push(dataset.fqn);
            }
        }
        Ok(found)
    }

    /// The tables that have the columns of one that is gone, and no record of their own.
    pub async fn twins(&self, name: &str) -> Result<TableList> {
        let fqn = self.sources.resolve("fqn", name).await?;
        let (facts, _) = self.tables.current_facts(&fqn).await?;
        let is_unread = facts.evidence.latest.as_ref().is_some_and(|run| run.rows.is_none() && !run.origin.unreachable);
        if !is_unread
            || facts.dataset.renamed_to.is_some()
            || !matches!(self.sources.look_up(&fqn).await, Err(Error::NotFound { .. }))
        {
            return Ok(TableList { tables: Vec::new() });
        }
        let (mut others, map) = (self.sources.listed().await?, self.tables.map.get());
        others.retain(|other| map.table(&other.key()).is_none_or(|known| !known.is_watched));
        others.sort_by_cached_key(|other| {
            (strsim::levenshtein(&names::fold(&other.table), &names::fold(&fqn.table)), other.schema != fqn.schema)
        });
        let unread = others.iter().take(MAX_READ).filter(|other| map.graph.columns(&other.key()).is_empty());
        self.lineage.read_columns(unread.cloned().collect::<Vec<_>>()).await?;
        let graph = self.tables.map.get().graph;
        let wanted = folded(graph.columns(&fqn.key()));
        others.retain(|other| !wanted.is_empty() && folded(graph.columns(&other.key())) == wanted);
        Ok(TableList { tables: others.iter().take(MAX_READ).map(Fqn::to_string).collect() })
    }

    /// Of two tables outside the sources, the server shows no rows and knows no better.
    async fn is_twin(&self, from: &Fqn, to: &Fqn) -> Result<bool> {
        let Ok(target) = self.sources.target(to) else { return Ok(self.sources.target(from).is_err()) };
        let columns = self
            .sources
            .read_job::<Vec<ColumnReport>>(Job::Columns { target })
            .await
            .map_err(|cause| Error::invalid("to", cause))?;
        self.lineage.read_columns([from.clone()]).await?;
        Ok(folded(columns.into_iter().map(|column| column.name))
            == folded(self.tables.map.get().graph.columns(&from.key())))
    }
}

/// The recent runs become replays of the new name, so that they count towards its streak but never make it green.
async fn copy_history(transaction: &mut Transaction, old: &Facts, to: &Fqn) -> Result<()> {
    let from = &old.dataset.fqn;
    let counts = |mark: &&hallmark_governance::RunPoint| mark.rows.is_some() && !old.dataset.is_dismissed(&mark.id);
    for mark in old.evidence.marks.iter().rev().filter(counts) {
        let Some(run) = transaction.run(&mark.id).await? else { continue };
        let Some((report, at)) = run.report.clone().zip(run.finished_at) else { continue };
        let copy = Run {
            id: format!("run_{}", secrets::random(8)?),
            fqn: to.clone(),
            origin: Origin { replayed: true, ..run.origin.clone() },
            ..run
        };
        transaction.begin_run(&copy).await?;
        transaction.finish_run(&copy, &report, at).await?;
    }
    for consumer in transaction.consumers(from).await? {
        transaction.note_consumer(to, &consumer).await?;
    }
    Ok(transaction.copy_observations(from, to).await?)
}

fn folded(columns: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    columns.into_iter().map(|name| names::fold(&name)).collect()
}
