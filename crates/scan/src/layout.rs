//! Which files make up a table, and what kind they are.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use hallmark_measure::SourceError;
use hallmark_text::words;
use percent_encoding::percent_decode_str;

use crate::formats::open_file;
use crate::storage::{self, Bucket, Opened, is_dir, is_file};
use crate::{Format, Place, Result, unreadable};

/// How deep a table's folders may go. A loop of links would otherwise have no end.
pub(crate) const MAX_DEPTH: usize = 24;
const NOTES: [&str; 5] = ["readme", "license", "notice", "notes", "manifest"];

/// The files of a table that has no log.
pub(crate) struct Layout {
    pub format: Format,
    /// The folder that the files' names and partitions are relative to.
    pub root: PathBuf,
    pub files: Vec<PathBuf>,
    /// Files in the table's folder that are of no known kind.
    pub ignored: Vec<PathBuf>,
}

impl Layout {
    pub fn of(place: &Place) -> Result<Self> {
        let path = &place.path;
        let (root, mut all) = if is_file(path) {
            let is_text = || {
                (!file_name(path).contains('.') || file_name(path).to_lowercase().contains(".txt"))
                    .then(|| Format::named("csv"))?
            };
            let format = Format::of_file(path)?.or(place.format).or_else(is_text).ok_or_else(|| {
                let formats = "the formats are .csv, .tsv, .json and .jsonl (also compressed), .xlsx, .xls, .ods, .parquet, .orc, .avro and .arrow";
                unreadable(path, format!("its name does not say its format; {formats}"))
            })?;
            let root = path.parent().unwrap_or(Path::new("")).to_owned();
            // Every format that has a log stores its rows in Parquet.
            refuse_logged_tables(&root, if format.name() == "parquet" { std::slice::from_ref(path) } else { &[] })?;
            return Ok(Self { format, root, files: vec![path.clone()], ignored: Vec::new() });
        } else if is_dir(path) {
            storage::prefetch_listing(path)?;
            (path.clone(), walk(path, 0)?)
        } else {
            matching(path)?
        };
        refuse_logged_tables(&root, &all)?;
        all.sort();
        let (mut files, mut ignored, mut formats) = (Vec::new(), Vec::new(), Vec::new());
        for file in all {
            let is_note = || NOTES.contains(&file_name(&file).to_lowercase().as_str());
            let detected = Format::of_file(&file).or_else(|error| if is_note() { Ok(None) } else { Err(error) })?;
            let format = detected.or(place.format.filter(|_| !is_dir(path)));
            formats.extend(format);
            if format.is_some() { files.push(file) } else { ignored.push(file) }
        }
        formats.sort_by_key(|format| format.name());
        formats.dedup();
        match formats[..] {
            [] => Err(SourceError::NotFound(format!("{} has no data files", path.display()))),
            [format] => Ok(Self { format, root, files, ignored }),
            _ => {
                let kinds = words::listed(formats.iter().map(|format| format.name()));
                Err(unreadable(path, format!("it holds {kinds} files, and a table's files must be of one kind")))
            }
        }
    }

    /// The `key=value` folders above a file.
    pub fn partitions(&self, file: &Path) -> Vec<(String, Option<String>)> {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let folders = file.strip_prefix(&self.root).ok().and_then(Path::parent).into_iter().flatten();
        let pairs = folders.filter_map(|folder| folder.to_str()?.split_once('='));
        let is_value = |value: &&str| !matches!(*value, "" | "__HIVE_DEFAULT_PARTITION__");
        pairs.map(|(key, value)| (decode(key), Some(value).filter(is_value).map(decode))).collect()
    }
}

pub(crate) fn has_log(path: &Path) -> bool {
    Format::with_log(path).is_some()
}

/// The name of the format of a folder whose log, which is not read here, says which of its files hold live rows.
pub(crate) fn logged_format(folder: &Path) -> Option<&'static str> {
    match () {
        () if is_dir(&folder.join(".hoodie")) => Some("a Hudi table"),
        () if is_dir(&folder.join("_spark_metadata")) => Some("the output of a Spark stream"),
        () => None,
    }
}

