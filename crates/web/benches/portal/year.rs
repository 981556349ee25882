//! A year in which every table is run each day. Of each 100 tables, 70 are certified and 35 have an incident.
//!
//! The decisions and incidents go through the server. The routine runs are written straight to its database: those of
//! the last days each with its own report, and the older ones as copies of the first of these, without the report.
//! `HALLMARK_BENCH_DAYS` cuts the routine runs to fewer days.

use std::path::Path;
use std::sync::atomic::Ordering;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::{Contract, Report};
use hallmark_governance::{Actor, Origin, Role};
use hallmark_service::{App, NewCertification};
use hallmark_store::{Run, Store};
use sqlx::Connection;

use crate::estate::{
    Clock, OWNER, name, {self},
};

const DAYS: i64 = 365;

pub fn end() -> DateTime<Utc> {
    "2026-12-15T12:00:00Z".parse().unwrap()
}

/// The runs of the last `whole_days` have their own reports.
pub async fn live(home: &Path, whole_days: i64) {
    let tables = estate::tables();
    for table in 0..tables {
        let path = home.join(name(table).replace('.', "/"));
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, "")).unwrap();
    }
    std::fs::write(home.join("hallmark.toml"), "[sources.lake]\nurl = 'lake'\n").unwrap();
    let clock = Clock::at(end() - TimeDelta::days(DAYS));
    let app = estate::open(home, &clock).await;
    let mut people = Vec::new();
    for (email, roles) in [(OWNER, &[Role::Owner, Role::Admin][..]), ("engineer@example.com", &[Role::Engineer])] {
        people.push(
            app.identity
                .actor_of_token(&app.identity.add_account(email, roles, &[], false, 1).await.unwrap().token)
                .await
                .unwrap(),
        );
    }
    let (owner, engineer) = (&people[0], &people[1]);
    for table in 0..tables {
        app.contracts.put_contract(engineer, &name(table), estate::contract(table).as_bytes()).await.unwrap();
        // The audit refuses a table that has runs, but no result in the log.
        app.runs.run_and_wait(engineer, &name(table)).await.unwrap();
    }
    for day in 0..350 {
        clock.turn_to(end() - TimeDelta::days(350 - day as i64));
        let share = |of_thousand: usize| day * tables * of_thousand / 1000..(day + 1) * tables * of_thousand / 1000;
        for table in share(2) {
            request(&app, owner, table, "certified").await;
        }
        for table in share(1).map(|turn| turn * 7919 % tables) {
            estate::IS_FAILING.store(true, Ordering::Relaxed);
            app.runs.run_and_wait(engineer, &name(table)).await.unwrap();
            clock.turn_to(app.moment().now + TimeDelta::minutes(5));
            app.runs.run_and_wait(engineer, &name(table)).await.unwrap();
        }
    }
    write_runs(home, whole_days).await;
    clock.turn_to(end() - TimeDelta::minutes(1));
    let events: Vec<_> = (0..tables).filter_map(|table| estate::lineage(table, app.moment().now)).collect();
    for batch in events.chunks(1000) {
        let batch = batch.iter().map(|event| serde_json::value::to_raw_value(event).unwrap());
        app.lineage.take_events(engineer, batch.collect()).await.unwrap();
    }
    for table in tables * 70 / 100..tables * 73 / 100 {
        request(&app, engineer, table, "pending_review").await;
    }
    for table in (5..tables).step_by(100) {
        estate::IS_FAILING.store(true, Ordering::Relaxed);
        app.runs.run_and_wait(engineer, &name(table)).await.unwrap();
    }
    app.close().await;
}

async fn request(app: &App, actor: &Actor, table: usize, status: &str) {
    app.runs.run_and_wait(actor, &name(table)).await.unwrap();
    let request =
        NewCertification { table_fqn: name(table), status: Some(status.to_owned()), ..NewCertification::default() };
    app.certification.request_certification(actor, request).await.unwrap();
}

async fn write_runs(home: &Path, whole_days: i64) {
    let (path, key) = (home.join("hallmark.db"), std::fs::read(home.join("hallmark.key")).unwrap());
    let store = Store::open(&path, &key).await.unwrap();
    let of_table = |table| {
        let text = estate::contract(table);
        (hallmark_proof::sha256(&text), estate::report(&Contract::load(&text, &Default::default()).unwrap(), end()))
    };
    let reports: Vec<_> = (0..estate::tables()).map(of_table).collect();
    for ago in (0..whole_days).rev() {
        let (mut transaction, at) = (store.write().await.unwrap(), end() - TimeDelta::days(ago) - TimeDelta::hours(6));
        for (table, (contract, report)) in reports.iter().enumerate() {
            let (id, fqn, started_by) =
                (format!("run_{ago}_{table}"), name(table).parse().unwrap(), "hallmark".to_owned());
            let run = Run {
                id,
                fqn,
                started_by,
                started_at: at,
                contract: contract.clone(),
                finished_at: None,
                origin: Origin::default(),
                report: None,
            };
            transaction.begin_run(&run).await.unwrap();
            transaction.finish_run(&run, &Report { checked_at: at, ..report.clone() }, at).await.unwrap();
        }
        transaction.commit().await.unwrap();
    }
    store.close().await;
    let mut database = sqlx::SqliteConnection::connect(&format!("sqlite:{}", path.display())).await.unwrap();
    sqlx::raw_sql("PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000").execute(&mut database).await.unwrap();
    for days in 1..=std::env::var("HALLMARK_BENCH_DAYS").map_or(DAYS, |days| days.parse().unwrap()) - whole_days {
        let copy = sqlx::query(
            "INSERT INTO runs (id, position, dataset, started_by, started_at, contract, finished_at, outcome, rules, summary, mark)
             SELECT 'old_' || $1 || id, position + $1 * 1000000, dataset, started_by, started_at - $2, contract, finished_at - $2, outcome, rules, summary, mark
             FROM runs WHERE id GLOB $3", );
        copy.bind(days)
            .bind(TimeDelta::days(days).num_microseconds())
            .bind(format!("run_{}_*", whole_days - 1))
            .execute(&mut database)
            .await
            .unwrap();
    }
    database.close().await.unwrap();
}
