//! A bundle: a certificate, the proof that it is in the log, and a recent signed status of its badge (a [`Standing`]).

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::envelope::{decode, parse};
use crate::{Checkpoint, Compromise, Envelope, Keys, Proven, Signer, Verifier, VerifyError, sha256};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bundle {
    pub format: u32,
    /// The certificate.
    pub envelope: Envelope,
    /// The exact bytes, in base64, of the log entry that names the certificate's digest.
    pub entry: String,
    pub index: u64,
    /// The hashes, in base64, from the entry's sibling up to the checkpoint's root.
    pub proof: Vec<String>,
    pub checkpoint: String,
    /// The badge's signed status: a [`Standing`].
    pub status: Envelope,
    /// The log's key rotations, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<Envelope>,
}

/// A certificate's body: an in-toto Statement.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    pub kind: String,
    pub subject: [Subject; 1],
    pub predicate_type: String,
    pub predicate: serde_json::Value,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub name: String,
    pub digest: BTreeMap<String, String>,
}

/// The server's statement of one certificate's badge, and how long it is valid.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    /// The SHA-256 of the certificate's body.
    pub certificate: String,
    pub state: String,
    pub measured: bool,
    pub reasons: Vec<Reason>,
    pub issued_at: DateTime<Utc>,
    pub valid_until: DateTime<Utc>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub compromised: Vec<Compromise>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub code: String,
    pub message: String,
}

/// A verified bundle. `standing` says whether its badge is green, and until when that statement is valid.
#[derive(Debug, Clone, PartialEq)]
pub struct Verified {
    pub statement: Statement,
    pub standing: Standing,
    pub checkpoint: Checkpoint,
    /// The key that signed the certificate, and when the log says that it did.
    pub signer: Verifier,
    pub signed_at: DateTime<Utc>,
}

impl Statement {
    const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
    const TYPE: &str = "https://in-toto.io/Statement/v1";
    const PREDICATE_TYPE: &str = "urn:hallmark:certificate:v1";

    pub fn new(name: &str, sha256: &str, predicate: serde_json::Value) -> Self {
        let subject = Subject { name: name.to_owned(), digest: [("sha256".to_owned(), sha256.to_owned())].into() };
        Self {
            kind: Self::TYPE.to_owned(),
            subject: [subject],
            predicate_type: Self::PREDICATE_TYPE.to_owned(),
            predicate,
        }
    }

    /// Signs the certificate. Also returns the digest by which log entries and badge statuses refer to it.
    pub fn seal(&self, signer: &Signer) -> serde_json::Result<(Envelope, String)> {
        let body = serde_json::to_vec(self)?;
        Ok((Envelope::seal(signer, Self::PAYLOAD_TYPE, &body), sha256(&body)))
    }

    /// The body of a certificate that `key` signed, and its digest.
    pub fn open(envelope: &Envelope, key: &Verifier) -> Result<(Self, String), VerifyError> {
        let body = envelope.open(key, Self::PAYLOAD_TYPE, "the certificate")?;
        let statement: Self = parse(&body, "the certificate")?;
        if statement.kind != Self::TYPE || statement.predicate_type != Self::PREDICATE_TYPE {
            return Err(VerifyError::Mismatch("the envelope holds something other than a Hallmark certificate"));
        }
        Ok((statement, sha256(&body)))
    }

    /// Reads a certificate's body, if it has the digest that the log gives for it.
    pub fn with_digest(envelope: &Envelope, digest: &str) -> Option<Self> {
        serde_json::from_slice(&decode(&envelope.payload).filter(|body| sha256(body) == digest)?).ok()
    }

    /// Reads a certificate's body without checking its signature.
    pub fn unchecked(envelope: &Envelope) -> Option<Self> {
        serde_json::from_slice(&decode(&envelope.payload)?).ok()
    }

    /// The digests of its contract, policy and lineage.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        ["contract", "policy", "lineage"].into_iter().filter_map(|part| self.predicate[part]["sha256"].as_str())
    }
}

impl Standing {
    const PAYLOAD_TYPE: &str = "application/vnd.hallmark.status+json";

    pub fn seal(&self, signer: &Signer) -> serde_json::Result<Envelope> {
        Ok(Envelope::seal(signer, Self::PAYLOAD_TYPE, &serde_json::to_vec(self)?))
    }

    pub fn is_green(&self) -> bool {
        self.state == "certified" && self.measured
    }
}

impl Bundle {
    pub const FORMAT: u32 = 1;

    /// Checks every signature and every link between the parts. The trusted key never comes from the bundle.
    pub fn verify(&self, trusted: &Verifier) -> Result<Verified, VerifyError> {
        let keys = Keys::follow(&self.keys, trusted)?;
        let signer = keys.at(self.index).clone();
        let (statement, digest) = Statement::open(&self.envelope, &signer)?;

        let checkpoint = Checkpoint::open(&self.checkpoint, keys.newest())?;
        let entry =
            Proven { index: self.index, entry: self.entry.clone(), proof: self.proof.clone() }.open(&checkpoint)?;
        if entry["kind"] != "certificate_issued" || entry["digest"] != digest {
            return Err(VerifyError::Mismatch("the log entry is not about this certificate"));
        }
        let signed_at =
            entry["at"].as_str().and_then(|at| at.parse().ok()).ok_or(VerifyError::Malformed("the log entry"))?;

        let what = "the badge's statement";
        let standing: Standing = parse(&self.status.open(keys.newest(), Standing::PAYLOAD_TYPE, what)?, what)?;
        if standing.certificate != digest {
            return Err(VerifyError::Mismatch("the badge's statement is about another certificate"));
        }
        Ok(Verified { statement, standing, checkpoint, signer, signed_at })
    }
}
