//! Ranks tables by how much they are read, and by what depends on them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hallmark_governance::Fqn;
use hallmark_lineage::Graph;
use hallmark_lineage::derived::Deriver;
use hallmark_text::names;

use crate::{PastStatement, Record};

/// Hallmark's own reads are not use. A history with no other reads says nothing about use at all.
pub(crate) fn count_use(records: &mut BTreeMap<String, Record>, history: &[PastStatement], deriver: &Deriver) {
    let (mut reads, mut writes) = (HashMap::<_, (u64, BTreeSet<_>)>::new(), HashMap::<_, BTreeMap<_, u64>>::new());
    for past in history {
        let home = past.schema.as_deref();
        for fqn in past.statement.reads.iter().filter(|_| !past.is_own).flat_map(|name| deriver.tables_like(name, home))
        {
            let (count, users) = reads.entry(fqn.key()).or_default();
            *count += past.runs;
            users.extend(&past.user);
        }
        if let Some((fqn, user)) =
            past.statement.writes.as_ref().and_then(|name| deriver.table(name, home)).zip(past.user.as_ref())
        {
            *writes.entry(fqn.key()).or_default().entry(user).or_default() += past.runs;
        }
    }
    for (key, record) in records {
        let (count, users) = reads.get(key).map_or((0, 0), |(count, users)| (*count, users.len() as u64));
        (record.finding.reads, record.finding.readers) = ((!reads.is_empty()).then_some(count), users);
        let writers = writes.get(key).into_iter().flatten();
        record.writer = writers.max_by_key(|(_, runs)| **runs).map(|(user, _)| (*user).clone());
    }
}

pub(crate) fn rank(records: &mut BTreeMap<String, Record>, graph: &Graph) {
    let mut referrers = HashMap::<_, BTreeSet<_>>::new();
    for (key, record) in &*records {
        for parent in
            record.profile().iter().flat_map(|profile| &profile.columns).filter_map(|column| column.parent.as_ref())
        {
            let parent = Fqn::new(&record.finding.table_fqn.source, &parent.table.schema, &parent.table.table).key();
            referrers.entry(parent).or_default().insert(key.clone());
        }
    }
    let reads: HashMap<_, _> = records.iter().map(|(key, record)| (key.clone(), record.finding.reads)).collect();
    for (key, Record { finding, .. }) in records {
        let below = if graph.is_read(key) { graph.impact(key, None) } else { Vec::new() };
        (finding.downstream, finding.referrers) =
            (below.len() as u64, referrers.get(key).map_or(0, |tables| tables.len() as u64));
        // A dashboard, or a table elsewhere, may have readers that this history does not show.
        let is_unread = |key: &str| reads.get(&names::fold(key)) == Some(&Some(0));
        finding.is_unread = is_unread(key) && below.iter().all(|affected| is_unread(&affected.dataset));
        let weighted = [
            (finding.reads.unwrap_or(0), 1.0),
            (finding.readers, 1.0),
            (finding.downstream, 2.0),
            (finding.referrers, 1.0),
        ];
        finding.score =
            (weighted.into_iter().map(|(count, weight)| weight * (count as f64).ln_1p()).sum::<f64>() * 100.0).round()
                / 100.0;
    }
}
