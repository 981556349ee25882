//! Outbox messages for mail, webhooks and catalogs. Each is queued in the write that causes it.

use std::fmt;

use chrono::{DateTime, Utc};
use hallmark_governance::{Dataset, Event, Facts, Fqn};
use hallmark_store::Transaction;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::writes::transaction::WriteTransaction;
use crate::{Result, secrets};

/// The seconds before each retry: about three days in all.
pub(crate) const RETRIES: [i64; 10] = [5, 60, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Channel {
    Mail,
    Webhook(String),
    /// The catalog of the named source.
    Catalog(String),
    /// The catalog or dashboard tool that has this name in the settings.
    CatalogApi(String),
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mail => f.write_str("mail"),
            // An email address has no spaces, so this cannot collide with a person's inbox.
            Self::Webhook(name) => write!(f, "webhook {name}"),
            Self::Catalog(name) | Self::CatalogApi(name) => write!(f, "catalog {name}"),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Delivery {
    /// The same on each retry, so that a receiver can detect duplicates.
    pub id: String,
    pub channel: Channel,
    pub recipient: String,
    /// `None` for a call to a reprocessing hook, whose `body` is set when it is queued.
    pub notice: Option<u64>,
    pub body: Option<String>,
    /// For a catalog, the tables to update. Empty means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<Fqn>,
    pub due_at: Option<DateTime<Utc>>,
    pub attempts: usize,
    pub error: Option<String>,
}

impl Delivery {
    pub(crate) fn of_notice(channel: Channel, recipient: String, notice: u64, due_at: DateTime<Utc>) -> Result<Self> {
        let id = format!("msg_{}", secrets::random(12)?);
        Ok(Self {
            id,
            channel,
            recipient,
            notice: Some(notice),
            body: None,
            tables: Vec::new(),
            due_at: Some(due_at),
            attempts: 0,
            error: None,
        })
    }

    pub(crate) fn to_catalog(channel: Channel, tables: Vec<Fqn>, now: DateTime<Utc>) -> Result<Self> {
        let recipient = match &tables[..] {
            [] => "every table".to_owned(),
            [only] => only.to_string(),
            [first, others @ ..] => format!("{first} and {} more", others.len()),
        };
        Ok(Self { notice: None, tables, ..Self::of_notice(channel, recipient, 0, now)? })
    }

    pub(crate) async fn save(&self, transaction: &mut Transaction, position: Option<u64>) -> Result<()> {
        Ok(transaction.save_delivery(position, &self.channel.to_string(), self.due_at, self).await?)
    }

    pub(crate) fn retries(&self) -> &'static [i64] {
        match self.channel {
            // A catalog needs fewer retries, since its next full write-back follows soon after these.
            Channel::Catalog(_) | Channel::CatalogApi(_) => &RETRIES[..5],
            // Each call to a reprocessing hook may start a job, so only its incident decides to call again.
            _ if self.notice.is_none() => &[],
            _ => &RETRIES,
        }
    }

    pub(crate) fn view(self, id: u64) -> DeliveryView {
        let Self { channel, recipient, due_at, attempts, error, .. } = self;
        let status = match (due_at, &error) {
            (Some(_), _) => "waiting",
            (None, None) => "delivered",
            (None, Some(_)) => "given_up",
        };
        DeliveryView { id, channel: channel.to_string(), recipient, status, due_at, attempts, error }
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DeliveryView {
    pub id: u64,
    pub channel: String,
    pub recipient: String,
    /// `waiting`, `delivered` or `given_up`.
    pub status: &'static str,
    pub due_at: Option<DateTime<Utc>>,
    pub attempts: usize,
    /// Why the last attempt failed.
    pub error: Option<String>,
}

impl WriteTransaction<'_> {
    /// Queues a call to the reprocessing hook, if `event` is `ReprocessingCalled`.
    pub(crate) async fn call_hook(&mut self, event: &Event, facts: &Facts) -> Result<()> {
        let (Event::ReprocessingCalled { incident_id, attempt }, Some(hook)) =
            (event, &facts.dataset.settings.reprocessing)
        else {
            return Ok(());
        };
        let failed = facts.evidence.conclusive.as_ref().map(|run| &run.failed);
        let data =
            json!({"table_fqn": facts.dataset.fqn, "incident_id": incident_id, "attempt": attempt, "failed": failed});
        let body = Some(json!({"type": "hallmark.reprocess", "timestamp": self.moment.now, "data": data}).to_string());
        let channel = Channel::Webhook(hook.clone());
        let call = Delivery {
            notice: None,
            body,
            ..Delivery::of_notice(channel.clone(), channel.to_string(), 0, self.moment.now)?
        };
        call.save(&mut self.transaction, None).await
    }

    /// Marks a table for write-back, if an event changed anything that its catalog shows.
    pub(crate) fn note_write_back(&mut self, before: &Dataset, after: &Dataset) {
        let shown = |dataset: &Dataset| {
            let decided = dataset
                .certification
                .as_ref()
                .filter(|newest| dataset.was_certified || newest.status.has_ended() || newest.recommendation.is_some());
            decided.map(|newest| {
                let approval = (
                    newest.status,
                    newest.certified_at,
                    newest.renewed_at,
                    newest.next_review_date,
                    newest.recommendation.is_some(),
                );
                (approval, dataset.logged_badge.clone(), dataset.owner.clone(), dataset.refresh.clone())
            })
        };
        if shown(before) == shown(after) {
            return;
        }
        let settings = self.writes.settings();
        let own = settings.source(&after.fqn.source).filter(|source| source.writer.is_some());
        let others = settings.catalogs.iter().filter(|(_, catalog)| catalog.has_source(&after.fqn.source));
        let others = others.map(|(name, _)| Channel::CatalogApi(name.clone()));
        for channel in own.map(|source| Channel::Catalog(source.name.clone())).into_iter().chain(others) {
            self.write_backs.entry(channel).or_default().insert(after.fqn.key(), after.fqn.clone());
        }
    }

    pub(crate) async fn queue_write_back(&mut self) -> Result<()> {
        for (channel, tables) in std::mem::take(&mut self.write_backs) {
            Delivery::to_catalog(channel, tables.into_values().collect(), self.moment.now)?
                .save(&mut self.transaction, None)
                .await?;
        }
        Ok(())
    }
}
