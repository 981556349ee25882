//! Showing badges in the catalogs of the sources that opt in.
//!
//! A delivery names tables and carries no values: it compares what the catalog has with how they stand when it is made.
//! So one that is late, repeated or out of order writes nothing stale, and repairing drift is the same work.

mod importing;
mod shown;

use std::collections::{BTreeMap, BTreeSet};

use hallmark_governance::{Actor, Dataset, Fqn};
use hallmark_measure::tags::{COMMENT, ENDORSEMENT, Retagged, Retagging, Tagged, Tags};
use hallmark_measure::{Limits, names, words};
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use self::shown::STATUS;
use crate::config::Showcase;
use crate::ledger::Ledger;
use crate::notices::Delivery;
use crate::{App, Error, Job, Result, SourceConfig, people};

/// The tables that one job reads by name, or writes.
const AT_ONCE: usize = 50;
/// Long enough for a warehouse to start.
const JOB_SECONDS: u64 = 600;

/// Tags, each with its value.
type Pairs = BTreeSet<(String, String)>;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct WriteBackView {
    /// Whether the outbox now has it; false after a dry run.
    pub queued: bool,
    /// The tables whose catalog entries differ from their standing.
    pub tables: Vec<Drift>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Drift {
    pub table_fqn: String,
    pub statements: Vec<String>,
    pub error: Option<String>,
}

struct Plan {
    fqn: Fqn,
    wanted: Tags,
    written: Pairs,
    change: Retagging,
}

impl App {
    /// Says what differs in a source's catalog and, unless it is a dry run, has the outbox put that right.
    pub async fn write_back(&self, admin: &Actor, name: &str, is_dry_run: bool) -> Result<WriteBackView> {
        people::must_administer(admin, "write badges to a catalog")?;
        let source = self.showing_source(name)?;
        if source.writer.is_none() && !is_dry_run {
            let message =
                format!("`{}` has not opted in; set `write_back = true` for it in hallmark.toml", source.name);
            return Err(Error::conflict("write_back_off", message));
        }
        let (mut plans, warnings) = self.plans(&source, &[]).await?;
        plans.retain(Plan::changes);
        let outcomes = self.retag(&source, &plans, true).await?;
        let drift = |(plan, own): (&Plan, Retagged)| Drift {
            table_fqn: plan.fqn.to_string(),
            statements: own.statements,
            error: own.error,
        };
        if !is_dry_run {
            self.queue_sweep(&source).await?;
        }
        Ok(WriteBackView { queued: !is_dry_run, tables: plans.iter().zip(outcomes).map(drift).collect(), warnings })
    }

    /// Has every catalog compared with its tables' standing.
    pub(crate) async fn sweep_catalogs(&self) -> Result<()> {
        for source in self.settings().sources.iter().filter(|own| own.writer.is_some() && self.fleet.is_mine(&own.name))
        {
            self.queue_sweep(source).await?;
        }
        Ok(())
    }

    /// Makes a delivery. With no tables, it is for all of the source's.
    pub(crate) async fn show_badges(&self, source: &SourceConfig, tables: &[Fqn]) -> Result<()> {
        let ((plans, _), mut failures) = (self.plans(source, tables).await?, Vec::new());
        let (changing, settled): (Vec<_>, Vec<_>) = plans.into_iter().partition(Plan::changes);
        self.remember(settled.iter().map(|plan| (plan, plan.afterwards())).collect()).await?;
        for some in changing.chunks(AT_ONCE) {
            // Before it is written, so that a crash cannot leave a tag that nobody would take away.
            self.remember(some.iter().map(|plan| (plan, plan.meanwhile())).collect()).await?;
            let outcomes = self.retag(source, some, false).await?;
            let done = some.iter().zip(&outcomes).filter(|(_, own)| own.error.is_none());
            self.remember(done.map(|(plan, _)| (plan, plan.afterwards())).collect()).await?;
            failures.extend(
                some.iter().zip(outcomes).filter_map(|(plan, own)| Some(format!("{}: {}", plan.fqn, own.error?))),
            );
        }
        match failures.first() {
            Some(first) => Err(Error::SourceUnavailable(format!(
                "{} failed; {first}",
                words::counted(failures.len() as u64, "table")
            ))),
            None => Ok(()),
        }
    }

    fn showing_source(&self, name: &str) -> Result<SourceConfig> {
        let source =
            self.settings().source(name).cloned().ok_or_else(|| Error::not_found("there is no such source"))?;
        let unfit = || {
            Error::conflict(
                "no_catalog",
                format!("`{}` is neither Databricks nor PostgreSQL, so it has no place for a badge", source.name),
            )
        };
        source.showcase().ok_or_else(unfit)?;
        Ok(source)
    }

    async fn queue_sweep(&self, source: &SourceConfig) -> Result<()> {
        let mut transaction = self.store.write().await?;
        Delivery::to_catalog(&source.name, Vec::new(), self.moment().now)?.save(&mut transaction, None).await?;
        Ok(transaction.commit().await?)
    }

    /// For each of these tables that has anything to show or to take away, with warnings.
    async fn plans(&self, source: &SourceConfig, tables: &[Fqn]) -> Result<(Vec<Plan>, Vec<String>)> {
        let all = || self.map.get().in_source(&source.name).map(|known| Fqn::clone(&known.fqn)).collect();
        let mut concerned = Vec::new();
        for fqn in if tables.is_empty() { all() } else { tables.to_vec() } {
            let written = self.store.read().await?.written_tags(&fqn).await?;
            if !written.is_empty() || !self.wanted(source, &fqn).await?.is_empty() {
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
        let job = Job::Tags { source: source.writer.clone().unwrap_or(source.folder.clone()), names: asked_for };
        for table in self.ask_catalog::<Vec<Tagged>>(job).await? {
            found.entry(Fqn::new(&source.name, &table.schema, &table.table).key()).or_default().push(table);
        }
        for (fqn, written) in concerned {
            let Some(Ok([table])) = found.remove(&fqn.key()).map(<[_; 1]>::try_from) else {
                // It may have been renamed, and have taken its mark with it.
                if !tables.is_empty() {
                    return Box::pin(self.plans(source, &[])).await;
                }
                warnings.push(format!("{fqn} is left out: the catalog has no table of that name, or more than one"));
                continue;
            };
            // Worked out again, since a warehouse may have taken minutes to answer.
            let plan = Plan::new(self.wanted(source, &fqn).await?, fqn, written, table);
            if plan.leaves_endorsement() {
                warnings.push(format!(
                    "{} is not certified here, and keeps an endorsement that Hallmark did not write",
                    plan.fqn
                ));
            }
            plans.push(plan);
        }
        // A table that is renamed takes its comment and its tags with it, and leaves its badge behind.
        for table in found.into_values().flatten().filter(|_| tables.is_empty()) {
            let fqn = Fqn::new(&source.name, &table.schema, &table.table);
            let says_certified = |tag: &str| table.tags.get(tag).is_some_and(|value| names::fold(value) == "certified");
            if source.showcase() == Some(Showcase::Comment) && !table.tags.is_empty() {
                let written = table.tags.clone().into_iter().collect();
                plans.push(Plan::new(self.wanted(source, &fqn).await?, fqn, written, table));
            } else if !shown::of_another_table(&table.tags, &fqn).is_empty() {
                plans.push(Plan::new(self.wanted(source, &fqn).await?, fqn, Pairs::new(), table));
            } else if says_certified(ENDORSEMENT) || says_certified(STATUS) {
                warnings.push(format!("{fqn} is not certified here, but its tags say so; import them, or remove them"));
            }
        }
        Ok((plans, warnings))
    }

    async fn wanted(&self, source: &SourceConfig, fqn: &Fqn) -> Result<Tags> {
        let ((facts, moment), site) = (self.present(fqn).await?, self.config.public_url.as_deref());
        let link =
            site.map(|site| format!("{}/datasets/{}", site.trim_end_matches('/'), crate::datasets::segment(fqn)));
        Ok(source.showcase().map(|showcase| shown::tags(&facts, moment, showcase, link)).unwrap_or_default())
    }

    async fn retag(&self, source: &SourceConfig, plans: &[Plan], is_dry_run: bool) -> Result<Vec<Retagged>> {
        if plans.is_empty() {
            return Ok(Vec::new());
        }
        let (source, changes) = (
            source.writer.clone().unwrap_or(source.folder.clone()),
            plans.iter().map(|plan| plan.change.clone()).collect(),
        );
        self.ask_catalog(Job::Retag { source, changes, is_dry_run }).await
    }

    async fn remember(&self, all: Vec<(&Plan, Pairs)>) -> Result<()> {
        for some in all.chunks(AT_ONCE) {
            let mut transaction = self.store.write().await?;
            for (plan, pairs) in some.iter().filter(|(plan, pairs)| plan.changes() || plan.written != *pairs) {
                transaction.set_written_tags(&plan.fqn, pairs).await?;
            }
            transaction.commit().await?;
        }
        Ok(())
    }

    async fn ask_catalog<T: DeserializeOwned>(&self, job: Job) -> Result<T> {
        self.ask_within(job, Limits { run_seconds: JOB_SECONDS, ..self.config.limits })
            .await
            .map_err(Error::SourceUnavailable)
    }
}

impl Plan {
    fn new(wanted: Tags, fqn: Fqn, mut written: Pairs, table: Tagged) -> Self {
        written.extend(shown::of_another_table(&table.tags, &fqn));
        // The check mark of a table that is certified here follows its badge, whoever wrote it.
        if wanted.get(STATUS).is_some_and(|status| status == "signed_off" || status == "at_risk") {
            written.extend([(ENDORSEMENT.to_owned(), "certified".to_owned())]);
        }
        let set = wanted.clone().into_iter().filter(|(tag, value)| table.tags.get(tag) != Some(value)).collect();
        // The marked part of a comment is ours, whatever it has come to say.
        let is_ours = |(tag, value): &(String, String)| {
            written.contains(&(tag.clone(), value.clone()))
                || (tag == COMMENT && written.iter().any(|(own, _)| own == COMMENT))
        };
        let unset = table
            .tags
            .clone()
            .into_iter()
            .filter(|pair| !wanted.contains_key(&pair.0) && is_ours(pair))
            .map(|(tag, _)| tag)
            .collect();
        Self { fqn, change: Retagging { table, set, unset }, wanted, written }
    }

    fn changes(&self) -> bool {
        !self.change.set.is_empty() || !self.change.unset.is_empty()
    }

    fn leaves_endorsement(&self) -> bool {
        let is_endorsed = self.change.table.tags.get(ENDORSEMENT).is_some_and(|value| value == "certified");
        is_endorsed
            && !self.wanted.is_empty()
            && !self.wanted.contains_key(ENDORSEMENT)
            && !self.change.unset.iter().any(|tag| tag == ENDORSEMENT)
    }

    /// All that may be ours while the change is made. An endorsement or a status that we would have written is taken
    /// over, so that one which was imported does not outlast the badge.
    fn meanwhile(&self) -> Pairs {
        let claims = self.wanted.clone().into_iter().filter(|(tag, _)| [ENDORSEMENT, STATUS].contains(&tag.as_str()));
        self.written.iter().cloned().chain(self.change.set.clone()).chain(claims).collect()
    }

    /// The endorsement stays ours while we show anything, so that one which is put back by hand goes again.
    fn afterwards(&self) -> Pairs {
        let stays = |(tag, value): &(String, String)| {
            self.wanted.get(tag) == Some(value) || (tag == ENDORSEMENT && !self.wanted.is_empty())
        };
        self.meanwhile().into_iter().filter(stays).collect()
    }
}

impl Ledger<'_> {
    /// Notes that a table's catalog is to be told, if an event has changed anything that it shows.
    pub(crate) fn note_standing(&mut self, before: &Dataset, after: &Dataset) {
        let shown = |own: &Dataset| {
            let decided = own
                .certification
                .as_ref()
                .filter(|newest| own.was_certified || newest.status.has_ended() || newest.recommendation.is_some());
            decided.map(|newest| {
                let approval = (
                    newest.status,
                    newest.certified_at,
                    newest.renewed_at,
                    newest.next_review_date,
                    newest.recommendation.is_some(),
                );
                (approval, own.logged_badge.clone(), own.owner.clone(), own.refresh.clone())
            })
        };
        if let Some(source) = self.app.settings().source(&after.fqn.source).filter(|source| source.writer.is_some())
            && shown(before) != shown(after)
        {
            self.restanding.entry(source.name.clone()).or_default().insert(after.fqn.key(), after.fqn.clone());
        }
    }

    pub(crate) async fn queue_write_back(&mut self) -> Result<()> {
        for (source, tables) in std::mem::take(&mut self.restanding) {
            Delivery::to_catalog(&source, tables.into_values().collect(), self.moment.now)?
                .save(&mut self.transaction, None)
                .await?;
        }
        Ok(())
    }
}
