//! Writes drafts to a folder, and never over a file that a person has edited.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hallmark_governance::Fqn;
use hallmark_proof::sha256;
use hallmark_text::words;

use crate::{folders, output};

/// The folder, beside the drafts, in which a survey keeps its own files.
pub(super) fn state_folder(folder: &Path) -> Result<PathBuf> {
    let state = folder.join(".survey");
    output::write_within(&state.join(".gitignore"), "*\n").map(|()| state)
}

pub(super) fn write(folder: &Path, drafts: Vec<(Fqn, String)>) -> Result<()> {
    let (state, mut written) = (state_folder(folder)?, 0);
    for (fqn, text) in drafts {
        let within = folders::contract_path(Some(&fqn.schema), &fqn.table);
        let (path, digest) = (folder.join(&within), state.join(sha256(&*within.to_string_lossy()) + ".written"));
        if std::fs::read(&path).is_ok_and(|found| std::fs::read_to_string(&digest).ok() != Some(sha256(&found))) {
            output::note(&format!("{} has been edited, and is kept", path.display()));
            continue;
        }
        output::write_within(&path, &text)?;
        output::write_file(&digest, sha256(&text))?;
        written += 1;
    }
    output::note(&format!("wrote {} to {}", words::counted(written, "draft"), folder.display()));
    Ok(())
}
