//! Delivering what has been queued, at least once, with retries.

use std::collections::HashSet;
use std::fmt;
use std::sync::Mutex;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_governance::{Actor, Event, Facts, Fqn};
use hallmark_store::Transaction;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::task::JoinHandle;
use utoipa::ToSchema;

use super::{mail, view, webhook};
use crate::ledger::Ledger;
use crate::{App, Error, Page, Paging, Result, locked, people, secrets};

/// The seconds before each retry: about three days in all.
const RETRIES: [i64; 10] = [5, 60, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];
const LONGEST_ATTEMPT: TimeDelta = TimeDelta::seconds(45);

/// The channels that a task is delivering to.
#[derive(Default)]
pub(crate) struct Couriers(Mutex<HashSet<String>>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Channel {
    Mail,
    Webhook(String),
    /// That of the source with this name.
    Catalog(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Delivery {
    /// The same on each retry, so that a receiver can tell.
    pub(super) id: String,
    channel: Channel,
    pub(super) recipient: String,
    /// A call of a reprocessing hook has none, and has its `body` from the start.
    notice: Option<u64>,
    body: Option<String>,
    /// For a catalog; all of its tables, if empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tables: Vec<Fqn>,
    due_at: Option<DateTime<Utc>>,
    attempts: usize,
    error: Option<String>,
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

/// Why an attempt failed.
pub(super) struct Setback {
    pub cause: String,
    pub is_final: bool,
    /// How long the receiver asked to be left alone.
    pub retry_after: Option<TimeDelta>,
}

impl App {
    /// Delivers what is due, with a task for each channel, so that one which is down holds up no other.
    pub async fn deliver(&self) -> Result<Vec<JoinHandle<()>>> {
        let mut channels = self.store.read().await?.due_channels(self.moment().now).await?;
        channels.retain(|channel| self.fleet.is_mine(channel) && locked(&self.couriers.0).insert(channel.clone()));
        let courier = |channel: String| {
            let app = self.clone();
            tokio::spawn(async move {
                app.drain(&channel)
                    .await
                    .unwrap_or_else(|error| tracing::error!("the outbox of {channel} failed: {error}"));
                locked(&app.couriers.0).remove(&channel);
            })
        };
        Ok(channels.into_iter().map(courier).collect())
    }

    /// The deliveries, newest first.
    pub async fn outbox(&self, actor: &Actor, paging: &Paging) -> Result<Page<DeliveryView>> {
        people::must_administer(actor, "see the outbox")?;
        let deliveries = self.store.read().await?.deliveries::<Delivery>(paging.before()?, paging.size() + 1).await?;
        Ok(paging.page(deliveries.into_iter().map(|(position, own)| (position, own.view(position))).collect()))
    }

    /// Tries a delivery that was given up once more, or one that is waiting now.
    pub async fn redeliver(&self, actor: &Actor, id: &str) -> Result<DeliveryView> {
        people::must_administer(actor, "retry a delivery")?;
        let (mut transaction, id) = (self.store.write().await?, id.parse::<u64>().unwrap_or(0));
        let found = transaction
            .deliveries::<Delivery>(id.saturating_add(1), 1)
            .await?
            .pop()
            .filter(|(position, own)| *position == id && own.error.is_some());
        let (_, own) = found.ok_or_else(|| Error::not_found("there is no delivery with this id that has failed"))?;
        let own = Delivery { due_at: Some(self.moment().now), ..own };
        own.save(&mut transaction, Some(id)).await?;
        transaction.commit().await?;
        Ok(own.view(id))
    }

    async fn drain(&self, channel: &str) -> Result<()> {
        loop {
            let Some((position, mut own)) = self.claim_delivery(channel).await? else { return Ok(()) };
            let setback = self.attempt(&mut own).await?.err();
            let retry = own.retries().get(own.attempts).map(|seconds| TimeDelta::seconds(*seconds));
            let wait = setback
                .as_ref()
                .filter(|setback| !setback.is_final)
                .and_then(|setback| Some(retry?.max(setback.retry_after.unwrap_or_default())));
            (own.attempts, own.due_at, own.error) =
                (own.attempts + 1, wait.map(|wait| self.moment().now + wait), setback.map(|setback| setback.cause));
            own.error.iter().for_each(|cause| tracing::warn!("a delivery by {channel} failed: {cause}"));
            let mut transaction = self.store.write().await?;
            own.save(&mut transaction, Some(position)).await?;
            transaction.commit().await?;
        }
    }

    /// On a shared store it is put off for as long as an attempt can take, so that no other server makes one meanwhile.
    async fn claim_delivery(&self, channel: &str) -> Result<Option<(u64, Delivery)>> {
        if !self.store.is_shared() {
            return Ok(self.store.read().await?.due_delivery(channel, self.moment().now).await?);
        }
        let (mut transaction, now) = (self.store.write().await?, self.moment().now);
        let Some((position, own)) = transaction.due_delivery::<Delivery>(channel, now).await? else { return Ok(None) };
        transaction.save_delivery(Some(position), channel, Some(now + LONGEST_ATTEMPT), &own).await?;
        transaction.commit().await?;
        Ok(Some((position, own)))
    }

    async fn attempt(&self, own: &mut Delivery) -> Result<Result<(), Setback>> {
        let mut notice = None;
        if let Some(position) = own.notice {
            // Under the write lock, so that no line is still on its way into it.
            let mut transaction = self.store.write().await?;
            if let Some(stored) = transaction.notices(&own.recipient, false, position + 1, 1).await?.pop() {
                notice = Some(view(&mut transaction, stored).await?);
            }
        }
        let (now, config, settings) = (self.moment().now, &self.config, self.settings());
        Ok(match (&own.channel, &config.smtp, notice) {
            (Channel::Mail, Some(smtp), Some(notice)) => {
                mail::send(smtp, own, &notice, config.public_url.as_deref()).await
            }
            (Channel::Webhook(name), _, notice) if let Some(hook) = config.webhooks.get(name) => {
                let body = own
                    .body
                    .get_or_insert_with(|| notice.map(|notice| webhook::body(hook.kind, &notice)).unwrap_or_default());
                webhook::send(hook, &own.id, body, now).await
            }
            (Channel::Catalog(name), ..)
                if let Some(source) = settings.source(name).filter(|own| own.writer.is_some()) =>
            {
                self.show_badges(source, &own.tables).await.map_err(Setback::passing)
            }
            _ => Err(Setback::lasting("its channel is no longer in the settings")),
        })
    }
}

impl Ledger<'_> {
    /// Queues the call of a reprocessing hook, if that is what `event` is.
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
}

impl Delivery {
    pub(super) fn of_notice(channel: Channel, recipient: String, notice: u64, due_at: DateTime<Utc>) -> Result<Self> {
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

    pub(crate) fn to_catalog(source: &str, tables: Vec<Fqn>, now: DateTime<Utc>) -> Result<Self> {
        let recipient = match &tables[..] {
            [] => "every table".to_owned(),
            [only] => only.to_string(),
            [first, others @ ..] => format!("{first} and {} more", others.len()),
        };
        Ok(Self { notice: None, tables, ..Self::of_notice(Channel::Catalog(source.to_owned()), recipient, 0, now)? })
    }

    pub(crate) async fn save(&self, transaction: &mut Transaction, position: Option<u64>) -> Result<()> {
        Ok(transaction.save_delivery(position, &self.channel.to_string(), self.due_at, self).await?)
    }

    fn retries(&self) -> &'static [i64] {
        match self.channel {
            // By the end of these, the next sweep of the catalog is near.
            Channel::Catalog(_) => &RETRIES[..5],
            // Each call of a reprocessing hook may start a job, so only its incident decides on another.
            _ if self.notice.is_none() => &[],
            _ => &RETRIES,
        }
    }

    fn view(self, id: u64) -> DeliveryView {
        let Self { channel, recipient, due_at, attempts, error, .. } = self;
        let status = match (due_at, &error) {
            (Some(_), _) => "waiting",
            (None, None) => "delivered",
            (None, Some(_)) => "given_up",
        };
        DeliveryView { id, channel: channel.to_string(), recipient, status, due_at, attempts, error }
    }
}

impl Setback {
    pub fn passing(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), is_final: false, retry_after: None }
    }

    pub fn lasting(cause: impl ToString) -> Self {
        Self { is_final: true, ..Self::passing(cause) }
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mail => f.write_str("mail"),
            // No email address has a space in it, so this is nobody's inbox.
            Self::Webhook(name) => write!(f, "webhook {name}"),
            Self::Catalog(name) => write!(f, "catalog {name}"),
        }
    }
}
