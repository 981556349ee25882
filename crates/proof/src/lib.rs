//! Signs, proves and verifies. It knows nothing of the server, and is meant to be read whole.
//!
//! Start at [`Bundle::verify`], which uses all the rest.

mod bundle;
mod checkpoint;
mod envelope;
mod keys;
pub mod merkle;

pub use bundle::{Bundle, Reason, Standing, Statement, Subject, Verified};
pub use checkpoint::{Checkpoint, open_note};
pub use envelope::Envelope;
pub use keys::{Signer, Verifier};
use sha2::{Digest, Sha256};

/// Why something does not verify.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("{0} is malformed")]
    Malformed(&'static str),
    #[error("{0} was not signed by this key")]
    WrongKey(&'static str),
    #[error("{0} is forged: its signature does not match its contents")]
    Forged(&'static str),
    #[error("{0}")]
    Mismatch(&'static str),
}

/// SHA-256, in lower-case hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
