//! The mail and webhook settings. Destinations come only from the settings file, which only an admin can write.

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::TimeDelta;
use hallmark_governance::Reprocessing;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::config::variable;
use crate::topic::Topic;

const PAGERDUTY: &str = "https://events.pagerduty.com/v2/enqueue";

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Smtp {
    /// The mail server.
    pub host: String,
    /// The mail server's port. By default, the standard port for `tls`.
    pub port: Option<u16>,
    /// The sender's address.
    pub from: String,
    /// `starttls` by default.
    #[serde(default)]
    pub tls: Tls,
    /// The account to sign in with.
    pub username: Option<String>,
    /// The environment variable that holds the account's password.
    pub password_env: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tls {
    #[default]
    Starttls,
    Implicit,
    None,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// `standard` by default. A `reprocess` webhook gets no notices, and is called by incidents instead.
    #[serde(default)]
    pub kind: WebhookKind,
    /// The webhook's URL. For `pagerduty`, that of its Events API in the US by default.
    url: Option<String>,
    /// The environment variable that holds the URL, if the URL is a secret.
    url_env: Option<String>,
    /// The environment variable that holds the secret which signs each message or, for `pagerduty`, the integration key.
    secret_env: Option<String>,
    /// The topics of the notices that the webhook gets; all, if left out.
    pub topics: Option<Vec<Topic>>,
    /// For `reprocess`: the maximum number of calls in one incident. 3 by default.
    attempts: Option<u8>,
    /// For `reprocess`: how long after a call the table is measured again. 30 by default.
    wait_minutes: Option<u16>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum WebhookKind {
    #[default]
    Standard,
    Slack,
    Teams,
    /// Gets an alert for each table that is failing, and its end.
    PagerDuty,
    /// Gets no notices. It is called when a table that is set up to use it has an incident, to start a reload.
    Reprocess,
}

impl Smtp {
    pub(super) fn fault(&self) -> Option<&'static str> {
        match () {
            () if self.from.parse::<lettre::message::Mailbox>().is_err() => Some("`from` is not an email address"),
            () if self.username.is_some() != self.password_env.is_some() => {
                Some("`username` and `password_env` go together")
            }
            () => None,
        }
    }

    pub(crate) fn login(&self) -> Result<Option<(String, String)>, String> {
        Ok(self.username.clone().zip(self.password_env.as_deref().map(variable).transpose()?))
    }
}

impl Webhook {
    pub(super) fn fault(&self) -> Option<String> {
        let (is_reprocess, is_pager) = (self.kind == WebhookKind::Reprocess, self.kind == WebhookKind::PagerDuty);
        let cause = match () {
            () if is_pager && (self.secret_env.is_none() || self.topics.is_some()) => {
                "a `pagerduty` hook needs `secret_env`, and has no `topics`"
            }
            () if is_pager && self.url.is_none() && self.url_env.is_none() => return None,
            () if self.url.is_some() == self.url_env.is_some() => "give either `url` or `url_env`",
            () if self.kind == WebhookKind::Standard && self.secret_env.is_none() => {
                "a Standard Webhook needs `secret_env`"
            }
            () if !is_reprocess && (self.attempts.is_some() || self.wait_minutes.is_some()) => {
                "only a `reprocess` hook has `attempts` and `wait_minutes`"
            }
            () if is_reprocess && (self.topics.is_some() || self.wait_minutes == Some(0)) => {
                "a `reprocess` hook has no `topics`, and waits at least a minute"
            }
            () => return self.url.as_ref().and_then(|_| self.url().err()),
        };
        Some(cause.to_owned())
    }

    pub(crate) fn reprocessing(&self) -> Option<Reprocessing> {
        let (attempts, wait) =
            (self.attempts.unwrap_or(3).into(), TimeDelta::minutes(self.wait_minutes.unwrap_or(30).into()));
        (self.kind == WebhookKind::Reprocess).then_some(Reprocessing { attempts, wait })
    }

    pub(crate) fn takes(&self, topic: Topic) -> bool {
        match self.kind {
            WebhookKind::Reprocess => false,
            WebhookKind::PagerDuty => topic.is_of_failure(),
            _ => self.topics.as_ref().is_none_or(|topics| topics.contains(&topic)),
        }
    }

    pub(crate) fn check_secrets(&self) -> Result<(), String> {
        self.url().and(self.secret()).and(self.integration_key()).map(drop)
    }

    pub(crate) fn integration_key(&self) -> Result<String, String> {
        let name = self.secret_env.as_deref().filter(|_| self.kind == WebhookKind::PagerDuty);
        Ok(name.map(variable).transpose()?.unwrap_or_default().trim().to_owned())
    }

    /// The URL may itself be a secret, so errors never include it.
    pub(crate) fn url(&self) -> Result<url::Url, String> {
        let text =
            self.url_env.as_deref().map(variable).transpose()?.or(self.url.clone()).unwrap_or(PAGERDUTY.to_owned());
        let url = url::Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        url.ok_or_else(|| "its address is not an http:// or https:// URL".to_owned())
    }

    pub(crate) fn secret(&self) -> Result<Option<Vec<u8>>, String> {
        let read = |name: &str| {
            let text = variable(name)?;
            let bytes =
                BASE64_STANDARD.decode(text.trim().trim_start_matches("whsec_")).ok().filter(|bytes| bytes.len() >= 24);
            bytes.ok_or_else(|| format!("{name} must be `whsec_` and then at least 24 random bytes in base64"))
        };
        self.secret_env.as_deref().filter(|_| self.kind != WebhookKind::PagerDuty).map(read).transpose()
    }
}
