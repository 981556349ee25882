//! Derives claims from SQL that no producer reported: view definitions, query history and files.
//!
//! A name that could mean two tables means neither, and the columns that come from it stay gaps.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hallmark_governance::Fqn;
use hallmark_text::names;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::sql::{Summary, summarize};
use crate::{Claim, Graph, Job, Name, Output, Sql, sha256, version_of_sql};

/// The most different statements of a query history that count as one table's jobs.
const MAX_STATEMENTS: usize = 20;

/// Resolves the names in one source's SQL, and makes claims of it.
pub struct Deriver {
    source: String,
    dialect: Option<String>,
    /// What SQL may call the source's database.
    databases: [String; 2],
    by_name: HashMap<String, Vec<Fqn>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TextFile {
    pub path: String,
    pub text: String,
}

impl Deriver {
    /// `location` is the source's URL or path, which ends with its database's name.
    pub fn new(source: &str, location: &str, dialect: Option<&str>, tables: impl IntoIterator<Item = Fqn>) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        tables.into_iter().for_each(|fqn| by_name.entry(names::fold(&fqn.table)).or_default().push(fqn));
        let database = location.rsplit('/').next().and_then(|last| last.split('.').next()).unwrap_or_default();
        Self {
            source: source.to_owned(),
            dialect: dialect.map(str::to_owned),
            databases: [source, database].map(names::fold),
            by_name,
        }
    }

    /// The table that a name means. `home` is the schema of a name without one, if that is known.
    pub fn table(&self, name: &[String], home: Option<&str>) -> Option<&Fqn> {
        if let [only] = self.tables_like(name, home)[..] { Some(only) } else { None }
    }

    /// Whether SQL may call the source's database by this name.
    pub fn is_database(&self, name: &str) -> bool {
        self.databases.contains(&names::fold(name))
    }

    /// Every table that a name could mean.
    pub fn tables_like(&self, name: &[String], home: Option<&str>) -> Vec<&Fqn> {
        let (schema, table) = match name {
            [table] => (home.map(names::fold), table),
            [schema, table] => (Some(schema.clone()), table),
            [database, schema, table] if self.databases.contains(database) => (Some(schema.clone()), table),
            _ => return Vec::new(),
        };
        let is_meant = |fqn: &&Fqn| schema.as_ref().is_none_or(|schema| names::fold(&fqn.schema) == *schema);
        self.by_name.get(table).into_iter().flatten().filter(is_meant).collect()
    }

    /// `digest` is that of the view's definition, by which a run can tell that the claim is out of date.
    pub fn view(&self, graph: &Graph, view: &Fqn, query: &Summary, digest: &str) -> (String, Claim) {
        // PostgreSQL writes a definition without the schemas in its search path.
        let home = (self.dialect.as_deref() == Some("postgres")).then_some("public");
        let mut job =
            Job { version: Some(digest.to_owned()), ..self.job(format!("view/{view}"), view, &[query], None) };
        query
            .reads
            .iter()
            .filter_map(|name| self.table(name, home))
            .for_each(|table| _ = job.input(Name::of_table(table)));
        (view_subject(view), Claim { job: Some(job).filter(|_| !is_reported(graph, view)), ..Claim::default() })
    }

