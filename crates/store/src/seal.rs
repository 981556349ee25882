//! Keeps an edited row from being believed. Without this, the server would log and sign what follows from it.

use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha512};

use crate::{Error, Result, parse};

#[derive(Clone)]
pub(crate) struct Seal(Hmac<sha2::Sha256>);

impl Seal {
    pub fn new(secret: &[u8]) -> Self {
        Self(Hmac::new(&Sha512::new().chain_update("seal\n").chain_update(secret).finalize()))
    }

    /// The value's JSON, after a tag that binds it to its dataset.
    pub fn close(&self, dataset: &str, value: &impl Serialize) -> Result<String> {
        let json = serde_json::to_string(value)?;
        Ok(format!("{} {json}", hex::encode(self.over(dataset, &json).finalize().into_bytes())))
    }

    pub fn open<T: DeserializeOwned>(&self, dataset: &str, sealed: &str) -> Result<T> {
        let is_whole = |(tag, json): &(&str, &str)| {
            hex::decode(tag).is_ok_and(|tag| self.over(dataset, json).verify_slice(&tag).is_ok())
        };
        parse(sealed.split_once(' ').filter(is_whole).ok_or_else(|| Error::Edited(dataset.to_owned()))?.1)
    }

    fn over(&self, dataset: &str, json: &str) -> Hmac<sha2::Sha256> {
        self.0.clone().chain_update(dataset).chain_update("\n").chain_update(json)
    }
}
