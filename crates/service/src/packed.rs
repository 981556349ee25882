//! Values that a server holds for every table, as deflated JSON. As they are, they would be most of its memory.

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::{fmt, io};

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use hallmark_contract::Outline;
use hallmark_governance::Dataset;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::locked;

/// Each unpacking copies the dictionary.
const DICTIONARY_BYTES: usize = 4096;

// Their tables are large and aligned, and making them for each value would leave the heap full of holes.
static DEFLATE: LazyLock<Mutex<Compress>> = LazyLock::new(|| Compress::new(Compression::default(), false).into());
thread_local!(static INFLATE: RefCell<Decompress> = Decompress::new(false).into());

pub trait Pack: Serialize + DeserializeOwned {
    /// The text of the first of its kind that was packed. The others have all its field names, and many of its values.
    fn dictionary() -> &'static OnceLock<Box<[u8]>>;
}

/// A value that unpacks itself when it is read, and stays so until it has gone unread between two calls of `tidy`.
pub struct Stowed<T> {
    /// `None` for one that would not come back the same.
    packed: Option<Box<[u8]>>,
    value: OnceLock<Box<T>>,
    was_read: AtomicBool,
}

impl Pack for Dataset {
    fn dictionary() -> &'static OnceLock<Box<[u8]>> {
        static FIRST: OnceLock<Box<[u8]>> = OnceLock::new();
        &FIRST
    }
}

impl Pack for Outline {
    fn dictionary() -> &'static OnceLock<Box<[u8]>> {
        static FIRST: OnceLock<Box<[u8]>> = OnceLock::new();
        &FIRST
    }
}

/// Only this process can unpack it.
pub(crate) fn pack<T: Pack>(value: &T) -> io::Result<Box<[u8]>> {
    let (text, mut deflate) = (serde_json::to_vec(value)?, locked(&DEFLATE));
    deflate.reset();
    deflate.set_dictionary(T::dictionary().get_or_init(|| text[..text.len().min(DICTIONARY_BYTES)].into()))?;
    let packed = pour(|packed| {
        let rest = &text[deflate.total_in() as usize..];
        Ok(deflate.compress_vec(rest, packed, FlushCompress::Finish)?)
    })?;
    // A copy fits a gap in the heap, where shrinking would make one.
    Ok(packed.as_slice().into())
}

pub(crate) fn unpack<T: Pack>(packed: &[u8]) -> io::Result<T> {
    let text = INFLATE.with_borrow_mut(|inflate| {
        inflate.reset(false);
        inflate.set_dictionary(T::dictionary().get().map_or(&[], |own| own))?;
        pour(|text| Ok(inflate.decompress_vec(&packed[inflate.total_in() as usize..], text, FlushDecompress::None)?))
    })?;
    Ok(serde_json::from_slice(&text)?)
}

/// Gives `more` room to write in, until its stream ends.
fn pour(mut more: impl FnMut(&mut Vec<u8>) -> io::Result<Status>) -> io::Result<Vec<u8>> {
    let mut all = Vec::new();
    loop {
        all.reserve(DICTIONARY_BYTES);
        match more(&mut all)? {
            Status::StreamEnd => return Ok(all),
            _ if all.len() < all.capacity() => return Err(io::ErrorKind::UnexpectedEof.into()),
            _ => {}
        }
    }
}

impl<T: Pack + PartialEq> Stowed<T> {
    pub(crate) fn new(value: T) -> Self {
        // A source may list a table whose name is no FQN when it is read back.
        let packed = pack(&value).ok().filter(|packed| unpack::<T>(packed).is_ok_and(|own| own == value));
        let value = if packed.is_some() { OnceLock::new() } else { Box::new(value).into() };
        Self { packed, value, was_read: AtomicBool::new(false) }
    }

    pub(crate) fn tidy(&mut self) {
        if !std::mem::take(self.was_read.get_mut()) && self.packed.is_some() {
            self.value.take();
        }
    }
}

impl<T: Pack> Deref for Stowed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.was_read.store(true, Ordering::Relaxed);
        let packed = self.packed.as_deref().unwrap_or_default();
        self.value.get_or_init(|| unpack(packed).map(Box::new).expect("it was unpacked once before it was kept"))
    }
}

impl<T: Pack + fmt::Debug> fmt::Debug for Stowed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl<T: Pack> Serialize for Stowed<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        T::serialize(self, serializer)
    }
}

impl<T: Pack + PartialEq> PartialEq for Stowed<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Pack + PartialEq> PartialEq<T> for Stowed<T> {
    fn eq(&self, other: &T) -> bool {
        **self == *other
    }
}

#[cfg(test)]
mod tests {
    use hallmark_governance::Fqn;

    use super::*;

    fn dataset(table: &str) -> Dataset {
        Dataset { owner: Some(format!("{table}@example.com")), ..Dataset::new(Fqn::new("lake", "sales", table)) }
    }

    #[test]
    fn a_value_is_unpacked_only_while_it_is_in_use() {
        for table in ["orders", "売上", &"long".repeat(60)] {
            let mut stowed = Stowed::new(dataset(table));
            assert!(stowed.value.get().is_none());
            assert_eq!(*stowed, dataset(table));
            stowed.tidy();
            assert!(stowed.value.get().is_some());
            stowed.tidy();
            assert!(stowed.value.get().is_none());
            assert_eq!(*stowed, dataset(table));
        }
    }

    #[test]
    fn it_is_compared_printed_and_written_as_its_value_is() {
        let [orders, refunds] = ["orders", "refunds"].map(|table| Stowed::new(dataset(table)));
        assert!(orders == dataset("orders") && orders != dataset("refunds") && orders != refunds);
        assert_eq!(format!("{orders:?}"), format!("{:?}", dataset("orders")));
        assert_eq!(serde_json::json!(orders), serde_json::json!(dataset("orders")));
    }

    #[test]
    fn values_of_any_size_come_back_and_one_that_is_cut_short_is_an_error() {
        for count in [0, 1, 70, 5000, 3] {
            let departed = (0..count).map(|number| hallmark_proof::sha256(format!("{number}"))).collect();
            let value = Dataset { departed, ..dataset("orders") };
            let packed = pack(&value).unwrap();
            assert!(unpack::<Dataset>(&packed[..packed.len() - 2]).is_err());
            assert_eq!(unpack::<Dataset>(&packed).unwrap(), value);
        }
    }

    #[test]
    fn one_that_would_not_come_back_the_same_is_kept_as_it_is() {
        for table in [" padded ", "line\nbreak", &"long".repeat(100)] {
            let mut stowed = Stowed::new(dataset(table));
            (0..2).for_each(|_| stowed.tidy());
            assert_eq!(*stowed, dataset(table));
        }
    }
}
