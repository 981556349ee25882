//! Computes a table's standing (status, stage and badge) at a past time, with the usual rules and that time's evidence.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use hallmark_contract::Check;
use hallmark_governance::{Cycles, Dataset, Event, Facts, Fqn, Moment, Policy, RunSummary, Settings, Stage};
use hallmark_lineage::Graph;
use hallmark_store::{LogFilter, Thinned, Transaction};
use hallmark_text::names;

use crate::datasets::views::{DatasetView, Then};
use crate::exports::Exports;
use crate::log::tree::{Logged, Prover};
use crate::runs::expiry::HISTORY_START;
use crate::tables::map::{TableIndex, columns};
use crate::{Error, Page, Paging, Result, input, page};

/// Reads the signed log up to a time and a position.
pub(crate) struct PastReader<'a> {
    exports: &'a Exports,
    transaction: Transaction,
    prover: Prover,
    graph: Arc<Graph>,
    moment: Moment,
    before: u64,
}

impl Exports {
    /// `as_of` is a time, or a date, which means the end of that day. Today means now.
    pub async fn dataset_as_of(&self, name: &str, as_of: &str) -> Result<DatasetView> {
        let fqn = self.sources.resolve("fqn", name).await?;
        self.reader_as_of(as_of).await?.standing(&fqn).await
    }

    /// The tables that had a log entry by then, and whose names contain every word of `search`, sorted by name.
    pub async fn datasets_as_of(
        &self,
        search: &str,
        certified: Option<bool>,
        as_of: &str,
        paging: &Paging,
    ) -> Result<Page<DatasetView>> {
        let cursor = hex::decode(paging.cursor.as_deref().unwrap_or_default()).map_err(|_| page::foreign_cursor())?;
        let (mut reader, search, mut views) = (self.reader_as_of(as_of).await?, names::fold(search), Vec::new());
        let is_wanted =
            |key: &str| key.as_bytes() > &cursor[..] && search.split_whitespace().all(|word| key.contains(word));
        let tables: Vec<_> =
            self.tables.map.get().tables().map(|known| known.fqn.clone()).filter(|fqn| is_wanted(&fqn.key())).collect();
        for fqn in tables {
            let dataset = reader.dataset(&fqn).await?;
            if dataset == Dataset::new(Fqn::clone(&fqn)) || (certified == Some(true) && dataset.certified().is_none()) {
                continue;
            }
            let view = DatasetView { then: None, ..reader.standing(&fqn).await? };
            views.extend(
                certified
                    .is_none_or(|wanted| wanted == (view.stage == Stage::Certified))
                    .then(|| (hex::encode(fqn.key()), view)),
            );
            if views.len() as u64 > paging.size() {
                break;
            }
        }
        Ok(paging.page(views))
    }

    async fn reader_as_of(&self, as_of: &str) -> Result<PastReader<'_>> {
        let moment = self.moment();
        let at = input::end("as_of", as_of, moment)?;
        if input::start("as_of", as_of, moment)? > moment.now {
            return Err(Error::invalid("as_of", "`as_of` is in the future, of which nothing is known"));
        }
        let start = self.store.read().await?.find_setting(HISTORY_START).await?.and_then(|time| time.parse().ok());
        if let Some(start) = start.filter(|start| at < *start) {
            let start = self.format_time(start);
            let cause = format!(
                "the runs from before {start} have been deleted (the setting `history_days`); the table's changes list what its badge was"
            );
            return Err(Error::invalid("as_of", cause));
        }
        self.past_reader(at.min(moment.now), u64::MAX).await
    }

    pub(crate) async fn past_reader(&self, at: DateTime<Utc>, before: u64) -> Result<PastReader<'_>> {
        self.must_be_trusted()?;
        let graph = self.lineage.graph_at(at).await?;
        let (prover, transaction) = (self.log.prover()?, self.store.read().await?);
        let moment = Moment { now: at, ..self.moment() };
        Ok(PastReader { exports: self, transaction, prover, graph, moment, before })
    }
}

