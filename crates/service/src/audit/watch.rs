//! The server's own audits, and its standing still once one has failed.

use std::path::Path;
use std::sync::Mutex;

use hallmark_governance::{Actor, Refusal};

use super::{Audit, Brought, Replay, Scene};
use crate::home::{KEY, files, lock_log};
use crate::{App, Error, Result, locked};

/// The file that holds the first fault of an audit that failed, until one passes.
pub(crate) const VERDICT: &str = "audit.failed";

#[derive(Default)]
pub(crate) struct Watch {
    latest: Mutex<Option<Audit>>,
    /// A verdict that could not be written to its file.
    unwritten: Mutex<Option<String>>,
    turn: tokio::sync::Mutex<()>,
}

impl Audit {
    /// Tells any server on the folder to stand still, or that it may go on. Gives whether it must stand still.
    pub async fn leave_verdict(&self, folder: &Path) -> Result<bool> {
        // No server runs on a folder that has no key.
        if !folder.join(KEY).exists() || (self.objection().is_none() && !folder.join(VERDICT).exists()) {
            return Ok(false);
        }
        let _lock = lock_log(folder).await?;
        match self.objection() {
            Some(fault) => files::replace(folder, VERDICT, format!("{fault}\n")).map(|()| true),
            None => files::remove(folder, VERDICT).map(|()| false),
        }
    }
}

impl App {
    /// Checks the whole log, and all that is stored against it. If that fails, the server stands still.
    pub async fn audit(&self) -> Result<Audit> {
        let _turn = self.watch.turn.lock().await;
        Ok(self.audit_in_turn().await?.0)
    }

    pub async fn audit_for(&self, actor: &Actor) -> Result<Audit> {
        if !actor.exports() {
            return Err(Refusal::forbidden("only an auditor or an admin may have the log checked").into());
        }
        // It goes on whatever becomes of the caller.
        let app = self.clone();
        tokio::spawn(async move { app.audit().await }).await?
    }

    /// The latest since the server started.
    pub fn latest_audit(&self) -> Option<Audit> {
        locked(&self.watch.latest).clone()
    }

    /// Waits for the first audit since the start, and refuses if the latest has failed. Never under the log's lock.
    pub async fn must_be_audited(&self) -> Result<()> {
        if locked(&self.watch.latest).is_none() {
            let app = self.clone();
            let first = async move {
                let _turn = app.watch.turn.lock().await;
                if locked(&app.watch.latest).is_none() { app.audit_in_turn().await.map(drop) } else { Ok(()) }
            };
            tokio::spawn(first).await??;
        }
        self.must_be_trusted()
    }

    /// Refuses if an audit has failed, here or in another process, and none has passed since.
    pub fn must_be_trusted(&self) -> Result<()> {
        let unwritten = locked(&self.watch.unwritten).clone();
        match files::read_if_there(self.home.folder(), VERDICT)?.or(unwritten) {
            Some(fault) => Err(Error::Tampered(format!("{}; `hallmark audit verify` tells all", fault.trim()))),
            None => Ok(()),
        }
    }

    /// Does what a failed audit would, for a fault that was found in passing. Only under the log's lock.
    pub(crate) fn stand_still(&self, fault: &str) {
        if self.must_be_trusted().is_ok() {
            tracing::error!("nothing is shown, decided or signed, since the database cannot be trusted: {fault}");
            let is_written = files::replace(self.home.folder(), VERDICT, format!("{fault}\n")).is_ok();
            *locked(&self.watch.unwritten) = (!is_written).then(|| fault.to_owned());
        }
    }

    pub(crate) async fn audit_in_turn(&self) -> Result<(Audit, Replay)> {
        let (queued, lock) = (self.writing.lock().await, self.home.lock_log().await?);
        let (scene, key) = (Scene::of(self.home.folder(), &self.store).await?, self.home.signer().verifier());
        drop((lock, queued));
        let (audit, replay) = Audit::of_scene(scene, &key, &Brought::default(), self.moment().now).await?;
        audit
            .objection()
            .inspect(|fault| tracing::error!("the audit failed, so nothing is decided or signed: {fault}"));
        let is_written = audit.leave_verdict(self.home.folder()).await.unwrap_or(false);
        *locked(&self.watch.unwritten) = audit.objection().filter(|_| !is_written).map(str::to_owned);
        *locked(&self.watch.latest) = Some(audit.clone());
        Ok((audit, replay))
    }
}
