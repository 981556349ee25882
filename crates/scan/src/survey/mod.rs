//! The survey: an extra read of all of a text file's cells, not a sample, to detect its number and date formats.
//!
//! Each column gets the convention (decimal mark and date order) that most of its unambiguous cells use. A column with
//! no such cells follows the rest of the file. If that is ambiguous too, no guess is made.

mod dates;
mod evidence;

use std::collections::HashMap;

use dates::{ORDERS, Order};
pub(crate) use dates::{clock, to_iso_date};
use evidence::{Evidence, Numbers};
use hallmark_measure::{Column, DataType, DecimalMark, Field, Kind, SourceError, Step, spelling};

use crate::batch::Raw;
use crate::table::{Notes, Table, Work};
use crate::{Progress, Result, pass};

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];

pub(crate) struct Survey {
    columns: HashMap<String, Evidence>,
    delimiter: Option<u8>,
    /// Whether its files have different delimiters, and so perhaps different decimal marks.
    has_mixed_delimiters: bool,
    /// The convention shared by the columns that have unambiguous cells.
    shared: Convention,
}

/// How a column departs from the standard format, if it does.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Convention {
    pub mark: Option<DecimalMark>,
    pub order: Option<Order>,
}

/// The table's survey. The first call reads the table.
pub(crate) fn of<'a>(table: &'a Table, progress: Option<&Progress>) -> Result<&'a Survey> {
    if let Some(survey) = table.survey.get() {
        return Ok(survey);
    }
    let mut names: Vec<_> = table
        .columns
        .iter()
        .filter(|column| column.data_type == DataType::Untyped)
        .map(|column| column.name.clone())
        .collect();
    names.sort();
    names.dedup();
    let read = |all: &mut Vec<Evidence>, work: Work| {
        work.read(&vec![true; names.len()], &mut |batch| {
            for (evidence, raw) in all.iter_mut().zip(&batch.columns) {
                if let Raw::Text(texts) = raw {
                    texts.iter().flatten().for_each(|(text, class)| evidence.add(text, class, 0));
                }
            }
            Ok(())
        })
        .map(drop)
    };
    let merge = |all: &mut Vec<Evidence>, other: Vec<Evidence>| {
        all.iter_mut().zip(other).for_each(|(evidence, other)| evidence.merge(other))
    };
    let start = || vec![Evidence::default(); names.len()];
    let evidence = pass::fold(table, table.shares_of(|_| !names.is_empty(), &names, 1), progress, start, read, merge)?;
    let delimiter = table.files.iter().find_map(|file| file.contents.delimiter());
    let filled = table.files.iter().filter(|file| !file.contents.columns().is_empty());
    let has_mixed_delimiters =
        agreed(filled.map(|file| file.contents.delimiter() == Some(b';'))).is_none() && delimiter.is_some();
    let mut survey = Survey {
        columns: names.into_iter().zip(evidence).collect(),
        delimiter,
        has_mixed_delimiters,
        shared: Convention::default(),
    };
    let is_numeric =
        |evidence: &&Evidence| evidence.numbers.iter().any(|numbers| numbers.cells * 10 >= evidence.filled * 9);
    survey.shared = Convention {
        mark: agreed(survey.columns.values().filter(is_numeric).filter_map(|evidence| survey.proven_mark(evidence))),
        order: agreed(survey.columns.values().filter_map(proven_order)),
    };
    Ok(table.survey.get_or_init(|| survey))
}

/// Whether a malformed cell would parse with another decimal mark or date order that the contract allows.
pub(crate) fn could_be(text: &str, field: &Field) -> bool {
    match field.kind {
        Kind::Integer | Kind::Number if field.decimal_mark.is_none() => {
            Numbers::of(text).is_none_or(|_| field.kind == Kind::Integer)
                && MARKS.iter().any(|mark| {
                    spelling::with_point(text, Some(*mark))
                        .is_some_and(|plain| plain != text && Numbers::of(&plain).is_some())
                })
        }
        Kind::Date | Kind::Timestamp if field.format.is_none() => {
            ORDERS.iter().any(|order| to_iso_date(text, *order).is_some())
        }
        _ => false,
    }
}

