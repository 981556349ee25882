//! Issues the signed certificate for an approval.

use hallmark_governance::{Dataset, Event, Facts, Moment};
use hallmark_measure::{Covers, Snapshot};
use hallmark_proof::{Statement, sha256};
use hallmark_store::{LogFilter, StoredCertificate, Transaction};
use serde_json::json;

use crate::log::tree::{Logged, Prover};
use crate::writes::transaction::WriteTransaction;
use crate::{Error, Result};

/// Signs the certificate for an approval that was just applied, and returns the event that records it.
pub(crate) async fn issue(write: &mut WriteTransaction<'_>, facts: &Facts, certified: &Event) -> Result<Event> {
    let certification =
        facts.dataset.certified().ok_or_else(|| Error::internal("only an approval has a certificate"))?;
    let is_renewal = matches!(certified, Event::Certified { is_renewal: true, .. });
    let (dataset, name) = (&facts.dataset, facts.dataset.fqn.to_string());
    let run = match &certification.approved_run {
        Some(id) => write.transaction.run(id).await?,
        None => None,
    };
    let report = run.as_ref().and_then(|run| run.report.as_ref());
    let table = report.and_then(|report| report.tables.first());
    let snapshot = table
        .and_then(|table| table.snapshot.clone())
        .unwrap_or_else(|| Snapshot { digest: sha256(&name), covers: Covers::Name });
    let policy = serde_json::to_string(&facts.policy)?;
    write.transaction.keep_text(&sha256(&policy), &policy).await?;

    let coverage = facts.lineage.basis.coverage.filter(|_| certification.imported.is_none());
    let lineage = coverage.map(|coverage| (coverage, write.map.graph.evidence(&dataset.fqn.key())));
    if let Some((_, text)) = &lineage {
        write.transaction.keep_text(&sha256(text), text).await?;
    }

    // Numbers are signed as strings, since some JSON parsers lose digits.
    let result = |check: &hallmark_contract::Check| {
        // Anyone may hold the certificate, so it omits values that reveal cells.
        let check = check.without_cells();
        let value = check.exact.clone().or_else(|| check.value.as_ref().map(ToString::to_string));
        json!({"id": check.id, "kind": check.kind, "columns": check.columns, "outcome": check.outcome, "value": value})
    };
    let notes = |are_theirs: bool| certification.reviewer_notes.as_ref().filter(|_| are_theirs);
    let predicate = json!({
        "cert_id": certification.cert_id,
        "revision": certification.revision,
        "table_fqn": name,
        "measured": report.is_some(),
        "snapshot": {
            "covers": snapshot.covers,
            "version": table.and_then(|table| table.version).map(|version| version.to_string()),
            "rows": table.and_then(|table| table.rows).map(|rows| rows.to_string()),
        },
        "schema": table.map(|table| &table.columns),
    "definition": table.and_then(|table| table.definition.as_ref()),
    "referenced": report.map(|report| &report.referenced),
    "exemption": report.and_then(|report| report.exemption),
    "unjudged": report.map(|report| report.checks.iter().filter(|check| check.is_unjudged()).map(|check| &check.id).collect::<Vec<_>>()),
        "contract": dataset.contract.as_ref().map(|contract| json!({"sha256": contract.digest, "rules": contract.rules})),
        "policy": {"name": certification.policy, "sha256": certification.imported.is_none().then(|| sha256(&policy))},
        "refresh": dataset.refresh,
        "lineage": lineage.map(|(coverage, text)| json!({"sha256": sha256(text), "traced": coverage.traced, "columns": coverage.columns, "origin": coverage.is_origin, "jobs": facts.lineage.basis.jobs})),
        "run": run.as_ref().zip(report).map(|(run, report)| json!({
            "id": run.id,
            "started_at": report.checked_at,
            "reported_by": run.origin.reported_by,
            "location": run.origin.location,
            "outcome": report.outcome,
            "results": report.checks.iter().map(result).collect::<Vec<_>>(),
        })),
        "requested": {"by": certification.requested_by, "at": certification.requested_at, "notes": certification.terms.notes},
        "pipeline_notes": certification.terms.pipeline_notes,
        "known_limitations": certification.dossier.as_ref().and_then(|dossier| dossier.known_limitations.as_ref()),
        "recommended": certification.recommendation,
        "answers": certification.answers,
        "exhibits": certification.exhibits,
        "dismissed": dataset.dismissals.get(dataset.dismissals_shown..),
        "approved": {"by": certification.certified_by, "at": certification.certified_at, "notes": notes(certification.renewed_by.is_none())},
        "renewed": certification.renewed_by.as_ref().map(|by| json!({"by": by, "at": certification.renewed_at, "notes": notes(true)})),
        "imported": certification.imported,
        "acted_alone": certification.acted_alone,
        "is_renewal": is_renewal,
        "owner": dataset.owner,
        "steward": dataset.steward,
        "review_frequency": certification.terms.review_frequency,
        "next_review_date": certification.next_review_date,
        "expiry_date": certification.terms.expiry_date,
    });
    let (envelope, digest) = Statement::new(&name, &snapshot.digest, predicate).seal(&write.writes.home.signer())?;
    let (cert_id, position) = (certification.cert_id.clone(), write.next_position());
    let stored = StoredCertificate {
        digest: digest.clone(),
        cert_id: cert_id.clone(),
        position,
        envelope: serde_json::to_string(&envelope)?,
    };
    write.transaction.add_certificate(&dataset.fqn, &stored).await?;
    Ok(Event::CertificateIssued { cert_id, digest })
}

/// A table's log entries, oldest first. Fails unless each is in the signed log and they replay to the stored state.
pub(crate) async fn history(prover: &mut Prover, transaction: &mut Transaction, facts: &Facts) -> Result<Vec<Logged>> {
    let fqn = &facts.dataset.fqn;
    let (mut replayed, entries) =
        (Dataset::new(fqn.clone()), prover.entries(transaction, &LogFilter::of_table(fqn)).await?);
    entries.iter().for_each(|logged| replayed.apply(&logged.entry));
    let verdict = facts.evidence.latest.as_ref().map(|run| run.outcome);
    if replayed != facts.dataset || verdict != replayed.logged_verdict.map(|verdict| verdict.outcome) {
        return Err(Error::Tampered(format!("what it holds about {fqn} is not what its log says")));
    }
    Ok(entries)
}

pub(crate) async fn next_id(transaction: &mut Transaction, moment: Moment) -> Result<String> {
    next_ids(transaction, moment).await.map(|[id]| id)
}

pub(crate) async fn next_ids<const N: usize>(transaction: &mut Transaction, moment: Moment) -> Result<[String; N]> {
    let prefix = moment.today().format("cert_%Y_%m_%d_").to_string();
    let taken = transaction.count_certifications(&prefix).await? as usize;
    Ok(std::array::from_fn(|offset| format!("{prefix}{:03}", taken + 1 + offset)))
}
