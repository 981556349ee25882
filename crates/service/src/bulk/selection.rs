//! Finds the tables that names and patterns, such as `lake.sales.*`, select.

use std::collections::BTreeMap;

use hallmark_governance::Fqn;
use hallmark_text::names;

use super::Bulk;
use crate::{Error, Result};

impl Bulk {
    /// In order of name. A name or a pattern that selects nothing is an error, since it is probably mistyped.
    pub(super) async fn select(&self, patterns: &[String]) -> Result<Vec<Fqn>> {
        if patterns.is_empty() {
            return Err(Error::invalid("tables", "name a table, or a pattern such as `lake.sales.*`"));
        }
        self.search.list_into_catalog().await?;
        let (summaries, mut selected) = (self.search.summaries().await?, BTreeMap::new());
        for pattern in patterns {
            let wanted = pattern.parse::<Fqn>().map_or_else(|_| names::fold(pattern), |fqn| fqn.key());
            let found: Vec<_> = match summaries.binary_search_by_key(&&wanted, |summary| &summary.key) {
                Ok(position) => vec![&summaries[position]],
                Err(_) => summaries.iter().filter(|summary| matches(&wanted, &summary.key)).collect(),
            };
            if found.is_empty() {
                let nearest = names::nearest(pattern, summaries.iter().map(|summary| summary.name.as_str()));
                let hint = nearest.map_or("write source.schema.table, with * for any part".to_owned(), |name| {
                    format!("did you mean `{name}`?")
                });
                return Err(Error::invalid("tables", format!("no table matches `{pattern}`; {hint}")));
            }
            selected.extend(found.into_iter().map(|summary| (&summary.key, summary.dataset.fqn.clone())));
        }
        Ok(selected.into_values().collect())
    }
}

/// `*` stands for any run of characters, dots too.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    inner.and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}
