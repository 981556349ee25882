//! Values that a server holds for every table, as deflated JSON. As they are, they would be most of its memory.

use std::io::{self, Read};
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::bufread::{ZlibDecoder, ZlibEncoder};
use flate2::{Compress, Compression, Decompress};
use hallmark_contract::Outline;
use hallmark_governance::Dataset;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Each unpacking copies the dictionary.
const DICTIONARY_BYTES: usize = 4096;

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
    let (text, mut deflate, mut packed) =
        (serde_json::to_vec(value)?, Compress::new(Compression::default(), false), Vec::new());
    deflate.set_dictionary(T::dictionary().get_or_init(|| text[..text.len().min(DICTIONARY_BYTES)].into()))?;
    ZlibEncoder::new_with_compress(&*text, deflate).read_to_end(&mut packed)?;
    // A copy fits a gap in the heap, where shrinking would make one.
    Ok(packed.as_slice().into())
}

pub(crate) fn unpack<T: Pack>(packed: &[u8]) -> io::Result<T> {
    let (mut inflate, mut text) = (Decompress::new(false), Vec::with_capacity(DICTIONARY_BYTES));
    inflate.set_dictionary(T::dictionary().get().map_or(&[], |own| own))?;
    ZlibDecoder::new_with_decompress(packed, inflate).read_to_end(&mut text)?;
    Ok(serde_json::from_slice(&text)?)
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
    fn one_that_would_not_come_back_the_same_is_kept_as_it_is() {
        for table in [" padded ", "line\nbreak", &"long".repeat(100)] {
            let mut stowed = Stowed::new(dataset(table));
            (0..2).for_each(|_| stowed.tidy());
            assert_eq!(*stowed, dataset(table));
        }
    }
}
