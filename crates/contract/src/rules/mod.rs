//! Every kind of rule. Each is parsed from the contract, requests metrics, and judges their values.

mod bounds;
mod custom;
mod formats;
mod identity;
mod keys;
mod latency;
mod library;
mod options;
mod physical;
mod presence;
mod quality;
mod relationship;
mod rows;
mod sql;
mod threshold;

use std::sync::Arc;

pub(crate) use formats::string_format;
pub(crate) use identity::assign_ids;
pub(crate) use latency::read as read_sla;

use crate::condition::Condition;
use crate::odcs::{self, Property, Reader, Settings};
use crate::run::{EarlyVerdict, Plan, Planned};
use crate::yaml::Node;
use crate::{ColumnSpec, Problem};

/// One requirement of a contract. It gives one check in every report.
pub(crate) struct Rule {
    pub id: String,
    pub explicit_id: Option<String>,
    /// The position of its table in the contract.
    pub table: Option<usize>,
    pub columns: Vec<String>,
    pub kind: String,
    pub dimension: &'static str,
    /// Whether a violation gives a warning instead of a failure.
    pub is_warning: bool,
    pub filter: Option<Condition>,
    pub line: usize,
    /// The rule as canonical text.
    pub definition: String,
    pub about: crate::RuleAbout,
    pub test: Box<dyn Test>,
}

pub(crate) trait Test: Send + Sync {
    fn plan<'a, 'c: 'a>(&'a self, plan: &mut Plan<'c>) -> Planned<'a>;

    /// The verdict, if it is known without reading data.
    fn fixed_verdict(&self) -> Option<&EarlyVerdict> {
        None
    }
}

impl Test for EarlyVerdict {
    fn plan<'a, 'c: 'a>(&'a self, _: &mut Plan<'c>) -> Planned<'a> {
        Err(self.clone())
    }

    fn fixed_verdict(&self) -> Option<&EarlyVerdict> {
        Some(self)
    }
}

impl Rule {
    /// A rule of the whole table, written at `node`.
    fn new(kind: &str, table: Option<usize>, node: &Node, test: Box<dyn Test>) -> Self {
        Self {
            id: String::new(),
            explicit_id: None,
            table,
            columns: Vec::new(),
            kind: kind.to_owned(),
            dimension: dimension_of(kind),
            is_warning: false,
            filter: None,
            line: node.at.line,
            definition: odcs::canonical(node), // Unless it says otherwise, a rule counts the rows that break it.
            about: crate::RuleAbout { limits: vec![0.0], ..Default::default() },
            test,
        }
    }

    /// Takes the `id` and the `rowFilter` that are written beside the rule.
    fn named_and_filtered(mut self, node: &Node, reader: &Reader) -> Result<Self, Problem> {
        self.explicit_id = node.text_of("id")?.map(str::to_owned);
        self.filter = row_filter(node, reader)?.or(self.filter);
        Ok(self)
    }
}

/// Adds the rules of one column.
struct ColumnRules<'r, 'a> {
    reader: &'r mut Reader<'a>,
    table: usize,
    spec: &'r Arc<ColumnSpec>,
    filter: Option<Condition>,
}

impl ColumnRules<'_, '_> {
    fn add(&mut self, kind: &str, node: &Node, test: impl Test + 'static) {
        self.add_for(self.spec.label.clone(), kind, node, test);
    }

    fn add_for(&mut self, label: String, kind: &str, node: &Node, test: impl Test + 'static) {
        let mut rule = Rule::new(kind, Some(self.table), node, Box::new(test));
        if let Some(filter) = &self.filter {
            rule.definition = format!("{} where {}", rule.definition, filter.text);
        }
        self.reader.rules.push(Rule { columns: vec![label], filter: self.filter.clone(), ..rule });
    }
}

pub(crate) fn read_table(
    reader: &mut Reader,
    table: usize,
    node: &Node,
    properties: &[Property],
) -> Result<(), Problem> {
    for Property { node, spec } in properties {
        let first = reader.rules.len();
        let mut column = ColumnRules { reader, table, spec, filter: None };
        presence::read(&mut column, node);
        column.filter = row_filter(node, column.reader)?;
        options::read(&mut column, node)?;
        keys::read_unique(&mut column, node)?;
        relationship::read(column.reader, table, node, Some(spec), column.filter.as_ref())?;
        quality::read(column.reader, table, node, Some(spec), column.filter.as_ref())?;
        for rule in reader.rules[first..].iter_mut().filter(|_| spec.is_computed) {
            rule.test =
                Box::new(EarlyVerdict::skipped(format!("`{}` is a measure, which no table stores", spec.label)));
        }
    }
    keys::read_primary(reader, table, properties)?;
    relationship::read(reader, table, node, None, None)?;
    quality::read(reader, table, node, None, None)?;
    if reader.rules.last().is_none_or(|rule| rule.table != Some(table)) {
        reader.rules.push(Rule::new("present", Some(table), node, Box::new(presence::NoRules)));
    }
    Ok(())
}

fn row_filter(node: &Node, reader: &Reader) -> Result<Option<Condition>, Problem> {
    Settings::of(node)?.get("rowFilter").map(|filter| Condition::read(filter, reader.limits)).transpose()
}

fn dimension_of(kind: &str) -> &'static str {
    match kind {
        "required" | "nullValues" | "missingValues" | "rowCount" | "present" => "completeness",
        "unique" | "primaryKey" | "duplicateValues" | "uniqueItems" => "uniqueness",
        "relationship" | "consistency" | "anomaly" => "consistency",
        "latency" | "arrival" | "delay" | "updateRate" | "backlog" | "propagation" => "timeliness",
        "reconcile" | "sql" => "accuracy",
        "scope" => "coverage",
        _ => "conformity",
    }
}