impl Survey {
    /// How to parse a field, or an error if its cells are ambiguous.
    pub fn convention(&self, field: &Field) -> Result<Convention> {
        let Some(evidence) = self.evidence(field) else { return Ok(Convention::default()) };
        let ambiguous = |cause: &str, setting: &str| {
            SourceError::Unreadable(format!("`{}` is ambiguous: {cause}; {setting}", field.column))
        };
        match field.kind {
            Kind::Integer | Kind::Number if field.decimal_mark.is_none() => {
                let mark = self.mark(evidence, field.kind).ok_or_else(|| {
                    let like = if evidence.ambiguous[1] > 0 { "1,234" } else { "1.234" };
                    let setting = "say which mark is the decimal one, with `customProperties: [{property: decimalSeparator, value: ','}]` or '.'";
                    ambiguous(&format!("a number like {like} may be over a thousand, or a little over one"), setting)
                })?;
                Ok(Convention { mark: Some(mark), order: None })
            }
            Kind::Date | Kind::Timestamp if field.format.is_none() => {
                let order = self.order(evidence).ok_or_else(|| {
                    let setting = "give its order with `logicalTypeOptions: {format: dd/MM/yyyy}`, or MM/dd/yyyy";
                    ambiguous("a date like 03/04/2026 may have its day or its month first", setting)
                })?;
                Ok(Convention { mark: None, order })
            }
            _ => Ok(Convention::default()),
        }
    }

    /// Resolves a field's convention, and adds a note to the report if it is not the standard one.
    pub fn note(&self, field: &Field, notes: &Notes) -> Result<()> {
        let (convention, column) = (self.convention(field)?, &field.column);
        let Some(evidence) = self.evidence(field) else { return Ok(()) };
        if convention.mark == Some(DecimalMark::Comma)
            && evidence.proofs[1] + evidence.ambiguous.iter().sum::<u64>() > 0
        {
            notes.add(format!("`{column}` is read with a decimal comma"));
        }
        match convention.order.filter(|_| evidence.disputes.contains(&true)) {
            Some(Order::Dmy) => notes.add(format!("`{column}` is read with the day first")),
            Some(Order::Mdy) => notes.add(format!("`{column}` is read with the month first")),
            Some(Order::Ymd) => notes.add(format!("`{column}` is read with the year first")),
            None => {}
        }
        Ok(())
    }

    /// The narrowest type that fits every cell of an untyped column. One that is ambiguous stays text.
    pub fn infer(&self, column: &str, notes: &Notes) -> DataType {
        let Some(evidence) = self.columns.get(column) else { return DataType::Null };
        let inferred = self.type_of(evidence);
        let could_be = [
            (Kind::Number, evidence.numbers[0].cells),
            (Kind::Timestamp, evidence.dates.into_iter().max().unwrap_or(0)),
        ];
        for (kind, _) in
            could_be.into_iter().filter(|(_, cells)| inferred == DataType::Text && *cells == evidence.filled)
        {
            self.convention(&Field::new(column, kind))
                .err()
                .into_iter()
                .for_each(|error| notes.add(format!("{error}; until then it is text")));
        }
        inferred
    }

    /// Whether an untyped column is text only because of a few cells among its numbers.
    pub fn is_dirty(&self, column: &str) -> bool {
        let is_dirty = |evidence: &Evidence| {
            let numbers = evidence.numbers[0].cells.max(evidence.numbers[1].cells);
            self.type_of(evidence).kind().is_none_or(|kind| kind == Kind::Text)
                && !evidence.has_code
                && numbers > 0
                && numbers * 2 >= evidence.filled
        };
        self.columns.get(column).is_some_and(is_dirty)
    }

    /// The type that holds each of a field's numbers exactly, if there is one.
    pub fn number_type(&self, field: &Field) -> DataType {
        let Some(evidence) = self.evidence(field) else { return DataType::Float };
        let mark = field.decimal_mark.or_else(|| self.mark(evidence, field.kind));
        match evidence.numbers[usize::from(mark == Some(DecimalMark::Comma))] {
            Numbers { digits: (..=18, _), .. } if field.kind == Kind::Integer => DataType::Integer,
            _ if field.kind == Kind::Integer => DataType::Decimal { precision: 38, scale: 0 },
            numbers => number_type(numbers),
        }
    }

