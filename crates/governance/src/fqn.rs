//! Parses and formats a table's fully qualified name.

use std::fmt;
use std::str::FromStr;

use hallmark_text::names;
use serde::{Deserialize, Serialize};

const MAX_CHARACTERS: usize = 255;

/// A table's full name: `source.schema.table`. Two are the same table if their [`Fqn::key`]s are equal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Fqn {
    pub source: String,
    pub schema: String,
    pub table: String,
}

impl Fqn {
    pub fn new(source: &str, schema: &str, table: &str) -> Self {
        Self { source: source.to_owned(), schema: schema.to_owned(), table: table.to_owned() }
    }

    /// The name without regard to letter case.
    pub fn key(&self) -> String {
        Self::new(&names::fold(&self.source), &names::fold(&self.schema), &names::fold(&self.table)).to_string()
    }
}

impl FromStr for Fqn {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fault = |cause: &str| {
            format!("{cause}; write source.schema.table, with double quotes around a part that has dots or spaces")
        };
        let (mut parts, mut part, mut is_quoted) = (Vec::new(), String::new(), false);
        let mut chars = text.trim().chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '"' if is_quoted && chars.next_if_eq(&'"').is_some() => part.push('"'),
                '"' => is_quoted = !is_quoted,
                '.' if !is_quoted => parts.push(std::mem::take(&mut part)),
                _ => part.push(c),
            }
        }
        parts.push(part);
        match parts.iter().map(|part| part.trim()).collect::<Vec<_>>()[..] {
            [""] => Err(fault("the table's name is empty")),
            _ if is_quoted => Err(fault("a quote in the table's name never closes")),
            _ if text.trim().contains(char::is_control) => Err(fault("the table's name holds a control character")),
            _ if parts.iter().any(|part| part.chars().count() > MAX_CHARACTERS) => {
                Err(fault("a part of the table's name is over 255 characters"))
            }
            [source, schema, table] if ![source, schema, table].contains(&"") => Ok(Self::new(source, schema, table)),
            _ => Err(fault(&format!("`{}` does not have three parts", text.trim()))),
        }
    }
}

impl fmt::Display for Fqn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = |part: &String| {
            if part.contains(['.', ' ', '"']) { names::quote(part) } else { part.clone() }
        };
        f.write_str(&[&self.source, &self.schema, &self.table].map(quote).join("."))
    }
}

impl TryFrom<String> for Fqn {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Fqn> for String {
    fn from(fqn: Fqn) -> Self {
        fqn.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_spaces_and_needless_quotes_do_not_make_another_table() {
        let key = |text: &str| text.parse::<Fqn>().unwrap().key();
        assert_eq!(key(" Lake . \"Sales\".ORDERS "), "lake.sales.orders");
        assert_eq!(key(r#"lake."Q1. ""final""".t"#), r#"lake."q1. ""final""".t"#);
    }

    #[test]
    fn a_name_needs_three_whole_parts() {
        for text in ["", " ", "a.b", "a..c", "a.b.c.d", "a.\"b.c", "a.b.c\0"] {
            assert!(text.parse::<Fqn>().is_err(), "{text}");
        }
    }
}
