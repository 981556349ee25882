//! Forms for a table's consumers: subscriptions, opinions, feedback and the inbox.

use axum::response::Response;
use hallmark_service::{Error, FeedbackAnswer, FeedbackKind, NewFeedback, NewOpinion, Paging, Reading, Result};
use hallmark_text::words;

use crate::portal::form::{Field, Form, Kind};
use crate::portal::frame::Notice;
use crate::portal::viewer::Viewer;

const KINDS: [(&str, FeedbackKind, &str); 3] = [
    ("problem", FeedbackKind::Problem, "Something is wrong with the data"),
    ("guarantee", FeedbackKind::Guarantee, "I need stronger guarantees"),
    ("rule", FeedbackKind::Rule, "I propose a rule"),
];

pub async fn subscribe(viewer: Viewer) -> Result<Notice> {
    let status = viewer.app.datasets.subscribe(&viewer.actor, &viewer.name, viewer.input.is_on("subscribed")).await?;
    Ok(Notice::done(if status.subscribed {
        "Your inbox will tell you when its badge changes."
    } else {
        "You no longer follow it."
    }))
}

pub async fn opinion(viewer: Viewer) -> Result<Form> {
    let confidence = ["Very low", "Low", "Fair", "High", "Very high"];
    let fields = vec![
        Kind::Radios.field("useful", "Was it useful?").options([("true", "Yes"), ("false", "No")]).required(),
        Kind::Number
            .field("minutes_saved", "Minutes that it saved you")
            .value(0)
            .required()
            .help("Such as checking or asking around that you did not have to do."),
        Kind::Radios
            .field("confidence", "Your confidence in results from this table")
            .options((1..).zip(confidence))
            .required(),
    ];
    Ok(Form::on(
        &viewer.table().await?,
        "Did this badge help?",
        "The overview shows everyone's answers together, without names.",
        "Send",
        fields,
    ))
}

pub async fn give_opinion(viewer: Viewer) -> Result<Response> {
    let input = &viewer.input;
    let useful = input.get("useful").parse().map_err(|_| Error::invalid("useful", "choose yes or no"))?;
    let body =
        NewOpinion { useful, minutes_saved: input.number("minutes_saved")?, confidence: input.number("confidence")? };
    viewer.app.insights.give_opinion(&viewer.actor, &viewer.name, body).await?;
    viewer.done(Notice::done("Thank you."))
}

pub async fn feedback(viewer: Viewer) -> Result<Form> {
    let fields = vec![
        Kind::Radios
            .field("kind", "What is it about?")
            .options(KINDS.map(|(name, _, words)| (name, words)))
            .value("problem"),
        Kind::Area.field("text", "What you found, or need").required(),
        Kind::Code
            .field("rule", "The rule, if you can write it")
            .help("An entry of `quality`, such as `{metric: rowCount, mustBeGreaterThan: 100}`."),
    ];
    Ok(Form::on(
        &viewer.table().await?,
        "Tell its steward",
        "It becomes their task, and their answer comes to your inbox.",
        "Send",
        fields,
    ))
}

pub async fn give_feedback(viewer: Viewer) -> Result<Response> {
    let input = &viewer.input;
    let (_, kind, _) = KINDS
        .into_iter()
        .find(|(name, ..)| *name == input.get("kind"))
        .ok_or_else(|| Error::invalid("kind", "choose one"))?;
    let body = NewFeedback { kind, text: input.text("text"), rule: input.filled("rule") };
    viewer.app.datasets.give_feedback(&viewer.actor, &viewer.name, body).await?;
    viewer.done(Notice::done("Your feedback is sent."))
}

pub async fn answer(viewer: Viewer) -> Result<Form> {
    let id: u64 = viewer.input.number("id")?;
    let paging = Paging { cursor: Some(id.saturating_add(1).to_string()), limit: Some(1) };
    let asked =
        viewer.app.datasets.feedback(Some(&viewer.name), None, &paging).await?.items.pop().filter(|item| item.id == id);
    let intro = asked.map(|item| format!("{} wrote: {}", item.by, item.text)).unwrap_or_default();
    let fields = vec![Field::hidden("id", id), Kind::Area.field("answer", "Your answer").required()];
    let table = viewer.table_for(|facts| hallmark_governance::Right::Build(facts), "answer feedback").await?;
    Ok(Form::on(&table, "Answer feedback", &intro, "Send", fields))
}

pub async fn answer_feedback(viewer: Viewer) -> Result<Response> {
    let body = FeedbackAnswer { answer: viewer.input.text("answer") };
    viewer.app.datasets.answer_feedback(&viewer.actor, viewer.input.get("id"), body).await?;
    viewer.done(Notice::done("Your answer is sent."))
}

pub async fn mark_read(viewer: Viewer) -> Result<Notice> {
    let id = viewer.input.filled("id").map(|_| viewer.input.number("id")).transpose()?;
    let marked = viewer.app.notifications.mark_read(&viewer.actor, Reading { id }).await?.marked;
    Ok(Notice::done(format!("Marked {} as read.", words::counted(marked, "notice"))))
}
