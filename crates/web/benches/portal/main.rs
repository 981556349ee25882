//! Every page of the portal, over HTTP on loopback and on a real database: 10,000 tables with a year of runs.
//!
//! `HALLMARK_BENCH_HOME` names a folder that keeps the database between runs, since making it takes minutes.

mod estate;
mod year;

use std::time::{Duration, Instant};

use estate::name;

const REQUESTS: usize = 100;
/// As far back as a page looks.
const WHOLE_DAYS: i64 = 47;

/// `{table}` is another table each time, `{words}` another search, and `{n}` a number from 1 to 20.
const PAGES: [&str; 30] = [
    "/governance",
    "/governance/outcomes?by=month",
    "/governance/signs?sign=needless&page={n}",
    "/governance/certifications?page={n}",
    "/governance/certifications?q=finance&status=certified&sort=-review",
    "/governance/certifications?certify=new",
    "/governance/approvals?page={n}",
    "/governance/changes",
    "/governance/changes?actor=owner@example.com&kind=certified&from=2026-01-{n}&to=2026-11-30",
    "/governance/contracts?sort=-saved&page={n}",
    "/governance/contracts/{table}",
    "/governance/contracts/{table}/edit",
    "/governance/sla?page={n}",
    "/governance/search?q={words}",
    "/ai-assistant?q=which+table+has+the+{words}",
    "/explore?page={n}",
    "/data-quality/catalog-browser?sort=-score&page={n}",
    "/datasets/{table}",
    "/runs/{run}",
    "/incidents",
    "/incidents/{incident}",
    "/inbox",
    "/tasks",
    "/tokens",
    "/audit",
    "/verify",
    "/policies",
    "/admin/people",
    "/admin/sources",
    "/admin/outbox",
];

fn main() {
    let (temporary, runtime) = (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
    let home = std::env::var_os("HALLMARK_BENCH_HOME").map_or(temporary.path().to_owned(), Into::into);
    if !home.join("hallmark.db").exists() {
        runtime.block_on(year::live(&home, WHOLE_DAYS));
    }
    let (started, clock) = (Instant::now(), estate::Clock::at(year::end()));
    let (app, url, token) = runtime.block_on(async {
        let (app, listener) =
            (estate::open(&home, &clock).await, tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (url, token) = (
            format!("http://{}", listener.local_addr().unwrap()),
            app.identity.new_token(estate::OWNER, 9, false).await.unwrap().token,
        );
        tokio::spawn(axum::serve(listener, hallmark_web::router(app.clone())).into_future());
        (app, url, token)
    });
    let http = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).timeout(None).build().unwrap();
    let get = |path: &str| {
        http.get(format!("{url}{path}")).bearer_auth(&token).send().unwrap().error_for_status().unwrap().text().unwrap()
    };
    let timed = |path: &str| {
        let started = Instant::now();
        get(path);
        started.elapsed()
    };
    let listening = started.elapsed();
    get("/governance");
    let first = started.elapsed();
    let incidents: serde_json::Value =
        serde_json::from_str(&get(&format!("/api/v1/incidents?limit={REQUESTS}"))).unwrap();
    println!("| Page | Median | 95th percentile |\n|---|---|---|");
    for page in PAGES {
        let path = |turn: usize| {
            let of_incident = |field: &str| incidents["items"][turn][field].as_str().unwrap();
            let page =
                page.replace("{table}", &name(turn * 97 % estate::tables())).replace("{words}", &estate::search(turn));
            page.replace("{n}", &format!("{:02}", turn % 20 + 1))
                .replace("{run}", of_incident("run"))
                .replace("{incident}", of_incident("incident_id"))
        };
        let mut times: Vec<Duration> = (0..REQUESTS).map(|turn| timed(&path(turn))).collect();
        times.sort();
        println!("| `{page}` | {:.1?} | {:.1?} |", times[REQUESTS / 2], times[REQUESTS * 95 / 100]);
    }
    println!("\nFrom the start to listening: {listening:.1?}, and to the first overview: {first:.1?}");
    let midnight = year::end() + chrono::TimeDelta::hours(12);
    clock.turn_to(midnight - chrono::TimeDelta::minutes(1));
    runtime.block_on(app.scheduler.prepare_pages()).unwrap();
    clock.turn_to(midnight);
    println!("The first overview after midnight: {:.1?}", timed("/governance"));
    runtime.block_on(app.close());
}
