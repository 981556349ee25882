//! Finds the keys that repeat, and those that have no parent.

use hallmark_measure::SAMPLE_LIMIT;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::bag::{PARTITIONS, Partition, hash};
use super::{Counts, Dense, Encoded, KeyMultiset, SpillPool};
use crate::Result;

/// The largest size of the bitmaps that filter candidate duplicates.
const MAX_BITS: u64 = 1 << 26;
/// Fewer keys than this are not worth waking another thread for.
const FEW_KEYS: usize = 100;

/// The rows that a search counted, and the smallest few of their keys with a row count for each.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Found {
    pub count: u64,
    keys: Vec<(Owned, u64)>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Owned {
    Packed(u64),
    Bytes(Box<[u8]>),
}

/// The buffers that a worker reuses between partitions.
#[derive(Default)]
struct Scratch<'a> {
    keys: Partition<'a>,
    parents: Partition<'a>,
    seen: Dense,
    seen_twice: Dense,
    known: Counts,
    counted: Counts,
}

/// Counts duplicates. Only keys whose hashes collide can be equal, so only those are compared.
pub(crate) fn duplicates(bag: &KeyMultiset, pool: &SpillPool) -> Result<Found> {
    search(bag, pool, |Scratch { keys, seen, seen_twice, counted, .. }, _| {
        let bits = (keys.bytes as u64 * 4).next_power_of_two().min(MAX_BITS);
        let place = |key: Encoded| hash(key) & (bits - 1);
        seen.reset(bits);
        seen_twice.reset(bits);
        keys.each(pool, |key| match place(key) {
            place if seen.contains(place) => seen_twice.insert(place),
            place => seen.insert(place),
        })?;
        keys.each(pool, |key| _ = seen_twice.contains(place(key)) && counted.add(key))?;
        Ok(Found::of(counted, 1))
    })
}

pub(crate) fn orphans<'a>(bag: &'a KeyMultiset, parent: &'a KeyMultiset, pool: &SpillPool) -> Result<Found> {
    search(bag, pool, |Scratch { keys, parents, known, counted, .. }, number| {
        known.clear();
        parents.load(parent, number, pool)?;
        if keys.bytes * 8 < parents.bytes {
            // The child side is much smaller, so keep only the parent keys that it uses.
            keys.each(pool, |key| _ = counted.add(key))?;
            parents.each(pool, |key| _ = counted.contains(key) && known.add(key))?;
            counted.clear();
        } else {
            parents.each(pool, |key| _ = known.add(key))?;
        }
        keys.each(pool, |key| _ = !known.contains(key) && counted.add(key))?;
        Ok(Found::of(counted, 0))
    })
}

fn search<'a>(
    bag: &'a KeyMultiset,
    pool: &SpillPool,
    within: impl Fn(&mut Scratch<'a>, usize) -> Result<Found> + Sync + Send,
) -> Result<Found> {
    let partition = |scratch: &mut Scratch<'a>, number| {
        scratch.counted.clear();
        scratch.keys.load(bag, number, pool)?;
        if scratch.keys.bytes == 0 { Ok(Found::default()) } else { within(scratch, number) }
    };
    let together = if bag.len() < FEW_KEYS { PARTITIONS } else { PARTITIONS / 4 / rayon::current_num_threads() };
    let all = (0..PARTITIONS).into_par_iter().with_min_len(together);
    all.map_init(Scratch::default, partition).try_reduce(Found::default, |all, found| Ok(all.plus(&found, u64::max)))
}

impl Found {
    pub fn keys(&self) -> impl Iterator<Item = (Encoded<'_>, u64)> {
        self.keys.iter().map(|(key, rows)| (key.borrowed(), *rows))
    }

    /// Adds another search's rows. `rows` gives the row count of a key that both have.
    pub fn plus(mut self, other: &Self, rows: fn(u64, u64) -> u64) -> Self {
        self.count += other.count;
        for (key, theirs) in other.keys() {
            match self.keys.iter_mut().find(|(own, _)| own.borrowed() == key) {
                Some((_, ours)) => *ours = rows(*ours, theirs),
                None => self.keep(key, theirs),
            }
        }
        self
    }

    /// Counts the rows of each key beyond the first `allowed`.
    fn of(counts: &Counts, allowed: u64) -> Self {
        let mut found = Self::default();
        for (key, rows) in counts.iter().filter(|(_, rows)| *rows > allowed) {
            found.count += rows - allowed;
            found.keep(key, rows);
        }
        found
    }

    fn keep(&mut self, key: Encoded, rows: u64) {
        let position = self.keys.partition_point(|(other, _)| other.borrowed() < key);
        if position < SAMPLE_LIMIT {
            let key = match key {
                Encoded::Packed(packed) => Owned::Packed(packed),
                Encoded::Bytes(bytes) => Owned::Bytes(bytes.into()),
            };
            self.keys.insert(position, (key, rows));
            self.keys.truncate(SAMPLE_LIMIT);
        }
    }
}

impl Owned {
    fn borrowed(&self) -> Encoded<'_> {
        match self {
            Self::Packed(packed) => Encoded::Packed(*packed),
            Self::Bytes(bytes) => Encoded::Bytes(bytes),
        }
    }
}
