//! Tables with very many columns.

use hallmark_lineage::{Claim, Field, Graph, Job, Name, Naming, Output};

#[test]
fn a_table_of_ten_thousand_columns_has_each_traced_to_its_own_source() {
    let names: Vec<_> = (0..10_000).map(|number| format!("column_{number}")).collect();
    let columns = Some(names.iter().map(|name| (name.clone(), vec![Field(0, format!("raw_{name}"))])).collect());
    let job = Job {
        is_documented: true,
        version: Some("1".to_owned()),
        inputs: vec![Name::parse("db://raw")],
        outputs: vec![Output { name: Name::parse("db://wide"), columns, ..Output::default() }],
        ..Job::default()
    };
    let graph = Graph::new(Naming::default()).with([
        ("job".to_owned(), Claim { job: Some(job), ..Claim::default() }),
        ("origin".to_owned(), Claim { origin: Some("db://raw".to_owned()), ..Claim::default() }),
    ]);
    assert_eq!(graph.coverage("db://wide", &names, false).unwrap().traced, 10_000);
    assert!(names.iter().all(|name| graph.path("db://wide", name, false).inputs[0].column == format!("raw_{name}")));
}
