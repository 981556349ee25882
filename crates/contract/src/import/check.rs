//! One check of another tool, and the ODCS rules that could express it.

use hallmark_measure::{Limits, Pattern};
use hallmark_text::names::quote;
use serde_json::{Value, json};

use super::{Translated, sql};

#[derive(Clone)]
pub(super) struct Check {
    pub measure: Measure,
    /// ODCS operators, each with its operand.
    pub limits: Vec<(&'static str, Value)>,
    pub is_percent: bool,
    /// The SQL condition of the rows that it looks at.
    pub filter: Option<String>,
    pub is_warning: bool,
    /// A name that a person gave it, which becomes its id.
    pub name: Option<String>,
}

#[derive(Clone)]
pub(super) enum Measure {
    Rows,
    Nulls(String),
    /// The rows whose value is not in the list. NULL is not counted.
    Unlisted(String, Vec<Value>),
    /// The rows whose value does not match the pattern. NULL is not counted.
    Unmatched(String, String),
    /// The rows whose key is that of an earlier row. A key with a NULL is not counted.
    Repeats(Vec<String>),
    /// The rows for which a SQL condition is false.
    Breaking(String),
    /// A query of `{object}`, which may call its column `{property}`.
    Query(Option<String>, String),
    Orphans {
        columns: Vec<String>,
        parent: String,
        parent_columns: Vec<String>,
    },
    /// The newest value of the column may be this many seconds old.
    Age(String, f64),
    SameRowCount(String),
    /// These columns exist.
    Present(Vec<String>),
}

/// A part of a contract.
#[derive(Clone)]
pub(super) enum Rule {
    /// `required` or `unique`, on a column.
    Flag(String, &'static str),
    /// An item of `quality` or `relationships`, on a column or on the table.
    Item(Option<String>, &'static str, Value),
    /// An SLA, and the column that it reads.
    Sla(String, Value),
    Columns(Vec<String>),
}

impl Measure {
    /// The check that this count is 0.
    pub fn none(self) -> Check {
        self.within(vec![("mustBe", 0.into())])
    }

    pub fn within(self, limits: Vec<(&'static str, Value)>) -> Check {
        Check { measure: self, limits, is_percent: false, filter: None, is_warning: false, name: None }
    }

    /// One aggregate of the table's rows.
    pub fn select(column: Option<&str>, aggregate: &str) -> Self {
        Self::Query(column.map(str::to_owned), format!("SELECT {aggregate} FROM {{object}}"))
    }
}

impl Check {
    pub fn allows_none(&self) -> bool {
        matches!(&self.limits[..], [("mustBe" | "mustBeLessOrEqualTo", zero)] if zero.as_f64() == Some(0.0))
    }

    /// Narrows the rows that it looks at.
    pub fn filtered(self, condition: Option<String>) -> Self {
        Self { filter: sql::joined(self.filter.into_iter().chain(condition), "AND"), ..self }
    }

    /// The ways to write it for `table`, best first. A later one is for SQL that Hallmark's conditions lack.
    pub fn rules(&self, table: &str, id: &str) -> Translated<Vec<Rule>> {
        let is_plain = self.allows_none() && self.filter.is_none() && !self.is_warning && self.name.is_none();
        // These kinds of rule have a telling id already, such as `orders.status.invalidValues`.
        let given = self.name.as_ref().map(|_| id);
        let metric = |column: Option<&String>, metric: &str, arguments: Value| {
            let rule = self.judged(json!({"id": given, "metric": metric, "arguments": arguments}));
            Rule::Item(column.cloned(), "quality", self.scoped(rule))
        };
        let custom = |implementation: Value| {
            let rule = json!({"id": id, "type": "custom", "engine": "hallmark", "implementation": implementation});
            Rule::Item(None, "quality", self.scoped(rule))
        };
        let counted = |condition: &str| {
            let count = format!("COUNT(CASE WHEN NOT ({condition}) THEN 1 END)");
            let value =
                if self.is_percent { format!("COALESCE(100.0 * {count} / NULLIF(COUNT(*), 0), 0)") } else { count };
            self.query(id, None, &format!("SELECT {value} FROM {{object}}"))
        };
        Ok(match &self.measure {
            // A `rowFilter` that matches no row would skip the check, and an empty selection is what it looks for.
            Measure::Rows if self.filter.is_some() => vec![self.query(id, None, "SELECT COUNT(*) FROM {object}")],
            Measure::Rows => vec![metric(None, "rowCount", Value::Null)],
            Measure::Nulls(column) if is_plain => vec![Rule::Flag(column.clone(), "required")],
            Measure::Nulls(column) => {
                vec![
                    metric(Some(column), "nullValues", Value::Null),
                    counted(&format!("{} IS NOT NULL", quote(column))),
                ]
            }
            Measure::Unlisted(column, values) => vec![
                metric(Some(column), "invalidValues", json!({"validValues": values})),
                counted(&sql::one_of(column, values)?),
            ],
            Measure::Unmatched(column, pattern) => {
                Pattern::new(pattern, &Limits::default())
                    .map_err(|cause| format!("its pattern cannot be used: {cause}"))?;
                vec![metric(Some(column), "invalidValues", json!({"pattern": pattern}))]
            }
            Measure::Repeats(columns) if is_plain && columns.len() == 1 => {
                vec![Rule::Flag(columns[0].clone(), "unique")]
            }
            Measure::Repeats(columns) => {
                let first = match &columns[..] {
                    [only] => metric(Some(only), "duplicateValues", Value::Null),
                    _ => metric(None, "duplicateValues", json!({"properties": columns})),
                };
                let terms: Vec<_> = columns.iter().map(|column| quote(column)).collect();
                let second = self.allows_none().then(|| self.query(id, None, &sql::repeated_values(&terms, true)));
                [first].into_iter().chain(second).collect()
            }
            Measure::Breaking(condition) => {
                vec![custom(self.judged(json!({"check": "consistency", "condition": condition}))), counted(condition)]
            }
            Measure::Query(..) if self.is_percent && !self.allows_none() => {
                return Err("its limit cannot be a percentage".to_owned());
            }
            Measure::Query(column, query) => vec![self.query(id, column.as_ref(), query)],
            Measure::SameRowCount(other) => {
                vec![custom(json!({"check": "reconcile", "reference": other, "measure": "rowCount"}))]
            }
            Measure::Orphans { .. } | Measure::Age(..) | Measure::Present(_) if self.is_warning => {
                return Err("this kind of check cannot be only a warning".to_owned());
            }
            Measure::Orphans { .. } if !self.allows_none() => return Err("a relationship allows no orphans".to_owned()),
            Measure::Orphans { columns, parent, parent_columns } => {
                let of = |table: &str, columns: &[String]| -> Vec<_> {
                    columns.iter().map(|column| format!("{table}.{column}")).collect()
                };
                let (column, rule) = match (&columns[..], &of(parent, parent_columns)[..]) {
                    ([only], [to]) => (Some(only.clone()), json!({"id": given, "to": to})),
                    (_, to) => (None, json!({"id": given, "from": of(table, columns), "to": to})),
                };
                vec![Rule::Item(column, "relationships", self.scoped(rule))]
            }
            Measure::Age(column, seconds) => {
                let units = [(86_400.0, "d"), (3600.0, "h"), (60.0, "min")];
                let (size, unit) = units.into_iter().find(|(size, _)| seconds % size == 0.0).unwrap_or((1.0, "s"));
                let (element, value) = (format!("{table}.{column}"), (seconds / size) as u64);
                let rule =
                    json!({"id": given, "property": "latency", "element": element, "value": value, "unit": unit});
                vec![Rule::Sla(column.clone(), self.scoped(rule))]
            }
            Measure::Present(columns) => vec![Rule::Columns(columns.clone())],
        })
    }

    fn query(&self, id: &str, column: Option<&String>, query: &str) -> Rule {
        let rows = self.filter.as_ref().map(|filter| format!("(SELECT * FROM {{object}} WHERE {filter}) kept"));
        let query = query.trim().trim_end_matches(';').replace("{object}", rows.as_deref().unwrap_or("{object}"));
        let mut rule = json!({"id": id, "type": "sql", "query": query, "severity": self.severity()});
        self.limits.iter().for_each(|(operator, operand)| rule[operator] = operand.clone());
        Rule::Item(column.cloned(), "quality", rule)
    }

    fn judged(&self, mut rule: Value) -> Value {
        rule["unit"] = json!(self.is_percent.then_some("percent"));
        self.limits.iter().for_each(|(operator, operand)| rule[operator] = operand.clone());
        rule
    }

    fn scoped(&self, mut rule: Value) -> Value {
        rule["severity"] = json!(self.severity());
        rule["customProperties"] =
            self.filter.iter().map(|text| json!({"property": "rowFilter", "value": text})).collect();
        rule
    }

    fn severity(&self) -> Option<&str> {
        self.is_warning.then_some("warning")
    }
}

/// The ODCS operator that a value meets if it meets, or with `is_negated` does not meet, a comparison such as `>= 5`.
pub(super) fn comparison(text: &str, is_negated: bool) -> Option<(&'static str, &str)> {
    const SIGNS: [(&str, &str, &str); 8] = [
        ("<=", "mustBeLessOrEqualTo", "mustBeGreaterThan"),
        (">=", "mustBeGreaterOrEqualTo", "mustBeLessThan"),
        ("!=", "mustNotBe", "mustBe"),
        ("<>", "mustNotBe", "mustBe"),
        ("==", "mustBe", "mustNotBe"),
        ("=", "mustBe", "mustNotBe"),
        ("<", "mustBeLessThan", "mustBeGreaterOrEqualTo"),
        (">", "mustBeGreaterThan", "mustBeLessOrEqualTo"),
    ];
    SIGNS.into_iter().find_map(|(sign, holds, fails)| {
        Some((if is_negated { fails } else { holds }, text.trim().strip_prefix(sign)?.trim()))
    })
}

/// A number that a tool's file spells.
pub(super) fn number(text: &str) -> Translated<Value> {
    let number = hallmark_measure::spelling::number(text.trim()).ok_or_else(|| format!("`{text}` is not a number"))?;
    let plain = number.normalized().to_plain_string();
    Ok(serde_json::from_str::<Value>(&plain).ok().filter(|value| plain == format!("{value}")).unwrap_or(plain.into()))
}

/// The operators for two optional bounds, each with whether it is exclusive.
pub(super) fn range([low, high]: [(Option<String>, bool); 2]) -> Translated<Vec<(&'static str, Value)>> {
    let sides =
        [(low, ["mustBeGreaterOrEqualTo", "mustBeGreaterThan"]), (high, ["mustBeLessOrEqualTo", "mustBeLessThan"])];
    let side = |((bound, is_strict), operators): ((Option<String>, bool), [&'static str; 2])| {
        Some(number(&bound?).map(|bound| (operators[usize::from(is_strict)], bound)))
    };
    let limits: Vec<_> = sides.into_iter().filter_map(side).collect::<Result<_, _>>()?;
    if limits.is_empty() { Err("it has no bound".to_owned()) } else { Ok(limits) }
}
