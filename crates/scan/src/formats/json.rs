//! JSON Lines, and the JSON inside any cell. A value stays text until it is read, so a number keeps every digit.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use hallmark_measure::{Limits, Wanted};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::text::{Block, TextFile, last_line_end, text_file};
use super::{Chunk, Contents, Part, Parts, Sink, positions};
use crate::Result;
use crate::batch::{Class, Places, TextsBuilder};
use crate::table::Notes;

/// More distinct keys than this are data, not the names of columns.
pub(crate) const MOST_KEYS: usize = 20_000;

pub(super) struct JsonLines {
    file: TextFile,
    names: Vec<String>,
}

/// The members of an object, in order.
pub(crate) struct Members<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

impl JsonLines {
    /// Reads the whole file, since any line may be the first to have a column.
    pub fn open(path: &Path, wanted: &Wanted, limits: &Limits, notes: &Notes) -> Result<Self> {
        let mut table = Self { file: text_file(path, wanted.reading.encoding, limits, notes), names: Vec::new() };
        let (mut blocks, mut seen) = (table.file.blocks()?, std::collections::HashSet::new());
        while let Some(block) = blocks.next(|text| last_line_end(text.as_bytes())) {
            for row in rows(&table.file, &block?) {
                for (key, _) in row?.into_iter().flat_map(|(_, members)| members.0) {
                    if !seen.contains(&*key) {
                        seen.insert(key.to_string());
                        table.names.push(key.into_owned());
                    }
                }
                if seen.len() > MOST_KEYS {
                    return Err(table.file.error("it has over 20,000 different keys"));
                }
            }
        }
        drop(blocks);
        Ok(table)
    }

    fn read(&self, block: &Block, wanted: &[Option<usize>], sink: &mut Sink) -> Result<()> {
        let slots: HashMap<_, _> =
            wanted.iter().enumerate().filter_map(|(slot, own)| Some((self.names[(*own)?].as_str(), slot))).collect();
        let mut builders: Vec<_> = wanted.iter().map(|own| own.map(|_| TextsBuilder::default())).collect();
        let (mut lines, mut blank_rows, mut values) = (Vec::new(), 0, vec![None; wanted.len()]);
        for row in rows(&self.file, block) {
            let Some((line, members)) = row? else {
                blank_rows += 1;
                continue;
            };
            for (key, value) in &members.0 {
                if slots.get(&**key).is_some_and(|slot| values[*slot].replace(*value).is_some()) {
                    return Err(self.file.error(format!("line {line} has the key `{key}` twice")));
                }
            }
            builders
                .iter_mut()
                .zip(&mut values)
                .for_each(|(builder, value)| builder.iter_mut().for_each(|builder| push(builder, value.take())));
            lines.push(line);
        }
        let columns = builders.into_iter().map(|builder| builder.map(TextsBuilder::finish)).collect();
        sink(Chunk { rows: lines.len(), columns, places: Places::Lines(lines), blank_rows })
    }
}

impl Contents for JsonLines {
    fn columns(&self) -> &[String] {
        &self.names
    }

    fn parts<'a>(&'a self, wanted: &'a [String]) -> Result<Parts<'a>> {
        let (mut blocks, wanted) = (self.file.blocks()?, positions(wanted, &self.names));
        Ok(Box::new(std::iter::from_fn(move || {
            let wanted = wanted.clone();
            let part = |block: Block| Part {
                bytes: block.bytes,
                read: Box::new(move |sink| self.read(&block, &wanted, sink)),
            };
            Some(blocks.next(|text| last_line_end(text.as_bytes()))?.map(part))
        })))
    }
}

/// Each line's number and members; `None` for a blank line.
fn rows<'a>(file: &'a TextFile, block: &'a Block) -> impl Iterator<Item = Result<Option<(u64, Members<'a>)>>> {
    let lines = block.text.lines().flat_map(|line| line.split('\r'));
    (block.first_line..).zip(lines).map(|(number, line)| match line.trim() {
        "" => Ok(None),
        line => serde_json::from_str(line).map(|members| Some((number, members))).map_err(|error| {
            let cause = match (error.is_eof(), line.as_bytes()[0]) {
                (_, b'[') => "it starts an array, and JSON Lines has one object on each line".to_owned(),
                (true, b'{') => {
                    "the object does not end on its line; the file may be truncated, or indented".to_owned()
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
        // Half a surrogate pair is JSON but no character, so it stays as it is written.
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
