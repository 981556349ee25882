//! The server's folder. The key and the latest checkpoint are files, so that whoever can edit or roll back the
//! database cannot also make the result look signed.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hallmark_proof::{Checkpoint, Signer, merkle};
use hallmark_store::Store;

use crate::{Config, Error, Result, secrets};

const DATABASE: &str = "hallmark.db";
const KEY: &str = "hallmark.key";
const CHECKPOINT: &str = "checkpoint";
const INTENT: &str = "checkpoint.next";

pub struct Home {
    folder: PathBuf,
    pub(crate) signer: Signer,
}

impl Home {
    /// Makes this process the only server on `folder`, for as long as the file is kept.
    pub fn claim(folder: &Path) -> Result<File> {
        let file = private_file(folder, "server.lock")?;
        file.try_lock().map_err(|_| Error::internal(format!("another server is running on {}", folder.display())))?;
        Ok(file)
    }

    pub(crate) async fn open(folder: &Path) -> Result<(Self, Store)> {
        let _lock = lock_log(folder).await?;
        let is_new = !folder.join(CHECKPOINT).exists();
        if is_new && !folder.join(KEY).exists() && !folder.join(DATABASE).exists() {
            let signer = Signer::new(&format!("hallmark/{}", secrets::random(6)?), &secrets::bytes()?);
            replace(folder, KEY, &signer.to_secret_text())?;
        }
        let signer = Signer::from_secret_text(&read(folder, KEY)?).map_err(|flaw| failure(&folder.join(KEY), flaw))?;
        // SQLite gives its side files the permissions of this one. Closing a file that it has open would drop its locks.
        if !folder.join(DATABASE).exists() {
            private_file(folder, DATABASE)?;
        }
        let store = Store::open(&folder.join(DATABASE), signer.to_secret_text().as_bytes()).await?;
        let home = Self { folder: folder.to_owned(), signer };
        if is_new && store.read().await?.log_size().await? == 0 {
            home.store_checkpoint(&Checkpoint { size: 0, root: merkle::root(&[]) })?;
        }
        Ok((home, store))
    }

    /// Keeps every other process from writing to the log, for as long as the file is kept.
    pub(crate) async fn lock_log(&self) -> Result<File> {
        lock_log(&self.folder).await
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Replaces `hallmark.toml` or, if that is a link, the file that it leads to. Its permissions stay.
    pub(crate) fn store_settings(&self, text: &str) -> Result<()> {
        let path = self.folder.join(Config::FILE);
        let (path, before) = (path.canonicalize().unwrap_or(path.clone()), path.metadata().ok());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let locked = |cause: String| Error::conflict("settings_read_only", cause);
        if before.as_ref().is_some_and(|file| file.permissions().readonly()) {
            return Err(locked(format!(
                "{} is read-only, so the settings are changed wherever it comes from",
                Config::FILE
            )));
        }
        replace(path.parent().unwrap_or(&self.folder), &name, text).map_err(|error| locked(error.to_string()))?;
        before
            .map_or(Ok(()), |file| fs::set_permissions(&path, file.permissions()))
            .map_err(|error| failure(&path, error))
    }

    /// The latest checkpoint, and the signed note that it came in.
    pub(crate) fn checkpoint(&self) -> Result<(Checkpoint, String)> {
        let note = read(&self.folder, CHECKPOINT)?;
        Ok((Checkpoint::open(&note, &self.signer.verifier()).map_err(|flaw| Error::Tampered(flaw.to_string()))?, note))
    }

    /// Notes the checkpoint that a commit is about to lead to. It is not signed, since the commit may yet fail.
    pub(crate) fn intend(&self, checkpoint: &Checkpoint) -> Result<()> {
        replace(&self.folder, INTENT, &intent(checkpoint))
    }

    pub(crate) fn was_intended(&self, checkpoint: &Checkpoint) -> bool {
        read(&self.folder, INTENT).is_ok_and(|text| text == intent(checkpoint))
    }

    pub(crate) fn store_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        replace(&self.folder, CHECKPOINT, &checkpoint.sign(&self.signer))
    }
}

fn intent(checkpoint: &Checkpoint) -> String {
    format!("{} {}\n", checkpoint.size, hex::encode(checkpoint.root))
}

async fn lock_log(folder: &Path) -> Result<File> {
    let file = private_file(folder, "log.lock")?;
    tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await?.map_err(|error| failure(folder, error))
}

/// Opens a file that only its user can read, making it and its folder if need be.
fn private_file(folder: &Path, name: &str) -> Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    fs::create_dir_all(folder)
        .and_then(|()| options.create(true).append(true).open(folder.join(name)))
        .map_err(|error| failure(folder, error))
}

fn read(folder: &Path, name: &str) -> Result<String> {
    fs::read_to_string(folder.join(name)).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            failure(&folder.join(name), "it is missing, and the log is not new; restore it from a backup")
        }
        _ => failure(&folder.join(name), error),
    })
}

/// Writes a private file whole or not at all, and waits for the disk.
fn replace(folder: &Path, name: &str, text: &str) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(folder.join(name))?;
        if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
    };
    write().map_err(|error| failure(&folder.join(name), error))
}

fn failure(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::internal(format!("{} cannot be used: {cause}", path.display()))
}
