//! Measures the upstream tables whose failed checks hold a table back, since they may have been fixed.

use std::collections::HashSet;

use hallmark_governance::{Actor, Fqn, Right, authorize};

use crate::Result;
use crate::gate::Gate;

impl Gate {
    /// `tried` has the tables that this request has come to already. One that `actor` may not run is left as it is.
    pub(super) async fn measure_upstream(&self, actor: &Actor, fqn: &Fqn, tried: &mut HashSet<String>) -> Result<()> {
        loop {
            // A badge names only the nearest few, so it is read again after each.
            let failures = self.tables.current_facts(fqn).await?.0.lineage.upstream_failures;
            let mut failing =
                failures.iter().filter(|(failure, _)| !failure.is_revoked).filter_map(|(_, path)| path.first());
            let Some(name) = failing.find(|name| tried.insert((*name).clone())) else { return Ok(()) };
            let (facts, _) = self.tables.current_facts(&self.sources.resolve("tables", name).await?).await?;
            if facts.is_in_source && authorize(actor, Right::Build(&facts), "run checks").is_ok() {
                self.runs.spawn_run(&facts, &actor.email).await?.1.await??;
            }
        }
    }
}
