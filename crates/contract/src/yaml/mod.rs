//! YAML as a tree that keeps each scalar's original text and position.
//!
//! No scalar is given a type here, so `NO`, `007` and `1.10` reach the rules as they were written.

mod json;
mod parse;

use hallmark_measure::{BigDecimal, spelling};
use hallmark_text::names;
pub(crate) use json::{scalar, write};
pub(crate) use parse::parse;

use crate::Problem;
use crate::problem::Position;

#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub content: Content,
    pub at: Position,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Null,
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub key: String,
    pub at: Position,
    pub value: Node,
}

impl Node {
    pub fn problem(&self, message: impl Into<String>, hint: impl Into<String>) -> Problem {
        self.at.problem(message, hint)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    /// The entries of a mapping; none for anything else.
    pub fn entries(&self) -> &[Entry] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    /// The value under `key`, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.value).filter(|value| !value.is_null())
    }

    /// The value under `key`, which `owner` must have.
    pub fn need(&self, key: &str, owner: &str) -> Result<&Self, Problem> {
        self.get(key)
            .ok_or_else(|| self.problem(format!("{owner} needs `{key}`"), format!("add `{key}:` with a value")))
    }

    /// Checks that this is a mapping, with no key outside the space-separated `known`.
    pub fn check_keys(&self, owner: &str, known: &[&str]) -> Result<&Self, Problem> {
        if !matches!(self.content, Content::Map(_)) {
            let hint = "write `key: value` pairs, each at the same indent and with a space after the colon";
            return Err(self.problem(format!("{owner} must be a mapping, but this is {}", self.noun()), hint));
        }
        let known = || known.iter().flat_map(|keys| keys.split_whitespace());
        match self.entries().iter().find(|entry| !known().any(|key| key == entry.key)) {
            Some(entry) => {
                Err(entry.at.problem(format!("{owner} has no key `{}`", entry.key), names::hint(&entry.key, known())))
            }
            None => Ok(self),
        }
    }

    pub fn items(&self) -> Result<&[Self], Problem> {
        match &self.content {
            Content::List(items) => Ok(items),
            _ => Err(self.expected("a list", "start each item with `- `, or write `[a, b]`")),
        }
    }

    /// The list under `key`, which is empty if absent.
    pub fn items_of(&self, key: &str) -> Result<&[Self], Problem> {
        self.get(key).map_or(Ok(&[]), Self::items)
    }

    /// The items of a list, or a single value as a list of one.
    pub fn one_or_many(&self) -> &[Self] {
        self.items().unwrap_or(std::slice::from_ref(self))
    }

    pub fn text(&self) -> Result<&str, Problem> {
        match &self.content {
            Content::Scalar(text) => Ok(text),
            _ => Err(self.expected("a single value", "if it is text that starts with `[` or `{`, put it in quotes")),
        }
    }

    pub fn text_of(&self, key: &str) -> Result<Option<&str>, Problem> {
        self.get(key).map(Self::text).transpose()
    }

    pub fn flag(&self) -> Result<bool, Problem> {
        match names::fold(self.text()?).as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(self.expected("true or false", "write `true` or `false`")),
        }
    }

    /// Whether `key` is there and true.
    pub fn is_set(&self, key: &str) -> Result<bool, Problem> {
        self.get(key).map_or(Ok(false), Self::flag)
    }

    pub fn number(&self) -> Result<BigDecimal, Problem> {
        spelling::number(self.text()?.trim())
            .ok_or_else(|| self.expected("a number", "write it with a decimal point and no unit or separator: 1234.5"))
    }

    pub fn count(&self) -> Result<u64, Problem> {
        let count = spelling::integer(self.text()?.trim()).and_then(|count| u64::try_from(count).ok());
        count.ok_or_else(|| self.expected("a whole number", "write 0 or more, in digits alone"))
    }

    /// The choice that this scalar names, in any letter case.
    pub fn choice<T: Copy>(&self, what: &str, choices: &[(&str, T)]) -> Result<T, Problem> {
        let text = self.text()?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            self.problem(format!("`{text}` is not {what}"), names::hint(text, choices.iter().map(|(name, _)| *name)))
        })
    }

    pub fn expected(&self, what: &str, hint: &str) -> Problem {
        self.problem(format!("expected {what}, found {}", self.noun()), hint)
    }

    fn noun(&self) -> String {
        match &self.content {
            Content::Null => "nothing".to_owned(),
            Content::Scalar(text) => format!("`{}`", text.chars().take(60).collect::<String>()),
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "a mapping".to_owned(),
        }
    }

    /// Gives the whole tree one position: that of the string it was parsed from.
    pub fn relocate(&mut self, at: Position) {
        self.at = at;
        match &mut self.content {
            Content::Null | Content::Scalar(_) => {}
            Content::List(items) => items.iter_mut().for_each(|item| item.relocate(at)),
            Content::Map(entries) => entries.iter_mut().for_each(|entry| {
                entry.at = at;
                entry.value.relocate(at);
            }),
        }
    }
}
