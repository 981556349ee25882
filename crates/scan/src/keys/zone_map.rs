//! Zone maps: roughly where in a file each range of an integer key lies.
//!
//! One stray key stretches a row group's minimum and maximum over every later key. A zone map still shows that the row
//! group cannot hold those.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::batch::Batch;
use crate::cells::{Cells, Digits, Values};

/// A zone is the values that differ only in this many low bits.
const ZONE_BITS: u32 = 16;
/// With more zones than this in a batch or in a file, keys are too scattered for a map to help.
const MAX_BATCH_ZONES: usize = 16;
const MAX_FILE_ZONES: usize = 1 << 14;

/// For each zone that a file has, a first and a last row that enclose its keys.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ZoneMap(BTreeMap<i64, (u64, u64)>);

/// By the position of each file that has been read. `None` for one that has no map.
#[derive(Default)]
pub(crate) struct ZoneMaps(pub BTreeMap<usize, Option<ZoneMap>>);

impl ZoneMap {
    pub fn may_hold(&self, zones: &BTreeSet<i64>, rows: &Range<u64>) -> bool {
        self.0.iter().any(|(zone, (first, last))| *first < rows.end && *last >= rows.start && zones.contains(zone))
    }

    fn of(cells: &Cells, batch: &Batch) -> Option<Self> {
        let zones = match &cells.values {
            Values::Exact { digits: Digits::I32(digits), scale: 0 } => zones_of(digits),
            Values::Exact { digits: Digits::I64(digits), scale: 0 } => zones_of(digits),
            _ => None,
        };
        Some(Self(zones?.into_iter().map(|zone| (zone, (batch.number(0), batch.number(batch.rows - 1)))).collect()))
    }

    fn plus(mut self, other: Self) -> Option<Self> {
        for (zone, rows) in other.0 {
            self.0.entry(zone).and_modify(|known| *known = (known.0.min(rows.0), known.1.max(rows.1))).or_insert(rows);
        }
        (self.0.len() <= MAX_FILE_ZONES).then_some(self)
    }
}

impl ZoneMaps {
    /// Adds a batch's values of a key's first part.
    pub fn add(&mut self, cells: &Cells, batch: &Batch) {
        if batch.rows > 0 && !matches!(self.0.get(&batch.order), Some(None)) {
            self.merge(Self([(batch.order, ZoneMap::of(cells, batch))].into()));
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (file, map) in other.0 {
            let merged = match self.0.remove(&file) {
                Some(known) => known.zip(map).and_then(|(known, map)| known.plus(map)),
                None => map,
            };
            self.0.insert(file, merged);
        }
    }

    /// The zones of all the files. `None` if one has no map.
    pub fn zones(&self) -> Option<BTreeSet<i64>> {
        let maps: Vec<_> = self.0.values().map(Option::as_ref).collect::<Option<_>>()?;
        Some(maps.into_iter().flat_map(|map| map.0.keys().copied()).collect())
    }
}

fn zones_of<T: Copy + Into<i64>>(values: &[T]) -> Option<Vec<i64>> {
    let (zone_of, mut zones) = (|value: &T| (*value).into() >> ZONE_BITS, Vec::new());
    for some in values.chunks(64) {
        // Neighbours are mostly in one zone, and the compiler vectorises this test.
        let differing = some.iter().fold(0, |any, value| any | ((*value).into() ^ some[0].into()));
        for zone in some[..if differing >> ZONE_BITS == 0 { 1 } else { some.len() }].iter().map(zone_of) {
            zones.extend((!zones.contains(&zone)).then_some(zone));
        }
        if zones.len() > MAX_BATCH_ZONES {
            return None;
        }
    }
    Some(zones)
}