impl PastReader<'_> {
    pub async fn standing(&mut self, fqn: &Fqn) -> Result<DatasetView> {
        let (exports, moment, key) = (self.exports, self.moment, fqn.key());
        let (dataset, map) = (self.dataset(fqn).await?, self.upstream_map(&key).await?);
        let (policy, cycles) =
            (self.policy(&dataset.settings).await?, Cycles::new(dataset.refresh.as_ref(), moment.zone));
        let (contract, mut outline) = (dataset.contract.as_ref().map(|version| version.digest.clone()), None);
        let contract = match contract {
            Some(digest) => Some(exports.tables.text(&mut self.transaction, &digest).await?),
            None => None,
        };
        if let Some(text) = &contract {
            outline = Some(exports.tables.outline_of(text, fqn).await);
        }
        let since = Facts::marks_since(&policy, &cycles, moment.now);
        let (mut evidence, thinned) = self.transaction.evidence_at(&dataset, moment.now, since).await?;
        let kept = evidence.latest.clone();
        let run = match &kept {
            Some(run) => self.transaction.run(&run.id).await?,
            None => None,
        };
        [&mut evidence.latest, &mut evidence.conclusive]
            .into_iter()
            .flatten()
            .for_each(|run| bring_forward(run, &thinned));
        let repeated = evidence.latest.as_ref().filter(|run| Some(*run) != kept.as_ref()).map(|run| run.started_at);

        let trace = |name: &String| map.graph.path(&key, name, policy.allow_declared);
        let then = Then {
            as_of: moment.now,
            checks: run
                .and_then(|run| run.report)
                .iter()
                .flat_map(|report| &report.checks)
                .map(Check::without_cells)
                .collect(),
            inputs: map.graph.overview(&key).inputs,
            jobs: map.graph.producers(&key),
            columns: columns(&map.graph, &key, outline.as_deref()).iter().map(trace).collect(),
            policy: policy.clone(),
            contract,
        };
        let facts = Facts {
            lineage: map.lineage_of(&dataset, outline.as_deref(), &policy),
            reprocessing: None,
            readers: None,
            proposed_masks: Vec::new(),
            watch: Default::default(),
            holidays: exports.config.holidays.clone(),
            is_in_source: exports.settings().source(&fqn.source).is_some(),
            evidence,
            outline,
            dataset,
            policy,
            cycles,
        };
        let note =
            |at| format!("a later run, of {}, had the same verdict; only its summary is kept", exports.format_time(at));
        let warnings = repeated.map(note).into_iter().collect();
        Ok(DatasetView {
            latest_run: kept.map(RunSummary::without_cells),
            next_check: None,
            warnings,
            then: Some(then.into()),
            ..exports.datasets.dataset_view(&facts, moment)
        })
    }

    async fn dataset(&mut self, fqn: &Fqn) -> Result<Dataset> {
        let (entries, mut dataset) = (self.entries(&LogFilter::of_table(fqn)).await?, Dataset::new(fqn.clone()));
        entries[..self.count_at_time(&entries)].iter().for_each(|logged| dataset.apply(&logged.entry));
        Ok(dataset)
    }

    /// The lineage graph, with the past state of each upstream table that has ever been certified.
    async fn upstream_map(&mut self, key: &str) -> Result<TableIndex> {
        let graph = self.graph.clone();
        let (mut map, mut seen, mut next) =
            (TableIndex::of_graph(graph.clone()), BTreeSet::new(), graph.inputs_of(key));
        while let Some(label) = next.pop() {
            if !seen.insert(names::fold(label)) {
                continue;
            }
            next.extend(graph.inputs_of(label));
            let Some(fqn) = self.exports.tables.map.get().table(label).map(|known| known.fqn.clone()) else { continue };
            if self.transaction.dataset(&fqn).await?.is_some_and(|dataset| dataset.was_certified) {
                map.note(&self.dataset(&fqn).await?);
            }
        }
        Ok(map)
    }

    /// The policy in force at the time. Before the log's first policy entry, that entry applies.
    async fn policy(&mut self, settings: &Settings) -> Result<Policy> {
        let present = self.exports.settings().policies.of(settings, self.moment.today());
        let applied = self.entries(&LogFilter::of_kinds(&["policies_applied"])).await?;
        let name = match self.in_force(&applied) {
            Some(Event::PoliciesApplied { default, domains }) => {
                let of_domain = settings.domain.as_ref().and_then(|domain| domains.get(domain));
                settings.policy.as_ref().or(of_domain).unwrap_or(default)
            }
            _ => &present.name,
        };
        let mut terms = self.entries(&LogFilter::of_kinds(&["policy_set"])).await?;
        terms.retain(|set| matches!(&set.entry.event, Event::PolicySet { policy, from: None, .. } if policy == name));
        match self.in_force(&terms).and_then(Event::text) {
            Some(digest) => Ok(serde_json::from_str(&self.exports.tables.text(&mut self.transaction, digest).await?)?),
            None => Ok(present),
        }
    }

    async fn entries(&mut self, filter: &LogFilter) -> Result<Vec<Logged>> {
        self.prover.entries(&mut self.transaction, filter).await
    }

    /// How many of these entries existed at the time. A clock can go back, so the last match counts.
    fn count_at_time(&self, entries: &[Logged]) -> usize {
        entries
            .iter()
            .rposition(|logged| logged.entry.at <= self.moment.now && logged.proven.index < self.before)
            .map_or(0, |last| last + 1)
    }

    fn in_force<'a>(&self, entries: &'a [Logged]) -> Option<&'a Event> {
        entries.get(self.count_at_time(entries).saturating_sub(1)).map(|logged| &logged.entry.event)
    }
}

/// Gives a run the times of the latest later run with the same result, among those thinned to a daily summary.
fn bring_forward(run: &mut RunSummary, thinned: &[Thinned]) {
    let repeats = |later: &&Thinned| {
        (later.mark.outcome, &later.rules) == (run.outcome, &run.rules) && later.mark.at > run.started_at
    };
    if let Some(later) = thinned.iter().find(repeats) {
        (run.started_at, run.fresh_until, run.rows) = (later.mark.at, later.fresh_until, later.mark.rows);
    }
}
