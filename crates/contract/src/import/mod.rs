//! Turns other tools' tests and contracts into ODCS.
//!
//! Each reader describes a tool's checks as [`Check`](check::Check)s, with that tool's treatment of NULL and of
//! duplicates. A check that ODCS cannot express is listed, and stays in the contract as a `custom` rule for its tool.

mod check;
mod data_contract;
mod dbt;
mod expectations;
mod great_expectations;
mod soda;
mod sql;
mod table;

use hallmark_measure::Limits;
use serde_json::Value;

pub use dbt::{dbt_model, dbt_project};
pub use table::{ImportedTable, LeftOut, contract};

use crate::problem::{Position, Problem};

/// Why a check cannot be carried over.
type Translated<T = check::Check> = Result<T, String>;

/// Reads a Soda file, a Great Expectations suite or a Data Contract Specification, in YAML or JSON.
///
/// `table` names the table of a suite, which does not name one itself.
pub fn file(text: &str, table: Option<&str>, limits: &Limits) -> Result<Vec<ImportedTable>, Problem> {
    let document = crate::yaml::parse(text, limits)?.to_json();
    let tables = if document["dataContractSpecification"] != Value::Null {
        data_contract::read(&document, limits)
    } else if document["expectations"].is_array() {
        great_expectations::read(&document, table).map(|table| vec![table])
    } else if document["dataset"].is_string() {
        soda::contract::read(&document).map(|table| vec![table])
    } else if members(&document).any(|(heading, _)| soda::checks::is_section(heading)) {
        soda::checks::read(&document)
    } else {
        let hint = match document["kind"] == "DataContract" {
            true => "it is an ODCS contract already, and needs no import",
            false => {
                "give it dbt's manifest.json, Soda's checks or contract, a Great Expectations suite or a Data Contract Specification"
            }
        };
        return Err(Position::START.problem("this is not a file that can be imported", hint));
    };
    match tables {
        Ok(tables) if tables.is_empty() => Err(Position::START.problem("it describes no table", "check the file")),
        tables => tables.map_err(|cause| Position::START.problem(cause, "correct the file, and import it again")),
    }
}

/// Joins the SodaCL files among these into the first, as one scan reads them, and drops Soda's connection settings.
pub fn join_sodacl<T>(files: Vec<(T, String)>, limits: &Limits) -> Vec<(T, String)> {
    let (mut kept, mut joined, mut first) = (Vec::new(), serde_json::Map::new(), None);
    for (name, text) in files {
        let document = crate::yaml::parse(&text, limits).map(|node| node.to_json()).unwrap_or_default();
        let is_part = |heading: &str| soda::checks::is_section(heading) || heading.starts_with("filter ");
        if members(&document).any(|(heading, _)| is_part(heading)) {
            first.get_or_insert(name);
            for (heading, value) in members(&document) {
                match (joined.get_mut(heading), value) {
                    (Some(Value::Array(checks)), Value::Array(more)) => checks.extend(more.iter().cloned()),
                    // A heading may end in spaces, so a second section of one name is kept beside the first.
                    (Some(_), _) => _ = joined.insert(format!("{heading}{}", " ".repeat(joined.len())), value.clone()),
                    (None, _) => _ = joined.insert(heading.clone(), value.clone()),
                }
            }
        } else if !members(&document).any(|(heading, _)| heading.starts_with("data_source ")) {
            kept.push((name, text));
        }
    }
    kept.extend(first.map(|name| (name, format!("{:#}", Value::Object(joined)))));
    kept
}

/// A mark for personal data masks the column, whatever its classification says.
fn classification(written: Option<&str>, is_personal: bool) -> Option<&str> {
    let is_open = |class: &&str| ["public", "internal"].iter().any(|open| open.eq_ignore_ascii_case(class.trim()));
    if is_personal { written.filter(|class| !is_open(class)).or(Some("confidential")) } else { written }
}

/// A string that is not blank.
fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.trim().is_empty())
}

/// A scalar as it was written.
fn written(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn each(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// A setting that the check must have.
fn needed(settings: &Value, key: &str) -> Translated<String> {
    written(&settings[key]).ok_or_else(|| format!("it has no `{key}`"))
}

/// A list of names that the check must have.
fn needed_names(settings: &Value, key: &str) -> Translated<Vec<String>> {
    let names: Vec<_> = each(&settings[key]).filter_map(written).collect();
    Some(names).filter(|names| !names.is_empty()).ok_or_else(|| format!("it has no list `{key}`"))
}

/// Refuses a setting that is not among the space-separated `known`, since it may change the check's verdict.
fn only_keys(settings: &Value, known: &[&str]) -> Translated<()> {
    let is_known =
        |key: &str| known.iter().flat_map(|keys| keys.split(' ')).any(|known| known == key.replace(' ', "_"));
    match members(settings).find(|(key, value)| !is_known(key) && !value.is_null()) {
        Some((key, _)) => Err(format!("its setting `{key}` has no equivalent")),
        None => Ok(()),
    }
}

fn no_equivalent<T>() -> Translated<T> {
    Err("Hallmark has no equivalent".to_owned())
}
