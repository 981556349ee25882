//! Seeded property tests of the scan, through real contracts and real files.

mod fuzz;
mod oracle;
mod shortcuts;
mod tables;

use std::path::Path;

use hallmark_contract::{Context, Contract, Report};
use hallmark_measure::Limits;
use hallmark_scan::{Files, Options, Place, find_table};
use proptest::test_runner::{Config, RngSeed};

/// `cases` cases from one seed. `HALLMARK_SEED` and `PROPTEST_CASES` choose others, for a longer search.
fn seeded(cases: u32) -> Config {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u32>().unwrap());
    Config {
        cases: number("PROPTEST_CASES").unwrap_or(cases),
        rng_seed: RngSeed::Fixed(number("HALLMARK_SEED").unwrap_or(1).into()),
        failure_persistence: None,
        ..Config::default()
    }
}

fn files(folder: &Path, options: Options) -> Files {
    let folder = folder.to_owned();
    Files::new(Box::new(move |wanted| find_table(&folder, &wanted.name).map(Place::at)), options)
}

/// `tables` follows `schema:`.
fn contract(tables: &str) -> Contract {
    let text = format!("apiVersion: v3.2.0\nkind: DataContract\nid: c\nversion: '1'\nschema:{tables}");
    Contract::load(&text, &Limits::default()).unwrap()
}

fn check(contract: &Contract, folder: &Path) -> Report {
    check_with(contract, folder, Options::default())
}

fn check_with(contract: &Contract, folder: &Path, options: Options) -> Report {
    let context = Context { history: Some(&[]), ..Context::at("2026-03-10T12:00:00Z".parse().unwrap()) };
    hallmark_contract::check(contract, &mut files(folder, options), context).report
}
