//! Finding a table in a folder by its name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hallmark_measure::{At, ReadOptions, SourceError, TableRequest};
use hallmark_text::names::{self, Match};
use hallmark_text::words;

use crate::layout::{Layout, entries, file_name, has_log, logged_format};
use crate::storage::{self, is_dir};
use crate::table::Table;
use crate::{Format, Options, Result};

/// Where a table is: a file, a folder, or a pattern with wildcards.
#[derive(Debug, Clone, Default)]
pub struct Place {
    pub path: PathBuf,
    /// The format of files whose names do not say it.
    pub format: Option<Format>,
    /// The default settings, which the table's own override.
    pub reading: ReadOptions,
    pub at: At,
    /// Replaces [`Options::within`] for this table.
    pub within: Option<PathBuf>,
    /// The table itself, if it is in memory. `path` is then only its name.
    pub frame: Option<crate::Frame>,
}

impl Place {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }
}

/// The name of the table that a file or folder holds: `orders`, for `orders.csv.gz`.
pub fn table_name(path: &Path) -> String {
    let resolved = path.file_name().is_none().then(|| path.canonicalize().ok()).flatten();
    let name = file_name(resolved.as_deref().unwrap_or(path));
    let mut stem = name.as_str();
    let is_compression = |end: &str| crate::formats::COMPRESSIONS.contains(&end.to_lowercase().as_str());
    for is_extension in [is_compression, |end: &str| Format::named(end).is_some()] {
        stem = stem.rsplit_once('.').filter(|(_, end)| is_extension(end)).map_or(stem, |(stem, _)| stem);
    }
    stem.to_owned()
}

/// The name and path of each table directly in `folder`.
pub fn list_tables(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let is_table = |path: &PathBuf| match is_dir(path) {
        true => has_log(path) || !matches!(Layout::of(&Place::at(path)), Err(SourceError::NotFound(_))),
        false => matches!(Format::of_file(path), Ok(Some(_))),
    };
    let tables = entries(folder)?.into_iter().filter(is_table).map(|path| (table_name(&path), path)).collect();
    storage::check_bucket(folder).map(|()| tables)
}

/// Finds the table `name` in `folder`, in any letter case. Two matches are an error, and are never merged.
pub fn find_table(folder: &Path, name: &str) -> Result<PathBuf> {
    Listing::of(folder)?.table(name)
}

/// A folder's entries by their names in lower case, in which many tables can be found.
pub struct Listing {
    folder: PathBuf,
    entries: BTreeMap<String, Vec<(String, PathBuf)>>,
}

impl Listing {
    pub fn of(folder: &Path) -> Result<Self> {
        let mut named = BTreeMap::<_, Vec<_>>::new();
        for (name, path) in entries(folder)?.into_iter().map(|path| (table_name(&path), path)) {
            named.entry(names::fold(&name)).or_default().push((name, path));
        }
        Ok(Self { folder: folder.to_owned(), entries: named })
    }

    /// As [`find_table`].
    pub fn table(&self, name: &str) -> Result<PathBuf> {
        find(self, name, "table", could_be_table)
    }
}

/// The folder of tables called `name` in `folder`.
pub fn find_schema(folder: &Path, name: &str) -> Result<PathBuf> {
    find(&Listing::of(folder)?, name, "schema", could_be_schema)
}

/// Refuses a table or schema that has a sibling whose name differs only in letter case.
pub fn reject_case_clash(path: PathBuf, is_schema: bool) -> Result<PathBuf> {
    let (folder, name) = (path.parent().unwrap_or(Path::new("")), names::fold(&table_name(&path)));
    let mut all = entries(folder)?;
    all.retain(|other| {
        names::fold(&table_name(other)) == name
            && if is_schema { could_be_schema(other) } else { could_be_table(other) }.unwrap_or(false)
    });
    if all.len() > 1 { Err(ambiguous(&name, all.iter(), folder)) } else { Ok(path) }
}

