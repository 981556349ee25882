//! Settings from the environment: `HALLMARK__SMTP__HOST` is `host` in `[smtp]`. They replace those in the file.

use hallmark_text::names;
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

const PREFIX: &str = "HALLMARK__";

pub(super) struct Variable {
    pub name: String,
    path: Vec<String>,
    text: String,
}

/// Sorted by name, so that a whole table comes before a key in it. An empty variable counts as unset.
pub(super) fn variables() -> Vec<Variable> {
    let variable = |(name, text): (std::ffi::OsString, std::ffi::OsString)| {
        let (name, text) = (name.into_string().ok()?, text.to_string_lossy().trim().to_owned());
        let path = name.strip_prefix(PREFIX).filter(|_| !text.is_empty())?.split("__").map(names::fold).collect();
        Some(Variable { name, path, text })
    };
    let mut all: Vec<_> = std::env::vars_os().filter_map(variable).collect();
    all.sort_by(|left, right| left.name.cmp(&right.name));
    all
}

/// The variable that sets this setting, or a part of it, if any does.
pub(crate) fn variable_for(path: &[&str]) -> Option<String> {
    let overlaps =
        |variable: &Variable| variable.path.iter().zip(path).all(|(set, wanted)| *set == names::fold(wanted));
    variables().into_iter().find(overlaps).map(|variable| variable.name)
}

/// The file's text with the variables laid over it.
pub(super) fn laid_over(text: &str, variables: &[Variable]) -> Result<String, String> {
    let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| error.message().to_owned())?;
    for Variable { name, path, text } in variables {
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for part in &path[..path.len() - 1] {
            let key = super::edit::existing_key(table, part);
            let inner = table.entry(&key).or_insert(Item::Table(Table::new())).as_table_like_mut();
            table = inner.ok_or_else(|| format!("{name}: `{key}` has no settings within it"))?;
        }
        // Any other text is a string, so that a host or a path needs no quotes.
        let value =
            text.parse::<Value>().ok().filter(|value| !value.is_datetime()).unwrap_or_else(|| text.as_str().into());
        table.insert(&super::edit::existing_key(table, &path[path.len() - 1]), Item::Value(value));
    }
    Ok(document.to_string())
}

/// The variables whose keys are on the line at `offset`, or else all.
pub(super) fn blamed(text: &str, offset: usize, variables: &[Variable]) -> String {
    let start = text[..text.floor_char_boundary(offset)].rfind('\n').map_or(0, |end| end + 1);
    let line = names::fold(text[start..].lines().next().unwrap_or_default());
    let key = line.split('=').next().unwrap_or_default().trim_matches([' ', '[', ']']);
    let is_on_line =
        |variable: &&Variable| variable.path.ends_with(&[key.to_owned()]) || variable.path.join(".").starts_with(key);
    let some: Vec<_> = variables.iter().filter(is_on_line).collect();
    let some = if some.is_empty() { variables.iter().collect() } else { some };
    some.iter().map(|variable| variable.name.as_str()).collect::<Vec<_>>().join(", ")
}
