//! Issuing certificates, and bundling them with their proof.

use chrono::TimeDelta;
use hallmark_governance::{BadgeState, Dataset, Event, Facts, standing};
use hallmark_measure::{Covers, Snapshot};
use hallmark_proof::{Bundle, Proven, Reason, Standing, Statement, Verifier, sha256};
use hallmark_store::{LogFilter, StoredCertificate, Transaction};
use serde_json::json;

use crate::keys::KeyHistory;
use crate::ledger::Ledger;
use crate::tree::{Logged, Prover};
use crate::{App, Error, Result, Verification, input};

/// How long a statement of a badge's state may be believed, unless time alone will turn the badge sooner.
const STATEMENT_LIFE: TimeDelta = TimeDelta::hours(24);

impl App {
    /// The key that verifies all that this server signs.
    pub fn verifier_key(&self) -> String {
        self.home.signer().verifier().to_string()
    }

    pub fn checkpoint(&self) -> Result<String> {
        Ok(self.home.checkpoint()?.1)
    }

    /// Verifies a bundle and, if it is this server's, also holds it against the table's badge now.
    pub async fn verify(&self, bundle: &Bundle, key: &Verifier) -> Result<Verification> {
        let mut verification = Verification::of(bundle, key, self.moment().now, false);
        let ours = verification
            .verified
            .as_ref()
            .filter(|verified| verified.signer.name() == self.home.signer().verifier().name());
        let Some((name, cert_id)) =
            ours.map(|verified| (&verified.statement.subject[0].name, &verified.statement.predicate["cert_id"]))
        else {
            return Ok(verification);
        };
        let (facts, moment) = self.present(&input::fqn("bundle", name)?).await?;
        let now = standing(&facts, moment);
        let reasons: String = now.badge.reasons.iter().map(|reason| format!("; {}", reason.message)).collect();
        let words = match now.certification.is_some_and(|newest| *cert_id == newest.cert_id) {
            true if now.badge.state == BadgeState::Certified => return Ok(verification),
            true => format!("the badge is not green now: it is {}{reasons}", now.badge.state.name().replace('_', " ")),
            false => "this certification has ended, and the table has a newer one".to_owned(),
        };
        verification.outdate_badge(words);
        Ok(verification)
    }

    /// The table's newest certificate, with its proof and a fresh statement of its badge.
    pub async fn bundle(&self, name: &str) -> Result<Bundle> {
        let fqn = self.resolve("fqn", name).await?;
        self.must_be_audited().await?;
        // Under the write lock, so that the database, the lineage and the checkpoint are of one moment.
        let (mut ledger, mut prover) = (self.ledger().await?, self.prover()?);
        let (moment, transaction) = (ledger.moment, &mut ledger.transaction);
        let facts = self.facts_of(transaction, &fqn, moment).await?;
        let entries = history(&mut prover, transaction, &facts).await?;
        let issued = entries.iter().rev().find_map(|own| match &own.entry.event {
            Event::CertificateIssued { digest, .. } => Some((own.proven.clone(), digest)),
            _ => None,
        });
        let (Proven { index, entry, proof }, digest) = issued
            .ok_or_else(|| Error::not_found(format!("{fqn} has never been certified, so it has no certificate")))?;
        let (certificate, keys) =
            (certificate(transaction, digest).await?, KeyHistory::read(&mut prover, transaction).await?);

        let now = standing(&facts, moment);
        let own = now.certification.as_ref().filter(|own| own.cert_id == certificate.cert_id);
        let was_revoked = |own: &Logged| matches!(&own.entry.event, Event::Revoked { cert_id, .. } if *cert_id == certificate.cert_id);
        let state = match own {
            Some(_) => now.badge.state,
            None if entries.iter().any(was_revoked) => BadgeState::Revoked,
            None => BadgeState::Deprecated,
        };
        let reasons = now
            .badge
            .reasons
            .iter()
            .map(|reason| Reason { code: reason.code.to_owned(), message: reason.message.clone() });
        let ended =
            own.and_then(|own| own.reason.clone()).map(|message| Reason { code: state.name().to_owned(), message });
        let status = Standing {
            certificate: certificate.digest,
            state: state.name().to_owned(),
            measured: own.is_some_and(|own| own.approved_rules.is_some()),
            reasons: reasons.filter(|_| own.is_some()).chain(ended).collect(),
            issued_at: moment.now,
            valid_until: now.green_until.into_iter().fold(moment.now + STATEMENT_LIFE, Ord::min),
            compromised: keys.compromises(),
        };
        let (signer, checkpoint, keys) = (self.home.signer(), prover.note, keys.rotations()?);
        let (envelope, status) = (serde_json::from_str(&certificate.envelope)?, status.seal(&signer)?);
        let bundle = Bundle { format: Bundle::FORMAT, envelope, entry, index, proof, checkpoint, status, keys };
        bundle.verify(&signer.verifier()).map_err(|flaw| Error::Tampered(flaw.to_string()))?;
        Ok(bundle)
    }
}

