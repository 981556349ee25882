//! The real binary, as its users run it.

mod bad_requests;
mod certifying;
mod corpus;
mod damage;
mod demo;
mod faulty_contracts;
mod flights;
mod history;
mod init;
mod query;
mod reports;
mod rule_reference;
mod saved_files;
mod server;
mod silent_passes;
mod workspace;
