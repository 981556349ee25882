//! Turns dbt's `manifest.json`, `catalog.json` and `run_results.json` into claims, the lineage graph's input records.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};

use hallmark_governance::Fqn;
use hallmark_measure::spelling;
use hallmark_text::names;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Authority, Claim, Column, ColumnNote, Description, Graph, Job, Name, Output, Sql, Test, each, members, sha256,
    text, version,
};

const SNAPSHOT_COLUMNS: [&str; 4] = ["dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to"];

#[derive(Debug, Clone, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Artifacts {
    pub manifest: Value,
    #[serde(default)]
    pub catalog: Value,
    #[serde(default)]
    pub run_results: Value,
    /// The Hallmark source that holds the project's models, whatever dbt calls their databases.
    pub source: Option<String>,
}

struct Project<'a> {
    artifacts: &'a Artifacts,
    name: &'a str,
    at: DateTime<Utc>,
    /// The databases that its models are built in.
    databases: BTreeSet<&'a str>,
    results: BTreeMap<&'a str, &'a str>,
    tests: BTreeMap<&'a str, Vec<Test>>,
}

impl Artifacts {
    /// The project's claims, by subject. Anything that these artifacts omit keeps the value that it has in `graph`.
    pub fn claims(&self, graph: &Graph, by: &str) -> Result<Vec<(String, Claim)>, String> {
        let project = Project::of(self)?;
        let (prefix, mut claims) = (format!("dbt {} ", project.name), BTreeMap::new());
        let claim = |job, datasets| Claim { at: project.at, by: by.to_owned(), job, datasets, origin: None };
        let (mut present, mut places) = (BTreeSet::new(), BTreeSet::new());
        for (id, node) in ["nodes", "sources", "exposures"].into_iter().flat_map(|key| members(&self.manifest[key])) {
            let Some(name) = project.name_of(node) else { continue };
            // Subjects include the database and schema, so that a run for another dbt target does not replace them.
            let place = format!("{prefix}{} ", project.place_of(node));
            let (of_job, of_relation) = (format!("{place}job {id}"), format!("{place}relation {id}"));
            places.insert(place);
            let earlier = graph.claim(&of_relation);
            let known = earlier.as_ref().and_then(|claim| claim.datasets.first());
            claims.insert(of_relation.clone(), claim(None, vec![project.describe(id, node, name.clone(), known)]));
            // An invocation compiles only the models that it selects.
            let had_sql =
                graph.claim(&of_job).is_some_and(|claim| claim.job.as_ref().is_some_and(|job| job.sql.is_some()));
            if let Some(job) =
                project.job(id, node, name).filter(|job| job.sql.is_some() || !had_sql || node["language"] == "python")
            {
                claims.insert(of_job.clone(), claim(Some(job), Vec::new()));
            }
            present.extend([of_job, of_relation]);
        }
        let gone = graph
            .subjects()
            .filter(|subject| !present.contains(*subject) && places.iter().any(|place| subject.starts_with(place)));
        claims.extend(gone.map(|subject| (subject.to_owned(), claim(None, Vec::new()))));
        Ok(claims.into_iter().collect())
    }

    /// The relations that the run results say were written. `dbt compile` and `dbt docs generate` write none.
    pub fn built(&self) -> Result<Vec<Name>, String> {
        let (project, command) = (Project::of(self)?, text(&self.run_results["args"]["which"]));
        let writes =
            command.is_none_or(|command| ["run", "build", "seed", "snapshot", "retry", "clone"].contains(&command));
        let succeeded = project.results.iter().filter(|(_, status)| writes && **status == "success");
        Ok(succeeded.filter_map(|(id, _)| project.name_of(project.node(id))).collect())
    }

