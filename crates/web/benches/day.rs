//! A server's day on a moved clock, after a year of daily runs: every table is run, and every job reports its lineage.
//!
//! `HALLMARK_BENCH_HOME` names a folder that keeps the database. Each use of it lives the next day. If that folder's
//! database has been moved to PostgreSQL, the day is lived there.

#[expect(dead_code, reason = "the portal's benchmark uses the rest")]
#[path = "portal/estate.rs"]
mod estate;
#[path = "portal/year.rs"]
mod year;

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_service::App;

/// How far the clock jumps while the server has nothing to do. While it works, the clock keeps real time.
const IDLE_STEP: TimeDelta = TimeDelta::hours(1);

fn main() {
    let (temporary, runtime) = (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
    let home = std::env::var_os("HALLMARK_BENCH_HOME").map_or(temporary.path().to_owned(), Into::into);
    if !home.join("clock").exists() {
        runtime.block_on(year::live(&home, 2));
        std::fs::write(home.join("clock"), year::end().to_rfc3339()).unwrap();
    }
    let start: DateTime<Utc> = std::fs::read_to_string(home.join("clock")).unwrap().parse().unwrap();
    std::fs::write(home.join("clock"), (start + TimeDelta::days(1)).to_rfc3339()).unwrap();
    runtime.block_on(live(&home, start));
}

async fn live(home: &Path, start: DateTime<Utc>) {
    let clock = estate::Clock::at(start);
    println!("| Work, for {} tables | Time | For each table |\n|---|---|---|", estate::tables());
    let app = timed("The start", estate::open(home, &clock)).await;
    timed("The first list", app.scheduler.prepare_pages()).await.unwrap();
    timed("The first look at every table", pass(&app, &clock, start + IDLE_STEP)).await;
    estate::RUNS.store(0, Ordering::Relaxed);
    timed("The day's runs and ticks", pass(&app, &clock, start + TimeDelta::days(1))).await;
    assert!(estate::RUNS.load(Ordering::Relaxed) >= estate::tables(), "not every table was run");
    timed("A lineage event from each job, one at a time", report_lineage(&app)).await;
    timed("Housekeeping, with its audit", app.scheduler.run_housekeeping(false)).await.unwrap();
    app.close().await;
}

/// Does what the server's loops do, until a time.
async fn pass(app: &App, clock: &estate::Clock, end: DateTime<Utc>) {
    let mut running = Vec::new();
    while app.moment().now < end || !running.is_empty() {
        let started = Instant::now();
        app.renew_lease().await.unwrap();
        running.extend(app.scheduler.tick().await);
        app.scheduler.prepare_pages().await.unwrap();
        app.notifications.deliver().await.unwrap();
        let all_done = async {
            while let Some(task) = running.last_mut() {
                task.await.unwrap();
                running.pop();
            }
        };
        let step = match tokio::time::timeout(Duration::from_secs(1), all_done).await {
            Ok(()) => IDLE_STEP.min(end - app.moment().now).max(TimeDelta::zero()),
            Err(_) => TimeDelta::from_std(started.elapsed()).unwrap(),
        };
        clock.turn_to(app.moment().now + step);
    }
}

async fn report_lineage(app: &App) {
    let token = app.identity.new_token("engineer@example.com", 1, false).await.unwrap().token;
    let engineer = app.identity.actor_of_token(&token).await.unwrap();
    for mut event in (0..estate::tables()).filter_map(|table| estate::lineage(table, app.moment().now)) {
        event["run"]["runId"] = format!("{} {}", event["job"]["name"], app.moment().today()).into();
        app.lineage.take_events(&engineer, vec![serde_json::value::to_raw_value(&event).unwrap()]).await.unwrap();
    }
}

async fn timed<T>(label: &str, work: impl Future<Output = T>) -> T {
    let (started, result) = (Instant::now(), work.await);
    let took = started.elapsed();
    println!("| {label} | {took:.1?} | {:.2} ms |", took.as_secs_f64() * 1000.0 / estate::tables() as f64);
    result
}
