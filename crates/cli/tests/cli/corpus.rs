//! Other projects' test data, read in place. It is in `HALLMARK_CORPUS`, or `shared/corpus` beside the repository.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::workspace::{NOW, Workspace, repository, text};

pub fn corpus(part: &str) -> PathBuf {
    let folder =
        std::env::var_os("HALLMARK_CORPUS").map_or(repository().join("../shared/corpus"), PathBuf::from).join(part);
    folder.canonicalize().unwrap()
}

fn json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| if path.is_dir() { files(&path, ending) } else { vec![path] };
    paths.flat_map(within).filter(|path| path.to_string_lossy().ends_with(ending)).collect()
}

/// The table's entry in the report of a check against its own draft.
fn drafted_and_checked(data: &Path) -> Value {
    let workspace = Workspace::new();
    let draft = workspace.run(&["init", data.to_str().unwrap()]).exits(0).out;
    workspace.write("c.yaml", draft).run(&["check", "c.yaml", "--format", "json"]).exits(0).json()["tables"][0].clone()
}

#[test]
#[ignore = "needs the corpus, with which scripts/test runs it"]
fn each_delta_table_passes_its_draft_with_the_right_rows() {
    let folder = corpus("delta");
    let summary = json(&folder.join("summary.json"));
    assert_eq!(summary.as_object().unwrap().len(), 25);
    for (name, known) in summary.as_object().unwrap() {
        let table = drafted_and_checked(&folder.join(name).join("delta"));
        assert_eq!((&table["rows"], &table["version"]), (&known["rows"], &known["version"]), "{name}");
    }
}

#[test]
#[ignore = "needs the corpus, with which scripts/test runs it"]
fn each_delta_table_has_the_rows_that_its_makers_expect() {
    let folder = corpus("delta");
    let rows = |data: PathBuf| {
        let ran =
            Workspace::new().run(&["query", "SELECT * FROM t", "--format", "csv", "--data", data.to_str().unwrap()]);
        let mut lines: Vec<_> = ran.exits(0).out.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    };
    for name in [
        "basic-decimal-table",
        "basic-with-inserts-deletes-checkpoint",
        "dv-partitioned-with-checkpoint",
        "dv-with-columnmapping",
        "multi-part-checkpoint",
        "v2-checkpoint-json",
    ] {
        assert_eq!(rows(folder.join(name).join("delta")), rows(folder.join(name).join("expected")), "{name}");
    }
}

#[test]
#[ignore = "needs the corpus, with which scripts/test runs it"]
fn each_parquet_file_passes_its_draft_with_the_right_rows() {
    let folder = corpus("parquet");
    let (summary, files) = (json(&folder.join("summary.json")), files(&folder, ".parquet"));
    assert_eq!(files.len(), 25);
    for file in files {
        let name = file.file_name().unwrap().to_str().unwrap();
        assert_eq!(drafted_and_checked(&file)["rows"], summary[name]["rows"], "{name}");
    }
    for file in self::files(&folder, "_expect.csv") {
        let name = file.file_name().unwrap().to_str().unwrap().replace("_expect.csv", ".parquet");
        assert_eq!(drafted_and_checked(&file)["rows"], summary[&name]["rows"], "{name}");
    }
}

#[test]
#[ignore = "needs the corpus, with which scripts/test runs it"]
fn each_csv_file_passes_its_draft_with_the_right_rows() {
    let folder = corpus("csv");
    let files = files(&folder, ".csv");
    assert_eq!(files.len(), 11);
    for file in files {
        let known = json(&folder.join("json").join(file.with_extension("json").file_name().unwrap()));
        assert_eq!(drafted_and_checked(&file)["rows"], known.as_array().unwrap().len(), "{}", file.display());
    }
}

#[test]
#[ignore = "needs the corpus, with which scripts/test runs it"]
fn each_example_of_odcs_loads_and_has_every_rule_reported() {
    let folder = corpus("odcs");
    let (files, workspace) = (files(&folder, ".odcs.yaml"), Workspace::new());
    assert_eq!(files.len(), 46);
    for file in files {
        let ran = workspace.run(&["check", file.to_str().unwrap(), "--data", ".", "--now", NOW, "--format", "json"]);
        let (checks, source) = (ran.checks(), std::fs::read_to_string(&file).unwrap());
        assert_ne!(ran.exit, 0, "{} passes with no data", file.display());
        assert!(checks.iter().all(|check| !text(&check["message"]).is_empty()));
        // Each item of a `quality` or `slaProperties` list must be where some check says that its rule is.
        let lines: Vec<_> = source.lines().collect();
        let depth = |line: &str| line.len() - line.trim_start().len();
        for (start, _) in
            lines.iter().enumerate().filter(|(_, line)| matches!(line.trim(), "quality:" | "slaProperties:"))
        {
            let is_blank = |line: &str| line.trim().is_empty() || line.trim().starts_with('#');
            let mut list = lines.iter().enumerate().skip(start + 1).filter(|(_, line)| !is_blank(line)).peekable();
            let item_depth = depth(list.peek().unwrap().1);
            let list = list.take_while(|(_, line)| {
                depth(line) > item_depth || (depth(line) == item_depth && line.trim().starts_with('-'))
            });
            for (number, _) in list.filter(|(_, line)| depth(line) == item_depth) {
                assert!(checks.iter().any(|check| check["line"] == number + 1), "{}:{}", file.display(), number + 1);
            }
        }
    }
}
