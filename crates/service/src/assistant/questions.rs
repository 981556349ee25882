//! Answers a question. A model may write the queries and the text; the server decides rights, badges and warnings.

use hallmark_governance::{Actor, Fqn};
use hallmark_text::{names, words};
use hallmark_warehouse::Rows;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::assistant::AssistantService;
use crate::assistant::answers::warnings;
use crate::assistant::conversation::Conversation;
use crate::assistant::mention::Mention;
use crate::search::ranking::Matching;
use crate::{Result, input};

/// The most tables that the search offers.
pub const MAX_OFFERED: usize = 6;
/// The most tables named in a model's text that get a badge, besides those that it read.
const MAX_NAMED: usize = 50;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub question: String,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct AnswerView {
    /// The model's answer or, with no model, advice on the table that matches best.
    pub answer: String,
    /// The model that wrote `answer`; null if it comes from search.
    pub model: Option<String>,
    /// Warnings from the server, not the model: each table that is not green, and other caveats on the answer.
    pub warnings: Vec<String>,
    /// Each query that was tried, in order.
    pub queries: Vec<TriedQuery>,
    /// The tables that were read or that the answer names; with no model, the best matches.
    pub tables: Vec<Mention>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct TriedQuery {
    pub sql: String,
    /// The FQNs of the tables that the query read.
    #[schema(value_type = Vec<String>)]
    pub tables: Vec<Fqn>,
    /// The query's first 100 rows; null if it failed with `error`.
    pub answer: Option<Rows>,
    pub row_count: usize,
    pub error: Option<String>,
}

impl AssistantService {
    pub async fn assist(&self, actor: &Actor, body: Question) -> Result<AnswerView> {
        let question = input::required("question", &body.question)?;
        let (_, hits) = self.search.search(&question, Matching::BestOfQuestion, false, (0, MAX_OFFERED)).await?;
        let offered = self.mentions(actor, hits.iter().map(|hit| hit.summary.dataset.fqn.clone()).collect()).await?;
        let asked_about = &offered[..hits.iter().filter(|hit| hit.is_asked_about).count()];
        let searched = from_search(&offered, asked_about, hits.first().map_or(&[], |hit| &hit.missing));
        let Some(settings) = &self.config.assistant else { return Ok(searched) };

        let mut conversation = Conversation::new(self, actor, settings, &offered);
        let late = |_| Err(format!("it took over {} s (the setting `timeout_seconds`)", settings.timeout().as_secs()));
        let reply = tokio::time::timeout(settings.timeout(), conversation.run(&question)).await.unwrap_or_else(late);
        let Conversation { queries, unmeasured, .. } = conversation;
        let read = self.mentions(actor, queries.iter().flat_map(|query| query.tables.clone()).collect()).await?;
        let mut said: Vec<_> =
            warnings(&read).iter().map(|advice| format!("This uses a table without a green badge. {advice}")).collect();
        said.extend(unmeasured);
        let mut view = match reply {
            Ok(reply) => {
                if read.is_empty() {
                    said.push("The model read no table, so no figure in its answer comes from your data.".to_owned());
                } else if !settings.send_rows {
                    said.push(
                        "The model was not shown the rows. Take figures from the results, and not from its words."
                            .to_owned(),
                    );
                }
                said.extend(reply.is_cut_short.then(|| "The model's answer was cut short.".to_owned()));
                let mut tables = self.mentions(actor, self.named_by(&reply.text, &queries).await?).await?;
                add_new(&mut tables, asked_about);
                AnswerView { answer: reply.text, model: Some(settings.model.clone()), tables, ..searched }
            }
            Err(cause) => {
                said.insert(0, format!("The model gave no answer, since {cause}. This one comes from search."));
                searched
            }
        };
        let (first_unread, mut tables) = (read.len(), read);
        add_new(&mut tables, &view.tables);
        if view.model.is_some() {
            let unread = warnings(&tables[first_unread..]);
            said.extend(unread.iter().map(|advice| format!("This names a table without a green badge. {advice}")));
            let passed_over = offered.iter().find(|offer| offer.table.green);
            let lacks_green = first_unread == 0 && tables.iter().all(|mention| !mention.table.green);
            if let Some(offer) = passed_over.filter(|_| lacks_green) {
                said.push(format!("A search finds a table that the answer leaves out. {}", offer.table.advice));
                tables.push(offer.clone());
            }
        }
        (view.warnings, view.queries, view.tables) = (said, queries, tables);
        Ok(view)
    }

    /// The tables that a text names: in full, as `schema.table`, or by a bare name that cannot be an ordinary word.
    async fn named_by(&self, text: &str, queries: &[TriedQuery]) -> Result<Vec<Fqn>> {
        let (marked, summaries) = (names::fold(text), self.search.summaries().await?);
        let text = marked.replace(['`', '"', '*', '\\'], "");
        let read: Vec<_> = queries.iter().flat_map(|query| &query.tables).map(|fqn| names::fold(&fqn.table)).collect();
        let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
        let has = |name: &str| {
            text.match_indices(name).any(|(start, _)| {
                let (before, after) = (&text[..start], &text[start + name.len()..]);
                !before.strip_suffix('.').unwrap_or(before).ends_with(is_in_name) && !after.starts_with(is_in_name)
            })
        };
        let is_named_alone = |table: &String| {
            let is_called_table = || has(&format!("{table} table")) || has(&format!("table {table}"));
            !read.contains(table)
                && ((table.contains('_') && has(table)) || marked.contains(&format!("`{table}`")) || is_called_table())
        };
        let is_named = |fqn: &Fqn| {
            let [source, schema, table] = [&fqn.source, &fqn.schema, &fqn.table].map(|part| names::fold(part));
            text.contains(&table)
                && (has(&format!("{source}.{schema}.{table}"))
                    || has(&format!("{schema}.{table}"))
                    || is_named_alone(&table))
        };
        let mut named: Vec<_> = summaries.iter().filter(|summary| is_named(&summary.dataset.fqn)).collect();
        // If the list must be cut, drop green tables first, since they need no warning.
        named.sort_by_key(|summary| summary.is_green());
        Ok(named.into_iter().take(MAX_NAMED).map(|summary| summary.dataset.fqn.clone()).collect())
    }
}

fn add_new(tables: &mut Vec<Mention>, others: &[Mention]) {
    let is_new = |other: &&Mention| tables.iter().all(|known| known.table.fqn != other.table.fqn);
    let new: Vec<_> = others.iter().filter(is_new).cloned().collect();
    tables.extend(new);
}

/// `missing` has the question's words that the first table lacks.
fn from_search(tables: &[Mention], asked_about: &[Mention], missing: &[String]) -> AnswerView {
    let answer = match tables.first().map(|best| &best.table) {
        _ if !asked_about.is_empty() => {
            asked_about.iter().map(|named| &*named.table.advice).collect::<Vec<_>>().join(" ")
        }
        Some(best) if !missing.is_empty() => format!(
            "No table fits all of that. The nearest does not mention {}: it is {}.",
            words::quoted(missing),
            best.fqn
        ),
        Some(best) if best.green => format!("Use this one: {}", best.advice),
        Some(best) => format!("No table with a green badge fits. The nearest: {}", best.advice),
        None => "No table has those words in its name, columns, description or tags.".to_owned(),
    };
    AnswerView { answer, model: None, warnings: Vec::new(), queries: Vec::new(), tables: tables.to_vec() }
}
