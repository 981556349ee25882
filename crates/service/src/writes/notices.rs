//! Batches a write's notifications into as few notices as possible.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use hallmark_contract::{Outcome, Report};
use hallmark_governance::{Actor, Entry, Event, Facts, Fqn};
use hallmark_store::{LogFilter, Notice};
use hallmark_text::{names, words};

use crate::Result;
use crate::topic::Topic;
use crate::writes::delivery::{Channel, Delivery};
use crate::writes::news::{Audience, NoticeDraft};
use crate::writes::transaction::WriteTransaction;

/// An outage stays one notice while it spreads to more tables within this time. This is over a day, since a daily table
/// turns amber a day after its first error.
const OUTAGE: TimeDelta = TimeDelta::hours(26);
/// Each notice of a topic within this window makes the next wait longer for its batch, up to this long.
const BACKOFF_WINDOW: TimeDelta = TimeDelta::hours(1);

/// The notice lines that are saved when a write commits.
#[derive(Default)]
pub(crate) struct PendingNotices {
    /// By recipient and subject, so that all that one write says about one table is one line.
    lines: BTreeMap<(String, String, Option<Topic>), Line>,
    accounts: Option<Vec<Actor>>,
    /// Whether this write also approves the request, so that no review notice is needed.
    pub is_decided: bool,
}

struct Line {
    topic: Topic,
    source: String,
    texts: Vec<String>,
    channel: Option<Channel>,
}

