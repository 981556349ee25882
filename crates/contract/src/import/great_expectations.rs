//! Reads a Great Expectations suite, as versions 0.x and 1.x save it.

use hallmark_measure::{BigDecimal, spelling};
use hallmark_text::names::quote;
use serde_json::Value;

use super::check::{Check, Measure, number};
use super::expectations::{Expectation, Tool};
use super::{ImportedTable, Translated, each, text, written};

pub(super) fn read(suite: &Value, table: Option<&str>) -> Translated<ImportedTable> {
    // A suite was often named `orders.warning`.
    let named = text(&suite["name"]).or(text(&suite["expectation_suite_name"])).and_then(|name| name.split('.').next());
    let name = table.or(named).ok_or("the suite has no name; name its table with --table")?;
    let mut table = ImportedTable::new(name, "greatExpectations");
    for expectation in each(&suite["expectations"]) {
        let kind = text(&expectation["type"]).or(text(&expectation["expectation_type"])).unwrap_or("expectation");
        let column = written(&expectation["kwargs"]["column"]);
        let label = column.as_ref().map_or(kind.to_owned(), |column| format!("{kind}({column})"));
        table.add(&label, check(kind, column.as_deref(), expectation).map(|check| vec![check]));
    }
    Ok(table)
}

fn check(kind: &str, column: Option<&str>, expectation: &Value) -> Translated {
    let settings = &expectation["kwargs"];
    if !settings["row_condition"].is_null() {
        return Err("its `row_condition` is not SQL".to_owned());
    }
    let check = Expectation { tool: Tool::GreatExpectations, settings, column }.check(kind)?;
    let check = Check { is_warning: matches!(text(&expectation["severity"]), Some("warning" | "info")), ..check };
    let Some(mostly) = written(&settings["mostly"]) else { return Ok(check) };
    let allowed =
        (BigDecimal::from(1) - spelling::number(&mostly).ok_or("`mostly` is not a number")?) * BigDecimal::from(100);
    // `mostly` is a share of the rows that have a value, unless NULL is what the expectation is about.
    let filled = match &check.measure {
        _ if allowed == 0 => return Ok(check),
        Measure::Repeats(_) | Measure::Query(..) => return Err("duplicates are not counted in the same way".to_owned()),
        _ => column.filter(|_| !kind.ends_with("be_null")).map(|column| format!("{} IS NOT NULL", quote(column))),
    };
    let limits = vec![("mustBeLessOrEqualTo", number(&allowed.to_plain_string())?)];
    Ok(Check { limits, is_percent: true, ..check }.filtered(filled))
}
