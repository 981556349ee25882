//! Reads CSV, TSV and other delimited text.

mod records;
mod sniff;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use arrow::array::StringViewBuilder;
use hallmark_measure::{Limits, TableRequest};
use hallmark_text::words;

use self::records::{Dialect, Records};
use super::text::{Block, TextFile, text_file};
use super::{Chunk, Contents, Part, Parts, Sink, header, positions};
use crate::Result;
use crate::batch::{Places, Raw, Texts};
use crate::table::Notes;

pub(super) struct Csv {
    file: TextFile,
    dialect: Dialect,
    /// The line of its header or, if it has none, of its first row.
    first_line: u64,
    has_header: bool,
    names: Vec<String>,
    /// The position in a row of each named column.
    cells: Vec<usize>,
    width: usize,
}

impl Csv {
    pub fn open(path: &Path, wanted: &TableRequest, limits: &Limits, notes: &Notes) -> Result<Self> {
        let file = text_file(path, wanted.reading.encoding, limits, notes);
        let (head, is_whole) = file.blocks()?.head()?;
        let Some(found) = sniff::sniff(&head, is_whole, wanted).map_err(|cause| file.error(cause))? else {
            if !is_whole || (wanted.reading.header_row.is_some() && !head.trim().is_empty()) {
                return Err(
                    file.error("it has no header where one is expected; the setting `headerRow` gives its line")
                );
            }
            let dialect = Dialect { delimiter: b',', is_padded: false, quoting: None, has_backslashes: false };
            return Ok(Self {
                file,
                dialect,
                first_line: u64::MAX,
                has_header: true,
                names: Vec::new(),
                cells: Vec::new(),
                width: 0,
            });
        };
        if found.has_titles {
            notes.add(format!(
                "the header is taken to be line {}; the setting `headerRow` names another",
                found.header.number
            ));
        }
        let (has_header, width) = (wanted.reading.has_header != Some(false), found.header.cells.len());
        let (names, cells) = match &wanted.columns[..] {
            _ if has_header => header::columns(&found.header),
            [] => (0..width).map(|position| (format!("column{}", position + 1), position)).unzip(),
            listed if listed.len() == width => listed.iter().cloned().zip(0..).unzip(),
            listed => {
                let (found, listed) =
                    (words::counted(width as u64, "cell"), words::counted(listed.len() as u64, "column"));
                return Err(file.error(format!("its rows have {found} and the contract has {listed}; with no header, it must list them all, in order")));
            }
        };
        Ok(Self { file, dialect: found.dialect, first_line: found.header.number, has_header, names, cells, width })
    }

    fn read(&self, block: &Block, wanted: &[Option<usize>], sink: &mut Sink) -> Result<()> {
        let mut records = Records::new(&block.text, self.dialect, block.first_line);
        // A row takes at least a byte for each cell, which bounds the room that is set aside.
        let rows = (block.lines as usize).min(block.text.len() / self.width.max(1)) + 1;
        let builder = |column: usize| (self.cells[column], StringViewBuilder::with_capacity(rows));
        let mut builders: Vec<_> = wanted.iter().map(|column| column.map(builder)).collect();
        let (mut cells, mut lines, mut blank_rows) = (Vec::new(), Vec::new(), 0);
        let least = self.cells.last().map_or(0, |last| last + 1);
        records.skip_to(self.first_line);
        while let Some(line) = records.next(&mut cells).map_err(|cause| self.file.error(cause))? {
            if self.has_header && line == self.first_line {
                continue;
            }
            // In a one-column file, `""` or an empty line is a NULL row. Only trailing empty lines are not rows.
            let is_null_row = records.had_quotes || (self.width == 1 && (!block.is_last || records.has_more_text()));
            if is_blank(&cells) && !is_null_row {
                blank_rows += 1;
                continue;
            }
            if cells.len() < least || (cells.len() > self.width && !is_blank(&cells[self.width..])) {
                let cause = if cells.len() < least {
                    "the file may be truncated, or have a footer"
                } else {
                    "a cell may need quotes"
                };
                let found = words::counted(cells.len() as u64, "cell");
                return Err(self
                    .file
                    .error(format!("line {line} has {found} and the header has {}; {cause}", self.width)));
            }
            for (position, builder) in builders.iter_mut().flatten() {
                builder.append_option(Some(&cells[*position]).filter(|cell| !cell.is_empty()));
            }
            lines.push(line);
        }
        let finish = |(_, mut builder): (usize, StringViewBuilder)| Raw::Text(Texts::written(builder.finish()));
        let columns = builders.into_iter().map(|builder| builder.map(finish)).collect();
        sink(Chunk { rows: lines.len(), columns, places: Places::Lines(lines), blank_rows })
    }
}

impl Contents for Csv {
    fn columns(&self) -> &[String] {
        &self.names
    }

    fn identity(&self) -> Option<String> {
        let Self { file, dialect, first_line, has_header, names, .. } = self;
        Some(format!("{:?} {dialect:?} {first_line} {has_header} {names:?}", file.encoding))
    }

    fn unit(&self) -> &'static str {
        "line"
    }

    fn delimiter(&self) -> Option<u8> {
        Some(self.dialect.delimiter)
    }

    fn parts<'a>(&'a self, wanted: &'a [String], _: usize) -> Result<Parts<'a>> {
        let (mut blocks, wanted) = (self.file.blocks()?, positions(wanted, &self.names));
        Ok(Box::new(std::iter::from_fn(move || {
            let wanted = wanted.clone();
            let part = |block: Block| Part::plain(block.bytes, move |sink| self.read(&block, &wanted, sink));
            Some(blocks.next(|text| self.dialect.boundary(text))?.map(part))
        })))
    }
}

fn is_blank(cells: &[Cow<str>]) -> bool {
    cells.iter().all(|cell| cell.trim().is_empty())
}

pub(super) struct CsvFormat;

impl super::TableFormat for CsvFormat {
    fn names(&self) -> &'static [&'static str] {
        &["csv", "tsv", "tab", "psv"]
    }

    fn open_files(
        &self,
        files: &[PathBuf],
        wanted: &TableRequest,
        options: &crate::Options,
        notes: &Notes,
    ) -> Result<super::Opened> {
        super::open_untyped(files, true, |path| Csv::open(path, wanted, &options.limits, notes))
    }
}
