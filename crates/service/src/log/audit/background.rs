//! The server's own audits, and its standing still once one has failed.

use std::path::Path;
use std::sync::Mutex;

use hallmark_governance::{Actor, Right, authorize};

use crate::home::{KEY, files, lock_log};
use crate::log::Log;
use crate::log::audit::replay::Replay;
use crate::log::audit::{Audit, Brought, Scene};
use crate::runtime::trust::VERDICT;
use crate::{Result, locked};

#[derive(Default)]
pub(crate) struct Audits {
    latest: Mutex<Option<Audit>>,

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

impl Log {
    /// Checks the whole log, and all that is stored against it. If that fails, the server stands still.
    pub async fn audit(&self) -> Result<Audit> {
        let _turn = self.audits.turn.lock().await;
        Ok(self.audit_in_turn().await?.0)
    }

    pub async fn audit_for(&self, actor: &Actor) -> Result<Audit> {
        authorize(actor, Right::Audit, "have the log checked")?;
        // It goes on whatever becomes of the caller.
        let this = self.clone();
        tokio::spawn(async move { this.audit().await }).await?
    }

    /// The latest since the server started.
    pub fn latest_audit(&self) -> Option<Audit> {
        locked(&self.audits.latest).clone()
    }

    /// Waits for the first audit since the start, and refuses if the latest has failed. Never under the log's lock.
    pub async fn must_be_audited(&self) -> Result<()> {
        if locked(&self.audits.latest).is_none() {
            let this = self.clone();
            let first = async move {
                let _turn = this.audits.turn.lock().await;
                if locked(&this.audits.latest).is_none() { this.audit_in_turn().await.map(drop) } else { Ok(()) }
            };
            tokio::spawn(first).await??;
        }
        self.must_be_trusted()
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
        *locked(&self.unwritten_verdict) = audit.objection().filter(|_| !is_written).map(str::to_owned);
        *locked(&self.audits.latest) = Some(audit.clone());
        Ok((audit, replay))
    }
}
