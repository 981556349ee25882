//! JSON Lines, JSON arrays, and the JSON in a cell. A value stays text until it is read, so a number keeps every digit.

mod array;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use hallmark_measure::{Limits, TableRequest, spelling};
use hallmark_text::names;
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::text::{Block, TextFile, last_line_end, text_file};
use super::{Chunk, Contents, Part, Parts, Sink, positions};
use crate::Result;
use crate::batch::{Class, Places, Raw, TextsBuilder};
use crate::table::Notes;

/// A file with more distinct keys than this uses its keys as data, and not as column names.
pub(crate) const MAX_KEYS: usize = 20_000;
/// The most cells in one chunk, counting the NULLs of each column that has a value in it.
const CHUNK_CELLS: usize = 1 << 19;
/// Values nested deeper than this are compared as raw text.
const MAX_COMPARED_DEPTH: usize = 32;

pub(super) struct JsonLines {
    file: TextFile,
    /// Whether the file is one array of rows.
    is_array: bool,
    names: Vec<String>,
    /// The position in `names` of each key. Keys that differ only in case are one column, unless a row has both.
    columns: HashMap<String, usize>,
}

/// The members of an object, in order.
pub(crate) struct Members<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

impl JsonLines {
    /// Reads the whole file, since any line may be the first to have a column.
    pub fn open(path: &Path, wanted: &TableRequest, limits: &Limits, notes: &Notes) -> Result<Self> {
        let file = text_file(path, wanted.reading.encoding, limits, notes);
        // Each distinct key, and the position of the first key that equals it apart from case.
        let (mut keys, mut like, mut by_fold) = (Vec::new(), HashMap::new(), HashMap::new());
        let (mut blocks, mut together) = (file.blocks()?, HashSet::new());
        let is_array = file.blocks()?.first_character()? == Some('[');
        loop {
            let some = std::iter::from_fn(|| next_block(&mut blocks, is_array)).take(2 * rayon::current_num_threads());
            let some: Vec<_> =
                some.collect::<Vec<_>>().into_par_iter().map(|block| BlockKeys::of(&file, &block?, is_array)).collect();
            if some.is_empty() {
                break;
            }
            for found in some {
                let found = found?;
                for key in found.keys {
                    if !like.contains_key(&key) {
                        like.insert(key.clone(), *by_fold.entry(names::fold(&key)).or_insert(keys.len()));
                        keys.push(key);
                    }
                }
                together.extend(found.together.iter().map(|folded| by_fold[folded]));
                if keys.len() > MAX_KEYS {
                    return Err(file.error("it has over 20,000 different keys"));
                }
            }
        }
        drop(blocks);
        let (mut names, mut columns) = (Vec::new(), HashMap::<_, usize>::new());
        for key in &keys {
            let merged = columns.get(&keys[like[key]]).copied().filter(|_| !together.contains(&like[key]));
            columns.insert(key.clone(), merged.unwrap_or(names.len()));
            names.extend(merged.is_none().then(|| key.clone()));
        }
        Ok(Self { file, is_array, names, columns })
    }

