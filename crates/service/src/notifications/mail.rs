//! Sends a notice as plain-text mail.

use std::time::Duration;

use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp::authentication::Credentials;
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};

use crate::config::{Smtp, Tls};
use crate::notifications::inbox::NoticeView;
use crate::notifications::outbox::DeliveryFailure;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 50_000;
/// The enhanced status codes with which Gmail and Exchange refuse mail over a quota, though the reply is a 55x.
const QUOTAS: [&str; 7] = ["5.4.5", "5.2.2", "5.1.90", "5.2.121", "5.2.122", "5.7.232", "5.7.233"];

type Transport = AsyncSmtpTransport<Tokio1Executor>;

pub(crate) async fn send(
    smtp: &Smtp,
    id: &str,
    recipient: &str,
    notice: &NoticeView,
    portal: Option<&str>,
) -> Result<(), DeliveryFailure> {
    let (items, more) = notice.first_items(MAX_BYTES);
    let mut body: String = items.iter().map(|item| format!("{}\n{}\n\n", item.subject, item.text)).collect();
    body.extend((more > 0).then(|| format!("Your inbox in Hallmark has {more} more.\n\n")));
    body.extend(portal.map(|url| format!("{url}\n")));
    let from: Mailbox = smtp.from.parse().map_err(DeliveryFailure::permanent)?;
    let message = Message::builder()
        .message_id(Some(format!("<{}@{}>", id, from.email.domain())))
        .from(from)
        .to(Mailbox::new(None, recipient.parse().map_err(DeliveryFailure::permanent)?))
        .subject(format!(
            "[Hallmark] {}",
            notice.title.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), " ")
        ))
        .header(ContentType::TEXT_PLAIN)
        .body(body)
        .map_err(DeliveryFailure::permanent)?;

    let transport = transport(smtp).map_err(DeliveryFailure::transient)?;
    let sent = tokio::time::timeout(TIMEOUT, transport.send(message)).await;
    // A 55x is about this message or its recipient. Other refusals may come from settings that can be fixed.
    let is_final = |error: &lettre::transport::smtp::Error| {
        let is_of_quota = error.to_string().split([' ', '-']).any(|word| QUOTAS.contains(&word));
        error.status().is_some_and(|code| code.to_string().starts_with("55")) && !is_of_quota
    };
    let sent = sent.map_err(|_| DeliveryFailure::transient("the mail server did not answer in time"))?;
    sent.map(drop).map_err(|error| DeliveryFailure { is_final: is_final(&error), ..DeliveryFailure::transient(error) })
}

/// Connects and signs in, and sends nothing.
pub(crate) async fn connect(smtp: &Smtp) -> Result<(), String> {
    let has_answered = transport(smtp)?.test_connection().await.map_err(|error| error.to_string())?;
    has_answered.then_some(()).ok_or_else(|| "the mail server closed the connection".to_owned())
}

fn transport(smtp: &Smtp) -> Result<Transport, String> {
    let (builder, usual_port) = match smtp.tls {
        Tls::Starttls => (Transport::starttls_relay(&smtp.host), 587),
        Tls::Implicit => (Transport::relay(&smtp.host), 465),
        Tls::None => (Ok(Transport::builder_dangerous(&smtp.host)), 25),
    };
    let builder = builder.map_err(|error| error.to_string())?.port(smtp.port.unwrap_or(usual_port));
    let login = smtp.login()?.map(|(name, password)| Credentials::new(name, password));
    Ok(login.into_iter().fold(builder, |builder, login| builder.credentials(login)).build())
}
