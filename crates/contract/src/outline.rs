//! What a contract says about one table, apart from how it is measured.

use std::collections::BTreeMap;

use hallmark_measure::names;
use serde::{Deserialize, Serialize};

use crate::{Contract, LogicalType};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    /// The contract's own `version`.
    pub version: String,
    /// Those of the contract and of the table.
    pub tags: Vec<String>,
    pub purpose: Option<String>,
    pub description: Option<String>,
    pub limitations: Option<String>,
    pub columns: Vec<ColumnOutline>,
    /// The kind of each of the table's checks, by its id.
    pub checks: BTreeMap<String, String>,
}

/// A top-level column.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnOutline {
    /// Its name in the contract.
    pub label: String,
    /// Its name in the table.
    pub stored: String,
    pub is_described: bool,
    pub description: Option<String>,
    pub logical: Option<LogicalType>,
    pub tags: Vec<String>,
    pub classification: Option<String>,
    /// What it is declared to be made from, and how.
    pub sources: Vec<String>,
    pub logic: Option<String>,
    /// Whether samples hide it, or a part of it.
    pub is_masked: bool,
}

impl Contract {
    /// The outline of the table at this position in [`Contract::tables`].
    pub fn outline(&self, position: usize) -> Outline {
        let table = &self.tables[position];
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let columns = table.stored_columns().map(|spec| ColumnOutline {
            label: spec.label.clone(),
            stored: spec.column.clone(),
            is_described: given(&spec.description).is_some(),
            description: given(&spec.description),
            logical: spec.logical,
            tags: spec.tags.clone(),
            classification: given(&spec.classification),
            sources: spec.sources.clone(),
            logic: given(&spec.logic),
            is_masked: table.columns.iter().any(|part| part.column == spec.column && part.is_masked),
        });
        let own = self.rules_of(position);
        Outline {
            version: self.version.clone(),
            tags: self.tags.iter().chain(table.tags.iter().filter(|tag| !self.tags.contains(tag))).cloned().collect(),
            purpose: given(&self.purpose),
            description: given(&table.description),
            limitations: given(&self.limitations),
            columns: columns.collect(),
            checks: own.map(|rule| (rule.id.clone(), rule.kind.clone())).collect(),
        }
    }
}

impl Outline {
    /// The column that goes by this name, in the contract or in the table.
    pub fn column(&self, name: &str) -> Option<&ColumnOutline> {
        let name = names::fold(name);
        let by = |spelling: fn(&ColumnOutline) -> &String| {
            self.columns.iter().find(|column| names::fold(spelling(column)) == name)
        };
        by(|column| &column.stored).or_else(|| by(|column| &column.label))
    }

    /// The columns that would lose their classification or their mask under `other`. One that it leaves out does too.
    pub fn declassified_in(&self, other: &Self) -> Vec<&ColumnOutline> {
        let is_lost = |own: &&ColumnOutline| match other.column(&own.stored) {
            Some(new) => {
                (own.is_masked && !new.is_masked) || (own.classification.is_some() && new.classification.is_none())
            }
            None => own.is_masked,
        };
        self.columns.iter().filter(is_lost).collect()
    }

    /// Whether a cell under this heading must be masked. A nested part is named `parent.child` or `parent[]`.
    pub fn masks(&self, heading: &str) -> bool {
        let top = heading.split(['.', '[']).next().unwrap_or(heading);
        self.column(heading).or_else(|| self.column(top)).is_some_and(|column| column.is_masked)
    }
}
