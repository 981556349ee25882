//! Translates dbt's tests: its own, those of dbt-utils and dbt-expectations, and any other that has been compiled.

use hallmark_text::names::quote;
use serde_json::Value;

use super::{parents, unquoted, values};
use crate::import::check::{Check, Measure, comparison, number, range};
use crate::import::expectations::{Expectation, Tool};
use crate::import::{ImportedTable, Translated, needed, needed_names, no_equivalent, only_keys, sql, text, written};

/// The settings of dbt's and dbt-utils' tests that are read here, or that do not affect a verdict.
const KNOWN: &str = "model column_name values quote to field from_condition expression min_value max_value inclusive \
    trim_whitespace at_least at_most combination_of_columns quote_columns datepart interval compare_model";

struct Test<'a> {
    settings: &'a Value,
    column: Option<&'a str>,
    /// The other table that it reads.
    other: Translated<String>,
    /// Whether some failures are allowed, so that they must be counted as dbt counts them.
    has_threshold: bool,
}

/// The checks for one test of `node`: one that fails, one that warns, or both.
pub(super) fn checks(test: &Value, node: &Value, other: Translated<String>) -> Translated<Vec<Check>> {
    let config = &test["config"];
    if let Some(calculation) = text(&config["fail_calc"]).filter(|calculation| *calculation != "count(*)")
        && test["test_metadata"]["namespace"] != "dbt_utils"
    {
        return Err(format!("its `fail_calc: {calculation}` has no equivalent"));
    }
    let limit = |key: &str| {
        let condition = text(&config[key]).unwrap_or("!= 0");
        let (operator, operand) =
            comparison(condition, true).ok_or_else(|| format!("`{key}: {condition}` is not a comparison"))?;
        Ok::<_, String>(vec![(operator, number(operand)?)])
    };
    let only_warns = text(&config["severity"]).is_some_and(|severity| severity.eq_ignore_ascii_case("warn"));
    let (fails, warns) = (Some(limit("error_if")?).filter(|_| !only_warns), limit("warn_if")?);
    let allows_none = |limits: &Vec<_>| Measure::Rows.within(limits.clone()).allows_none();
    let warns = Some(warns).filter(|warns| fails.as_ref().is_none_or(|fails| !allows_none(fails) && fails != warns));
    let has_threshold = !fails.iter().chain(&warns).all(allows_none);

    let (metadata, column) = (&test["test_metadata"], text(&test["column_name"]).map(unquoted));
    let column = column.filter(|name| !name.contains(['(', '|', ',']));
    let known = Test { settings: &metadata["kwargs"], column, other, has_threshold };
    let check = match known.check(text(&metadata["namespace"]), text(&metadata["name"]).unwrap_or_default()) {
        Ok(check) => check.filtered(text(&config["where"]).map(str::to_owned)),
        Err(reason) => compiled(test, node).ok_or(reason)?,
    };
    if has_threshold && !check.allows_none() {
        return Err("its failures cannot be counted as dbt counts them".to_owned());
    }
    let at = |limits: Vec<_>, is_warning| Check {
        limits: if has_threshold { limits } else { check.limits.clone() },
        is_warning,
        ..check.clone()
    };
    Ok(fails.map(|limits| at(limits, false)).into_iter().chain(warns.map(|limits| at(limits, true))).collect())
}

/// A source's `freshness`. An SLA cannot warn, so only `error_after` is carried over.
pub(super) fn add_freshness(node: &Value, table: &mut ImportedTable) {
    let freshness = &node["freshness"];
    if !freshness["warn_after"]["count"].is_null() {
        table.leave_out("freshness warn_after", "a freshness rule cannot be a warning".to_owned());
    }
    let Some(count) = freshness["error_after"]["count"].as_f64() else { return };
    let age = || {
        let column = text(&node["loaded_at_field"]).map(unquoted).filter(|name| !name.contains(['(', ':']));
        let column = column.ok_or("its `loaded_at_field` is not a column")?;
        let check = Measure::Age(column.to_owned(), count * seconds(&freshness["error_after"]["period"])?).none();
        Ok(vec![check.filtered(text(&freshness["filter"]).map(str::to_owned))])
    };
    table.add("freshness", age());
}

