//! Edits the sources and policies in `hallmark.toml`, preserving the rest of the file and its comments.

use chrono::NaiveDate;
use hallmark_text::names;
use serde_json::{Map, Value};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TableLike};

pub(crate) struct Document(DocumentMut);

type Edited<T = ()> = Result<T, String>;

impl Document {
    pub fn new(text: &str) -> Edited<Self> {
        text.parse().map(Self).map_err(|error: toml_edit::TomlError| error.message().to_owned())
    }

    pub fn text(&self) -> String {
        self.0.to_string()
    }

    pub fn set_top(&mut self, key: &str, value: &Value) {
        set(self.0.as_table_mut(), key, value);
    }

    /// Sets keys of an entry such as `[sources.lake]`, creating the entry if needed. A null value removes its key.
    pub fn set(&mut self, section: &str, name: &str, values: &Map<String, Value>) -> Edited {
        let entry = self.entry(section, name)?;
        values.iter().for_each(|(key, value)| set(entry, key, value));
        Ok(())
    }

    pub fn remove(&mut self, section: &str, name: &str) -> Edited {
        let section = self.section(section)?;
        section.remove(&existing_key(section, name));
        Ok(())
    }

    /// Adds terms to the policy change that takes effect on `from`, or removes that change if `terms` is `None`.
    pub fn change_policy(&mut self, name: &str, from: NaiveDate, terms: Option<&Map<String, Value>>) -> Edited {
        let policy = self.entry("policies", name)?;
        let known = policy.remove("changes").and_then(|changes| changes.into_array_of_tables().ok());
        let mut changes: Vec<_> = known.into_iter().flatten().collect();
        let day_of = |change: &Table| {
            let from = change.get("from")?;
            let text = from.as_str().map(str::to_owned).or_else(|| Some(from.as_datetime()?.to_string()))?;
            hallmark_measure::spelling::date(&text, None)
        };
        let index = changes.partition_point(|change| day_of(change) < Some(from));
        if changes.get(index).and_then(day_of) != Some(from) {
            changes.insert(index, Table::from_iter([("from", from.to_string())]));
        }
        match terms {
            Some(terms) => terms.iter().for_each(|(key, value)| set(&mut changes[index], key, value)),
            None => _ = changes.remove(index),
        }
        if !changes.is_empty() {
            // Tables are written in order of file position. Clear that, so that the changes are in date order.
            changes.iter_mut().for_each(|change| change.set_position(None));
            policy.insert("changes", Item::ArrayOfTables(ArrayOfTables::from_iter(changes)));
        }
        Ok(())
    }

    fn section(&mut self, name: &str) -> Edited<&mut dyn TableLike> {
        let mut new = Table::new();
        new.set_implicit(true);
        self.0
            .entry(name)
            .or_insert(Item::Table(new))
            .as_table_like_mut()
            .ok_or_else(|| format!("`{name}` is not a table"))
    }

    fn entry(&mut self, section: &str, name: &str) -> Edited<&mut dyn TableLike> {
        let section = self.section(section)?;
        let name = existing_key(section, name);
        if !section.contains_key(&name) {
            section.insert(&name, Item::Table(Table::new()));
        }
        section.get_mut(&name).and_then(Item::as_table_like_mut).ok_or_else(|| format!("`{name}` is not a table"))
    }
}

/// The existing key that matches `name` ignoring case, or else `name`.
pub(super) fn existing_key(section: &dyn TableLike, name: &str) -> String {
    section.iter().map(|(key, _)| key).find(|key| names::fold(key) == names::fold(name)).unwrap_or(name).to_owned()
}

fn set(table: &mut dyn TableLike, key: &str, value: &Value) {
    match (toml_value(value), table.get_mut(key).and_then(Item::as_value_mut)) {
        (Some(mut new), Some(old)) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        (Some(new), None) => _ = table.insert(key, Item::Value(new)),
        (None, _) => _ = table.remove(key),
    }
}

fn toml_value(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map(Into::into).or(number.as_f64().map(Into::into))?,
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().filter_map(toml_value).collect(),
        Value::Object(members) => members.iter().filter_map(|(key, value)| Some((key, toml_value(value)?))).collect(),
    })
}
