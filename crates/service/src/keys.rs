//! Rotating the signing key, and marking one as compromised.

use chrono::{DateTime, Utc};
use hallmark_governance::{Actor, Entry, Event, Trigger};
use hallmark_proof::{Checkpoint, Compromise, Envelope, Keys, Rotation, Verifier};
use hallmark_store::{LogFilter, Transaction};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ledger::Ledger;
use crate::tree::{Logged, Prover};
use crate::{App, Error, Page, Result, input, people};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct KeyView {
    pub id: String,
    /// A C2SP verifier key.
    pub key: String,
    /// `active`, `retired` or `compromised`.
    pub state: &'static str,
    /// Null for the first.
    pub used_from: Option<DateTime<Utc>>,
    pub used_until: Option<DateTime<Utc>>,
    /// If it is compromised, what it signed before this is still believed.
    pub compromised_since: Option<DateTime<Utc>>,
    /// The DSSE envelope in which it took over from the key before it.
    #[schema(value_type = Option<Object>)]
    pub rotation: Option<serde_json::Value>,
}

#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Exposure {
    pub reason: String,
    /// The earliest time at which it may have been in other hands. Without one, nothing that it signed is believed.
    pub since: Option<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct KeyChange {
    /// The key that signs from now on.
    pub key: String,
    /// The certified tables that are at risk until they are renewed.
    pub tables: Vec<String>,
}

/// The log's entries about its keys, oldest first.
pub(crate) struct KeyHistory(pub Vec<Logged>);

impl KeyHistory {
    pub async fn read(prover: &mut Prover, transaction: &mut Transaction) -> Result<Self> {
        let mut all = Vec::new();
        // One kind at a time, so that the planner takes the index of kinds however long the log is.
        for kind in ["key_rotated", "key_compromised"] {
            all.extend(prover.entries(transaction, &LogFilter::of_kinds(&[kind])).await?);
        }
        all.sort_by_key(|own| own.proven.index);
        Ok(Self(all))
    }

    pub fn rotations(&self) -> Result<Vec<Envelope>> {
        self.0.iter().filter_map(|own| rotation_in(&own.entry.event)).collect()
    }

    pub fn compromises(&self) -> Vec<Compromise> {
        let of = |own: &Logged| match &own.entry.event {
            Event::KeyCompromised { key, since, .. } => Some(Compromise { key: key.clone(), since: *since }),
            _ => None,
        };
        self.0.iter().filter_map(of).collect()
    }

    /// Newest first.
    fn views(&self, present: &Verifier) -> Vec<KeyView> {
        let view = |key: &str| KeyView {
            id: key.split('+').nth(1).unwrap_or_default().to_owned(),
            key: key.to_owned(),
            state: "active",
            used_from: None,
            used_until: None,
            compromised_since: None,
            rotation: None,
        };
        let mut views: Vec<KeyView> = Vec::new();
        for Logged { entry, .. } in &self.0 {
            match &entry.event {
                Event::KeyRotated { previous, next, rotation, .. } => {
                    let last = views.pop().unwrap_or_else(|| view(previous));
                    views.push(KeyView { state: "retired", used_until: Some(entry.at), ..last });
                    views.push(KeyView { used_from: Some(entry.at), rotation: Some(rotation.clone()), ..view(next) });
                }
                Event::KeyCompromised { key, since, .. } => views
                    .iter_mut()
                    .filter(|own| own.key == *key)
                    .for_each(|own| (own.state, own.compromised_since) = ("compromised", *since)),
                _ => {}
            }
        }
        views.reverse();
        if views.is_empty() { vec![view(&present.to_string())] } else { views }
    }
}

impl App {
    /// Every key that the log has had, newest first.
    pub async fn keys(&self) -> Result<Page<KeyView>> {
        let (mut prover, mut transaction) = (self.prover()?, self.store.read().await?);
        Ok(Page::whole(KeyHistory::read(&mut prover, &mut transaction).await?.views(&self.home.signer().verifier())))
    }

    /// Puts a new key in use, and destroys the old one.
    pub async fn rotate_key(&self, admin: &Actor, body: NewKey) -> Result<KeyChange> {
        people::must_administer(admin, "rotate the key")?;
        let reason = input::text("reason", body.reason.as_deref())?;
        self.must_be_audited().await?;
        let mut ledger = self.ledger().await?;
        let key = ledger.rotate(&admin.email, reason).await?;
        ledger.commit().await?;
        Ok(KeyChange { key, tables: Vec::new() })
    }

