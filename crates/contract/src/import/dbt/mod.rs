//! Reads the columns, constraints and tests of a dbt project from its manifest.

mod constraints;
mod generic;

use std::collections::{BTreeMap, HashMap};

use hallmark_text::{names, words};
use serde_json::{Value, json};

use super::table::{logical_type, owned_by};
use super::{ImportedTable, Translated, each, members, sql, text};

struct Project<'a> {
    catalog: &'a Value,
    /// By id.
    nodes: BTreeMap<&'a str, &'a Value>,
    /// The enabled tests, by the id of the node that each is about. One that is about no table is under "".
    tests: HashMap<&'a str, Vec<&'a Value>>,
}

/// Each model, seed and snapshot, and each source that has a test. `catalog` may be null.
pub fn dbt_project(manifest: &Value, catalog: &Value) -> Result<Vec<ImportedTable>, String> {
    let project = Project::of(manifest, catalog)?;
    let is_wanted = |(id, node): &(&str, &Value)| {
        let is_idle_source = node["resource_type"] == "source"
            && ["error_after", "warn_after"].iter().all(|key| node["freshness"][key]["count"].is_null());
        project.tests.contains_key(id) || !(is_idle_source || is_ephemeral(node))
    };
    let mut tables: Vec<_> = project.relations().filter(is_wanted).map(|(id, node)| project.table(id, node)).collect();
    let first = tables.first_mut().ok_or("the project has no model, seed or snapshot, and no tested source")?;
    for test in project.tests.get("").into_iter().flatten() {
        first.leave_out(text(&test["name"]).unwrap_or("test"), "it reads no model or source".to_owned());
    }
    Ok(tables)
}

/// The model, seed, snapshot or source with this name or id. A source has the lowest priority.
pub fn dbt_model(manifest: &Value, catalog: &Value, name: &str) -> Result<ImportedTable, String> {
    let project = Project::of(manifest, catalog)?;
    let mut named: Vec<_> = project.relations().filter(|(id, node)| *id == name || node["name"] == name).collect();
    if named.iter().any(|(_, node)| node["resource_type"] != "source") {
        named.retain(|(_, node)| node["resource_type"] != "source");
    }
    let hint = || names::hint(name, project.relations().filter_map(|(_, node)| text(&node["name"])));
    match named[..] {
        [(id, node)] => Ok(project.table(id, node)),
        [] => Err(format!("the project has no model `{name}`; {}", hint())),
        _ => Err(format!("`{name}` could mean {}; name one of them", words::quoted(named.iter().map(|(id, _)| id)))),
    }
}

impl<'a> Project<'a> {
    fn of(manifest: &'a Value, catalog: &'a Value) -> Result<Self, String> {
        let is_other = text(&manifest["metadata"]["dbt_schema_version"]).is_some_and(|url| !url.contains("/manifest/"));
        if is_other || !manifest["nodes"].is_object() {
            return Err("it is not dbt's manifest.json".to_owned());
        }
        let all = ["nodes", "sources"].into_iter().flat_map(|key| members(&manifest[key]));
        let nodes: BTreeMap<_, _> = all.map(|(id, node)| (id.as_str(), node)).collect();
        let mut tests = HashMap::<_, Vec<_>>::new();
        for test in nodes.values().filter(|node| node["resource_type"] == "test" && node["config"]["enabled"] != false)
        {
            // A test on a source is attached to nothing, and depends on that source last.
            let tested = text(&test["attached_node"]).or(parents(test).last()).filter(|id| nodes.contains_key(id));
            tests.entry(tested.unwrap_or_default()).or_default().push(*test);
        }
        Ok(Self { catalog, nodes, tests })
    }

    fn relations(&self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let is_relation =
            |node: &Value| matches!(text(&node["resource_type"]), Some("model" | "seed" | "snapshot" | "source"));
        self.nodes.iter().map(|(id, node)| (*id, *node)).filter(move |(_, node)| is_relation(node))
    }

