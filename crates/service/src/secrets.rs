//! Random bytes from the operating system, for keys, tokens and ids.

use crate::{Error, Result};

/// `length` random bytes, at most 32, in hex.
pub(crate) fn random(length: usize) -> Result<String> {
    Ok(hex::encode(&bytes()?[..length]))
}

pub(crate) fn bytes() -> Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Error::internal)?;
    Ok(bytes)
}
