//! Statistics, kept states, shares of a row group and spilled keys change no answer.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use hallmark_contract::{Outcome, Report};
use hallmark_measure::Limits;
use hallmark_scan::Options;
use parquet::file::properties::WriterProperties;
use proptest::prelude::*;

use crate::tables::{
    Saved, {self},
};

/// A rule of each kind of metric, some of which depend on the time.
const RULES: &str = r#"
  - name: t
    properties:
      - {name: i, logicalType: integer, required: true, logicalTypeOptions: {minimum: -1, maximum: 2}}
      - {name: d, logicalType: number, unique: true, logicalTypeOptions: {exclusiveMaximum: 1}}
      - {name: f, logicalType: number, logicalTypeOptions: {minimum: 0}}
      - {name: s, logicalType: string, classification: pii, logicalTypeOptions: {maxLength: 1}}
      - {name: day, logicalType: date, required: true}
    quality:
      - {type: custom, engine: hallmark, implementation: {check: consistency, condition: "i = 1 OR NOT d >= 0.07"}}
      - {type: custom, engine: hallmark, implementation: {check: consistency, condition: "i <> 0 AND day IS NOT NULL"}}
      - {type: custom, engine: hallmark, implementation: {check: scope, column: day, last: 3, every: month}}
      - {type: custom, engine: hallmark, implementation: {check: reconcile, reference: ledger, measure: sum, column: d}}
      - {metric: rowCount, mustBe: 0, customProperties: [{property: rowFilter, value: "day > '1970-01-01'"}]}
slaProperties: [{property: latency, element: t.day, value: 4, unit: h}]
"#;

fn check(tables: &str, folder: &Path, options: Options) -> Report {
    let report = crate::check_with(&crate::contract(tables), folder, options);
    assert_eq!(report.checks.iter().find(|check| check.outcome == Outcome::Error), None);
    report
}

fn write(path: &Path, columns: Vec<(&str, ArrayRef)>) {
    std::fs::write(path, tables::parquet_of(columns, WriterProperties::default())).unwrap();
}

/// A file that has only just been written is not kept.
fn let_settle() {
    std::thread::sleep(Duration::from_millis(25));
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn statistics_and_kept_states_give_the_report_of_a_plain_reading(
        changes in prop::collection::vec((0..3, prop::option::weighted(0.8, tables::rows()), 1..9usize), 1..6),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let (table, state) = (folder.path().join("t"), Some(folder.path().join("state")));
        std::fs::write(folder.path().join("ledger.csv"), "d\n1\n").unwrap();
        std::fs::create_dir(&table).unwrap();
        for (file, rows, rows_in_group) in changes {
            match rows {
                Some(rows) => Saved::Parquet { rows_in_group, has_dictionary: true }.write(&table, &format!("part-{file}"), &rows),
                None => drop(std::fs::remove_file(table.join(format!("part-{file}.parquet")))),
            }
            if table.read_dir().unwrap().count() > 0 {
                let_settle();
                let plain = check(RULES, folder.path(), Options::default());
                prop_assert_eq!(&check(RULES, folder.path(), Options { trusted_rows: Some(0), ..Options::default() }), &plain);
                for _ in 0..2 {
                    prop_assert_eq!(&check(RULES, folder.path(), Options { state: state.clone(), ..Options::default() }), &plain);
                }
            }
        }
    }
}

