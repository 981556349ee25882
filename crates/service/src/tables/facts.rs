//! Loads a table's facts, the input to every decision: its stored state, runs and lineage, and its settings.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hallmark_contract::Outline;
use hallmark_governance::{Cycles, Dataset, Facts, Fqn, Lineage, Moment};
use hallmark_store::Transaction;

use crate::tables::Tables;
use crate::tables::map::TableIndex;
use crate::{Error, Result, locked};

/// A cache, by table key, of the contract's digest and outline.
pub(crate) type Outlines = Mutex<HashMap<String, (String, Arc<Outline>)>>;

impl Tables {
    pub(crate) async fn facts(&self, transaction: &mut Transaction, dataset: Dataset, moment: Moment) -> Result<Facts> {
        self.facts_on(&self.map.get(), transaction, dataset, moment).await
    }

    /// Like [`Self::facts`], with a given map, such as a write's uncommitted copy.
    pub(crate) async fn facts_on(
        &self,
        map: &TableIndex,
        transaction: &mut Transaction,
        dataset: Dataset,
        moment: Moment,
    ) -> Result<Facts> {
        self.must_be_trusted()?;
        let (policy, cycles) = (
            self.settings().policies.of(&dataset.settings, moment.today()),
            Cycles::new(dataset.refresh.as_ref(), moment.zone),
        );
        let hook = dataset.settings.reprocessing.as_ref().and_then(|name| self.config.webhooks.get(name));
        let (outline, written_at) = (self.outline(transaction, &dataset).await?, self.agenda.written_at(&dataset.fqn));
        let mut proposed_masks = transaction.proposed_masks(&dataset.fqn).await?;
        for former in &dataset.former_names {
            proposed_masks.extend(transaction.proposed_masks(former).await?);
        }
        for note in map.graph.descriptions(&dataset.fqn.key()).flat_map(|described| &described.column_notes) {
            let is_new = !proposed_masks.iter().any(|name| name.eq_ignore_ascii_case(&note.name));
            proposed_masks.extend(note.sensitivity().filter(|_| is_new).map(|_| note.name.clone()));
        }
        Ok(Facts {
            evidence: transaction.evidence(&dataset, Facts::marks_since(&policy, &cycles, moment.now)).await?,
            watch: self.watch(transaction, &dataset).await?,
            lineage: Lineage { written_at, ..map.lineage_of(&dataset, outline.as_deref(), &policy) },
            outline,
            proposed_masks,
            reprocessing: hook.and_then(|hook| hook.reprocessing()),
            holidays: self.config.holidays.clone(),
            is_in_source: self.settings().source(&dataset.fqn.source).is_some(),
            readers: self.settings().readers(&dataset.fqn).map(<[_]>::to_vec),
            dataset,
            policy,
            cycles,
        })
    }

    /// The facts of a table, even if it is not stored yet.
    pub(crate) async fn facts_of(&self, transaction: &mut Transaction, fqn: &Fqn, moment: Moment) -> Result<Facts> {
        let dataset = transaction.dataset(fqn).await?.unwrap_or_else(|| Dataset::new(fqn.clone()));
        self.facts(transaction, dataset, moment).await
    }

    /// The current facts of a table, for read-only use.
    pub(crate) async fn current_facts(&self, fqn: &Fqn) -> Result<(Facts, Moment)> {
        let (mut transaction, moment) = (self.store.read().await?, self.moment());
        Ok((self.facts_of(&mut transaction, fqn, moment).await?.on(moment).into_owned(), moment))
    }

    /// The current facts of every stored table that `is_wanted` accepts.
    pub(crate) async fn all_current_facts(
        &self,
        transaction: &mut Transaction,
        moment: Moment,
        is_wanted: impl Fn(&Dataset) -> bool,
    ) -> Result<Vec<Facts>> {
        let (mut datasets, mut all) = (Vec::new(), Vec::new());
        transaction.each_dataset(|dataset| datasets.extend(is_wanted(&dataset).then_some(dataset))).await?;
        for dataset in datasets {
            all.push(self.facts(transaction, dataset, moment).await?.on(moment).into_owned());
        }
        Ok(all)
    }

    async fn watch(&self, transaction: &mut Transaction, dataset: &Dataset) -> Result<hallmark_governance::Watch> {
        let not_watched =
            |cause: &str| Ok(hallmark_governance::Watch { not_watched: Some(cause.to_owned()), ..Default::default() });
        match self.settings().source(&dataset.fqn.source).map(|source| source.watch_interval()) {
            _ if dataset.contract.is_none() => return not_watched("it has no contract"),
            _ if !dataset.is_checked() => return not_watched("it is deprecated"),
            None => return not_watched("it is not in one of the server's sources"),
            Some(Err(cause)) => return not_watched(cause),
            Some(Ok(_)) => {}
        }
        let Some((state, fault)) = transaction.watch(&dataset.fqn).await? else { return Ok(Default::default()) };
        let (changed, not_watched) = match fault {
            Some(fault) => (None, Some(format!("the last look for changes failed: {fault}"))),
            None if state.markers.get(&dataset.fqn.key()) == Some(&None) => {
                (None, Some("its source cannot show a change to it without a scan".to_owned()))
            }
            None => {
                (Some(false), state.is_over_budget.then(|| "its source has used up its `watch_minutes`".to_owned()))
            }
        };
        let changed = state.changed_at.map(|_| true).or(changed).filter(|_| state.is_measured);
        Ok(hallmark_governance::Watch { changed, changed_at: state.changed_at, not_watched })
    }

    pub(crate) async fn outline(
        &self,
        transaction: &mut Transaction,
        dataset: &Dataset,
    ) -> Result<Option<Arc<Outline>>> {
        let Some(version) = &dataset.contract else { return Ok(None) };
        let key = dataset.fqn.key();
        if let Some((_, outline)) = locked(&self.outlines).get(&key).filter(|(digest, _)| *digest == version.digest) {
            return Ok(Some(outline.clone()));
        }
        let text = self.text(transaction, &version.digest).await?;
        let outline = outline_or_empty(self.load_renamed(&text, &dataset.fqn, &dataset.former_names).await);
        locked(&self.outlines).insert(key, (version.digest.clone(), outline.clone()));
        Ok(Some(outline))
    }

    pub(crate) async fn outline_of(&self, contract: &str, fqn: &Fqn) -> Arc<Outline> {
        outline_or_empty(self.load_contract(contract, fqn).await)
    }

    /// Reads a stored text and verifies its digest.
    pub(crate) async fn text(&self, transaction: &mut Transaction, digest: &str) -> Result<String> {
        let text = Some(transaction.text(digest).await?).filter(|text| hallmark_proof::sha256(text) == digest);
        text.ok_or_else(|| Error::Tampered(format!("the text behind the digest {digest} has been edited")))
    }
}

/// A contract that no longer loads, say under lower limits, gives an empty outline that masks every column.
fn outline_or_empty(loaded: Result<(hallmark_contract::Contract, usize)>) -> Arc<Outline> {
    let unreadable = |_| Outline { is_unreadable: true, ..Outline::default() };
    Arc::new(loaded.map_or_else(unreadable, |(contract, position)| contract.outline(position)))
}

pub(crate) const SUBSCRIBER: &str = "subscribed";
