//! Reads the entries of `quality`: their shared keys, and the type of each rule.

use std::sync::Arc;

use hallmark_text::names;

use super::{Rule, Test, custom, library, sql};
use crate::condition::Condition;
use crate::odcs::{self, Reader};
use crate::run::EarlyVerdict;
use crate::yaml::Node;
use crate::{ColumnSpec, Problem};

const DIMENSIONS: [(&str, &str); 7] = [
    ("ac", "accuracy"),
    ("cp", "completeness"),
    ("cf", "conformity"),
    ("cs", "consistency"),
    ("cv", "coverage"),
    ("tm", "timeliness"),
    ("uq", "uniqueness"),
];

/// Where in the contract a rule is written.
pub(super) struct RuleContext<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub table: usize,
    pub column: Option<&'r Arc<ColumnSpec>>,
    /// The table or column that the rule is written under.
    pub owner: &'r Node,
}

/// A rule's kind, the columns that it is about, and its test.
pub(super) type Parts = (&'static str, Vec<Arc<ColumnSpec>>, Box<dyn Test>);

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Library,
    Sql,
    Text,
    Custom,
}

pub(super) fn read(
    reader: &mut Reader,
    table: usize,
    owner: &Node,
    column: Option<&Arc<ColumnSpec>>,
    filter: Option<&Condition>,
) -> Result<(), Problem> {
    for node in owner.items_of("quality")? {
        node.check_keys("a quality rule", &[odcs::QUALITY, odcs::OPERATORS])?;
        let mut site = RuleContext { reader, table, column, owner };
        let (kind, columns, test) = match type_of(node)? {
            Type::Library => library::read(&site, node)?,
            Type::Sql => sql::read(&site, node)?,
            Type::Text => skipped(&site, "text", "it is a description, for people to check".to_owned()),
            Type::Custom => match node.need("engine", "a custom rule")?.text()? {
                engine if names::nearest(engine, ["hallmark"]).is_none() => {
                    skipped(&site, "custom", format!("it is a rule for {engine}"))
                }
                _ => custom::read(&mut site, node)?,
            },
        };
        let mut rule = Rule::new(kind, Some(table), node, test);
        rule.columns = columns.iter().map(|column| column.label.clone()).collect();
        rule.filter = filter.cloned();
        let [name, description, query] = ["name", "description", "query"]
            .map(|key| node.text_of(key).ok().flatten().map(|text| text.trim().to_owned()));
        let limits = node
            .get("implementation")
            .unwrap_or(node)
            .entries()
            .iter()
            .filter(|entry| entry.key.starts_with("must"))
            .flat_map(|entry| entry.value.one_or_many());
        let limits = limits.filter_map(|limit| limit.number().ok()?.to_string().parse().ok()).collect();
        rule.about = crate::RuleAbout { name, description, query, limits };
        rule.is_warning =
            node.text_of("severity")?.is_some_and(|s| matches!(&*names::fold(s), "info" | "warn" | "warning"));
        if let Some(dimension) = node.get("dimension") {
            let choices: Vec<_> = DIMENSIONS.map(|(_, name)| (name, name)).into_iter().chain(DIMENSIONS).collect();
            rule.dimension = dimension.choice("a dimension", &choices)?;
        }
        reader.rules.push(rule.named_and_filtered(node, reader)?);
    }
    Ok(())
}

impl RuleContext<'_, '_> {
    /// The column of this table that `name` names.
    pub fn named(&self, name: &Node) -> Result<Arc<ColumnSpec>, Problem> {
        Ok(self.reader.tables[self.table].column(name.text()?))
    }

    /// The column that the rule is written under, if any.
    pub fn columns(&self) -> Vec<Arc<ColumnSpec>> {
        self.column.into_iter().cloned().collect()
    }
}

fn type_of(node: &Node) -> Result<Type, Problem> {
    let marks =
        [("metric", Type::Library), ("rule", Type::Library), ("query", Type::Sql), ("implementation", Type::Custom)];
    let mut marked = marks.into_iter().filter_map(|(key, kind)| Some((key, node.get(key)?, kind)));
    let types = [("library", Type::Library), ("sql", Type::Sql), ("text", Type::Text), ("custom", Type::Custom)];
    let kind = match node.get("type") {
        Some(kind) => kind.choice("a type of rule", &types)?,
        None if node.entries().iter().any(|entry| entry.key.starts_with("must") || entry.key == "arguments") => {
            marked.clone().next().map_or(Type::Library, |(.., kind)| kind)
        }
        None => marked.clone().next().map_or(Type::Text, |(.., kind)| kind),
    };
    match marked.find(|(.., marked)| *marked != kind) {
        Some((key, value, _)) => Err(value.problem(
            format!("`{key}` would be ignored in this type of rule"),
            "correct its `type`, or make it two rules",
        )),
        None => Ok(kind),
    }
}

fn skipped(site: &RuleContext, kind: &'static str, reason: String) -> Parts {
    (kind, site.columns(), Box::new(EarlyVerdict::skipped(reason)))
}
