//! Opens and resolves alerts through PagerDuty's Events API.
//!
//! A notice only says which tables to look at. Their state now decides, so a late notice never leaves a wrong alert.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use hallmark_governance::{Fqn, TrustLevel, standing};
use hallmark_proof::sha256;
use serde_json::json;

use crate::Result;
use crate::config::Webhook;
use crate::notifications::inbox::NoticeView;
use crate::notifications::outbox::DeliveryFailure;
use crate::notifications::{Notifications, webhook};

/// PagerDuty takes 120 events a minute for a key, so those after the first few are spaced.
const AT_FULL_SPEED: usize = 20;
const SPACING: Duration = Duration::from_millis(650);

pub(crate) struct Alert {
    pub severity: &'static str,
    pub summary: String,
    pub link: Option<String>,
}

/// What each subject's alert should be; `None` resolves it.
pub(crate) type Alerts = Vec<(String, Option<Alert>)>;

impl Notifications {
    /// A source that is down has one alert for all its tables. A table that is amber for a fault above it has none.
    pub(crate) async fn alerts(&self, notice: &NoticeView) -> Result<Alerts> {
        let mut alerts = BTreeMap::<_, Option<Alert>>::new();
        for fqn in notice.items.iter().filter_map(|item| item.subject.parse::<Fqn>().ok()) {
            let (facts, moment) = self.tables.current_facts(&fqn).await?;
            let is_down = facts.evidence.latest.as_ref().is_some_and(|run| run.origin.unreachable);
            if notice.topic.is_of_source() {
                let summary = format!("The source {} is down", fqn.source);
                let alert = alerts.entry(fqn.source.clone()).or_default();
                *alert = alert.take().or(is_down.then(|| Alert {
                    severity: "error",
                    summary,
                    link: self.config.page("/admin/sources"),
                }));
            }
            if notice.topic.is_of_source() && is_down {
                continue;
            }
            let standing = standing(&facts, moment);
            let own = standing.badge.reasons.iter().find(|reason| !reason.code.is_upstream());
            let found = match (standing.trust, own) {
                (TrustLevel::Deprecated | TrustLevel::Revoked, _) => None,
                _ if facts.dataset.incident.is_some() => Some(("error", "Its checks fail")),
                (TrustLevel::AtRisk, Some(reason)) => Some(("warning", reason.code.summary())),
                _ => None,
            };
            let link = self.config.page(&format!("/datasets/{}", crate::datasets::views::segment(&fqn)));
            // The end of an outage would otherwise send an event for each of the source's tables.
            if found.is_some() || !notice.topic.is_of_source() {
                alerts.insert(
                    fqn.key(),
                    found.map(|(severity, cause)| Alert { severity, summary: format!("{fqn}: {cause}"), link }),
                );
            }
        }
        Ok(alerts.into_iter().collect())
    }
}

/// The events are not stored, since they hold the integration key.
pub(crate) async fn send(hook: &Webhook, id: &str, alerts: Alerts, now: DateTime<Utc>) -> Result<(), DeliveryFailure> {
    let key = hook.integration_key().map_err(DeliveryFailure::transient)?;
    for (position, (subject, alert)) in alerts.into_iter().enumerate() {
        let mut event = json!({"routing_key": key, "dedup_key": format!("hallmark-{}", sha256(&subject)), "event_action": "resolve"});
        if let Some(Alert { severity, summary, link }) = alert {
            event["event_action"] = "trigger".into();
            event["payload"] = json!({"summary": summary, "source": subject, "severity": severity});
            event["links"] = link.iter().map(|link| json!({"href": link, "text": "Open in Hallmark"})).collect();
        }
        if position >= AT_FULL_SPEED {
            tokio::time::sleep(SPACING).await;
        }
        webhook::send(hook, id, &event.to_string(), now).await?;
    }
    Ok(())
}
