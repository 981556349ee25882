//! Compares two versions of a table's contract, and says what each change means for those who rely on the table.

use std::collections::{BTreeMap, BTreeSet};

use hallmark_measure::{Limits, spelling};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::Contract;

/// A rule that is added, removed or changed.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct RuleChange {
    pub id: String,
    pub before: Option<String>,
    pub after: Option<String>,
    pub effect: Effect,
}

/// The gravest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// A column is removed, renamed or retyped, or the primary key changes.
    Breaks,
    /// The new rule may pass data that the old one fails, or a classification is loosened.
    Weakens,
    /// A new rule, or one that certainly passes less.
    Tightens,
}

/// Each contract comes with the position of the table in it.
pub fn changes((before, old): (&Contract, usize), (after, new): (&Contract, usize)) -> Vec<RuleChange> {
    let outlines = (before.outline(old), after.outline(new));
    let declassified = outlines.0.declassified_in(&outlines.1).into_iter().map(|column| RuleChange {
        id: format!("{}.classification", column.label),
        before: column.classification.clone().or_else(|| Some("masked".to_owned())),
        after: outlines.1.column(&column.stored).and_then(|column| column.classification.clone()),
        effect: Effect::Weakens,
    });
    let (before, after) = (definitions(before, old), definitions(after, new));
    let change = |id: &&str| {
        let (old, new) = (before.get(id), after.get(id));
        let effect = match (old, new) {
            _ if old == new => return None,
            (None, _) => Effect::Tightens,
            (Some(("present" | "primaryKey", _)), _) | (Some(("type", _)), Some(_)) => Effect::Breaks,
            (Some((kind, old)), Some((same, new))) if kind == same && is_stricter(kind, &parsed(old), &parsed(new)) => {
                Effect::Tightens
            }
            _ => Effect::Weakens,
        };
        let text = |rule: Option<&(&str, String)>| rule.map(|(_, definition)| definition.clone());
        Some(RuleChange { id: (*id).to_owned(), before: text(old), after: text(new), effect })
    };
    let ids: BTreeSet<_> = before.keys().chain(after.keys()).copied().collect();
    ids.iter().filter_map(change).chain(declassified).collect()
}

/// Each rule's kind and definition, by its id. A rule with an id of its own can move to another column unseen, so the
/// definition names the column then.
fn definitions(contract: &Contract, position: usize) -> BTreeMap<&str, (&str, String)> {
    let definitions = contract.rules_of(position).map(|rule| {
        let is_named = rule.explicit_id.is_some() && !rule.columns.is_empty();
        let columns = if is_named { format!(" # on {}", rule.columns.join(", ")) } else { String::new() };
        (rule.id.as_str(), (rule.kind.as_str(), format!("{}{columns}", rule.definition)))
    });
    definitions.collect()
}

/// A definition as a value, with any columns that follow it. It is null if it is not plain YAML.
fn parsed(definition: &str) -> (Value, &str) {
    let (rule, columns) = definition.rsplit_once(" # on ").unwrap_or((definition, ""));
    (crate::yaml::parse(rule, &Limits::default()).map(|node| node.to_json()).unwrap_or_default(), columns)
}

fn is_stricter(kind: &str, (old, old_columns): &(Value, &str), (new, new_columns): &(Value, &str)) -> bool {
    old_columns == new_columns && !old.is_null() && narrows(kind, kind, old, new)
}

/// Whether the setting `key` of a rule passes no more as `new` than it does as `old`.
fn narrows(kind: &str, key: &str, old: &Value, new: &Value) -> bool {
    let number = |value: &Value| spelling::number(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    let order = number(new).zip(number(old)).map(|(new, old)| new.cmp(&old));
    match (key, old, new) {
        _ if old == new => true,
        (_, Value::Object(before), Value::Object(after)) => {
            before.keys().chain(after.keys()).all(|key| narrows(kind, key, &old[key], &new[key]))
        }
        ("enum" | "validValues", Value::Array(before), Value::Array(after)) => {
            after.iter().all(|value| before.contains(value))
        }
        ("severity", _, Value::Null) => true,
        (_, Value::Null, _) => key.starts_with("must") && ["sql", "rowCount", "nullValues"].contains(&kind),
        ("minimum" | "exclusiveMinimum" | "minLength" | "minItems" | "minProperties", ..)
        | ("mustBeGreaterThan" | "mustBeGreaterOrEqualTo", ..) => order.is_some_and(|order| order.is_ge()),
        ("maximum" | "exclusiveMaximum" | "maxLength" | "maxItems" | "maxProperties", ..)
        | ("mustBeLessThan" | "mustBeLessOrEqualTo", ..) => order.is_some_and(|order| order.is_le()),
        ("value", ..) => kind == "latency" && order.is_some_and(|order| order.is_le()),
        _ => false,
    }
}
