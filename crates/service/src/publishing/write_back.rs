//! Writes badges to the catalogs of the sources that opt in.
//!
//! A delivery holds only table names. When it runs, it compares the catalog with the tables' current badges. So a
//! late, repeated or reordered delivery writes nothing stale, and the same code repairs drift.

use hallmark_governance::ErrorCode;
use std::collections::BTreeMap;

use hallmark_catalogs::{Listing, Plan, Retagged, SqlCatalog, TagSet, Tagged, Tags};
use hallmark_governance::{Actor, Fqn, Right, authorize};
use hallmark_measure::Limits;
use hallmark_text::words;
use hallmark_warehouse::Job;
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use crate::config::SourceConfig;
use crate::publishing::Publishing;
use crate::writes::delivery::{Channel, Delivery};
use crate::{Error, Result};

/// The maximum number of tables that one job reads by name, or writes.
const AT_ONCE: usize = 50;
/// Long enough for a warehouse to start.
const JOB_SECONDS: u64 = 600;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct WriteBackView {
    /// Whether the write-back was queued in the outbox; false after a dry run.
    pub queued: bool,
    /// The tables whose tags in the catalog are out of date.
    pub tables: Vec<Drift>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Drift {
    pub table_fqn: String,
    pub statements: Vec<String>,
    pub error: Option<String>,
}

impl Publishing {
    /// Reports the drift in a source's catalog and, unless this is a dry run, queues a delivery that fixes it.
    pub async fn write_back(&self, admin: &Actor, name: &str, is_dry_run: bool) -> Result<WriteBackView> {
        authorize(admin, Right::Administer, "write badges to a catalog")?;
        let (source, _) = self.with_catalog(name)?;
        if source.writer.is_none() && !is_dry_run {
            let message =
                format!("`{}` has not opted in; set `write_back = true` for it in hallmark.toml", source.name);
            return Err(Error::conflict(ErrorCode::WriteBackOff, message));
        }
        let (mut plans, warnings) = self.plans(&source, &[]).await?;
        plans.retain(Plan::has_changes);
        let outcomes = self.retag(&source, &plans, true).await?;
        let drift = |(plan, outcome): (&Plan, Retagged)| Drift {
            table_fqn: plan.fqn.to_string(),
            statements: outcome.statements,
            error: outcome.error,
        };
        if !is_dry_run {
            self.queue_sweep(&source).await?;
        }
        Ok(WriteBackView { queued: !is_dry_run, tables: plans.iter().zip(outcomes).map(drift).collect(), warnings })
    }

    /// Queues a comparison of every catalog with its tables' current badges.
    pub(crate) async fn sweep_catalogs(&self) -> Result<()> {
        let settings = self.settings();
        for source in settings.sources.iter().filter(|s| s.writer.is_some() && self.cluster.is_mine(&s.name)) {
            self.queue_sweep(source).await?;
        }
        Ok(())
    }

    /// Writes these tables' badges to the catalog. An empty list means all of the source's tables.
    pub(crate) async fn write_badges(&self, source: &SourceConfig, tables: &[Fqn]) -> Result<()> {
        let ((plans, _), mut failures) = (self.plans(source, tables).await?, Vec::new());
        let (changing, settled): (Vec<_>, Vec<_>) = plans.into_iter().partition(Plan::has_changes);
        self.remember(settled.iter().map(|plan| (plan, plan.written_after())).collect()).await?;
        for some in changing.chunks(AT_ONCE) {
            // Record the tags before writing them, so that a crash cannot leave a tag that is never removed.
            self.remember(some.iter().map(|plan| (plan, plan.written_during())).collect()).await?;
            let outcomes = self.retag(source, some, false).await?;
            let done = some.iter().zip(&outcomes).filter(|(_, outcome)| outcome.error.is_none());
            self.remember(done.map(|(plan, _)| (plan, plan.written_after())).collect()).await?;
            let results = some.iter().zip(outcomes);
            failures.extend(results.filter_map(|(plan, outcome)| Some(format!("{}: {}", plan.fqn, outcome.error?))));
        }
        match failures.first() {
            Some(first) => Err(Error::SourceUnavailable(format!(
                "{} failed; {first}",
                words::counted(failures.len() as u64, "table")
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn with_catalog(&self, name: &str) -> Result<(SourceConfig, &'static dyn SqlCatalog)> {
        let source =
            self.settings().source(name).cloned().ok_or_else(|| Error::not_found("there is no such source"))?;
        let missing = || {
            Error::conflict(
                ErrorCode::NoCatalog,
                format!("`{}` has no catalog that badges can be written to", source.name),
            )
        };
        let catalog = source.catalog().ok_or_else(missing)?;
        Ok((source, catalog))
    }

    async fn queue_sweep(&self, source: &SourceConfig) -> Result<()> {
        let mut transaction = self.store.write().await?;
        Delivery::to_catalog(Channel::Catalog(source.name.clone()), Vec::new(), self.moment().now)?
            .save(&mut transaction, None)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// A plan for each of these tables that has tags to write or remove, and any warnings.
    async fn plans(&self, source: &SourceConfig, tables: &[Fqn]) -> Result<(Vec<Plan>, Vec<String>)> {
        let all = || self.tables.map.get().in_source(&source.name).map(|known| Fqn::clone(&known.fqn)).collect();
        let (catalog, mut concerned) = (self.with_catalog(&source.name)?.1, Vec::new());
        for fqn in if tables.is_empty() { all() } else { tables.to_vec() } {
            let written = self.store.read().await?.written_tags(&fqn).await?;
            if !written.is_empty() || !self.wanted(catalog, &fqn).await?.is_empty() {
                concerned.push((fqn, written));
            }
        }
        let (mut plans, mut warnings, mut found) = (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        if concerned.is_empty() && !tables.is_empty() {
            return Ok((plans, warnings));
        }
        let asked_for = concerned
            .iter()
            .filter(|_| (1..=AT_ONCE).contains(&tables.len()))
            .map(|(fqn, _)| fqn.table.clone())
            .collect();
        let job = Job::Tags { source: source.writer.clone().unwrap_or(source.spec.clone()), names: asked_for };
        for table in self.ask_catalog::<Vec<Tagged>>(job).await? {
            found.entry(Fqn::new(&source.name, &table.schema, &table.table).key()).or_default().push(table);
        }
        for (fqn, written) in concerned {
            let Some(Ok([table])) = found.remove(&fqn.key()).map(<[_; 1]>::try_from) else {
                // The table may have been renamed along with its tags, so sweep the whole source.
                if !tables.is_empty() {
                    return Box::pin(self.plans(source, &[])).await;
                }
                warnings.push(format!("{fqn} is left out: the catalog has no table of that name, or more than one"));
                continue;
            };
            // Compute the wanted tags again, since a warehouse may have taken minutes to answer.
            let plan = Plan::new(catalog, fqn.clone(), table, self.wanted(catalog, &fqn).await?, written);
            if plan.leaves_foreign_mark() {
                warnings.push(format!(
                    "{} is not certified here, and keeps an endorsement that Hallmark did not write",
                    plan.fqn
                ));
            }
            plans.push(plan);
        }
        // A renamed table keeps its comment and tags, but its badge stays with the old name.
        for table in found.into_values().flatten().filter(|_| tables.is_empty()) {
            let fqn = Fqn::new(&source.name, &table.schema, &table.table);
            if !catalog.claimed(&fqn, &table.tags, &Tags::new()).is_empty() {
                plans.push(Plan::new(catalog, fqn.clone(), table, self.wanted(catalog, &fqn).await?, TagSet::new()));
            } else if Plan::new(catalog, fqn.clone(), table, Tags::new(), TagSet::new()).leaves_foreign_mark() {
                warnings.push(format!("{fqn} is not certified here, but its tags say so; import them, or remove them"));
            }
        }
        Ok((plans, warnings))
    }

    async fn wanted(&self, catalog: &dyn SqlCatalog, fqn: &Fqn) -> Result<Tags> {
        let (facts, moment) = self.tables.current_facts(fqn).await?;
        let link = self.config.page(&format!("/datasets/{}", crate::datasets::views::segment(fqn)));
        Ok(Listing::of(&facts, moment, link).map(|listing| catalog.tags(&listing)).unwrap_or_default())
    }

    async fn retag(&self, source: &SourceConfig, plans: &[Plan], is_dry_run: bool) -> Result<Vec<Retagged>> {
        if plans.is_empty() {
            return Ok(Vec::new());
        }
        let (source, changes) = (
            source.writer.clone().unwrap_or(source.spec.clone()),
            plans.iter().map(|plan| plan.change.clone()).collect(),
        );
        self.ask_catalog(Job::Retag { source, changes, is_dry_run }).await
    }

    async fn remember(&self, all: Vec<(&Plan, TagSet)>) -> Result<()> {
        for some in all.chunks(AT_ONCE) {
            let mut transaction = self.store.write().await?;
            for (plan, pairs) in some.iter().filter(|(plan, pairs)| plan.has_changes() || plan.written != *pairs) {
                transaction.set_written_tags(&plan.fqn, pairs).await?;
            }
            transaction.commit().await?;
        }
        Ok(())
    }

    pub(crate) async fn ask_catalog<T: DeserializeOwned>(&self, job: Job) -> Result<T> {
        self.sources
            .run_job_within(job, Limits { run_seconds: JOB_SECONDS, ..self.config.limits })
            .await
            .map_err(Error::SourceUnavailable)
    }
}
