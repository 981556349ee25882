//! A connection that runs statements, within a time limit, and cancels the one that it gives up on.

mod databricks;
mod http;
mod postgres;
mod spark;
mod spark_messages;
mod trino;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use hallmark_measure::SourceError;
use tokio::runtime::Runtime;
use tokio::time::{sleep, timeout};
pub(crate) use trino::Policies;

use crate::address::Secret;
use crate::{Address, Engine, Result, failure};

/// How long connecting may take, and cancelling.
const CONNECTING: Duration = Duration::from_secs(15);
const CANCELLING: Duration = Duration::from_secs(4);

static IS_STOPPING: AtomicBool = AtomicBool::new(false);
static RUNNING: AtomicUsize = AtomicUsize::new(0);

/// A statement's rows, with each cell as the engine spells it.
#[derive(Debug, Clone, Default)]
pub struct Answer {
    pub columns: Vec<Head>,
    pub rows: Vec<Row>,
}

#[derive(Debug, Clone)]
pub struct Head {
    pub name: String,
    pub shape: Shape,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Boolean,
    Exact,
    Float,
    Text,
}

pub(crate) type Row = Vec<Option<String>>;
/// Takes a row. An error ends the statement, and the session.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(Row) -> Result<(), Fault>;

/// How long a statement may go on, and the name of the limit that says so.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    pub since: Instant,
    pub seconds: u64,
    pub limit: &'static str,
}

/// Why a statement gave no answer.
#[derive(Debug, Clone)]
pub(crate) enum Fault {
    /// The engine refused the statement, and will take another. `detail` may quote a cell.
    Refused { cause: String, detail: Option<String> },
    /// It ran out of time. The engine will take another.
    Late(String),
    /// No statement can be run any more.
    Lost(String),
}

pub(crate) struct Session {
    link: Link,
    runtime: Runtime,
    engine: Engine,
    /// The source, for messages.
    label: String,
    secret: Option<Secret>,
    lost: Option<Fault>,
}

enum Link {
    Postgres(Box<postgres::Postgres>),
    Spark(Box<spark::Spark>),
    Databricks(databricks::Databricks),
    Trino(trino::Trino),
}

/// Cancels every statement that this process is running, and lets no other start. For use just before it exits.
pub fn stop() {
    IS_STOPPING.store(true, Ordering::SeqCst);
    let end = Instant::now() + CANCELLING;
    while RUNNING.load(Ordering::SeqCst) > 0 && Instant::now() < end {
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Session {
    pub fn open(address: &Address, is_ambient: bool, writes: bool) -> Result<Self> {
        let (secret, label) = (address.secret(is_ambient)?, address.to_string());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| failure(error.to_string()))?;
        let own = secret.as_ref();
        let connect = async {
            Ok(match address.engine {
                Engine::Postgres => {
                    Link::Postgres(postgres::Postgres::open(address, own, is_ambient, writes).await?.into())
                }
                Engine::Spark => Link::Spark(spark::Spark::open(address, own).await?.into()),
                Engine::Databricks => Link::Databricks(databricks::Databricks::new(address, own)?),
                Engine::Trino => Link::Trino(trino::Trino::new(address, own)?),
            })
        };
        let link = runtime.block_on(promptly(connect));
        let link = link.map_err(|fault: Fault| Fault::Lost(fault.told(true)).of(address.engine, &label, own))?;
        Ok(Self { link, runtime, engine: address.engine, label, secret, lost: None })
    }

    pub fn must_be_open(&self) -> Result<(), Fault> {
        self.lost.clone().map_or(Ok(()), Err)
    }

    /// Keeps what has been written, and goes on. Only PostgreSQL has a transaction.
    pub fn commit(&mut self) -> Result<(), Fault> {
        self.end("COMMIT")
    }

    /// Gives up PostgreSQL's snapshot and locks, and begins again.
    pub fn renew(&mut self) -> Result<(), Fault> {
        self.end("ROLLBACK")
    }

    fn end(&mut self, how: &'static str) -> Result<(), Fault> {
        self.must_be_open()?;
        let Link::Postgres(postgres) = &mut self.link else { return Ok(()) };
        let ended = self.runtime.block_on(promptly(postgres.end(how))).map_err(|fault| self.named(fault));
        // No statement may run outside a transaction of the session's kind.
        self.lost = ended.clone().err();
        ended
    }

    /// Those of the last statement, which only Trino may tell.
    pub fn policies(&self) -> Result<Option<Policies>, Fault> {
        let Link::Trino(trino) = &self.link else { return Ok(None) };
        self.runtime.block_on(promptly(trino.policies())).map_err(|fault| self.named(fault))
    }

    pub fn ask(&mut self, sql: &str, patience: Patience) -> Result<Answer, Fault> {
        let mut rows = Vec::new();
        let columns = self.run(sql, patience, &mut |row| {
            rows.push(row);
            Ok(())
        })?;
        Ok(Answer { columns, rows })
    }

    pub fn run(
        &mut self,
        sql: &str,
        Patience { since, seconds, limit }: Patience,
        each: Sink,
    ) -> Result<Vec<Head>, Fault> {
        self.must_be_open()?;
        if sql.contains('\0') {
            return Err(Fault::refused("a name or a value holds the character NUL"));
        }
        RUNNING.fetch_add(1, Ordering::SeqCst);
        let (link, allowed) =
            (&mut self.link, Duration::from_secs(seconds.min(2_000_000)).saturating_sub(since.elapsed()));
        let ran = self.runtime.block_on(async {
            let stopped = async {
                while !IS_STOPPING.load(Ordering::SeqCst) {
                    sleep(Duration::from_millis(25)).await;
                }
            };
            // PostgreSQL ends a late statement by itself, which keeps the transaction.
            let is_postgres = matches!(link, Link::Postgres(_));
            let ran = tokio::select! {
                biased;
                () = stopped => Err(Fault::Lost("the run was cancelled".to_owned())),
                ran = link.run(sql, allowed, each) => ran,
                () = sleep(if is_postgres { allowed + CANCELLING } else { allowed }) => Err(match is_postgres {
                    true => Fault::Lost(format!("it did not answer in {seconds} s (the limit `{limit}`)")),
                    false => Fault::Late(String::new()),
                }),
            };
            if ran.is_err() {
                let _ = timeout(CANCELLING, link.cancel()).await;
            }
            ran
        });
        RUNNING.fetch_sub(1, Ordering::SeqCst);
        let ran = ran.map_err(|fault| match fault {
            Fault::Late(_) => {
                Fault::Late(format!("the query took over {seconds} s (the limit `{limit}`), and was cancelled"))
            }
            other => self.named(other),
        });
        self.lost = ran.as_ref().err().filter(|fault| matches!(fault, Fault::Lost(_))).cloned();
        ran
    }

    fn named(&self, fault: Fault) -> Fault {
        fault.of(self.engine, &self.label, self.secret.as_ref())
    }
}

async fn promptly<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let silent = |_| Err(Fault::Lost(format!("it did not answer in {} s", CONNECTING.as_secs())));
    timeout(CONNECTING, work).await.unwrap_or_else(silent)
}