pub(crate) async fn certificate(transaction: &mut Transaction, digest: &str) -> Result<StoredCertificate> {
    transaction.certificate(digest).await?.ok_or_else(|| Error::Tampered("a certificate is missing".to_owned()))
}

/// Signs the certificate for an approval that has just been applied, and gives the event that names it.
pub(crate) async fn issue(ledger: &mut Ledger<'_>, facts: &Facts, certified: &Event) -> Result<Event> {
    let certification =
        facts.dataset.certified().ok_or_else(|| Error::internal("only an approval has a certificate"))?;
    let is_renewal = matches!(certified, Event::Certified { is_renewal: true, .. });
    let (dataset, name) = (&facts.dataset, facts.dataset.fqn.to_string());
    let run = match &certification.approved_run {
        Some(id) => ledger.transaction.run(id).await?,
        None => None,
    };
    let report = run.as_ref().and_then(|run| run.report.as_ref());
    let table = report.and_then(|report| report.tables.first());
    let snapshot = table
        .and_then(|table| table.snapshot.clone())
        .unwrap_or_else(|| Snapshot { digest: sha256(&name), covers: Covers::Name });
    let policy = serde_json::to_string(&facts.policy)?;
    ledger.transaction.keep_text(&sha256(&policy), &policy).await?;

    let coverage = facts.lineage.basis.coverage.filter(|_| certification.imported.is_none());
    let lineage = coverage.map(|coverage| (coverage, ledger.map.graph.evidence(&dataset.fqn.key())));
    if let Some((_, text)) = &lineage {
        ledger.transaction.keep_text(&sha256(text), text).await?;
    }

    // Numbers are signed as text: not every reader of JSON keeps all their digits.
    let result = |check: &hallmark_contract::Check| {
        // Anyone may have the certificate, so it holds no value that shows cells.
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
        "lineage": lineage.map(|(own, text)| json!({"sha256": sha256(text), "traced": own.traced, "columns": own.columns, "origin": own.is_origin, "jobs": facts.lineage.basis.jobs})),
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
    let (envelope, digest) = Statement::new(&name, &snapshot.digest, predicate).seal(&ledger.app.home.signer())?;
    let (cert_id, position) = (certification.cert_id.clone(), ledger.next_position());
    let stored = StoredCertificate {
        digest: digest.clone(),
        cert_id: cert_id.clone(),
        position,
        envelope: serde_json::to_string(&envelope)?,
    };
    ledger.transaction.add_certificate(&dataset.fqn, &stored).await?;
    Ok(Event::CertificateIssued { cert_id, digest })
}

/// A table's entries, oldest first, once each is shown to be in the signed log and all to add up to what is stored.
pub(crate) async fn history(prover: &mut Prover, transaction: &mut Transaction, facts: &Facts) -> Result<Vec<Logged>> {
    let fqn = &facts.dataset.fqn;
    let (mut replayed, entries) =
        (Dataset::new(fqn.clone()), prover.entries(transaction, &LogFilter::of_table(fqn)).await?);
    entries.iter().for_each(|own| replayed.apply(&own.entry));
    let verdict = facts.evidence.latest.as_ref().map(|run| run.outcome);
    if replayed != facts.dataset || verdict != replayed.logged_verdict.map(|verdict| verdict.outcome) {
        return Err(Error::Tampered(format!("what it holds about {fqn} is not what its log says")));
    }
    Ok(entries)
}
