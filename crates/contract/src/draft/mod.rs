//! Profiles tables and drafts a contract that they pass.
//!
//! A draft has only rules that are likely to stay true as the table grows: a range several times as wide as the one
//! that was seen, a list of valid values only where each is common, and a margin around every rate.

mod keys;
mod naming;
mod profile;
mod ranges;
mod relationships;
mod rhythm;
mod sensitive;
mod texts;
mod write;

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use hallmark_measure::{Mask, Source, SourceError, TableRequest};

pub use profile::{ColumnProfile, TableProfile, profile};
pub use relationships::{Link, Parent, candidates, count_orphans};
pub use sensitive::Sensitive;
pub use write::contract;

use crate::Server;

/// What to draft a contract for.
#[derive(Debug, Clone)]
pub struct Draft<'a> {
    /// The contract's id and name.
    pub name: &'a str,
    /// Where its tables are, if the contract is to say.
    pub server: Option<&'a Server>,
    /// The columns whose values the draft must not show.
    pub mask: &'a Mask,
    /// The schema whose tables need no qualifier, as `sales` does not for `orders` in a contract about `sales`.
    pub home: &'a str,
}

/// Profiles the tables, and returns a contract for them as commented YAML, with the error of each that is left out.
/// Fails if no table can be read.
pub fn draft(
    source: &mut dyn Source,
    draft: &Draft,
    names: &[String],
    now: DateTime<Utc>,
) -> Result<(String, Vec<(String, SourceError)>), SourceError> {
    let (mut tables, mut opened, mut faults) = (Vec::new(), HashMap::new(), Vec::new());
    for name in names {
        let table = source.open(&TableRequest { name: name.clone(), ..TableRequest::default() });
        match table.and_then(|table| Ok((table.id, profile(source, &table, name, now)?))) {
            Ok((id, table)) => {
                opened.insert(name, id);
                tables.push(table);
            }
            Err(cause) => faults.push((name.clone(), cause)),
        }
    }
    if tables.is_empty() && !faults.is_empty() {
        return Err(faults.swap_remove(0).1);
    }
    let links = candidates(&tables.iter().collect::<Vec<_>>());
    let pairs: Vec<_> =
        links.iter().map(|(child, link)| (opened[&tables[*child].name], opened[&link.parent.table], link)).collect();
    for ((child, link), orphans) in links.iter().zip(count_orphans(source, &pairs)) {
        tables[*child].relate(link, orphans.ok());
    }
    Ok((contract(draft, &tables), faults))
}
