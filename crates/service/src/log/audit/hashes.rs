//! Recomputes the log's Merkle tree from its entries, and reports where it differs from the stored hashes.

use std::collections::HashMap;
use std::ops::Range;

use hallmark_proof::Checkpoint;
use hallmark_proof::merkle::{self, Hash, Node};
use hallmark_store::{LogRow, Transaction};

use crate::Result;
use crate::log::audit::{Audit, FaultKind};
use crate::log::tree::parse_hash;

/// How many positions on each side are searched for a moved entry.
const NEARBY: u64 = 64;

#[derive(Default)]
pub(crate) struct Walk {
    size: u64,
    /// The hashes of the complete subtrees so far, the largest first.
    edge: Vec<Hash>,
    /// The root at each checkpoint's size, filled in when the walk gets there.
    roots: HashMap<u64, Option<Hash>>,
}

/// The stored hashes needed to check `rows`, which start at `first` or after a gap.
pub(crate) async fn stored(transaction: &mut Transaction, first: u64, rows: &[LogRow]) -> Result<HashMap<Node, Hash>> {
    let (start, end) =
        (first.saturating_sub(NEARBY), rows.last().map_or(first, |row| row.position).saturating_add(NEARBY));
    let mut all = HashMap::new();
    for level in 0..=end.ilog2() {
        let found = transaction.nodes(level, start >> level..end >> level).await?;
        all.extend(found.into_iter().filter_map(|(index, hash)| Some((Node { level, index }, parse_hash(&hash)?))));
    }
    Ok(all)
}

/// `entry 4 is`, or `entries 4 to 7 are`.
pub(crate) fn span(entries: Range<u64>) -> String {
    match entries.end - entries.start {
        1 => format!("entry {} is", entries.start),
        _ => format!("entries {} to {} are", entries.start, entries.end - 1),
    }
}

impl Walk {
    pub fn noting(sizes: impl Iterator<Item = u64>) -> Self {
        Self { roots: sizes.map(|size| (size, None)).collect(), ..Self::default() }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { size: self.size, root: merkle::root(&self.edge) }
    }

    pub fn passed_through(&self, checkpoint: &Checkpoint) -> bool {
        *checkpoint == Checkpoint::empty() || self.roots.get(&checkpoint.size) == Some(&Some(checkpoint.root))
    }

    /// Checks one row. After a fault it continues with the stored hash, so that each fault is reported once.
    pub fn step(&mut self, row: &LogRow, stored: &HashMap<Node, Hash>, audit: &mut Audit) {
        let (index, leaf_at) = (row.position, |index| stored.get(&Node { level: 0, index }).copied());
        if index > self.size {
            audit.add(FaultKind::Log, format!("{} missing: removed from the log", span(self.size..index)));
            while let Some(leaf) = leaf_at(self.size).filter(|_| self.size < index) {
                self.push(leaf, stored, audit);
            }
            self.size = index;
        }
        let (actual, recorded) = (merkle::leaf_hash(row.entry.as_bytes()), leaf_at(index));
        if recorded != Some(actual) {
            let mut nearby = index.saturating_sub(NEARBY)..index.saturating_add(NEARBY);
            let what = match nearby.find(|other| leaf_at(*other) == Some(actual)) {
                Some(other) => format!("was written as entry {other}: entries have been reordered or removed"),
                None if recorded.is_some() => "has been edited".to_owned(),
                None => "has no hash".to_owned(),
            };
            audit.add(FaultKind::Log, format!("entry {index} {what}"));
        }
        self.push(recorded.unwrap_or(actual), stored, audit);
    }

    fn push(&mut self, leaf: Hash, stored: &HashMap<Node, Hash>, audit: &mut Audit) {
        let mut hash = leaf;
        for level in 1..=self.size.trailing_ones() {
            let (node, actual) = (
                Node { level, index: self.size >> level },
                merkle::node_hash(&self.edge.pop().unwrap_or_default(), &hash),
            );
            if stored.get(&node) != Some(&actual) {
                let leaves = span(node.index << level..self.size + 1);
                audit.add(FaultKind::Log, format!("{leaves} not those that were hashed together: edited or reordered"));
            }
            hash = stored.get(&node).copied().unwrap_or(actual);
        }
        self.edge.push(hash);
        self.size += 1;
        if let Some(root) = self.roots.get_mut(&self.size) {
            *root = Some(merkle::root(&self.edge));
        }
    }
}
