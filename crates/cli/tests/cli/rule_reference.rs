//! Runs the examples of `docs/reference/rules.md`.

use crate::workspace::{NOW, Workspace, contract_for, repository, text};

#[test]
fn every_example_gives_what_the_reference_shows() {
    let page = std::fs::read_to_string(repository().join("docs/reference/rules.md")).unwrap();
    let blocks: Vec<_> = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect();
    let workspace = Workspace::new();
    for (name, body) in blocks.iter().filter_map(|(tag, body)| Some((tag.split_once(' ')?.1, body))) {
        workspace.write(name, body);
    }
    let examples: Vec<_> = blocks.windows(2).filter(|pair| pair[0].0 == "yaml").collect();
    assert_eq!(examples.len(), page.matches("\n### ").count(), "each rule's section has one example");
    for pair in examples {
        let (example, (tag, shown)) = (pair[0].1, pair[1]);
        let data = if example.starts_with("# orders.jsonl") { "orders.jsonl" } else { "orders.csv" };
        workspace.write("c.yaml", contract_for("orders", example));
        let checks = workspace.run(&["check", "c.yaml", "--data", data, "--now", NOW, "--format", "json"]).checks();
        let is_known = |kind: &str| hallmark_contract::Contract::KINDS.split_whitespace().any(|known| known == kind);
        assert!(
            checks.iter().all(|check| check["outcome"] == "skipped" || is_known(text(&check["kind"]))),
            "{example}"
        );
        let lines: String = (checks.iter())
            .filter(|check| !(check["outcome"] == "passed" && matches!(text(&check["kind"]), "present" | "type")))
            .map(|check| format!("{:8}{}: {}\n", text(&check["outcome"]), text(&check["id"]), text(&check["message"])))
            .collect();
        assert_eq!((tag, lines.as_str()), ("text", shown), "{example}");
    }
}
