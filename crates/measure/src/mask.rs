//! Column masking: which of a table's columns an account may see.

use std::collections::BTreeSet;

use hallmark_text::{names, words};
use serde::{Deserialize, Serialize};

/// The columns of a table that one account sees only as `***`. By default, none.
///
/// It lists the visible columns, so that one which is added or renamed is masked until a contract classifies it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mask {
    visible: Option<BTreeSet<String>>,
    /// The columns that are masked whatever `visible` says.
    hidden: BTreeSet<String>,
}

impl Mask {
    /// What stands for a masked cell that is not NULL.
    pub const TEXT: &str = "***";

    pub fn all_but<'a>(visible: impl IntoIterator<Item = &'a str>) -> Self {
        Self { visible: Some(visible.into_iter().map(names::fold).collect()), hidden: BTreeSet::new() }
    }

    pub fn and_hiding<'a>(mut self, columns: impl IntoIterator<Item = &'a str>) -> Self {
        self.hidden.extend(columns.into_iter().map(names::fold));
        self
    }

    pub fn hides(&self, column: &str) -> bool {
        let column = names::fold(column);
        self.hidden.contains(&column) || self.visible.as_ref().is_some_and(|visible| !visible.contains(&column))
    }

    pub fn hides_nothing(&self) -> bool {
        self.visible.is_none() && self.hidden.is_empty()
    }

    /// A note for a query's user that lists the masked columns, if there are any.
    pub fn note<'a>(&self, table: &str, columns: impl IntoIterator<Item = &'a str>) -> Option<String> {
        let hidden: Vec<_> = columns.into_iter().filter(|column| self.hides(column)).collect();
        let listed = words::quoted(&hidden);
        (!hidden.is_empty())
            .then(|| format!("in {table}, you see {listed} as `{}`, in expressions, filters and joins too", Self::TEXT))
    }

    /// Masks the values in a path's partition folders, such as `region=EU/`, for the columns that it `hides`.
    pub fn in_path(text: &str, hides: impl Fn(&str) -> bool) -> String {
        let mask = |part: &str| match part.split_once('=') {
            Some((key, _)) if part.ends_with('/') && hides(key.rsplit(' ').next().unwrap_or(key)) => {
                format!("{key}={}/", Self::TEXT)
            }
            _ => part.to_owned(),
        };
        text.split_inclusive('/').map(mask).collect()
    }
}
