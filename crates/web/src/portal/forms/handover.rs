//! Forms to name a deputy, and to hand tables over.

use askama::Template;
use axum::response::Response;
use hallmark_service::{Error, Handover, NewDeputy, Result, Succession};
use hallmark_text::words;

use super::access::{PEOPLE, holder};
use super::or_none;
use crate::portal::form::{Field, Form, Kind};
use crate::portal::frame::Notice;
use crate::portal::parts::{Markup, count, sentence, table_link};
use crate::portal::viewer::Viewer;

const TASKS: &str = "/tasks";
const PREVIEW: &str = "Show what would change";
/// With more tables than this, they are typed and not ticked.
const MAX_CHOICES: usize = 200;

#[derive(Template)]
#[template(path = "parts/handover.html")]
struct Preview(Handover);

pub async fn deputy(viewer: Viewer) -> Result<Form> {
    let email = &viewer.actor.email;
    let fields = vec![
        others(&viewer, email, "deputy", "Deputy", "Nobody: end my deputy's period").await?,
        Kind::Date.field("from", "First day").value(viewer.moment.today()).half(),
        Kind::Date.field("until", "Last day").half(),
        tables(&viewer, email).await?,
    ];
    let evidence = if viewer.input.is_on("preview") { Some(preview(deputise(&viewer, true).await)) } else { None };
    let intro = "For that period, they get your tasks and notices, and decide on your tables in their own name. You keep your rights.";
    Ok(Form {
        evidence,
        preview: Some(PREVIEW),
        ..Form::new("Name a deputy", intro, "Name the deputy", TASKS.to_owned(), fields)
    })
}

pub async fn name_deputy(viewer: Viewer) -> Result<Response> {
    let handover = deputise(&viewer, false).await?;
    let lead = if viewer.input.filled("deputy").is_some() { "You have a deputy" } else { "You have no deputy" };
    Ok(Notice::done(format!("{lead} for {}.", count(handover.reassigned.len(), "table")))
        .with_warnings(handover.warnings)
        .then(TASKS))
}

pub async fn own(viewer: Viewer) -> Result<Form> {
    let intro = "Your successor becomes the owner or steward in your place, for good.";
    succession(
        &viewer,
        &viewer.actor.email,
        Form::new("Hand over my tables", intro, "Hand over", TASKS.to_owned(), Vec::new()),
    )
    .await
}

pub async fn hand_over_own(viewer: Viewer) -> Result<Response> {
    Ok(notice(hand_over(&viewer, &viewer.actor.email, false).await?, "").then(TASKS))
}

pub async fn of_account(viewer: Viewer) -> Result<Form> {
    let email = holder(&viewer).await?.email;
    let leaves = Kind::Check
        .field("leaves", "They have left: close the account")
        .help("With no successor, the badges of the tables that they own turn amber.");
    let form = Form::new(
        "Hand over or close",
        "For someone who changes jobs, or leaves.",
        "Hand over",
        PEOPLE.to_owned(),
        vec![leaves],
    );
    succession(&viewer, &email, Form { subject: email.clone(), ..form }).await
}

pub async fn hand_over_account(viewer: Viewer) -> Result<Response> {
    let closed = if viewer.input.is_on("leaves") { "The account is closed. " } else { "" };
    Ok(notice(hand_over(&viewer, &holder(&viewer).await?.email, false).await?, closed).then(PEOPLE))
}

/// Adds the choice of a successor and of tables to a form.
async fn succession(viewer: &Viewer, email: &str, mut form: Form) -> Result<Form> {
    form.fields
        .splice(0..0, [others(viewer, email, "successor", "Successor", "Nobody").await?, tables(viewer, email).await?]);
    let evidence =
        if viewer.input.is_on("preview") { Some(preview(hand_over(viewer, email, true).await)) } else { None };
    Ok(Form { evidence, preview: Some(PREVIEW), ..form }.destructive())
}

async fn deputise(viewer: &Viewer, is_dry_run: bool) -> Result<Handover> {
    let [deputy, from, until] = ["deputy", "from", "until"].map(|name| viewer.input.filled(name));
    viewer
        .app
        .identity
        .name_deputy(
            &viewer.actor,
            &viewer.actor.email,
            NewDeputy { deputy, from, until, tables: chosen(viewer) },
            is_dry_run,
        )
        .await
}

async fn hand_over(viewer: &Viewer, email: &str, is_dry_run: bool) -> Result<Handover> {
    let body = Succession { successor: viewer.input.filled("successor"), tables: chosen(viewer) };
    match viewer.input.is_on("leaves") {
        true => viewer.app.admin.leave(&viewer.actor, email, body, is_dry_run).await,
        false => viewer.app.admin.reassign(&viewer.actor, email, body, is_dry_run).await,
    }
}

async fn others(viewer: &Viewer, email: &str, name: &str, label: &str, none: &str) -> Result<Field> {
    let people = viewer.app.identity.people().await?.into_iter().filter(|other| other != email);
    Ok(Kind::Select.field(name, label).options(or_none(none, people)))
}

async fn tables(viewer: &Viewer, email: &str) -> Result<Field> {
    let mut summaries = viewer.app.search.summaries().await?;
    summaries.retain(|summary| {
        [&summary.dataset.owner, &summary.dataset.steward].into_iter().flatten().any(|named| named == email)
    });
    let all = count(summaries.len(), "table");
    Ok(match summaries.len() {
        0 => Field::heading("No table names this person as its owner or steward"),
        1..=MAX_CHOICES => {
            let choices = summaries.iter().map(|summary| (&summary.name, &summary.name));
            Kind::Checks
                .field("tables", "Only these tables")
                .options(choices)
                .help(format!("With none ticked, all: {all}."))
        }
        _ => Kind::Code.field("tables", "Only these tables").help(format!("One on each line. With none, all: {all}.")),
    })
}

fn chosen(viewer: &Viewer) -> Vec<String> {
    viewer
        .input
        .all("tables")
        .flat_map(str::lines)
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

fn preview(handover: Result<Handover, Error>) -> Markup {
    handover.map_or_else(super::refusal, |handover| Markup::of(Preview(handover)))
}

fn notice(handover: Handover, lead: &str) -> Notice {
    let policies =
        (!handover.policies.is_empty()).then(|| format!(", and the policies {}", words::listed(&handover.policies)));
    Notice::done(format!(
        "{lead}Handed over {}{}.",
        count(handover.reassigned.len(), "table"),
        policies.unwrap_or_default()
    ))
    .with_warnings(handover.warnings)
}
