//! SQL with the caller's rights, and the queries that a reviewer keeps as evidence.

use hallmark_governance::{Actor, Command, Exhibit, Facts, Fqn, must_review, standing};
use hallmark_lineage::{Field, sql};
use hallmark_measure::names;
use hallmark_proof::sha256;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use utoipa::ToSchema;

use crate::{App, Error, Job, Page, Result, Rows, Target, input};

/// The rows of each query that an exhibit keeps.
const KEPT_ROWS: usize = 100;

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Query {
    /// One SELECT, which names tables by their FQNs.
    pub sql: String,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewExhibit {
    pub sql: String,
    /// A second query, which should give the same rows.
    pub compare_with: Option<String>,
    pub note: Option<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ExhibitView {
    #[serde(flatten)]
    pub exhibit: Exhibit,
    /// Null for a caller who may not see the rows of every table that they read.
    pub queries: Option<Vec<KeptQuery>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct KeptQuery {
    pub sql: String,
    #[schema(value_type = Vec<String>)]
    pub tables: Vec<Fqn>,
    /// All that it gave, of which `answer` has the first 100.
    pub row_count: usize,
    pub answer: Rows,
}

impl App {
    pub async fn query(&self, actor: &Actor, body: Query) -> Result<Rows> {
        Ok(self.answer(actor, "sql", &body.sql).await?.0)
    }

    /// The same, with the FQNs of the tables that it read.
    pub async fn query_with_tables(&self, actor: &Actor, body: Query) -> Result<(Rows, Vec<String>)> {
        let (rows, tables) = self.answer(actor, "sql", &body.sql).await?;
        Ok((rows, tables.iter().map(|facts| facts.dataset.fqn.to_string()).collect()))
    }

    pub async fn add_exhibit(&self, actor: &Actor, cert_id: &str, body: NewExhibit) -> Result<ExhibitView> {
        let (fqn, note) =
            (self.certification(cert_id).await?.certification.table_fqn, input::text("note", body.note.as_deref())?);
        must_review(&self.present(&fqn).await?.0, actor, "add evidence to a review")?;
        let (mut queries, mut contents) = (Vec::new(), Vec::new());
        for (field, sql) in [("sql", body.sql)].into_iter().chain(body.compare_with.map(|sql| ("compare_with", sql))) {
            let (mut answer, tables) = self.answer(actor, field, &sql).await?;
            contents.push(contents_of(&answer));
            let row_count = answer.rows.len();
            answer.rows.truncate(KEPT_ROWS);
            mask(&mut answer, &sql, &tables)?;
            queries.push(KeptQuery {
                sql,
                tables: tables.into_iter().map(|facts| facts.dataset.fqn).collect(),
                row_count,
                answer,
            });
        }
        let (text, matches) = (serde_json::to_string(&queries)?, contents.get(1).map(|second| *second == contents[0]));
        let mut ledger = self.ledger().await?;
        ledger.transaction.keep_text(&sha256(&text), &text).await?;
        let facts = ledger
            .command(
                &fqn,
                actor,
                Command::AddExhibit { cert_id: cert_id.to_owned(), digest: sha256(&text), note, matches },
            )
            .await?;
        ledger.commit().await?;
        let exhibit = facts.dataset.certification.and_then(|mut own| own.exhibits.pop());
        Ok(ExhibitView {
            exhibit: exhibit.ok_or_else(|| Error::internal("the exhibit was not kept"))?,
            queries: Some(queries),
        })
    }

    pub async fn exhibits(&self, actor: &Actor, cert_id: &str) -> Result<Page<ExhibitView>> {
        Ok(Page::whole(self.shown_exhibits(actor, self.certification(cert_id).await?.certification.exhibits).await?))
    }

    pub(crate) async fn shown_exhibits(&self, actor: &Actor, exhibits: Vec<Exhibit>) -> Result<Vec<ExhibitView>> {
        let mut views = Vec::new();
        for exhibit in exhibits {
            let text = self.text(&mut self.store.read().await?, &exhibit.digest).await?;
            let (queries, mut is_shown) = (serde_json::from_str::<Vec<KeptQuery>>(&text)?, true);
            for fqn in queries.iter().flat_map(|query| &query.tables) {
                is_shown &= self.readable(actor, fqn).await.is_ok();
            }
            views.push(ExhibitView { exhibit, queries: is_shown.then_some(queries) });
        }
        Ok(views)
    }

    /// A query's rows, and the tables that it read.
    pub(crate) async fn answer(&self, actor: &Actor, field: &'static str, sql: &str) -> Result<(Rows, Vec<Facts>)> {
        let sql = input::required(field, sql)?;
        let (tables, read) = self.named_in(actor, field, &sql).await?;
        let rows = self
            .look(Job::Query { sql, tables, now: self.moment().now })
            .await
            .map_err(|cause| Error::invalid(field, cause))?;
        let mut transaction = self.store.write().await?;
        for facts in &read {
            let (dataset, user) = (&facts.dataset, self.consumer(actor, &actor.email, "queried"));
            self.note_use(&mut transaction, &dataset.fqn, dataset.certified().is_some(), user).await?;
        }
        self.commit_reaching(transaction, read.iter().map(|facts| facts.dataset.fqn.key()).collect::<Vec<_>>()).await?;
        Ok((rows, read))
    }

    /// The tables that a query names, if `actor` may read them all. No row is read.
    pub(crate) async fn named_in(
        &self,
        actor: &Actor,
        field: &'static str,
        sql: &str,
    ) -> Result<(Vec<(String, Target)>, Vec<Facts>)> {
        let (names, mut tables, mut read) =
            (self.look::<Vec<String>>(Job::Tables { sql: sql.to_owned() }).await, Vec::new(), Vec::new());
        for name in names.map_err(|cause| Error::invalid(field, cause))? {
            let facts = self.readable(actor, &self.resolve(field, &name).await?).await?;
            tables.push((name, self.target(&facts.dataset.fqn)?));
            read.push(facts);
        }
        Ok((tables, read))
    }

    pub(crate) async fn readable(&self, actor: &Actor, fqn: &Fqn) -> Result<Facts> {
        let (facts, moment) = self.present(fqn).await?;
        actor.may_see_rows(&facts.dataset, standing(&facts, moment).stage, self.settings().readers(fqn))?;
        Ok(facts)
    }
}

/// The rows in one order, with each number in one spelling.
fn contents_of(answer: &Rows) -> Vec<Vec<String>> {
    let spell = |text: &str| {
        hallmark_measure::spelling::number(text).map_or(text.to_owned(), |number| number.normalized().to_string())
    };
    let mut rows: Vec<Vec<_>> =
        answer.rows.iter().map(|row| row.iter().map(|cell| spell(cell.get())).collect()).collect();
    rows.sort();
    rows
}

/// Masks each column of the answer that is made from a classified one, or of which that cannot be told.
pub(crate) fn mask(answer: &mut Rows, query: &str, read: &[Facts]) -> Result<()> {
    let table = |facts: &Facts| {
        let (fqn, run) = (&facts.dataset.fqn, facts.evidence.conclusive.as_ref());
        let columns = run.map(|run| run.columns.iter().map(|column| names::fold(&column.name)).collect());
        sql::Table {
            names: vec![[&fqn.source, &fqn.schema, &fqn.table].map(|part| names::fold(part)).into()],
            columns,
            ..sql::Table::default()
        }
    };
    let derived = sql::derive(query, None, &read.iter().map(table).collect::<Vec<_>>(), read.len(), true);
    let derived = derived.map(|derived| derived.columns).filter(|columns| columns.len() == answer.columns.len());
    let has_masks = read
        .iter()
        .flat_map(|facts| &facts.outline)
        .any(|outline| outline.columns.iter().any(|column| column.is_masked));
    let is_classified = |Field(table, name): &Field| read[*table].outline.iter().any(|outline| outline.masks(name));
    for position in 0..answer.columns.len() {
        let sources = derived.as_ref().and_then(|columns| columns[position].1.as_ref());
        let is_masked = sources.map_or(has_masks, |fields| fields.iter().any(is_classified));
        for row in answer.rows.iter_mut().filter(|row| is_masked && row[position].get() != "null") {
            row[position] = to_raw_value("***")?;
        }
    }
    Ok(())
}
