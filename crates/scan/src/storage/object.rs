//! Reading an object by ranges, several at once. Each is of the very version that was listed.

use std::collections::VecDeque;
use std::io::{
    Read, Seek, SeekFrom, {self},
};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::{StreamExt, TryStreamExt};
use object_store::{GetOptions, ObjectMeta};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use tokio::task::JoinHandle;

use super::Bucket;
use super::credentials::cause;

/// A reader may want only the first bytes, so requests start small and single, and grow as it goes on.
const FIRST_BLOCK: u64 = 256 << 10;
const LARGEST_BLOCK: u64 = 8 << 20;
const BLOCKS_AHEAD: usize = 4;
const RANGES_AT_ONCE: usize = 8;
/// Two ranges that are no further apart are cheaper as one.
const GAP: u64 = 16 << 10;

pub(crate) struct Object {
    meta: ObjectMeta,
    bucket: Arc<Bucket>,
    position: u64,
    /// What follows the position: here, and then on its way.
    block: Bytes,
    coming: VecDeque<JoinHandle<io::Result<Bytes>>>,
    asked_until: u64,
    blocks_read: usize,
    /// Ranges that were fetched for a Parquet reader, each with its start.
    held: Vec<(u64, Bytes)>,
}

impl Object {
    pub(super) fn new(meta: ObjectMeta, bucket: Arc<Bucket>) -> Self {
        let (position, block, coming, asked_until, blocks_read, held) = Default::default();
        Self { meta, bucket, position, block, coming, asked_until, blocks_read, held }
    }

    /// Fetches the ranges that a Parquet reader will ask for.
    pub fn holding(mut self, mut ranges: Vec<Range<u64>>) -> io::Result<Self> {
        ranges.iter_mut().for_each(|own| own.end = own.end.min(self.meta.size));
        ranges.retain(|own| !own.is_empty());
        ranges.sort_by_key(|own| own.start);
        ranges.dedup_by(|next, last| {
            let joins = next.start <= last.end + GAP && next.end - last.start <= LARGEST_BLOCK;
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        let fetched = futures::stream::iter(ranges.clone()).map(|own| self.fetch(own)).buffered(RANGES_AT_ONCE);
        let fetched: Vec<_> = self.bucket.runtime.block_on(fetched.try_collect())?;
        self.held = ranges.iter().map(|own| own.start).zip(fetched).collect();
        Ok(self)
    }

    fn fetch(&self, range: Range<u64>) -> impl Future<Output = io::Result<Bytes>> + use<> {
        let options =
            GetOptions { range: Some(range.into()), if_match: self.meta.e_tag.clone(), ..GetOptions::default() };
        let (store, key) = (self.bucket.store.clone(), self.meta.location.clone());
        async move {
            let fetched = async { store.get_opts(&key, options).await?.bytes().await };
            fetched.await.map_err(|error| match error {
                object_store::Error::Precondition { .. } | object_store::Error::NotFound { .. } => {
                    io::Error::other("it changed while it was being read; run again when the write is done")
                }
                error => io::Error::other(cause(&error)),
            })
        }
    }

    /// What is held from `start` on.
    fn held_from(&self, start: u64) -> Bytes {
        let own = self.held.iter().rfind(|(first, bytes)| (*first..*first + bytes.len() as u64).contains(&start));
        own.map(|(first, bytes)| bytes.slice((start - first) as usize..)).unwrap_or_default()
    }

    fn forget_coming(&mut self) {
        self.coming.drain(..).for_each(|request| request.abort());
    }
}

impl Read for Object {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.is_empty() {
            while self.coming.len() < self.blocks_read.saturating_sub(1).clamp(1, BLOCKS_AHEAD)
                && self.asked_until < self.meta.size
            {
                let length = (FIRST_BLOCK << (2 * self.blocks_read.min(4))).min(LARGEST_BLOCK);
                let range = self.asked_until..self.meta.size.min(self.asked_until + length);
                self.asked_until = range.end;
                self.coming.push_back(self.bucket.runtime.spawn(self.fetch(range)));
            }
            let Some(next) = self.coming.pop_front() else { return Ok(0) };
            (self.block, self.blocks_read) = (self.bucket.runtime.block_on(next)??, self.blocks_read + 1);
        }
        let length = buffer.len().min(self.block.len());
        self.block.copy_to_slice(&mut buffer[..length]);
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for Object {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.meta.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let position = position.ok_or(io::ErrorKind::InvalidInput)?;
        match position.checked_sub(self.position).filter(|ahead| *ahead <= self.block.len() as u64) {
            Some(ahead) => self.block.advance(ahead as usize),
            None => {
                self.forget_coming();
                (self.block, self.asked_until, self.blocks_read) = (Bytes::new(), position, 0);
            }
        }
        self.position = position;
        Ok(position)
    }
}

impl Length for Object {
    fn len(&self) -> u64 {
        self.meta.size
    }
}

impl ChunkReader for Object {
    type T = Self;

    fn get_read(&self, start: u64) -> Result<Self, ParquetError> {
        let mut reader = Self::new(self.meta.clone(), self.bucket.clone());
        (reader.position, reader.block) = (start, self.held_from(start));
        reader.asked_until = start + reader.block.len() as u64;
        Ok(reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let (held, end) = (self.held_from(start), start.saturating_add(length as u64));
        match () {
            () if held.len() >= length => Ok(held.slice(..length)),
            () if end > self.meta.size => Err(ParquetError::EOF("it points beyond its end".to_owned())),
            () => Ok(self.bucket.runtime.block_on(self.fetch(start..end))?),
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        self.forget_coming();
    }
}
