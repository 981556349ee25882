//! What each column of one dataset is made from, and whether it is traced.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::records::{Packer, Records};
use crate::Column;

/// It names other datasets by their keys, so it serves every graph in which nothing above it has changed.
pub(super) struct Trace {
    /// Its columns in the order of their names, then the other words that it uses, and last its head. A word is given
    /// by the position of the record that starts with it.
    records: Records,
    columns: usize,
    /// Of its edges, once a certificate has needed it.
    pub digest: OnceLock<Box<str>>,
}

/// What holds for the dataset as a whole.
pub(super) struct Head<'a> {
    /// Whether some job that writes it does not say what every column is made from.
    pub is_vague: bool,
    /// Why a column that the trace lacks is a gap.
    pub otherwise: Blame<'a>,
    /// As its job's SQL gives it, if no description does.
    pub schema: Option<Vec<Column>>,
}

#[derive(Default)]
pub(super) struct Traced<'a> {
    /// In lower case.
    pub name: &'a str,
    pub edges: Vec<Edge<'a>>,
    /// Whether some job makes it from nothing.
    pub is_constant: bool,
    pub is_declared: bool,
    pub blame: Option<Blame<'a>>,
    /// Where declared edges do not count, and where they do.
    pub verdicts: [Verdict; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Edge<'a> {
    pub from: &'a str,
    pub column: &'a str,
    /// Absent from all of a table's columns to one of them.
    pub job: Option<&'a str>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Blame<'a> {
    pub fault: Fault,
    pub job: Option<&'a str>,
}

/// Why a hop cannot be verified.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// Nothing is known above it, and it is not an origin.
    #[default]
    NoLineage,
    /// Its job does not say what the column is made from.
    ColumnUnknown,
    JobUndocumented,
    JobUnversioned,
    /// It is only declared, and the policy does not count that.
    DeclaredOnly,
    /// It is declared without `transformLogic`.
    NoLogic,
    /// It is in a cycle that reaches no origin.
    Cycle,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Verdict {
    #[default]
    Open,
    /// An origin's, or a constant.
    Grounded,
    /// Traced, and the edge at this position leads to the ground.
    Through(u32),
    Broken(Fault),
    /// The edge at this position leads to a gap.
    Behind(u32),
}

type PackedBlame = (Fault, Option<usize>);
type PackedColumn<'a> = (&'a str, [Verdict; 2], bool, bool, Option<PackedBlame>, Vec<(usize, usize, Option<usize>)>);

/// The position of each word's record, and those words that need one of their own.
struct Words<'a>(HashMap<&'a str, usize>, Vec<&'a str>);

impl Verdict {
    pub fn is_traced(self) -> bool {
        matches!(self, Self::Grounded | Self::Through(_))
    }
}

impl Trace {
    /// `columns` are in the order of their names.
    pub fn new(head: &Head, columns: &[Traced]) -> Self {
        let mut words = Words(columns.iter().map(|own| own.name).zip(0..).collect(), Vec::new());
        let mut packer = Packer::default();
        for own in columns {
            let blame = own.blame.map(|blame| words.blame(blame));
            let edges = own
                .edges
                .iter()
                .map(|own| (words.of(own.from), words.of(own.column), own.job.map(|job| words.of(job))));
            let packed: PackedColumn =
                (own.name, own.verdicts, own.is_constant, own.is_declared, blame, edges.collect());
            packer.push(&packed);
        }
        let otherwise = words.blame(head.otherwise);
        words.1.iter().for_each(|word| packer.push(word));
        packer.push(&(head.is_vague, otherwise, &head.schema));
        Self { records: packer.finish(), columns: columns.len(), digest: OnceLock::new() }
    }

    pub fn head(&self) -> Head<'_> {
        let (is_vague, otherwise, schema) = self.records.get(self.records.len() - 1);
        Head { is_vague, otherwise: self.blame(otherwise), schema }
    }

    pub fn is_vague(&self) -> bool {
        self.records.get(self.records.len() - 1)
    }

    /// In the order of their names.
    pub fn columns(&self) -> impl Iterator<Item = Traced<'_>> {
        (0..self.columns).map(|position| self.column(position))
    }

    pub fn column(&self, position: usize) -> Traced<'_> {
        let (name, verdicts, is_constant, is_declared, blame, edges): PackedColumn = self.records.get(position);
        let edge = |(from, column, job): (_, _, Option<_>)| Edge {
            from: self.word(from),
            column: self.word(column),
            job: job.map(|job| self.word(job)),
        };
        let (edges, blame) = (edges.into_iter().map(edge).collect(), blame.map(|own| self.blame(own)));
        Traced { name, edges, is_constant, is_declared, blame, verdicts }
    }

    pub fn verdicts(&self, position: usize) -> [Verdict; 2] {
        self.records.get::<(&str, _)>(position).1
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        let (mut from, mut to) = (0, self.columns);
        while from < to {
            let middle = from.midpoint(to);
            match self.records.get::<&[u8]>(middle).cmp(column.as_bytes()) {
                std::cmp::Ordering::Less => from = middle + 1,
                std::cmp::Ordering::Equal => return Some(middle),
                std::cmp::Ordering::Greater => to = middle,
            }
        }
        None
    }

    /// The same, but see [`or_whole`].
    pub fn find(&self, column: &str) -> Option<usize> {
        or_whole(column, |name| self.position(name))
    }

    fn word(&self, position: usize) -> &str {
        self.records.get(position)
    }

    fn blame(&self, (fault, job): PackedBlame) -> Blame<'_> {
        Blame { fault, job: job.map(|job| self.word(job)) }
    }
}

/// The position of a column. A member of a nested column is as traced as the whole.
pub(super) fn or_whole(column: &str, position: impl Fn(&str) -> Option<usize>) -> Option<usize> {
    position(column).or_else(|| position(column.split_once('.')?.0))
}

impl<'a> Words<'a> {
    fn of(&mut self, word: &'a str) -> usize {
        let next = self.0.len();
        *self.0.entry(word).or_insert_with(|| {
            self.1.push(word);
            next
        })
    }

    fn blame(&mut self, own: Blame<'a>) -> PackedBlame {
        (own.fault, own.job.map(|job| self.of(job)))
    }
}
