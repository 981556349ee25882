//! Change markers for tables in a folder or a bucket. They come from listings alone: no file is opened.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hallmark_measure::ChangeMarker;
use hallmark_text::names;
use sha2::{Digest, Sha256};

use crate::data_file::Stamp;
use crate::layout::{MAX_DEPTH, entries, file_name, is_hidden};
use crate::{Format, Result, storage, table_name, unreadable};

/// From this many tables on, one listing of a whole bucket takes fewer requests than a listing of each table.
const MANY_TABLES: usize = 50;
/// The folder in which Spark and Hadoop write a job's output until it is complete.
const WRITING: &str = "_temporary";

/// The marker of each table, given the folders below `root` that it may be in, and its name. `None` is `root` itself.
pub fn change_markers(root: &Path, tables: &[(Vec<Option<&str>>, &str)]) -> Result<Vec<ChangeMarker>> {
    let is_listed = tables.len() >= MANY_TABLES;
    if is_listed {
        storage::prefetch_listing(root)?;
    }
    let (top, mut schemas, mut markers) = (by_name(root)?, HashMap::new(), Vec::new());
    for (folders, table) in tables {
        let (table, mut paths) = (names::fold(table), Vec::new());
        for schema in folders {
            let Some(schema) = schema.map(names::fold) else {
                paths.extend(top.get(&table).cloned().unwrap_or_default());
                continue;
            };
            if !schemas.contains_key(&schema) {
                let folders = top.get(&schema).into_iter().flatten().filter(|path| storage::is_dir(path));
                // A folder that cannot be read counts as empty. The run that this change starts reports the cause.
                schemas.insert(schema.clone(), folders.flat_map(|folder| by_name(folder)).collect::<Vec<_>>());
            }
            paths.extend(schemas[&schema].iter().filter_map(|listed| listed.get(&table)).flatten().cloned());
        }
        let (mut digest, mut marker) =
            (Sha256::new(), ChangeMarker { is_exact: !paths.is_empty(), ..String::new().into() });
        for path in paths {
            match add(&path, 0, is_listed, &mut digest, &mut marker) {
                Err(error @ hallmark_measure::SourceError::Unreachable(_)) => return Err(error),
                Err(_) => {
                    digest.update("unreadable");
                    marker.is_exact = false;
                }
                Ok(()) => {}
            }
        }
        markers.push(ChangeMarker { text: hex::encode(&digest.finalize()[..12]), ..marker });
    }
    storage::check_bucket(root).map(|()| markers)
}

/// A folder's entries, by the folded name of the table that each would be.
fn by_name(folder: &Path) -> Result<HashMap<String, Vec<PathBuf>>> {
    let mut found = HashMap::<_, Vec<_>>::new();
    entries(folder)?.into_iter().for_each(|path| found.entry(names::fold(&table_name(&path))).or_default().push(path));
    Ok(found)
}

fn add(path: &Path, depth: usize, is_listed: bool, digest: &mut Sha256, marker: &mut ChangeMarker) -> Result<()> {
    digest.update(format!("{depth} {}\n", file_name(path)));
    if let Some(stamp) = storage::stamp(path).map_err(|error| unreadable(path, error))? {
        digest.update(stamp);
        marker.is_exact &= Stamp::of(path).is_ok_and(|stamp| stamp.shows_any_write());
        return Ok(());
    }
    if let Some(format) = (depth == 0).then(|| Format::with_log(path)).flatten() {
        // The log does not show that a data file has been removed or replaced.
        marker.is_exact = false;
        return format.0.change_marker(path).map(|text| digest.update(text));
    }
    if !is_listed {
        storage::prefetch_listing(path)?;
    }
    let mut inside = storage::list(path).map_err(|error| unreadable(path, error))?;
    marker.is_exact &= !inside.iter().any(|entry| file_name(entry).starts_with(['_', '.']) && storage::is_dir(entry));
    marker.is_writing |= inside.iter().any(|entry| entry.ends_with(WRITING));
    inside.retain(|entry| !is_hidden(&file_name(entry)) && depth < MAX_DEPTH);
    inside.sort();
    inside.iter().try_for_each(|entry| add(entry, depth + 1, true, digest, marker))
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn moving_a_partition_into_another_changes_the_marker() {
        let root = tempfile::tempdir().unwrap();
        for partition in ["t/a=1", "t/b=2"].map(|name| root.path().join(name)) {
            fs::create_dir_all(&partition).unwrap();
            fs::write(partition.join("0.csv"), "id\n1\n").unwrap();
        }
        let marker = || super::change_markers(root.path(), &[(vec![None], "t")]).unwrap().remove(0).text;
        let before = marker();
        assert_eq!(marker(), before);
        fs::rename(root.path().join("t/b=2"), root.path().join("t/a=1/b=2")).unwrap();
        assert_ne!(marker(), before);
    }
}
