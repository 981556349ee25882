//! The real server on many certified tables: its start, its memory at rest, and badge reads over HTTP. Linux only.
//!
//! `HALLMARK_BENCH_TABLES` is their number, and `HALLMARK_BENCH_HOME` a folder that keeps them between runs on one day.
//! If that folder's database has been moved to PostgreSQL, it is measured there.

#[expect(dead_code, reason = "the portal's benchmark uses the rest")]
#[path = "../../web/benches/portal/estate.rs"]
mod estate;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use chrono::Utc;
use estate::{OWNER, name};
use hallmark_governance::Role;
use hallmark_service::NewCertification;

const CLIENTS: usize = 16;
const READING: Duration = Duration::from_secs(10);

fn main() {
    let tables = estate::tables();
    let temporary = tempfile::tempdir().unwrap();
    let home = std::env::var_os("HALLMARK_BENCH_HOME").map_or(temporary.path().to_owned(), Into::into);
    if !home.join("token").exists() {
        tokio::runtime::Runtime::new().unwrap().block_on(certify(&home, tables));
    }
    let (token, started) = (std::fs::read_to_string(home.join("token")).unwrap(), Instant::now());
    let mut serve = Command::new(env!("CARGO_BIN_EXE_hallmark"));
    serve.args(["serve", "--listen", "127.0.0.1:0", "--home"]).arg(&home).stdout(Stdio::piped());
    let (mut server, mut line) = (serve.spawn().unwrap(), String::new());
    BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let address = line.split("http://").nth(1).unwrap().split_whitespace().next().unwrap();
    let connect = || Client(BufReader::new(TcpStream::connect(address).unwrap()), &token);

    connect().read_badge(0);
    println!("| From the start to the first badge | {:.1?} |", started.elapsed());
    wait_for_rest(server.id());
    println!("| Until it is at rest | {:.0?} |", started.elapsed());
    let memory = || format!("{} MiB, {} of them its own", mib(server.id(), "VmRSS"), mib(server.id(), "RssAnon"));
    println!("| Memory at rest | {} |", memory());
    let read = |client: usize| {
        let (mut connection, end, mut times) = (connect(), Instant::now() + READING, Vec::new());
        while Instant::now() < end {
            let started = Instant::now();
            connection.read_badge((times.len() * CLIENTS + client) * 7919 % tables);
            times.push(started.elapsed());
        }
        times
    };
    let mut times: Vec<_> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|client| scope.spawn(move || read(client))).collect();
        clients.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    times.sort();
    println!("| Badge reads a second | {} |", times.len() as u64 / READING.as_secs());
    println!("| Their 99th percentile | {:.1?} |", times[times.len() * 99 / 100]);
    wait_for_rest(server.id());
    println!("| Memory at rest after them | {} |", memory());
    println!("| Peak memory | {} MiB |", mib(server.id(), "VmHWM"));
    // Killed, it would keep its lease, and the next server would take over half the tables in the middle of its reads.
    Command::new("sh").arg("-c").arg(format!("kill {}", server.id())).status().unwrap();
    assert!(server.wait().unwrap().success());
}

/// `HALLMARK_BENCH_ESTATE` is `measured`, `traced` or `imported`, as docs/reference/benchmarks.md describes.
async fn certify(home: &Path, tables: usize) {
    for table in 0..tables {
        let path = home.join(name(table).replace('.', "/")).with_extension("csv");
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, "")).unwrap();
    }
    let settings = "[sources.lake]\nurl = 'lake'\n[limits]\nrequests_per_minute = 100000000\n";
    std::fs::write(home.join("hallmark.toml"), settings).unwrap();
    let clock = estate::Clock::at(Utc::now());
    let app = estate::open(home, &clock).await;
    let token = app
        .identity
        .add_account(OWNER, &[Role::Owner, Role::Admin, Role::Engineer], &[], false, 9)
        .await
        .unwrap()
        .token;
    let owner = app.identity.actor_of_token(&token).await.unwrap();
    let (traced, measured) = match std::env::var("HALLMARK_BENCH_ESTATE").as_deref().unwrap_or("measured") {
        "measured" => (0, tables),
        "traced" => (tables, tables),
        "imported" => (0, 0),
        other => panic!("there is no estate `{other}`"),
    };
    for batch in (measured..tables).collect::<Vec<_>>().chunks(5000) {
        let rows: String = batch.iter().map(|table| format!("{},certified,{OWNER}\n", name(*table))).collect();
        app.certification.import(&owner, format!("table_fqn,status,owner\n{rows}").as_bytes(), false).await.unwrap();
    }
    let events: Vec<_> = (0..traced).filter_map(|table| estate::lineage(table, app.moment().now)).collect();
    for batch in events.chunks(1000) {
        let batch = batch.iter().map(|event| serde_json::value::to_raw_value(event).unwrap());
        app.lineage.take_events(&owner, batch.collect()).await.unwrap();
    }
    clock.turn_to(Utc::now());
    for table in 0..measured {
        app.contracts.put_contract(&owner, &name(table), estate::contract(table).as_bytes()).await.unwrap();
        app.runs.run_and_wait(&owner, &name(table)).await.unwrap();
        let status = Some("certified".to_owned());
        let request = NewCertification { table_fqn: name(table), status, ..NewCertification::default() };
        app.certification.request_certification(&owner, request).await.unwrap();
    }
    app.close().await;
    std::fs::write(home.join("token"), token).unwrap();
}

/// A connection and a token. It is this plain so as to leave the cores to the server.
struct Client<'a>(BufReader<TcpStream>, &'a str);

impl Client<'_> {
    fn read_badge(&mut self, table: usize) {
        let (name, token, mut head) = (name(table), self.1, String::new());
        let request = format!("GET /badges/{name}.json HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {token}\r\n\r\n");
        self.0.get_mut().write_all(request.as_bytes()).unwrap();
        while self.0.read_line(&mut head).unwrap() > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = String::new();
        self.0.by_ref().take(length.parse().unwrap()).read_to_string(&mut body).unwrap();
        assert!(body.contains(&name) && body.contains(r#""state":"certified""#), "{head}{body}");
    }
}

/// Until it has used under a tenth of a core for two seconds.
fn wait_for_rest(id: u32) {
    let ticks = || -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).unwrap();
        stat.split(' ').skip(13).take(2).map(|field| field.parse::<u64>().unwrap()).sum()
    };
    while {
        let before = ticks();
        std::thread::sleep(Duration::from_secs(2));
        ticks() - before >= 20
    } {}
}

fn mib(id: u32, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
}