    /// The FQNs of the project's sources that something reads, and of the tables that its last command built.
    /// The source that was named stands for the models' databases. Any other source is named as its database.
    pub fn read_and_built(&self) -> Result<(Vec<String>, Vec<String>), String> {
        self.check()?;
        let models = members(&self.manifest["nodes"]).filter(|(_, node)| node["resource_type"] == "model");
        let databases: BTreeSet<_> = models.map(|(_, node)| database(node)).collect();
        let fqn = |node: &Value| {
            let source =
                self.source.as_deref().filter(|_| databases.contains(database(node))).unwrap_or(database(node));
            Some(format!("{source}.{}.{}", text(&node["schema"])?, relation(node)?))
        };
        let (nodes, sources) = (&self.manifest["nodes"], &self.manifest["sources"]);
        let is_table = |node: &&Value| matches!(text(&node["resource_type"]), Some("model" | "seed" | "snapshot"));
        let tables = nodes.as_object().into_iter().flat_map(|all| all.values()).filter(is_table);
        let parents = tables.flat_map(|node| node["depends_on"]["nodes"].as_array().into_iter().flatten());
        let read: std::collections::BTreeSet<_> = parents.filter_map(|id| fqn(&sources[text(id)?])).collect();
        let results = self.run_results["results"].as_array().into_iter().flatten();
        let built =
            results.filter(|result| result["status"] == "success").filter_map(|result| text(&result["unique_id"]));
        let built =
            built.map(|id| &nodes[id]).filter(is_table).filter(|node| node["config"]["materialized"] != "ephemeral");
        Ok((read.into_iter().collect(), built.filter_map(fqn).collect()))
    }

    fn check(&self) -> Result<(), String> {
        let kinds = [
            ("manifest", "manifest", &self.manifest),
            ("catalog", "catalog", &self.catalog),
            ("run_results", "run-results", &self.run_results),
        ];
        for (field, kind, artifact) in
            kinds.into_iter().filter(|(field, _, artifact)| *field == "manifest" || !artifact.is_null())
        {
            let is_of_kind =
                text(&artifact["metadata"]["dbt_schema_version"]).is_none_or(|url| url.contains(&format!("/{kind}/")));
            if !is_of_kind
                || !(artifact["nodes"].is_object() || (kind == "run-results" && artifact["results"].is_array()))
            {
                return Err(format!("`{field}` is not dbt's {field}.json"));
            }
        }
        Ok(())
    }

    /// A relation's columns as the database has them, in order.
    fn columns(&self, id: &str) -> Option<Vec<Column>> {
        let entry =
            Some(&self.catalog["nodes"][id]).filter(|entry| entry.is_object()).unwrap_or(&self.catalog["sources"][id]);
        let mut columns: Vec<_> = members(&entry["columns"]).collect();
        columns.sort_by_key(|(_, column)| column["index"].as_u64());
        Some(columns.into_iter().map(|(name, column)| Column::new(name, text(&column["type"]))).collect::<Vec<_>>())
            .filter(|all| !all.is_empty())
    }
}

impl<'a> Project<'a> {
    fn of(artifacts: &'a Artifacts) -> Result<Self, String> {
        artifacts.check()?;
        let (manifest, time) = (&artifacts.manifest, |artifact: &Value| {
            spelling::timestamp(text(&artifact["metadata"]["generated_at"])?, None, chrono_tz::Tz::UTC)
        });
        let at = time(manifest).ok_or("the manifest has no `metadata.generated_at`")?;
        let models = members(&manifest["nodes"]).map(|(_, node)| node).filter(|node| node["resource_type"] == "model");
        let results = each(&artifacts.run_results["results"])
            .filter_map(|result| text(&result["unique_id"]).zip(text(&result["status"])));
        let name = text(&manifest["metadata"]["project_name"])
            .or(text(&manifest["metadata"]["project_id"]))
            .unwrap_or_default();
        let mut project = Self {
            artifacts,
            name,
            at,
            databases: models.map(database).collect(),
            results: results.collect(),
            tests: BTreeMap::new(),
        };
        for (id, status) in &project.results {
            let node = &manifest["nodes"][id];
            // `dbt compile` and `dbt docs generate` give `success` for a test that they did not run.
            let outcomes = [
                ("pass", "passed"),
                ("warn", "warned"),
                ("fail", "failed"),
                ("error", "error"),
                ("skipped", "skipped"),
            ];
            let Some((_, outcome)) =
                outcomes.into_iter().find(|(known, _)| known == status && node["resource_type"] == "test")
            else {
                continue;
            };
            let (name, column) =
                (text(&node["name"]).unwrap_or(id).to_owned(), text(&node["column_name"]).map(str::to_owned));
            let test =
                Test { name, column, outcome: outcome.to_owned(), at: time(&artifacts.run_results).unwrap_or(at) };
            tested(node).for_each(|id| project.tests.entry(id).or_default().push(test.clone()));
        }
        Ok(project)
    }