    fn evidence(&self, field: &Field) -> Option<&Evidence> {
        field.steps.iter().try_fold(self.columns.get(&field.column)?, |evidence, step| match step {
            Step::Item => evidence.item.as_deref(),
            Step::Member(name) => {
                evidence.members.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, member)| member)
            }
        })
    }

    fn proven_mark(&self, evidence: &Evidence) -> Option<DecimalMark> {
        // In a comma-delimited file, a point is a decimal point unless something shows otherwise.
        let for_point = evidence.proofs[0] + if self.delimiter == Some(b',') { evidence.ambiguous[0] } else { 0 };
        (for_point + evidence.proofs[1] > 0).then(|| MARKS[usize::from(evidence.proofs[1] > for_point)])
    }

    fn mark(&self, evidence: &Evidence, kind: Kind) -> Option<DecimalMark> {
        let is_plain = match evidence.ambiguous {
            [0, 0] => true,
            [_, 0] => self.delimiter != Some(b';'),
            [0, _] => self.delimiter != Some(b';') && kind == Kind::Integer,
            _ => false,
        };
        // A decimal comma is rare in a comma-delimited file, so a few dirty cells must not decide for the others.
        let is_weak = self.delimiter == Some(b',')
            && self.proven_mark(evidence) == Some(DecimalMark::Comma)
            && evidence.proofs[1] <= evidence.ambiguous[1];
        if is_weak || (self.has_mixed_delimiters && evidence.ambiguous != [0, 0]) {
            return None;
        }
        self.proven_mark(evidence).or(self.shared.mark).or(is_plain.then_some(DecimalMark::Point))
    }

    /// The date order. `Some(None)` for ISO 8601, and `None` if two orders fit equally well.
    fn order(&self, evidence: &Evidence) -> Option<Option<Order>> {
        let best = likeliest(evidence);
        let is_disputed = |(position, _): (usize, _)| {
            evidence.disputes[position] && (1..3).all(|other| best.contains(&ORDERS[(position + other) % 3]))
        };
        if !ORDERS.iter().enumerate().any(is_disputed) {
            return Some(best.first().copied());
        }
        self.shared.order.filter(|order| best.contains(order)).map(Some)
    }

    fn type_of(&self, evidence: &Evidence) -> DataType {
        let is_all = |cells: u64| cells == evidence.filled;
        let numbers =
            self.mark(evidence, Kind::Number).map(|mark| evidence.numbers[usize::from(mark == DecimalMark::Comma)]);
        let moments =
            self.order(evidence).map(|order| evidence.iso + order.map_or(0, |order| evidence.dates[order as usize]));
        match numbers.filter(|numbers| is_all(numbers.cells) && !evidence.has_code) {
            _ if evidence.filled == 0 => {
                if evidence.null_words > 0 {
                    DataType::Text
                } else {
                    DataType::Null
                }
            }
            _ if is_all(evidence.booleans) => DataType::Boolean,
            Some(Numbers { digits: (..=18, 0), has_non_finite: false, .. }) => DataType::Integer,
            Some(numbers) => number_type(numbers),
            None if moments.is_some_and(is_all) => {
                if evidence.has_time_of_day {
                    DataType::Timestamp
                } else {
                    DataType::Date
                }
            }
            None if is_all(evidence.times) => DataType::Time,
            None if is_all(evidence.objects) => {
                let member = |(name, evidence): &(String, Evidence)| Column {
                    name: name.clone(),
                    data_type: self.type_of(evidence),
                };
                DataType::Struct(evidence.members.iter().filter(|_| !evidence.is_open()).map(member).collect())
            }
            None if is_all(evidence.arrays) => {
                DataType::List(Box::new(evidence.item.as_ref().map_or(DataType::Null, |item| self.type_of(item))))
            }
            None if evidence.non_strings > 0 => DataType::Untyped,
            None => DataType::Text,
        }
    }
}

fn number_type(numbers: Numbers) -> DataType {
    match numbers.digits {
        (whole, scale) if whole + scale <= 38 && !numbers.has_non_finite => {
            DataType::Decimal { precision: (whole + scale).max(18) as u8, scale: scale as i8 }
        }
        _ => DataType::Float,
    }
}

/// The orders under which the most cells parse. Empty if as many parse as ISO 8601.
fn likeliest(evidence: &Evidence) -> Vec<Order> {
    let most = evidence.dates.into_iter().max().filter(|most| *most > evidence.iso);
    ORDERS.into_iter().filter(|order| Some(evidence.dates[*order as usize]) == most).collect()
}

fn proven_order(evidence: &Evidence) -> Option<Order> {
    let [order] = likeliest(evidence)[..] else { return None };
    (evidence.dates[order as usize] * 10 >= evidence.filled * 9).then_some(order)
}

fn agreed<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    votes.next().filter(|first| votes.all(|vote| vote == *first))
}
