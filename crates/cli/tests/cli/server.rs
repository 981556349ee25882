//! A running server, and a client of it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::workspace::{Ran, Workspace, contract_for, text};

pub const ORDERS: &str = "lake.sales.orders";
pub const GOOD: &str = "id,total\n1,10\n2,20\n";
pub const REPEATED: &str = "id,total\n1,10\n1,20\n";
pub const RULES: &str =
    "properties: [{name: id, logicalType: integer, primaryKey: true}, {name: total, logicalType: number}]";

/// A process that serves, until it is dropped.
pub struct Serving {
    child: Child,
    pub url: String,
    /// What it printed when it started.
    pub greeting: String,
}

/// A server with the source `lake`, and an account for each role.
pub struct Server {
    pub serving: Serving,
    pub workspace: Workspace,
    tokens: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub content_type: String,
    pub text: String,
}

impl Serving {
    /// Starts the command, and reads its output up to the line that holds `last`.
    pub fn start(mut command: Command, last: &str) -> Self {
        let mut child = command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, mut greeting) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        while !greeting.contains(last) {
            assert_ne!(output.read_line(&mut greeting).unwrap(), 0, "it stopped after: {greeting}");
        }
        let port: String =
            greeting.split("http://127.0.0.1:").nth(1).unwrap().chars().take_while(char::is_ascii_digit).collect();
        Self { child, url: format!("http://127.0.0.1:{port}"), greeting }
    }

    /// Sends a body as `curl -d` does, with the content type of a form.
    pub fn send(&self, token: Option<&str>, method: &str, path: &str, body: impl ToString) -> Answer {
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(None).build().unwrap();
        let request = client.request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.url));
        let request = request.header("content-type", "application/x-www-form-urlencoded").body(body.to_string());
        let response = token.iter().fold(request, |request, token| request.bearer_auth(token)).send().unwrap();
        let content_type =
            response.headers().get("content-type").map_or("", |value| value.to_str().unwrap()).to_owned();
        Answer { status: response.status().as_u16(), content_type, text: response.text().unwrap() }
    }

    /// Ends it with no warning, as a power cut would.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.child.wait().unwrap();
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Server {
    pub fn new() -> Self {
        Self::with_settings("")
    }

    pub fn with_settings(settings: &str) -> Self {
        let workspace = Workspace::new();
        workspace
            .write("home/hallmark.toml", format!("{settings}\n[sources.lake]\nurl = \"../lake\"\n"))
            .write("lake/sales/orders.csv", GOOD);
        let add = |role| {
            let ran = workspace.run(&["user", "add", &format!("{role}@example.com"), "--role", role, "--home", "home"]);
            (role, ran.exits(0).out.trim_end().to_owned())
        };
        let tokens = ["engineer", "steward", "owner", "admin", "analyst"].map(add).to_vec();
        Self {
            serving: Serving::start(workspace.command(&["serve", "--home", "home"]), "listening"),
            workspace,
            tokens,
        }
    }

    /// With `orders` measured against [`RULES`], and certified.
    pub fn certified() -> Self {
        let server = Self::new();
        server.certify();
        server
    }

    pub fn certify(&self) -> String {
        self.put_contract(RULES).ok();
        self.load(GOOD);
        let cert_id = self.request();
        self.approve("owner", &cert_id).ok();
        cert_id
    }

    pub fn restart(&mut self) {
        self.serving.kill();
        self.serving = Serving::start(self.workspace.command(&["serve", "--home", "home"]), "listening");
    }

    pub fn token(&self, role: &str) -> &str {
        &self.tokens.iter().find(|(name, _)| *name == role).unwrap().1
    }

    pub fn send(&self, role: &str, method: &str, path: &str, body: impl ToString) -> Answer {
        self.serving.send(Some(self.token(role)), method, path, body)
    }

    /// Runs a command against this server. `line` is split at spaces, and each of `more` is one argument.
    pub fn run(&self, role: &str, line: &str, more: &[&str]) -> Ran {
        let mut command = self.workspace.command(&line.split(' ').chain(more.iter().copied()).collect::<Vec<_>>());
        command.env("HALLMARK_URL", &self.serving.url).env("HALLMARK_TOKEN", self.token(role));
        Ran::of(command)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("analyst", "GET", path, "").ok()
    }

    pub fn put_contract(&self, body: &str) -> Answer {
        self.send("engineer", "PUT", &format!("/api/v1/datasets/{ORDERS}/contract"), contract_for("orders", body))
    }

    /// Replaces the table, and measures it.
    pub fn load(&self, rows: &str) -> Value {
        self.workspace.write("lake/sales/orders.csv", rows);
        self.send("engineer", "POST", &format!("/api/v1/datasets/{ORDERS}/runs?wait=true"), "").ok()
    }

    pub fn request(&self) -> String {
        let body = json!({"table_fqn": ORDERS, "status": "pending_review"});
        text(&self.send("engineer", "POST", "/governance/certifications", body).ok()["cert_id"]).to_owned()
    }

    pub fn approve(&self, role: &str, cert_id: &str) -> Answer {
        self.send(role, "POST", "/governance/certifications/approve", json!({"cert_id": cert_id, "action": "approve"}))
    }

    pub fn badge(&self) -> Value {
        self.get(&format!("/api/v1/datasets/{ORDERS}"))["badge"].clone()
    }

    /// A page that needs no sign-in.
    pub fn public(&self, path: &str) -> Answer {
        self.serving.send(None, "GET", path, "")
    }
}

impl Answer {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{self:?}");
        serde_json::from_str(&self.text).unwrap()
    }

    /// The problem document, which must have this status and code.
    #[track_caller]
    pub fn problem(self, status: u16, code: &str) -> Value {
        let problem: Value = serde_json::from_str(&self.text).unwrap_or_default();
        assert_eq!((self.status, self.content_type.as_str()), (status, "application/problem+json"), "{self:?}");
        assert_eq!((&problem["status"], text(&problem["code"])), (&status.into(), code), "{self:?}");
        assert!(["type", "title", "detail"].iter().all(|key| problem[key].is_string()), "{self:?}");
        problem
    }
}
