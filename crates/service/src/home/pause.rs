//! The file that marks a backup or a restored home. While it is there, the server refuses writes.

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::home::files;
use crate::{Error, Result};

pub(crate) const PAUSED: &str = "paused.json";

/// What to log when the server resumes. Until then, nothing else is written to the log.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pause {
    pub backup_taken_at: Option<DateTime<Utc>>,
    /// The folder's last checkpoint before the restore.
    pub last_checkpoint: Option<String>,
    pub rebuilt: Vec<String>,
    /// Whether `restore` wrote the folder. If not, and `backup_taken_at` is set, the folder is the backup itself.
    pub is_restored: bool,
    /// The subfolder to which the restore moved the state that it replaced.
    pub set_aside: Option<PathBuf>,
}

impl Pause {
    pub fn of(folder: &Path) -> Result<Option<Self>> {
        let read =
            |text: String| serde_json::from_str(&text).map_err(|error| files::failure(&folder.join(PAUSED), error));
        files::read_if_there(folder, PAUSED)?.map(read).transpose()
    }

    pub fn store(&self, folder: &Path) -> Result<()> {
        files::replace(folder, PAUSED, serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn must_be_resumed(folder: &Path) -> Result<()> {
        let message = "it is a backup, or has been restored from one; `hallmark resume` logs that, and allows writes";
        if folder.join(PAUSED).exists() { Err(Error::Tampered(message.to_owned())) } else { Ok(()) }
    }
}
