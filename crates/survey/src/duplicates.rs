//! Finds tables that are nearly copies of others, such as `orders_backup`.

use std::collections::{BTreeMap, HashMap};

use hallmark_contract::draft::TableProfile;
use hallmark_text::names;

use crate::Record;

/// Each table is compared with at most this many others, so that a thousand tables of one shape are not slow.
const MAX_COMPARED: usize = 20;

pub(crate) fn mark(records: &mut BTreeMap<String, Record>) {
    let is_comparable = |profile: &&TableProfile| !profile.is_view && profile.rows > 0 && profile.columns.len() > 2;
    let mut tables: Vec<_> = records
        .iter()
        .filter_map(|(key, record)| Some((key, &record.finding, record.profile().filter(is_comparable)?)))
        .collect();
    // The original is the one that more depends on, or else the one with the plainer name.
    tables.sort_by(|left, right| right.1.score.total_cmp(&left.1.score).then(left.0.len().cmp(&right.0.len())));
    let (mut originals, mut copies) = (HashMap::<_, Vec<(_, &TableProfile)>>::new(), HashMap::new());
    for (key, finding, profile) in tables {
        let leading: Vec<_> = profile
            .columns
            .iter()
            .take(2)
            .map(|column| (names::fold(&column.column.name), &column.signature))
            .collect();
        let rivals = originals.entry(leading).or_default();
        match rivals.iter().take(MAX_COMPARED).find(|(_, other)| is_alike(profile, other)) {
            Some((name, _)) => _ = copies.insert(key.clone(), ToString::to_string(name)),
            None => rivals.push((&finding.table_fqn, profile)),
        }
    }
    records.iter_mut().for_each(|(key, record)| record.finding.duplicate_of = copies.remove(key));
}

/// They have 80% of their columns in common, each with the same least value, and row counts within 20%.
fn is_alike(one: &TableProfile, other: &TableProfile) -> bool {
    let signatures: HashMap<_, _> =
        other.columns.iter().map(|column| (names::fold(&column.column.name), &column.signature)).collect();
    let shared = one
        .columns
        .iter()
        .filter(|column| signatures.get(&names::fold(&column.column.name)) == Some(&&column.signature))
        .count();
    shared * 5 >= one.columns.len().max(other.columns.len()) * 4
        && one.rows.abs_diff(other.rows) * 5 <= one.rows.max(other.rows)
}
