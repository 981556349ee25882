//! Reads and writes the files of a state folder. Each holds the SHA-256 of its JSON in hex, a line feed, and the JSON.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::data_file::Stamp;
use crate::{Result, storage};

/// Tells this build from another, whose results may differ.
pub static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let size = std::env::current_exe().and_then(|path| path.metadata()).map(|meta| meta.len()).ok();
    format!("{} {size:?}", env!("CARGO_PKG_VERSION"))
});

/// The default value if there is no such file, or else why it cannot be used.
pub fn read<T: Default + DeserializeOwned>(path: &Path) -> Result<T, String> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(T::default()),
        read => read.map_err(|error| format!("cannot be read ({})", error.kind()))?,
    };
    let whole =
        bytes.split_at_checked(65).filter(|(sum, json)| sum[..64] == *hex::encode(Sha256::digest(json)).as_bytes());
    whole.and_then(|(_, json)| serde_json::from_slice(json).ok()).ok_or_else(|| "is damaged".to_owned())
}

/// Writes atomically, so that concurrent runs cannot corrupt the file. Only its owner can read it.
pub fn write(path: &Path, stored: &impl Serialize) -> io::Result<()> {
    let (folder, json) = (path.parent().unwrap_or(path), serde_json::to_vec(stored)?);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&[hex::encode(Sha256::digest(&json)).as_bytes(), b"\n", &json].concat())?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

pub fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

/// Computes something of each data file, unless the file `saved` has it from a run since that file's last write.
pub(crate) fn per_file<T: Clone + Send + Sync + Serialize + DeserializeOwned>(
    files: &[PathBuf],
    saved: Option<PathBuf>,
    compute: impl Fn(&Path) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let Some(saved) = saved else { return storage::open_each(files, compute) };
    let known: HashMap<String, T> = read(&saved).unwrap_or_default();
    let all = storage::open_each(files, |path| {
        let key = Stamp::of(path)?.identity().map(|stamp| digest(&format!("{} {path:?} {stamp}", *PROGRAM)));
        let value = key.as_ref().and_then(|key| known.get(key)).cloned().map_or_else(|| compute(path), Ok)?;
        Ok((key, value))
    })?;
    let kept: HashMap<_, _> = all.iter().filter_map(|(key, value)| Some((key.as_ref()?, value))).collect();
    if kept.len() != known.len() || !kept.keys().all(|key| known.contains_key(*key)) {
        // A failure costs only time, and the pass over the table reports it.
        _ = write(&saved, &kept);
    }
    Ok(all.into_iter().map(|(_, value)| value).collect())
}
