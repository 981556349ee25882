//! Change History: the log, for reading.

use hallmark_governance::Entry;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Page, Paging, Result};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Change {
    /// Its position in the log, from 0.
    pub index: u64,
    #[serde(flatten)]
    pub entry: Entry,
}

impl App {
    /// The entries about one table, or all of them, newest first.
    pub async fn changes(&self, table: Option<&str>, paging: &Paging) -> Result<Page<Change>> {
        let fqn = self.resolve_filter(table).await?;
        let entries = self.store.read().await?.entries(fqn.as_ref(), paging.before()?, paging.size() + 1).await?;
        let change = |(index, text): (u64, String)| Ok((index, Change { index, entry: serde_json::from_str(&text)? }));
        Ok(paging.page(entries.into_iter().map(change).collect::<Result<_>>()?))
    }
}
