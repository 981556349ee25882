//! Reports on the effect of certification: outcomes over time, users' opinions, and signs of neglect.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{Datelike, Days, Months, NaiveDate};
use hallmark_governance::{Actor, Entry, Outcomes, Stage, TableHistory, UsageSignals, WarningSign};
use hallmark_store::Opinion;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, MutexGuard};
use utoipa::ToSchema;

use crate::insights::Insights;
use crate::search::summary::DatasetSummary;
use crate::{Error, Result};

const PERIODS: u32 = 12;
/// The most that one opinion can add to the time saved: a working week.
const MAX_MINUTES: u16 = 2400;

/// Each table's history by its key, and the number of log entries applied so far.
#[derive(Default)]
pub(crate) struct Pasts(Mutex<(ByKey, u64)>);

type ByKey = HashMap<Arc<str>, Box<TableHistory>>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    /// A week starts on Monday.
    #[default]
    Week,
    Month,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct OutcomeReport {
    /// The outcomes of the last twelve periods, oldest first. The last period is still in progress.
    pub periods: Vec<Outcomes>,
    /// The outcomes over all twelve periods.
    pub total: Outcomes,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOpinion {
    pub useful: bool,
    /// The minutes that the badge saved the user, up to 2,400.
    pub minutes_saved: u16,
    /// The user's confidence in results based on the table, from 1 to 5.
    pub confidence: u8,
}

impl Insights {
    pub async fn outcomes(&self, period: Period) -> Result<OutcomeReport> {
        let (moment, today) = (self.moment(), self.moment().today());
        let start = |ago: u32| match period {
            Period::Week => {
                today - Days::new(today.weekday().num_days_from_monday().into()) + Days::new(7)
                    - Days::new(7 * u64::from(ago))
            }
            Period::Month => today - Days::new(today.day0().into()) + Months::new(1) - Months::new(ago),
        };
        self.store_uses().await?;
        let usage = self.store.read().await?.usage(start(PERIODS)).await?;
        let pasts = self.pasts().await?;
        let pasts: Vec<_> = pasts.0.values().map(|past| &**past).collect();
        let of = |from: NaiveDate, to: NaiveDate| Outcomes::of(from..to, &pasts, &usage, moment);
        let periods = (0..PERIODS).rev().map(|ago| of(start(ago + 1), start(ago))).collect();
        Ok(OutcomeReport { periods, total: of(start(PERIODS), start(0)) })
    }

    /// The signs of neglect that these tables show, each with its reason.
    pub async fn signs(
        &self,
        summaries: &[Arc<DatasetSummary>],
    ) -> Result<Vec<(WarningSign, Arc<DatasetSummary>, String)>> {
        let (pasts, graph, moment, mut found) =
            (self.pasts().await?, self.tables.map.get().graph, self.moment(), Vec::new());
        for summary in summaries.iter().filter(|summary| summary.stage == Stage::Certified) {
            let has_followers = summary.reliance.has_followers || graph.is_read(&summary.key);
            let reliance = UsageSignals { has_followers, ..summary.reliance };
            let signs = pasts.0.get(&*summary.key).map(|past| past.signs(&summary.dataset, reliance, moment));
            found.extend(signs.into_iter().flatten().map(|(sign, grounds)| (sign, summary.clone(), grounds)));
        }
        Ok(found)
    }

    /// Saves a person's opinion of a table's badge. A later one on the same day replaces it.
    pub async fn give_opinion(&self, actor: &Actor, name: &str, body: NewOpinion) -> Result<()> {
        let NewOpinion { useful: is_useful, minutes_saved, confidence } = body;
        if minutes_saved > MAX_MINUTES {
            return Err(Error::invalid("minutes_saved", "the time saved is at most 2,400 minutes"));
        }
        if !(1..=5).contains(&confidence) {
            return Err(Error::invalid("confidence", "confidence is from 1 to 5"));
        }
        let (fqn, opinion) =
            (self.sources.resolve("fqn", name).await?, Opinion { is_useful, minutes_saved, confidence });
        let mut transaction = self.store.write().await?;
        transaction.save_opinion(self.moment().today(), &actor.email, &fqn, opinion).await?;
        Ok(transaction.commit().await?)
    }

    /// The tables' histories, brought up to date with the log.
    pub(crate) async fn pasts(&self) -> Result<MutexGuard<'_, (ByKey, u64)>> {
        const STRIDE: u64 = 2000;
        let mut pasts = self.pasts.0.lock().await;
        loop {
            let entries = self.store.read().await?.entries_from(pasts.1, STRIDE).await?;
            for (position, text) in &entries {
                let entry: Entry = serde_json::from_str(text)?;
                entry.table_fqn.iter().for_each(|fqn| pasts.0.entry(fqn.key().into()).or_default().apply(&entry));
                pasts.1 = position + 1;
            }
            if (entries.len() as u64) < STRIDE {
                return Ok(pasts);
            }
        }
    }
}
