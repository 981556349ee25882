//! Opens a server's folder, and runs the HTTP server and background tasks until a stop signal.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::Utc;
use hallmark_service::{App, Config, Error};
use hallmark_sources::{Worker, signals};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tracing_subscriber::EnvFilter;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";
const TICK: Duration = Duration::from_secs(1);
/// How long after a start the schedule waits for the portal's lists.
const PAGES_FIRST: Duration = Duration::from_secs(2);
/// How often the server audits itself, prunes old runs and checks that certified versions can still be read.
const HOUSEKEEPING: Duration = Duration::from_secs(6 * 3600);

/// How long runs in progress may take to finish, once the server is told to stop.
const DRAINING: Duration = Duration::from_secs(20);
/// How long requests may take after that.
const GRACE: Duration = Duration::from_secs(5);

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let filter = EnvFilter::try_from_env("HALLMARK_LOG").unwrap_or_else(|_| EnvFilter::new("error,hallmark=info"));
    // The MCP library would log whole answers, with their rows.
    let filter = filter.add_directive("rmcp=error".parse()?);
    // By default a failure to write a log line, as on a full disk, is itself reported, which would panic.
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(anstream::stderr)
        .log_internal_errors(false)
        .with_target(false);
    let _ = match std::env::var("HALLMARK_LOG_FORMAT").unwrap_or_default().as_str() {
        "json" => log.json().flatten_event(true).try_init(),
        "" | "text" => log.try_init(),
        _ => anyhow::bail!("HALLMARK_LOG_FORMAT is `text` or `json`"),
    };

    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(work);
    runtime.shutdown_timeout(GRACE);
    result
}

pub fn load_config(home: &Path) -> Result<Config> {
    Config::load(home, hallmark_sources::parse).map_err(anyhow::Error::msg)
}

pub async fn open(home: &Path, config: Config) -> Result<App> {
    Ok(App::open(home, config, Arc::new(Worker::in_child_process()?), Arc::new(Utc::now)).await?)
}

/// Binds `address`, and returns a URL that a browser on this machine can open.
pub async fn listen(address: &str) -> Result<(TcpListener, String)> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; --listen takes another HOST:PORT"))?;
    let bound = listener.local_addr()?;
    let shown = if bound.ip().is_unspecified() { SocketAddr::from(([127, 0, 0, 1], bound.port())) } else { bound };
    Ok((listener, format!("http://{shown}")))
}

pub async fn serve(app: App, listener: TcpListener, tls: Option<tokio_rustls::TlsAcceptor>) -> Result<()> {
    let schedule = |app: App| async move {
        // The first tick goes through every table, and would keep the first list waiting. `pages` logs a failure.
        let scheduler = app.scheduler.clone();
        let _ = tokio::time::timeout(PAGES_FIRST, tokio::spawn(async move { scheduler.prepare_pages().await })).await;
        loop {
            app.scheduler.tick().await;
            tokio::time::sleep(TICK).await;
        }
    };
    // Separate from the scheduler, so that a revocation notice does not wait for a tick over a thousand tables.
    let deliver = |app: App| async move {
        loop {
            match app.notifications.deliver().await {
                // The scheduler already logs that the store is unavailable, once.
                Ok(_) | Err(Error::StoreUnavailable) => {}
                Err(error) => tracing::error!("the outbox cannot be read: {error}"),
            }
            tokio::time::sleep(TICK).await;
        }
    };
    let pages = |app: App| async move {
        loop {
            let prepared = app
                .scheduler
                .prepare_pages()
                .await
                .inspect_err(|error| tracing::error!("the portal's lists cannot be made: {error}"));
            tokio::time::sleep(if prepared.is_ok() { TICK } else { TICK * 60 }).await;
        }
    };
    let housekeeping = |app: App| async move {
        for round in 0.. {
            let _ = app
                .scheduler
                .run_housekeeping(round == 0)
                .await
                .inspect_err(|error| tracing::error!("housekeeping failed: {error}"));
            tokio::time::sleep(HOUSEKEEPING).await;
        }
    };
    let lease = async {
        loop {
            tokio::time::sleep(app.lease() / 6).await;
            let _ =
                app.renew_lease().await.inspect_err(|error| tracing::debug!("the lease cannot be renewed: {error}"));
        }
    };
    let ((drained, is_drained), idle) =
        (tokio::sync::watch::channel(()), Duration::from_secs(app.config.limits.idle_seconds));
    let serving = crate::connections::serve(listener, tls, hallmark_web::router(app.clone()), idle, is_drained);
    // Each loop has its own task, so that one blocked on the database or a lock cannot delay the lease's renewal.
    let mut tasks = JoinSet::new();
    tasks.spawn(schedule(app.clone()));
    tasks.spawn(deliver(app.clone()));
    tasks.spawn(pages(app.clone()));
    tasks.spawn(housekeeping(app.clone()));

    let stopping = async {
        signals::stop_signal().await;
        app.begin_to_stop();
        let end = Instant::now() + DRAINING;
        while app.runs_in_progress() > 0 && Instant::now() < end {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        app.abandon_runs();
        drop(drained);
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        () = serving => {}
        Some(ended) = tasks.join_next() => ended?,
        () = lease => {}
        () = stopping => {}
    }
    tasks.shutdown().await;
    let closing = async {
        let _ = app.insights.store_uses().await;
        app.close().await;
    };
    let _ = tokio::time::timeout(GRACE, closing).await;
    Ok(())
}
