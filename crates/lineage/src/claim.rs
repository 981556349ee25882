//! What one run, model, contract or person says about the graph. Claims are stored, so a field may only be added.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use compact_str::CompactString;
use hallmark_text::names;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Name, version};

/// It replaces any older claim on its subject. One that says nothing takes the subject out of the graph.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub at: DateTime<Utc>,
    /// The account that sent it.
    pub by: String,
    pub job: Option<Job>,
    pub datasets: Vec<Description>,
    /// A dataset, source or namespace that an admin has marked as an origin.
    pub origin: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Job {
    pub name: String,
    /// Whether someone has only said that it is so, and no run has shown it.
    pub is_declared: bool,
    pub is_documented: bool,
    pub version: Option<String>,
    pub sql: Option<Sql>,
    pub owners: Vec<String>,
    pub inputs: Vec<Name>,
    pub outputs: Vec<Output>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sql {
    pub text: String,
    pub dialect: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Output {
    pub name: Name,
    /// The positions of the job's inputs that feed it; all of them, if absent.
    pub inputs: Option<BTreeSet<usize>>,
    /// What each column, in lower case, is made from. One that is made from nothing is a constant.
    pub columns: Option<BTreeMap<String, Vec<Field>>>,
    /// Columns that the job's tool adds by itself, beside those of its SQL.
    pub generated: Vec<String>,
    /// Columns that are declared without their logic.
    pub unexplained: BTreeSet<String>,
    /// Whether the job only creates, alters, empties or drops it.
    pub is_structural: bool,
}

/// The position of one of a job's inputs, and a column of it in lower case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Field(pub usize, pub String);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub name: Name,
    pub same_as: Vec<Name>,
    pub schema: Option<Vec<Column>>,
    pub authority: Authority,
    /// For what is not a table, such as `dashboard`.
    pub kind: Option<String>,
    pub text: Option<String>,
    pub owners: Vec<String>,
    pub tests: Vec<Test>,
    /// Whether its project takes it for an origin.
    pub is_offered: bool,
}

/// How far a schema is to be believed, the least first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    /// A reader's, which may have only the columns that it used.
    #[default]
    Read,
    Written,
    Measured,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    pub name: CompactString,
    pub data_type: Option<CompactString>,
}

/// Another tool's result. It is shown, and is never evidence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Test {
    pub name: String,
    pub column: Option<String>,
    /// `passed`, `warned`, `failed`, `error` or `skipped`.
    pub outcome: String,
    pub at: DateTime<Utc>,
}

impl Claim {
    /// Whether it is of a job that filled nothing. Such a run does not replace the edges of one that did.
    pub fn is_idle(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.outputs.iter().all(|output| output.is_structural))
    }

    /// The same for two claims that differ only in their times, senders, results of tests, and dates in SQL.
    pub fn fingerprint(&self) -> String {
        let mut job = self.job.clone();
        job.iter_mut().flat_map(|job| &mut job.sql).for_each(|sql| sql.text = version::of_sql(&sql.text));
        let datasets: Vec<_> =
            self.datasets.iter().map(|own| Description { tests: Vec::new(), ..own.clone() }).collect();
        crate::sha256(&serde_json::to_string(&(job, datasets, &self.origin)).unwrap_or_default())
    }
}

impl Job {
    /// Whether it lacks some of what `other` says of its code and datasets, and says nothing else.
    pub fn says_less_than(&self, other: &Self) -> bool {
        let parts = |job: &Self| -> BTreeSet<String> {
            let code = job.version.iter().flat_map(|version| version.split('+')).map(str::to_owned);
            let inputs = job.inputs.iter().map(|name| format!("in {name}"));
            code.chain(inputs).chain(job.outputs.iter().map(|output| format!("out {}", output.name))).collect()
        };
        let (said, known) = (parts(self), parts(other));
        said.is_subset(&known) && said.len() < known.len()
    }

    /// The position of an input, which is added if it is new.
    pub fn input(&mut self, name: Name) -> usize {
        self.inputs.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.inputs.push(name);
            self.inputs.len() - 1
        })
    }

    pub fn field(&mut self, name: Name, column: &str) -> Field {
        Field(self.input(name), names::fold(column))
    }
}

impl Column {
    pub fn new(name: &str, data_type: Option<&str>) -> Self {
        Self { name: name.into(), data_type: data_type.map(Into::into) }
    }
}
