//! Where each table's state is kept between runs, and the searches for keys that build on it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use hallmark_measure::Request;

use super::Files;
use crate::keys::{Search, Searched, Searches, Side, SpillPool};
use crate::table::Table;
use crate::{pass, state, storage};

impl Files {
    /// Names the next table after its path. A contract may describe one table twice, and each gets its own name.
    pub(super) fn name_in_state(&mut self, table: &Table) {
        let (earlier, is_kept) =
            (self.opened.entry(table.path.clone()).or_default(), self.options.state.is_some() && !table.is_in_memory);
        let path = is_kept.then(|| storage::real(&table.path).ok()).flatten();
        self.state_names.push(path.map(|path| state::digest(&format!("{path:?} {earlier}"))));
        *earlier += 1;
        self.masked_tables += usize::from(!table.masked.is_empty());
    }

    pub(super) fn has_masked_neighbour(&self, table: usize) -> bool {
        self.masked_tables > usize::from(!self.tables[table].masked.is_empty())
    }

    pub(super) fn cache_path(&self, position: usize) -> Option<PathBuf> {
        let (table, masks) = self.cache_name(position)?;
        Some(self.options.state.as_ref()?.join(format!("{table}-{masks}")))
    }

    /// A table's name in the state folder, and the digest of its masks.
    fn cache_name(&self, position: usize) -> Option<(String, String)> {
        let name = self.state_names[position].clone()?;
        let masks = (self.tables[position].masked.iter().collect::<BTreeSet<_>>(), self.has_masked_neighbour(position));
        Some((name, state::digest(&format!("{masks:?}"))))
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
        let mut sides = super::plan::keys_of(request).map(|(table, key)| Side { table: &self.tables[table.0], key });
        Some(Search { own: sides.next()?, parent: sides.next() })
    }

    /// The file of each table that keeps its searches' results, by the table's position.
    pub(super) fn search_files(&self, requests: &[Request]) -> HashMap<usize, PathBuf> {
        let tables: HashSet<_> =
            requests.iter().filter(|request| self.search(request).is_some()).map(|request| request.table.0).collect();
        let first = tables.into_iter().filter(|table| !self.passed.contains(table));
        first.filter_map(|table| Some((table, self.cache_path(table)?.with_extension("keys")))).collect()
    }

    /// Each search that an earlier result and the new files answer. After an error, the full search says what is wrong.
    pub(super) fn updated(&self, requests: &[Request], files: &HashMap<usize, PathBuf>) -> Vec<Option<Searched>> {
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
    pub(super) fn keep_searches(
        &self,
        requests: &[Request],
        found: &[Option<Searched>],
        files: &HashMap<usize, PathBuf>,
    ) {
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
        all.iter().for_each(|(table, kept)| _ = state::write(&files[table], kept));
    }
}