    /// A node's dataset name. `None` if it is neither a relation nor an exposure.
    fn name_of(&self, node: &Value) -> Option<Name> {
        match text(&node["resource_type"])? {
            "exposure" => return Some(Name::new("exposure", &format!("{}/{}", self.name, text(&node["name"])?))),
            "model" | "seed" | "snapshot" | "source" if !is_ephemeral(node) => {}
            _ => return None,
        }
        let (schema, table) = (text(&node["schema"])?, relation(node)?);
        Some(match self.artifacts.source.as_ref().filter(|_| self.databases.contains(database(node))) {
            Some(source) => Name::of_table(&Fqn::new(source, schema, table)),
            None if database(node).is_empty() => Name::new("dbt", &format!("{schema}.{table}")),
            None => Name::new("dbt", &Fqn::new(database(node), schema, table).to_string()),
        })
    }

    /// The database and schema of a relation or, for an exposure, of its first parent.
    fn place_of(&self, node: &Value) -> String {
        let target =
            parents(node).next().filter(|_| node["resource_type"] == "exposure").map_or(node, |id| self.node(id));
        Fqn::new(database(target), text(&target["schema"]).unwrap_or_default(), "").key()
    }

    fn node(&self, id: &str) -> &Value {
        let manifest = &self.artifacts.manifest;
        Some(&manifest["nodes"][id]).filter(|node| node.is_object()).unwrap_or(&manifest["sources"][id])
    }

    /// A node's checksum, with a hash of the macros that it uses, if any are not dbt's own.
    fn version_of(&self, node: &Value) -> Option<String> {
        let manifest = &self.artifacts.manifest;
        let built_in = [
            "macro.dbt.".to_owned(),
            format!("macro.dbt_{}.", text(&manifest["metadata"]["adapter_type"]).unwrap_or_default()),
        ];
        let (mut waiting, mut macros) = (vec![node], BTreeMap::new());
        while let Some(user) = waiting.pop() {
            for id in each(&user["depends_on"]["macros"])
                .filter_map(text)
                .filter(|id| !built_in.iter().any(|start| id.starts_with(start)))
            {
                let definition = &manifest["macros"][id];
                waiting.extend(
                    macros
                        .insert(id, version::of_sql(text(&definition["macro_sql"]).unwrap_or_default()))
                        .is_none()
                        .then_some(definition),
                );
            }
        }
        let checksum = text(&node["checksum"]["checksum"])?;
        Some(if macros.is_empty() {
            checksum.to_owned()
        } else {
            format!("{checksum}+{}", &sha256(&macros.into_values().collect::<String>())[..16])
        })
    }

    fn describe(&self, id: &str, node: &Value, name: Name, known: Option<&Description>) -> Description {
        let mut tests = self.tests.get(id).cloned().unwrap_or_default();
        let is_kept = |old: &&Test| self.tests.get(id).is_none_or(|new| new.iter().all(|new| new.name != old.name));
        tests.extend(known.iter().flat_map(|known| &known.tests).filter(is_kept).cloned());
        let file = self.file(node).map(|path| Name::of_place(&path));
        Description {
            is_renamed: false,
            renamed_columns: Default::default(),
            name,
            same_as: file.into_iter().collect(),
            schema: self.artifacts.columns(id).or_else(|| known?.schema.clone()),
            authority: Authority::Written,
            kind: (node["resource_type"] == "exposure").then(|| text(&node["type"]).unwrap_or("exposure").to_owned()),
            title: text(&node["label"]).filter(|_| node["resource_type"] == "exposure").map(str::to_owned),
            link: text(&node["url"]).filter(|url| url.starts_with("https://")).map(str::to_owned),
            text: text(&node["description"]).map(str::to_owned),
            owners: self.owners(node),
            tags: tags(node),
            column_notes: members(&node["columns"]).filter_map(column_note).collect(),
            tests,
            is_offered: node["resource_type"] == "source" || node["resource_type"] == "seed",
        }
    }

    /// The external file of a dbt-duckdb relation, if its location is a plain absolute path or URL.
    fn file(&self, node: &Value) -> Option<String> {
        let places = [
            &node["config"]["location"],
            &node["meta"]["external_location"],
            &node["config"]["meta"]["external_location"],
            &node["source_meta"]["external_location"],
        ];
        let path = places
            .into_iter()
            .find_map(text)?
            .replace("{name}", text(&node["name"])?)
            .replace("{identifier}", relation(node)?)
            .replace("{schema}", text(&node["schema"])?);
        ((path.starts_with('/') || path.contains("://")) && !path.contains(['(', '{'])).then_some(path)
    }

