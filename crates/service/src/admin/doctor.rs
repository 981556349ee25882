//! Tests what the settings name. It needs no database, so it also works for a server that cannot start.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use hallmark_governance::{Actor, Right, authorize};
use hallmark_text::{names, words};
use hallmark_warehouse::Warehouse;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::admin::Admin;
use crate::config::{CatalogConfig, Config, SourceConfig, WebhookKind};
use crate::identity::provider::Provider;
use crate::notifications::inbox::{NoticeItem, NoticeView};
use crate::notifications::pagerduty::{self, Alert};
use crate::notifications::{mail, webhook};
use crate::{Error, Result, Topic, input, secrets};

const TIMEOUT: Duration = Duration::from_secs(45);

/// It ends with what it found, or with why it failed.
type Test<'a> = BoxFuture<'a, Result<String, String>>;

pub struct Doctor {
    pub config: Arc<Config>,
    pub warehouse: Arc<dyn Warehouse>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Diagnosis {
    pub passed: bool,
    pub steps: Vec<Examined>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Examined {
    /// What was tested, such as `mail` or `source shop`.
    pub name: String,
    pub passed: bool,
    pub message: String,
    /// Whether a test message can be sent to it.
    pub takes_test: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TestMessage {
    /// An email address, or the name of a webhook.
    pub to: String,
}

impl Admin {
    pub fn doctor(&self, admin: &Actor) -> Result<Doctor> {
        authorize(admin, Right::Administer, "test the settings")?;
        Ok(Doctor { config: self.settings(), warehouse: self.warehouse.clone() })
    }
}

impl Doctor {
    /// Writes nothing, and sends nothing.
    pub async fn examine(&self) -> Diagnosis {
        let config = &*self.config;
        let mut tests: Vec<(String, bool, Test)> = Vec::new();
        let mut add = |name: &str, takes_test, test| tests.push((name.to_owned(), takes_test, test));
        add("settings", false, async { self.settings() }.boxed());
        if let Some((certificate, key)) = &config.tls {
            add(
                "TLS",
                false,
                async {
                    hallmark_net::server_tls::load(certificate, key).map(|_| "the key fits the certificate".to_owned())
                }
                .boxed(),
            );
        }
        if let Some(place) = &config.store {
            let test = async move {
                crate::home::shared::connect(place, None).await.map_err(|error| error.to_string())?.close().await;
                Ok(format!("connected to {}", place.url))
            };
            add("store", false, test.boxed());
        }
        config
            .sources
            .iter()
            .for_each(|source| add(&format!("source {}", source.name), false, self.source(source).boxed()));
        if let Some(smtp) = &config.smtp {
            add(
                "mail",
                true,
                mail::connect(smtp).map(|ended| ended.map(|()| format!("{} takes connections", smtp.host))).boxed(),
            );
        }
        for (name, hook) in &config.webhooks {
            let checked =
                hook.check_secrets().map(|()| "its address and its secret are set; it was not called".to_owned());
            add(&format!("webhook {name}"), hook.kind != WebhookKind::Reprocess, async { checked }.boxed());
        }
        if let Some(oidc) = &config.oidc {
            let found = Provider::discover(oidc, config.page("/sign-in/oidc/callback").unwrap_or_default());
            let said = || "the provider's keys were read; only a sign-in can test the client's secret".to_owned();
            add("sign-on", false, found.map(move |found| found.map(|_| said())).boxed());
        }
        config
            .catalogs
            .iter()
            .for_each(|(name, catalog)| add(&format!("catalog {name}"), false, self.catalog(catalog).boxed()));
        let run = async |(name, takes_test, test): (String, bool, Test<'_>)| {
            let ended = tokio::time::timeout(TIMEOUT, test)
                .await
                .unwrap_or_else(|_| Err("it did not answer in 45 seconds".to_owned()));
            Examined { name, passed: ended.is_ok(), message: ended.unwrap_or_else(|cause| cause), takes_test }
        };
        let mut running = Vec::new();
        for test in tests {
            running.push(run(test));
        }
        let steps = futures::future::join_all(running).await;
        Diagnosis { passed: steps.iter().all(|step| step.passed), steps }
    }

    /// Sends a test message at once, past the outbox.
    pub async fn send_test(&self, TestMessage { to }: TestMessage) -> Result<Examined> {
        let (config, to, now, id) =
            (&self.config, names::fold(&to), chrono::Utc::now(), format!("msg_{}", secrets::random(12)?));
        let item = NoticeItem {
            subject: "A test".to_owned(),
            text: "An admin sent this from Hallmark. Nothing is wrong.".to_owned(),
        };
        let notice = NoticeView {
            id: 0,
            at: now,
            topic: Topic::Policy,
            title: "Test message".to_owned(),
            read: false,
            items: vec![item],
        };
        let portal = config.public_url.as_deref();
        let sent = match (config.webhooks.get(&to), &config.smtp) {
            (Some(hook), _) if hook.kind == WebhookKind::Reprocess => {
                return Err(Error::invalid("to", "a `reprocess` webhook gets no test, since a call would start a job"));
            }
            (Some(hook), _) if hook.kind == WebhookKind::PagerDuty => {
                let alert = Alert {
                    severity: "info",
                    summary: "A test from Hallmark".to_owned(),
                    link: config.page("/admin/health"),
                };
                pagerduty::send(hook, &id, vec![(id.clone(), Some(alert)), (id.clone(), None)], now).await
            }
            (Some(hook), _) => webhook::send(hook, &id, &webhook::body(hook.kind, "test", &notice, portal), now).await,
            (None, Some(smtp)) if to.contains('@') => {
                mail::send(smtp, &id, &input::email("to", &to)?, &notice, portal).await
            }
            (None, None) if to.contains('@') => return Err(Error::invalid("to", "the settings have no `[smtp]`")),
            (None, _) => {
                let hint = names::hint(&to, config.webhooks.keys().map(String::as_str));
                return Err(Error::invalid(
                    "to",
                    format!("this is no email address, and no webhook has that name; {hint}"),
                ));
            }
        };
        let (passed, message) =
            sent.map_or_else(|failure| (false, failure.cause), |()| (true, "it was accepted".to_owned()));
        Ok(Examined { name: format!("test to {to}"), passed, message, takes_test: false })
    }

    fn settings(&self) -> Result<String, String> {
        self.config.check_secrets()?;
        let said = "they are valid, and each secret that they name is set";
        Ok(match self.config.public_url {
            Some(_) => said.to_owned(),
            None => format!("{said}; without `public_url`, notices and catalogs have no links"),
        })
    }

    async fn source(&self, source: &SourceConfig) -> Result<String, String> {
        source.local_fault().map_or(Ok(()), |fault| Err(format!("{} is {fault}", source.spec)))?;
        let (warehouse, source) = (self.warehouse.clone(), source.clone());
        let test = move || {
            let tables = warehouse.list(&source.spec).map_err(|error| error.to_string())?;
            let writer = source.writer.iter().try_for_each(|writer| warehouse.ping(writer));
            writer.map_err(|error| format!("the account that writes badges cannot sign in: {error}"))?;
            match &source.unused_reader_names(&tables)[..] {
                [] => Ok(format!("it has {}", words::counted(tables.len() as u64, "table"))),
                unused => {
                    Err(format!("its `readers_of` names {}, and it has no such schema or table", words::quoted(unused)))
                }
            }
        };
        tokio::task::spawn_blocking(test).await.map_err(|error| error.to_string())?
    }

    async fn catalog(&self, catalog: &CatalogConfig) -> Result<String, String> {
        crate::catalogs::sync::open(catalog).await?;
        match catalog.sources.keys().find(|name| self.config.source(name).is_none()) {
            Some(name) => Err(format!("its `sources` names `{name}`, which is not a source")),
            None if catalog.sources.is_empty() => {
                Err("it has no `sources`; `hallmark catalog sync --dry-run` lists its connections".to_owned())
            }
            None => Ok(format!("signed in to {}", catalog.url)),
        }
    }
}
