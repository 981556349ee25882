//! Rows as they come out of a file, before they are given a type.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringViewArray, StringViewBuilder, new_null_array};

/// Some rows of the columns that a pass reads.
pub(crate) struct Batch {
    pub rows: usize,
    /// In the order of the projection.
    pub columns: Vec<Raw>,
    pub places: Places,
    /// The position in the table of the file that the rows are from.
    pub order: usize,
    /// The file's name, where the table has several.
    pub file: Option<Arc<str>>,
}

/// One column of a batch.
#[derive(Clone)]
pub(crate) enum Raw {
    Stored(ArrayRef),
    Text(Texts),
}

/// Cells that are text until they are read as some kind.
#[derive(Clone)]
pub(crate) struct Texts {
    pub cells: StringViewArray,
    /// Absent where every cell is [`Class::Written`].
    pub classes: Option<Arc<[Class]>>,
}

/// A cell's type in its file, kept beside its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    /// Text in the file's own conventions for numbers and dates.
    Written,
    /// A spreadsheet's number, date or boolean, formatted by this crate.
    Native,
    /// A spreadsheet's error, or a formula that has no result. It is malformed as any kind.
    Broken,
    JsonString,
    JsonNumber,
    JsonBoolean,
    /// The JSON text of an object or an array.
    JsonNested,
}

/// Where each row of a batch is in its file, counting from 1.
pub(crate) enum Places {
    RowsFrom(u64),
    Rows(Vec<u64>),
    Lines(Vec<u64>),
}

#[derive(Default)]
pub(crate) struct TextsBuilder {
    cells: StringViewBuilder,
    classes: Vec<Class>,
}

impl Batch {
    pub fn number(&self, row: usize) -> u64 {
        match &self.places {
            Places::RowsFrom(first) => first + row as u64,
            Places::Rows(numbers) | Places::Lines(numbers) => numbers[row],
        }
    }

    /// `line 14`, or `row 14 of part-0.parquet`.
    pub fn place(&self, row: usize) -> String {
        let unit = if matches!(self.places, Places::Lines(_)) { "line" } else { "row" };
        place(unit, self.number(row), self.file.as_deref())
    }
}

pub(crate) fn place(unit: &str, number: u64, file: Option<&str>) -> String {
    format!("{unit} {number}{}", file.map(|file| format!(" of {file}")).unwrap_or_default())
}

impl Raw {
    pub fn nulls(rows: usize) -> Self {
        Self::Stored(new_null_array(&arrow::datatypes::DataType::Null, rows))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Stored(array) => array.len(),
            Self::Text(texts) => texts.cells.len(),
        }
    }
}

impl Texts {
    pub fn written(cells: StringViewArray) -> Self {
        Self { cells, classes: None }
    }

    pub fn get(&self, row: usize) -> Option<(&str, Class)> {
        let class = self.classes.as_ref().map_or(Class::Written, |classes| classes[row]);
        self.cells.is_valid(row).then(|| (self.cells.value(row), class))
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<(&str, Class)>> {
        (0..self.cells.len()).map(|row| self.get(row))
    }
}

impl TextsBuilder {
    #[inline]
    pub fn push(&mut self, cell: Option<(&str, Class)>) {
        self.cells.append_option(cell.map(|(text, _)| text));
        self.classes.push(cell.map_or(Class::Written, |(_, class)| class));
    }

    pub fn len(&self) -> usize {
        self.classes.len()
    }

    /// Adds NULLs until it has this many cells.
    pub fn pad(&mut self, rows: usize) {
        (self.len()..rows).for_each(|_| self.push(None));
    }

    pub fn finish(mut self) -> Raw {
        Raw::Text(Texts { cells: self.cells.finish(), classes: Some(self.classes.into()) })
    }
}