impl Drop for Session {
    fn drop(&mut self) {
        if let (Link::Spark(spark), None) = (&mut self.link, &self.lost) {
            let _ = self.runtime.block_on(async { timeout(CANCELLING, spark.release()).await });
        }
        if let (Link::Postgres(postgres), None) = (&mut self.link, &self.lost) {
            let _ = self.runtime.block_on(async { timeout(CANCELLING, postgres.close()).await });
        }
    }
}

impl Link {
    async fn run(&mut self, sql: &str, allowed: Duration, each: Sink<'_>) -> Result<Vec<Head>, Fault> {
        match self {
            Self::Postgres(own) => own.run(sql, allowed, each).await,
            Self::Spark(own) => own.run(sql, each).await,
            Self::Databricks(own) => own.run(sql, each).await,
            Self::Trino(own) => own.run(sql, each).await,
        }
    }

    /// Does nothing if the last statement has ended.
    async fn cancel(&mut self) {
        match self {
            Self::Postgres(own) => own.cancel().await,
            Self::Spark(own) => own.cancel().await,
            Self::Databricks(own) => own.cancel().await,
            Self::Trino(own) => own.cancel().await,
        }
    }
}

impl Fault {
    pub fn refused(cause: impl Into<String>) -> Self {
        Self::Refused { cause: cause.into(), detail: None }
    }

    /// The message. Only one who may see the rows is told the detail.
    pub fn told(self, has_detail: bool) -> String {
        match self {
            Self::Refused { cause, detail: Some(detail) } if has_detail => format!("{cause}: {detail}"),
            Self::Refused { cause, .. } | Self::Late(cause) | Self::Lost(cause) => cause,
        }
    }

    /// An error with each of its causes.
    fn lost(error: &(dyn std::error::Error + 'static)) -> Self {
        let mut causes: Vec<String> = Vec::new();
        for cause in std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string) {
            causes.extend(Some(cause).filter(|cause| causes.last().is_none_or(|last| !last.contains(cause))));
        }
        Self::Lost(causes.join(": "))
    }

    /// The same on one line, with its source named and its secret hidden.
    fn of(self, engine: Engine, label: &str, secret: Option<&Secret>) -> Self {
        let tidy = |text: String| {
            let text = secret.map_or(text.clone(), |secret| text.replace(secret.text(), "***"));
            text.trim().lines().next().unwrap_or_default().chars().take(400).collect::<String>()
        };
        match self {
            Self::Refused { cause, detail } => {
                Self::Refused { cause: format!("{} says: {}", engine.name(), tidy(cause)), detail: detail.map(tidy) }
            }
            Self::Lost(cause) => Self::Lost(format!("{label} cannot be read: {}", tidy(cause))),
            late => late,
        }
    }
}

impl From<Fault> for SourceError {
    fn from(fault: Fault) -> Self {
        failure(fault.told(false))
    }
}

impl From<SourceError> for Fault {
    fn from(error: SourceError) -> Self {
        Self::Lost(error.to_string())
    }
}

impl Shape {
    /// By the name that any of the engines has for a type.
    fn of(type_name: &str) -> Self {
        match type_name.split('(').next().unwrap_or_default().to_lowercase().as_str() {
            "bool" | "boolean" => Self::Boolean,
            "int2" | "int4" | "int8" | "numeric" | "decimal" | "tinyint" | "smallint" | "int" | "integer"
            | "bigint" | "byte" | "short" | "long" => Self::Exact,
            "float4" | "float8" | "real" | "float" | "double" => Self::Float,
            _ => Self::Text,
        }
    }
}

impl Answer {
    /// The cells of the column that is called one of `names`, in any letter case.
    pub(crate) fn column(&self, names: &[&str]) -> Vec<String> {
        let position =
            self.columns.iter().position(|head| names.iter().any(|name| head.name.eq_ignore_ascii_case(name)));
        self.rows.iter().map(|row| position.and_then(|own| row.get(own)?.clone()).unwrap_or_default()).collect()
    }
}
