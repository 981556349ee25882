//! A bundle: a certificate, the proof that it is in the log, and a recent statement of its badge.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::envelope::decode;
use crate::merkle::{self, Hash};
use crate::{Checkpoint, Envelope, Flaw, Signer, Verifier, sha256};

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
    /// A [`Standing`].
    pub status: Envelope,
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

/// What the server says of one certificate's badge, and for how long that may be believed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    /// The SHA-256 of the certificate's body.
    pub certificate: String,
    pub state: String,
    pub measured: bool,
    pub reasons: Vec<Reason>,
    pub issued_at: DateTime<Utc>,
    pub valid_until: DateTime<Utc>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub code: String,
    pub message: String,
}

/// A bundle that is genuine. Whether its badge is green, and its statement still good, is in `standing`.
#[derive(Debug, Clone, PartialEq)]
pub struct Verified {
    pub statement: Statement,
    pub standing: Standing,
    pub checkpoint: Checkpoint,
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

    /// The certificate, and the digest by which the log and statements name it.
    pub fn seal(&self, signer: &Signer) -> serde_json::Result<(Envelope, String)> {
        let body = serde_json::to_vec(self)?;
        Ok((Envelope::seal(signer, Self::PAYLOAD_TYPE, &body), sha256(&body)))
    }
}

impl Standing {
    const PAYLOAD_TYPE: &str = "application/vnd.hallmark.status+json";

    pub fn seal(&self, signer: &Signer) -> serde_json::Result<Envelope> {
        Ok(Envelope::seal(signer, Self::PAYLOAD_TYPE, &serde_json::to_vec(self)?))
    }

    pub fn is_green(&self) -> bool {
        self.state == "certified"
    }
}

impl Bundle {
    pub const FORMAT: u32 = 1;

    pub fn new(
        envelope: Envelope,
        entry: &[u8],
        index: u64,
        proof: &[Hash],
        checkpoint: String,
        status: Envelope,
    ) -> Self {
        let proof = proof.iter().map(|hash| BASE64_STANDARD.encode(hash)).collect();
        Self { format: Self::FORMAT, envelope, entry: BASE64_STANDARD.encode(entry), index, proof, checkpoint, status }
    }

    /// Checks every signature and every link between the parts. The key never comes from the bundle.
    pub fn verify(&self, key: &Verifier) -> Result<Verified, Flaw> {
        let body = self.envelope.open(key, Statement::PAYLOAD_TYPE, "the certificate")?;
        let (statement, digest): (Statement, _) = (parse(&body, "the certificate")?, sha256(&body));
        if statement.kind != Statement::TYPE || statement.predicate_type != Statement::PREDICATE_TYPE {
            return Err(Flaw::Mismatch("the envelope holds something other than a Hallmark certificate"));
        }

        let checkpoint = Checkpoint::open(&self.checkpoint, key)?;
        let entry = decode(&self.entry).ok_or(Flaw::Malformed("the log entry"))?;
        let proof: Option<Vec<Hash>> = self.proof.iter().map(|hash| decode(hash)?.try_into().ok()).collect();
        let proof = proof.ok_or(Flaw::Malformed("the inclusion proof"))?;
        if !merkle::verify_inclusion(self.index, checkpoint.size, merkle::leaf_hash(&entry), &proof, &checkpoint.root) {
            return Err(Flaw::Mismatch("the log entry is not in the log that the checkpoint describes"));
        }
        let entry: serde_json::Value = parse(&entry, "the log entry")?;
        if entry["kind"] != "certificate_issued" || entry["digest"] != digest {
            return Err(Flaw::Mismatch("the log entry is not about this certificate"));
        }

        let standing: Standing =
            parse(&self.status.open(key, Standing::PAYLOAD_TYPE, "the badge's statement")?, "the badge's statement")?;
        if standing.certificate != digest {
            return Err(Flaw::Mismatch("the badge's statement is about another certificate"));
        }
        Ok(Verified { statement, standing, checkpoint })
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8], what: &'static str) -> Result<T, Flaw> {
    serde_json::from_slice(bytes).map_err(|_| Flaw::Malformed(what))
}
