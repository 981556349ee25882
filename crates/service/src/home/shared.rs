//! A home whose state is in PostgreSQL. The folder still has the keys and the checkpoint.

use std::path::Path;

use chrono::{DateTime, Utc};
use hallmark_store::{SealKey, Store};

use super::files::{self, failure};
use super::{DATABASE, Home, lock_log, seal_key};
use crate::audit::{Audit, Brought};
use crate::config::StoreConfig;
use crate::tree::Tree;
use crate::{Config, Error, Result};

const MOVED: &str = "hallmark.db.moved";

impl Home {
    /// Whether `hallmark.toml` names a store, and the folder still has a database of its own, which is then the one in use.
    pub fn awaits_move(folder: &Path, config: &Config) -> bool {
        config.store.is_some() && folder.join(DATABASE).exists()
    }

    /// Checks a folder in full and, if that passes, moves its database into the store that its settings name.
    pub async fn move_to_store(folder: &Path, config: &Config, now: DateTime<Utc>) -> Result<Audit> {
        let unset =
            || Error::internal("first name the store in hallmark.toml: store = \"postgres://user@host/database\"");
        let place = config.store.as_ref().ok_or_else(unset)?;
        if !Self::awaits_move(folder, config) {
            return Err(failure(folder, format!("it has no {DATABASE} to move")));
        }
        let _claim = Self::claim(folder)?;
        let audit = Audit::of_folder(folder, &Brought::default(), now).await?;
        if !audit.passed {
            return Ok(audit);
        }
        let (_lock, key) = (lock_log(folder).await?, seal_key(folder)?);
        let (file, store) = (
            Store::open_sealed(&folder.join(DATABASE), Some(&key)).await?,
            connect(place, Some(&key)).await?.upgraded().await?,
        );
        let (mut source, mut target) = (file.write().await?, store.write().await?);
        // A move that was cut off after its commit has left the start of this very log, and is done again.
        let size = target.log_size().await?;
        let is_own = size <= source.log_size().await?
            && Tree::default().checkpoint(&mut source, size).await?
                == Tree::default().checkpoint(&mut target, size).await?;
        if !is_own {
            return Err(Error::internal(format!(
                "{} holds another log, or a longer one; name an empty database or schema",
                place.url
            )));
        }
        target.fill_from(&mut source).await?;
        target.commit().await?;
        drop(source);
        file.close().await;
        store.close().await;
        // Side files that were left would be taken for those of a database that is restored here later.
        for ending in ["", "-wal", "-shm"].into_iter().filter(|own| folder.join(format!("{DATABASE}{own}")).exists()) {
            files::rename(&folder.join(format!("{DATABASE}{ending}")), &folder.join(format!("{MOVED}{ending}")))?;
        }
        drop(_lock);
        Audit::of_folder(folder, &Brought::default(), now).await
    }
}

/// The store that holds a folder's state, unless the folder has a database of its own.
pub(super) fn store_of(folder: &Path) -> Result<Option<StoreConfig>> {
    if folder.join(DATABASE).exists() { Ok(None) } else { Ok(Config::load(folder).map_err(Error::internal)?.store) }
}

pub(super) async fn connect(place: &StoreConfig, key: Option<&SealKey>) -> Result<Store> {
    Store::connect(&place.place()?, key)
        .await
        .map_err(|error| Error::internal(format!("{} cannot be used: {error}", place.url)))
}

/// A folder that is new must not make a key of its own for a log that another has signed.
pub(super) async fn must_be_empty(place: &StoreConfig, folder: &Path) -> Result<()> {
    let store = connect(place, None).await?.upgraded().await?;
    let size = store.read().await?.log_size().await?;
    store.close().await;
    let cause = "it has no key, and its store has a log: servers that share a store share one folder too";
    if size == 0 { Ok(()) } else { Err(failure(folder, cause)) }
}
