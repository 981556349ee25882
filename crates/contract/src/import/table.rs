//! Collects the imported rules of one table, and writes tables as a contract.

use std::collections::HashSet;

use hallmark_measure::Limits;
use hallmark_text::names;
use serde::Serialize;
use serde_json::{Value, json};

use super::check::{Check, Rule};
use super::{Translated, each, members, text};
use crate::condition::Condition;
use crate::problem::Position;
use crate::yaml::{Content, Node};
use crate::{Contract, Outcome};

const TYPES: [(&str, &str); 9] = [
    ("integer", "int integer bigint smallint tinyint hugeint long"),
    ("number", "decimal numeric number float double real"),
    ("string", "string varchar char character text"),
    ("boolean", "boolean bool"),
    ("date", "date"),
    ("timestamp", "timestamp timestamptz datetime"),
    ("time", "time"),
    ("object", "object record struct"),
    ("array", "array"),
];

pub struct ImportedTable {
    pub name: String,
    /// Its schema, if the tool names one.
    pub schema: Option<String>,
    /// The number of the tool's checks that became rules.
    pub carried: usize,
    pub left_out: Vec<LeftOut>,
    /// The table's entry in the contract, without its columns.
    pub(super) entry: Value,
    /// The contract's top-level keys, such as `id`.
    pub(super) header: Value,
    columns: Vec<Value>,
    slas: Vec<Value>,
    tool: &'static str,
    ids: HashSet<String>,
}

/// A check that did not become a rule.
#[derive(Debug, Clone, Serialize)]
pub struct LeftOut {
    pub table: String,
    pub check: String,
    pub reason: String,
}

/// The YAML of one contract for these tables.
pub fn contract(tables: &[ImportedTable]) -> String {
    let id = match tables {
        [only] => only.schema.iter().chain([&only.name]).cloned().collect::<Vec<_>>().join("."),
        _ => "imported".to_owned(),
    };
    let mut root =
        json!({"apiVersion": "v3.1.0", "kind": "DataContract", "id": id, "version": "1.0.0", "status": "draft"});
    let is_shared =
        |(key, value): &(&String, &Value)| !value.is_null() && tables.iter().all(|table| table.header[key] == **value);
    for (key, value) in tables.iter().take(1).flat_map(|table| members(&table.header)).filter(is_shared) {
        root[key] = value.clone();
    }
    let entry = |table: &ImportedTable| {
        let mut entry = table.entry.clone();
        entry["properties"] = table.columns.clone().into();
        entry
    };
    root["schema"] = tables.iter().map(entry).collect();
    root["slaProperties"] = tables.iter().flat_map(|table| table.slas.clone()).collect();
    crate::yaml::write(&root, 0)
}

impl ImportedTable {
    /// `tool` is the `engine` of the rules that are left to it.
    pub(super) fn new(name: &str, tool: &'static str) -> Self {
        Self {
            name: name.to_owned(),
            schema: None,
            carried: 0,
            left_out: Vec::new(),
            entry: json!({"name": name, "description": null, "tags": null, "properties": null}),
            header: json!({}),
            columns: Vec::new(),
            slas: Vec::new(),
            tool,
            ids: HashSet::new(),
        }
    }

    /// A column's entry, which is added if it is new.
    pub(super) fn column(&mut self, name: &str) -> &mut Value {
        let known =
            self.columns.iter().position(|entry| entry["name"].as_str().map(names::fold) == Some(names::fold(name)));
        let position = known.unwrap_or_else(|| {
            self.columns.push(json!({"name": name}));
            self.columns.len() - 1
        });
        &mut self.columns[position]
    }

    /// Adds the rules for one of the tool's checks, all or none. `label` is what the tool calls the check.
    pub(super) fn add(&mut self, label: &str, checks: Translated<Vec<Check>>) {
        // An ODCS rule has only one operator.
        let split = |check: Check| {
            check.limits.clone().into_iter().map(move |limit| Check { limits: vec![limit], ..check.clone() })
        };
        match checks.and_then(|checks| {
            checks.into_iter().flat_map(split).map(|check| self.rule(label, &check)).collect::<Translated<Vec<_>>>()
        }) {
            Ok(rules) => self.carry(rules),
            Err(reason) => self.leave_out(label, reason),
        }
    }