    fn read(&self, block: &Block, wanted: &[Option<usize>], sink: &mut Sink) -> Result<()> {
        let of_column: HashMap<_, _> =
            wanted.iter().enumerate().rev().filter_map(|(slot, column)| Some(((*column)?, slot))).collect();
        let slots: HashMap<_, _> =
            self.columns.iter().filter_map(|(key, column)| Some((key.as_str(), *of_column.get(column)?))).collect();
        // A column gets a builder once it has a value, so that keys which few rows have take little room.
        let (mut builders, mut filled): (Vec<Option<TextsBuilder>>, _) = (wanted.iter().map(|_| None).collect(), 0);
        let (mut lines, mut blank_rows) = (Vec::new(), 0);
        let mut flush = |builders: &mut [Option<TextsBuilder>], lines: Vec<u64>, blank_rows| {
            let finish = |builder: Option<TextsBuilder>| {
                builder.map_or(Raw::nulls(lines.len()), |mut builder| {
                    builder.pad(lines.len());
                    builder.finish()
                })
            };
            let columns = builders
                .iter_mut()
                .zip(wanted)
                .map(|(builder, column)| column.map(|_| finish(builder.take())))
                .collect();
            sink(Chunk { rows: lines.len(), columns, places: Places::Lines(lines), blank_rows })
        };
        for row in rows(&self.file, block, self.is_array) {
            let Some((line, members)) = row? else {
                blank_rows += 1;
                continue;
            };
            for (key, value) in &members.0 {
                let Some(slot) = slots.get(&**key) else { continue };
                filled += usize::from(builders[*slot].is_none());
                let builder = builders[*slot].get_or_insert_default();
                if builder.len() > lines.len() {
                    return Err(self.file.error(format!("line {line} has the key `{key}` twice")));
                }
                builder.pad(lines.len());
                push(builder, Some(value));
            }
            lines.push(line);
            if lines.len() * filled > CHUNK_CELLS {
                flush(&mut builders, std::mem::take(&mut lines), std::mem::take(&mut blank_rows))?;
                filled = 0;
            }
        }
        flush(&mut builders, lines, blank_rows)
    }
}

/// A block's distinct keys, in order.
#[derive(Default)]
struct BlockKeys {
    keys: Vec<String>,
    /// In lower case, those that one row has in two spellings.
    together: HashSet<String>,
}

impl BlockKeys {
    fn of(file: &TextFile, block: &Block, is_array: bool) -> Result<Self> {
        let (mut found, mut seen, mut last) = (Self::default(), HashSet::new(), Vec::new());
        for row in rows(file, block, is_array) {
            let members = row?.map(|(_, members)| members.0).unwrap_or_default();
            // Most rows have the keys of the row before.
            if members.iter().map(|(key, _)| key).eq(&last) {
                continue;
            }
            last = members.into_iter().map(|(key, _)| key).collect();
            found.keys.extend(last.iter().filter(|key| seen.insert((*key).clone())).map(Cow::to_string));
            let mut spellings = HashMap::new();
            let clashing =
                last.iter().filter(|key| spellings.insert(names::fold(key), *key).is_some_and(|other| other != *key));
            found.together.extend(clashing.map(|key| names::fold(key)));
        }
        Ok(found)
    }
}

impl Contents for JsonLines {
    fn columns(&self) -> &[String] {
        &self.names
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
        let (mut blocks, wanted) = (self.file.blocks()?, positions(wanted, &self.names));
        Ok(Box::new(std::iter::from_fn(move || {
            let wanted = wanted.clone();
            let part = |block: Block| Part::plain(block.bytes, move |sink| self.read(&block, &wanted, sink));
            Some(next_block(&mut blocks, self.is_array)?.map(part))
        })))
    }
}

/// A row's line and members; `None` for a blank line.
type Row<'a> = Result<Option<(u64, Members<'a>)>>;

fn next_block(blocks: &mut super::text::Blocks, is_array: bool) -> Option<Result<Block>> {
    let is_first = !blocks.has_started;
    blocks.next(|text| if is_array { array::last_item_end(text, is_first) } else { last_line_end(text.as_bytes()) })
}

fn rows<'a>(file: &'a TextFile, block: &'a Block, is_array: bool) -> Box<dyn Iterator<Item = Row<'a>> + 'a> {
    match is_array.then(|| array::rows(file, block)) {
        Some(Ok(rows)) => Box::new(rows.into_iter().map(|row| Ok(Some(row)))),
        Some(Err(error)) => Box::new(std::iter::once(Err(error))),
        None => Box::new(lines(file, block)),
    }
}

