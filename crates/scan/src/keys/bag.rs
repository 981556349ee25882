//! A bag is a multiset of a table's keys, hash-partitioned so that the partitions can be searched in parallel.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::quality::FixedState;
use rayon::prelude::*;

use super::Encoded;
use super::encode::{push_bytes, take_bytes};
use super::spill_pool::{Block, SpillPool};
use super::zone_map::ZoneMaps;
use crate::Result;

const PARTITION_BITS: u32 = 9;
pub(super) const PARTITIONS: usize = 1 << PARTITION_BITS;
/// A larger partition is read in pieces. A single repeated key can make a partition arbitrarily large.
const MAX_LOADED: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct KeyMultiset {
    /// Keys not yet moved into a [`Run`]. `packed` ones fit 64 bits; `spelled` ones are length-prefixed bytes.
    packed: Vec<u64>,
    spelled: Vec<u8>,
    runs: Vec<Run>,
    /// Other workers' keys that are not yet in a [`Run`].
    merged: Vec<Self>,
    pub(super) zone_maps: ZoneMaps,
}

/// A block of keys, either all packed or all bytes, sorted by partition.
struct Run {
    block: Block,
    /// Where each partition ends.
    ends: Vec<usize>,
    keys: usize,
    /// The least and the greatest key, if the keys are packed.
    span: Option<(u64, u64)>,
}

/// One partition of a bag, which can be iterated several times.
#[derive(Default)]
pub(super) struct Partition<'a> {
    packed: Vec<u8>,
    spelled: Vec<u8>,
    unloaded: Vec<(&'a Run, Range<usize>)>,
    pub bytes: usize,
}

impl KeyMultiset {
    pub(super) fn add(&mut self, key: Encoded) {
        match key {
            Encoded::Packed(packed) => self.packed.push(packed),
            Encoded::Bytes(bytes) => push_bytes(&mut self.spelled, bytes),
        }
    }

    /// Adds keys as [`push_bytes`] writes them.
    pub(super) fn add_spelled(&mut self, keys: &[u8]) {
        self.spelled.extend_from_slice(keys);
    }

    pub(super) fn add_packed(&mut self, keys: impl Iterator<Item = u64>) {
        self.packed.extend(keys);
    }

    pub fn merge(&mut self, other: Self) {
        self.runs.extend(other.runs);
        self.merged.extend(other.merged);
        self.zone_maps.merge(other.zone_maps);
        self.merged.push(Self { packed: other.packed, spelled: other.spelled, ..Self::default() });
    }

    /// Moves the keys that have been added into runs, once they take `least` bytes.
    pub fn seal(&mut self, pool: &SpillPool, least: usize) -> Result<()> {
        if self.packed.len() * 8 > least {
            let keys = || self.packed.iter().map(|key| (Encoded::Packed(*key), key.to_le_bytes()));
            let span = self.packed.iter().fold((u64::MAX, 0), |(least, most), key| (least.min(*key), most.max(*key)));
            self.runs.push(Run::of(keys, Some(span), pool)?);
            self.packed.clear();
        }
        if self.spelled.len() > least {
            self.runs.push(Run::of(|| spelled(&self.spelled), None, pool)?);
            self.spelled.clear();
        }
        Ok(())
    }

    /// Moves every remaining key into a [`Run`]. A bag must be closed before it is searched.
    pub fn closed(mut self, pool: &SpillPool) -> Result<Self> {
        let (mut all, zone_maps) = (std::mem::take(&mut self.merged), std::mem::take(&mut self.zone_maps));
        all.push(self);
        let together = if all.iter().map(|bag| bag.packed.len() + bag.spelled.len()).sum::<usize>() < 10_000 {
            all.len()
        } else {
            1
        };
        all.par_iter_mut().with_min_len(together).try_for_each(|bag| bag.seal(pool, 0))?;
        Ok(Self { runs: all.into_iter().flat_map(|bag| bag.runs).collect(), zone_maps, ..Self::default() })
    }

    /// The least and the greatest key, if all are packed.
    pub(super) fn span(&self) -> Option<(u64, u64)> {
        let spans = self.runs.iter().map(|run| run.span);
        spans.reduce(|all, span| all.zip(span).map(|(all, span)| (all.0.min(span.0), all.1.max(span.1))))?
    }

