//! The server's sources, which are folders. A table is measured by a child process, within limits.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use hallmark_contract::Report;
use hallmark_measure::{SourceError, names};
use hallmark_scan::{Options, find_schema, find_table, is_one_table, list_tables, table_name};
use hallmark_service::{Job, Listed, Measuring, Warehouse};
use tokio::io::AsyncWriteExt;

/// The schema of the tables at the top of a source.
const DEFAULT_SCHEMA: &str = "default";

pub struct Folders {
    /// This binary.
    program: PathBuf,
}

impl Folders {
    pub fn new() -> std::io::Result<Self> {
        // On Linux this stays the running program, even once an upgrade has replaced its file.
        let running = Path::new("/proc/self/exe");
        Ok(Self { program: if running.exists() { running.to_owned() } else { std::env::current_exe()? } })
    }
}

impl Warehouse for Folders {
    fn list(&self, source: &Path) -> Result<Vec<Listed>, SourceError> {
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
        Ok(listed)
    }

    fn find(&self, source: &Path, schema: &str, table: &str) -> Result<Listed, SourceError> {
        let path = locate(source, schema, table)?;
        let schema = path.parent().filter(|folder| *folder != source).map_or(DEFAULT_SCHEMA.to_owned(), table_name);
        Ok(Listed { schema, table: table_name(&path) })
    }

    fn measure(&self, job: Job) -> Measuring {
        Box::pin(in_child(self.program.clone(), job))
    }
}

/// The path of a table. Names are matched against what the folders hold, so no name can lead out of them.
pub fn locate(source: &Path, schema: &str, table: &str) -> Result<PathBuf, SourceError> {
    let in_schema = || find_table(&find_schema(source, schema)?, table);
    if names::fold(schema) != DEFAULT_SCHEMA {
        return in_schema();
    }
    match find_table(source, table) {
        Ok(path) if is_one_table(&path, None, &confined(source)) => Ok(path),
        Ok(_) => Err(SourceError::NoSuchTable(format!("`{table}` is a schema, not a table"))),
        Err(error @ SourceError::NoSuchTable(_)) => in_schema().map_err(|_| error),
        Err(error) => Err(error),
    }
}

pub fn confined(source: &Path) -> Options {
    Options { within: Some(source.to_owned()), ..Options::default() }
}

async fn in_child(program: PathBuf, job: Job) -> Result<Report, String> {
    let limits = job.limits;
    let mut command = tokio::process::Command::new(program);
    command.arg("measure").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let run = async {
        let mut child = command.spawn()?;
        // The pipe stays open to the end: by its closing, the child learns that the server has gone.
        let mut input = child.stdin.take().ok_or(std::io::ErrorKind::BrokenPipe)?;
        input.write_all((serde_json::to_string(&job)? + "\n").as_bytes()).await?;
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(Duration::from_secs(limits.run_seconds), run).await;
    let output = output.map_err(|_| format!("the run took over {} s (the limit `run_seconds`)", limits.run_seconds))?;
    let output = output.map_err(|error| format!("the run could not be started: {error}"))?;
    serde_json::from_slice(&output.stdout).map_err(|_| {
        let complaint = String::from_utf8_lossy(&output.stderr);
        tracing::warn!("a run ended with {}: {}", output.status, complaint.trim());
        if complaint.contains("memory") || complaint.contains("alloc") {
            format!("the run needed over {} MiB of memory (the limit `run_mib`)", limits.run_mib)
        } else {
            format!("the run stopped before it finished ({}); the server's log has more", output.status)
        }
    })
}
