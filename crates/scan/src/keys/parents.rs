//! A lookup index of a parent table's keys, so that only a child table's orphans need to be collected.

use std::fmt;

use super::bag::{hash, packed, spelled};
use super::{Dense, Encoded, KeyMultiset, SpillPool};

/// How many keys are looked up together, so that their cache misses overlap.
const TOGETHER: usize = 32;

pub(crate) enum Parents<'a> {
    Dense(Dense),
    Index(Index<'a>),
}

/// Which of a table's keys are collected.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Sieve<'a> {
    All,
    Except(&'a Parents<'a>),
    Among(&'a Parents<'a>),
}

/// An open-addressed hash table that maps each key to its position in the bag.
pub(crate) struct Index<'a> {
    runs: Vec<(&'a [u8], bool)>,
    /// 0 if empty. Otherwise, high bits first: 16 of the key's hash, 16 for its run (from 1), and 32 for its offset.
    slots: Vec<u64>,
}

impl<'a> Parents<'a> {
    /// Indexes the keys of `bag`. `None` if that would take too much memory.
    pub fn of(bag: &'a KeyMultiset, pool: &SpillPool) -> Option<Self> {
        let runs = bag.held()?;
        if let Some(mut dense) = bag.span().and_then(|span| Dense::within(span, bag.bytes().min(pool.most / 8))) {
            runs.iter().flat_map(|(bytes, _)| packed(bytes)).for_each(|key| dense.insert(key));
            return Some(Self::Dense(dense));
        }
        let slots = (bag.len() * 2).next_power_of_two();
        let fits = runs.len() < u16::MAX.into() && runs.iter().all(|(bytes, _)| u32::try_from(bytes.len()).is_ok());
        (fits && slots * 8 <= pool.most / 4 && pool.take(slots * 8)).then(|| Self::Index(Index::new(runs, slots)))
    }

    /// Adds to `bag` each key that is here, if `is_wanted_here`, or else each that is not.
    pub(super) fn sift<'k>(
        &self,
        mut keys: impl Iterator<Item = Encoded<'k>>,
        is_wanted_here: bool,
        bag: &mut KeyMultiset,
    ) {
        let index = match self {
            Self::Index(index) => index,
            Self::Dense(dense) => {
                let has = |key: &Encoded| matches!(key, Encoded::Packed(key) if dense.contains(*key));
                return keys.filter(|key| has(key) == is_wanted_here).for_each(|key| bag.add(key));
            }
        };
        let mut some = Vec::with_capacity(TOGETHER);
        loop {
            some.clear();
            some.extend(keys.by_ref().take(TOGETHER).map(|key| (key, hash(key), 0)));
            if some.is_empty() {
                return;
            }
            // Two short loops of independent loads prefetch what the third will read.
            some.iter_mut().for_each(|(_, hash, slot)| *slot = index.slots[index.start(*hash)]);
            std::hint::black_box(some.iter().fold(0, |any, (.., slot)| any | index.touch(*slot)));
            some.iter()
                .filter(|(key, hash, _)| index.find(*key, *hash).is_ok() == is_wanted_here)
                .for_each(|(key, ..)| bag.add(*key));
        }
    }
}

impl<'a> Index<'a> {
    fn new(runs: Vec<(&'a [u8], bool)>, slots: usize) -> Self {
        let mut index = Self { runs: runs.clone(), slots: vec![0; slots] };
        for (number, (bytes, is_packed)) in (1u64..).zip(runs) {
            let mut offset = 0;
            let mut insert = |key, length: usize| {
                let hash = hash(key);
                if let Err(free) = index.find(key, hash) {
                    index.slots[free] = hash << 48 | number << 32 | offset;
                }
                offset += length as u64;
            };
            match is_packed {
                true => packed(bytes).for_each(|key| insert(Encoded::Packed(key), 8)),
                false => spelled(bytes).for_each(|(key, whole)| insert(key, whole.len())),
            }
        }
        index
    }

    /// The first slot to probe. It uses the hash's top bits, as runs do, so the index is filled sequentially.
    #[inline]
    fn start(&self, hash: u64) -> usize {
        hash.unbounded_shr(64 - self.slots.len().ilog2()) as usize
    }

    /// The free slot where the key would go, if it is not there.
    #[inline]
    fn find(&self, key: Encoded, hash: u64) -> Result<(), usize> {
        let mut place = self.start(hash);
        loop {
            match self.slots[place] {
                0 => return Err(place),
                slot if slot >> 48 == hash & 0xffff && self.key(slot) == Some(key) => return Ok(()),
                _ => place = (place + 1) & (self.slots.len() - 1),
            }
        }
    }

    #[inline]
    fn bytes(&self, slot: u64) -> Option<(&'a [u8], bool)> {
        let (bytes, is_packed) = self.runs.get(usize::from((slot >> 32) as u16).wrapping_sub(1))?;
        Some((bytes.get(slot as u32 as usize..)?, *is_packed))
    }

    #[inline]
    fn key(&self, slot: u64) -> Option<Encoded<'a>> {
        match self.bytes(slot)? {
            (bytes, true) => packed(bytes).next().map(Encoded::Packed),
            (bytes, false) => spelled(bytes).next().map(|(key, _)| key),
        }
    }

    /// Reads the one or two cache lines that a key of a usual length is in.
    #[inline]
    fn touch(&self, slot: u64) -> u8 {
        let bytes = self.bytes(slot).map_or(&[][..], |(bytes, _)| bytes);
        bytes.first().unwrap_or(&0) | bytes.get(40).unwrap_or(&0)
    }
}

impl fmt::Debug for Parents<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Parents")
    }
}