/// Refuses the files of a table that has a log, since they may hold rows that were deleted or never committed.
fn refuse_logged_tables(root: &Path, files: &[PathBuf]) -> Result<()> {
    let is_part_of_table = |folder: &&Path| file_name(folder) == "data" || file_name(folder).contains('=');
    let above = root.ancestors().take_while(is_part_of_table).filter_map(Path::parent);
    let below = files.iter().flat_map(|file| file.ancestors().skip(1).take_while(|folder| folder.starts_with(root)));
    for folder in above.chain(below).collect::<BTreeSet<_>>() {
        if let Some(format) = Format::with_log(folder) {
            let cause = format!("its {} log says which of its files are live; name the table's folder", format.name());
            return Err(unreadable(folder, cause));
        }
        if let Some(format) = logged_format(folder) {
            return Err(unreadable(
                folder,
                format!("it is {format}, whose log says which of its files are live; check it through Spark or Trino"),
            ));
        }
    }
    Ok(())
}

/// Whether a file of no known format is more likely a part of a table than a note or a leftover beside it.
pub(crate) fn may_hold_rows(path: &Path) -> bool {
    const OF_DATA: [&str; 9] = ["txt", "dat", "zip", "gz", "bz2", "xz", "zst", "zstd", "snappy"];
    let name = file_name(path).to_lowercase();
    let is_note = NOTES.iter().any(|word| name.starts_with(word));
    let is_data = name.rsplit_once('.').is_none_or(|(_, extension)| OF_DATA.contains(&extension));
    is_data && !is_note && storage::size(path).is_some_and(|bytes| bytes > 0)
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A file's first bytes, which identify its format, and a reader for the rest.
pub(crate) fn with_head(path: &Path) -> Result<(Vec<u8>, Opened)> {
    let (mut head, mut file) = (Vec::new(), open_file(path)?);
    file.by_ref().take(8).read_to_end(&mut head).map_err(|error| unreadable(path, error))?;
    Ok((head, file))
}

/// The entries of a folder, without the hidden and temporary files of writers and editors.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = storage::list(folder).map_err(|error| unreadable(folder, error))?;
    paths.retain(|path| !is_hidden(&file_name(path)));
    paths.sort();
    Ok(paths)
}

pub(crate) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with("~$") || (name.starts_with('_') && !name.contains('='))
}

fn walk(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    if depth > MAX_DEPTH {
        return Err(unreadable(folder, "its folders are nested too deep, or link to themselves"));
    }
    if let Some(format) = Format::with_log(folder) {
        let cause =
            format!("it is a table with a {} log, inside another table's folder; name it directly", format.name());
        return Err(unreadable(folder, cause));
    }
    let mut files = Vec::new();
    for path in entries(folder)? {
        if is_dir(&path) { files.extend(walk(&path, depth + 1)?) } else { files.push(path) }
    }
    Ok(files)
}

/// The folder above a pattern's first wildcard, and the files that match it.
fn matching(pattern: &Path) -> Result<(PathBuf, Vec<PathBuf>)> {
    let is_wild = |part: &std::ffi::OsStr| part.to_string_lossy().contains(['*', '?']);
    if !pattern.iter().any(is_wild) {
        storage::check_bucket(pattern)?;
        return Err(SourceError::NotFound(format!("{} does not exist", pattern.display())));
    }
    let root: PathBuf = pattern.iter().take_while(|part| !is_wild(part)).collect();
    let wild: PathBuf = pattern.iter().skip_while(|part| !is_wild(part)).collect();
    if Bucket::of(pattern).is_some() {
        let root = pattern.ancestors().nth(wild.iter().count()).unwrap_or(&root);
        let wild = glob::Pattern::new(&wild.to_string_lossy()).map_err(|error| unreadable(pattern, error))?;
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let mut files = storage::prefetch_listing(root).and_then(|()| walk(root, 0))?;
        files.retain(|file| file.strip_prefix(root).is_ok_and(|below| wild.matches_path_with(below, options)));
        return Ok((root.to_owned(), files));
    }
    let escaped = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(wild);
    let mut files = Vec::new();
    for found in glob::glob(&escaped.to_string_lossy()).map_err(|error| unreadable(pattern, error))? {
        let found = found.map_err(|error| unreadable(pattern, error))?;
        let below: PathBuf = found.iter().skip(root.iter().filter(|part| *part != ".").count()).collect();
        if found.is_file() && !below.iter().any(|part| is_hidden(&part.to_string_lossy())) {
            files.push(root.join(below));
        }
    }
    Ok((root, files))
}