    /// `None` for a node that no job builds, and for a model that failed or was skipped.
    fn job(&self, id: &str, node: &Value, output: Name) -> Option<Job> {
        let has_run = self.results.get(id).is_none_or(|status| !["error", "skipped", "fail"].contains(status));
        let kind =
            text(&node["resource_type"]).filter(|kind| ["model", "snapshot", "exposure"].contains(kind) && has_run)?;
        let code =
            text(&node["compiled_code"]).or(text(&node["compiled_sql"])).filter(|_| node["language"] != "python");
        let dialect = text(&self.artifacts.manifest["metadata"]["adapter_type"]).map(str::to_owned);
        let generated = if kind == "snapshot" { snapshot_columns(&node["config"]) } else { Vec::new() };
        let mut job = Job {
            name: format!("dbt/{id}"),
            is_declared: kind == "exposure",
            is_documented: ["description", "raw_code", "raw_sql"].iter().any(|key| text(&node[key]).is_some())
                || code.is_some(),
            version: self.version_of(node),
            sql: code.map(|code| Sql { text: code.to_owned(), dialect }),
            owners: self.owners(node),
            inputs: Vec::new(),
            outputs: vec![Output { name: output, generated, ..Output::default() }],
        };
        // An ephemeral model is inlined into each model that uses it.
        let (mut waiting, mut seen): (Vec<_>, BTreeSet<_>) = (parents(node).collect(), BTreeSet::new());
        while let Some(id) = waiting.pop() {
            let parent = self.node(id);
            if seen.insert(id) && is_ephemeral(parent) {
                job.version = job
                    .version
                    .map(|version| sha256(&format!("{version} {}", self.version_of(parent).unwrap_or_default())));
                waiting.extend(parents(parent));
            }
            self.name_of(parent).into_iter().for_each(|name| _ = job.input(name));
        }
        Some(job)
    }

    fn owners(&self, node: &Value) -> Vec<String> {
        let mut groups = members(&self.artifacts.manifest["groups"]).map(|(_, group)| group);
        let group =
            groups.find(|group| !node["group"].is_null() && group["name"] == node["group"]).unwrap_or(&Value::Null);
        let given = [
            &node["owner"],
            &node["meta"]["owner"],
            &node["config"]["meta"]["owner"],
            &node["source_meta"]["owner"],
            &group["owner"],
        ];
        let spelled = |owner: &Value| {
            let owner = [&owner["email"], &owner["name"]].into_iter().find(|part| !part.is_null()).unwrap_or(owner);
            Some(text(owner).into_iter().chain(each(owner).filter_map(text)).map(names::fold).collect::<Vec<_>>())
                .filter(|all| !all.is_empty())
        };
        given.into_iter().find_map(spelled).unwrap_or_default()
    }
}

/// The columns that dbt adds to a snapshot, under the names that its configuration gives them.
fn snapshot_columns(config: &Value) -> Vec<String> {
    let usual =
        SNAPSHOT_COLUMNS.into_iter().chain((config["hard_deletes"] == "new_record").then_some("dbt_is_deleted"));
    usual.map(|name| names::fold(text(&config["snapshot_meta_column_names"][name]).unwrap_or(name))).collect()
}

fn tags(node: &Value) -> Vec<String> {
    each(&node["tags"]).filter_map(text).map(str::to_owned).collect()
}

/// `None` if the project says nothing about the column.
fn column_note((name, column): (&String, &Value)) -> Option<ColumnNote> {
    let metas = [&column["meta"], &column["config"]["meta"]];
    let is_personal = metas.iter().any(|meta| meta["contains_pii"] == true || meta["pii"] == true);
    let classification =
        metas.into_iter().find_map(|meta| text(&meta["classification"])).or(is_personal.then_some("confidential"));
    let [text, classification] = [text(&column["description"]), classification].map(|text| text.map(str::to_owned));
    let note = ColumnNote { text, tags: tags(column), classification, name: String::new() };
    (note != ColumnNote::default()).then(|| ColumnNote { name: name.clone(), ..note })
}

fn database(node: &Value) -> &str {
    text(&node["database"]).unwrap_or_default()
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

/// The ids of the nodes that a test checks. A generic test checks its last dependency.
fn tested(test: &Value) -> impl Iterator<Item = &str> {
    let subject =
        text(&test["attached_node"]).or_else(|| parents(test).last().filter(|_| test["test_metadata"].is_object()));
    subject.into_iter().chain(parents(test).filter(move |_| subject.is_none()))
}
