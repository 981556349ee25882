//! Forms for a table's people, policy, schedule and exceptions.

use axum::response::Response;
use hallmark_governance::Right;
use hallmark_service::{DatasetChange, NewException, NewRefresh, Result};

use super::or_none;
use crate::portal::form::{Field, Form, Kind};
use crate::portal::frame::Notice;
use crate::portal::viewer::Viewer;

pub async fn settings(viewer: Viewer) -> Result<Form> {
    let table = viewer.table_to_administer(|facts| Right::Own(facts), "set its people and policy").await?;
    let (people, config) = (viewer.app.identity.people().await?, viewer.app.settings());
    let (dataset, settings) = (&table.facts.dataset, &table.facts.dataset.settings);
    // The current value stays an option even if it no longer exists, so that saving another field does not clear it.
    let select = |name, label, none, now: &Option<String>, choices: &[String]| {
        let gone = now.clone().filter(|now| !choices.contains(now));
        Kind::Select
            .field(name, label)
            .options(or_none(none, choices.iter().cloned().chain(gone)))
            .values(now)
            .tracked()
            .half()
    };
    let policies: Vec<_> = config.policies.all.iter().map(|policy| policy.first.name.clone()).collect();
    let domains = config.policies.all.iter().flat_map(|policy| &policy.domains);
    let mut fields = vec![
        select("owner", "Owner", "Nobody", &dataset.owner, &people).help("Certifies and revokes."),
        select("steward", "Steward", "Nobody", &dataset.steward, &people).help("Reviews, and looks into alarms."),
        Kind::Text
            .field("domain", "Domain")
            .values(&settings.domain)
            .suggests(domains)
            .tracked()
            .half()
            .help("Such as finance."),
        select("policy", "Policy", "That of its domain, or the default", &settings.policy, &policies)
            .help("An owner may choose a stricter one."),
    ];
    let hooks = config.reprocessing_hooks();
    fields.extend((!hooks.is_empty()).then(|| {
        select("reprocessing", "Reprocessing hook", "None", &settings.reprocessing, &hooks)
            .help("Called when its checks fail.")
    }));
    fields.extend(
        viewer.is_admin().then(|| {
            Kind::Check.field("origin", "Lineage may end here: it is an origin").on(table.view.origin).tracked()
        }),
    );
    Ok(Form::on(&table, "People and policy", "Who answers for the table, and what its approval takes.", "Save", fields))
}

pub async fn configure(viewer: Viewer) -> Result<Response> {
    let input = &viewer.input;
    let [owner, steward, domain, policy, reprocessing, origin] =
        ["owner", "steward", "domain", "policy", "reprocessing", "origin"].map(|name| input.changed(name));
    let change = DatasetChange {
        owner,
        steward,
        domain,
        policy,
        reprocessing,
        origin: origin.map(|value| value.is_some()),
        refresh: None,
    };
    let view = viewer.app.datasets.change_dataset(&viewer.actor, &viewer.name, change).await?;
    viewer.done(Notice::done("Saved.").with_warnings(view.warnings))
}

pub async fn schedule(viewer: Viewer) -> Result<Form> {
    let table = viewer.table_to_administer(|facts| Right::Build(facts), "set its schedule").await?;
    let now = table.facts.dataset.refresh.as_ref();
    let fields = vec![
        Kind::Text
            .field("refresh", "When a load is due")
            .values(now.map(|now| &now.cron))
            .suggests(["0 6 * * *", "0 6 * * 1-5", "0 * * * *"])
            .help("As cron: `0 6 * * 1-5` is weekdays by 06:00. Leave it blank for no schedule."),
        Kind::Text.field("time_zone", "Time zone").value(now.map_or(viewer.moment.zone, |now| now.time_zone)).half(),
        Kind::Number.field("grace_minutes", "Minutes of grace").value(now.map_or(0, |now| now.grace_minutes)).half(),
        Kind::Text
            .field("days_off", "Days off")
            .values(now.map(|now| now.days_off.join(", ")))
            .help("Such as `sun, 2026-12-25`."),
    ];
    let intro = "The table is checked after each deadline. On a certified table, a change waits for its owner.";
    Ok(Form::on(&table, "Set the schedule", intro, "Save", fields))
}

pub async fn set_schedule(viewer: Viewer) -> Result<Response> {
    let input = &viewer.input;
    let grace_minutes = input.filled("grace_minutes").map(|_| input.number("grace_minutes")).transpose()?;
    let (time_zone, days_off) = (input.filled("time_zone"), input.list("days_off"));
    let refresh =
        input.filled("refresh").map(|cron| NewRefresh { cron, time_zone, grace_minutes, grace: None, days_off });
    let change = DatasetChange { refresh: Some(refresh), ..DatasetChange::default() };
    viewer.done(
        Notice::done("Saved.")
            .with_warnings(viewer.app.datasets.change_dataset(&viewer.actor, &viewer.name, change).await?.warnings),
    )
}

pub async fn exception(viewer: Viewer) -> Result<Form> {
    let fields: Vec<Field> = vec![
        Kind::Text.field("consumer", "Consumer").required().half().help("The name that it gives the gate."),
        Kind::Date.field("expires", "Last day").required().half().help("Within a year."),
        Kind::Email
            .field("account", "Only for the account")
            .help("The account that the pipeline uses. It may be left out if the consumer is that address."),
        Kind::Area.field("reason", "Reason").required(),
    ];
    let intro = "One pipeline may use the table even when the gate would stop it. The badge does not change, and each use is logged.";
    let table = viewer.table_for(|facts| Right::Own(facts), "grant an exception").await?;
    Ok(Form::on(&table, "Grant an exception", intro, "Grant", fields))
}

pub async fn grant_exception(viewer: Viewer) -> Result<Response> {
    let [consumer, reason, expires] = ["consumer", "reason", "expires"].map(|name| viewer.input.text(name));
    let body = NewException { consumer, account: viewer.input.filled("account"), reason, expires };
    viewer.app.gate.grant_exception(&viewer.actor, &viewer.name, body).await?;
    viewer.done(Notice::done("The exception is granted."))
}

pub async fn end_exception(viewer: Viewer) -> Result<Notice> {
    viewer.app.gate.end_exception(&viewer.actor, &viewer.name, viewer.input.get("consumer")).await?;
    Ok(Notice::done("The exception has ended."))
}
