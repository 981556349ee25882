//! Answering a question. A model may choose the queries and the words; the rights, the badges and the warnings are ours.

mod conversation;
mod model;

use conversation::Conversation;
use hallmark_governance::{Actor, Fqn};
use hallmark_measure::names;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::tools::warnings;
use crate::{App, Matching, Mention, Result, Rows, input};

/// The tables that the search offers.
pub const MOST_OFFERED: usize = 6;
/// The tables of a model's text that are given their badges, beside those that it read.
const MOST_NAMED: usize = 50;

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub question: String,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct AnswerView {
    /// The model's words or, with no model, what the best match is worth.
    pub answer: String,
    /// The model that wrote `answer`; null if it comes from search.
    pub model: Option<String>,
    /// Written by the server, whatever the model says: each table that is not green, and what else weakens the answer.
    pub warnings: Vec<String>,
    /// Each query that was tried, in order.
    pub queries: Vec<TriedQuery>,
    /// The tables that were read or that the answer names; with no model, the best matches.
    pub tables: Vec<Mention>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct TriedQuery {
    pub sql: String,
    /// The FQNs of the tables that it read.
    #[schema(value_type = Vec<String>)]
    pub tables: Vec<Fqn>,
    /// Its first 100 rows; null if it gave none because of `error`.
    pub answer: Option<Rows>,
    pub row_count: usize,
    pub error: Option<String>,
}

impl App {
    pub async fn assist(&self, actor: &Actor, body: Question) -> Result<AnswerView> {
        let question = input::required("question", &body.question)?;
        let (_, hits) = self.search(&question, Matching::BestOfQuestion, false, (0, MOST_OFFERED)).await?;
        let offered = self.mentions(actor, hits.iter().map(|hit| hit.card.dataset.fqn.clone()).collect()).await?;
        let Some(settings) = &self.config.assistant else { return Ok(from_search(offered)) };

        let mut conversation = Conversation::new(self, actor, settings, &offered);
        let late = |_| Err(format!("it took over {} s (the setting `timeout_seconds`)", settings.timeout().as_secs()));
        let reply = tokio::time::timeout(settings.timeout(), conversation.hold(&question)).await.unwrap_or_else(late);
        let queries = conversation.queries;
        let read = self.mentions(actor, queries.iter().flat_map(|query| query.tables.clone()).collect()).await?;
        let mut said: Vec<_> =
            warnings(&read).iter().map(|advice| format!("This uses a table without a green badge. {advice}")).collect();
        let (view, others) = match reply {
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
                let named = self.mentions(actor, self.named_by(&reply.text).await?).await?;
                (
                    AnswerView { answer: reply.text, model: Some(settings.model.clone()), ..from_search(Vec::new()) },
                    named,
                )
            }
            Err(cause) => {
                said.insert(0, format!("The model gave no answer, since {cause}. This one comes from search."));
                (from_search(offered.clone()), offered)
            }
        };
        let others: Vec<_> =
            others.into_iter().filter(|own| read.iter().all(|known| known.table.fqn != own.table.fqn)).collect();
        if view.model.is_some() {
            said.extend(
                warnings(&others)
                    .iter()
                    .map(|advice| format!("The answer names a table without a green badge. {advice}")),
            );
        }
        Ok(AnswerView { warnings: said, queries, tables: [read, others].concat(), ..view })
    }

    /// The tables that a text names in full, after their schema, or by a name that is no ordinary word.
    async fn named_by(&self, text: &str) -> Result<Vec<Fqn>> {
        let (text, cards) = (names::fold(text).replace(['`', '"', '*', '\\'], ""), self.cards().await?);
        let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
        let has = |name: &str| {
            text.match_indices(name).any(|(start, _)| {
                let (before, after) = (&text[..start], &text[start + name.len()..]);
                !before.strip_suffix('.').unwrap_or(before).ends_with(is_in_name) && !after.starts_with(is_in_name)
            })
        };
        let is_named = |fqn: &Fqn| {
            let [source, schema, table] = [&fqn.source, &fqn.schema, &fqn.table].map(|part| names::fold(part));
            text.contains(&table)
                && (has(&format!("{source}.{schema}.{table}"))
                    || has(&format!("{schema}.{table}"))
                    || (table.contains('_') && has(&table)))
        };
        let mut named: Vec<_> = cards.iter().filter(|card| is_named(&card.dataset.fqn)).collect();
        // If some must be left out, it is none that needs a warning.
        named.sort_by_key(|card| card.is_green());
        Ok(named.into_iter().take(MOST_NAMED).map(|card| card.dataset.fqn.clone()).collect())
    }
}

fn from_search(tables: Vec<Mention>) -> AnswerView {
    let answer = match tables.first().map(|best| &best.table) {
        Some(best) if best.green => format!("Use this one: {}", best.advice),
        Some(best) => format!("No table with a green badge fits. The nearest: {}", best.advice),
        None => "No table has those words in its name, columns, description or tags.".to_owned(),
    };
    AnswerView { answer, model: None, warnings: Vec::new(), queries: Vec::new(), tables }
}
