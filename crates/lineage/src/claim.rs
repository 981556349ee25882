//! A claim: the lineage that one run, dbt model, contract or person reports. Claims are stored, so only add fields.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use compact_str::CompactString;
use hallmark_governance::Fqn;
use hallmark_text::names;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Name, version};

/// A claim replaces any older one on its subject, such as a job. An empty claim removes the subject from the graph.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub at: DateTime<Utc>,
    /// The account that sent it.
    pub by: String,
    pub job: Option<Job>,
    pub datasets: Vec<Description>,
    /// A dataset, source or namespace that an admin has marked as an origin: a place where lineage may start.
    pub origin: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Job {
    pub name: String,
    /// Whether the job is only declared, and no run of it has been observed.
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
    /// The inputs of each column, by lower-case name. A column with no inputs is a constant.
    pub columns: Option<BTreeMap<String, Vec<Field>>>,
    /// Columns that the job's tool adds by itself, beside those of its SQL.
    pub generated: Vec<String>,
    /// Columns that are declared without their logic.
    pub unexplained: BTreeSet<String>,
    /// Whether the job only creates, alters, empties or drops the dataset, and writes no rows.
    pub is_structural: bool,
}

/// The position of one of a job's inputs, and a column of it in lower case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Field(pub usize, pub String);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub name: Name,
    pub same_as: Vec<Name>,
    /// Whether `same_as` has the names that it had before it was renamed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_renamed: bool,
    /// The present name of each column that was renamed, by its former name, in lower case.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub renamed_columns: BTreeMap<String, String>,
    pub schema: Option<Vec<Column>>,
    pub authority: Authority,
    /// The type of a dataset that is not a table, such as `dashboard`.
    pub kind: Option<String>,
    /// A dashboard's title, and the address of its page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    pub text: Option<String>,
    pub owners: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub column_notes: Vec<ColumnNote>,
    pub tests: Vec<Test>,
    /// Whether its dbt project lists it as a source or seed, which makes it a candidate origin.
    pub is_offered: bool,
}

/// What people wrote about a column.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnNote {
    pub name: String,
    pub text: Option<String>,
    pub tags: Vec<String>,
    pub classification: Option<String>,
}

/// How much a schema is trusted, least first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    /// Reported by a job that read the dataset, and may list only the columns that it used.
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

/// A test result from another tool, such as dbt. It is displayed, but never counts as evidence for certification.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Test {
    pub name: String,
    pub column: Option<String>,
    /// `passed`, `warned`, `failed`, `error` or `skipped`.
    pub outcome: String,
    pub at: DateTime<Utc>,
}

impl Claim {
    /// The subject and the claim for the columns that Hallmark has seen in a table.
    pub fn of_columns(table: &Fqn, columns: impl IntoIterator<Item = Column>) -> (String, Self) {
        let (name, schema) = (Name::of_table(table), Some(columns.into_iter().collect()));
        let description = Description { name, schema, authority: Authority::Measured, ..Description::default() };
        (Self::columns_subject(&table.key()), Self { datasets: vec![description], ..Self::default() })
    }

    /// The subject and the claim that join a table's lineage to that of its new name, if it has one.
    pub fn of_rename(table: &Fqn, to: Option<&Fqn>) -> (String, Self) {
        let described = |to| Description {
            name: Name::of_table(to),
            same_as: vec![Name::of_table(table)],
            is_renamed: true,
            ..Description::default()
        };
        (
            format!("renamed {}", table.key()),
            Self { datasets: to.map(described).into_iter().collect(), ..Self::default() },
        )
    }

    /// Notes the renamed columns, given the claim that this one of [`Self::of_columns`] replaces. A new name in the place
    /// of one that is gone is taken for a rename. That only widens an impact, and traces nothing.
    pub fn follow_columns(&mut self, earlier: &Self) {
        let (Some(now), Some(before)) = (self.datasets.first_mut(), earlier.datasets.first()) else { return };
        let folded = |described: &Description| {
            described.schema.iter().flatten().map(|column| names::fold(&column.name)).collect::<Vec<_>>()
        };
        let (old, new, mut renamed) = (folded(before), folded(now), before.renamed_columns.clone());
        let (old_names, new_names): (BTreeSet<_>, BTreeSet<_>) = (old.iter().collect(), new.iter().collect());
        for (from, to) in old.iter().zip(&new).filter(|(from, to)| !new_names.contains(from) && !old_names.contains(to))
        {
            renamed.values_mut().filter(|present| *present == from).for_each(|present| present.clone_from(to));
            renamed.insert(from.clone(), to.clone());
        }
        renamed.retain(|former, present| !new_names.contains(former) && new_names.contains(&*present));
        now.renamed_columns = renamed;
    }

    pub fn columns_subject(key: &str) -> String {
        format!("columns {key}")
    }

    /// Whether the claim's job wrote no rows. Such a run does not replace the edges of a run that did.
    pub fn is_idle(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.outputs.iter().all(|output| output.is_structural))
    }

    /// A hash that ignores the claim's time, sender and test results, and the dates in its SQL.
    pub fn fingerprint(&self) -> String {
        let mut job = self.job.clone();
        job.iter_mut().flat_map(|job| &mut job.sql).for_each(|sql| sql.text = version::of_sql(&sql.text));
        let datasets: Vec<_> =
            self.datasets.iter().map(|dataset| Description { tests: Vec::new(), ..dataset.clone() }).collect();
        crate::sha256(&serde_json::to_string(&(job, datasets, &self.origin)).unwrap_or_default())
    }
}

impl ColumnNote {
    /// Its classification, unless that says that it needs no mask.
    pub fn sensitivity(&self) -> Option<&str> {
        self.classification.as_deref().filter(|class| !["public", "internal"].contains(&&*names::fold(class)))
    }
}

impl Job {
    /// Whether this job's code hashes and datasets are a strict subset of those of `other`.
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
