//! The private keys: the one that signs, the one that is to follow it, and the one that seals the database's rows.

use std::path::Path;
use std::sync::Arc;

use hallmark_proof::{Checkpoint, Signer};
use hallmark_store::{LogFilter, SealKey, Store};

use crate::home::encrypted_keys::key_text;
use crate::home::files::{
    failure, read, replace, {self},
};
use crate::home::{CHECKPOINT, Home, KEY, SEAL_KEY};
use crate::{Result, locked, secrets};

const NEXT_KEY: &str = "hallmark.key.next";

impl Home {
    pub(crate) fn signer(&self) -> Arc<Signer> {
        // The checkpoint would not tell of another server's rotation, since the retired key signs the first one too.
        if self.is_shared {
            let _ = self.reload_key();
        }
        locked(&self.signer).clone()
    }

    /// Makes and stores a key to follow the present one. It is used only once the log tells of it.
    pub(crate) fn prepare_key(&self) -> Result<Signer> {
        // The first key is destroyed when it is retired, so what was derived from it needs a file.
        replace(&self.folder, SEAL_KEY, hex::encode(seal_key(&self.folder)?.0) + "\n")?;
        let next = Signer::new(self.signer().verifier().name(), &secrets::bytes()?);
        replace(&self.folder, NEXT_KEY, next.to_secret_text()).map(|()| next)
    }

    pub(crate) fn prepared_key(&self) -> Result<Option<Signer>> {
        self.folder.join(NEXT_KEY).exists().then(|| signer_in(&self.folder, NEXT_KEY)).transpose()
    }

    pub(crate) fn discard_prepared_key(&self) -> Result<()> {
        files::remove(&self.folder, NEXT_KEY)
    }

    /// Puts the prepared key in the place of the present one.
    pub(crate) fn take_up(&self, next: Signer, checkpoint: &Checkpoint) -> Result<()> {
        // Signed by both, so that it opens whichever of the two a crash leaves in use.
        let (note, by_next) = (checkpoint.sign(&self.signer()), checkpoint.sign(&next));
        replace(&self.folder, CHECKPOINT, &(note + by_next.rsplit("\n\n").next().unwrap_or_default()))?;
        files::rename(&self.folder.join(NEXT_KEY), &self.folder.join(KEY))?;
        *locked(&self.signer) = Arc::new(next);
        Ok(())
    }

    /// Reads the key again, since another process may have rotated it.
    pub(super) fn reload_key(&self) -> Result<()> {
        let mut signer = locked(&self.signer);
        if read(&self.folder, KEY)? != signer.to_secret_text() {
            *signer = Arc::new(signer_in(&self.folder, KEY)?);
        }
        Ok(())
    }
}

pub(crate) fn signer_in(folder: &Path, name: &str) -> Result<Signer> {
    let text = key_text(folder, name)?.map_or_else(|| read(folder, name), Ok)?;
    Signer::from_secret_text(&text).map_err(|flaw| failure(&folder.join(name), flaw))
}

/// Once the first key is gone, a seal key that is derived from another would make every row look edited.
pub(crate) async fn must_have_seal_key(folder: &Path, store: &Store) -> Result<()> {
    let rotations = store.read().await?.entries_where(&LogFilter::of_kinds(&["key_rotated"]), u64::MAX, 1).await?;
    match rotations.is_empty() || key_text(folder, SEAL_KEY)?.is_some() {
        true => Ok(()),
        false => Err(failure(&folder.join(SEAL_KEY), "it is missing; any backup since the first key rotation has it")),
    }
}

pub(crate) fn seal_key(folder: &Path) -> Result<SealKey> {
    let Some(text) = key_text(folder, SEAL_KEY)? else {
        return Ok(SealKey::derived_from(signer_in(folder, KEY)?.to_secret_text().as_bytes()));
    };
    let key = hex::decode(text.trim()).ok().and_then(|bytes| bytes.try_into().ok());
    key.map(SealKey).ok_or_else(|| failure(&folder.join(SEAL_KEY), "it is malformed"))
}
