//! All the keys of a table, split by hash into partitions that are searched apart and in parallel.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use hallmark_measure::SAMPLE_LIMIT;
use rayon::prelude::*;

use super::Encoded;
use super::encode::{push_bytes, take_bytes};

const PARTITIONS: usize = 256;

#[derive(Default)]
pub(crate) struct Bag {
    /// Empty until the first key comes.
    partitions: Vec<Partition>,
}

#[derive(Default, Clone)]
struct Partition {
    packed: Vec<u64>,
    /// Each key after its length.
    bytes: Vec<u8>,
}

/// A bag that takes no more keys.
pub(crate) struct Sorted(Vec<Partition>);

/// The rows that a search counted, and the least few of their keys with the rows of each.
#[derive(Default)]
pub(crate) struct Found<'a> {
    pub count: u64,
    pub keys: Vec<(Encoded<'a>, u64)>,
}

impl Bag {
    pub fn add(&mut self, key: Encoded) {
        if self.partitions.is_empty() {
            self.partitions = vec![Partition::default(); PARTITIONS];
        }
        let partition = &mut self.partitions[partition_of(key)];
        match key {
            Encoded::Packed(packed) => partition.packed.push(packed),
            Encoded::Bytes(bytes) => push_bytes(&mut partition.bytes, bytes),
        }
    }

    pub fn merge(&mut self, other: Self) {
        if self.partitions.is_empty() {
            *self = other;
            return;
        }
        for (own, other) in self.partitions.iter_mut().zip(other.partitions) {
            own.packed.extend(other.packed);
            own.bytes.extend(other.bytes);
        }
    }

    pub fn sorted(mut self) -> Sorted {
        self.partitions.resize(PARTITIONS, Partition::default());
        self.partitions.par_iter_mut().for_each(|partition| partition.packed.sort_unstable());
        Sorted(self.partitions)
    }
}

impl Sorted {
    pub fn surplus(&self) -> Found<'_> {
        let search = |partition| Found::of(Partition::groups(partition).map(|(key, rows)| (key, rows, rows - 1)));
        self.0.par_iter().map(search).reduce(Found::default, Found::merge)
    }

    pub fn orphans(&self, parent: &Self) -> Found<'_> {
        let search = |(own, parent): (_, &Partition)| {
            let (spelled, mut packed) = (parent.spelled(), parent.packed.iter().peekable());
            Found::of(Partition::groups(own).map(|(key, rows)| {
                let has_parent = match key {
                    Encoded::Bytes(bytes) => spelled.contains_key(bytes),
                    Encoded::Packed(wanted) => {
                        while packed.next_if(|key| **key < wanted).is_some() {}
                        packed.peek() == Some(&&wanted)
                    }
                };
                (key, rows, if has_parent { 0 } else { rows })
            }))
        };
        self.0.par_iter().zip(&parent.0).map(search).reduce(Found::default, Found::merge)
    }
}

impl Partition {
    /// Each distinct key with its rows. The packed ones come in order.
    fn groups(&self) -> impl Iterator<Item = (Encoded<'_>, u64)> {
        let packed =
            self.packed.chunk_by(|left, right| left == right).map(|run| (Encoded::Packed(run[0]), run.len() as u64));
        packed.chain(self.spelled().into_iter().map(|(bytes, rows)| (Encoded::Bytes(bytes), rows)))
    }

    fn spelled(&self) -> HashMap<&[u8], u64> {
        let (mut rest, mut counts) = (&self.bytes[..], HashMap::default());
        while !rest.is_empty() {
            *counts.entry(take_bytes(&mut rest)).or_default() += 1;
        }
        counts
    }
}

impl<'a> Found<'a> {
    /// From each key, its rows, and how many of them count.
    fn of(groups: impl Iterator<Item = (Encoded<'a>, u64, u64)>) -> Self {
        let mut found = Self::default();
        for (key, rows, counted) in groups.filter(|(.., counted)| *counted > 0) {
            found.count += counted;
            found.keep(key, rows);
        }
        found
    }

    fn merge(mut self, other: Self) -> Self {
        self.count += other.count;
        other.keys.into_iter().for_each(|(key, rows)| self.keep(key, rows));
        self
    }

    fn keep(&mut self, key: Encoded<'a>, rows: u64) {
        let position = self.keys.partition_point(|(other, _)| *other < key);
        if position < SAMPLE_LIMIT {
            self.keys.insert(position, (key, rows));
            self.keys.truncate(SAMPLE_LIMIT);
        }
    }
}

fn partition_of(key: Encoded) -> usize {
    let hash = match key {
        Encoded::Packed(packed) => packed.wrapping_mul(0x9E37_79B9_7F4A_7C15),
        Encoded::Bytes(bytes) => FixedState::with_seed(0).hash_one(bytes),
    };
    (hash >> 56) as usize
}
