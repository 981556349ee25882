//! The real binary, as its users run it.

mod bad_requests;
mod certifying;
mod commands;
mod corpus;
mod damage;
mod dbt;
mod demo;
mod faulty_contracts;
mod flights;
mod history;
mod init;
mod lineage;
mod ordinary_inputs;
mod pipelines;
mod query;
mod reports;
mod rule_reference;
mod runaways;
mod saved_files;
mod server;
mod server_queries;
mod silent_passes;
mod upgrades;
mod workspace;
