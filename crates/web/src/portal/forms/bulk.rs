//! The form that confirms one action on many tables. It lists what would happen to each.

use askama::Template;
use axum::response::Response;
use hallmark_governance::ReviewFrequency;
use hallmark_service::{BulkAction, BulkRequest, BulkResult, DatasetChange, Error, NewRefresh, Result};
use hallmark_text::words;

use super::or_none;
use crate::portal::form::{Field, Form, Kind};
use crate::portal::frame::Notice;
use crate::portal::pages::onboarding::TABLES;
use crate::portal::parts::{Markup, count, sentence};
use crate::portal::viewer::Viewer;

/// Each action, its name in a form, and its button.
pub const ACTIONS: [(BulkAction, &str, &str); 5] = [
    (BulkAction::AcceptDrafts, "accept_drafts", "Accept drafts"),
    (BulkAction::Set, "set", "Set people and policy"),
    (BulkAction::Run, "run", "Run checks"),
    (BulkAction::Request, "request", "Request certification"),
    (BulkAction::Approve, "approve", "Approve"),
];
/// In a form's list of tables, this parts an FQN from the digest of its evidence. No FQN holds it.
const SEPARATOR: char = '\t';

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<details {% if self.1 %}open{% endif %}><summary>{{ self::count(self.0.len(), "table") }} left out</summary>
    {% for table in self.0 %}<p class="typed"><b>{{ table.table_fqn }}</b>: {{ self::sentence(table.error.as_deref().unwrap_or_default()) }}</p>{% endfor %}</details>"#
)]
struct LeftOut(Vec<BulkResult>, bool);

pub async fn form(viewer: Viewer) -> Result<Form> {
    let (action, name, button) = action(&viewer)?;
    let mut rehearsal = BulkRequest::new(action, selected(&viewer).into_iter().map(|(table, _)| table).collect());
    // The answers come with the form, so the list must not leave out a table for lack of them.
    let questions = if action == BulkAction::Approve {
        viewer.app.bulk.questions(&rehearsal.tables).await?
    } else {
        Default::default()
    };
    rehearsal.answers = questions.keys().map(|name| (name.clone(), "?".to_owned())).collect();
    let (ready, refused): (Vec<_>, Vec<_>) = viewer
        .app
        .bulk
        .act(&viewer.actor, rehearsal, true)
        .await?
        .tables
        .into_iter()
        .partition(|table| table.error.is_none());
    let option = |table: &BulkResult| {
        let detail = table.measured.as_ref().or(table.result.as_ref().filter(|_| action == BulkAction::AcceptDrafts));
        let value = format!(
            "{}{}",
            table.table_fqn,
            table.evidence.iter().map(|digest| format!("{SEPARATOR}{digest}")).collect::<String>()
        );
        (value, detail.map_or(table.table_fqn.clone(), |detail| format!("{}: {detail}", table.table_fqn)))
    };
    let (options, is_empty): (Vec<_>, _) = (ready.iter().map(option).collect(), ready.is_empty());
    let (intro, mut fields) = match action {
        BulkAction::AcceptDrafts => {
            ("Each draft becomes its table's contract, with its classifications, and its checks are run.", Vec::new())
        }
        BulkAction::Set => ("What you leave blank stays as it is.", settings(&viewer).await?),
        BulkAction::Run => ("Each table is measured against its contract.", Vec::new()),
        BulkAction::Request => ("Each table gets a request of its own, and each reviewer gets one notice.", terms()),
        BulkAction::Approve => {
            let answers = questions
                .iter()
                .map(|(name, question)| Kind::Area.field(&format!("answer.{name}"), question).required());
            let intro =
                "You approve each table on the evidence beside it. If that changes first, the table is left out.";
            (intro, answers.chain([Kind::Area.field("notes", "Your notes")]).collect())
        }
    };
    let tables =
        Kind::Checks.field("tables", "Tables").values(options.iter().map(|(value, _)| value)).options(options.clone());
    fields.extend([
        Field::hidden("action", name),
        tables.help(if is_empty { "None of these tables can take this step now." } else { "" }),
    ]);
    let evidence = (!refused.is_empty()).then(|| Markup::of(LeftOut(refused, is_empty)));
    Ok(Form {
        subject: words::counted(options.len() as u64, "table"),
        evidence,
        ..Form::new(button, intro, button, TABLES.to_owned(), fields)
    })
}

