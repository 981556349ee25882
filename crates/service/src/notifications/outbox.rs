//! Delivers queued messages at least once, with retries.

use std::collections::HashSet;
use std::sync::Mutex;

use chrono::TimeDelta;
use hallmark_governance::{Actor, Right, authorize};
use tokio::task::JoinHandle;

use crate::config::WebhookKind;
use crate::notifications::inbox::{NoticeView, view};
use crate::notifications::{Notifications, mail, pagerduty, webhook};
use crate::writes::delivery::{Channel, Delivery, DeliveryView};
use crate::{Error, Page, Paging, Result, locked};

const LONGEST_ATTEMPT: TimeDelta = TimeDelta::seconds(45);

/// The channels that a task is delivering to.
#[derive(Default)]
pub(crate) struct DeliveryWorkers(Mutex<HashSet<String>>);

/// Why an attempt failed.
pub(crate) struct DeliveryFailure {
    pub cause: String,
    pub is_final: bool,
    /// How long the receiver asked us to wait.
    pub retry_after: Option<TimeDelta>,
}

impl Notifications {
    /// Delivers what is due, with a task for each channel, so that a channel that is down delays no other.
    pub async fn deliver(&self) -> Result<Vec<JoinHandle<()>>> {
        let mut channels = self.store.read().await?.due_channels(self.moment().now).await?;
        channels.retain(|channel| self.cluster.is_mine(channel) && locked(&self.workers.0).insert(channel.clone()));
        let worker = |channel: String| {
            let notifications = self.clone();
            tokio::spawn(async move {
                let drained = notifications.drain(&channel).await;
                drained.unwrap_or_else(|error| tracing::error!("the outbox of {channel} failed: {error}"));
                locked(&notifications.workers.0).remove(&channel);
            })
        };
        Ok(channels.into_iter().map(worker).collect())
    }

    /// The deliveries, newest first.
    pub async fn outbox(&self, actor: &Actor, paging: &Paging) -> Result<Page<DeliveryView>> {
        authorize(actor, Right::Administer, "see the outbox")?;
        let deliveries = self.store.read().await?.deliveries::<Delivery>(paging.before()?, paging.size() + 1).await?;
        Ok(paging.page(deliveries.into_iter().map(|(id, delivery)| (id, delivery.view(id))).collect()))
    }

    /// Makes a failed delivery due now, whether it was given up or is waiting for a retry.
    pub async fn redeliver(&self, actor: &Actor, id: &str) -> Result<DeliveryView> {
        authorize(actor, Right::Administer, "retry a delivery")?;
        let (mut transaction, id) = (self.store.write().await?, id.parse::<u64>().unwrap_or(0));
        let found = transaction
            .deliveries::<Delivery>(id.saturating_add(1), 1)
            .await?
            .pop()
            .filter(|(position, delivery)| *position == id && delivery.error.is_some());
        let (_, delivery) =
            found.ok_or_else(|| Error::not_found("there is no delivery with this id that has failed"))?;
        let delivery = Delivery { due_at: Some(self.moment().now), ..delivery };
        delivery.save(&mut transaction, Some(id)).await?;
        transaction.commit().await?;
        Ok(delivery.view(id))
    }

    async fn drain(&self, channel: &str) -> Result<()> {
        loop {
            let Some((position, mut delivery)) = self.claim_delivery(channel).await? else { return Ok(()) };
            let failure = self.attempt(&mut delivery).await?.err();
            let retry = delivery.retries().get(delivery.attempts).map(|seconds| TimeDelta::seconds(*seconds));
            let wait = failure
                .as_ref()
                .filter(|failure| !failure.is_final)
                .and_then(|failure| Some(retry?.max(failure.retry_after.unwrap_or_default())));
            delivery.attempts += 1;
            delivery.due_at = wait.map(|wait| self.moment().now + wait);
            delivery.error = failure.map(|failure| failure.cause);
            delivery.error.iter().for_each(|cause| tracing::warn!("a delivery by {channel} failed: {cause}"));
            let mut transaction = self.store.write().await?;
            delivery.save(&mut transaction, Some(position)).await?;
            transaction.commit().await?;
        }
    }

    /// On a shared store, postpones the delivery for the length of an attempt, so that no other server sends it.
    async fn claim_delivery(&self, channel: &str) -> Result<Option<(u64, Delivery)>> {
        if !self.store.is_shared() {
            return Ok(self.store.read().await?.due_delivery(channel, self.moment().now).await?);
        }
        let (mut transaction, now) = (self.store.write().await?, self.moment().now);
        let Some((position, delivery)) = transaction.due_delivery::<Delivery>(channel, now).await? else {
            return Ok(None);
        };
        transaction.save_delivery(Some(position), channel, Some(now + LONGEST_ATTEMPT), &delivery).await?;
        transaction.commit().await?;
        Ok(Some((position, delivery)))
    }

    async fn attempt(&self, delivery: &mut Delivery) -> Result<Result<(), DeliveryFailure>> {
        let mut notice = None;
        if let Some(position) = delivery.notice {
            // Take the write lock, so that no other write is still adding a line to the notice.
            let mut transaction = self.store.write().await?;
            if let Some(stored) = transaction.notices(&delivery.recipient, false, position + 1, 1).await?.pop() {
                notice = Some(view(&mut transaction, stored).await?);
            }
        }
        let (now, config, settings) = (self.moment().now, &self.config, self.settings());
        Ok(match (&delivery.channel, &config.smtp, notice) {
            (Channel::Mail, Some(smtp), Some(notice)) => {
                mail::send(smtp, &delivery.id, &delivery.recipient, &notice, config.public_url.as_deref()).await
            }
            (Channel::Webhook(name), _, Some(notice))
                if let Some(hook) = config.webhooks.get(name).filter(|hook| hook.kind == WebhookKind::PagerDuty) =>
            {
                match self.alerts(&notice).await {
                    Ok(alerts) => pagerduty::send(hook, &delivery.id, alerts, now).await,
                    Err(error) => Err(DeliveryFailure::transient(error)),
                }
            }
            (Channel::CatalogApi(name), ..) if config.catalogs.contains_key(name) => {
                self.catalogs.show_changes(name, &delivery.tables).await.map_err(DeliveryFailure::transient)
            }
            (Channel::Webhook(name), _, notice) if let Some(hook) = config.webhooks.get(name) => {
                let body = |notice: NoticeView| {
                    webhook::body(hook.kind, &notice.topic.name(), &notice, config.public_url.as_deref())
                };
                let body = delivery.body.get_or_insert_with(|| notice.map(body).unwrap_or_default());
                webhook::send(hook, &delivery.id, body, now).await
            }
            (Channel::Catalog(name), ..)
                if let Some(source) = settings.source(name).filter(|source| source.writer.is_some()) =>
            {
                self.publishing.write_badges(source, &delivery.tables).await.map_err(DeliveryFailure::transient)
            }
            _ => Err(DeliveryFailure::permanent("its channel is no longer in the settings")),
        })
    }
}

impl DeliveryFailure {
    pub fn transient(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), is_final: false, retry_after: None }
    }

    pub fn permanent(cause: impl ToString) -> Self {
        Self { is_final: true, ..Self::transient(cause) }
    }
}