impl Test<'_> {
    fn check(&self, package: Option<&str>, name: &str) -> Translated {
        if package == Some("dbt_expectations") {
            let mut settings = self.settings.clone();
            settings["compare_model"] = self.other.clone().ok().into();
            let check = Expectation { tool: Tool::Dbt, settings: &settings, column: self.column }.check(name)?;
            let counts_rows =
                matches!(check.measure, Measure::Breaking(_) | Measure::Nulls(_) | Measure::Unmatched(..));
            if self.has_threshold && !counts_rows {
                return Err("its failures cannot be counted as dbt counts them".to_owned());
            }
            return Ok(check.filtered(text(&settings["row_condition"]).map(str::to_owned)));
        }
        let check = match package {
            None | Some("dbt") => self.built_in(name)?.none(),
            Some("dbt_utils") => self.of_utils(name)?,
            Some(_) => return no_equivalent(),
        };
        only_keys(self.settings, &[KNOWN]).map(|()| check)
    }

    fn built_in(&self, name: &str) -> Translated<Measure> {
        let listed = || values(&self.settings["values"], &self.settings["quote"]);
        Ok(match name {
            "not_null" => Measure::Nulls(self.column()?),
            "unique" if self.has_threshold => {
                Measure::Query(Some(self.column()?), sql::repeated_values(&["{property}".to_owned()], true))
            }
            "unique" => Measure::Repeats(vec![self.column()?]),
            "accepted_values" if self.has_threshold => {
                let (column, values) = (self.column()?, listed()?);
                let unlisted = sql::not(&sql::one_of(&column, &values)?.replacen(&quote(&column), "{property}", 1));
                Measure::Query(
                    Some(column),
                    format!("SELECT COUNT(DISTINCT {{property}}) FROM {{object}} WHERE {unlisted}"),
                )
            }
            "accepted_values" => Measure::Unlisted(self.column()?, listed()?),
            "relationships" => Measure::Orphans {
                columns: vec![self.column()?],
                parent: self.other.clone()?,
                parent_columns: vec![unquoted(&needed(self.settings, "field")?).to_owned()],
            },
            _ => {
                return Err(
                    "Hallmark has no equivalent, and it has no compiled SQL that reads only this table".to_owned()
                );
            }
        })
    }

    fn of_utils(&self, name: &str) -> Translated {
        let (settings, column) = (self.settings, || self.column());
        let breaking = |condition: String| Measure::Breaking(condition).none();
        let of_column = |aggregate: &str| column().map(|column| Measure::select(Some(&column), aggregate));
        Ok(match name {
            "expression_is_true" => {
                let subject = self.column.map(|column| quote(column) + " ").unwrap_or_default();
                breaking(subject + &needed(settings, "expression")?)
            }
            "accepted_range" => {
                let bounds =
                    ["min_value", "max_value"].map(|key| (written(&settings[key]), settings["inclusive"] == false));
                breaking(sql::between(&quote(&column()?), bounds)?)
            }
            "not_empty_string" if settings["trim_whitespace"] == false => {
                breaking(format!("{} <> ''", quote(&column()?)))
            }
            "not_empty_string" => breaking(sql::matches(&column()?, "[^ ]")),
            "unique_combination_of_columns" => {
                let terms = needed_names(settings, "combination_of_columns")?;
                let terms = if settings["quote_columns"] == true {
                    terms.iter().map(|name| quote(name)).collect()
                } else {
                    terms
                };
                Measure::Query(None, sql::repeated_values(&terms, false)).none()
            }
            "relationships_where" => {
                self.built_in("relationships")?.none().filtered(written(&settings["from_condition"]))
            }
            _ if self.has_threshold => return Err("its failures cannot be counted as dbt counts them".to_owned()),
            "not_accepted_values" => {
                breaking(sql::not(&sql::one_of(&column()?, &values(&settings["values"], &settings["quote"])?)?))
            }
            "at_least_one" => of_column("COUNT({property})")?.within(vec![("mustBeGreaterThan", 0.into())]),
            "not_constant" => of_column("COUNT(DISTINCT {property})")?.within(vec![("mustNotBe", 1.into())]),
            "not_null_proportion" => {
                let bounds = ["at_least", "at_most"].map(|key| (written(&settings[key]), false));
                of_column("COALESCE(1.0 * COUNT({property}) / NULLIF(COUNT(*), 0), 1)")?.within(range(bounds)?)
            }
            "equal_rowcount" => Measure::SameRowCount(self.other.clone()?).none(),
            "recency" => {
                let count = settings["interval"].as_f64().ok_or("its `interval` is not a number")?;
                Measure::Age(unquoted(&needed(settings, "field")?).to_owned(), count * seconds(&settings["datepart"])?)
                    .none()
            }
            _ => return no_equivalent(),
        })
    }

    fn column(&self) -> Translated<String> {
        self.column.map(str::to_owned).ok_or_else(|| "it is not on a column".to_owned())
    }
}

/// A test as the SQL that dbt compiled for it, if that reads only `node` and each of its rows is one failure.
fn compiled(test: &Value, node: &Value) -> Option<Check> {
    let counts_rows = text(&test["config"]["fail_calc"]).is_none_or(|calculation| calculation == "count(*)");
    let (code, relation) = (text(&test["compiled_code"])?, text(&node["relation_name"])?);
    let is_alone = parents(test).count() == 1 && code.contains(relation);
    (counts_rows && is_alone).then(|| Measure::Query(None, sql::rows_of(&code.replace(relation, "{object}"))).none())
}

fn seconds(period: &Value) -> Translated<f64> {
    let lengths = [("second", 1.0), ("minute", 60.0), ("hour", 3600.0), ("day", 86_400.0), ("week", 604_800.0)];
    let length =
        lengths.into_iter().find(|(name, _)| text(period).is_some_and(|period| period.eq_ignore_ascii_case(name)));
    length.map(|(_, seconds)| seconds).ok_or_else(|| "its period has no fixed length".to_owned())
}