    /// Each statement comes with the schema that it ran in. A table keeps its earlier claims unless these write to it.
    pub fn history<'a>(
        &self,
        graph: &Graph,
        statements: impl Iterator<Item = (&'a Summary, Option<&'a str>)>,
    ) -> Vec<(String, Claim)> {
        let mut writers = BTreeMap::<_, (_, BTreeMap<_, _>)>::new();
        for (statement, home) in statements {
            let Some(target) = statement.writes.as_ref().and_then(|name| self.table(name, home)) else { continue };
            let version = version_of_sql(&statement.text);
            let job = Job {
                version: Some(version.clone()),
                ..self.job(format!("query/{target}/{version}"), target, &[statement], home)
            };
            let jobs = &mut writers.entry(target.key()).or_insert((target, BTreeMap::new())).1;
            // Rows that come from outside the database, such as an `INSERT … VALUES`, are not constants.
            if job.inputs.is_empty() || (jobs.len() >= MAX_STATEMENTS && !jobs.contains_key(&version)) {
                jobs.insert("other".to_owned(), unexplained(format!("query/{target}/other"), target));
            } else {
                jobs.insert(version, job);
            }
        }
        writers.retain(|_, (target, jobs)| {
            jobs.values().any(|job| !job.inputs.is_empty())
                && !is_reported(graph, target)
                && graph.claim(&view_subject(target)).is_none()
        });
        let earlier = graph.subjects().filter(|subject| {
            subject
                .strip_prefix("history ")
                .and_then(|rest| rest.rsplit_once(' '))
                .is_some_and(|(key, _)| writers.contains_key(key))
        });
        let mut claims: BTreeMap<_, _> = earlier.map(|subject| (subject.to_owned(), Claim::default())).collect();
        for (key, (_, jobs)) in writers {
            claims.extend(
                jobs.into_iter()
                    .map(|(id, job)| (format!("history {key} {id}"), Claim { job: Some(job), ..Claim::default() })),
            );
        }
        claims.into_iter().collect()
    }

    /// The claims of a folder's files, which replace its earlier ones, and a warning for all that was not understood.
    pub fn files(
        &self,
        graph: &Graph,
        folder: &str,
        files: &[TextFile],
        home: Option<&str>,
    ) -> (Vec<(String, Claim)>, Vec<String>) {
        let prefix = format!("sql {} {folder}/", names::fold(&self.source));
        let earlier = graph.subjects().filter(|subject| subject.starts_with(&prefix));
        let (mut claims, mut warnings): (BTreeMap<_, _>, _) =
            (earlier.map(|subject| (subject.to_owned(), Claim::default())).collect(), Vec::new());
        for TextFile { path, text } in files {
            let mut warn = |cause: String| warnings.push(format!("{path}: {cause}"));
            let Some(mut statements) = summarize(text, self.dialect.as_deref()) else {
                warn("a quote or a comment never closes".to_owned());
                continue;
            };
            // A file that holds one query makes the table that it is named after.
            if let [only @ Summary { writes: None, .. }] = &mut statements[..]
                && !only.reads.is_empty()
            {
                let stem =
                    path.rsplit('/').next().and_then(|file| file.rsplit_once('.')).map_or(&**path, |(stem, _)| stem);
                only.writes = Some(stem.split('.').map(names::fold).collect());
            }
            for (number, statement) in (1..).zip(&statements).filter(|(_, statement)| statement.is_opaque()) {
                let cause = if statement.is_parsed { "may write anything" } else { "cannot be parsed" };
                warn(format!("statement {number} {cause}, so the file's tables have a gap"));
            }
            let is_clear = !statements.iter().any(Summary::is_opaque);
            let written = statements.iter().filter_map(|statement| statement.writes.as_ref());
            let targets: BTreeMap<_, _> =
                written.clone().filter_map(|name| self.table(name, home)).map(|fqn| (fqn.key(), fqn)).collect();
            let is_read = |name: &Vec<String>| statements.iter().any(|statement| statement.reads.contains(name));
            for name in
                written.filter(|name| self.table(name, home).is_none() && !is_read(name)).collect::<BTreeSet<_>>()
            {
                warn(format!("`{}` is not exactly one of the source's tables", name.join(".")));
            }
            for (key, target) in targets {
                let (name, steps) = (format!("sql/{folder}/{path}"), self.steps_to(target, &statements, home));
                let job = Some(self.job(name.clone(), target, &steps, home)).filter(|job| !job.inputs.is_empty());
                let job = job
                    .filter(|_| is_clear && steps.iter().all(|step| !is_load(step)))
                    .unwrap_or_else(|| unexplained(name, target));
                claims.insert(
                    format!("{prefix}{path} {key}"),
                    Claim { job: Some(Job { is_declared: true, ..job }), ..Claim::default() },
                );
            }
        }
        (claims.into_iter().collect(), warnings)
    }

    /// The statements that write a table, with those that write the temporary tables which they read.
    fn steps_to<'a>(&self, target: &Fqn, script: &'a [Summary], home: Option<&str>) -> Vec<&'a Summary> {
        let (mut steps, mut wanted) = (Vec::new(), BTreeSet::new());
        for statement in script.iter().rev() {
            let is_step =
                |name: &Vec<String>| self.table(name, home).map_or(wanted.contains(name), |table| table == target);
            if statement.writes.as_ref().is_some_and(is_step) {
                wanted.extend(&statement.reads);
                steps.insert(0, statement);
            }
        }
        steps
    }

    fn job(&self, name: String, target: &Fqn, statements: &[&Summary], home: Option<&str>) -> Job {
        let text = statements.iter().map(|statement| statement.text.as_str()).collect::<Vec<_>>().join(";\n");
        let versions: String = statements.iter().map(|statement| statement.version.as_str()).collect();
        let sql = Some(Sql { text, dialect: self.dialect.clone() });
        let mut job = Job { version: Some(sha256(&versions)[..16].to_owned()), sql, ..unexplained(name, target) };
        let read = statements.iter().flat_map(|statement| &statement.reads).filter_map(|name| self.table(name, home));
        read.filter(|table| *table != target).for_each(|table| _ = job.input(Name::of_table(table)));
        job
    }
}

pub fn view_subject(view: &Fqn) -> String {
    format!("view {}", view.key())
}

/// A job that writes a table from sources that are not known.
fn unexplained(name: String, target: &Fqn) -> Job {
    Job {
        name,
        is_documented: true,
        outputs: vec![Output { name: Name::of_table(target), ..Output::default() }],
        ..Job::default()
    }
}

/// Whether a statement adds rows that it takes from no table.
fn is_load(statement: &Summary) -> bool {
    statement.reads.is_empty() && !names::fold(&statement.text).starts_with("update")
}

/// Whether a pipeline or dbt reports the table's lineage. A second account of it could only add gaps.
fn is_reported(graph: &Graph, table: &Fqn) -> bool {
    graph
        .producers(&table.key())
        .iter()
        .any(|job| !job.declared && !job.name.starts_with("view/") && !job.name.starts_with("query/"))
}
