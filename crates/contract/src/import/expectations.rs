//! The `expect_…` checks, which Great Expectations and dbt-expectations name alike.

use hallmark_text::names::quote;
use serde_json::Value;

use super::check::{Measure, range};
use super::{Translated, each, needed, needed_names, no_equivalent, only_keys, sql, written};

/// The settings that are read here or by the caller, or that do not affect a verdict.
const KNOWN: &str = "column column_name model min_value max_value strictly strict_min strict_max value value_set \
    quote_values quote_columns regex regex_list match_on like_pattern like_pattern_list column_A column_B or_equal \
    column_list sum_total ignore_row_if mostly row_condition compare_model other_table_name is_raw transform \
    result_format include_config catch_exceptions meta batch_id condition_parser";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tool {
    GreatExpectations,
    /// Here a column or a bound is SQL, which is pasted into the test.
    Dbt,
}

pub(super) struct Expectation<'a> {
    pub tool: Tool,
    pub settings: &'a Value,
    pub column: Option<&'a str>,
}

impl Expectation<'_> {
    /// `name` is the expectation's name, such as `expect_column_values_to_be_null`.
    pub fn check(&self, name: &str) -> Translated {
        let name = name.trim_start_matches("expect_");
        let check = match name.strip_prefix("column_values_to_").or(name.strip_prefix("column_value_")) {
            Some(demand) => self.of_values(demand)?.none(),
            None => self.of_table(name)?,
        };
        only_keys(self.settings, &[KNOWN]).map(|()| check)
    }

    fn of_values(&self, demand: &str) -> Translated<Measure> {
        let (column, settings) = (self.column()?, self.settings);
        let quoted = quote(column);
        let like = |pattern: &str| format!("{quoted} LIKE {}", sql::string(pattern));
        let matches = |pattern: &str| sql::matches(column, pattern);
        let listed = |key: &str, test: &dyn Fn(&str) -> String, word: &str| {
            Ok::<_, String>(
                sql::joined(needed_names(settings, key)?.iter().map(|pattern| test(pattern)), word).unwrap_or_default(),
            )
        };
        let (any_or_all, is_dbt) = (if settings["match_on"] == "all" { "AND" } else { "OR" }, self.tool == Tool::Dbt);
        Ok(Measure::Breaking(match demand {
            "not_be_null" => return Ok(Measure::Nulls(column.to_owned())),
            "be_unique" => return Ok(Measure::Repeats(vec![column.to_owned()])),
            "match_regex" => return Ok(Measure::Unmatched(column.to_owned(), needed(settings, "regex")?)),
            // dbt-expectations joins the values to the set, so a NULL is outside it.
            "be_in_set" if is_dbt => format!("{quoted} IS NOT NULL AND {}", sql::one_of(column, &self.values()?)?),
            "be_in_set" => return Ok(Measure::Unlisted(column.to_owned(), self.values()?)),
            "not_be_in_set" => sql::not(&sql::one_of(column, &self.values()?)?),
            "be_null" => format!("{quoted} IS NULL"),
            "be_between" => sql::between(&quoted, self.bounds()?)?,
            "lengths_to_be_between" => sql::between(&format!("length({quoted})"), self.bounds()?)?,
            "lengths_to_equal" => format!("length({quoted}) = {}", needed(settings, "value")?),
            "not_match_regex" => sql::not(&matches(&needed(settings, "regex")?)),
            "match_regex_list" => listed("regex_list", &matches, any_or_all)?,
            "not_match_regex_list" if is_dbt => {
                listed("regex_list", &|pattern| sql::not(&matches(pattern)), any_or_all)?
            }
            "not_match_regex_list" => sql::not(&listed("regex_list", &matches, "OR")?),
            "match_like_pattern" => like(&needed(settings, "like_pattern")?),
            "not_match_like_pattern" => sql::not(&like(&needed(settings, "like_pattern")?)),
            "match_like_pattern_list" => listed("like_pattern_list", &like, any_or_all)?,
            _ => return no_equivalent(),
        }))
    }

    fn of_table(&self, name: &str) -> Translated {
        let settings = self.settings;
        let pair =
            || Ok::<_, String>((self.term(&needed(settings, "column_A")?), self.term(&needed(settings, "column_B")?)));
        let terms = || {
            Ok::<_, String>(
                needed_names(settings, "column_list")?.iter().map(|name| self.term(name)).collect::<Vec<_>>(),
            )
        };
        let statistic =
            name.strip_prefix("column_").and_then(|rest| sql::aggregate(rest.strip_suffix("_to_be_between")?));
        Ok(match name {
            _ if let Some(aggregate) = statistic => {
                Measure::select(Some(self.column()?), aggregate).within(range(self.bounds()?)?)
            }
            "table_row_count_to_be_between" => Measure::Rows.within(range(self.bounds()?)?),
            "table_row_count_to_equal" => Measure::Rows.within(vec![("mustBe", settings["value"].clone())]),
            "table_row_count_to_equal_other_table" => {
                let other = needed(settings, "other_table_name").or_else(|_| needed(settings, "compare_model"))?;
                Measure::SameRowCount(other).none()
            }
            "column_to_exist" => Measure::Present(vec![self.column()?.to_owned()]).none(),
            "table_columns_to_contain_set" => Measure::Present(needed_names(settings, "column_list")?).none(),
            "column_distinct_values_to_be_in_set" => {
                Measure::Unlisted(self.column()?.to_owned(), self.values()?).none()
            }
            "column_pair_values_a_to_be_greater_than_b" | "column_pair_values_A_to_be_greater_than_B" => {
                let (first, second) = pair()?;
                let sign = if settings["or_equal"] == true { ">=" } else { ">" };
                self.of_several(&format!("{first} {sign} {second}"), &[first, second])?
            }
            "column_pair_values_to_be_equal" => {
                let (first, second) = pair()?;
                self.of_several(&format!("{first} = {second}"), &[first, second])?
            }
            "compound_columns_to_be_unique" => {
                let terms = terms()?;
                Measure::Query(None, sql::repeated_values(&terms, false)).none().filtered(self.kept_rows(&terms)?)
            }
            _ => return no_equivalent(),
        })
    }

    /// In Great Expectations, a row that it does not ignore fails if one of the terms is NULL.
    fn of_several(&self, condition: &str, terms: &[String]) -> Translated {
        if self.tool == Tool::Dbt {
            return Ok(Measure::Breaking(condition.to_owned()).none());
        }
        let filled: String = terms.iter().map(|term| format!("{term} IS NOT NULL AND ")).collect();
        Ok(Measure::Breaking(filled + condition).none().filtered(self.kept_rows(terms)?))
    }

    fn kept_rows(&self, terms: &[String]) -> Translated<Option<String>> {
        let filled = terms.iter().map(|term| format!("{term} IS NOT NULL"));
        match self.settings["ignore_row_if"].as_str() {
            None | Some("all_values_are_missing" | "both_values_are_missing") => Ok(sql::joined(filled, "OR")),
            Some("any_value_is_missing" | "either_value_is_missing") => Ok(sql::joined(filled, "AND")),
            Some("never" | "neither") => Ok(None),
            Some(other) => Err(format!("`ignore_row_if: {other}` is not known")),
        }
    }

    fn column(&self) -> Translated<&str> {
        self.column.ok_or_else(|| "it is not on a column".to_owned())
    }

    fn term(&self, name: &str) -> String {
        if self.tool == Tool::Dbt { name.to_owned() } else { quote(name) }
    }

    fn values(&self) -> Translated<Vec<Value>> {
        match self.tool {
            Tool::Dbt => super::dbt::values(&self.settings["value_set"], &self.settings["quote_values"]),
            Tool::GreatExpectations => {
                Ok(each(&self.settings["value_set"]).filter(|value| !value.is_null()).cloned().collect())
            }
        }
    }

    fn bounds(&self) -> Translated<[(Option<String>, bool); 2]> {
        let bound = |key: &str, strict: &str| {
            let bound = match (&self.settings[key], self.tool) {
                (Value::Null, _) => None,
                (bound, Tool::Dbt) => written(bound),
                (bound, Tool::GreatExpectations) => Some(sql::literal(bound)?),
            };
            Ok::<_, String>((bound, self.settings[strict] == true || self.settings["strictly"] == true))
        };
        Ok([bound("min_value", "strict_min")?, bound("max_value", "strict_max")?])
    }
}
