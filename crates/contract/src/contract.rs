//! A parsed contract, with its servers, tables and columns.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono_tz::Tz;
use hallmark_measure::{DataType, DecimalMark, Kind, ReadOptions, Step, TableRequest};
use hallmark_text::names::{self, Match};

use crate::rules::Rule;

/// An ODCS v3 data contract.
pub struct Contract {
    pub id: String,
    pub name: Option<String>,
    pub version: String,
    pub purpose: Option<String>,
    pub limitations: Option<String>,
    pub tags: Vec<String>,
    pub servers: Vec<Server>,
    /// The tables that the contract describes, followed by those that its rules only refer to.
    pub tables: Vec<Table>,
    /// The servers of each other contract that a relationship refers to.
    pub linked: BTreeMap<String, Vec<Server>>,
    /// SHA-256 of everything that affects a verdict. Descriptions, comments, order and layout do not change it.
    pub rules_digest: String,
    pub(crate) table_digests: Vec<String>,
    pub(crate) rules: Vec<Rule>,
}

/// Where a contract says that its tables are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Server {
    pub name: String,
    /// Its `type`, in lower case.
    pub kind: String,
    /// A path, or the URL of a bucket or a database. It names no credentials.
    pub path: Option<String>,
    pub format: Option<String>,
    pub reading: ReadOptions,
}

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub name: String,
    pub physical_name: String,
    pub description: Option<String>,
    pub tags: Vec<String>,
    /// Whether this contract describes and checks the table. False if a rule only refers to it.
    pub is_described: bool,
    /// Every column, each followed by its nested parts.
    pub columns: Vec<Arc<ColumnSpec>>,
    pub(crate) id: Option<String>,
    pub(crate) contract: Option<String>,
    pub(crate) reading: ReadOptions,
    pub(crate) decimal_mark: Option<DecimalMark>,
}

/// A column, or a nested part of one, as a contract describes it.
#[derive(Debug, Clone)]
pub struct ColumnSpec {
    /// Its name in the contract; a nested one is `parent.child`.
    pub label: String,
    pub logical: Option<LogicalType>,
    pub description: Option<String>,
    pub classification: Option<String>,
    pub tags: Vec<String>,
    /// Its `transformSourceObjects` and `transformLogic`.
    pub(crate) sources: Vec<String>,
    pub(crate) logic: Option<String>,
    /// The stored name of the top-level column.
    pub(crate) column: String,
    pub(crate) steps: Vec<Step>,
    /// The `id` of each property from the top-level column down to this one, joined by `/`.
    pub(crate) ids: String,
    pub(crate) zone: Tz,
    pub(crate) format: Option<String>,
    pub(crate) decimal_mark: Option<DecimalMark>,
    /// Whether the contract says that it is stored as text, by a `format` or a textual `physicalType`.
    pub(crate) is_textual: bool,
    /// Its `physicalType`.
    pub(crate) physical: Option<String>,
    pub(crate) is_masked: bool,
    pub(crate) is_key: bool,
    /// A semantic layer's measure, which no table stores.
    pub(crate) is_computed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum LogicalType {
    String,
    Integer,
    Number,
    Boolean,
    Date,
    /// The `date` of ODCS 3.0, which had no other type for timestamps.
    DateOrTimestamp,
    Timestamp,
    Time,
    Object,
    Array,
    Map,
    Vector,
}

impl Contract {
    /// The kinds of check that Hallmark measures.
    pub const KINDS: &str = "present type required unique primaryKey minimum maximum exclusiveMinimum exclusiveMaximum \
        multipleOf minLength maxLength pattern enum format timezone minItems maxItems uniqueItems minProperties \
        maxProperties dimensions elementType normalized \
        relationship nullValues missingValues invalidValues duplicateValues rowCount sql \
        reconcile consistency scope anomaly latency arrival delay updateRate backlog propagation";

    /// The tables that the contract describes, with their positions in [`Contract::tables`].
    pub fn described(&self) -> impl Iterator<Item = (usize, &Table)> + Clone {
        self.tables.iter().enumerate().filter(|(_, table)| table.is_described)
    }

    /// The position of the described table with this logical or physical name.
    pub fn table_named(&self, name: &str) -> Option<usize> {
        Table::find(&self.tables, name).filter(|position| self.tables[*position].is_described)
    }

    /// The `rules_digest` of one described table. Changing a table that it does not refer to leaves it the same.
    pub fn rules_digest_of(&self, position: usize) -> String {
        if self.table_digests.len() == 1 {
            return self.rules_digest.clone();
        }
        let rules = self.rules_of(position);
        let rules: BTreeMap<_, _> = rules.map(|rule| (&rule.id, (&rule.columns, &rule.definition))).collect();
        crate::odcs::sha256(&format!("{} {}", self.table_digests[position], serde_json::json!(rules)))
    }

