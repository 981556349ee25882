//! A folder to run commands in.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub const NOW: &str = "2026-03-10T12:00:00Z";

pub struct Workspace(tempfile::TempDir);

#[derive(Debug)]
pub struct Ran {
    pub exit: i32,
    pub out: String,
    pub err: String,
}

pub fn hallmark() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hallmark"));
    for name in ["HALLMARK_HOME", "HALLMARK_URL", "HALLMARK_TOKEN", "RUST_BACKTRACE", "CLICOLOR_FORCE"] {
        command.env_remove(name);
    }
    command
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

/// A contract for the table `t`. `body` stands under its name, but for what follows `slaProperties:`.
pub fn contract(body: &str) -> String {
    contract_for("t", body)
}

pub fn contract_for(table: &str, body: &str) -> String {
    let (fields, sla) = body.split_at(body.find("slaProperties:").unwrap_or(body.len()));
    let fields: String = fields.lines().map(|line| format!("    {line}\n")).collect();
    format!(
        "apiVersion: v3.2.0\nkind: DataContract\nid: c\nversion: 1.0.0\nstatus: active\nschema:\n  - name: {table}\n{fields}{sla}\n"
    )
}

impl Workspace {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = hallmark();
        command.args(args).current_dir(self.0.path());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(self.command(args))
    }

    /// Checks `data` against the [`contract`] with this body.
    pub fn check(&self, data: &str, body: &str) -> Ran {
        self.write("c.yaml", contract(body)).run(&["check", "c.yaml", "--data", data, "--now", NOW, "--format", "json"])
    }
}

/// Checks one file, in a folder of its own.
pub fn check(name: &str, contents: impl AsRef<[u8]>, body: &str) -> Ran {
    Workspace::new().write(name, contents).check(name, body)
}

impl Ran {
    pub fn of(mut command: Command) -> Self {
        let (output, text) = (command.output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        Self {
            exit: output.status.code().expect("no signal ends it"),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, exit: i32) -> Self {
        assert_eq!(self.exit, exit, "{}\n{}", self.out, self.err);
        self
    }

    /// This exit code, with each of these words in the results.
    #[track_caller]
    pub fn says(self, exit: i32, words: &[&str]) -> Self {
        for word in words {
            assert!(self.out.contains(word), "`{word}` is not in: {}\n{}", self.out, self.err);
        }
        self.exits(exit)
    }

    /// Exit 2, with each of these words in the cause.
    #[track_caller]
    pub fn refuses(self, words: &[&str]) -> Self {
        for word in words {
            assert!(self.err.contains(word), "`{word}` is not in: {}\n{}", self.err, self.out);
        }
        self.exits(2)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    pub fn checks(&self) -> Vec<Value> {
        self.json()["checks"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn the(&self, id: &str) -> Value {
        self.checks().into_iter().find(|check| check["id"] == id).unwrap_or_else(|| panic!("no {id}: {}", self.out))
    }

    /// `failed 3`.
    #[track_caller]
    pub fn verdict(&self, id: &str) -> String {
        format!("{} {}", text(&self.the(id)["outcome"]), self.the(id)["value"])
    }

    /// The rows, and every check's outcome and value.
    pub fn results(&self) -> (Value, Vec<String>) {
        let line = |check: &Value| format!("{} {} {}", check["id"], check["outcome"], check["value"]);
        (self.json()["tables"][0]["rows"].clone(), self.checks().iter().map(line).collect())
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}
