//! Configurable limits on size, memory and time.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How much reading and measuring may take. A message about a limit gives its name as it is spelled here.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The size of a contract, also once its YAML aliases are expanded, and of any request but lineage's.
    pub contract_mib: u64,
    /// The nesting of a contract.
    pub contract_depth: u64,
    /// How many times its own size a contract's YAML aliases may expand it to, beyond the first 256 KiB.
    pub alias_ratio: u64,
    /// The length of a regular expression.
    pub pattern_bytes: u64,
    /// The size of a regular expression once it is compiled.
    pub pattern_mib: u64,
    /// The size of all of a contract's regular expressions together, once they are compiled.
    pub patterns_mib: u64,
    /// The size of one row of a text file.
    pub row_mib: u64,
    /// How many times its own size a gzipped file or a workbook may unzip to, beyond the first 32 MiB.
    pub unzip_ratio: u64,
    /// The size of a workbook, unzipped.
    pub workbook_mib: u64,
    /// The keys that a run holds in memory. The rest go to a temporary file.
    pub keys_mib: u64,
    /// The rows of a query's answer.
    pub query_rows: u64,
    /// The time of a query or an SQL rule.
    pub query_seconds: u64,
    /// The memory of a query or an SQL rule.
    pub query_mib: u64,
    /// The time of one run on the server.
    pub run_seconds: u64,
    /// The memory of one run on the server.
    pub run_mib: u64,
    /// The runs of one replay.
    pub replay_runs: u64,
    /// The size of a request that brings lineage, also unzipped.
    pub lineage_mib: u64,
    /// The JSON values in a request that brings lineage.
    pub lineage_values: u64,
    /// The inputs times the outputs of the jobs in a request that brings lineage, and 20 times the datasets of one job.
    pub lineage_links: u64,
    /// The size of an audit pack that `verify` reads, unzipped.
    pub pack_mib: u64,
    /// The wrong passwords for one address in ten minutes, and 200 times as many for all together.
    pub sign_in_attempts: u64,
    /// The requests of one account, and of all who have none together.
    pub requests_per_minute: u64,
    /// How long a connection may be silent before a request, or in the middle of one.
    pub idle_seconds: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            contract_mib: 8,
            contract_depth: 64,
            pattern_bytes: 10_000,
            pattern_mib: 16,
            patterns_mib: 64,
            alias_ratio: 20,
            lineage_values: 5_000_000,
            lineage_links: 100_000,
            idle_seconds: 30,
            row_mib: 32,
            unzip_ratio: 400,
            workbook_mib: 1024,
            keys_mib: 256,
            query_rows: 100_000,
            query_seconds: 120,
            query_mib: 2048,
            run_seconds: 3600,
            run_mib: 8192,
            replay_runs: 1000,
            lineage_mib: 128,
            pack_mib: 1024,
            sign_in_attempts: 10,
            requests_per_minute: 600_000,
        }
    }
}

impl Limits {
    /// Mebibytes as bytes.
    pub fn bytes(mib: u64) -> usize {
        usize::try_from(mib.saturating_mul(1 << 20)).unwrap_or(usize::MAX)
    }

    /// Whether `packed` bytes that unzip to `unpacked` are more likely a bomb than a table.
    pub fn is_bomb(&self, packed: u64, unpacked: u64) -> bool {
        unpacked.saturating_sub(32 << 20) > packed.saturating_mul(self.unzip_ratio)
    }
}
