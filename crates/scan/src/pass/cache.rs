//! Caches each file's measurements between runs, so that a run reads only the files that have changed.
//!
//! The cache key is a digest of the job, the file, how the table reads that file, and this program. Entries are never
//! updated: any change is a cache miss.

use std::collections::{BTreeSet, HashMap};

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::record::Record;
use super::{Job, PassContext, State};
use crate::eval::Projection;
use crate::state::{self, PROGRAM, digest};
use crate::table::Table;

/// The cache file's contents.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    jobs: Vec<String>,
    /// The columns that have been decoded in every file.
    columns: BTreeSet<String>,
    files: HashMap<String, CachedFile>,
}

#[derive(Default, Serialize, Deserialize)]
struct CachedFile {
    /// The table's columns that the file was found to lack.
    absent: BTreeSet<String>,
    #[serde(default)]
    blank_rows: u64,
    /// One for each job.
    records: Vec<Option<Record>>,
    #[serde(skip)]
    is_known: bool,
}

pub(super) struct Cache<'a> {
    path: &'a Path,
    table: &'a Table,
    jobs: &'a [Job<'a>],
    /// The digest of each job that can be cached.
    digests: Vec<Option<String>>,
    /// For each file that has a reliable identity, its digest and its states by job.
    files: Vec<Option<(String, CachedFile)>>,
    /// The columns that this run decodes.
    columns: BTreeSet<String>,
    /// Whether the last run decoded them all.
    has_known_columns: bool,
    has_changed: bool,
}

impl<'a> Cache<'a> {
    pub fn open(
        path: &'a Path,
        table: &'a Table,
        jobs: &'a [Job<'a>],
        projection: &Projection,
        setting: &PassContext,
    ) -> Self {
        let mut stored = read(path, table).unwrap_or(Stored { jobs: vec![String::new()], ..Stored::default() });
        let digests: Vec<_> = jobs
            .iter()
            .map(|job| Record::is_cacheable(job, table, setting.neighbour_masks).then(|| digest(&format!("{job:?}"))))
            .collect();
        let places: HashMap<_, _> = stored.jobs.iter().enumerate().map(|(place, digest)| (digest, place)).collect();
        let places: Vec<_> = digests.iter().map(|job| places.get(job.as_ref()?).copied()).collect();

        let files = table.files.iter().zip(table.file_digests()).map(|(file, name)| {
            let name = name.clone()?;
            let is_known = stored.files.contains_key(&name);
            let CachedFile { absent, blank_rows, records, .. } = stored.files.remove(&name).unwrap_or_default();
            absent.iter().filter(|name| projection.has(name)).for_each(|name| file.note_absent(name, &table.notes));
            let records = places.iter().map(|place| records.get((*place)?)?.clone()).collect();
            Some((name, CachedFile { absent, blank_rows, records, is_known }))
        });
        let files = files.collect();
        let columns: BTreeSet<_> = projection.names.iter().cloned().collect();
        let has_changed =
            !stored.files.is_empty() || stored.columns != columns || !stored.jobs.iter().eq(digests.iter().flatten());
        Self {
            path,
            table,
            jobs,
            digests,
            files,
            has_known_columns: columns.is_subset(&stored.columns),
            columns,
            has_changed,
        }
    }

    /// Whether this job's state for this file can be cached.
    pub fn keeps(&self, file: usize, job: usize) -> bool {
        self.digests[job].is_some() && self.files[file].is_some()
    }

    /// Whether an earlier run has decoded this run's columns in this very file.
    pub fn has_decoded(&self, file: usize) -> bool {
        self.has_known_columns && self.files[file].as_ref().is_some_and(|(_, cached)| cached.is_known)
    }

    pub fn get(&self, file: usize, job: usize) -> Option<State> {
        self.files[file].as_ref()?.1.records[job].as_ref()?.state(&self.jobs[job], self.table, file)
    }

    pub fn note(&mut self, file: usize, job: usize, state: &State) {
        if let Some((_, cached)) = &mut self.files[file] {
            cached.records[job] = Record::of(state, &self.jobs[job], self.table);
            self.has_changed |= cached.records[job].is_some();
        }
    }

    /// A file's blank rows: `counted` if this run has read it, or else the earlier run's count.
    pub fn blank_rows(&mut self, file: usize, counted: Option<u64>) -> u64 {
        let Some((_, cached)) = &mut self.files[file] else { return counted.unwrap_or(0) };
        cached.blank_rows = counted.unwrap_or(cached.blank_rows);
        cached.blank_rows
    }

    /// Saves only this run's jobs and files. A failure costs only time, so it is reported as a note.
    pub fn save(self) {
        let Self { path, table, digests, files, columns, has_changed: true, .. } = self else { return };
        // A text file's encoding may show only late in it. A run that did not read it would lack that note.
        if table.has_late_note.load(std::sync::atomic::Ordering::Relaxed) {
            return;
        }
        let files = files.into_iter().zip(&table.files).filter_map(|(entry, file)| {
            let (name, CachedFile { mut absent, blank_rows, records, is_known }) = entry?;
            absent.extend(file.absent());
            let records = records.into_iter().zip(&digests).filter(|(_, digest)| digest.is_some());
            Some((
                name,
                CachedFile { absent, blank_rows, records: records.map(|(record, _)| record).collect(), is_known },
            ))
        });
        let stored = Stored { files: files.collect(), columns, jobs: digests.into_iter().flatten().collect() };
        if let Err(error) = state::write(path, &stored) {
            table
                .notes
                .add(format!("what was measured of its files cannot be kept for the next run: {}", error.kind()));
        }
    }
}

pub(crate) fn file_digests(table: &Table) -> Vec<Option<String>> {
    let mut masked: Vec<_> = table.masked.iter().collect();
    masked.sort();
    let shared = digest(&format!("{} {masked:?} {}", *PROGRAM, table.reading()));
    table.files.iter().map(|file| Some(digest(&format!("{shared} {}", file.identity()?)))).collect()
}

/// `None`, with a note on the table, if the file is there and cannot be used.
pub(crate) fn read<T: Default + DeserializeOwned>(path: &Path, table: &Table) -> Option<T> {
    let note = |cause| format!("what earlier runs kept of its files {cause}, so it is dropped and all are read");
    state::read(path).map_err(|cause| table.notes.add(note(cause))).ok()
}
