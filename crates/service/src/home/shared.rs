//! Support for a server whose state is in PostgreSQL. The keys and the checkpoint stay in its folder.

use std::path::Path;

use hallmark_store::{SealKey, Store};

use crate::config::StoreConfig;
use crate::home::files::failure;
use crate::home::{DATABASE, Home};
use crate::{Config, Error, Result};

impl Home {
    /// Whether `hallmark.toml` names a store while the folder still has a SQLite database, which stays in use.
    pub fn awaits_move(folder: &Path, config: &Config) -> bool {
        config.store.is_some() && folder.join(DATABASE).exists()
    }
}

/// The folder's PostgreSQL store, unless the folder has a SQLite database.
pub(super) fn store_of(folder: &Path) -> Result<Option<StoreConfig>> {
    if folder.join(DATABASE).exists() { Ok(None) } else { Ok(Config::store_in(folder).map_err(Error::internal)?) }
}

pub(crate) async fn connect(place: &StoreConfig, key: Option<&SealKey>) -> Result<Store> {
    Store::connect(&place.place()?, key)
        .await
        .map_err(|error| Error::internal(format!("{} cannot be used: {error}", place.url)))
}

/// A new folder must not generate a key for a log that another key has signed.
pub(super) async fn must_be_empty(place: &StoreConfig, folder: &Path) -> Result<()> {
    let store = connect(place, None).await?.upgraded().await?;
    let size = store.read().await?.log_size().await?;
    store.close().await;
    let cause = "it has no key, and its store has a log: servers that share a store share one folder too";
    if size == 0 { Ok(()) } else { Err(failure(folder, cause)) }
}
