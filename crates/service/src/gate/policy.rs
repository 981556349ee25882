//! Finds the terms that a table was certified under. Its policy may have been changed since.

use hallmark_governance::{Caller, Facts, Policy};
use hallmark_proof::Statement;
use hallmark_store::Transaction;

use crate::certification::certificates::certificate;
use crate::gate::Gate;
use crate::{Error, Result};

impl Gate {
    /// `None` if the caller demands no policy, or the table's certificate has none, as an imported one does.
    pub(super) async fn signed_policy(
        &self,
        transaction: &mut Transaction,
        facts: &Facts,
        caller: Caller<'_>,
    ) -> Result<Option<Policy>> {
        let Some(digest) = caller.policy.and(facts.dataset.certified()).and_then(|cert| cert.certificate.as_ref())
        else {
            return Ok(None);
        };
        let envelope = serde_json::from_str(&certificate(transaction, digest).await?.envelope)?;
        let signed = Statement::with_digest(&envelope, digest)
            .ok_or_else(|| Error::Tampered("a certificate has been edited".to_owned()))?;
        let Some(terms) = signed.predicate["policy"]["sha256"].as_str() else { return Ok(None) };
        Ok(Some(serde_json::from_str(&self.tables.text(transaction, terms).await?)?))
    }
}
