//! Reads Soda's files: SodaCL checks (version 3) and contracts (version 4). Both say alike what is missing or valid.

pub(super) mod checks;
pub(super) mod contract;

use hallmark_text::names::quote;
use serde_json::Value;

use super::check::Measure;
use super::{Translated, each, sql, written};

/// The settings that say which of a column's values are missing or invalid, as a contract spells them.
const VALIDITY: &str = "missing_values missing_regex missing_format valid_values invalid_values valid_regex valid_format \
    invalid_regex invalid_format valid_min valid_max valid_length valid_min_length valid_max_length valid_reference_data";

/// A column with its [`VALIDITY`] settings.
struct Column<'a> {
    name: &'a str,
    settings: Value,
}

impl<'a> Column<'a> {
    /// A check's own settings override the column's. SodaCL writes their names with spaces.
    fn new(name: &'a str, of_column: &Value, of_check: &Value) -> Self {
        let all = [of_column, of_check].into_iter().flat_map(super::members);
        Self { name, settings: all.map(|(key, value)| (key.replace(' ', "_"), value.clone())).collect() }
    }

    fn missing(&self) -> Translated<Measure> {
        Ok(match self.placeholder()? {
            None => Measure::Nulls(self.name.to_owned()),
            Some(placeholder) => {
                Measure::Breaking(format!("{} IS NOT NULL AND {}", quote(self.name), sql::not(&placeholder)))
            }
        })
    }

    /// A missing value is not invalid.
    fn invalid(&self) -> Translated<Measure> {
        let (name, quoted, settings) = (self.name, quote(self.name), &self.settings);
        let length = format!("length({quoted})");
        let bounds = [
            ("valid_min", &quoted, ">="),
            ("valid_max", &quoted, "<="),
            ("valid_length", &length, "="),
            ("valid_min_length", &length, ">="),
            ("valid_max_length", &length, "<="),
        ];
        let mut demands = Vec::new();
        for (key, term, sign) in bounds.into_iter().filter(|(key, ..)| !settings[key].is_null()) {
            demands.push(format!("{term} {sign} {}", sql::literal(&settings[key])?));
        }
        demands.extend(self.condition("invalid")?.iter().map(|condition| sql::not(condition)));
        let (placeholder, reference) = (self.placeholder()?, &settings["valid_reference_data"]);
        let is_simple = demands.is_empty() && placeholder.is_none();
        Ok(match (self.values("valid"), self.pattern("valid")?) {
            (None, None) if is_simple && reference.is_object() => Measure::Orphans {
                columns: vec![name.to_owned()],
                parent: super::needed(reference, "dataset")?.rsplit('/').next().unwrap_or_default().to_owned(),
                parent_columns: vec![super::needed(reference, "column")?],
            },
            _ if reference.is_object() => {
                return Err("reference data cannot be combined with other settings".to_owned());
            }
            (Some(values), None) if is_simple => Measure::Unlisted(name.to_owned(), values),
            (None, Some(pattern)) if is_simple => Measure::Unmatched(name.to_owned(), pattern),
            _ => {
                demands.extend(self.condition("valid")?);
                let valid = sql::joined(demands, "AND").ok_or("it does not say what is valid")?;
                Measure::Breaking(sql::joined(placeholder.into_iter().chain([valid]), "OR").unwrap_or_default())
            }
        })
    }

    /// Soda aggregates only the values that are neither missing nor invalid.
    fn aggregate(&self, aggregate: &str) -> Translated<Measure> {
        match VALIDITY.split(' ').all(|key| self.settings[key].is_null()) {
            true => Ok(Measure::select(Some(self.name), aggregate)),
            false => Err("an aggregate cannot leave out missing or invalid values".to_owned()),
        }
    }

    /// The condition that a value which is not NULL still counts as missing.
    fn placeholder(&self) -> Translated<Option<String>> {
        Ok(sql::joined(self.condition("missing")?, "OR"))
    }

    /// The tests of the `missing`, `valid` or `invalid` list and pattern.
    fn condition(&self, kind: &str) -> Translated<Vec<String>> {
        let listed = self.values(kind).map(|values| sql::one_of(self.name, &values)).transpose()?;
        Ok(listed.into_iter().chain(self.pattern(kind)?.map(|pattern| sql::matches(self.name, &pattern))).collect())
    }

    fn values(&self, kind: &str) -> Option<Vec<Value>> {
        let list = Some(&self.settings[format!("{kind}_values")]).filter(|list| !list.is_null())?;
        Some(each(list).filter(|value| !value.is_null()).cloned().collect())
    }

    fn pattern(&self, kind: &str) -> Translated<Option<String>> {
        match &self.settings[format!("{kind}_format")] {
            Value::String(name) => Err(format!("Soda's format `{name}` has its own pattern; give a regex instead")),
            format => Ok(written(&format["regex"]).or(written(&self.settings[format!("{kind}_regex")]))),
        }
    }
}

/// An item of a list of checks is one line, or a mapping from that line to its settings.
fn heading_of(item: &Value) -> (String, &Value) {
    let with_settings = super::members(item).next().map(|(line, settings)| (line.clone(), settings));
    with_settings.unwrap_or_else(|| (written(item).unwrap_or_default(), &Value::Null))
}
