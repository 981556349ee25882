//! Resolves a contract's references to columns, such as `orders.id`.

use std::sync::Arc;

use hallmark_text::names;

use super::Reader;
use crate::{ColumnSpec, Table};

/// A column, and the position of its table in [`Reader::tables`].
#[derive(Debug, Clone)]
pub(crate) struct Reference {
    pub table: usize,
    pub column: Arc<ColumnSpec>,
}

impl Reader<'_> {
    /// Resolves `table.column`, `schema/<id>/properties/<id>`, or either of them after `other.yaml#`.
    pub fn reference(&mut self, text: &str) -> Result<Reference, String> {
        let text = text.trim();
        let is_file = |file: &str| [".yaml", ".yml", ".json"].iter().any(|end| file.to_lowercase().ends_with(end));
        if let Some((file, inner)) = text.split_once('#').filter(|(file, _)| is_file(file)) {
            return self.linked_reference(file, inner);
        }
        let text = text.trim_start_matches('#');
        if let Some(found) = described(&self.tables, text)? {
            return Ok(found);
        }
        let (table, column) =
            text.rsplit_once('.').ok_or_else(|| format!("`{text}` does not name a table and a column"))?;
        let table = self.table(table);
        Ok(Reference { table, column: self.tables[table].column(column) })
    }

    /// Resolves a column of a described table. The table's name is optional for the table `home`.
    pub fn local_reference(&self, text: &str, home: Option<usize>) -> Result<Reference, String> {
        let text = text.trim();
        let is_label = |table: &usize| self.tables[*table].columns.iter().any(|column| column.label == text);
        let found = if home.filter(is_label).is_some() { None } else { described(&self.tables, text)? };
        found.or_else(|| home.map(|table| Reference { table, column: self.tables[table].column(text) })).ok_or_else(
            || {
                let tables = self.tables.iter().filter(|table| table.is_described).map(|table| table.name.as_str());
                let hint = names::hint(text.split('.').next().unwrap_or(text), tables);
                format!("`{text}` names no table of the contract: {hint}")
            },
        )
    }

    /// The position of a table. An undescribed table is added, and later looked for next to the described ones.
    pub fn table(&mut self, name: &str) -> usize {
        let name = name.trim();
        Table::find(&self.tables, name).unwrap_or_else(|| {
            self.adopt(Table { name: name.to_owned(), physical_name: name.to_owned(), ..Table::default() })
        })
    }

    fn adopt(&mut self, table: Table) -> usize {
        let is_same = |other: &Table| other.name == table.name && other.contract == table.contract;
        self.tables.iter().position(is_same).unwrap_or_else(|| {
            self.tables.push(Table { is_described: false, ..table });
            self.tables.len() - 1
        })
    }

    fn linked_reference(&mut self, file: &str, inner: &str) -> Result<Reference, String> {
        let text = (self.linker)(file).map_err(|cause| format!("`{file}` cannot be read: {cause}"))?;
        let faulty = |problem| format!("`{file}` is faulty: {problem}");
        let root = super::document(&text, self.limits).map_err(faulty)?;
        let mut tables: Vec<_> =
            super::schema::tables(&root).map_err(faulty)?.into_iter().map(|(table, _)| table).collect();
        self.linked.insert(file.to_owned(), super::servers(&root).map_err(faulty)?);
        let found = described(&tables, inner)?.ok_or_else(|| format!("`{file}` does not describe `{inner}`"))?;
        let table = self.adopt(Table { contract: Some(file.to_owned()), ..tables.swap_remove(found.table) });
        Ok(Reference { table, ..found })
    }
}

fn described(tables: &[Table], text: &str) -> Result<Option<Reference>, String> {
    if let Some(path) = text.trim_start_matches('/').strip_prefix("schema/") {
        return by_ids(tables, path).map(Some).ok_or_else(|| format!("no table and column have the ids in `{text}`"));
    }
    // Both names may hold dots, so each dot is tried as the one between them.
    Ok(text.match_indices('.').find_map(|(dot, _)| {
        let table = Table::find(tables, &text[..dot])?;
        Some(Reference { table, column: tables[table].column(&text[dot + 1..]) })
    }))
}

fn by_ids(tables: &[Table], path: &str) -> Option<Reference> {
    let (table_id, path) = path.split_once("/properties/")?;
    let has_id = |table: &Table| table.is_described && table.id.as_deref() == Some(table_id);
    let table = tables.iter().position(has_id).or_else(|| Table::find(tables, table_id))?;
    let (ids, label) = (format!("/{}", path.replace("/properties/", "/")), path.replace("/properties/", "."));
    let columns = || tables[table].columns.iter();
    let column =
        columns().find(|column| column.ids == ids).or_else(|| columns().find(|column| column.label == label))?;
    Some(Reference { table, column: column.clone() })
}
