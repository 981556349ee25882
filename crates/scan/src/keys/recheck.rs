//! Brings an earlier run's duplicates and orphans up to date from the files that have been added since.
//!
//! No key is stored but the samples. The earlier files are searched only for the new keys, and a Parquet row group
//! whose range or zone map cannot hold one is not read. The result is exactly that of a full search.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashSet};

use hallmark_measure::{Comparison, Field, Key, Kind, Predicate, Value};
use hallmark_text::names;
use serde::{Deserialize, Serialize};

use super::zone_map::ZoneMap;
use super::{Found, KeyMultiset, Parents, Sieve, SpillPool, duplicates, orphans};
use crate::pass::{self, Job, PassContext, Reading, State};
use crate::table::{Table, Work};
use crate::{Options, Result, state};

/// What a table's searches found, by the digest of each search.
pub(crate) type Searches = BTreeMap<String, Earlier>;

/// A search's result, with the digests of the files that it covered.
#[derive(Serialize, Deserialize)]
pub(crate) struct Earlier {
    searched: Searched,
    files: HashSet<String>,
    parent_files: HashSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Searched {
    pub found: Found,
    /// For duplicates, by the digest of each file that has one.
    zone_maps: BTreeMap<String, ZoneMap>,
}

/// A search for a key's duplicates or, with a parent, for its orphans.
pub(crate) struct Search<'a> {
    pub own: Side<'a>,
    pub parent: Option<Side<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub table: &'a Table,
    pub key: &'a Key,
}

impl Search<'_> {
    pub fn digest(&self) -> String {
        state::digest(&format!("{:?} {:?}", self.own.key, self.parent.map(|parent| (&parent.table.path, parent.key))))
    }

    /// The full search. `keys` may be only those that an index of the parent's lacks.
    pub fn run(&self, keys: &KeyMultiset, parents: Option<&KeyMultiset>, pool: &SpillPool) -> Result<Searched> {
        Ok(match parents {
            Some(parents) => Searched { found: orphans(keys, parents, pool)?, zone_maps: BTreeMap::new() },
            None => Searched { found: duplicates(keys, pool)?, zone_maps: self.own.zone_maps(keys) },
        })
    }

    /// What to keep of a result. `is_masked` says that another table of the run has a masked column.
    pub fn earlier(&self, searched: &Searched, is_masked: bool) -> Option<Earlier> {
        let mut is_masked = is_masked;
        for Side { table, key } in self.sides() {
            key.visit_fields(&mut |field| is_masked |= table.masked.contains(&names::fold(&field.column)));
        }
        let files = |side: Side| side.table.file_digests().iter().cloned().collect::<Option<HashSet<_>>>();
        let parent_files = self.parent.map_or(Some(HashSet::new()), files)?;
        let is_kept = self.is_plain() && !(is_masked && searched.found.count > 0);
        let mut searched = searched.clone();
        searched.zone_maps.retain(|_, _| !is_masked);
        Some(Earlier { searched, files: files(self.own).filter(|_| is_kept)?, parent_files })
    }

    /// Whether no file's numbers or dates are read by conventions that other files show.
    pub fn is_plain(&self) -> bool {
        self.sides().all(|side| side.table.survey.get().is_none())
    }

    /// `None` if it takes a full search.
    pub fn update(&self, earlier: &Earlier, options: &Options, pool: &SpillPool) -> Result<Option<Searched>> {
        let Searched { found, zone_maps } = &earlier.searched;
        let (is_clean, own) = (found.count == 0, self.own.compared(&earlier.files));
        let parent = self.parent.map(|side| (side, side.compared(&earlier.parent_files)));
        // Fewer rows bring no fault, and nor do more parents. Either could end one, though.
        let is_parent_usable = |(_, files): &(Side, Files)| !files.has_lost && (is_clean || !files.has_new());
        if (own.has_lost && !is_clean) || !parent.iter().all(is_parent_usable) || own.is_mostly_new {
            return Ok(None);
        }

        let first = &self.own.key.parts[0];
        let ends = [Ordering::Less, Ordering::Greater].map(|end| Job::Extreme(first, &Predicate::Always, end));
        let jobs: Vec<_> = [Job::Keys(self.own.key, Sieve::All)]
            .into_iter()
            .chain(ends.into_iter().filter(|_| has_range(first)))
            .collect();
        let (mut new, range) = collect(self.own.table, &jobs, &own.without(Reading::Again), None, options, pool)?;

        let (side, mut files) =
            parent.map_or((self.own, own.without(Reading::Whole)), |(side, files)| (side, files.each));
        if new.len() == 0 {
            files.iter_mut().filter(|file| **file == Reading::Again).for_each(|file| *file = Reading::Not);
        }
        let (key, index) = (within(side.key, first.kind, range), Parents::of(&new, pool));
        let job = Job::Keys(&key, index.as_ref().map_or(Sieve::All, Sieve::Among));
        let (zones, digests) = (new.zone_maps.zones(), side.table.file_digests());
        let skips = |work: &Work| {
            let map = digests[work.file].as_ref().and_then(|digest| zone_maps.get(digest));
            !work.rows().is_empty()
                && map.zip(zones.as_ref()).is_some_and(|(map, zones)| !map.may_hold(zones, work.rows()))
        };
        let (known, _) = collect(side.table, &[job], &files, Some(&skips), options, pool)?;
        drop(index);
        if self.parent.is_some() {
            let found = found.clone().plus(&orphans(&new, &known, pool)?, u64::saturating_add);
            return Ok(Some(Searched { found, zone_maps: BTreeMap::new() }));
        }
        let kept = digests.iter().flatten().filter_map(|digest| Some((digest.clone(), zone_maps.get(digest)?.clone())));
        let zone_maps = kept.chain(self.own.zone_maps(&new)).collect();
        // The earlier result has counted the repeats among the known keys already.
        let counted = duplicates(&known, pool)?.count;
        new.merge(known);
        let mut found = found.clone().plus(&duplicates(&new.closed(pool)?, pool)?, u64::max);
        found.count -= counted;
        Ok(Some(Searched { found, zone_maps }))
    }

    fn sides(&self) -> impl Iterator<Item = Side<'_>> {
        [self.own].into_iter().chain(self.parent)
    }
}

