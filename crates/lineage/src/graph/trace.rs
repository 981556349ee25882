//! What each column of one dataset is made from, by all the jobs that write it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use hallmark_measure::names;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Entry, Flow, Graph, Node, segments};
use crate::name::stem;
use crate::sql::{self, Derived, Table};
use crate::{ALL_COLUMNS, Authority, Column};

/// It names other datasets by their keys, so it serves every graph in which nothing above it has changed.
#[derive(Debug, Default)]
pub(super) struct Trace {
    /// As a description gives it, or else as its job's SQL does.
    pub schema: Option<Vec<Column>>,
    /// In lower case.
    pub columns: BTreeMap<String, Traced>,
    /// Why a column that is not among them is a gap.
    pub otherwise: Blame,
    /// Whether some job that writes it does not say what every column is made from.
    pub is_vague: bool,
    /// Of its edges, once a certificate has needed it.
    pub digest: OnceLock<String>,
}

#[derive(Debug, Default)]
pub(super) struct Traced {
    pub edges: Vec<Edge>,
    /// Whether some job makes it from nothing.
    pub is_constant: bool,
    pub is_declared: bool,
    pub blame: Option<Blame>,
    /// Where declared edges do not count, and where they do.
    pub verdicts: [Verdict; 2],
}

#[derive(Debug, Clone)]
pub(super) struct Edge {
    pub from: Arc<str>,
    pub column: String,
    /// Absent from all of a table's columns to one of them.
    pub job: Option<Arc<str>>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Blame {
    pub fault: Fault,
    pub job: Option<Arc<str>>,
}

/// Why a hop cannot be verified.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema)]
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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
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

/// What one job says of the columns that it writes, by the nodes that they are from.
struct Account<'a> {
    flow: &'a Flow,
    job: Arc<str>,
    columns: BTreeMap<String, Option<Vec<(usize, String)>>>,
    is_exhaustive: bool,
    /// Whether it only changes or deletes rows that came from elsewhere.
    only_changes: bool,
    schema: Option<Vec<Column>>,
}

impl Verdict {
    pub fn is_traced(self) -> bool {
        matches!(self, Self::Grounded | Self::Through(_))
    }
}

impl Trace {
    /// A member of a nested column is as traced as the whole.
    pub fn find(&self, column: &str) -> Option<(&String, &Traced)> {
        self.columns.get_key_value(column).or_else(|| self.columns.get_key_value(column.split_once('.')?.0))
    }

    /// The edges of a node's columns. Those of the nodes above it must be known, but for those in a cycle with it.
    pub fn draft(graph: &Graph, position: usize) -> Self {
        let node = &graph.nodes[position];
        let accounts: Vec<_> = node.writers.iter().map(|flow| Account::of(graph, position, flow)).collect();
        let (declared, observed): (Vec<_>, Vec<_>) =
            accounts.iter().partition(|account| account.flow.job().is_declared);
        let derived = if let [only] = observed[..] { only.schema.clone() } else { None };
        let schema = node.schema().map(Cow::into_owned).or(derived);
        let known: BTreeSet<_> = schema.iter().flatten().map(|column| names::fold(&column.name)).collect();
        let written: BTreeSet<_> = accounts
            .iter()
            .flat_map(|account| account.columns.keys())
            .filter(|name| !name.is_empty())
            .cloned()
            .collect();
        let vague = observed.iter().find(|account| !account.is_exhaustive).or(observed.first()).or(declared.first());
        let otherwise = vague
            .map(|account| Blame { fault: Fault::ColumnUnknown, job: Some(account.job.clone()) })
            .unwrap_or_default();

        let column = |name: &String| {
            let explains = |accounts: &[&Account]| {
                accounts
                    .iter()
                    .any(|account| !account.only_changes && account.columns.get(name).is_some_and(Option::is_some))
            };
            let traced = match () {
                () if explains(&observed) => Traced::by(graph, &observed, name),
                () if explains(&declared) => Traced { is_declared: true, ..Traced::by(graph, &declared, name) },
                () => Traced { blame: Some(otherwise.clone()), ..Traced::default() },
            };
            (name.clone(), traced)
        };
        let mut columns: BTreeMap<_, _> = known.union(&written).map(column).collect();
        let is_measured = node.authority() == Some(Authority::Measured);
        let own = columns.keys().filter(|name| *name != ALL_COLUMNS && (!is_measured || known.contains(*name)));
        let mut edges: Vec<_> =
            own.map(|name| Edge { from: node.place().key.clone(), column: name.clone(), job: None }).collect();
        edges.shrink_to_fit();
        columns.insert(
            ALL_COLUMNS.to_owned(),
            Traced { blame: edges.is_empty().then(|| otherwise.clone()), edges, ..Traced::default() },
        );
        let is_vague = accounts.iter().any(|account| {
            account.columns.values().any(Option::is_none) || (account.columns.is_empty() && !account.is_exhaustive)
        });
        Self { schema, columns, otherwise, is_vague, digest: OnceLock::new() }
    }
}