pub async fn send(viewer: Viewer) -> Result<Response> {
    let (input, selected) = (&viewer.input, selected(&viewer));
    let [owner, steward, domain, policy] =
        ["owner", "steward", "domain", "policy"].map(|name| input.filled(name).map(Some));
    let refresh = input
        .filled("refresh")
        .map(|cron| Some(NewRefresh { cron, grace: input.filled("grace"), ..NewRefresh::default() }));
    let answers =
        input.pairs().filter_map(|(name, answer)| Some((name.strip_prefix("answer.")?.to_owned(), answer.to_owned())));
    let request = BulkRequest {
        change: DatasetChange { owner, steward, domain, policy, refresh, ..DatasetChange::default() },
        likely_owners: input.is_on("likely_owners"),
        notes: input.filled("notes"),
        review_frequency: input.filled("review_frequency"),
        pipeline_notes: input.filled("pipeline_notes"),
        known_limitations: input.filled("known_limitations"),
        answers: answers.collect(),
        evidence: Some(selected.iter().cloned().collect()),
        ..BulkRequest::new(action(&viewer)?.0, selected.into_iter().map(|(table, _)| table).collect())
    };
    let tables = viewer.app.bulk.act(&viewer.actor, request, false).await?.tables;
    let faults: Vec<_> =
        tables.iter().filter_map(|table| Some(format!("{}: {}", table.table_fqn, table.error.as_ref()?))).collect();
    if let Some(first) = faults.first().filter(|_| tables.iter().all(|table| table.result.is_none())) {
        return Err(Error::invalid("tables", first));
    }
    let done = format!(
        "Done for {} of {}.",
        words::grouped(tables.len() - faults.len()),
        words::counted(tables.len() as u64, "table")
    );
    Ok(Notice::done(done).with_warnings(faults).then(&viewer.back_or(TABLES)))
}

fn action(viewer: &Viewer) -> Result<(BulkAction, &'static str, &'static str)> {
    ACTIONS
        .into_iter()
        .find(|(_, name, _)| *name == viewer.input.get("action"))
        .ok_or_else(|| Error::not_found("there is no such action"))
}

/// The ticked tables or else the list's page, each with the digest of the evidence that was shown for it.
fn selected(Viewer { input, .. }: &Viewer) -> Vec<(String, String)> {
    let name = if input.given("tables").is_some() { "tables" } else { "shown" };
    let parts = input.all(name).map(|value| value.split_once(SEPARATOR).unwrap_or((value, "")));
    parts.map(|(table, evidence)| (table.to_owned(), evidence.to_owned())).collect()
}

async fn settings(viewer: &Viewer) -> Result<Vec<Field>> {
    let (people, config) = (viewer.app.identity.people().await?, viewer.app.settings());
    let select = |name, label, choices: Vec<String>| {
        Kind::Select.field(name, label).options(or_none("As it is", choices)).half()
    };
    Ok(vec![
        select("owner", "Owner", people.clone()),
        select("steward", "Steward", people),
        Kind::Check
            .field("likely_owners", "Where a table has no owner, prefer its likely owner, if they have an account"),
        Kind::Text
            .field("domain", "Domain")
            .suggests(config.policies.all.iter().flat_map(|policy| &policy.domains))
            .half(),
        select("policy", "Policy", config.policies.all.iter().map(|policy| policy.first.name.clone()).collect()),
        Kind::Text.field("refresh", "When a load is due").half().help("As cron, such as `0 6 * * 1-5`."),
        Kind::Text.field("grace", "Grace").half().help("Such as `90 min`."),
    ])
}

fn terms() -> Vec<Field> {
    let frequencies = ReviewFrequency::ALL.map(|frequency| (frequency.name(), frequency.name()));
    vec![
        Kind::Select.field("review_frequency", "Review").options(frequencies).value(ReviewFrequency::default().name()),
        Kind::Area.field("notes", "Notes for the reviewers"),
        Kind::Area.field("pipeline_notes", "How the tables are produced"),
        Kind::Area.field("known_limitations", "Known limitations"),
    ]
}
