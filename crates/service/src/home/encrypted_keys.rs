//! The private keys in a backup: AES-256-GCM, under a key that Argon2id derives from a passphrase.

use std::collections::BTreeMap;
use std::path::Path;

use argon2::{Algorithm, Argon2, Params, Version};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use serde::{Deserialize, Serialize};

use crate::home::files::{failure, read_if_there, replace};
use crate::{Error, Result, secrets};

pub(crate) const ENCRYPTED_KEYS: &str = "keys.encrypted";
const VARIABLE: &str = "HALLMARK_BACKUP_PASSPHRASE";
const LEAST_CHARACTERS: usize = 12;
/// Argon2's memory in KiB, its passes and its lanes. They are part of the file's format.
const COST: (u32, u32, u32) = (64 << 10, 3, 1);

/// Both fields are hex. The plaintext is a JSON object from each key file's name to its text.
#[derive(Serialize, Deserialize)]
struct Encrypted {
    salt: String,
    ciphertext: String,
}

pub(crate) fn passphrase() -> Result<String> {
    let given = std::env::var(VARIABLE).ok().filter(|text| text.chars().count() >= LEAST_CHARACTERS);
    given.ok_or_else(|| Error::internal(format!("a backup's keys are encrypted: set {VARIABLE} to a passphrase of {LEAST_CHARACTERS} characters or more, and keep it apart from the backup")))
}

/// Encrypts the named key files that exist in `folder` into one file in `backup`.
pub(crate) fn encrypt(folder: &Path, names: &[&str], backup: &Path) -> Result<()> {
    let mut keys = BTreeMap::new();
    for name in names {
        keys.extend(read_if_there(folder, name)?.map(|text| (*name, text)));
    }
    let (salt, mut bytes) = (secrets::random(16)?, serde_json::to_vec(&keys)?);
    cipher(&salt)?.seal_in_place_append_tag(nonce(), Aad::empty(), &mut bytes).map_err(Error::internal)?;
    replace(backup, ENCRYPTED_KEYS, serde_json::to_string(&Encrypted { salt, ciphertext: hex::encode(bytes) })? + "\n")
}

/// Reads a key file from a server's folder, or decrypts it from a backup.
pub(crate) fn key_text(folder: &Path, name: &str) -> Result<Option<String>> {
    let (plain, encrypted) = (read_if_there(folder, name)?, read_if_there(folder, ENCRYPTED_KEYS)?);
    let (None, Some(encrypted)) = (&plain, encrypted) else { return Ok(plain) };
    let unfit = || failure(&folder.join(ENCRYPTED_KEYS), format!("{VARIABLE} is not its passphrase, or it is damaged"));
    let Encrypted { salt, ciphertext } = serde_json::from_str(&encrypted).map_err(|_| unfit())?;
    let mut bytes = hex::decode(ciphertext).map_err(|_| unfit())?;
    let keys = cipher(&salt)?.open_in_place(nonce(), Aad::empty(), &mut bytes).map_err(|_| unfit())?;
    Ok(serde_json::from_slice::<BTreeMap<String, String>>(keys)?.remove(name))
}

fn cipher(salt: &str) -> Result<LessSafeKey> {
    let (params, mut key) = (Params::new(COST.0, COST.1, COST.2, None).map_err(Error::internal)?, [0; 32]);
    let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, params);
    argon2.hash_password_into(passphrase()?.as_bytes(), salt.as_bytes(), &mut key).map_err(Error::internal)?;
    Ok(LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key).map_err(Error::internal)?))
}

/// A fixed nonce is safe: each salt is fresh, so each key encrypts only once.
fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; 12])
}
