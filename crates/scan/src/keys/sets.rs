//! Sets of keys in memory.

use foldhash::HashMap;

use super::Encoded;

/// The row count of each key.
#[derive(Default)]
pub(crate) struct Counts {
    packed: HashMap<u64, u64>,
    spelled: HashMap<Box<[u8]>, u64>,
}

/// A bitmap of integers, starting at `least`.
#[derive(Default)]
pub(crate) struct Dense {
    least: u64,
    words: Vec<u64>,
}

impl Counts {
    /// Counts a key, and returns whether it is new.
    pub fn add(&mut self, key: Encoded) -> bool {
        let rows = match key {
            Encoded::Packed(packed) => self.packed.entry(packed).or_default(),
            Encoded::Bytes(bytes) => match self.spelled.get_mut(bytes) {
                Some(rows) => rows,
                None => self.spelled.entry(bytes.into()).or_default(),
            },
        };
        *rows += 1;
        *rows == 1
    }

    #[inline]
    pub fn contains(&self, key: Encoded) -> bool {
        match key {
            Encoded::Packed(packed) => self.packed.contains_key(&packed),
            Encoded::Bytes(bytes) => self.spelled.contains_key(bytes),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Encoded<'_>, u64)> {
        let packed = self.packed.iter().map(|(key, rows)| (Encoded::Packed(*key), *rows));
        packed.chain(self.spelled.iter().map(|(key, rows)| (Encoded::Bytes(key), *rows)))
    }

    pub fn clear(&mut self) {
        self.packed.clear();
        self.spelled.clear();
    }
}

impl Dense {
    /// An empty set for the numbers of this span, unless it would take over `most_bytes`.
    pub(super) fn within((least, greatest): (u64, u64), most_bytes: usize) -> Option<Self> {
        let words = usize::try_from((greatest - least) / 64 + 1).ok().filter(|words| *words <= most_bytes / 8)?;
        Some(Self { least, words: vec![0; words] })
    }

    /// Clears the set, and sizes it for the numbers below `end`.
    pub(super) fn reset(&mut self, end: u64) {
        self.words.clear();
        self.words.resize(end.div_ceil(64) as usize, 0);
    }

    #[inline]
    pub(super) fn insert(&mut self, key: u64) {
        let place = key - self.least;
        self.words[(place / 64) as usize] |= 1 << (place % 64);
    }

    #[inline]
    pub(super) fn contains(&self, key: u64) -> bool {
        let place = key.wrapping_sub(self.least);
        usize::try_from(place / 64)
            .ok()
            .and_then(|word| self.words.get(word))
            .is_some_and(|word| word >> (place % 64) & 1 == 1)
    }
}
