//! Reads JSON Lines, and files that are one JSON array of rows.

mod array;
mod keys;
mod rows;
mod value;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hallmark_measure::TableRequest;

pub(crate) use value::{canonical, cell, items, members, push};

use self::keys::FileKeys;
use super::text::{Block, TextFile, text_file};
use super::{Chunk, Contents, Part, Parts, Sink, catch_panics, positions};
use crate::batch::{Places, Raw, TextsBuilder};
use crate::table::Notes;
use crate::{Options, Result, state};

/// The most cells in one chunk, counting the NULLs of each column that has a value in it.
const CHUNK_CELLS: usize = 1 << 19;

pub(super) struct JsonFormat;

struct JsonLines {
    file: TextFile,
    keys: FileKeys,
}

impl super::TableFormat for JsonFormat {
    fn names(&self) -> &'static [&'static str] {
        &["jsonl", "ndjson", "json"]
    }

    fn tested_against(&self) -> &'static str {
        "Python's `json`"
    }

    fn open_files(
        &self,
        files: &[PathBuf],
        wanted: &TableRequest,
        options: &Options,
        notes: &Notes,
    ) -> Result<super::Opened> {
        let encoding = wanted.reading.encoding;
        let find = |path: &Path| {
            catch_panics(path, || FileKeys::of(&text_file(path, encoding, &options.limits, &Notes::default())))
        };
        let saved = options.state.as_ref().map(|folder| {
            folder.join(state::digest(&format!("{} {encoding:?}", wanted.name))).with_extension("columns")
        });
        let open = |(path, keys): (&PathBuf, FileKeys)| {
            keys.notes.iter().for_each(|note| notes.add(note.clone()));
            JsonLines { file: text_file(path, encoding, &options.limits, notes), keys }
        };
        super::untyped(files, false, files.iter().zip(state::per_file(files, saved, find)?).map(open).collect())
    }
}

impl JsonLines {
    /// `slots` has the position in `wanted` of each key that is read.
    fn read(
        &self,
        block: &Block,
        wanted: &[Option<usize>],
        slots: &HashMap<&str, usize>,
        sink: &mut Sink,
    ) -> Result<()> {
        // A column gets a builder once it has a value, so that keys which few rows have take little room.
        let (mut builders, mut filled): (Vec<Option<TextsBuilder>>, _) = (wanted.iter().map(|_| None).collect(), 0);
        let (mut lines, mut row_slots) = (Vec::new(), Vec::new());
        let mut flush = |builders: &mut [Option<TextsBuilder>], lines: Vec<u64>, blank_rows| {
            let nulls = Raw::nulls(lines.len());
            let finish = |builder: Option<TextsBuilder>| {
                let Some(mut builder) = builder else { return nulls.clone() };
                builder.pad(lines.len());
                builder.finish()
            };
            let columns =
                builders.iter_mut().zip(wanted).map(|(builder, column)| column.map(|_| finish(builder.take())));
            sink(Chunk { rows: lines.len(), columns: columns.collect(), places: Places::Lines(lines), blank_rows })
        };
        let blank_rows = rows::each(&self.file, block, self.keys.is_array, |row| {
            if row.has_new_keys {
                row_slots.clear();
                row_slots.extend(row.keys.iter().map(|key| slots.get(&**key).copied()));
            }
            for ((slot, value), key) in row_slots.iter().zip(&row.values).zip(&row.keys) {
                let Some(slot) = *slot else { continue };
                filled += usize::from(builders[slot].is_none());
                let builder = builders[slot].get_or_insert_default();
                if builder.len() > lines.len() {
                    return Err(self.file.error(format!("line {} has the key `{key}` twice", row.line)));
                }
                builder.pad(lines.len());
                push(builder, Some(value));
            }
            lines.push(row.line);
            if lines.len() * filled > CHUNK_CELLS {
                flush(&mut builders, std::mem::take(&mut lines), 0)?;
                filled = 0;
            }
            Ok(())
        })?;
        flush(&mut builders, lines, blank_rows)
    }
}

impl Contents for JsonLines {
    fn columns(&self) -> &[String] {
        &self.keys.names
    }

    fn identity(&self) -> Option<String> {
        Some(format!("{:?}", self.file.encoding))
    }

    fn unit(&self) -> &'static str {
        "line"
    }

    /// Never: rows may omit keys that have no value, so an absent key does not show that the column is missing.
    fn lacks(&self, _: &str) -> bool {
        false
    }

    fn parts<'a>(&'a self, wanted: &'a [String], _: usize) -> Result<Parts<'a>> {
        let (mut blocks, wanted) = (self.file.blocks()?, positions(wanted, &self.keys.names));
        let of_column: HashMap<_, _> =
            wanted.iter().enumerate().rev().filter_map(|(slot, column)| Some(((*column)?, slot))).collect();
        let slots = self.keys.columns.iter().filter_map(|(key, column)| Some((key.as_str(), *of_column.get(column)?)));
        let shared = std::sync::Arc::new((wanted, slots.collect()));
        Ok(Box::new(std::iter::from_fn(move || {
            let shared = shared.clone();
            let part =
                |block: Block| Part::plain(block.bytes, move |sink| self.read(&block, &shared.0, &shared.1, sink));
            Some(rows::next_block(&mut blocks, self.keys.is_array)?.map(part))
        })))
    }
}
