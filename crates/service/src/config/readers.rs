//! Who may see the rows of a source, a schema or a table, and so which tables a contract's rules may read.

use std::collections::BTreeMap;

use hallmark_governance::Fqn;
use hallmark_measure::TableName;
use hallmark_text::names;
use hallmark_warehouse::Scope;

use super::{Config, SourceConfig};

impl SourceConfig {
    /// Those of the table, or else of its schema, or else of the source.
    pub(crate) fn readers_of_table(&self, fqn: &Fqn) -> Option<&[String]> {
        let wanted = [&fqn.schema, &fqn.table].map(|part| names::fold(part));
        let covering = self.scoped_readers().filter(|(name, _)| wanted.starts_with(name));
        covering.max_by_key(|(name, _)| name.len()).and_then(|(_, readers)| readers)
    }

    /// The names in `readers_of` that cover none of the source's `tables`. A typo there leaves a table open.
    pub(crate) fn unused_reader_names(&self, tables: &[TableName]) -> Vec<&str> {
        let tables: Vec<_> =
            tables.iter().map(|name| [&name.schema, &name.table].map(|part| names::fold(part))).collect();
        let is_used =
            |name: &str| parts(name).is_some_and(|parts| tables.iter().any(|table| table.starts_with(&parts)));
        self.readers_of.keys().map(String::as_str).filter(|name| !is_used(name)).collect()
    }

    /// The source's readers, under an empty name, and those of each schema and table that has its own.
    fn scoped_readers(&self) -> impl Iterator<Item = (Vec<String>, Option<&[String]>)> {
        let own = self.readers_of.iter().filter_map(|(name, readers)| Some((parts(name)?, Some(&readers[..]))));
        [(Vec::new(), self.readers.as_deref())].into_iter().chain(own)
    }
}

impl Config {
    /// A rule's results show something of each table that it reads. So a table's rules may read another only if all its
    /// readers may see that one too.
    pub(crate) fn scopes(&self, fqn: &Fqn) -> Vec<Scope> {
        let (ours, mut scopes) = (self.readers(fqn), Vec::new());
        let includes_ours =
            |theirs: &[String]| ours.is_some_and(|ours| ours.iter().all(|reader| theirs.contains(reader)));
        for source in self
            .sources
            .iter()
            .filter(|source| !source.readers_of.is_empty() || self.source(&fqn.source) == Some(source))
        {
            let scope = |(name, theirs): (_, Option<&[String]>)| Scope {
                source: source.spec.clone(),
                name,
                is_readable: theirs.is_none_or(includes_ours),
            };
            scopes.extend(source.scoped_readers().map(scope));
        }
        scopes
    }

    /// The sources in which a table's rules may name other tables.
    pub(crate) fn sources_for(&self, fqn: &Fqn) -> impl Iterator<Item = &SourceConfig> {
        let (own, ours) = (self.source(&fqn.source), self.readers(fqn));
        let includes_ours =
            move |theirs: &Vec<String>| ours.is_some_and(|ours| ours.iter().all(|reader| theirs.contains(reader)));
        self.sources.iter().filter(move |other| {
            own.is_some_and(|own| own == *other || other.readers.as_ref().is_none_or(includes_ours))
        })
    }
}

/// The setting `readers_of`, in lower case.
pub(super) fn read(given: BTreeMap<String, Vec<String>>) -> Result<BTreeMap<String, Vec<String>>, String> {
    let (mut all, mut seen) = (BTreeMap::new(), Vec::new());
    for (name, readers) in given {
        let parts = parts(&name).ok_or_else(|| {
            format!("`readers_of` names a schema, or a table as schema.table, and `{name}` is neither")
        })?;
        if seen.contains(&parts) {
            return Err(format!("`readers_of` names `{name}` twice"));
        }
        seen.push(parts);
        all.insert(names::fold(&name), readers.iter().map(|reader| names::fold(reader)).collect());
    }
    Ok(all)
}

/// A schema, or a schema and a table, in lower case. They are written as in a table's full name.
fn parts(name: &str) -> Option<Vec<String>> {
    let parse = |text: String| text.parse::<Fqn>().ok().filter(|_| !name.contains('*'));
    let parts = parse(format!("source.{name}"))
        .map(|fqn| vec![fqn.schema, fqn.table])
        .or_else(|| Some(vec![parse(format!("source.{name}.table"))?.schema]))?;
    Some(parts.iter().map(|part| names::fold(part)).collect())
}