    pub(super) fn leave_out(&mut self, label: &str, reason: String) {
        let description = format!("Not imported: {reason}.");
        let rule = json!({"type": "custom", "engine": self.tool, "implementation": label, "description": description});
        self.place(Rule::Item(None, "quality", rule));
        self.left_out.push(LeftOut { table: self.name.clone(), check: label.to_owned(), reason });
    }

    /// Adds the rules of a check that is ODCS already, or leaves it out if a contract could not hold them.
    pub(super) fn add_rules(&mut self, label: &str, rules: Vec<Rule>) {
        match rules.iter().find_map(|rule| self.fault(rule)) {
            Some(reason) => self.leave_out(label, reason),
            None => self.carry(rules),
        }
    }

    fn carry(&mut self, rules: Vec<Rule>) {
        self.carried += 1;
        rules.into_iter().for_each(|rule| self.place(rule));
    }

    /// Why a contract with this column in it would not load.
    pub(super) fn column_fault(&self, column: &Value) -> Option<String> {
        Self { columns: vec![column.clone()], ..Self::new(&self.name, self.tool) }.load_fault()
    }

    /// The first way to write a check that a contract can hold.
    fn rule(&mut self, label: &str, check: &Check) -> Translated<Rule> {
        let words = check.name.as_deref().unwrap_or(label).split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let stem: String =
            words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").chars().take(120).collect();
        let stem = if stem.is_empty() { "check".to_owned() } else { stem };
        let mut ids = std::iter::once(stem.clone()).chain((2..).map(|copy| format!("{stem}_{copy}")));
        let id = ids.find(|id| self.ids.insert(id.clone())).unwrap_or_default();
        let mut first_fault = None;
        for rule in check.rules(&self.name, &id)? {
            match self.fault(&rule) {
                None => return Ok(rule),
                fault => first_fault = first_fault.or(fault),
            }
        }
        Err(first_fault.unwrap_or_default())
    }

    fn fault(&self, rule: &Rule) -> Option<String> {
        let (Rule::Item(.., value) | Rule::Sla(_, value)) = rule else { return None };
        let written = value.to_string();
        if written.contains("{{") || written.contains("${") {
            return Some("it has a variable or a template, whose value is not known".to_owned());
        }
        let conditions = [&value["implementation"]["condition"], &value["customProperties"][0]["value"]];
        if let Some(text) = conditions.into_iter().filter_map(text).find(|text| !is_supported(text)) {
            return Some(format!("`{text}` is not a condition that this kind of rule can have"));
        }
        let mut alone = Self::new(&self.name, self.tool);
        alone.place(rule.clone());
        alone.load_fault()
    }

    fn load_fault(self) -> Option<String> {
        match Contract::load(&contract(&[self]), &Limits::default()) {
            Ok(loaded) => {
                let mut verdicts = loaded.rules.iter().filter_map(|rule| rule.test.fixed_verdict());
                verdicts.find(|verdict| verdict.outcome == Outcome::Error).map(|verdict| verdict.message.clone())
            }
            Err(problem) => Some(problem.message),
        }
    }

    fn place(&mut self, rule: Rule) {
        match rule {
            Rule::Flag(column, key) => self.column(&column)[key] = true.into(),
            Rule::Item(column, key, item) => {
                let owner = match column {
                    Some(column) => self.column(&column),
                    None => &mut self.entry,
                };
                owner[key] = each(&owner[key]).cloned().chain([item]).collect();
            }
            Rule::Sla(column, rule) => {
                self.column(&column);
                self.slas.push(rule);
            }
            Rule::Columns(columns) => columns.iter().for_each(|column| _ = self.column(column)),
        }
    }
}

fn is_supported(condition: &str) -> bool {
    let node = Node { content: Content::Scalar(condition.to_owned()), at: Position::START };
    Condition::read(&node, &Limits::default()).is_ok_and(|condition| condition.is_supported())
}

/// The ODCS type of a SQL type, such as `varchar(20)`, if there is one.
pub(super) fn logical_type(sql_type: &Value) -> Option<&'static str> {
    let name = text(sql_type).filter(|name| !name.ends_with(']'))?;
    let word: String = name.chars().take_while(char::is_ascii_alphabetic).collect();
    let entry = TYPES.iter().find(|(_, words)| words.split(' ').any(|known| known.eq_ignore_ascii_case(&word)));
    entry.map(|(logical, _)| *logical)
}

/// A contract's `team`, with this owner.
pub(super) fn owned_by(owner: Option<&str>) -> Value {
    json!(owner.map(|owner| json!({"members": [{"username": owner, "role": "owner"}]})))
}