#[test]
fn a_second_run_reads_only_the_files_and_rules_that_have_changed() {
    let folder = tempfile::tempdir().unwrap();
    let part = |number: i64| folder.path().join(format!("t/part-{number}.parquet"));
    let load = |number, value| write(&part(number), vec![("i", Arc::new(Int64Array::from(vec![value, 9])))]);
    let files_read = |least: i64| {
        let_settle();
        let parts = Arc::new(AtomicU64::new(0));
        let counter = parts.clone();
        let progress = Arc::new(move |_: &Path, _, _| _ = counter.fetch_add(1, Ordering::Relaxed));
        let options =
            Options { state: Some(folder.path().join("state")), progress: Some(progress), ..Options::default() };
        let rules = format!("\n  - {{name: t, properties: [{{name: i, logicalTypeOptions: {{minimum: {least}}}}}]}}");
        (
            check(&rules, folder.path(), options).checks.pop().unwrap().value.unwrap().as_u64(),
            parts.load(Ordering::Relaxed),
        )
    };
    std::fs::create_dir(folder.path().join("t")).unwrap();
    (0..3).for_each(|number| load(number, number));
    assert_eq!([files_read(2), files_read(2)], [(Some(2), 3), (Some(2), 0)]);
    load(3, 0);
    assert_eq!(files_read(2), (Some(3), 1));

    // Other rows under the same name, size and time of modification.
    let before = part(0).metadata().unwrap();
    load(0, 5);
    std::fs::File::options().write(true).open(part(0)).unwrap().set_modified(before.modified().unwrap()).unwrap();
    assert_eq!(part(0).metadata().unwrap().len(), before.len());
    assert_eq!([files_read(2), files_read(3)], [(Some(2), 1), (Some(3), 4)]);
}

#[test]
fn a_damaged_column_is_found_though_statistics_could_answer_its_rules() {
    for rows in [49_999, 50_000] {
        let folder = tempfile::tempdir().unwrap();
        let mut bytes = tables::parquet_of(
            vec![("i", Arc::new(Int64Array::from_iter_values(0..rows)))],
            WriterProperties::default(),
        );
        bytes[4..40].fill(0xff);
        std::fs::write(folder.path().join("t.parquet"), bytes).unwrap();
        for column in ["{name: i, required: true, logicalTypeOptions: {minimum: 0}}", "{name: i}"] {
            let rules = format!(
                "\n  - {{name: t, properties: [{column}], quality: [{{metric: rowCount, mustBeGreaterThan: 0}}]}}"
            );
            assert_eq!(
                crate::check(&crate::contract(&rules), folder.path()).outcome,
                Outcome::Error,
                "{rows} {column}"
            );
        }
    }
}

#[test]
fn many_keys_are_counted_alike_in_memory_and_on_disk() {
    fn counts<T: Eq + Hash>(keys: &[T], parents: &[T]) -> [Option<u64>; 2] {
        let mut rows: HashMap<_, u64> = HashMap::new();
        keys.iter().for_each(|key| *rows.entry(key).or_default() += 1);
        let surplus = keys.len() - rows.len();
        parents.iter().for_each(|key| _ = rows.remove(key));
        [Some(surplus as u64), Some(rows.values().sum())]
    }
    let (folder, mut seed) = (tempfile::tempdir().unwrap(), 1u64);
    let mut draw = |count: usize, among: u64| {
        let mut next = || {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % among
        };
        // A tenth are one key.
        (0..count).map(|row| if row % 10 == 0 { 7 } else { next() as i64 }).collect::<Vec<_>>()
    };
    let (keys, parents) = (draw(210_000, 150_000), draw(100_000, 150_000));
    for (name, keys) in [("t", &keys), ("p", &parents)] {
        let ints = |scale: i64| Arc::new(Int64Array::from_iter_values(keys.iter().map(|key| key * scale)));
        let texts = Arc::new(StringArray::from_iter_values(keys.iter().map(|key| format!("{key:032}"))));
        write(
            &folder.path().join(format!("{name}.parquet")),
            vec![("near", ints(1)), ("far", ints(-1 << 40)), ("text", texts)],
        );
    }
    let column = |name| format!("{{name: {name}, unique: true, relationships: [{{to: p.{name}}}]}}");
    let columns = ["near", "far", "text"].map(column).join(", ");
    let rules = format!(
        "\n  - {{name: t, properties: [{columns}]}}\n  - {{name: p, properties: [{{name: near}}, {{name: far}}, {{name: text}}]}}"
    );
    let reports = [256, 1, 0].map(|keys_mib| {
        check(&rules, folder.path(), Options { limits: Limits { keys_mib, ..Limits::default() }, ..Options::default() })
    });
    let found: Vec<_> = reports[0].checks.iter().filter_map(|check| Some(check.value.as_ref()?.as_u64())).collect();
    assert_eq!(found, counts(&keys, &parents).repeat(3));
    assert!(reports[1] == reports[0] && reports[2] == reports[0]);
}