fn could_be_table(path: &Path) -> Result<bool> {
    Ok(is_dir(path) || Format::of_file(path)?.is_some())
}

fn could_be_schema(path: &Path) -> Result<bool> {
    Ok(is_dir(path) && !has_log(path))
}

fn ambiguous<'a>(name: &str, rivals: impl Iterator<Item = &'a PathBuf>, folder: &Path) -> SourceError {
    let rivals = words::quoted(rivals.map(|rival| file_name(rival)));
    SourceError::Unreadable(format!("`{name}` could mean {rivals}; keep one of them in {}", folder.display()))
}

fn find(listing: &Listing, name: &str, noun: &str, is_candidate: fn(&Path) -> Result<bool>) -> Result<PathBuf> {
    // In a bucket, inspecting an entry may take a request, and one refused request fails the run.
    let (folder, mut tables) = (&listing.folder, listing.entries.get(&names::fold(name)).cloned().unwrap_or_default());
    // An unreadable file is reported as an error, and not as missing.
    let mut unread = Ok(());
    tables.retain(|(_, path)| is_candidate(path).map_err(|error| unread = Err(error)).unwrap_or(false));
    match names::find(name, tables.iter().map(|(name, _)| name.as_str())) {
        Match::One(position) => Ok(tables.swap_remove(position).1),
        Match::None => {
            unread?;
            let shown = if folder.as_os_str().is_empty() { Path::new(".") } else { folder }.display();
            let all: Vec<_> = listing
                .entries
                .values()
                .flatten()
                .filter(|(_, path)| is_candidate(path).unwrap_or(false))
                .map(|(table, _)| &**table)
                .collect();
            Err(SourceError::NotFound(format!("{shown} has no {noun} `{name}`: {}", names::hint(name, all))))
        }
        Match::Several(positions) => {
            Err(ambiguous(name, positions.iter().map(|position| &tables[*position].1), folder))
        }
    }
}

/// Whether `path` is one table, and not a folder of several.
///
/// `name` is the table expected there, if any. With it, files that have the same columns count as its parts, whatever
/// they are called.
pub fn is_one_table(path: &Path, name: Option<&str>, options: &Options) -> bool {
    if !is_dir(path) || has_log(path) || logged_format(path).is_some() {
        return true;
    }
    if name.is_some_and(|name| !matches!(find_table(path, name), Err(SourceError::NotFound(_)))) {
        return false;
    }
    let Ok(layout) = Layout::of(&Place::at(path)) else { return false };
    let is_partition = |entry: &PathBuf| file_name(entry).contains('=') && is_dir(entry);
    let is_part = |file: &PathBuf| {
        let first_word: String = table_name(file).to_lowercase().chars().take_while(|c| c.is_alphabetic()).collect();
        file.parent() == Some(path) && ["part", "data", "chunk", "shard"].contains(&first_word.as_str())
    };
    if entries(path).is_ok_and(|entries| entries.iter().any(is_partition))
        || name.is_some_and(|name| names::fold(name) == names::fold(&table_name(path)))
        || layout.files.iter().all(is_part)
    {
        return true;
    }
    let without_digits = |file: &PathBuf| table_name(file).replace(|c: char| c.is_ascii_hexdigit(), "");
    let columns = |file: &PathBuf| {
        let table = Table::open(&Place::at(file), &TableRequest::default(), options).ok()?;
        Some(table.columns.iter().map(|column| names::fold(&column.name)).collect::<std::collections::BTreeSet<_>>())
    };
    let [first, others @ ..] = &layout.files[..] else { return false };
    let is_series = name.is_some()
        || others.iter().all(|file| without_digits(file) == without_digits(first) && file.parent() == first.parent());
    let shared = columns(first).filter(|_| is_series && !others.is_empty());
    shared.is_some_and(|shared| others.iter().take(20).all(|file| columns(file).is_none_or(|found| found == shared)))
}
