//! How the graph holds a claim: packed, so that what is often asked of it is read without its columns or its SQL.

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::OnceLock;

use chrono::{DateTime, Utc};

use super::records::{Packer, Records};
use crate::{Authority, Claim, Column, Description, Job, Name, Output, Sql, Test};

/// Its records are its head, its job, each of that job's outputs, and then each description followed by its schema.
pub(super) struct Kept {
    records: Records,
    lent: OnceLock<Box<Claim>>,
}

/// How many outputs it has, its time in seconds and nanoseconds, its origin and its sender.
type Head<'a> = (usize, (i64, u32), Option<&'a str>, &'a str);
/// Whether it has SQL, the job less its long parts, and then its owners, its SQL and its inputs.
type PackedJob = (bool, Option<Job>, Vec<String>, Option<Sql>, Vec<Name>);
/// Whether an output is structural, whether it says what its columns are made from, and the inputs that feed it.
type Shape = (bool, bool, Option<BTreeSet<usize>>);
/// How many other names a description gives, and its authority if it has a schema.
type Weight = (usize, Option<Authority>);

const HEAD: usize = 0;
const JOB: usize = 1;
const OUTPUTS: usize = 2;

impl Kept {
    pub fn new(Claim { at, by, mut job, datasets, origin }: Claim) -> Self {
        let owners = job.as_mut().map(|own| take(&mut own.owners)).unwrap_or_default();
        let parts = job.as_mut().map(|own| (own.sql.take(), take(&mut own.inputs), take(&mut own.outputs)));
        let ((sql, inputs, outputs), mut packer) = (parts.unwrap_or_default(), Packer::default());
        let head: Head = (outputs.len(), (at.timestamp(), at.timestamp_subsec_nanos()), origin.as_deref(), &by);
        packer.push(&head);
        packer.push(&(sql.is_some(), job, owners, sql, inputs));
        for mut output in outputs {
            let shape: Shape = (output.is_structural, output.columns.is_some(), output.inputs.take());
            packer.push(&(shape, output));
        }
        for mut own in datasets {
            let (name, same_as, schema) = (take(&mut own.name), take(&mut own.same_as), own.schema.take());
            let (weight, tests): (Weight, _) =
                ((same_as.len(), schema.as_ref().map(|_| own.authority)), take(&mut own.tests));
            packer.push(&(weight, own, tests, name, same_as));
            packer.push(&schema);
        }
        Self { records: packer.finish(), lent: OnceLock::new() }
    }

    pub fn read(&self) -> Claim {
        let description = |position| {
            let (_, own, tests, name, same_as): (Weight, Description, _, _, _) =
                self.records.get(self.described_at(position));
            Description { name, same_as, tests, schema: self.schema(position), ..own }
        };
        let (_, job, owners, sql, inputs): PackedJob = self.records.get(JOB);
        let outputs = (0..self.outputs()).map(|position| self.output(position)).collect();
        Claim {
            at: self.at(),
            by: self.by().to_owned(),
            job: job.map(|job| Job { owners, sql, inputs, outputs, ..job }),
            datasets: (0..self.descriptions()).map(description).collect(),
            origin: self.origin().map(str::to_owned),
        }
    }

    /// The same, which from now on takes its full room.
    pub fn lend(&self) -> &Claim {
        self.lent.get_or_init(|| self.read().into())
    }

    pub fn at(&self) -> DateTime<Utc> {
        let (_, (seconds, nanoseconds)): (usize, _) = self.records.get(HEAD);
        DateTime::from_timestamp(seconds, nanoseconds).expect("it was a time when it was packed")
    }

    pub fn origin(&self) -> Option<&str> {
        self.records.get::<Head>(HEAD).2
    }

    pub fn by(&self) -> &str {
        self.records.get::<Head>(HEAD).3
    }

    /// Less its owners, its SQL, its inputs and its outputs.
    pub fn job(&self) -> Option<Job> {
        self.records.get::<(bool, _)>(JOB).1
    }

    pub fn job_owners(&self) -> Vec<String> {
        self.records.get::<(bool, Option<Job>, _)>(JOB).2
    }

    pub fn has_sql(&self) -> bool {
        self.records.get(JOB)
    }

    /// With the job's inputs, which it may name.
    pub fn sql(&self) -> Option<(Sql, Vec<Name>)> {
        let (.., sql, inputs): PackedJob = self.has_sql().then(|| self.records.get(JOB))?;
        Some((sql?, inputs))
    }

    pub fn outputs(&self) -> usize {
        self.records.get(HEAD)
    }

    pub fn output(&self, position: usize) -> Output {
        let ((.., inputs), output): (Shape, _) = self.records.get(OUTPUTS + position);
        Output { inputs, ..output }
    }

    pub fn is_structural(&self, output: usize) -> bool {
        self.records.get(OUTPUTS + output)
    }

    pub fn explains_columns(&self, output: usize) -> bool {
        self.records.get::<(bool, bool)>(OUTPUTS + output).1
    }

    /// See [`Output::inputs`].
    pub fn feeders(&self, output: usize) -> Option<BTreeSet<usize>> {
        self.records.get::<Shape>(OUTPUTS + output).2
    }

    pub fn descriptions(&self) -> usize {
        (self.records.len() - self.described_at(0)) / 2
    }

    /// Less its names, its schema and its tests.
    pub fn description(&self, position: usize) -> Description {
        self.records.get::<(Weight, _)>(self.described_at(position)).1
    }

    pub fn tests(&self, position: usize) -> Vec<Test> {
        self.records.get::<(Weight, Description, _)>(self.described_at(position)).2
    }

    /// How many other names a description gives.
    pub fn aliases(&self, position: usize) -> usize {
        self.records.get(self.described_at(position))
    }

    pub fn schema(&self, position: usize) -> Option<Vec<Column>> {
        self.records.get(self.described_at(position) + 1)
    }

    /// The same for two schemas that are the same.
    pub fn packed_schema(&self, position: usize) -> &[u8] {
        self.records.bytes(self.described_at(position) + 1)
    }

    /// How far a description's schema is to be believed, and how new it is.
    pub fn weight(&self, position: usize) -> Option<(Authority, DateTime<Utc>)> {
        Some((self.records.get::<Weight>(self.described_at(position)).1?, self.at()))
    }

    fn described_at(&self, position: usize) -> usize {
        OUTPUTS + self.outputs() + position * 2
    }
}
