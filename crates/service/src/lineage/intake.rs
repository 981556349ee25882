//! Ingests OpenLineage events and dbt artifacts as claims: statements about the lineage graph.

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::ColumnReport;
use hallmark_governance::{Actor, Fqn, Right, authorize};
use hallmark_lineage::dbt::Artifacts;
use hallmark_lineage::{Claim, Name, Run};

use hallmark_warehouse::Job;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::lineage::LineageService;
use crate::writes::transaction::WriteTransaction;
use crate::{Error, Result};

/// A time with no zone may be almost a day ahead. An event dated later still would hide its job's next runs.
const MAX_AHEAD: TimeDelta = TimeDelta::days(1);
/// A job may name at most `lineage_links` divided by this many datasets.
const LINKS_FOR_A_DATASET: u64 = 20;
/// How long a run's events are stored, so that later events can be merged in.
const RUNS_KEPT_FOR: TimeDelta = TimeDelta::days(30);

/// The response to a batch of events, in OpenLineage's format.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct BatchView {
    /// `success` or `partial_success`.
    pub status: &'static str,
    pub summary: BatchSummary,
    pub failed_events: Vec<FailedEvent>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct BatchSummary {
    pub received: usize,
    pub successful: usize,
    pub failed: usize,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct FailedEvent {
    pub index: usize,
    pub reason: String,
    pub retriable: bool,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DbtView {
    /// The FQNs of the tables that the project's relations match.
    pub tables: Vec<String>,
    /// The project's relations that match no table in any source.
    pub unmatched: Vec<String>,
    /// The dbt sources and seeds that are not marked as origins yet.
    pub offered: Vec<String>,
    pub warnings: Vec<String>,
}

impl LineageService {
    /// Ingests a batch of events. An invalid event does not affect the others.
    pub async fn take_events(&self, actor: &Actor, events: Vec<Box<RawValue>>) -> Result<BatchView> {
        authorize(actor, Right::BuildAny, "send lineage")?;
        let (received, now) = (events.len(), self.moment().now);
        let read = move |event: &RawValue| {
            let run = Run::of_event(&serde_json::from_str(event.get()).map_err(|error| error.to_string())?)?;
            not_ahead("`eventTime`", run.at, now).map(|()| run)
        };
        let runs =
            tokio::task::spawn_blocking(move || events.iter().map(|event| read(event)).collect::<Vec<_>>()).await?;
        let (mut write, mut failed_events, mut written) = (self.writes.begin().await?, Vec::new(), Vec::new());
        let mut links_left = self.config.limits.lineage_links;
        for (index, run) in runs.into_iter().enumerate() {
            let taken = match run {
                Ok(run) => take(&mut write, run, &actor.email, &mut links_left).await?,
                Err(reason) => Err(reason),
            };
            match taken {
                Ok(outputs) => written.extend(outputs),
                Err(reason) => failed_events.push(FailedEvent { index, reason, retriable: false }),
            }
        }
        write.update_graph().await?;
        let graph = write.map.graph.clone();
        let tables = written.iter().filter_map(|(name, is_new)| Some((graph.table(name)?, is_new)));
        let (tables, are_new): (Vec<_>, Vec<bool>) = tables.unzip();
        // Done under the lock, so that no other write postpones these tables to their next deadline.
        tables.iter().zip(are_new).filter(|(_, is_new)| *is_new).for_each(|(fqn, _)| write.note_write(fqn));
        write.commit().await?;
        self.read_columns(tables.iter().flat_map(|fqn| graph.schemas_wanted_for(&fqn.key()))).await?;
        let (failed, status) =
            (failed_events.len(), if failed_events.is_empty() { "success" } else { "partial_success" });
        Ok(BatchView {
            status,
            summary: BatchSummary { received, successful: received - failed, failed },
            failed_events,
        })
    }

    pub async fn take_dbt(&self, actor: &Actor, artifacts: Artifacts) -> Result<DbtView> {
        authorize(actor, Right::BuildAny, "send lineage")?;
        artifacts.source.iter().try_for_each(|name| self.sources.named(name).map(drop))?;
        let mut write = self.writes.begin().await?;
        let claims =
            artifacts.claims(&write.map.graph, &actor.email).map_err(|cause| Error::invalid("manifest", cause))?;
        let relations = claims.iter().flat_map(|(_, claim)| &claim.datasets).filter(|dataset| dataset.kind.is_none());
        let relations: Vec<_> = relations.map(|dataset| dataset.name.clone()).collect();
        let is_uncompiled =
            |claim: &&Claim| claim.job.as_ref().is_some_and(|job| job.sql.is_none() && !job.is_declared);
        let uncompiled = claims.iter().map(|(_, claim)| claim).filter(is_uncompiled).count() as u64;
        for (subject, claim) in claims {
            not_ahead("`generated_at`", claim.at, write.moment.now)
                .map_err(|cause| Error::invalid("manifest", cause))?;
            write.save_claim(&subject, &claim.at.to_rfc3339(), Some(claim), None, false).await?;
        }
        write.update_graph().await?;
        let (graph, built) =
            (write.map.graph.clone(), artifacts.built().map_err(|cause| Error::invalid("manifest", cause))?);
        built.iter().filter_map(|name| graph.table(name)).for_each(|fqn| write.note_write(&fqn));
        write.commit().await?;

        let graph = self.tables.map.get().graph;
        let (tables, unmatched): (Vec<_>, Vec<_>) = relations.iter().partition(|name| graph.table(name).is_some());
        let [tables, unmatched] = [tables, unmatched]
            .map(|all| all.into_iter().map(|name| graph.label(name)).collect::<std::collections::BTreeSet<_>>());
        self.read_columns(tables.iter().flat_map(|label| graph.schemas_wanted_for(label)).collect::<Vec<Fqn>>())
            .await?;
        let warnings = [
            (uncompiled > 0).then(|| {
                format!(
                    "the manifest has no compiled SQL for {}, whose columns are gaps; `dbt compile` adds it",
                    hallmark_text::words::counted(uncompiled, "model")
                )
            }),
            (tables.is_empty() && !unmatched.is_empty()).then(|| {
                "no relation is a table of a source; name the source, or give it an alias such as `dbt://DATABASE`"
                    .to_owned()
            }),
        ];
        Ok(DbtView {
            tables: tables.into_iter().collect(),
            unmatched: unmatched.into_iter().collect(),
            offered: graph.offered(),
            warnings: warnings.into_iter().flatten().collect(),
        })
    }

    pub(crate) async fn prune_lineage(&self) -> Result<()> {
        let mut transaction = self.store.write().await?;
        transaction.prune_lineage(self.moment().now - RUNS_KEPT_FOR).await?;
        Ok(transaction.commit().await?)
    }

    /// Reads the columns of each given table that is in a source and that no run has read yet.
    pub(crate) async fn read_columns(&self, tables: impl IntoIterator<Item = Fqn>) -> Result<()> {
        let (mut seen, mut found) = (std::collections::HashSet::new(), Vec::new());
        let tables =
            tables.into_iter().filter(|fqn| self.settings().source(&fqn.source).is_some() && seen.insert(fqn.key()));
        for fqn in tables.take(MAX_COLUMN_READS).collect::<Vec<_>>() {
            let Ok(fqn) = self.sources.look_up(&fqn).await else { continue };
            if self.tables.current_facts(&fqn).await?.0.evidence.conclusive.is_none() {
                let columns = self
                    .sources
                    .read_job::<Vec<ColumnReport>>(Job::Columns { target: self.sources.target(&fqn)? })
                    .await;
                found.extend(columns.ok().map(|columns| (fqn, columns)));
            }
        }
        if found.is_empty() {
            return Ok(());
        }
        let mut write = self.writes.begin().await?;
        for (fqn, columns) in found {
            write.note_columns(&fqn, &columns).await?;
        }
        write.commit().await
    }
}

fn not_ahead(field: &str, at: DateTime<Utc>, now: DateTime<Utc>) -> Result<(), String> {
    if at - now > MAX_AHEAD { Err(format!("{field} is over a day ahead of the server's clock")) } else { Ok(()) }
}

/// The most tables whose columns one request reads.
pub(crate) const MAX_COLUMN_READS: usize = 20;

/// Merges an event into its run. If that is the job's current run, returns its outputs, each with whether this event is
/// the first to report it written. The inner error says that the run is too large.
async fn take(
    write: &mut WriteTransaction<'_>,
    mut run: Run,
    by: &str,
    links_left: &mut u64,
) -> Result<Result<Vec<(Name, bool)>, String>> {
    let known: Option<Run> = match write.transaction.lineage_events(&run.subject, &run.id).await? {
        Some(None) => return Ok(Ok(Vec::new())),
        found => found.flatten().map(|events| serde_json::from_str(&events)).transpose()?,
    };
    known.iter().for_each(|known| run.merge(known.clone()));
    if known.as_ref() == Some(&run) {
        return Ok(Ok(Vec::new()));
    }
    let most = write.writes.config.limits.lineage_links;
    if run.fan_out() > *links_left || run.named_datasets() > most / LINKS_FOR_A_DATASET {
        return Ok(Err(format!(
            "the run has too many inputs and outputs: a request may bring {} links (the limit `lineage_links`)",
            hallmark_text::words::grouped(most)
        )));
    }
    *links_left -= run.fan_out();
    let outputs = |claim: &Option<Claim>| {
        claim
            .iter()
            .flat_map(|claim| &claim.job)
            .flat_map(|job| &job.outputs)
            .filter(|output| !output.is_structural)
            .map(|output| output.name.clone())
            .collect::<Vec<_>>()
    };
    let (claim, reported) = (run.claim(by), outputs(&known.filter(Run::has_written).and_then(|known| known.claim(by))));
    let written = outputs(&claim)
        .into_iter()
        .map(|name| (run.has_written() && !reported.contains(&name), name))
        .map(|(is_new, name)| (name, is_new));
    let written = written.collect();
    let is_partial = awaits_start(write, &run, claim.as_ref()).await?;
    let is_in_force =
        write.save_claim(&run.subject, &run.id, claim, Some(&serde_json::to_string(&run)?), is_partial).await?;
    Ok(Ok(if is_in_force || is_partial { written } else { Vec::new() }))
}

/// Whether a run's end event came before its `START`: it has less lineage than the job's current run, which had one.
async fn awaits_start(write: &mut WriteTransaction<'_>, run: &Run, claim: Option<&Claim>) -> Result<bool> {
    let Some(job) = claim.and_then(|claim| claim.job.as_ref()).filter(|_| !run.has_started()) else {
        return Ok(false);
    };
    let Some((id, in_force)) = write.transaction.newest_claim::<Claim>(&run.subject).await? else {
        return Ok(false);
    };
    let events = write.transaction.lineage_events(&run.subject, &id).await?.flatten();
    let had_start = events
        .map(|events| serde_json::from_str::<Run>(&events))
        .transpose()?
        .is_some_and(|earlier| earlier.has_started());
    Ok(had_start && in_force.job.is_some_and(|known| job.says_less_than(&known)))
}
