//! Where each table's state is kept between runs, and the searches for keys that build on it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use hallmark_measure::{Metric, Request, TableId};

use super::Files;
use crate::keys::{Found, Search, Searches, Side, SpillPool};
use crate::{pass, storage};

impl Files {
    pub(super) fn has_masked_neighbour(&self, table: usize) -> bool {
        self.tables.iter().enumerate().any(|(other, opened)| other != table && !opened.masked.is_empty())
    }

    pub(super) fn cache_path(&self, position: usize) -> Option<PathBuf> {
        let (table, masks) = self.cache_name(position)?;
        Some(self.options.state.as_ref()?.join(format!("{table}-{masks}")))
    }

    /// The digests of a table's path and of its masks. A contract may describe one table twice, and each gets its own.
    fn cache_name(&self, position: usize) -> Option<(String, String)> {
        let table = Some(&self.tables[position]).filter(|table| self.options.state.is_some() && !table.is_in_memory)?;
        let earlier = self.tables[..position].iter().filter(|other| other.path == table.path).count();
        let masks = (table.masked.iter().collect::<BTreeSet<_>>(), self.has_masked_neighbour(position));
        Some((
            pass::digest(&format!("{:?} {earlier}", storage::real(&table.path).ok()?)),
            pass::digest(&format!("{masks:?}")),
        ))
    }

    /// What was kept before a column was masked may hold its values, and this run may not get to replace it.
    pub(super) fn drop_state_with_other_masks(&self) {
        let unread = (0..self.tables.len()).filter(|table| !self.passed.contains(table));
        let current: HashMap<_, _> = unread.filter_map(|table| self.cache_name(table)).collect();
        let folder = self.options.state.iter().filter(|_| !current.is_empty());
        for entry in folder.flat_map(std::fs::read_dir).flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let mut parts = name.split(['-', '.']);
            if parts.next().and_then(|table| current.get(table)).is_some_and(|masks| parts.next() != Some(masks)) {
                _ = std::fs::remove_file(entry.path());
            }
        }
    }

    /// A request as a search for keys, if it is one.
    pub(super) fn search<'a>(&'a self, request: &'a Request) -> Option<Search<'a>> {
        let side = |table: &TableId, key| Side { table: &self.tables[table.0], key };
        match &request.metric {
            Metric::DuplicateCount(key) => Some(Search { own: side(&request.table, key), parent: None }),
            Metric::Orphans { key, parent, parent_key } => {
                Some(Search { own: side(&request.table, key), parent: Some(side(parent, parent_key)) })
            }
            _ => None,
        }
    }

    /// The file of each table that keeps its searches' results, by the table's position.
    pub(super) fn search_files(&self, requests: &[Request]) -> HashMap<usize, PathBuf> {
        let tables: HashSet<_> =
            requests.iter().filter(|request| self.search(request).is_some()).map(|request| request.table.0).collect();
        let first = tables.into_iter().filter(|table| !self.passed.contains(table));
        first.filter_map(|table| Some((table, self.cache_path(table)?.with_extension("keys")))).collect()
    }

    /// Each search that an earlier result and the new files answer. After an error, the full search says what is wrong.
    pub(super) fn updated(&self, requests: &[Request], files: &HashMap<usize, PathBuf>) -> Vec<Option<Found>> {
        let earlier: HashMap<_, Searches> = files
            .iter()
            .map(|(table, path)| (*table, pass::read_state(path, &self.tables[*table]).unwrap_or_default()))
            .collect();
        let update = |request: &Request| {
            let search = self.search(request)?;
            let earlier = earlier.get(&request.table.0)?.get(&search.digest())?;
            search.update(earlier, &self.options, &SpillPool::new(self.limits(), 2)).ok()?
        };
        requests.iter().map(update).collect()
    }

    /// A failure to save costs only time, and the file beside it has the note.
    pub(super) fn keep_searches(&self, requests: &[Request], found: &[Option<Found>], files: &HashMap<usize, PathBuf>) {
        let mut all: HashMap<_, _> = files.keys().map(|table| (*table, Searches::new())).collect();
        for (request, found) in requests.iter().zip(found) {
            if let (Some(kept), Some(search), Some(found)) =
                (all.get_mut(&request.table.0), self.search(request), found)
            {
                kept.extend(
                    search.earlier(found, self.has_masked_neighbour(request.table.0)).map(|one| (search.digest(), one)),
                );
            }
        }
        all.iter().for_each(|(table, kept)| _ = pass::write_state(&files[table], kept));
    }
}
