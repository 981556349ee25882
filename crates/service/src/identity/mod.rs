//! Accounts, tokens, sessions and single sign-on.

pub(crate) mod accounts;
pub(crate) mod attempts;
pub(crate) mod directory;
pub(crate) mod handover;
pub(crate) mod oidc;
pub(crate) mod people;
pub(crate) mod provider;
pub(crate) mod tokens;

use tokio::sync::Semaphore;

use crate::runtime::parallel_jobs;
use crate::writes::Writes;

feature! {
    pub struct Accounts uses (writes: Writes) {
        /// Limits concurrent password checks, each of which uses megabytes of memory.
        hashing: Semaphore = Semaphore::new(parallel_jobs()),
        sign_ins: attempts::Throttle,
    }
}
