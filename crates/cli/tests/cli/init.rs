//! A draft passes its data and its data's like, and catches real regressions.

use crate::workspace::{Workspace, text};

fn orders(ids: std::ops::Range<u32>) -> String {
    let row = |id: u32| {
        format!(
            "{id},{},{},{}.50,2020-01-{:02}\n",
            1 + id % 30,
            ["new", "paid", "sent"][id as usize % 3],
            id * 7 % 90,
            1 + id % 28
        )
    };
    ids.fold("order_id,customer_id,status,amount,created\n".to_owned(), |text, id| text + &row(id))
}

fn drafted() -> Workspace {
    let workspace = Workspace::new();
    let customers = (1..=30).fold("id,email\n".to_owned(), |text, id| text + &format!("{id},c{id}@example.com\n"));
    workspace.write("lake/orders.csv", orders(1..300)).write("lake/customers.csv", customers);
    workspace.write("c.yaml", workspace.run(&["init", "lake"]).exits(0).out);
    workspace
}

#[test]
fn a_draft_passes_the_next_load_too() {
    let workspace = drafted();
    workspace.run(&["check", "c.yaml"]).exits(0);
    workspace
        .write("lake/orders.csv", orders(5000..5900) + "9999,3,paid,12000.00,2021-06-01\n")
        .run(&["check", "c.yaml"])
        .exits(0);
    assert!(workspace.read("c.yaml").contains("element: orders.created"));
}

#[test]
fn a_draft_catches_each_kind_of_regression() {
    let (workspace, good) = (drafted(), orders(1..300));
    for (data, kind) in [
        (good.clone() + "1,1,new,1.00,2020-01-01\n", "primaryKey"),
        (good.clone() + "900,77,new,1.00,2020-01-01\n", "relationship"),
        (good.clone() + "900,1,lost,1.00,2020-01-01\n", "invalidValues"),
        (good.clone() + "900,1,new,-1.00,2020-01-01\n", "minimum"),
        (good.clone() + "900,1,new,,2020-01-01\n", "required"),
        (good.clone() + "900,1,new,1.00,soon\n", "type"),
        (good.replace("status", "state"), "present"),
        (orders(1..20), "rowCount"),
    ] {
        let checks =
            workspace.write("lake/orders.csv", data).run(&["check", "c.yaml", "--format", "json"]).exits(1).checks();
        let failed: Vec<_> =
            checks.iter().filter(|check| check["outcome"] == "failed").map(|check| text(&check["kind"])).collect();
        assert_eq!(failed, [kind]);
    }
}

#[test]
fn awkward_names_and_values_survive_the_draft() {
    let workspace = Workspace::new();
    workspace.write("my table.csv", "no,\"a: b\",x.y,#,zip\n1,null,é,- [,007\n2,~,\"q\"\"\",{,010\n");
    let draft = workspace.run(&["init", "my table.csv"]).exits(0).out;
    assert!(draft.contains("name: zip\n        logicalType: string"), "{draft}");
    workspace.write("c.yaml", draft).run(&["check", "c.yaml"]).exits(0);
}

#[test]
fn a_row_of_data_is_not_taken_for_the_header() {
    for (rows, column) in
        [("name\nSmith, John\nDoe, Jane\n", "name"), ("tags\na;b\nc;d\n", "tags"), ("id,,\n1,a,b\n2,c,d\n", "id")]
    {
        let draft = Workspace::new().write("t.csv", rows).run(&["init", "t.csv"]).exits(0).out;
        assert!(draft.contains(&format!("- name: {column}\n")) && draft.contains("has 2 rows"), "{draft}");
    }
}
