//! Values packed end to end. As structures, the claims and traces of a graph would take five times the room.

use serde::{Deserialize, Serialize};

/// The packed values, then where each starts, and last where they end. Nothing of it is stored, so its form may change.
#[derive(Clone)]
pub(super) struct Records(Box<[u8]>);

#[derive(Default)]
pub(super) struct Packer {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Packer {
    pub fn push(&mut self, value: &impl Serialize) {
        self.starts.push(self.bytes.len());
        self.bytes = postcard::to_extend(value, std::mem::take(&mut self.bytes)).expect("each list knows its length");
    }

    pub fn finish(mut self) -> Records {
        self.starts.push(self.bytes.len());
        let width = width(self.bytes.len() + self.starts.len() * 2);
        self.starts.iter().for_each(|start| self.bytes.extend(&start.to_le_bytes()[..width]));
        // A copy fits a gap in the heap, where shrinking would make one.
        Records(self.bytes.as_slice().into())
    }
}

impl Records {
    pub fn of(value: &impl Serialize) -> Self {
        let mut packer = Packer::default();
        packer.push(value);
        packer.finish()
    }

    pub fn len(&self) -> usize {
        (self.0.len() - self.end()) / width(self.0.len()) - 1
    }

    /// `T` is the type that was packed there or, if that was a tuple, its first members. The others are not read.
    pub fn get<'a, T: Deserialize<'a>>(&'a self, position: usize) -> T {
        postcard::from_bytes(self.bytes(position)).expect("it is read as it was packed")
    }

    pub fn bytes(&self, position: usize) -> &[u8] {
        let (table, width) = (self.end(), width(self.0.len()));
        &self.0[self.number(table + position * width)..self.number(table + (position + 1) * width)]
    }

    fn end(&self) -> usize {
        self.number(self.0.len() - width(self.0.len()))
    }

    fn number(&self, at: usize) -> usize {
        self.0[at..at + width(self.0.len())].iter().rfold(0, |number, byte| number << 8 | usize::from(*byte))
    }
}

/// The bytes of a position, in records of this size.
fn width(size: usize) -> usize {
    if size <= usize::from(u16::MAX) { 2 } else { size_of::<usize>() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_comes_back_on_both_sides_of_the_size_at_which_positions_widen() {
        for size in (0..3).chain(65_505..65_545) {
            let (long, mut packer) = ("x".repeat(size), Packer::default());
            packer.push(&("売上", 7u32));
            packer.push(&long);
            packer.push(&());
            packer.push(&u64::MAX);
            let records = packer.finish();
            assert_eq!((records.len(), records.get(0), records.get(0)), (4, ("売上", 7u32), "売上"));
            assert_eq!((records.get(1), records.bytes(2), records.get(3)), (&*long, &[][..], u64::MAX));
        }
        assert_eq!(Packer::default().finish().len(), 0);
    }
}
