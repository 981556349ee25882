//! The file that marks a backup or a restored home. While it is there, the server refuses writes.

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::home::files;
use crate::{Error, Result};

pub(crate) const PAUSED: &str = "paused.json";

/// What the log is to say when the server goes on. While a folder has this, nothing else is written to its log.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pause {
    pub backup_taken_at: Option<DateTime<Utc>>,
    /// The last that the folder had before.
    pub last_checkpoint: Option<String>,
    pub rebuilt: Vec<String>,
    /// Whether `restore` has written the folder. If not, and it has a backup's time, it is that backup.
    pub is_restored: bool,
    /// The name of the folder, inside this one, in which the restore has put the state that it replaced.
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

    pub fn must_be_over(folder: &Path) -> Result<()> {
        let message = "it is a backup, or has been restored from one; `hallmark resume` logs that, and lets it go on";
        if folder.join(PAUSED).exists() { Err(Error::Tampered(message.to_owned())) } else { Ok(()) }
    }
}
