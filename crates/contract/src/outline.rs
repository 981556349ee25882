//! A summary of what a contract says about one table, without the rules' definitions.

use std::collections::BTreeMap;

use hallmark_measure::Mask;
use hallmark_text::names;
use serde::{Deserialize, Serialize};

use crate::{Contract, LogicalType};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outline {
    /// The contract's own `version`.
    pub version: String,
    /// The tags of the contract and of the table.
    pub tags: Vec<String>,
    pub purpose: Option<String>,
    pub description: Option<String>,
    pub limitations: Option<String>,
    pub columns: Vec<ColumnOutline>,
    /// The kind of each of the table's checks, by its id.
    pub checks: BTreeMap<String, String>,
    /// Whether the contract no longer loads, so that its classifications are unknown.
    pub is_unreadable: bool,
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
    /// Its `physicalType`.
    pub physical: Option<String>,
    pub tags: Vec<String>,
    pub classification: Option<String>,
    /// Its declared source columns, and the logic that derives it from them.
    pub sources: Vec<String>,
    pub logic: Option<String>,
    /// Whether samples hide it, or a part of it.
    pub is_masked: bool,
    /// Whether a rule lists its values. A drafted list was taken from the rows.
    pub has_listed_values: bool,
}

/// What a contract says of a rule, for those who read its results.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RuleAbout {
    pub name: Option<String>,
    pub description: Option<String>,
    pub query: Option<String>,
    /// The numbers that its value is compared with.
    pub limits: Vec<f64>,
}

impl Contract {
    /// By the id of each check of the table at this position.
    pub fn about_rules(&self, position: usize) -> BTreeMap<String, RuleAbout> {
        self.rules_of(position).map(|rule| (rule.id.clone(), rule.about.clone())).collect()
    }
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
            physical: spec.physical.clone(),
            tags: spec.tags.clone(),
            classification: given(&spec.classification),
            sources: spec.sources.clone(),
            logic: given(&spec.logic),
            has_listed_values: self.rules_of(position).any(|rule| {
                (rule.kind == "enum" || rule.definition.contains("validValues"))
                    && table.columns.iter().any(|part| part.column == spec.column && rule.columns.contains(&part.label))
            }),
            is_masked: table.columns.iter().any(|part| part.column == spec.column && part.is_masked),
        });
        let rules = self.rules_of(position);
        Outline {
            version: self.version.clone(),
            tags: self.tags.iter().chain(table.tags.iter().filter(|tag| !self.tags.contains(tag))).cloned().collect(),
            purpose: given(&self.purpose),
            description: given(&table.description),
            limitations: given(&self.limitations),
            columns: columns.collect(),
            checks: rules.map(|rule| (rule.id.clone(), rule.kind.clone())).collect(),
            is_unreadable: false,
        }
    }
}

impl Outline {
    /// The column with this name, in the contract or in the table.
    pub fn column(&self, name: &str) -> Option<&ColumnOutline> {
        let name = names::fold(name);
        let by = |spelling: fn(&ColumnOutline) -> &String| {
            self.columns.iter().find(|column| names::fold(spelling(column)) == name)
        };
        by(|column| &column.stored).or_else(|| by(|column| &column.label))
    }

    /// The columns whose classification `other` would loosen or remove. A column that `other` omits loses its mask.
    pub fn declassified_in(&self, other: &Self) -> Vec<&ColumnOutline> {
        let is_loosened = |old: &&ColumnOutline| match other.column(&old.stored) {
            Some(new) => (old.is_masked && !new.is_masked) || new.strictness() < old.strictness(),
            None => old.is_masked,
        };
        self.columns.iter().filter(is_loosened).collect()
    }

    /// The mask for an account that may not see classified columns. Once a contract has any classification, the columns
    /// that it omits are masked too.
    pub fn mask(&self, hides_unclassified: bool) -> Mask {
        if !hides_unclassified
            && !self.is_unreadable
            && self.columns.iter().all(|column| column.classification.is_none() && !column.is_masked)
        {
            return Mask::default();
        }
        let is_visible =
            |column: &&ColumnOutline| !column.is_masked && (column.classification.is_some() || !hides_unclassified);
        Mask::all_but(self.columns.iter().filter(is_visible).map(|column| column.stored.as_str()))
    }

    /// The stored column behind a sample's heading. A nested part's heading is `parent.child` or `parent[]`.
    pub fn stored_name<'a>(&'a self, heading: &'a str) -> &'a str {
        let top = heading.split(['.', '[']).next().unwrap_or(heading);
        self.column(heading).or_else(|| self.column(top)).map_or(heading, |column| &column.stored)
    }
}

impl ColumnOutline {
    /// A classification that Hallmark does not know ranks with `confidential`.
    fn strictness(&self) -> u8 {
        match self.classification.as_deref().map(names::fold).as_deref() {
            None => 0,
            Some("public") => 1,
            Some("internal") => 2,
            Some("restricted" | "secret") => 4,
            Some(_) => 3,
        }
    }
}
