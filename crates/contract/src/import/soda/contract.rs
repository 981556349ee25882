//! Reads a Soda contract: one `dataset`, with `checks` on it and on its `columns`.

use hallmark_text::names::quote;
use serde_json::{Value, json};

use super::{Column, VALIDITY, heading_of};
use crate::import::check::{Check, Measure, number};
use crate::import::table::logical_type;
use crate::import::{
    ImportedTable, Translated, each, members, needed, needed_names, no_equivalent, only_keys, sql, text, written,
};

/// The settings of a check that are read here, or that do not affect its verdict.
const KNOWN: &str = "name qualifier filter threshold attributes store_failed_rows function column columns expression query \
    allow_extra_columns allow_other_column_order";
const OPERATORS: [(&str, &str); 6] = [
    ("", "mustBe"),
    ("not", "mustNotBe"),
    ("greater_than", "mustBeGreaterThan"),
    ("greater_than_or_equal", "mustBeGreaterOrEqualTo"),
    ("less_than", "mustBeLessThan"),
    ("less_than_or_equal", "mustBeLessOrEqualTo"),
];

pub(in crate::import) fn read(contract: &Value) -> Translated<ImportedTable> {
    let mut parts = text(&contract["dataset"]).ok_or("`dataset` is empty")?.rsplit('/');
    let mut table = ImportedTable::new(parts.next().unwrap_or_default(), "soda");
    // The first part is the data source.
    table.schema = parts.next().filter(|_| parts.next().is_some()).map(str::to_owned);
    let has_schema_check = each(&contract["checks"]).any(|check| check == "schema" || check.get("schema").is_some());
    let add = |table: &mut ImportedTable, owner: &Value, column: Option<&str>| {
        for item in each(&owner["checks"]) {
            let (kind, settings) = heading_of(item);
            let label = column.map_or(kind.clone(), |column| format!("{kind}({column})"));
            let check = match members(item).count() {
                0 | 1 => check(&kind, settings, column.map(|name| Column::new(name, owner, settings))),
                _ => Err("its settings must be indented below it".to_owned()),
            };
            table.add(&label, check.map(|check| vec![check.filtered(written(&contract["filter"]))]));
            if kind == "schema"
                && (settings["allow_extra_columns"] != true || settings["allow_other_column_order"] != true)
            {
                let reason =
                    "a contract allows other columns, in any order; on a certified table, a new column opens a review";
                table.leave_out("schema: extra columns and their order", reason.to_owned());
            }
        }
    };
    for column in each(&contract["columns"]) {
        let name = written(&column["name"]).ok_or("a column has no `name`")?;
        if has_schema_check {
            table.column(&name)["logicalType"] = json!(logical_type(&column["data_type"]));
        }
        add(&mut table, column, Some(&name));
    }
    add(&mut table, contract, None);
    Ok(table)
}

fn check(kind: &str, settings: &Value, column: Option<Column>) -> Translated {
    let threshold = &settings["threshold"];
    only_keys(settings, &[KNOWN, VALIDITY])?;
    if column.as_ref().is_some_and(|column| !column.settings["column_expression"].is_null()) {
        return Err("its column is an expression".to_owned());
    }
    let mut filter = None;
    let measure = match (kind, &column) {
        ("schema", None) => Measure::Present(Vec::new()),
        ("row_count", None) => Measure::Rows,
        ("missing", Some(column)) => column.missing()?,
        ("invalid", Some(column)) => column.invalid()?,
        ("duplicate", Some(column)) => {
            let filled = (threshold["metric"] == "percent").then(|| format!("{} IS NOT NULL", quote(column.name)));
            filter = sql::joined(filled.into_iter().chain(column.placeholder()?.as_deref().map(sql::not)), "AND");
            Measure::Repeats(vec![column.name.to_owned()])
        }
        // Here a NULL equals another.
        ("duplicate", None) => {
            let columns =
                needed_names(settings, "columns")?.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", ");
            let distinct = format!("SELECT COUNT(*) FROM (SELECT DISTINCT {columns} FROM {{object}}) different");
            Measure::Query(None, format!("SELECT (SELECT COUNT(*) FROM {{object}}) - ({distinct})"))
        }
        ("aggregate", Some(column)) => {
            let function = needed(settings, "function")?;
            column.aggregate(sql::aggregate(&function).ok_or(format!("`{function}` has no equivalent"))?)?
        }
        ("freshness", _) => Measure::Age(needed(settings, "column")?, age(threshold)?),
        ("failed_rows", _) if let Some(query) = text(&settings["query"]) => Measure::Query(None, sql::rows_of(query)),
        ("failed_rows", _) => Measure::Breaking(sql::not(&needed(settings, "expression")?)),
        ("metric", _) if let Some(query) = text(&settings["query"]) => Measure::Query(None, query.to_owned()),
        ("metric", _) => Measure::select(None, &needed(settings, "expression")?),
        _ => return no_equivalent(),
    };
    let limits = match limits(threshold)? {
        none if none.is_empty() && kind == "row_count" => vec![("mustBeGreaterThan", 0.into())],
        none if none.is_empty() => vec![("mustBe", 0.into())],
        limits => limits,
    };
    let (is_percent, is_warning) = (threshold["metric"] == "percent", threshold["level"] == "warn");
    let check = Check { is_percent, is_warning, name: written(&settings["name"]), ..measure.within(limits) };
    Ok(check.filtered(filter).filtered(written(&settings["filter"])))
}

fn limits(threshold: &Value) -> Translated<Vec<(&'static str, Value)>> {
    let own =
        members(threshold).filter(|(key, _)| !["metric", "level", "unit", "must_be_between"].contains(&key.as_str()));
    let limit = |(key, operand): (&String, &Value)| {
        let name = if key == "must_not_be" { "not" } else { key.trim_start_matches("must_be").trim_start_matches('_') };
        let (_, operator) = OPERATORS
            .iter()
            .find(|(known, _)| *known == name)
            .ok_or(format!("its setting `{key}` has no equivalent"))?;
        Ok((*operator, number(&written(operand).unwrap_or_default())?))
    };
    own.chain(members(&threshold["must_be_between"])).map(limit).collect()
}

fn age(threshold: &Value) -> Translated<f64> {
    let unit = match text(&threshold["unit"]).unwrap_or("hour") {
        "minute" => 60.0,
        "hour" => 3600.0,
        "day" => 86_400.0,
        other => return Err(format!("the unit `{other}` is not known")),
    };
    match &limits(threshold)?[..] {
        [("mustBeLessThan" | "mustBeLessOrEqualTo", count)] => Ok(count.as_f64().unwrap_or(0.0) * unit),
        _ => Err("its threshold is not a greatest age".to_owned()),
    }
}
