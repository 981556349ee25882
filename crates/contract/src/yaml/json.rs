//! Converts between YAML and JSON values, for contracts that Hallmark writes itself.

use serde_json::Value;

use super::{Content, Node};

impl Node {
    /// A scalar becomes a number or a boolean only if it would be written back in the same way.
    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Scalar(text) => match serde_json::from_str::<Value>(text) {
                Ok(value @ (Value::Number(_) | Value::Bool(_))) if *text == format!("{value}") => value,
                _ => text.as_str().into(),
            },
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json())).collect(),
        }
    }
}

/// Writes a mapping as block YAML, without its nulls and empty lists. Its keys must be plain words.
pub(crate) fn write(mapping: &Value, indent: usize) -> String {
    let entry = |(key, value): (&String, &Value)| match value {
        Value::Null => String::new(),
        Value::Array(items) if items.is_empty() => String::new(),
        Value::Array(items) if items.iter().all(Value::is_object) => {
            let item = |item| format!("{:indent$}  - {}", "", write(item, indent + 4).trim_start());
            format!("{:indent$}{key}:\n{}", "", items.iter().map(item).collect::<String>())
        }
        Value::Object(_) => match write(value, indent + 2) {
            members if members.is_empty() => members,
            members => format!("{:indent$}{key}:\n{members}", ""),
        },
        other => format!("{:indent$}{key}: {}\n", "", inline(other)),
    };
    mapping.as_object().into_iter().flatten().map(entry).collect()
}

/// Text as YAML, quoted unless every YAML reader would take it for the same string.
pub(crate) fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
        && !["null", "true", "false", "yes", "no", "on", "off", "y", "n"].contains(&text.to_lowercase().as_str());
    let quoted = || serde_saphyr::to_string(&serde_saphyr::DoubleQuoted(text)).expect("any text can be quoted");
    if is_word { text.to_owned() } else { quoted().trim_end().to_owned() }
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        other => other.to_string(),
    }
}
