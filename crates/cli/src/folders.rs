//! The server's sources: folders, buckets and databases. Tables are read by a child process, within limits.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use hallmark_measure::{Limits, SourceError, names};
use hallmark_pushdown::{Address, Database, Engine, Name};
use hallmark_scan::{
    Options, Place, answers, exists, find_schema, find_table, is_bucket, is_one_table, list_tables, mount, refresh,
    table_name, without_namesake,
};
use hallmark_service::{Job, Listed, Target, Warehouse, Working};
use tokio::io::AsyncWriteExt;

/// The schema of the tables at the top of a source.
const DEFAULT_SCHEMA: &str = "default";

pub struct Folders {
    /// This binary; absent if tables are read in this process.
    program: Option<PathBuf>,
}

impl Folders {
    pub fn new() -> std::io::Result<Self> {
        // On Linux this stays the running program, even once an upgrade has replaced its file.
        let running = Path::new("/proc/self/exe");
        Ok(Self { program: Some(if running.exists() { running.to_owned() } else { std::env::current_exe()? }) })
    }

    /// Reads in this process, without limits. Only for tables that this program has written itself.
    pub fn trusted() -> Self {
        Self { program: None }
    }

    /// For reading its catalog, which is all that this process does there.
    fn database(&self, source: &Path) -> Result<Option<Database>, SourceError> {
        let options = hallmark_pushdown::Options::confined(Limits::default());
        database_url(source).map(|url| Database::connect(Address::parse(url)?, options)).transpose()
    }
}

impl Warehouse for Folders {
    fn answers(&self, source: &Path) -> Result<(), SourceError> {
        match self.database(source)? {
            Some(mut database) => database.schemas().map(drop),
            None if is_bucket(&source.to_string_lossy()) => {
                let root = afresh(source)?;
                if exists(&root) {
                    Ok(())
                } else {
                    answers(&root).and(Err(SourceError::Unreadable(format!("{} holds nothing", root.display()))))
                }
            }
            None => source.read_dir().map(drop).map_err(|_| {
                SourceError::Unreadable(format!("{} is not a folder that the server can read", source.display()))
            }),
        }
    }

    fn list(&self, source: &Path) -> Result<Vec<Listed>, SourceError> {
        if let Some(mut database) = self.database(source)? {
            return Ok(database.list()?.into_iter().map(listed).collect());
        }
        let source = &afresh(source)?;
        let (mut listed, options) = (Vec::new(), confined(source));
        for (name, path) in list_tables(source)? {
            if is_one_table(&path, None, &options) {
                listed.push(Listed { schema: DEFAULT_SCHEMA.to_owned(), table: name });
            } else {
                listed.extend(
                    list_tables(&path)
                        .unwrap_or_default()
                        .into_iter()
                        .map(|(table, _)| Listed { schema: name.clone(), table }),
                );
            }
        }
        answers(source).map(|()| listed)
    }

    fn find(&self, source: &Path, schema: &str, table: &str) -> Result<Listed, SourceError> {
        if let Some(mut database) = self.database(source)? {
            return database.find(schema, table).map(listed);
        }
        let source = &afresh(source)?;
        let path = locate(source, schema, table)?;
        let schema = path.parent().filter(|folder| *folder != source).map_or(DEFAULT_SCHEMA.to_owned(), table_name);
        Ok(Listed { schema, table: table_name(&path) })
    }

    fn work(&self, job: Job, limits: Limits) -> Working {
        match self.program.clone() {
            Some(program) => Box::pin(in_child(program, job, limits)),
            None => Box::pin(async move {
                let answer = tokio::task::spawn_blocking(move || crate::commands::measure::answer(job, limits)).await;
                answer.map_err(|error| error.to_string())?.map_err(|cause| cause.to_string())
            }),
        }
    }
}

/// The path of a table. Names are matched against what the folders hold, so no name can lead out of them.
fn locate(source: &Path, schema: &str, table: &str) -> Result<PathBuf, SourceError> {
    let table_in = |folder: &Path| without_namesake(find_table(folder, table)?, false);
    let in_schema = || table_in(&without_namesake(find_schema(source, schema)?, true)?);
    if names::fold(schema) != DEFAULT_SCHEMA {
        return in_schema();
    }
    match table_in(source) {
        Ok(path) if is_one_table(&path, None, &confined(source)) => Ok(path),
        Ok(_) => Err(SourceError::NoSuchTable(format!("`{table}` is a schema, not a table"))),
        Err(error @ SourceError::NoSuchTable(_)) => in_schema().map_err(|_| error),
        Err(error) => Err(error),
    }
}

/// A table in a folder or a bucket, with the bound on what may be read for it.
pub fn place_of(Target { source, table }: &Target) -> Result<Place, SourceError> {
    let root = root(source)?;
    let path = locate(&root, &table.schema, &table.table);
    Ok(Place { within: Some(root.clone()), ..Place::at(answers(&root).and(path)?) })
}

/// The URL of a source that is a database.
pub fn database_url(source: &Path) -> Option<&str> {
    source.to_str().filter(|url| Engine::of(url).is_some())
}

/// The folder of a source that has files.
pub fn root(source: &Path) -> Result<PathBuf, SourceError> {
    source.to_str().filter(|url| is_bucket(url)).map_or_else(|| Ok(source.to_owned()), mount)
}

fn afresh(source: &Path) -> Result<PathBuf, SourceError> {
    root(source).inspect(|root| refresh(root))
}

fn listed(Name { schema, table }: Name) -> Listed {
    Listed { schema, table }
}

fn confined(source: &Path) -> Options {
    Options { within: Some(source.to_owned()), ..Options::default() }
}

async fn in_child(program: PathBuf, job: Job, limits: Limits) -> Result<String, String> {
    let (work, seconds, limit) = match job {
        Job::Tables { .. } | Job::Query { .. } => ("query", limits.query_seconds, "query_seconds"),
        _ => ("run", limits.run_seconds, "run_seconds"),
    };
    let mut command = tokio::process::Command::new(program);
    command.arg("measure").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let run = async {
        let mut child = command.spawn()?;
        // The pipe stays open to the end: by its closing, the child learns to cancel its query and exit.
        let mut input = child.stdin.take().ok_or(std::io::ErrorKind::BrokenPipe)?;
        input.write_all((serde_json::to_string(&(job, limits))? + "\n").as_bytes()).await?;
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(Duration::from_secs(seconds), run).await;
    let output = output.map_err(|_| format!("the {work} took over {seconds} s (the limit `{limit}`)"))?;
    let output = output.map_err(|error| format!("the {work} could not be started: {error}"))?;
    let [answer, complaint] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    match output.status.code() {
        Some(0) => return Ok(answer),
        Some(1) if !answer.is_empty() => return Err(answer),
        _ => tracing::warn!("a {work} ended with {}: {}", output.status, complaint.trim()),
    }
    Err(if complaint.contains("memory") || complaint.contains("alloc") {
        format!("the {work} needed over {} MiB of memory (the limit `run_mib`)", limits.run_mib)
    } else {
        format!("the {work} stopped before it finished ({}); the server's log has more", output.status)
    })
}
