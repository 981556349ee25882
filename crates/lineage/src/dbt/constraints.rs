//! A model's `constraints`, as the rules of an ODCS contract.

use serde_json::{Value, json};

use super::contract::{add, property, unquoted};
use crate::{each, members, text};

/// Adds model and column constraints. One that ODCS cannot express becomes a `custom` rule for dbt.
pub(super) fn add_all(node: &Value, table: &mut Value, properties: &mut Vec<Value>) {
    let of_columns = members(&node["columns"]).flat_map(|(name, column)| {
        each(&column["constraints"]).map(move |constraint| (constraint, vec![unquoted(name)]))
    });
    let of_model = each(&node["constraints"]).map(|constraint| (constraint, listed(&constraint["columns"])));
    for (constraint, columns) in of_columns.chain(of_model) {
        let kind = text(&constraint["type"]).unwrap_or("custom");
        match (kind, &columns[..]) {
            ("not_null", [_, ..]) => {
                columns.iter().for_each(|column| property(properties, column)["required"] = true.into())
            }
            ("unique", [column]) => property(properties, column)["unique"] = true.into(),
            ("unique", [_, ..]) => add(
                table,
                "quality",
                json!({"metric": "duplicateValues", "arguments": {"properties": columns}, "mustBe": 0}),
            ),
            ("primary_key", [_, ..]) => {
                for (position, column) in columns.iter().enumerate() {
                    let column = property(properties, column);
                    column["primaryKey"] = true.into();
                    column["primaryKeyPosition"] = json!((columns.len() > 1).then_some(position + 1));
                }
            }
            ("check", _) if let Some(condition) = text(&constraint["expression"]) => {
                let query = format!("SELECT COUNT(*) FROM {{object}} WHERE NOT ({condition})");
                add(table, "quality", json!({"name": constraint["name"], "type": "sql", "query": query, "mustBe": 0}));
            }
            ("foreign_key", [_, ..])
                if let Some(to) = referenced(constraint).filter(|to| to.len() == columns.len()) =>
            {
                let from: Vec<_> = columns
                    .iter()
                    .map(|column| format!("{}.{column}", text(&table["name"]).unwrap_or_default()))
                    .collect();
                add(table, "relationships", json!({"from": from, "to": to}));
            }
            _ => add(
                table,
                "quality",
                json!({"type": "custom", "engine": "dbt", "implementation": text(&constraint["name"]).unwrap_or(kind)}),
            ),
        }
    }
}

/// A foreign key's target columns, each as `table.column`. `to` is `ref('orders')` or, once compiled, a relation.
fn referenced(constraint: &Value) -> Option<Vec<String>> {
    let table = text(&constraint["to"])?.rsplit(['.', ',', '(']).next()?.trim_matches([' ', ')', '\'', '"', '`']);
    Some(listed(&constraint["to_columns"]).iter().map(|column| format!("{table}.{column}")).collect())
}

fn listed(columns: &Value) -> Vec<&str> {
    each(columns).filter_map(text).map(unquoted).collect()
}