    fn table(&self, id: &str, node: &Value) -> ImportedTable {
        let mut table = ImportedTable::new(relation(node).unwrap_or(id), "dbt");
        table.schema = text(&node["schema"]).map(str::to_owned);
        table.entry["description"] = json!(text(&node["description"]));
        table.entry["tags"] = node["tags"].clone();
        table.header["team"] = owned_by(text(&node["meta"]["owner"]).or(text(&node["config"]["meta"]["owner"])));
        self.describe_columns(id, node, &mut table);
        for test in self.tests.get(id).into_iter().flatten() {
            let checks = match is_ephemeral(node) {
                true => Err("an ephemeral model has no table".to_owned()),
                false => generic::checks(test, node, self.other_table(test, id, node)),
            };
            table.add(text(&test["name"]).unwrap_or("test"), checks);
        }
        constraints::add_all(node, &mut table);
        generic::add_freshness(node, &mut table);
        table
    }

    /// The catalog has the columns as they are stored, and the manifest has what people wrote about them.
    fn describe_columns(&self, id: &str, node: &Value, table: &mut ImportedTable) {
        let entry =
            Some(&self.catalog["nodes"][id]).filter(|entry| entry.is_object()).unwrap_or(&self.catalog["sources"][id]);
        let mut stored: Vec<_> = members(&entry["columns"]).collect();
        stored.sort_by_key(|(_, column)| column["index"].as_u64());
        for (name, column) in stored {
            table.column(name)["logicalType"] = json!(logical_type(&column["type"]));
        }
        for (name, column) in members(&node["columns"]) {
            let entry = table.column(unquoted(name));
            entry["logicalType"] = json!(entry["logicalType"].as_str().or(logical_type(&column["data_type"])));
            entry["description"] = json!(text(&column["description"]));
            let (metas, tags) =
                ([&column["meta"], &column["config"]["meta"]], [&column["tags"], &column["config"]["tags"]]);
            let is_personal = metas.iter().any(|meta| meta["contains_pii"] == true || meta["pii"] == true)
                || tags.into_iter().flat_map(each).filter_map(text).any(crate::draft::Sensitive::is_tag);
            let written = metas.into_iter().find_map(|meta| text(&meta["classification"]));
            entry["classification"] = json!(super::classification(written, is_personal));
            entry["tags"] = column["tags"].clone();
        }
    }

    /// The other table that a test reads, as a rule of `node` names it. It is `node` itself if there is no other.
    fn other_table(&self, test: &Value, id: &str, node: &Value) -> Translated<String> {
        let other = parents(test).find(|parent| *parent != id).unwrap_or(id);
        let other = self.nodes.get(other).filter(|other| !is_ephemeral(other)).ok_or("the other model has no table")?;
        let name = relation(other).unwrap_or_default();
        Ok(match text(&other["schema"]).filter(|_| other["schema"] != node["schema"]) {
            Some(schema) => format!("{schema}.{name}"),
            None => name.to_owned(),
        })
    }
}

/// A test's list of values. If `quotes` is false, dbt pastes each into SQL, where it must be a literal.
pub(super) fn values(list: &Value, quotes: &Value) -> Translated<Vec<Value>> {
    let literal = |value: &Value| match value.as_str().filter(|_| *quotes == false).map(str::trim) {
        None if value.is_null() => Err("it lists NULL".to_owned()),
        None => Ok(value.clone()),
        Some(sql) if let Some(inner) = sql.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) => {
            Ok(inner.replace("''", "'").into())
        }
        Some(sql) if sql::is_number(sql) || ["true", "false"].contains(&&*names::fold(sql)) => Ok(sql.into()),
        Some(sql) => Err(format!("`{sql}` is an expression, and not a value")),
    };
    list.as_array().ok_or("its values are not a list")?.iter().map(literal).collect()
}

/// A column's name, without the quotes that SQL needs.
fn unquoted(name: &str) -> &str {
    name.trim().trim_matches(['"', '`'])
}

fn relation(node: &Value) -> Option<&str> {
    text(&node["alias"]).or(text(&node["identifier"])).or(text(&node["name"]))
}

fn is_ephemeral(node: &Value) -> bool {
    node["config"]["materialized"] == "ephemeral"
}

fn parents(node: &Value) -> impl Iterator<Item = &str> {
    each(&node["depends_on"]["nodes"]).filter_map(text)
}
