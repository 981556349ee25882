//! A card for every table, in memory, so that a page can count, sort and search them all.
//!
//! A card is what [`standing`](hallmark_governance::standing) gave, and is used only while that cannot have changed:
//! a commit drops the cards that it reaches, and each knows when time alone will outdate it. Whoever finds one missing
//! works it out again before answering.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hallmark_governance::{Actor, Fqn};
use hallmark_text::names;

use crate::search::summary::DatasetSummary;
use crate::search::{Search, ranking as search};
use crate::tables::map::Map;
use crate::{Result, locked};

/// Sources that take longer than this to list are not listed while a reader waits.
const QUICK_LISTING: Duration = Duration::from_millis(5);
/// How often they are listed instead.
const RELISTING: Duration = Duration::from_secs(15);

const MOST_ALTERNATIVES: usize = 5;

#[derive(Default)]
pub(crate) struct Cache {
    slots: Mutex<Slots>,
    pub(super) vocabulary: Mutex<search::Vocabulary>,
    /// Keeps two readers from working out the same cards.
    turn: tokio::sync::Mutex<()>,
    /// When the sources were last listed, if that was slow.
    slowly_listed: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Slots {
    by_key: BTreeMap<Arc<str>, Slot>,
    writes: u64,
}

struct Slot {
    fqn: Arc<Fqn>,
    is_stored: bool,
    card: Option<Arc<DatasetSummary>>,
    /// The write that last dropped its card. One that was being worked out meanwhile is not kept.
    write: u64,
}

impl Search {
    /// The tables of every source and all others that have a history, in the order of their names.
    pub async fn cards(&self) -> Result<Vec<Arc<DatasetSummary>>> {
        if locked(&self.cache.slowly_listed).is_none() {
            self.list_into_catalog().await?;
        }
        let _turn = self.cache.turn.lock().await;
        self.cards_among(None).await
    }

    /// The cards of those of these names that are tables.
    pub async fn cards_of(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<Arc<DatasetSummary>>> {
        self.cards_among(Some(names.into_iter().map(|name| names::fold(name.as_ref())).collect())).await
    }

    /// The card of a table that need not have been listed yet.
    pub(crate) async fn card_of(&self, fqn: &Fqn) -> Result<Arc<DatasetSummary>> {
        match self.cards_of([fqn.key()]).await?.pop() {
            Some(card) => Ok(card),
            None => Ok(self.card(&mut self.store.read().await?, fqn, self.moment()).await?.into()),
        }
    }

    /// The green tables that have most of a table's columns, and whose rows `actor` may see. The most alike come first.
    pub(crate) async fn alternatives(&self, actor: &Actor, fqn: &Fqn) -> Result<Vec<Arc<DatasetSummary>>> {
        let (own, cards, mut ranked) = (self.card_of(fqn).await?, self.cards().await?, Vec::new());
        for other in cards.into_iter().filter(|other| other.is_green() && other.key != own.key) {
            let shared = other.columns.iter().filter(|column| own.columns.binary_search(column).is_ok()).count();
            ranked.extend((shared * 2 > own.columns.len() && self.may_query(actor, &other)).then_some((shared, other)));
        }
        ranked.sort_by_key(|(shared, _)| Reverse(*shared));
        Ok(ranked.into_iter().take(MOST_ALTERNATIVES).map(|(_, card)| card).collect())
    }

    pub(crate) fn may_query(&self, actor: &Actor, card: &DatasetSummary) -> bool {
        actor.may_see_rows(&card.dataset, card.stage, self.settings().readers(&card.dataset.fqn)).is_ok()
    }

    /// Does ahead of time what the next reader would have to.
    pub(crate) async fn warm(&self) -> Result<()> {
        let is_first = locked(&self.cache.slots).by_key.values().all(|slot| slot.card.is_none());
        if is_first || locked(&self.cache.slowly_listed).is_some_and(|at| at.elapsed() > RELISTING) {
            self.list_into_catalog().await?;
        }
        let _turn = self.cache.turn.lock().await;
        self.cards_among(None).await.map(drop)
    }

    pub(crate) async fn list_into_catalog(&self) -> Result<()> {
        let (listed, took) = self.sources.timed_listing().await?;
        *locked(&self.cache.slowly_listed) = (took > QUICK_LISTING).then(Instant::now);
        let listed: BTreeMap<_, _> = listed.into_iter().map(|fqn| (fqn.key(), fqn)).collect();
        let Slots { by_key, writes, .. } = &mut *locked(&self.cache.slots);
        by_key.retain(|key, slot| slot.is_stored || listed.contains_key(&**key));
        for (key, fqn) in listed {
            by_key.entry(key.into()).or_insert_with(|| Slot {
                fqn: fqn.into(),
                is_stored: false,
                card: None,
                write: *writes,
            });
        }
        Ok(())
    }

    async fn cards_among(&self, keys: Option<BTreeSet<String>>) -> Result<Vec<Arc<DatasetSummary>>> {
        self.must_be_trusted()?;
        let moment = self.moment();
        let look = |slot: &Slot| {
            slot.card
                .clone()
                .filter(|card| card.holds.contains(&moment.now))
                .ok_or_else(|| (slot.fqn.clone(), slot.write))
        };
        let found: Vec<_> = {
            let by_key = &locked(&self.cache.slots).by_key;
            match keys {
                Some(keys) => keys.iter().filter_map(|key| by_key.get(&**key)).map(look).collect(),
                None => by_key.values().map(look).collect(),
            }
        };
        if found.iter().all(Result::is_ok) {
            return Ok(found.into_iter().flatten().collect());
        }
        let (mut transaction, mut cards) = (self.store.read().await?, Vec::new());
        for known in found {
            cards.push(match known {
                Ok(card) => card,
                Err((fqn, write)) => {
                    let card = Arc::new(self.card(&mut transaction, &fqn, moment).await?);
                    if let Some(slot) =
                        locked(&self.cache.slots).by_key.get_mut(&*card.key).filter(|slot| slot.write == write)
                    {
                        slot.card = Some(card.clone());
                    }
                    card
                }
            });
        }
        Ok(cards)
    }
}

impl Cache {
    /// To be called once a write that reaches these tables has committed, and before it is acknowledged.
    pub fn drop_cards<'a>(&self, keys: impl IntoIterator<Item = &'a str>, map: &Map) {
        let Slots { by_key, writes, .. } = &mut *locked(&self.slots);
        *writes += 1;
        for key in keys {
            if let Some(known) = map.table(key) {
                by_key.insert(key.into(), Slot { fqn: known.fqn.clone(), is_stored: true, card: None, write: *writes });
            } else if let Some(slot) = by_key.get_mut(key) {
                (slot.card, slot.write) = (None, *writes);
            }
        }
    }

    pub fn drop_all(&self, map: &Map) {
        let listed: Vec<_> = locked(&self.slots).by_key.keys().cloned().collect();
        self.drop_cards(listed.iter().map(|key| &**key).chain(map.keys()), map);
    }
}
