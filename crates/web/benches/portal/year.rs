//! A year in which 7,000 tables are certified and 3,500 incidents come and go, and every table is run each day.
//!
//! The decisions and incidents go through the server. The routine runs are written straight to its database: those of
//! the last 47 days, which is as far as a page looks back, each with its own report; the older ones as copies of the
//! first of these, without the report.

use std::path::Path;
use std::sync::atomic::Ordering;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::{Contract, Report};
use hallmark_governance::{Actor, Origin, Role};
use hallmark_service::{App, NewCertification};
use hallmark_store::{Run, Store};
use sqlx::Connection;

use crate::estate::{
    Clock, OWNER, TABLES, name, {self},
};

const DAYS: i64 = 365;
const WHOLE_DAYS: i64 = 47;

pub fn end() -> DateTime<Utc> {
    "2026-12-15T12:00:00Z".parse().unwrap()
}

pub async fn live(home: &Path) {
    for table in 0..TABLES {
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
    for table in 0..TABLES {
        app.contracts.put_contract(engineer, &name(table), estate::contract(table).as_bytes()).await.unwrap();
    }
    for day in 0..350 {
        clock.turn_to(end() - TimeDelta::days(350 - day as i64));
        for table in (0..20).map(|turn| day * 20 + turn) {
            request(&app, owner, table, "certified").await;
        }
        for table in (0..10).map(|turn| (day * 10 + turn) * 7919 % TABLES) {
            estate::IS_FAILING.store(true, Ordering::Relaxed);
            app.runs.run_and_wait(engineer, &name(table)).await.unwrap();
            clock.turn_to(app.moment().now + TimeDelta::minutes(5));
            app.runs.run_and_wait(engineer, &name(table)).await.unwrap();
        }
    }
    write_runs(home).await;
    clock.turn_to(end() - TimeDelta::minutes(1));
    let events = (0..TABLES).filter_map(|table| estate::lineage(table, app.moment().now));
    app.lineage
        .take_events(engineer, events.map(|event| serde_json::value::to_raw_value(&event).unwrap()).collect())
        .await
        .unwrap();
    for table in 7000..7300 {
        request(&app, engineer, table, "pending_review").await;
    }
    for table in (5..TABLES).step_by(100) {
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

async fn write_runs(home: &Path) {
    let (path, key) = (home.join("hallmark.db"), std::fs::read(home.join("hallmark.key")).unwrap());
    let store = Store::open(&path, &key).await.unwrap();
    let of_table = |table| {
        let text = estate::contract(table);
        (hallmark_proof::sha256(&text), estate::report(&Contract::load(&text, &Default::default()).unwrap(), end()))
    };
    let reports: Vec<_> = (0..TABLES).map(of_table).collect();
    for ago in (0..WHOLE_DAYS).rev() {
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
    for days in 1..=DAYS - WHOLE_DAYS {
        let copy = sqlx::query(
            "INSERT INTO runs (id, position, dataset, started_by, started_at, contract, finished_at, outcome, rules, summary, mark)
             SELECT 'old_' || $1 || id, position + $1 * 1000000, dataset, started_by, started_at - $2, contract, finished_at - $2, outcome, rules, summary, mark
             FROM runs WHERE id GLOB 'run_46_*'",
        );
        copy.bind(days).bind(TimeDelta::days(days).num_microseconds()).execute(&mut database).await.unwrap();
    }
    database.close().await.unwrap();
}