impl Traced {
    fn by(graph: &Graph, accounts: &[&Account], column: &str) -> Self {
        let mut traced = Self::default();
        for account in accounts {
            let (job, name) = (account.flow.job(), Some(account.job.clone()));
            let fault = match account.columns.get(column) {
                None if account.is_exhaustive || job.is_declared => continue,
                None | Some(None) => Some(Fault::ColumnUnknown),
                Some(Some(fields)) => {
                    let edge = |(from, column): &(usize, String)| Edge {
                        from: graph.nodes[*from].place().key.clone(),
                        column: column.clone(),
                        job: name.clone(),
                    };
                    traced.edges.extend(fields.iter().map(edge));
                    traced.is_constant |= fields.is_empty();
                    let faults = [
                        (account.flow.output().unexplained.contains(column), Fault::NoLogic),
                        (!job.is_documented, Fault::JobUndocumented),
                        (job.version.is_none(), Fault::JobUnversioned),
                    ];
                    faults.into_iter().find(|(holds, _)| *holds).map(|(_, fault)| fault)
                }
            };
            traced.blame = traced.blame.take().or(fault.map(|fault| Blame { fault, job: name }));
        }
        traced.edges.shrink_to_fit();
        traced.edges.sort_by(|left, right| (&left.from, &left.column).cmp(&(&right.from, &right.column)));
        traced
    }
}

impl<'a> Account<'a> {
    fn of(graph: &Graph, target: usize, flow: &'a Flow) -> Self {
        let (job, output) = (flow.job(), flow.output());
        let mut account = Self {
            flow,
            job: job.name.as_str().into(),
            columns: BTreeMap::new(),
            is_exhaustive: false,
            only_changes: false,
            schema: None,
        };
        for (name, fields) in output.columns.iter().flatten() {
            account.columns.insert(
                name.clone(),
                Some(fields.iter().map(|field| (flow.inputs[field.0], field.1.clone())).collect()),
            );
        }
        let schema = graph.nodes[target].schema();
        let has_all = schema
            .is_some_and(|schema| schema.iter().all(|column| account.columns.contains_key(&names::fold(&column.name))));
        let Some((nodes, derived)) = (!has_all).then(|| derive(graph, target, flow)).flatten() else { return account };
        let (has_facet, names) =
            (output.columns.is_some(), derived.columns.iter().map(|(name, _)| name).chain(&output.generated));
        account.schema = derived.is_schema.then(|| names.map(|name| Column::new(name, None)).collect());
        (account.is_exhaustive, account.only_changes) = (derived.is_exhaustive, derived.only_changes && !has_facet);
        let generated = output.generated.iter().map(|name| (name.clone(), Some(BTreeSet::new())));
        for (name, sources) in derived.columns.into_iter().chain(generated) {
            // Producers leave constants and `count(*)` out of a column facet. For all else, the facet is the word.
            let sources = sources.filter(|fields| !has_facet || fields.iter().all(|field| field.1 == ALL_COLUMNS));
            let sources = sources.map(|fields| fields.into_iter().map(|field| (nodes[field.0], field.1)).collect());
            // A name that a query gives twice is renamed by each engine in its own way.
            account.columns.entry(name).and_modify(|first| _ = first.take_if(|_| !has_facet)).or_insert(sources);
        }
        account
    }
}

/// What a job's SQL writes to `target`, and the node of each table that it could name.
fn derive(graph: &Graph, target: usize, flow: &Flow) -> Option<(Vec<usize>, Derived)> {
    let (job, text) = (flow.job(), flow.job().sql.as_ref()?);
    let nodes: Vec<_> = flow.inputs.iter().copied().chain([target]).collect::<BTreeSet<_>>().into_iter().collect();
    let table = |position: &usize| {
        let node = &graph.nodes[*position];
        let own = job.inputs.iter().zip(&*flow.inputs).filter(|(_, input)| *input == position).map(|(name, _)| name);
        let own = own.chain((*position == target).then_some(&flow.output().name)).map(ToString::to_string);
        let names: Vec<_> = own.chain(node.places.iter().map(|place| place.label.to_string())).collect();
        let is_qualified = |name: &String| {
            name.contains("://")
                && !name.starts_with("hallmark:")
                && name.rsplit('/').next().is_some_and(|last| stem(last).matches('.').count() == 2)
        };
        let is_partial = node.authority() == Some(Authority::Read);
        let schema = node.schema().or_else(|| node.trace.get()?.schema.as_deref().map(Cow::Borrowed));
        Table {
            names: names.iter().map(|name| segments(name)).collect(),
            has_database: names.iter().any(is_qualified),
            is_partial,
            columns: schema.map(|all| all.iter().map(|column| names::fold(&column.name)).collect()),
        }
    };
    let (tables, own) = (nodes.iter().map(table).collect::<Vec<_>>(), nodes.binary_search(&target).ok()?);
    Some((nodes, sql::derive(&text.text, text.dialect.as_deref(), &tables, own, job.outputs.len() == 1)?))
}

impl Node {
    /// The newest of the schemas that are most to be believed.
    pub(super) fn schema(&self) -> Option<Cow<'_, [Column]>> {
        self.best_note().and_then(|(entry, position)| entry.claim.schema(position))
    }

    pub(super) fn authority(&self) -> Option<Authority> {
        self.best_note().and_then(|(entry, position)| entry.claim.weight(position)).map(|(authority, _)| authority)
    }

    pub(super) fn schema_hash(&self) -> Option<u64> {
        self.best_note().map(|(entry, position)| entry.schema_hashes[position])
    }

    fn best_note(&self) -> Option<(&Entry, usize)> {
        let notes = self.notes.iter().map(|(entry, position)| (&**entry, *position));
        let weighed = notes.filter_map(|note| Some((note.0.claim.weight(note.1)?, note)));
        weighed.max_by_key(|(weight, _)| *weight).map(|(_, note)| note)
    }
}
