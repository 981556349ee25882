//! Reads SodaCL: sections such as `checks for orders`, with checks such as `missing_count(email) = 0`.

use hallmark_text::names::{fold, quote};
use serde_json::Value;

use super::{Column, VALIDITY, heading_of};
use crate::import::check::{Check, Measure, comparison, number, range};
use crate::import::{
    ImportedTable, Translated, each, members, needed, needed_names, no_equivalent, only_keys, sql, text, written,
};

/// The settings of a check that are read here, or that do not affect its verdict.
const COMMON: &str = "name filter warn fail attributes identity samples_limit samples_columns collect_failed_rows";

type Limits = Vec<(&'static str, Value)>;

/// The checks of one `checks for` section.
struct Section<'a> {
    table: &'a str,
    /// The whole file.
    document: &'a Value,
}

pub(in crate::import) fn is_section(key: &str) -> bool {
    key.starts_with("checks for ") || key.starts_with("for each ")
}

pub(in crate::import) fn read(document: &Value) -> Translated<Vec<ImportedTable>> {
    let (mut tables, mut strays) = (Vec::<ImportedTable>::new(), Vec::new());
    for (heading, value) in members(document) {
        let heading = heading.trim();
        let (names, checks) = match heading.strip_prefix("checks for ") {
            Some(name) => (vec![name.trim().to_owned()], value),
            None if let Some(names) = listed_tables(heading, value) => (names, &value["checks"]),
            None => {
                let is_setting =
                    ["filter ", "configurations for ", "variables"].iter().any(|start| heading.starts_with(start));
                strays.extend((!is_setting).then(|| heading.to_owned()));
                continue;
            }
        };
        if !checks.is_array() {
            return Err(format!("`{heading}` must hold a list of checks, each after `- `"));
        }
        for name in &names {
            let (table, partition) =
                name.split_once('[').map_or((&**name, None), |(table, rest)| (table.trim(), Some(rest)));
            let filter = partition.map(|rest| written(&document[format!("filter {table} [{rest}")]["where"]));
            let section = Section { table, document };
            let table = table.trim_matches('"');
            let position = tables.iter().position(|known| fold(&known.name) == fold(table)).unwrap_or_else(|| {
                tables.push(ImportedTable::new(table, "soda"));
                tables.len() - 1
            });
            for item in each(checks) {
                let (line, settings) = heading_of(item);
                let checks = match &filter {
                    Some(None) => Err("the filter of its section is not in this file".to_owned()),
                    _ if members(item).count() > 1 => Err("its settings must be indented below it".to_owned()),
                    _ => section.checks(line.trim(), settings),
                };
                let scoped = |check: Check| check.filtered(filter.clone().flatten());
                tables[position].add(&line, checks.map(|checks| checks.into_iter().map(scoped).collect()));
            }
        }
    }
    for heading in strays {
        let first = tables.first_mut().ok_or_else(|| format!("`{heading}` does not name its tables"))?;
        first.leave_out(
            &heading,
            "the whole section is left out, since it does not name its tables or has no equivalent".to_owned(),
        );
    }
    Ok(tables)
}

/// The tables of a `for each dataset` section, unless it finds them by a wildcard.
fn listed_tables(heading: &str, section: &Value) -> Option<Vec<String>> {
    let names = needed_names(section, "datasets").or_else(|_| needed_names(section, "tables")).ok()?;
    let is_plain = names.iter().all(|name| !name.contains(['%', '*']) && !name.starts_with("exclude "));
    let names = names.iter().map(|name| name.trim_start_matches("include ").to_owned());
    (heading.starts_with("for each ") && is_plain).then(|| names.collect())
}