    pub(super) fn bytes(&self) -> usize {
        self.runs.iter().map(|run| run.ends[PARTITIONS - 1]).sum()
    }

    pub(super) fn len(&self) -> usize {
        self.runs.iter().map(|run| run.keys).sum()
    }

    /// The bytes of each run, and whether its keys are packed. `None` if any is on disk.
    pub(super) fn held(&self) -> Option<Vec<(&[u8], bool)>> {
        self.runs
            .iter()
            .map(|run| if let Block::Held(bytes) = &run.block { Some((&bytes[..], run.span.is_some())) } else { None })
            .collect()
    }
}

impl Run {
    /// `keys` yields each key with the bytes to store for it.
    fn of<'k, B: AsRef<[u8]>, I: Iterator<Item = (Encoded<'k>, B)>>(
        keys: impl Fn() -> I,
        span: Option<(u64, u64)>,
        pool: &SpillPool,
    ) -> Result<Self> {
        let (mut next, mut total) = ([0; PARTITIONS], 0);
        let partitions: Vec<_> = keys().map(|(key, _)| (hash(key) >> (64 - PARTITION_BITS)) as u16).collect();
        for ((_, bytes), partition) in keys().zip(&partitions) {
            next[usize::from(*partition) % PARTITIONS] += bytes.as_ref().len();
        }
        for start in &mut next {
            total += std::mem::replace(start, total);
        }
        let mut block = vec![0; total];
        for ((_, bytes), partition) in keys().zip(&partitions) {
            let (bytes, next) = (bytes.as_ref(), &mut next[usize::from(*partition) % PARTITIONS]);
            block[*next..][..bytes.len()].copy_from_slice(bytes);
            *next += bytes.len();
        }
        Ok(Self { block: pool.keep(block)?, ends: next.to_vec(), keys: partitions.len(), span })
    }
}

impl<'a> Partition<'a> {
    /// Loads partition `number` of a bag, reusing this one's buffers.
    pub fn load(&mut self, bag: &'a KeyMultiset, number: usize, pool: &SpillPool) -> Result<()> {
        self.packed.clear();
        self.spelled.clear();
        (self.unloaded, self.bytes) = (Vec::new(), 0);
        for run in &bag.runs {
            let piece = number.checked_sub(1).map_or(0, |before| run.ends[before])..run.ends[number];
            self.bytes += piece.len();
            match run.span {
                _ if piece.is_empty() => {}
                _ if self.bytes > MAX_LOADED.min(pool.most) => self.unloaded.push((run, piece)),
                Some(_) => pool.read(&run.block, piece, &mut self.packed)?,
                None => pool.read(&run.block, piece, &mut self.spelled)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn each(&self, pool: &SpillPool, mut visit: impl FnMut(Encoded)) -> Result<()> {
        let (mut pieces, mut piece) = (self.unloaded.iter(), Vec::new());
        let mut keys = (&self.packed[..], &self.spelled[..]);
        loop {
            packed(keys.0).for_each(|key| visit(Encoded::Packed(key)));
            spelled(keys.1).for_each(|(key, _)| visit(key));
            let Some((run, range)) = pieces.next() else { return Ok(()) };
            piece.clear();
            pool.read(&run.block, range.clone(), &mut piece)?;
            keys = if run.span.is_some() { (&piece, &[]) } else { (&[], &piece) };
        }
    }
}

/// The hash only selects a partition or slot. Equality is always decided on the keys themselves.
#[inline(always)]
pub(super) fn hash(key: Encoded) -> u64 {
    match key {
        Encoded::Packed(packed) => {
            let product = u128::from(packed) * 0x9E37_79B9_7F4A_7C15;
            (product >> 64) as u64 ^ product as u64
        }
        Encoded::Bytes(bytes) => FixedState::with_seed(0).hash_one(bytes),
    }
}

pub(super) fn packed(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes)
}

/// Each key, without and with its length prefix.
pub(super) fn spelled(mut rest: &[u8]) -> impl Iterator<Item = (Encoded<'_>, &[u8])> {
    std::iter::from_fn(move || {
        let whole = Some(rest).filter(|rest| !rest.is_empty())?;
        let key = Encoded::Bytes(take_bytes(&mut rest));
        Some((key, &whole[..whole.len() - rest.len()]))
    })
}