    /// The rules of one table, and the rules that belong to no table.
    pub(crate) fn rules_of(&self, position: usize) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(move |rule| rule.table.is_none_or(|table| table == position))
    }
}

impl Table {
    pub(crate) fn find(tables: &[Self], name: &str) -> Option<usize> {
        let described = &tables[..tables.iter().take_while(|table| table.is_described).count()];
        one(names::find(name, described.iter().map(|table| table.name.as_str())))
            .or_else(|| one(names::find(name, described.iter().map(|table| table.physical_name.as_str()))))
    }

    /// The top-level columns that a table is expected to store.
    pub fn stored_columns(&self) -> impl Iterator<Item = &Arc<ColumnSpec>> + Clone {
        self.columns.iter().filter(|column| column.steps.is_empty() && !column.is_computed)
    }

    /// The description of the column that the table stores as `name`.
    pub fn stored_as(&self, name: &str) -> Option<&Arc<ColumnSpec>> {
        one(names::find(name, self.stored_columns().map(|column| column.column.as_str())))
            .and_then(|position| self.stored_columns().nth(position))
    }

    /// The column that a rule calls `name`. One that the contract does not describe gets a name-only spec.
    pub(crate) fn column(&self, name: &str) -> Arc<ColumnSpec> {
        one(names::find(name, self.columns.iter().map(|column| column.label.as_str())))
            .map(|position| &self.columns[position])
            .or_else(|| self.stored_as(name))
            .cloned()
            .unwrap_or_else(|| {
                Arc::new(ColumnSpec { decimal_mark: self.decimal_mark, ..ColumnSpec::bare(name.trim()) })
            })
    }

    /// The stored names of the primary key's columns.
    pub fn primary_key(&self) -> Vec<String> {
        self.stored_columns().filter(|column| column.is_key).map(|column| column.column.clone()).collect()
    }

    /// The request that opens this table in a source.
    pub fn wanted(&self) -> TableRequest {
        TableRequest {
            name: self.physical_name.clone(),
            columns: self.stored_columns().map(|column| column.column.clone()).collect(),
            masked: self.masked_columns().map(str::to_owned).collect(),
            contract: self.contract.clone(),
            reading: self.reading.clone(),
        }
    }
}

impl ColumnSpec {
    /// A top-level column of which only the name is known.
    pub(crate) fn bare(name: &str) -> Self {
        Self {
            label: name.to_owned(),
            logical: None,
            description: None,
            classification: None,
            tags: Vec::new(),
            sources: Vec::new(),
            logic: None,
            column: name.to_owned(),
            steps: Vec::new(),
            ids: String::new(),
            zone: Tz::UTC,
            format: None,
            decimal_mark: None,
            is_textual: false,
            physical: None,
            is_masked: false,
            is_key: false,
            is_computed: false,
        }
    }

    /// Whether samples hide its values.
    pub fn is_masked(&self) -> bool {
        self.is_masked
    }
}

impl LogicalType {
    pub(crate) const NAMES: [(&str, Self); 11] = [
        ("string", Self::String),
        ("integer", Self::Integer),
        ("number", Self::Number),
        ("boolean", Self::Boolean),
        ("date", Self::Date),
        ("timestamp", Self::Timestamp),
        ("time", Self::Time),
        ("object", Self::Object),
        ("array", Self::Array),
        ("map", Self::Map),
        ("vector", Self::Vector),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, logical)| *logical == self).map_or("date", |(name, _)| name)
    }

    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::String => Kind::Text,
            Self::Integer => Kind::Integer,
            Self::Number => Kind::Number,
            Self::Boolean => Kind::Boolean,
            Self::Date => Kind::Date,
            Self::Timestamp | Self::DateOrTimestamp => Kind::Timestamp,
            Self::Time => Kind::Time,
            Self::Object => Kind::Opaque,
            Self::Array | Self::Vector => Kind::List,
            Self::Map => Kind::Map,
        }
    }

    /// Whether every value of the stored type is a valid value of this logical type.
    pub(crate) fn is_stored_as(self, stored: &DataType) -> bool {
        match (self, stored) {
            (_, DataType::Null) | (Self::Object, DataType::Struct(_) | DataType::Map(..)) => true,
            (Self::Object, _) => false,
            (Self::DateOrTimestamp, DataType::Date | DataType::Time) | (Self::Number, DataType::Integer) => true,
            (Self::Number, DataType::Decimal { .. }) => true,
            _ => stored.kind() == Some(self.kind()),
        }
    }
}

fn one(found: Match) -> Option<usize> {
    if let Match::One(position) = found { Some(position) } else { None }
}
