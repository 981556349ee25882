//! The JSON in a cell. A value stays text until it is read, so a number keeps every digit.

use std::borrow::Cow;
use std::fmt;

use hallmark_measure::spelling;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::batch::{Class, TextsBuilder};

/// Values nested deeper than this are compared as raw text.
const MAX_COMPARED_DEPTH: usize = 32;

/// The members of an object, in order.
pub(crate) struct Members<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

/// The text and class of a valid JSON value; `None` for null.
#[inline]
pub(crate) fn cell(text: &str) -> Option<(Cow<'_, str>, Class)> {
    Some(match text.as_bytes()[0] {
        b'n' => return None,
        b'"' if !text.contains('\\') => (text[1..text.len() - 1].into(), Class::JsonString),
        // A lone surrogate is valid JSON but is not a character, so such a string keeps its escapes.
        b'"' => {
            (serde_json::from_str::<String>(text).map_or(text[1..text.len() - 1].into(), Cow::Owned), Class::JsonString)
        }
        b't' | b'f' => (text.into(), Class::JsonBoolean),
        b'{' | b'[' => (text.into(), Class::JsonNested),
        _ => (text.into(), Class::JsonNumber),
    })
}

#[inline]
pub(crate) fn push(builder: &mut TextsBuilder, value: Option<&str>) {
    builder.push(value.and_then(cell).as_ref().map(|(text, class)| (&**text, *class)));
}

/// The members of a cell that holds an object.
pub(crate) fn members((text, class): (&str, Class)) -> Option<Members<'_>> {
    serde_json::from_str(text).ok().filter(|_| class != Class::JsonString)
}

/// The items of a cell that holds an array.
pub(crate) fn items((text, class): (&str, Class)) -> Option<Vec<&RawValue>> {
    serde_json::from_str(text).ok().filter(|_| class != Class::JsonString)
}

/// A canonical form of a value, which ignores spacing, the order of members and how numbers are written.
pub(crate) fn canonical(cell: Option<(&str, Class)>, depth: usize) -> String {
    let Some(cell @ (text, class)) = cell else { return "null".to_owned() };
    let inner = |value: &RawValue| {
        canonical(self::cell(value.get()).as_ref().map(|(text, class)| (&**text, *class)), depth + 1)
    };
    match class {
        Class::JsonNumber => spelling::number(text).map_or(text.to_owned(), |number| number.normalized().to_string()),
        Class::JsonNested
            if depth < MAX_COMPARED_DEPTH
                && let Some(members) = members(cell) =>
        {
            let mut members: Vec<_> = members.0.into_iter().map(|(key, value)| (key, inner(value))).collect();
            members.sort();
            format!("{{{}}}", members.iter().map(|(key, value)| format!("{key:?}:{value},")).collect::<String>())
        }
        Class::JsonNested
            if depth < MAX_COMPARED_DEPTH
                && let Some(items) = items(cell) =>
        {
            format!("[{}]", items.into_iter().map(|item| inner(item) + ",").collect::<String>())
        }
        Class::JsonString => format!("{text:?}"),
        _ => text.to_owned(),
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
        struct InOrder;
        impl<'de> Visitor<'de> for InOrder {
            type Value = Members<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut members = Vec::new();
                while let Some((Key(key), value)) = map.next_entry()? {
                    members.push((key, value));
                }
                Ok(Members(members))
            }
        }
        deserializer.deserialize_map(InOrder)
    }
}
