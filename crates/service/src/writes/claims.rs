//! Stores lineage claims (what a run, dbt model, contract or person says about the graph), and updates the graph.

use hallmark_governance::ErrorCode;
use std::borrow::Cow;
use std::sync::Arc;

use chrono::TimeDelta;
use hallmark_contract::{ColumnReport, Report};
use hallmark_governance::{Actor, Entry, Event, Fqn, Right, authorize};
use hallmark_lineage::{Claim, Column};
use hallmark_store::LineageRow;
use hallmark_text::names;

use crate::writes::transaction::WriteTransaction;
use crate::{Error, Result};

impl WriteTransaction<'_> {
    /// Stores a run's claim, if any, on a subject such as a job. Returns whether it is now the subject's current claim.
    /// A partial claim never overrides a complete one.
    pub(crate) async fn save_claim(
        &mut self,
        subject: &str,
        run: &str,
        claim: Option<Claim>,
        events: Option<&str>,
        is_partial: bool,
    ) -> Result<bool> {
        let is_idle = is_partial || claim.as_ref().is_some_and(Claim::is_idle);
        let dated = claim.as_ref().map(|claim| (claim, claim.at, claim.fingerprint()));
        self.transaction
            .save_lineage(LineageRow { subject, run, seen_at: self.moment.now, claim: dated, is_idle, events })
            .await?;
        let (newest, claim) = self.transaction.newest_claim::<Claim>(subject).await?.unzip();
        let claim = claim.unwrap_or_default();
        if *self.claim_on(subject) != claim {
            self.claims.insert(subject.to_owned(), claim);
        }
        Ok(newest.as_deref() == Some(run))
    }

    /// Makes a server-generated claim current. Returns false if the current claim already says the same.
    pub(crate) async fn assert(&mut self, subject: &str, by: &str, claim: Claim) -> Result<bool> {
        let old = self.claim_on(subject).into_owned();
        if old.fingerprint() == claim.fingerprint() {
            return Ok(false);
        }
        let at = self.moment.now.max(old.at + TimeDelta::microseconds(1));
        self.save_claim(subject, &at.to_rfc3339(), Some(Claim { at, by: by.to_owned(), ..claim }), None, false).await
    }

    /// Records the columns that a run observed.
    pub(crate) async fn note_columns_in(&mut self, fqn: &Fqn, report: &Report) -> Result<()> {
        let Some(table) = report.tables.first().filter(|table| table.rows.is_some()) else { return Ok(()) };
        // Lineage that was derived from a view's earlier definition no longer says where its columns come from.
        let subject = hallmark_lineage::derived::view_subject(fqn);
        if self.claim_on(&subject).job.as_ref().is_some_and(|job| job.version != table.definition) {
            self.assert(&subject, Entry::SYSTEM, Claim::default()).await?;
        }
        self.note_columns(fqn, &table.columns).await
    }

    /// Brings the graph up to date with this write's claims.
    pub(crate) async fn update_graph(&mut self) -> Result<()> {
        if !self.claims.is_empty() {
            self.change.subjects.extend(self.claims.keys().cloned());
            let (base, claims) = (self.map.graph.clone(), std::mem::take(&mut self.claims));
            self.map.graph = Arc::new(tokio::task::spawn_blocking(move || base.with(claims)).await?);
            let changed = self.map.graph.changed().filter(|key| self.map.table(key).is_some());
            self.touched.extend(changed.map(str::to_owned));
            self.reach(self.map.graph.changed().map(str::to_owned).collect::<Vec<_>>());
        }
        Ok(())
    }

    fn claim_on(&self, subject: &str) -> Cow<'_, Claim> {
        self.claims.get(subject).or_else(|| self.map.graph.claim(subject)).map(Cow::Borrowed).unwrap_or_default()
    }

    pub(crate) async fn note_columns(&mut self, fqn: &Fqn, columns: &[ColumnReport]) -> Result<()> {
        let (subject, mut claim) =
            Claim::of_columns(fqn, columns.iter().map(|column| Column::new(&column.name, Some(&column.data_type))));
        claim.follow_columns(&self.claim_on(&subject));
        self.assert(&subject, Entry::SYSTEM, claim).await.map(drop)
    }

    /// While a table is renamed, lineage that has its old name is about the new one.
    pub(crate) async fn follow_rename(&mut self, dataset: &hallmark_governance::Dataset, by: &str) -> Result<()> {
        let (subject, claim) = Claim::of_rename(&dataset.fqn, dataset.renamed_to.as_deref());
        if dataset.renamed_to.is_some() {
            self.assert(&format!("contract {}", dataset.fqn.key()), by, Claim::default()).await?;
        }
        self.assert(&subject, by, claim).await.map(drop)
    }

    pub(crate) async fn mark_origins(&mut self, admin: &Actor, scopes: &[String], is_origin: bool) -> Result<()> {
        authorize(admin, Right::Administer, "mark origins")?;
        // A table that the graph does not have can be an origin too.
        self.invalidate_all();
        for scope in scopes {
            let claim = Claim { origin: is_origin.then(|| names::fold(scope)), ..Claim::default() };
            if self.assert(&format!("origin {}", names::fold(scope)), &admin.email, claim).await? {
                let (event, table_fqn) = (
                    Event::OriginMarked { name: scope.clone(), is_origin },
                    scope.parse::<Fqn>().ok().filter(|_| !scope.contains("://")),
                );
                self.append(&hallmark_governance::Entry {
                    at: self.moment.now,
                    actor: admin.email.clone(),
                    table_fqn,
                    event,
                })
                .await?;
            }
        }
        self.update_graph().await?;
        let graph = &self.map.graph;
        match scopes.iter().find(|scope| {
            !is_origin && (graph.is_origin(scope) || graph.marked_origins().contains(&names::fold(scope)))
        }) {
            Some(scope) => Err(Error::conflict(
                ErrorCode::StillOrigin,
                format!("{scope} is an origin by another mark, or by the server's settings"),
            )),
            None => Ok(()),
        }
    }
}
