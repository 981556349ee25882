//! Finds what Metabase's questions read, through the other questions that they are built on.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::api::{Result, id, list, text};
use crate::{Api, Asset, Reference};

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{\s*([^}]*)\}\}|\[\[|\]\]").expect("the pattern is fixed"));

pub(super) struct Questions {
    cards: HashMap<String, Value>,
    tables: HashMap<String, Reference>,
    databases: HashMap<String, String>,
    /// The table of each field that has been looked up.
    fields: HashMap<String, String>,
}

/// The ids and the SQL in a query.
#[derive(Default)]
struct Parts {
    tables: Vec<String>,
    cards: Vec<String>,
    /// The fields that it reaches through a foreign key.
    fields: Vec<String>,
    sql: Vec<String>,
}

impl Questions {
    pub async fn read(api: &Api, tables: &[Asset], databases: HashMap<String, String>) -> Result<Self> {
        let cards = list(&api.get("/api/card").await?)?.into_iter().map(|card| (id(&card["id"]), card)).collect();
        let tables = tables.iter().map(|table| (table.id.clone(), table.reads[0].clone())).collect();
        Ok(Self { cards, tables, databases, fields: HashMap::new() })
    }

    pub async fn references(&mut self, api: &Api, mut waiting: Vec<String>) -> Result<Vec<Reference>> {
        let (mut seen, mut found) = (BTreeSet::new(), BTreeSet::new());
        while let Some(card) = waiting.pop() {
            if !seen.insert(card.clone()) {
                continue;
            }
            let (mut parts, item) = (Parts::default(), self.cards.get(&card).unwrap_or(&Value::Null));
            parts.collect(&item["dataset_query"]);
            let unknown = Reference::Unknown(format!("the question {}", item["name"].as_str().unwrap_or(&card)));
            let connection = self.databases.get(&id(&item["database_id"])).cloned().unwrap_or_default();
            for field in parts.fields {
                if !self.fields.contains_key(&field) {
                    self.fields.insert(field.clone(), id(&api.get(&format!("/api/field/{field}")).await?["table_id"]));
                }
                parts.tables.push(self.fields[&field].clone());
            }
            found.extend(
                (parts.tables.is_empty() && parts.cards.is_empty() && parts.sql.is_empty()).then(|| unknown.clone()),
            );
            found.extend(parts.tables.iter().map(|table| self.tables.get(table).unwrap_or(&unknown).clone()));
            found.extend(parts.sql.iter().map(|sql| match plain_sql(sql) {
                Some(text) => Reference::Sql { connection: connection.clone(), database: None, schema: None, text },
                None => unknown.clone(),
            }));
            waiting.extend(parts.cards);
        }
        Ok(found.into_iter().collect())
    }
}

impl Parts {
    /// Reads both forms of a query: nested, and in stages.
    fn collect(&mut self, value: &Value) {
        match value {
            Value::Array(items) => {
                if value[0] == "field" && items.iter().any(|item| !item["source-field"].is_null()) {
                    self.fields.extend(items.iter().filter(|item| item.is_u64()).map(id));
                }
                items.iter().for_each(|item| self.collect(item));
            }
            Value::Object(members) => {
                for (key, member) in members {
                    match (key.as_str(), member) {
                        ("source-table", Value::String(card)) => {
                            self.cards.push(card.trim_start_matches("card__").to_owned())
                        }
                        ("source-table" | "table-id", Value::Number(_)) => self.tables.push(id(member)),
                        ("source-card" | "card-id", Value::Number(_)) => self.cards.push(id(member)),
                        ("native" | "query", Value::String(_)) => self.sql.push(text(member).to_owned()),
                        _ => self.collect(member),
                    }
                }
            }
            _ => {}
        }
    }
}

/// The SQL without its variables. `None` if it has a snippet, which could name any table.
fn plain_sql(sql: &str) -> Option<String> {
    let plain = |found: &Captures| match found.get(1).map(|name| name.as_str()) {
        Some(name) if name.starts_with('#') => "(SELECT 1)",
        Some(_) => "NULL",
        None => " ",
    };
    let is_snippet = |found: Captures| found.get(1).is_some_and(|name| name.as_str().starts_with("snippet"));
    (!VARIABLE.captures_iter(sql).any(is_snippet)).then(|| VARIABLE.replace_all(sql, plain).into_owned())
}
