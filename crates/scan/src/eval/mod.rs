//! Evaluates fields, terms and predicates on one batch.

mod compare;
mod matching;
mod predicate;
mod term;

use std::rc::Rc;

use arrow::error::ArrowError;
pub(crate) use compare::with_literal;
use foldhash::HashMap;
use hallmark_measure::{Field, SourceError, Step, Value};

use crate::batch::{Batch, Raw};
use crate::cells::{self, Cells, nested};
use crate::survey::Convention;
use crate::table::Table;
use crate::{Result, unreadable};

/// The columns that a pass reads.
#[derive(Default)]
pub(crate) struct Projection {
    pub names: Vec<String>,
    positions: HashMap<String, usize>,
}

/// One batch, with each field read at most once.
pub(crate) struct View<'a> {
    pub batch: &'a Batch,
    /// Whether a malformed cell would have been a value under another convention for numbers or dates.
    pub is_in_doubt: bool,
    table: &'a Table,
    projection: &'a Projection,
    cells: HashMap<Field, Rc<Cells>>,
    items: HashMap<(String, Vec<Step>), Rc<nested::Items>>,
}

impl Projection {
    pub fn add(&mut self, column: &str) {
        if !self.positions.contains_key(column) {
            self.positions.insert(column.to_owned(), self.names.len());
            self.names.push(column.to_owned());
        }
    }

    pub fn has(&self, column: &str) -> bool {
        self.positions.contains_key(column)
    }

    pub fn position(&self, column: &str) -> usize {
        self.positions[column]
    }
}

impl<'a> View<'a> {
    pub fn new(table: &'a Table, projection: &'a Projection, batch: &'a Batch) -> Self {
        Self { batch, is_in_doubt: false, table, projection, cells: HashMap::default(), items: HashMap::default() }
    }

    pub fn cells(&mut self, field: &Field) -> Result<Rc<Cells>> {
        if let Some(cells) = self.cells.get(field) {
            return Ok(cells.clone());
        }
        let cells = match self.raw(&field.column, &field.steps)? {
            Raw::Stored(array) => cells::from_arrow(&array, field).map_err(|error| self.fault(error))?,
            Raw::Text(texts) => {
                let convention =
                    self.table.survey.get().map_or(Ok(Convention::default()), |survey| survey.convention(field))?;
                let (cells, is_in_doubt) = cells::from_text(&texts, field, &convention);
                self.is_in_doubt |= is_in_doubt;
                cells
            }
        };
        Ok(self.cells.entry(field.clone()).or_insert(Rc::new(cells)).clone())
    }

    /// The items of a list field.
    pub fn items(&mut self, list: &Field) -> Result<Rc<nested::Items>> {
        self.items_at(&list.column, &list.steps)
    }

    /// For a field inside lists, the row of each of its cells; `None` for a cell that no row holds.
    pub fn rows_of(&mut self, field: &Field) -> Result<Option<Vec<Option<usize>>>> {
        let Some(list) = field.enclosing_list() else { return Ok(None) };
        let (items, above) = (self.items(&list)?, self.rows_of(&list)?);
        let mut rows = vec![None; items.raw.len()];
        for (position, range) in items.ranges.iter().enumerate() {
            rows[range.clone()].fill(above.as_ref().map_or(Some(position), |above| above[position]));
        }
        Ok(Some(rows))
    }

    /// A row's cells as its file has them. For a field inside a list, that is the whole list.
    pub fn show(&mut self, fields: &[Field], row: usize) -> Result<Vec<Value>> {
        let cell = |field: &Field| {
            let depth = field.steps.iter().position(|step| *step == Step::Item).unwrap_or(field.steps.len());
            match self.raw(&field.column, &field.steps[..depth])? {
                Raw::Stored(array) => cells::display(&array, row, field.zone).map_err(|error| self.fault(error)),
                Raw::Text(texts) => Ok(texts.get(row).map_or(Value::Null, |(text, _)| Value::Text(text.to_owned()))),
            }
        };
        fields.iter().map(cell).collect()
    }

    pub fn raw(&mut self, column: &str, steps: &[Step]) -> Result<Raw> {
        match steps.split_last() {
            None => Ok(self.batch.columns[self.projection.position(column)].clone()),
            Some((Step::Item, above)) => Ok(self.items_at(column, above)?.raw.clone()),
            Some((Step::Member(name), above)) => {
                nested::member(&self.raw(column, above)?, name).map_err(|error| self.fault(error))
            }
        }
    }

    pub fn fault(&self, error: ArrowError) -> SourceError {
        unreadable(&self.table.path, error)
    }

    fn items_at(&mut self, column: &str, steps: &[Step]) -> Result<Rc<nested::Items>> {
        let place = (column.to_owned(), steps.to_vec());
        if let Some(items) = self.items.get(&place) {
            return Ok(items.clone());
        }
        let items = nested::items(&self.raw(column, steps)?).map_err(|error| self.fault(error))?;
        Ok(self.items.entry(place).or_insert(Rc::new(items)).clone())
    }
}
