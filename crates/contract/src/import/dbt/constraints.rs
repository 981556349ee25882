//! A model's `constraints`, as the rules of an ODCS contract.

use serde_json::{Value, json};

use super::unquoted;
use crate::import::check::Measure;
use crate::import::{ImportedTable, each, members, no_equivalent, text};

pub(super) fn add_all(node: &Value, table: &mut ImportedTable) {
    let of_columns = members(&node["columns"]).flat_map(|(name, column)| {
        each(&column["constraints"]).map(move |constraint| (constraint, vec![unquoted(name).to_owned()]))
    });
    let of_model = each(&node["constraints"]).map(|constraint| (constraint, listed(&constraint["columns"])));
    for (constraint, columns) in of_columns.chain(of_model) {
        let kind = text(&constraint["type"]).unwrap_or("custom");
        let label = text(&constraint["name"]).map_or_else(|| format!("{kind} {}", columns.join(" ")), str::to_owned);
        let measures = match (kind, &columns[..]) {
            ("not_null", [_, ..]) => Ok(columns.into_iter().map(Measure::Nulls).collect()),
            ("unique", [_, ..]) => Ok(vec![Measure::Repeats(columns)]),
            ("primary_key", [_, ..]) => {
                for (position, column) in columns.iter().enumerate() {
                    let column = table.column(column);
                    column["primaryKey"] = true.into();
                    column["primaryKeyPosition"] = json!((columns.len() > 1).then_some(position + 1));
                }
                Ok(Vec::new())
            }
            ("check", _) if let Some(condition) = text(&constraint["expression"]) => {
                Ok(vec![Measure::Query(None, format!("SELECT COUNT(*) FROM {{object}} WHERE NOT ({condition})"))])
            }
            ("foreign_key", [_, ..]) if let Some(parent) = parent(constraint) => {
                Ok(vec![Measure::Orphans { columns, parent, parent_columns: listed(&constraint["to_columns"]) }])
            }
            _ => no_equivalent(),
        };
        table.add(label.trim(), measures.map(|all| all.into_iter().map(Measure::none).collect()));
    }
}

/// `to` is `ref('orders')` or, once compiled, a relation.
fn parent(constraint: &Value) -> Option<String> {
    let table = text(&constraint["to"])?.rsplit(['.', ',', '(']).next()?;
    Some(table.trim_matches([' ', ')', '\'', '"', '`']).to_owned())
}

fn listed(columns: &Value) -> Vec<String> {
    each(columns).filter_map(text).map(|name| unquoted(name).to_owned()).collect()
}
