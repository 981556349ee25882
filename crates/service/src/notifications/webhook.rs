//! Sends a notice as a Standard Webhook, or as a message in the format of Slack or Microsoft Teams.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, TimeDelta, Utc};
use hallmark_net::http;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::StatusCode;
use serde_json::json;

use crate::config::{Webhook, WebhookKind};
use crate::notifications::inbox::NoticeView;
use crate::notifications::outbox::DeliveryFailure;

const TIMEOUT: Duration = Duration::from_secs(20);

/// `topic` is the name of the notice's topic, or `test`.
pub(crate) fn body(kind: WebhookKind, topic: &str, notice: &NoticeView, portal: Option<&str>) -> String {
    match kind {
        WebhookKind::Slack => slack(notice),
        WebhookKind::Teams => teams(notice, portal),
        _ => {
            let (items, more) = notice.first_items(15_000);
            let data = json!({"title": notice.title, "items": items, "more": more});
            json!({"type": format!("hallmark.{topic}"), "timestamp": notice.at, "data": data}).to_string()
        }
    }
}

/// An Adaptive Card. Its texts are runs, which unlike its text blocks are not read as Markdown.
fn teams(notice: &NoticeView, portal: Option<&str>) -> String {
    let block = |lead: &str, text: &str| {
        let runs = [
            json!({"type": "TextRun", "text": lead, "weight": "Bolder"}),
            json!({"type": "TextRun", "text": format!(" {text}")}),
        ];
        json!({"type": "RichTextBlock", "inlines": runs})
    };
    let (items, more) = notice.first_items(3000);
    let mut blocks = vec![block(&notice.title, "")];
    blocks.extend(items.iter().map(|item| block(&item.subject, &item.text)));
    blocks.extend((more > 0).then(|| block("And", &format!("{more} more."))));
    let actions =
        Vec::from_iter(portal.map(|url| json!({"type": "Action.OpenUrl", "title": "Open Hallmark", "url": url})));
    let card = json!({"type": "AdaptiveCard", "version": "1.4", "body": blocks, "actions": actions});
    json!({"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}]}).to_string()
}

fn slack(notice: &NoticeView) -> String {
    let (items, more) = notice.first_items(3000);
    let lines = items
        .iter()
        .map(|item| format!("\n{}: {}", item.subject, item.text))
        .chain((more > 0).then(|| format!("\nand {more} more")));
    let text = lines.fold(notice.title.clone(), |text, line| text + &line);
    // Slack makes mentions and links only from `<...>`. Other services that accept its format also use a bare `@`.
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('@', "@\u{200b}");
    json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}).to_string()
}

pub(crate) async fn send(hook: &Webhook, id: &str, body: &str, now: DateTime<Utc>) -> Result<(), DeliveryFailure> {
    let url = hook.url().map_err(DeliveryFailure::transient)?;
    let mut request = http::client(&url, TIMEOUT)
        .map_err(DeliveryFailure::transient)?
        .post(url)
        .header("content-type", "application/json");
    request = request.header("webhook-id", id).header("webhook-timestamp", now.timestamp());
    if let Some(secret) = hook.secret().map_err(DeliveryFailure::transient)? {
        request = request.header("webhook-signature", signature(&secret, id, now.timestamp(), body)?);
    }
    let response =
        request.body(body.to_owned()).send().await.map_err(http::cause).map_err(DeliveryFailure::transient)?;
    let seconds = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse::<u32>().ok());
    let retry_after = seconds.map(|seconds| TimeDelta::seconds(seconds.min(86_400).into()));
    match response.status() {
        status if status.is_success() => Ok(()),
        status => Err(DeliveryFailure {
            cause: format!("it answered {status}"),
            is_final: status == StatusCode::GONE,
            retry_after,
        }),
    }
}

fn signature(secret: &[u8], id: &str, timestamp: i64, body: &str) -> Result<String, DeliveryFailure> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret).map_err(DeliveryFailure::permanent)?;
    Ok(format!(
        "v1,{}",
        BASE64_STANDARD.encode(mac.chain_update(format!("{id}.{timestamp}.{body}")).finalize().into_bytes())
    ))
}