impl Section<'_> {
    fn checks(&self, line: &str, settings: &Value) -> Translated<Vec<Check>> {
        let settings: Value = members(settings).map(|(key, value)| (key.replace(' ', "_"), value.clone())).collect();
        let checks = if line == "schema" {
            schema(&settings)?
        } else if let Some(other) = line.strip_prefix("row_count same as ") {
            let is_elsewhere = other.contains(" in ");
            if is_elsewhere {
                no_equivalent()
            } else {
                Ok(vec![Measure::SameRowCount(other.trim().to_owned()).none()])
            }?
        } else if line.starts_with("values in ") {
            vec![reference(line).ok_or("only `must exist in` has an equivalent")?.none()]
        } else {
            self.of_metric(line, &settings)?
        };
        let named =
            |check: Check| Check { name: written(&settings["name"]), ..check }.filtered(written(&settings["filter"]));
        Ok(checks.into_iter().map(named).collect())
    }

    fn of_metric(&self, line: &str, settings: &Value) -> Translated<Vec<Check>> {
        let is_name = |c: char| c.is_alphanumeric() || c == '_';
        let (metric, rest) = match line.strip_prefix("failed rows") {
            Some(rest) => ("fail", rest),
            None => line.split_at(line.find(|c| !is_name(c)).unwrap_or(line.len())),
        };
        let (columns, threshold) = match rest.trim().strip_prefix('(').and_then(|rest| rest.split_once(')')) {
            Some((columns, threshold)) => (names_in(columns), threshold.trim()),
            None => (Vec::new(), rest.trim()),
        };
        if ["anomaly", "change", "distribution", "group"].contains(&metric) {
            return no_equivalent();
        }
        only_keys(settings, &[COMMON, VALIDITY, &format!("{metric}_expression {metric}_query fail_condition")])?;
        let mut levels = vec![(threshold, false, false)];
        for (key, is_warning) in
            [("fail", false), ("warn", true)].into_iter().filter(|(key, _)| !settings[key].is_null())
        {
            let condition = text(&settings[key]).and_then(|text| text.trim().strip_prefix("when"));
            levels.push((
                condition.ok_or_else(|| format!("`{key}` must be one condition, such as `when > 0`"))?,
                true,
                is_warning,
            ));
        }
        levels.retain(|(threshold, ..)| !threshold.trim().is_empty());
        if levels.is_empty() {
            levels.extend((metric == "fail").then_some(("= 0", false, false)));
        }
        let check = |(threshold, is_negated, is_warning): (&str, bool, bool)| {
            let check = match (metric, &columns[..]) {
                ("freshness", [column]) => Measure::Age(column.clone(), age(threshold, is_negated)?).none(),
                _ => {
                    let limits = limits(threshold, is_negated)?;
                    let allows_none = Measure::Rows.within(limits.clone()).allows_none();
                    self.measure(metric, &columns, settings, allows_none)?.within(limits)
                }
            };
            let is_percent = matches!(metric, "missing_percent" | "invalid_percent");
            Ok(Check { is_percent, is_warning, ..check })
        };
        if levels.is_empty() { Err("it has no threshold".to_owned()) } else { levels.into_iter().map(check).collect() }
    }

    fn measure(&self, metric: &str, columns: &[String], settings: &Value, allows_none: bool) -> Translated<Measure> {
        let own = |kind: &str| written(&settings[format!("{metric}_{kind}")]);
        Ok(match (metric, columns) {
            ("fail", _) if let Some(query) = own("query") => Measure::Query(None, sql::rows_of(&query)),
            ("fail", _) => Measure::Breaking(sql::not(&needed(settings, "fail_condition")?)),
            _ if let Some(query) = own("query") => Measure::Query(None, query),
            _ if let Some(aggregate) = own("expression") => Measure::select(None, &aggregate),
            ("row_count", []) => Measure::Rows,
            ("missing_count" | "missing_percent", [column]) => self.column(column, settings).missing()?,
            ("invalid_count" | "invalid_percent", [column]) => self.column(column, settings).invalid()?,
            ("duplicate_count" | "duplicate_percent", [_, ..]) if allows_none => Measure::Repeats(columns.to_vec()),
            // Soda counts the values that are repeated, and not the rows that repeat them.
            ("duplicate_count" | "duplicate_percent", [_, ..]) => {
                let count = sql::repeated_values(&columns.iter().map(|column| quote(column)).collect::<Vec<_>>(), true);
                let share =
                    format!("SELECT COALESCE(100.0 * ({count}) / NULLIF((SELECT COUNT(*) FROM {{object}}), 0), 0)");
                Measure::Query(None, if metric == "duplicate_count" { count } else { share })
            }
            (_, [column]) if let Some(aggregate) = sql::aggregate(metric) => {
                self.column(column, settings).aggregate(aggregate)?
            }
            _ => return no_equivalent(),
        })
    }

    /// `configurations for orders` has keys such as `valid values for status`.
    fn column<'a>(&self, name: &'a str, settings: &Value) -> Column<'a> {
        let configured = members(&self.document[format!("configurations for {}", self.table)]);
        let own = configured
            .filter_map(|(key, value)| Some((key.strip_suffix(&format!(" for {name}"))?.to_owned(), value.clone())));
        Column::new(name, &own.collect(), settings)
    }
}

