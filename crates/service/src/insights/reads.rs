//! Which pipelines and people read a table, and when.

use chrono::{DateTime, NaiveDate, Utc};
use hallmark_governance::{Actor, Right, authorize};
use hallmark_store::{Consumer, Reads};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::insights::Insights;
use crate::{Page, Paging, Result, input, page};

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReadsFilter {
    /// Only the reads on or after this day.
    pub from: Option<String>,
    /// Only the reads on or before this day.
    pub to: Option<String>,
}

/// One consumer's reads on one day.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ReadsView {
    pub day: NaiveDate,
    pub account: String,
    /// The name that a pipeline gave the gate, or else the account's.
    pub name: String,
    /// `gated` or `queried`.
    pub how: String,
    pub times: u64,
    pub first_at: DateTime<Utc>,
    pub last_at: DateTime<Utc>,
}

impl Insights {
    /// The latest day first.
    pub async fn reads(
        &self,
        actor: &Actor,
        name: &str,
        filter: &ReadsFilter,
        paging: &Paging,
    ) -> Result<Page<ReadsView>> {
        let (facts, _) = self.tables.current_facts(&self.sources.resolve("fqn", name).await?).await?;
        let right =
            Right::ExportPack { is_theirs: actor.answers_for(&facts.dataset), who: "the table's owner or steward" };
        authorize(actor, right, "see who read it")?;
        let days = [input::date("from", filter.from.as_deref())?, input::date("to", filter.to.as_deref())?];
        let skip: u64 =
            paging.cursor.as_deref().map_or(Ok(0), |cursor| cursor.parse().map_err(|_| page::foreign_cursor()))?;
        self.store_uses().await?;
        let found = self.store.read().await?.reads(&facts.dataset.fqn, days, skip, paging.size() + 1).await?;
        let view = |(place, Reads { day, consumer, times, first_at }): (u64, Reads)| {
            let Consumer { account, name, how, last_at } = consumer;
            (skip.saturating_add(place), ReadsView { day, account, name, how, times, first_at, last_at })
        };
        Ok(paging.page((1..).zip(found).map(view).collect()))
    }
}
