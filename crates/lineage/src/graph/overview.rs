//! A dataset's producers, owners and tests, and the mismatches between its lineage and its schema.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use hallmark_governance::Fqn;
use hallmark_text::names;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Graph, Node};
use crate::{ALL_COLUMNS, Authority, Claim, Test};

/// The type names in each family of types. Two types match only if they are in the same family.
const FAMILIES: [&str; 6] = [
    "int integer bigint smallint tinyint hugeint long short byte serial bigserial uint ubigint decimal numeric number bignumeric float double real",
    "string varchar char character text nvarchar utf",
    "boolean bool",
    "date",
    "timestamp datetime timestamptz",
    "array list struct map row record",
];

#[derive(Debug, Clone, Default, Serialize, ToSchema)]
pub struct Overview {
    /// The dataset's other names.
    pub aliases: Vec<String>,
    pub description: Option<String>,
    /// The owners named by the tools that sent the dataset's lineage.
    pub owners: Vec<String>,
    pub jobs: Vec<Producer>,
    /// The datasets read by the jobs that write this one.
    pub inputs: Vec<String>,
    pub mismatches: Vec<Mismatch>,
    pub tests: Vec<Test>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Producer {
    pub name: String,
    pub version: Option<String>,
    pub documented: bool,
    pub declared: bool,
    pub owners: Vec<String>,
    /// When the job last ran, or was declared.
    pub at: DateTime<Utc>,
    pub sent_by: String,
}

/// A field in the reported lineage that the table lacks, or stores with another type.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
pub struct Mismatch {
    pub field: String,
    pub message: String,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Unmatched {
    pub name: String,
    pub aliases: Vec<String>,
    pub origin: bool,
}

impl Graph {
    pub fn overview(&self, label: &str) -> Overview {
        let Some(node) = self.node(label) else { return Overview::default() };
        Overview {
            aliases: node.aliases(),
            description: self.description(label),
            owners: node.owners(),
            jobs: self.producers(label),
            inputs: self.inputs_of(label).into_iter().map(str::to_owned).collect(),
            mismatches: self.mismatches(node),
            tests: node.descriptions().flat_map(|(description, _)| description.tests.clone()).collect(),
        }
    }

    /// The newest description that any claim gives.
    pub fn description(&self, label: &str) -> Option<String> {
        let texts =
            self.node(label)?.descriptions().filter_map(|(description, at)| Some((description.text.as_ref()?, at)));
        texts.max_by_key(|(_, at)| *at).map(|(text, _)| text.clone())
    }

    /// All that the claims say about a dataset.
    pub fn descriptions(&self, label: &str) -> impl Iterator<Item = &crate::Description> {
        self.node(label).into_iter().flat_map(Node::descriptions).map(|(description, _)| description)
    }

    /// The datasets and columns that each of a dataset's columns is directly made from, where that is known.
    pub fn column_sources(&self, label: &str) -> impl Iterator<Item = (&str, Vec<(&str, &str)>)> {
        let columns = self.node(label).into_iter().flat_map(|node| &self.trace(node).columns);
        columns.filter(|column| column.name != crate::ALL_COLUMNS && column.gap_reason.is_none()).map(|column| {
            (column.name.as_str(), column.edges.iter().map(|edge| (&*edge.from, edge.column.as_str())).collect())
        })
    }

    /// The owners that a dataset's producers name.
    pub fn owners(&self, label: &str) -> Vec<String> {
        self.node(label).map(Node::owners).unwrap_or_default()
    }

    /// The jobs that write a dataset.
    pub fn producers(&self, label: &str) -> Vec<Producer> {
        let producer = |flow: &super::Flow| {
            let (job, claim) = (flow.job(), &flow.entry.claim);
            Producer {
                name: job.name.clone(),
                version: job.version.clone(),
                documented: job.is_documented,
                declared: job.is_declared,
                owners: job.owners.clone(),
                at: claim.at,
                sent_by: claim.by.clone(),
            }
        };
        self.node(label).iter().flat_map(|node| &node.writers).map(producer).collect()
    }

