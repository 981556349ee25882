//! Change History: lists and filters the log's entries.

use hallmark_governance::{Actor, Entry, Event, Right, authorize};
use hallmark_store::LogFilter;
use hallmark_text::names;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::exports::Exports;
use crate::{Error, Page, Paging, Result, input};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Change {
    /// The entry's position in the log, from 0.
    pub index: u64,
    #[serde(flatten)]
    pub entry: Entry,
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ChangeFilter {
    /// Only the entries about this table, under its present and former names.
    pub table_fqn: Option<String>,
    /// Only the entries by this actor: an email address, or `hallmark`.
    pub actor: Option<String>,
    /// Only the entries of this kind, such as `revoked`.
    pub kind: Option<String>,
    /// Only the entries on or after this day.
    pub from: Option<String>,
    /// Only the entries on or before this day.
    pub to: Option<String>,
}

impl Exports {
    /// The entries about one table, or all of them, newest first.
    pub async fn changes(&self, table: Option<&str>, paging: &Paging) -> Result<Page<Change>> {
        self.changes_where(&ChangeFilter { table_fqn: table.map(str::to_owned), ..ChangeFilter::default() }, paging)
            .await
    }

    pub async fn changes_where(&self, filter: &ChangeFilter, paging: &Paging) -> Result<Page<Change>> {
        let (moment, kind) = (self.moment(), filter.kind.as_deref().map(names::fold));
        if kind.as_ref().is_some_and(|kind| !Event::is_kind(kind)) {
            let hint = names::hint(&kind.unwrap_or_default(), self.change_kinds().await?.iter().map(String::as_str));
            return Err(Error::invalid("kind", format!("there is no such kind of entry; {hint}")));
        }
        let (from, to) = (input::date("from", filter.from.as_deref())?, input::date("to", filter.to.as_deref())?);
        if from.zip(to).is_some_and(|(from, to)| from > to) {
            return Err(Error::invalid("to", "the last day is before the first"));
        }
        let fqn = self.sources.resolve_filter(filter.table_fqn.as_deref()).await?;
        let others = fqn.as_ref().and_then(|fqn| Some(self.tables.map.get().table(&fqn.key())?.former_names.clone()));
        let filter = LogFilter {
            fqn,
            others: others.unwrap_or_default(),
            actor: filter.actor.as_deref().map(names::fold),
            kinds: kind.into_iter().collect(),
            since: from.and_then(|day| moment.end_of(day.pred_opt()?)),
            until: to.and_then(|day| moment.end_of(day)),
            holds: None,
        };
        let entries = self.store.read().await?.entries_where(&filter, paging.before()?, paging.size() + 1).await?;
        let change = |(index, text): (u64, String)| Ok((index, Change { index, entry: serde_json::from_str(&text)? }));
        Ok(paging.page(entries.into_iter().map(change).collect::<Result<_>>()?))
    }

    /// A page of an export.
    pub async fn changes_for_export(
        &self,
        actor: &Actor,
        filter: &ChangeFilter,
        cursor: Option<String>,
    ) -> Result<Page<Change>> {
        authorize(actor, Right::Audit, "export Change History")?;
        self.changes_where(filter, &Paging { cursor, limit: Some(1000) }).await
    }

    /// The kinds of entry that the log has.
    pub async fn change_kinds(&self) -> Result<Vec<String>> {
        Ok(self.store.read().await?.log_kinds().await?)
    }
}
