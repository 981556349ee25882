//! A table's lineage coverage, its gaps (where a column cannot be traced), and the downstream impact of changing it.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, Utc};
use hallmark_governance::{Fqn, Origins, Role};
use hallmark_lineage::{Affected, ColumnPath, Ending, Fault, Graph, Hop, Link, Name, Overview, Unmatched};
use hallmark_text::names;
use serde::Serialize;
use utoipa::ToSchema;

use crate::lineage::LineageService;
use crate::tables::map::columns;
use crate::{Error, Page, Paging, Result, input, page};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct LineageView {
    pub fqn: String,
    /// Traced columns ÷ all columns, from 0 to 1.
    pub coverage: f64,
    /// Whether the dataset is itself an origin, at which lineage may start.
    pub origin: bool,
    pub origins: Origins,
    pub columns: Vec<ColumnPath>,
    pub gaps: Vec<Gap>,
    #[serde(flatten)]
    pub overview: Overview,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Gap {
    /// The column that cannot be traced; `*` if no column of the table is known.
    pub column: String,
    /// Where the column's path breaks.
    pub hop: Hop,
    pub code: Fault,
    pub message: String,
    pub remedy: &'static str,
    /// The job's owner, else the owner of the `hop` dataset, else the person responsible for this table, else an admin.
    pub owner: Option<String>,
    pub due: NaiveDate,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ImpactView {
    pub fqn: String,
    pub column: Option<String>,
    /// The downstream datasets, nearest first.
    pub downstream: Vec<Affected>,
}

impl LineageService {
    /// `name` is an FQN, or the URL of a dataset outside the sources.
    pub async fn lineage(&self, name: &str, as_of: Option<&str>) -> Result<LineageView> {
        let (label, fqn) = self.in_graph(name).await?;
        if as_of.is_none() {
            self.read_columns(
                fqn.iter().cloned().chain(self.tables.map.get().graph.schemas_wanted_for(&label)).collect::<Vec<_>>(),
            )
            .await?;
        }
        self.lineage_in(&*self.graph_as_of(as_of).await?, label, fqn).await
    }

    pub(crate) async fn lineage_in(&self, graph: &Graph, label: String, fqn: Option<Fqn>) -> Result<LineageView> {
        let (map, (facts, moment)) =
            (self.tables.map.get(), self.tables.current_facts(&fqn.unwrap_or_default()).await?);
        let (names, allows_declared) =
            (columns(graph, &names::fold(&label), facts.outline.as_deref()), facts.policy.allow_declared);
        let paths: Vec<_> = names.iter().map(|name| graph.path(&label, name, allows_declared)).collect();
        let accounts = self.store.read().await?.accounts().await?;
        let admin =
            accounts.into_iter().find(|row| row.actor.has(Role::Admin) && !row.has_left).map(|row| row.actor.email);
        let due = facts.gaps_due(moment);
        let gap = |trace: &ColumnPath| {
            let (Ending::Gap { fault }, Some(hop)) = (trace.ending, trace.path.last().cloned()) else { return None };
            let job = graph.producers(&hop.dataset).into_iter().find(|job| Some(&job.name) == hop.job.as_ref());
            let of_table = || map.table(&hop.dataset)?.people.first().cloned();
            let owner = job
                .as_ref()
                .and_then(|job| job.owners.first().cloned())
                .or_else(of_table)
                .or_else(|| graph.owners(&hop.dataset).into_iter().next());
            let owner = owner
                .or_else(|| facts.dataset.engineer().cloned())
                .or(job.map(|job| job.sent_by))
                .or_else(|| admin.clone());
            let (message, remedy) = explain(fault, &hop);
            Some(Gap { column: trace.column.clone(), hop, code: fault, message, remedy, owner, due })
        };
        let whole = names.is_empty().then(|| graph.path(&label, hallmark_lineage::ALL_COLUMNS, allows_declared));
        Ok(LineageView {
            coverage: graph.coverage(&label, &names, allows_declared).map_or(0.0, |coverage| coverage.share()),
            origin: graph.is_origin(&label),
            origins: graph.origins(&label),
            gaps: paths.iter().chain(&whole).filter_map(gap).collect(),
            columns: paths,
            overview: graph.overview(&label),
            fqn: label,
        })
    }

    pub async fn impact_of(&self, name: &str, column: Option<&str>, as_of: Option<&str>) -> Result<ImpactView> {
        let (fqn, table) = self.in_graph(name).await?;
        self.read_columns(table.filter(|_| column.is_some() && as_of.is_none())).await?;
        let (graph, map) = (self.graph_as_of(as_of).await?, self.tables.map.get());
        let (mut downstream, known) = (graph.impact(&fqn, column), graph.columns(&fqn));
        let is_unknown = |column: &&str| {
            !known.is_empty()
                && graph
                    .names_of_column(&fqn, &names::fold(column))
                    .iter()
                    .all(|had| known.iter().all(|name| names::fold(name) != *had))
        };
        // "Nothing is affected" must not be the answer to a misspelling.
        if let Some(column) = column.filter(is_unknown).filter(|_| downstream.iter().all(|hit| hit.columns.is_none())) {
            return Err(Error::invalid(
                "column",
                format!(
                    "{fqn} is not known to have `{column}`; {}",
                    names::hint(column, known.iter().map(String::as_str))
                ),
            ));
        }
        for affected in &mut downstream {
            let named = map.table(&affected.dataset).map(|known| &known.people[..]).unwrap_or_default();
            affected.owners.retain(|owner| !named.contains(owner));
            affected.owners.splice(0..0, named.iter().cloned());
            affected.owners.dedup();
        }
        Ok(ImpactView { fqn, column: column.map(str::to_owned), downstream })
    }

    /// The links upstream and downstream of a dataset, or all links.
    pub async fn links(&self, name: Option<&str>, as_of: Option<&str>) -> Result<Page<Link>> {
        let label = match name {
            Some(name) => Some(self.in_graph(name).await?.0),
            None => None,
        };
        Ok(Page::whole(self.graph_as_of(as_of).await?.links(label.as_deref())))
    }

    /// The dataset names in lineage that match no table of any source.
    pub fn unmatched(&self, paging: &Paging) -> Result<Page<Unmatched>> {
        let cursor = hex::decode(paging.cursor.as_deref().unwrap_or_default()).map_err(|_| page::foreign_cursor())?;
        let later = self.tables.map.get().graph.unmatched().into_iter().filter(|row| row.name.as_bytes() > &cursor[..]);
        Ok(paging.page(later.take(paging.size() as usize + 1).map(|item| (hex::encode(&item.name), item)).collect()))
    }

    /// A dataset's label in the graph, and its FQN if it has one. Accepts datasets known only from lineage.
    pub(crate) async fn in_graph(&self, name: &str) -> Result<(String, Option<Fqn>)> {
        let graph = self.tables.map.get().graph;
        if name.contains("://") {
            let (label, fqn) = (graph.label(&Name::parse(name)), graph.table(&Name::parse(name)));
            return if graph.has(&label) || fqn.is_some() {
                Ok((label, fqn))
            } else {
                Err(Error::not_found(format!("no lineage names {label}")))
            };
        }
        let given = input::fqn("fqn", name)?;
        let fqn = match self.sources.resolve("fqn", name).await {
            Err(Error::NotFound { .. } | Error::SourceUnavailable(_))
                if graph.has(&given.key())
                    || graph.is_origin(&given.key()) && self.settings().source(&given.source).is_none() =>
            {
                given
            }
            resolved => resolved?,
        };
        Ok((fqn.to_string(), Some(fqn)))
    }

    /// The graph at a time, or now. A date means the end of that day.
    async fn graph_as_of(&self, as_of: Option<&str>) -> Result<Arc<Graph>> {
        let Some(text) = as_of else { return Ok(self.tables.map.get().graph) };
        self.graph_at(input::end("as_of", text, self.moment())?).await
    }

    pub(crate) async fn graph_at(&self, time: DateTime<Utc>) -> Result<Arc<Graph>> {
        let _permit = self.sources.reading.acquire().await.map_err(Error::internal)?;
        self.tables.read_graph(&mut self.store.read().await?, Some(time)).await
    }
}

fn explain(fault: Fault, hop: &Hop) -> (String, &'static str) {
    let (dataset, column, job) = (&hop.dataset, &hop.column, hop.job.as_deref().unwrap_or_default());
    match fault {
        Fault::NoLineage => (
            format!("nothing is known above {dataset}"),
            "send the lineage of the job that writes it, or have an admin mark it as an origin",
        ),
        Fault::ColumnUnknown => (
            format!("`{job}` does not say what `{column}` of {dataset} is made from"),
            "send a columnLineage facet, or the job's SQL and its inputs' schemas",
        ),
        Fault::JobUndocumented => {
            (format!("`{job}`, which writes {dataset}, is not documented"), "send its description, SQL or source")
        }
        Fault::JobUnversioned => (
            format!("`{job}`, which writes {dataset}, has no version"),
            "send its SQL, its source, or the `version` of its sourceCodeLocation",
        ),
        Fault::DeclaredOnly => (
            format!("`{column}` of {dataset} is only declared, which the policy does not count"),
            "send the lineage of a run of its job",
        ),
        Fault::NoLogic => (
            format!("`{column}` of {dataset} is declared without its logic"),
            "give it a `transformLogic` in the contract",
        ),
        Fault::Cycle => (
            format!("`{column}` of {dataset} comes only from a cycle that reaches no origin"),
            "send the lineage of the job that first filled it",
        ),
    }
}
