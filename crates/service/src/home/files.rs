//! Private files (mode 0600) and atomic file replacement.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Disk space reserved for a file's next contents. The file is unchanged until [`Self::fill`].
pub(crate) struct ReservedFile {
    file: File,
    path: PathBuf,
}

impl ReservedFile {
    /// Call only under the log lock. The temporary file has a fixed name, so that crashes do not pile up files.
    pub fn for_file(path: PathBuf, bytes: usize) -> Result<Self> {
        let make = || {
            let _ = fs::remove_file(draft(&path));
            let mut file = private().write(true).create_new(true).open(draft(&path))?;
            file.write_all(&vec![b' '; bytes]).map(|()| file)
        };
        Ok(Self { file: make().map_err(|error| io_failure(&path, error))?, path })
    }

    /// Writes the contents, syncs them to disk and replaces the file.
    pub fn fill(mut self, contents: impl AsRef<[u8]>) -> Result<()> {
        let text = contents.as_ref();
        let mut write = || {
            self.file.rewind()?;
            self.file.write_all(text)?;
            self.file.set_len(text.len() as u64)?;
            self.file.sync_all()
        };
        write().map_err(|error| io_failure(&self.path, error))?;
        rename(&draft(&self.path), &self.path)
    }
}

pub(crate) fn replace(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
    ReservedFile::for_file(folder.join(name), 0)?.fill(contents)
}

/// Renames a file and syncs its folder to disk.
pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let sync = || if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) };
    fs::rename(from, to).and_then(|()| sync()).map_err(|error| io_failure(to, error))
}

/// Fails unless the disk has space for an ordinary database write.
pub(crate) fn must_have_room(folder: &Path) -> Result<()> {
    const ORDINARY_WRITE: usize = 256 << 10;
    let written = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(&vec![b' '; ORDINARY_WRITE]));
    written.map_err(|error| io_failure(folder, error))
}

/// Removes a file if it exists.
pub(crate) fn remove(folder: &Path, name: &str) -> Result<()> {
    match fs::remove_file(folder.join(name)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(io_failure(&folder.join(name), error)),
        _ => Ok(()),
    }
}

/// Opens a file, creating it and its folder if needed.
pub(crate) fn private_file(folder: &Path, name: &str) -> Result<File> {
    fs::create_dir_all(folder)
        .and_then(|()| private().create(true).read(true).append(true).open(folder.join(name)))
        .map_err(|error| io_failure(folder, error))
}

/// Removes group and other permissions from a file, which a careless copy may have added.
pub(super) fn make_private(path: &Path) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        if path.metadata().is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
            let outcome = match fs::set_permissions(path, fs::Permissions::from_mode(0o600)) {
                Ok(()) => "it is private now".to_owned(),
                Err(error) => format!("that cannot be changed ({error})"),
            };
            tracing::warn!("other users could read {}; {outcome}", path.display());
        }
    }
}

pub(crate) fn read(folder: &Path, name: &str) -> Result<String> {
    let missing = || failure(&folder.join(name), "it is missing, and the log is not new; restore it from a backup");
    read_if_there(folder, name)?.ok_or_else(missing)
}

pub(crate) fn read_if_there(folder: &Path, name: &str) -> Result<Option<String>> {
    match fs::read(folder.join(name)) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(io_failure(&folder.join(name), error)),
    }
}

pub(crate) fn failure(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::internal(format!("{} cannot be used: {cause}", path.display()))
}

pub(crate) fn io_failure(path: &Path, error: io::Error) -> Error {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    if matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) {
        Error::DiskFull
    } else {
        failure(path, error)
    }
}

fn draft(path: &Path) -> PathBuf {
    path.with_added_extension("part")
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}