fn lines<'a>(file: &'a TextFile, block: &'a Block) -> impl Iterator<Item = Row<'a>> {
    let lines = block.text.lines().flat_map(|line| line.split('\r'));
    (block.first_line..).zip(lines).map(|(number, line)| match line.trim() {
        "" => Ok(None),
        line => serde_json::from_str(line).map(|members| Some((number, members))).map_err(|error| {
            let cause = match (error.is_eof(), line.as_bytes()[0]) {
                (_, b'[') => "it starts an array, and JSON Lines has one object on each line".to_owned(),
                (true, b'{') => {
                    "the object does not end on its line; the file may be truncated, or indented".to_owned()
                }
                (false, b'{') if matches!(line.as_bytes().get(error.column().saturating_sub(1)), Some(b'N' | b'I')) => {
                    format!("JSON has no NaN, Infinity or None, as at column {}; write null", error.column())
                }
                (false, b'{') => format!("the JSON goes wrong at column {}", error.column()),
                _ => "each line must hold one object".to_owned(),
            };
            file.error(format!("line {number} is not a row: {cause}"))
        }),
    })
}

/// A JSON value's text and class; `None` for null.
pub(crate) fn cell(value: &RawValue) -> Option<(Cow<'_, str>, Class)> {
    let text = value.get();
    Some(match text.as_bytes()[0] {
        b'n' => return None,
        b'"' if !text.contains('\\') => (text[1..text.len() - 1].into(), Class::JsonString),
        // A lone surrogate is valid JSON but is not a character, so such a string keeps its escapes.
        b'"' => {
            (serde_json::from_str::<String>(text).map_or(text[1..text.len() - 1].into(), Cow::Owned), Class::JsonString)
        }
        b't' | b'f' => (text.into(), Class::JsonBoolean),
        b'{' | b'[' => (text.into(), Class::JsonNested),
        _ => (text.into(), Class::JsonNumber),
    })
}

pub(crate) fn push(builder: &mut TextsBuilder, value: Option<&RawValue>) {
    builder.push(value.and_then(cell).as_ref().map(|(text, class)| (&**text, *class)));
}

/// The members of a cell that holds an object.
pub(crate) fn members((text, class): (&str, Class)) -> Option<Members<'_>> {
    serde_json::from_str(text).ok().filter(|_| class != Class::JsonString)
}

/// The items of a cell that holds an array.
pub(crate) fn items((text, class): (&str, Class)) -> Option<Vec<&RawValue>> {
    serde_json::from_str(text).ok().filter(|_| class != Class::JsonString)
}

/// A canonical form of a value, which ignores spacing, the order of members and how numbers are written.
pub(crate) fn canonical(cell: Option<(&str, Class)>, depth: usize) -> String {
    let Some(cell @ (text, class)) = cell else { return "null".to_owned() };
    let inner = |value| canonical(self::cell(value).as_ref().map(|(text, class)| (&**text, *class)), depth + 1);
    match class {
        Class::JsonNumber => spelling::number(text).map_or(text.to_owned(), |number| number.normalized().to_string()),
        Class::JsonNested
            if depth < MAX_COMPARED_DEPTH
                && let Some(members) = members(cell) =>
        {
            let mut members: Vec<_> = members.0.into_iter().map(|(key, value)| (key, inner(value))).collect();
            members.sort();
            format!("{{{}}}", members.iter().map(|(key, value)| format!("{key:?}:{value},")).collect::<String>())
        }
        Class::JsonNested
            if depth < MAX_COMPARED_DEPTH
                && let Some(items) = items(cell) =>
        {
            format!("[{}]", items.into_iter().map(|item| inner(item) + ",").collect::<String>())
        }
        Class::JsonString => format!("{text:?}"),
        _ => text.to_owned(),
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
        struct InOrder;
        impl<'de> Visitor<'de> for InOrder {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::new();
                while let Some((Key(key), value)) = map.next_entry()? {
                    members.push((key, value));
                }
                Ok(Members(members))
            }
        }
        deserializer.deserialize_map(InOrder)
    }
}

pub(super) struct JsonFormat;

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
        limits: &Limits,
        notes: &Notes,
    ) -> Result<super::Opened> {
        super::open_untyped(files, false, |path| JsonLines::open(path, wanted, limits, notes))
    }
}
