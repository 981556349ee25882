//! Finds what changed upstream of a table between its last pass and a failed run.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use hallmark_contract::Outcome;
use hallmark_governance::{Facts, RunSummary};
use hallmark_lineage::Claim;
use hallmark_text::{names, words};

use crate::Result;
use crate::writes::transaction::WriteTransaction;

/// The most upstream tables that are looked at, nearest first.
const MAX_TABLES: usize = 20;
const MAX_CHANGES: usize = 5;

/// Sentences that show no cell. Changes to a job's code or a table's columns come before loads.
pub(super) async fn changes(write: &mut WriteTransaction<'_>, facts: &Facts) -> Result<Vec<String>> {
    let last_pass = facts.evidence.marks.iter().find(|point| point.outcome == Outcome::Passed && !point.is_provisional);
    let Some(since) = last_pass.map(|point| point.at) else { return Ok(Vec::new()) };
    let (map, key) = (write.map.clone(), facts.dataset.fqn.key());
    let (mut tables, mut next) = (vec![key], 0);
    while next < tables.len() && tables.len() <= MAX_TABLES {
        let inputs: BTreeSet<_> = map
            .graph
            .inputs_of(&tables[next])
            .into_iter()
            .map(names::fold)
            .filter(|input| !tables.contains(input))
            .collect();
        tables.extend(inputs);
        next += 1;
    }
    tables.truncate(MAX_TABLES + 1);

    let (mut changes, mut loads) = (Vec::new(), Vec::new());
    let claims = tables.iter().flat_map(|table| map.graph.writing_claims(table));
    let ran: BTreeMap<_, _> = claims.filter(|(_, claim)| claim.at > since).collect();
    for (subject, claim) in ran {
        let Some(job) = claim.job.as_ref().filter(|job| !job.is_declared) else { continue };
        match write.transaction.claim_at::<Claim>(subject, since).await?.and_then(|earlier| earlier.job) {
            Some(earlier) if earlier.version != job.version => {
                changes.push(format!("the job `{}` ran with changed code at {}", job.name, time(claim.at)))
            }
            Some(_) => loads.push(format!("the job `{}` ran at {}", job.name, time(claim.at))),
            None => changes.push(format!("the job `{}` ran for the first time at {}", job.name, time(claim.at))),
        }
    }
    for table in tables[1..].iter().filter_map(|key| map.table(key)) {
        let Some(dataset) = write.transaction.dataset(&table.fqn).await? else { continue };
        let now = write.moment.now;
        let before = write.transaction.evidence_at(&dataset, since, since).await?.0.latest;
        let after = write.transaction.evidence_at(&dataset, now, now).await?.0.latest;
        if let Some((before, after)) = before.zip(after).filter(|(before, after)| before.id != after.id) {
            describe(&table.fqn.to_string(), &before, &after, &mut changes, &mut loads);
        }
    }
    Ok(changes.into_iter().chain(loads).take(MAX_CHANGES).collect())
}

fn describe(name: &str, before: &RunSummary, after: &RunSummary, changes: &mut Vec<String>, loads: &mut Vec<String>) {
    changes.extend(before.structure().changes_to(&after.structure()).map(|change| format!("in {name}, {change}")));
    if after.outcome == Outcome::Failed && before.outcome != Outcome::Failed {
        changes.push(format!("{name} began to fail its checks at {}", time(after.started_at)));
    }
    match before.rows.zip(after.rows).filter(|_| before.snapshot != after.snapshot) {
        Some((old, new)) if old != new => {
            loads.push(format!("{name} went from {} to {}", words::grouped(old), words::counted(new, "row")))
        }
        Some(_) => loads.push(format!("{name} was rewritten, with as many rows as before")),
        None => {}
    }
}

fn time(at: DateTime<Utc>) -> impl std::fmt::Display {
    at.format("%Y-%m-%d %H:%M UTC")
}
