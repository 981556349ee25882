//! Anomalies against the history in `--state`.

use crate::workspace::{Ran, Workspace, contract};

fn load(workspace: &Workspace, day: u32, rows: u32) -> Ran {
    workspace.write("t.csv", (0..rows).fold("n\n".to_owned(), |text, n| text + &format!("{n}\n")));
    let now = format!("2026-03-{day:02}T06:00:00Z");
    workspace.run(&["check", "c.yaml", "--data", "t.csv", "--state", "state", "--now", &now, "--format", "json"])
}

#[test]
fn a_quiet_weekend_is_normal_and_an_equally_quiet_monday_is_not() {
    let workspace = Workspace::new();
    let rule = "quality: [{type: custom, engine: hallmark, implementation: {check: anomaly, measure: rowCount}}]";
    workspace.write("c.yaml", contract(&format!("properties: [{{name: n}}]\n{rule}")));
    // The 1st is a Sunday.
    for day in 1..=22 {
        let ran = load(&workspace, day, if day % 7 < 2 { 400 } else { 1000 } + day * 7 % 23).exits(0);
        assert_eq!(ran.the("t.anomaly")["outcome"], if day <= 14 { "skipped" } else { "passed" }, "day {day}");
    }
    assert_eq!(load(&workspace, 23, 410).exits(1).verdict("t.anomaly"), "failed 410");
    assert_eq!(load(&workspace, 23, 410).exit, 1, "running again does not make it normal");
    load(&workspace, 24, 1010).exits(0);
}
