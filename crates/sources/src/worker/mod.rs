//! The worker: a child process of the server that does one job, within limits on time and memory.
//!
//! It reads the job as one line of JSON on standard input. It writes the answer and exits 0, or writes a
//! [`SourceError`] and exits 1.

mod jobs;
mod tags;

use std::ffi::OsString;
use std::io;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::Duration;

use hallmark_measure::{Limits, SourceError, TableName};
use hallmark_warehouse::{Job, Warehouse, Working};
use tokio::io::AsyncWriteExt;

use crate::{Result, SourceSpec, discovery, failure, signals};

static LAUNCHER: OnceLock<Vec<OsString>> = OnceLock::new();

pub struct Worker {
    /// The command that starts Hallmark; `None` if jobs run in this process.
    program: Option<Vec<OsString>>,
}

impl Worker {
    /// Names the command that starts Hallmark, where the running program is another, such as Python.
    pub fn start_with(command: Vec<OsString>) {
        LAUNCHER.get_or_init(|| command);
    }

    pub fn in_child_process() -> io::Result<Self> {
        // On Linux this stays the running program, even after an upgrade has replaced its file.
        let running = Path::new("/proc/self/exe");
        let running = if running.exists() { running.to_owned() } else { std::env::current_exe()? };
        Ok(Self { program: Some(LAUNCHER.get().cloned().unwrap_or(vec![running.into()])) })
    }

    /// This worker has no limits, so use it only for tables that this program wrote itself.
    pub fn in_this_process() -> Self {
        Self { program: None }
    }
}

impl Warehouse for Worker {
    fn ping(&self, source: &SourceSpec) -> Result<()> {
        discovery::ping(source)
    }

    fn list(&self, source: &SourceSpec) -> Result<Vec<TableName>> {
        discovery::list(source)
    }

    fn find(&self, source: &SourceSpec, schema: &str, table: &str) -> Result<TableName> {
        discovery::find(source, schema, table)
    }

    fn change_markers(
        &self,
        source: &SourceSpec,
        tables: &[TableName],
    ) -> Result<Vec<Option<hallmark_measure::ChangeMarker>>> {
        discovery::change_markers(source, tables)
    }

    fn exact_markers(&self, source: &SourceSpec, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        discovery::exact_markers(source, tables)
    }

    fn work(&self, job: Job, limits: Limits) -> Working {
        match self.program.clone() {
            Some(program) => Box::pin(in_child(program, job, limits)),
            None => Box::pin(async move {
                tokio::task::spawn_blocking(move || jobs::answer(job, limits)).await.map_err(failure)?
            }),
        }
    }
}

/// Runs one job in the child process. Returns whether it succeeded.
pub fn serve_job() -> io::Result<bool> {
    signals::ignore();
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let (job, limits): (Job, Limits) = serde_json::from_str(&line)?;
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        signals::cancel_and_exit();
    });
    #[cfg(unix)]
    {
        let (_, hard_limit) = rlimit::Resource::DATA.get()?;
        rlimit::Resource::DATA.set(hard_limit.min(Limits::bytes(limits.run_mib) as u64), hard_limit)?;
        rlimit::Resource::CORE.set(0, 0)?;
    }
    let answer = jobs::answer(job, limits);
    let has_answer = answer.is_ok();
    io::stdout().write_all(answer.or_else(|error| serde_json::to_string(&error))?.as_bytes())?;
    io::stdout().flush().map(|()| has_answer)
}

async fn in_child(program: Vec<OsString>, job: Job, limits: Limits) -> Result<String> {
    let (work, seconds, limit) = match job {
        Job::Tables { .. } | Job::Query { .. } => ("query", limits.query_seconds, "query_seconds"),
        _ => ("run", limits.run_seconds, "run_seconds"),
    };
    let mut command = tokio::process::Command::new(&program[0]);
    command.args(&program[1..]).arg("measure").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let run = async {
        let mut child = command.spawn()?;
        // The pipe stays open to the end. When it closes, the child cancels its query and exits.
        let mut input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all((serde_json::to_string(&(job, limits))? + "\n").as_bytes()).await?;
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(Duration::from_secs(seconds), run).await;
    let output = output
        .map_err(|_| SourceError::OverLimit(format!("the {work} took over {seconds} s (the limit `{limit}`)")))?;
    let output = output.map_err(|error| failure(format!("the {work} could not be started: {error}")))?;
    let [answer, complaint] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    match output.status.code() {
        Some(0) => return Ok(answer),
        Some(1) if let Ok(error) = serde_json::from_str(&answer) => return Err(error),
        _ => tracing::warn!("a {work} ended with {}: {}", output.status, complaint.trim()),
    }
    Err(if complaint.contains("memory") || complaint.contains("alloc") {
        SourceError::OverLimit(format!("the {work} needed over {} MiB of memory (the limit `run_mib`)", limits.run_mib))
    } else {
        failure(format!("the {work} stopped before it finished ({}); the server's log has more", output.status))
    })
}
