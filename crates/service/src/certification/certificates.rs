//! Builds and verifies bundles: a table's certificate, the proof that it is in the log, and its signed badge status.

use chrono::TimeDelta;
use hallmark_governance::{BadgeState, Event, standing};
use hallmark_proof::{Bundle, Pack, Proven, Reason, Standing, Verifier};
use hallmark_store::{StoredCertificate, Transaction};

use crate::certification::Certifications;
use crate::log::keys::KeyHistory;
use crate::log::tree::Logged;
use crate::log::verification::Verification;
use crate::writes::certificate::history;
use crate::{Error, Result, input};

/// How long a signed badge status is valid, unless the badge is due to change sooner.
const STATEMENT_LIFE: TimeDelta = TimeDelta::hours(24);

impl Certifications {
    /// Verifies a bundle and, if this server issued it, compares it with the table's current badge.
    pub async fn verify(&self, bundle: &Bundle, key: &Verifier) -> Result<Verification> {
        let now = self.moment().now;
        let mut verification = self.with_earlier_keys(key, |key| Verification::of(bundle, key, now, false)).await?;
        let ours = verification
            .verified
            .as_ref()
            .filter(|verified| verified.signer.name() == self.home.signer().verifier().name());
        let Some((name, cert_id)) =
            ours.map(|verified| (&verified.statement.subject[0].name, &verified.statement.predicate["cert_id"]))
        else {
            return Ok(verification);
        };
        let (facts, moment) = self.tables.current_facts(&input::fqn("bundle", name)?).await?;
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

    pub async fn verify_pack(&self, pack: &Pack, key: &Verifier) -> Result<Verification> {
        self.with_earlier_keys(key, |key| Verification::of_pack(pack, key).0).await
    }

    /// Whoever trusts this server's key trusts those that it replaced, unless they are compromised. A bundle or a pack
    /// from before a rotation cannot know of that rotation, or of a later compromise.
    async fn with_earlier_keys(
        &self,
        key: &Verifier,
        verify: impl Fn(&Verifier) -> Verification,
    ) -> Result<Verification> {
        let (verification, present) = (verify(key), self.home.signer().verifier());
        if !verification.is_of_wrong_key || key.to_string() != present.to_string() {
            return Ok(verification);
        }
        let history = KeyHistory::read(&mut self.log.prover()?, &mut self.store.read().await?).await?;
        for earlier in history.views(&present).into_iter().skip(1) {
            let mut tried = verify(&earlier.key.parse().map_err(Error::internal)?);
            if !tried.is_of_wrong_key {
                tried.findings.push(match earlier.state {
                    "compromised" => (false, "its key has since been marked as compromised; get a new one".to_owned()),
                    _ => (true, "its key has since been replaced by the one that you trust".to_owned()),
                });
                return Ok(tried);
            }
        }
        Ok(verification)
    }

    /// The table's newest certificate, with its inclusion proof and a newly signed status of its badge.
    pub async fn bundle(&self, name: &str) -> Result<Bundle> {
        let fqn = self.sources.resolve("fqn", name).await?;
        self.log.must_be_audited().await?;
        // Take the write lock, so that the database, the lineage and the checkpoint are consistent.
        let (mut write, mut prover) = (self.writes.begin().await?, self.log.prover()?);
        let (moment, transaction) = (write.moment, &mut write.transaction);
        let facts = self.tables.facts_of(transaction, &fqn, moment).await?;
        let entries = history(&mut prover, transaction, &facts).await?;
        let issued = entries.iter().rev().find_map(|logged| match &logged.entry.event {
            Event::CertificateIssued { digest, .. } => Some((logged.proven.clone(), digest)),
            _ => None,
        });
        let (Proven { index, entry, proof }, digest) = issued.ok_or_else(|| {
            Error::not_found(match facts.dataset.former_names.first() {
                Some(former) => {
                    format!("{fqn} gets a certificate at its next approval; any earlier one is under {former}")
                }
                None => format!("{fqn} has never been certified, so it has no certificate"),
            })
        })?;
        let (certificate, keys) =
            (certificate(transaction, digest).await?, KeyHistory::read(&mut prover, transaction).await?);

        let now = standing(&facts, moment);
        let current = now.certification.as_ref().filter(|current| current.cert_id == certificate.cert_id);
        let was_revoked = |logged: &Logged| matches!(&logged.entry.event, Event::Revoked { cert_id, .. } if *cert_id == certificate.cert_id);
        let state = match current {
            Some(_) => now.badge.state,
            None if entries.iter().any(was_revoked) => BadgeState::Revoked,
            None => BadgeState::Deprecated,
        };
        let reasons = now
            .badge
            .reasons
            .iter()
            .map(|reason| Reason { code: reason.code.name().to_owned(), message: reason.message.clone() });
        let ended = current
            .and_then(|cert| cert.reason.clone())
            .map(|message| Reason { code: state.name().to_owned(), message });
        let status = Standing {
            certificate: certificate.digest,
            state: state.name().to_owned(),
            measured: current.is_some_and(|current| current.approved_rules.is_some()),
            reasons: reasons.filter(|_| current.is_some()).chain(ended).collect(),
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