/// How a table's files compare with those of an earlier search.
struct Files {
    /// `Again` for one that the search covered, and `Whole` for a new one.
    each: Vec<Reading>,
    has_lost: bool,
    is_mostly_new: bool,
}

impl Side<'_> {
    /// Only files that have typed columns come in row groups, which can be skipped.
    fn zone_maps(&self, keys: &KeyMultiset) -> BTreeMap<String, ZoneMap> {
        let maps = keys.zone_maps.0.iter().filter(|_| self.table.stored.is_some());
        maps.filter_map(|(file, map)| self.table.file_digests()[*file].clone().zip(map.clone())).collect()
    }
    fn compared(&self, earlier: &HashSet<String>) -> Files {
        let is_known = |digest: &Option<String>| digest.as_ref().is_some_and(|digest| earlier.contains(digest));
        let known: Vec<_> = self.table.file_digests().iter().map(is_known).collect();
        let kept = || self.table.files.iter().zip(&known).filter(|(_, is_known)| **is_known);
        Files {
            each: known.iter().map(|is_known| if *is_known { Reading::Again } else { Reading::Whole }).collect(),
            has_lost: kept().count() != earlier.len(),
            is_mostly_new: kept().map(|(file, _)| file.stamp.bytes).sum::<u64>() < self.table.bytes() / 2,
        }
    }
}

impl Files {
    fn has_new(&self) -> bool {
        self.each.contains(&Reading::Whole)
    }

    fn without(&self, left_out: Reading) -> Vec<Reading> {
        self.each.iter().map(|file| if *file == left_out { Reading::Not } else { *file }).collect()
    }
}

/// The keys that the first job collects from these files, and the values of the other jobs.
fn collect(
    table: &Table,
    jobs: &[Job],
    files: &[Reading],
    skips: Option<&(dyn Fn(&Work) -> bool + Sync)>,
    options: &Options,
    pool: &SpillPool,
) -> Result<(KeyMultiset, Vec<Value>)> {
    let setting = PassContext {
        options,
        pool,
        cache: None,
        neighbour_masks: false,
        is_repeat: true,
        files: Some(files),
        skips,
        answered: &[],
    };
    let (mut keys, mut values) = (KeyMultiset::default(), Vec::new());
    for state in pass::run(table, jobs, &setting)? {
        match State::finish(state?) {
            Ok(measured) => values.push(measured.value),
            Err(bag) => keys = bag.closed(pool)?,
        }
    }
    Ok((keys, values))
}

/// Whether Parquet's statistics can show that a row group has no value of this field in a range.
fn has_range(field: &Field) -> bool {
    field.steps.is_empty() && matches!(field.kind, Kind::Integer | Kind::Date | Kind::Timestamp)
}

/// The key, only where its first part is between the two ends of `range`, which are of this kind.
fn within(key: &Key, kind: Kind, range: Vec<Value>) -> Key {
    let first = &key.parts[0];
    let is_usable = |(_, end): &(Comparison, Value)| has_range(first) && first.kind == kind && *end != Value::Null;
    let ends = [Comparison::AtLeast, Comparison::AtMost].into_iter().zip(range).filter(is_usable);
    let tests = ends.map(|(comparison, end)| Predicate::Compare(first.clone(), comparison, end));
    Key { filter: Predicate::And(tests.chain([key.filter.clone()]).collect()), ..key.clone() }
}
