//! The signed log: its tree, proofs, keys and audits.

pub(crate) mod audit;
pub(crate) mod keys;
pub(crate) mod proofs;
pub(crate) mod signed;
pub(crate) mod tree;
pub(crate) mod verification;

feature! {
    pub struct Log uses () {
        audits: audit::background::Audits,
    }
}