    /// The claims of the jobs that write a dataset, each with its subject.
    pub fn writing_claims(&self, label: &str) -> impl Iterator<Item = (&str, &Claim)> {
        let flows = self.node(label).into_iter().flat_map(|node| &node.writers);
        flows.map(|flow| (&*flow.entry.subject, &flow.entry.claim))
    }

    /// The datasets that match no table of any source, sorted by name. Exposures are left out.
    pub fn unmatched(&self) -> Vec<Unmatched> {
        let all = self.nodes.iter().filter(|node| !node.place().is_table && node.kind().is_none());
        let mut all: Vec<_> = all
            .map(|node| Unmatched {
                name: node.place().label.to_string(),
                aliases: node.aliases(),
                origin: node.is_origin,
            })
            .collect();
        all.sort_by(|left, right| left.name.cmp(&right.name));
        all
    }

    /// The dbt sources and seeds that are not origins yet.
    pub fn offered(&self) -> Vec<String> {
        let offered = self
            .nodes
            .iter()
            .filter(|node| !node.is_origin && node.descriptions().any(|(description, _)| description.is_offered));
        offered.map(|node| node.place().label.to_string()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn marked_origins(&self) -> Vec<String> {
        self.origins.iter().cloned().collect()
    }

    /// The tables whose schemas might resolve the columns that a dataset's SQL leaves unexplained.
    pub fn schemas_wanted_for(&self, label: &str) -> Vec<Fqn> {
        let Some(node) = self.node(label).filter(|node| !node.writers.is_empty()) else { return Vec::new() };
        let has_gap = self.trace(node).has_unknown_columns
            || self.trace(node).columns.iter().any(|column| column.gap_reason.is_some());
        let of_sql =
            node.writers.iter().filter(|flow| has_gap && flow.output().columns.is_none() && flow.job().sql.is_some());
        let nodes = of_sql.flat_map(|flow| flow.inputs.iter().map(|input| &*self.nodes[*input]).chain([node]));
        nodes.filter_map(|node| node.place().table()).collect()
    }

    fn mismatches(&self, node: &Node) -> Vec<Mismatch> {
        let (Some(schema), Some(Authority::Measured)) = (node.schema(), node.authority()) else { return Vec::new() };
        let stored: BTreeMap<_, _> = schema.iter().map(|column| (names::fold(&column.name), column)).collect();
        let described = node.descriptions().flat_map(|(description, _)| description.schema.iter().flatten());
        let described = described.map(|column| (column.name.as_str(), column.data_type.as_deref()));
        let written = self.trace(node).columns.iter().map(|column| column.name.as_str());
        let columns_below = node.readers.iter().flat_map(|reader| &self.trace(&self.nodes[*reader]).columns);
        let edges = columns_below.flat_map(|column| &column.edges);
        let read = edges.filter(|edge| edge.from == node.place().key).map(|edge| edge.column.as_str());
        let mismatch = |(field, given): (&str, Option<&str>)| {
            let field = Some(names::fold(field)).filter(|field| field != ALL_COLUMNS)?;
            let message = match stored.get(&field).map(|column| column.data_type.as_deref()) {
                None if field.split_once('.').is_some_and(|(top, _)| stored.contains_key(top)) => return None,
                None => {
                    format!("the table has no such column; {}", names::hint(&field, stored.keys().map(String::as_str)))
                }
                Some(actual) if family(actual?)? != family(given?)? => {
                    format!("the table has it as {}, and lineage as {}", actual?, given?)
                }
                Some(_) => return None,
            };
            Some(Mismatch { field, message })
        };
        described
            .chain(written.chain(read).map(|field| (field, None)))
            .filter_map(mismatch)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}

impl Node {
    fn aliases(&self) -> Vec<String> {
        self.places[1..].iter().map(|place| place.label.to_string()).collect()
    }
}

fn family(data_type: &str) -> Option<usize> {
    let word: String = if data_type.ends_with("[]") { "array" } else { data_type }
        .trim()
        .chars()
        .take_while(char::is_ascii_alphabetic)
        .collect();
    FAMILIES.iter().position(|family| family.split(' ').any(|known| known.eq_ignore_ascii_case(&word)))
}