    /// Logs that a key may be in other hands, after rotating it if it is in use, and opens a review of each table whose
    /// certificate that puts in doubt.
    pub async fn mark_compromised(&self, admin: &Actor, id: &str, body: Exposure) -> Result<KeyChange> {
        people::must_administer(admin, "mark a key as compromised")?;
        let (reason, moment) = (input::required("reason", &body.reason)?, self.moment());
        let since = body.since.as_deref().filter(|text| !text.trim().is_empty());
        let since = since.map(|text| input::start("since", text, moment)).transpose()?;
        if since.is_some_and(|since| since > moment.now) {
            return Err(Error::invalid("since", "`since` is in the future"));
        }
        self.must_be_audited().await?;
        let (mut ledger, mut prover) = (self.ledger().await?, self.prover()?);
        let (history, present) =
            (KeyHistory::read(&mut prover, &mut ledger.transaction).await?, self.home.signer().verifier());
        let own = history.views(&present).into_iter().find(|own| own.id.eq_ignore_ascii_case(id.trim()));
        let own = own.ok_or_else(|| Error::not_found("the log has had no key with this id"))?;
        if own.state == "compromised" && own.compromised_since <= since {
            return Err(Error::conflict("already_exists", "this key is marked as compromised, from then or earlier"));
        }
        let keys = Keys::follow(&history.rotations()?, &present).map_err(|flaw| Error::Tampered(flaw.to_string()))?;
        let key = if own.state == "active" {
            ledger.rotate(&admin.email, Some(reason.clone())).await?
        } else {
            present.to_string()
        };
        let tables = ledger.distrust(&admin.email, Compromise { key: own.key, since }, reason, &keys).await?;
        ledger.commit().await?;
        Ok(KeyChange { key, tables })
    }

    /// Takes up a key that a rotation has prepared if the log tells of it, and else discards it. Only under the lock.
    pub(crate) async fn settle_key(&self, transaction: &mut Transaction, signed: &Checkpoint) -> Result<()> {
        let Some(next) = self.home.prepared_key()? else { return Ok(()) };
        let history = KeyHistory::read(&mut self.prover()?, transaction).await?;
        match history.views(&self.home.signer().verifier())[0].key == next.verifier().to_string() {
            true => self.home.take_up(next, signed),
            false => self.home.discard_prepared_key(),
        }
    }
}

impl Ledger<'_> {
    /// After a restore: marks again the keys that the lost part of the log had marked, and retires the present one if it is
    /// among them or `was_retired`.
    pub(crate) async fn restore_key_history(&mut self, compromises: Vec<Compromise>, was_retired: bool) -> Result<()> {
        let (history, present) = (
            KeyHistory::read(&mut self.app.prover()?, &mut self.transaction).await?,
            self.app.home.signer().verifier(),
        );
        let keys = Keys::follow(&history.rotations()?, &present).map_err(|flaw| Error::Tampered(flaw.to_string()))?;
        let (views, known) = (history.views(&present), history.compromises());
        let is_lost = |lost: &Compromise| {
            views.iter().any(|view| view.key == lost.key)
                && !known.iter().any(|known| (&known.key, known.since) == (&lost.key, lost.since))
        };
        let lost: Vec<_> = compromises.into_iter().filter(is_lost).collect();
        if was_retired || lost.iter().any(|lost| lost.key == present.to_string()) {
            self.rotate(Entry::SYSTEM, Some("the restore may have brought back a retired key".to_owned())).await?;
        }
        for compromise in lost {
            self.distrust(Entry::SYSTEM, compromise, "it was marked before the restore".to_owned(), &keys).await?;
        }
        Ok(())
    }

    /// Logs a compromise, and gives the tables of which it opens a review.
    async fn distrust(
        &mut self,
        actor: &str,
        compromise: Compromise,
        reason: String,
        keys: &Keys,
    ) -> Result<Vec<String>> {
        self.note(actor, Event::KeyCompromised { key: compromise.key.clone(), since: compromise.since, reason })
            .await?;
        let mut doubted = Vec::new();
        for dataset in self.transaction.datasets().await? {
            let Some(certification) = dataset.certified() else { continue };
            let digest = certification.certificate.as_deref().unwrap_or_default();
            let signer = self.transaction.certificate(digest).await?.map(|stored| keys.at(stored.position));
            let signed_at = certification.renewed_at.or(certification.certified_at).unwrap_or(self.moment.now);
            doubted.extend(signer.is_some_and(|signer| compromise.taints(signer, signed_at)).then_some(dataset.fqn));
        }
        let detail = format!(
            "its certificate was signed by the key {}, which is compromised",
            compromise.key.split('+').nth(1).unwrap_or_default()
        );
        self.open_reviews(doubted, actor, Trigger::KeyCompromised, &detail).await
    }

    /// Gives the key that signs once this has committed.
    async fn rotate(&mut self, actor: &str, reason: Option<String>) -> Result<String> {
        let (previous, next) = (self.app.home.signer(), self.app.home.prepare_key()?);
        let rotation = serde_json::to_value(Rotation::seal(&previous, &next, self.next_position() + 1)?)?;
        let (previous, key) = (previous.verifier().to_string(), next.verifier().to_string());
        self.note(actor, Event::KeyRotated { previous, next: key.clone(), reason, rotation }).await?;
        self.next_key = Some(next);
        Ok(key)
    }
}

pub(crate) fn rotation_in(event: &Event) -> Option<Result<Envelope>> {
    let Event::KeyRotated { rotation, .. } = event else { return None };
    Some(serde_json::from_value(rotation.clone()).map_err(Error::from))
}
