//! Lineage at size, over HTTP on loopback and on a real database: 10,000 tables of 30 columns, 20 levels deep.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hallmark_governance::Role;
use hallmark_service::{App, Config};
use serde_json::{Value, json};

const LEVELS: usize = 20;
const WIDTH: usize = 500;
const COLUMNS: usize = 30;
const BATCH: usize = 100;
/// How many tables of the top and of the bottom level are asked about.
const ASKED: usize = 100;

struct Client {
    http: reqwest::blocking::Client,
    url: String,
    token: String,
}

fn main() {
    let (home, runtime) = (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
    let (app, client) = runtime.block_on(serve(home.path()));
    let client = Client {
        http: reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).timeout(None).build().unwrap(),
        url: client.0,
        token: client.1,
    };
    let origins: Vec<_> = (0..WIDTH).map(|position| name(0, position)).collect();
    client.post("lineage/origins", json!({"names": origins}).to_string());
    println!("| Measure | Result |\n|---|---|");
    send_events(&client, "Events that are new", 1);
    let rows: String = (0..LEVELS * WIDTH)
        .map(|table| format!("{},certified,owner@example.com\n", name(table / WIDTH, table % WIDTH)))
        .collect();
    client.post("imports", format!("table_fqn,status,owner\n{rows}"));
    send_events(&client, "The next night's, with every table certified", 2);

    let ask = |route: &str, level| {
        let timed =
            (0..ASKED).map(|position| timed(|| client.get(&format!("datasets/{}/{route}", name(level, position)))));
        let (mut times, answers): (Vec<_>, Vec<_>) = timed.unzip();
        times.sort();
        (
            format!("{:.0?} median, {:.0?} worst", times[ASKED / 2], times[ASKED - 1]),
            answers.iter().map(|answer| parse(answer)).collect::<Vec<_>>(),
        )
    };
    let (times, answers) = ask("lineage", LEVELS - 1);
    assert!(answers.iter().all(|answer| answer["coverage"] == 1.0));
    println!("| Coverage of a table at the bottom, with each column's path | {times} |");
    let (times, answers) = ask("impact", 0);
    let (top, below) = answers
        .iter()
        .map(|answer| (&answer["fqn"], answer["downstream"].as_array().unwrap()))
        .max_by_key(|(_, below)| below.len())
        .unwrap();
    println!("| Impact of a table at the top, on up to {} tables | {times} |", below.len());

    let dataset = |fqn: &Value| parse(&client.get(&format!("datasets/{}", fqn.as_str().unwrap())));
    let cert_id = dataset(top)["certification"]["cert_id"].as_str().unwrap().to_owned();
    let (took, state) = timed(|| {
        client.post(&format!("certifications/{cert_id}/revoke"), json!({"reason": "A benchmark"}).to_string());
        dataset(&below[below.len() - 1]["dataset"])["badge"]["state"].clone()
    });
    assert!(state == "at_risk" && below.iter().all(|row| dataset(&row["dataset"])["badge"]["state"] == "at_risk"));
    println!("| Revoking it, until the deepest badge is read as amber | {took:.0?} |");
    println!(
        "| The scheduler's logging of all those badges, with their notices | {:.1?} |",
        timed(|| runtime.block_on(app.scheduler.tick())).0
    );
    runtime.block_on(app.close());
    println!("| Starting the server on that graph | {:.1?} |", timed(|| runtime.block_on(open(home.path()))).0);
}

fn send_events(client: &Client, label: &str, night: usize) {
    let events: Vec<_> =
        (WIDTH..LEVELS * WIDTH).map(|table| event(table / WIDTH, table % WIDTH, night).to_string()).collect();
    let bodies: Vec<_> = events.chunks(BATCH).map(|batch| format!("[{}]", batch.join(","))).collect();
    let (took, ()) = timed(|| {
        bodies.into_iter().for_each(|body| assert_eq!(parse(&client.post("lineage/batch", body))["status"], "success"))
    });
    println!("| {label}, in batches of {BATCH} | {:.0} a second |", events.len() as f64 / took.as_secs_f64());
}

/// Each column is made from one column of each of two tables of the level above.
fn event(level: usize, position: usize, night: usize) -> Value {
    let parents = [position, (position * 31 + level * 17 + 1) % WIDTH].map(|parent| name(level - 1, parent));
    let made = |column: usize| {
        let input = |(shift, parent): (usize, &String)| json!({"namespace": "hallmark", "name": parent, "field": format!("column_{}", (column + shift * 7) % COLUMNS)});
        (format!("column_{column}"), json!({"inputFields": parents.iter().enumerate().map(input).collect::<Vec<_>>()}))
    };
    let schema: Vec<_> =
        (0..COLUMNS).map(|column| json!({"name": format!("column_{column}"), "type": "bigint"})).collect();
    let facets =
        json!({"schema": {"fields": schema}, "columnLineage": {"fields": Value::from_iter((0..COLUMNS).map(made))}});
    let sql =
        format!("SELECT * FROM {} JOIN {} USING (column_0) WHERE day = '2026-03-0{night}'", parents[0], parents[1]);
    json!({
        "eventTime": format!("2026-03-0{night}T06:00:00Z"), "eventType": "COMPLETE", "run": {"runId": format!("{night}-{level}-{position}")},
        "job": {"namespace": "bench", "name": name(level, position), "facets": {"sql": {"query": sql}}},
        "inputs": parents.iter().map(|parent| json!({"namespace": "hallmark", "name": parent})).collect::<Vec<_>>(),
        "outputs": [{"namespace": "hallmark", "name": name(level, position), "facets": facets}],
    })
}

fn name(level: usize, position: usize) -> String {
    format!("warehouse.level_{level}.table_{position}")
}

fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let (started, result) = (Instant::now(), work());
    (started.elapsed(), result)
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

async fn open(home: &Path) -> App {
    let app = App::open(
        home,
        Config::load(home, hallmark_sources::parse).unwrap(),
        Arc::new(hallmark_sources::Worker::in_this_process()),
        Arc::new(chrono::Utc::now),
    )
    .await
    .unwrap();
    app.scheduler.recover().await.unwrap();
    app
}

/// The server, with its address and a token.
async fn serve(home: &Path) -> (App, (String, String)) {
    let (app, listener) = (open(home).await, tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let token =
        app.identity.add_account("owner@example.com", &[Role::Owner, Role::Admin], &[], false, 1).await.unwrap().token;
    let url = format!("http://{}/api/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, hallmark_web::router(app.clone())).into_future());
    (app, (url, token))
}

impl Client {
    fn get(&self, path: &str) -> String {
        self.send(self.http.get(format!("{}/{path}", self.url)))
    }

    fn post(&self, path: &str, body: String) -> String {
        self.send(self.http.post(format!("{}/{path}", self.url)).body(body))
    }

    fn send(&self, request: reqwest::blocking::RequestBuilder) -> String {
        request.bearer_auth(&self.token).send().unwrap().error_for_status().unwrap().text().unwrap()
    }
}
