//! Carries classifications along lineage: a column that is made from a sensitive one is sensitive too.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use hallmark_contract::draft::{ColumnProfile, Sensitive};
use hallmark_lineage::{ALL_COLUMNS, Graph};
use hallmark_measure::Kind;
use hallmark_text::names;

use crate::Record;

/// A table's key, and a column's name in lower case.
type Place = (String, String);

pub(crate) fn classifications(records: &mut BTreeMap<String, Record>, graph: &Graph) {
    let made = made_from(records, graph);
    let mut waiting: Vec<(Place, Option<Kind>, String)> = Vec::new();
    for (key, record) in &*records {
        for ColumnProfile { column, sensitive, .. } in record.profile().iter().flat_map(|profile| &profile.columns) {
            let found = |sensitive: &Sensitive| {
                ((key.clone(), names::fold(&column.name)), column.data_type.kind(), sensitive.classification.clone())
            };
            waiting.extend(sensitive.as_ref().map(found));
        }
    }
    // Of a table that no survey has read, only the names are known.
    for (table, column) in made.keys().filter(|(table, _)| records.get(table).and_then(Record::profile).is_none()) {
        let named = Sensitive::by_name(short(table), column);
        waiting.extend(named.map(|named| ((table.clone(), column.clone()), Some(Kind::Text), named.classification)));
    }
    let mut seen: HashSet<_> = waiting.iter().map(|(place, ..)| place.clone()).collect();
    while let Some((from, kind, classification)) = waiting.pop() {
        let traced = made.get(&from).into_iter().flatten().map(|to| (to, true));
        let untraced = made.get(&(from.0.clone(), ALL_COLUMNS.to_owned())).into_iter().flatten().map(|to| (to, false));
        for (to, is_traced) in traced.chain(untraced) {
            let columns = records.get_mut(&to.0).and_then(|record| record.profiled.as_mut());
            let column = columns.and_then(|profiled| {
                profiled.profile.columns.iter_mut().find(|column| names::fold(&column.column.name) == to.1)
            });
            let stored = column.as_ref().map_or(kind, |column| column.column.data_type.kind());
            let may_hold_it = match stored {
                Some(Kind::Boolean | Kind::Integer | Kind::Number) => is_traced && stored == kind,
                Some(Kind::Date | Kind::Timestamp | Kind::Time) => is_traced,
                _ => true,
            };
            if !may_hold_it || !seen.insert(to.clone()) {
                continue;
            }
            let verb = if is_traced { "It is" } else { "Its lineage is not known, and it may be" };
            let evidence = format!("{verb} made from {}.{}, which is sensitive.", short(&from.0), from.1);
            column.into_iter().for_each(|column| {
                column.classify(Sensitive { classification: classification.clone(), evidence: evidence.clone() })
            });
            waiting.push((to.clone(), stored, classification.clone()));
        }
    }
}

/// The columns that each column goes into. Those without known lineage may come from all columns of their inputs.
fn made_from(records: &BTreeMap<String, Record>, graph: &Graph) -> BTreeMap<Place, Vec<Place>> {
    let (mut made, mut waiting) = (BTreeMap::<_, Vec<_>>::new(), records.keys().cloned().collect::<Vec<_>>());
    let mut seen: HashSet<_> = waiting.iter().cloned().collect();
    while let Some(table) = waiting.pop() {
        let record = records.get(&table);
        let mut inputs: BTreeSet<_> = graph.inputs_of(&table).into_iter().map(names::fold).collect();
        inputs.extend(record.iter().flat_map(|record| record.may_read.iter().cloned()));
        let known: HashMap<_, _> = graph.column_sources(&table).collect();
        let profiled = record.and_then(Record::profile).map(|profile| &profile.columns);
        let columns = profiled.map_or_else(
            || graph.columns(&table),
            |columns| columns.iter().map(|column| column.column.name.clone()).collect(),
        );
        for column in columns.iter().map(|name| names::fold(name)) {
            let any = || inputs.iter().map(|input| (input.as_str(), ALL_COLUMNS)).collect();
            for (input, source) in known.get(column.as_str()).cloned().unwrap_or_else(any) {
                made.entry((input.to_owned(), source.to_owned())).or_default().push((table.clone(), column.clone()));
            }
        }
        waiting.extend(inputs.into_iter().filter(|input| seen.insert(input.clone())));
    }
    made
}

fn short(table: &str) -> &str {
    table.rsplit('.').next().unwrap_or(table)
}