impl WriteTransaction<'_> {
    /// Queues a notice about a table for its audience, except `actor`, and for the webhooks that take its topic.
    pub async fn tell(&mut self, news: NoticeDraft, facts: &Facts, actor: &str) -> Result<()> {
        self.tell_with(news, facts, actor, None).await
    }

    /// Like [`Self::tell`], adding what a failed run's `report` says of the cause, as each recipient may see it.
    pub async fn tell_with(
        &mut self,
        news: NoticeDraft,
        facts: &Facts,
        actor: &str,
        report: Option<&Report>,
    ) -> Result<()> {
        if self.notices.is_decided && news.topic == Topic::ReviewWanted {
            return Ok(());
        }
        let fqn = &facts.dataset.fqn;
        let (mut consumers, settings) = (self.transaction.consumers(fqn).await?, self.writes.settings());
        let readers = settings.readers(fqn);
        if news.audience.iter().any(|audience| matches!(audience, Audience::Consumers)) {
            consumers.extend(self.map.downstream_consumers(fqn, self.moment.now));
        }
        let mut dashboards = BTreeMap::<_, Vec<_>>::new();
        if news.audience.iter().any(|audience| matches!(audience, Audience::Consumers | Audience::DashboardOwners)) {
            for dashboard in self.map.graph.dashboards_below(&fqn.key()) {
                for owner in dashboard.owners {
                    dashboards.entry(names::fold(&owner)).or_default().push(format!("“{}”", dashboard.title));
                }
            }
        }
        let hears = |account: &Actor| {
            let is_included = |audience: &Audience| audience.includes(account, facts, &consumers, readers);
            account.email != actor && (dashboards.contains_key(&account.email) || news.audience.iter().any(is_included))
        };
        let moment = self.moment;
        let text = |account: Option<&Actor>| {
            // A notice may be mailed, so it never uses a person's grant of classified columns.
            let mask = account
                .filter(|account| report.is_some() && account.may_read(facts, moment).is_ok())
                .map(|account| account.mask(facts, &[]));
            let hides = |column: &str| mask.as_ref().is_none_or(|mask| mask.hides(column));
            let failed =
                report.iter().flat_map(|report| &report.checks).filter(|check| check.outcome == Outcome::Failed);
            let causes = failed.filter_map(|check| {
                let cause =
                    match check.shows_cells() && mask.as_ref().is_some_and(|mask| check.is_anomaly_shown_by(mask)) {
                        true => check.message.clone(),
                        false => check.explanation.clone()?.masking(hides).message,
                    };
                Some(format!("\nFor `{}`, {cause}.", check.id))
            });
            let upstream = report
                .iter()
                .flat_map(|report| &report.upstream_changes)
                .map(|change| format!("\nUpstream, {change}."));
            let theirs = account.and_then(|account| dashboards.get(&account.email)).map(|titles| match &titles[..] {
                [only] => format!("\nYour dashboard {only} depends on it."),
                _ => format!("\nYour dashboards {} depend on it.", words::listed(titles)),
            });
            news.text.clone() + &causes.chain(upstream).chain(theirs).collect::<String>()
        };
        self.add_lines(hears, news.topic, &fqn.to_string(), &fqn.source, text).await
    }

    /// Sends reminders for overdue tasks: the day after the due date, then weekly.
    pub async fn remind_overdue(&mut self, facts: &Facts) -> Result<()> {
        for task in facts.tasks(self.moment) {
            let Some(due) = task.due.filter(|due| *due < self.moment.today()) else { continue };
            let weeks = ((self.moment.today() - due).num_days() - 1) / 7;
            if self.transaction.is_new_reminder(&format!("{} {due} {weeks} {}", task.table_fqn, task.text)).await? {
                // From the second week on, the owner is also told that the steward is late.
                let hears =
                    |account: &Actor| task.is_for(account, facts) || (weeks > 0 && account.owns(&facts.dataset));
                self.address(
                    hears,
                    Topic::Overdue,
                    &task.table_fqn,
                    "",
                    &format!("This was due on {due}: {}.", task.text),
                )
                .await?;
            }
        }
        Ok(())
    }

    /// Adds a line about `subject` for each account that `hears` accepts, and for the topic's webhooks.
    pub async fn address(
        &mut self,
        hears: impl Fn(&Actor) -> bool,
        topic: Topic,
        subject: &str,
        source: &str,
        text: &str,
    ) -> Result<()> {
        self.add_lines(hears, topic, subject, source, |_| text.to_owned()).await
    }

    /// `text` gives the line for an account or, given `None`, for a webhook.
    async fn add_lines(
        &mut self,
        hears: impl Fn(&Actor) -> bool,
        topic: Topic,
        subject: &str,
        source: &str,
        text: impl Fn(Option<&Actor>) -> String,
    ) -> Result<()> {
        if self.notices.accounts.is_none() {
            let accounts = self.transaction.accounts().await?.into_iter().filter(|account| !account.has_left);
            self.notices.accounts = Some(accounts.map(|account| account.actor).collect());
        }
        let config = &self.writes.config;
        let people = self.notices.accounts.iter().flatten().filter(|account| hears(account)).map(|account| {
            // A service's address may be a team mailbox, so it is mailed only about revocations.
            let is_mailed = config.smtp.is_some() && (!account.is_service || topic == Topic::Revoked);
            (account.email.clone(), None, is_mailed.then_some(Channel::Mail), text(Some(account)))
        });
        let hooks = config
            .webhooks
            .iter()
            .filter(|(_, hook)| hook.takes(topic))
            .map(|(name, _)| Channel::Webhook(name.clone()));
        for (recipient, hook_topic, channel, text) in
            people.chain(hooks.map(|channel| (channel.to_string(), Some(topic), Some(channel), text(None))))
        {
            let new = || Line { topic, source: source.to_owned(), texts: Vec::new(), channel: None };
            let line = self.notices.lines.entry((recipient, subject.to_owned(), hook_topic)).or_insert_with(new);
            (line.topic, line.channel) = (line.topic.min(topic), line.channel.take().or(channel));
            line.texts.push(text);
        }
        Ok(())
    }

    pub(crate) async fn save_notices(&mut self) -> Result<()> {
        let now = self.moment.now;
        for ((recipient, subject, _), Line { topic, source, texts, channel }) in std::mem::take(&mut self.notices.lines)
        {
            let scope = if topic.is_of_source() { source } else { String::new() };
            for opposite in topic.opposites() {
                for ended in self.transaction.notices_like(&recipient, &opposite.name(), &scope, now).await? {
                    self.transaction.save_notice(&Notice { open_until: now, ..ended }).await?;
                }
            }
            let recent = self.transaction.notices_like(&recipient, &topic.name(), &scope, now - BACKOFF_WINDOW).await?;
            let gathering = match topic {
                Topic::Revoked => TimeDelta::zero(),
                _ => (self.writes.config.gather * 4i32.pow(recent.len() as u32)).min(BACKOFF_WINDOW),
            };
            let open = recent.into_iter().find(|notice| notice.open_until > now);
            let is_new = open.is_none();
            let new = || Notice {
                recipient: recipient.clone(),
                topic: topic.name(),
                scope,
                at: now,
                open_until: now + gathering,
                ..Notice::default()
            };
            let mut notice = Notice { is_read: false, ..open.unwrap_or_else(new) };
            if topic.is_of_source() {
                notice.open_until = now + OUTAGE;
            }
            let position = self.transaction.save_notice(&notice).await?;
            self.transaction.add_line(position, &subject, &texts.join("\n")).await?;
            if let Some(channel) = channel.filter(|_| is_new) {
                Delivery::of_notice(channel, recipient, position, now + gathering)?
                    .save(&mut self.transaction, None)
                    .await?;
            }
        }
        Ok(())
    }

    /// If a snapshot's first measurement fails, notifies the people who recorded a report that used it unmeasured.
    pub(crate) async fn notify_pinners(&mut self, fqn: &Fqn, report: &Report) -> Result<()> {
        let measured = report
            .tables
            .first()
            .and_then(|table| table.snapshot.as_ref())
            .filter(|_| report.outcome != Outcome::Error);
        let Some(snapshot) = measured else { return Ok(()) };
        let filter = LogFilter {
            fqn: Some(fqn.clone()),
            holds: Some(snapshot.digest.clone()),
            ..LogFilter::of_kinds(&["snapshot_pinned"])
        };
        for (position, text) in self.transaction.entries_where(&filter, u64::MAX, u64::MAX).await? {
            let Entry { actor, event: Event::SnapshotPinned { report_id, name, run: None, .. }, .. } =
                serde_json::from_str(&text)?
            else {
                continue;
            };
            if self.transaction.is_new_reminder(&format!("pin {position}")).await? && report.outcome == Outcome::Failed
            {
                let text = format!(
                    "The data that \"{name}\" ({report_id}) used has now been measured, and failed its checks."
                );
                self.address(|account| account.email == actor, Topic::Incident, &fqn.to_string(), &fqn.source, &text)
                    .await?;
            }
        }
        Ok(())
    }
}