fn schema(settings: &Value) -> Translated<Vec<Check>> {
    only_keys(settings, &["name attributes identity fail"])?;
    only_keys(&settings["fail"], &["when_required_column_missing"])?;
    let columns = needed_names(&settings["fail"], "when required column missing")?;
    if columns.iter().any(|name| name.contains(['%', '*'])) {
        no_equivalent()
    } else {
        Ok(vec![Measure::Present(columns).none()])
    }
}

/// Reads `values in (a, b) must exist in other (c, d)`.
fn reference(line: &str) -> Option<Measure> {
    let (columns, target) = line.strip_prefix("values in ")?.split_once(" must exist in ")?;
    let (parent, parent_columns) = target.trim().split_once([' ', '('])?;
    Some(Measure::Orphans {
        columns: names_in(columns),
        parent: parent.trim_matches('"').to_owned(),
        parent_columns: names_in(parent_columns),
    })
}

fn names_in(list: &str) -> Vec<String> {
    list.split(',')
        .map(|name| name.trim_matches([' ', '(', ')', '"', '`']).to_owned())
        .filter(|name| !name.is_empty())
        .collect()
}

/// Reads `< 5%` or `between 1 and 10)`, where a round bracket excludes its bound. `is_negated` gives the opposite.
fn limits(threshold: &str, is_negated: bool) -> Translated<Limits> {
    let threshold = threshold.replace('%', "");
    if let Some((operator, operand)) = comparison(&threshold, is_negated) {
        return Ok(vec![(operator, number(operand)?)]);
    }
    let (is_outside, rest) =
        threshold.trim().strip_prefix("not ").map_or((false, threshold.trim()), |rest| (true, rest));
    let bounds = rest.trim().strip_prefix("between").and_then(|bounds| bounds.split_once(" and "));
    let (low, high) = bounds.ok_or_else(|| format!("`{}` is not a threshold", threshold.trim()))?;
    if is_outside != is_negated {
        return Err("ODCS cannot say whether the bounds of an excluded range are excluded too".to_owned());
    }
    range(
        [low, high]
            .map(|bound| (Some(bound.trim_matches([' ', '(', ')', '[', ']']).to_owned()), bound.contains(['(', ')']))),
    )
}

/// Reads `< 1d12h` as seconds.
fn age(threshold: &str, is_negated: bool) -> Translated<f64> {
    let unclear = || format!("`{}` is not a greatest age", threshold.trim());
    let Some(("mustBeLessThan" | "mustBeLessOrEqualTo", length)) = comparison(threshold, is_negated) else {
        return Err(unclear());
    };
    let part = |part: &str| {
        let (count, unit) = [("d", 86_400.0), ("h", 3600.0), ("m", 60.0)]
            .into_iter()
            .find_map(|(unit, seconds)| Some((part.strip_suffix(unit)?, seconds)))?;
        Some(count.trim().parse::<f64>().ok()? * unit)
    };
    length.split_inclusive(['d', 'h', 'm']).map(part).sum::<Option<f64>>().ok_or_else(unclear)
}
