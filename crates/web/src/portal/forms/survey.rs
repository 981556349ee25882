//! The form that says what a survey will read, and starts it.

use askama::Template;
use axum::response::Response;
use hallmark_service::{Error, Result, SurveyStatus};
use hallmark_survey::SurveyOptions;

use crate::portal::form::{Form, Kind};
use crate::portal::frame::Notice;
use crate::portal::pages::onboarding::BOARD;
use crate::portal::parts::{Markup, prose};
use crate::portal::viewer::Viewer;

#[derive(Template)]
#[template(ext = "html", source = "{% for line in self.0 %}<p>{{ self::prose(line) }}</p>{% endfor %}")]
struct PlanView(Vec<String>);

pub async fn form(viewer: Viewer) -> Result<Form> {
    let (surveys, actor, source) = (&viewer.app.surveys, &viewer.actor, &viewer.name);
    let earlier = surveys.survey(actor, source).await.ok();
    let is_finished = earlier.as_ref().is_some_and(|survey| survey.status == SurveyStatus::Finished);
    // A survey that resumes keeps what it has read, even if it began by reading everything again.
    let usual = SurveyOptions { again: is_finished, ..earlier.map(|survey| survey.options).unwrap_or_default() };
    let wanted = options(&viewer).ok().filter(|_| viewer.has_sent).unwrap_or_else(|| usual.clone());
    let evidence = match surveys.start_survey(actor, source, wanted, true).await {
        Ok(planned) => Markup::of(PlanView(planned.plan.summary)),
        Err(error @ (Error::Refused(hallmark_governance::Refusal::Forbidden { .. }) | Error::NotFound { .. })) => {
            return Err(error);
        }
        Err(error) => super::refusal(error),
    };
    let fields = vec![
        Kind::Text.field("schema", "Only this schema").values(&usual.schema),
        Kind::Number.field("minutes", "Stop after this many minutes").value(usual.minutes).required().half(),
        Kind::Number.field("max_gib", "Leave out tables of more GiB than").value(usual.max_gib).required().half(),
        Kind::Check.field("again", "Also read the tables that an earlier survey has read").on(usual.again),
    ];
    let intro = "Drafts a contract for each table, and derives lineage. Columns that look personal or secret are masked at once.";
    let form = Form::new("Survey a source", intro, "Start the survey", BOARD.to_owned(), fields);
    Ok(Form { subject: source.clone(), evidence: Some(evidence), preview: Some("Show the plan again"), ..form })
}

pub async fn start(viewer: Viewer) -> Result<Response> {
    viewer.app.surveys.start_survey(&viewer.actor, &viewer.name, options(&viewer)?, false).await?;
    Ok(Notice::done("The survey has started. You can leave this page.").then(BOARD))
}

pub async fn stop(viewer: Viewer) -> Result<Notice> {
    viewer.app.surveys.stop_survey(&viewer.actor, &viewer.name).await?;
    Ok(Notice::done("The survey is stopped, and keeps what it has found."))
}

fn options(Viewer { input, .. }: &Viewer) -> Result<SurveyOptions> {
    let number = |name| {
        input
            .get(name)
            .trim()
            .parse()
            .map_err(|_| Error::invalid(name, format!("`{name}` must be a number, such as 10 or 0.5")))
    };
    Ok(SurveyOptions {
        schema: input.filled("schema"),
        minutes: number("minutes")?,
        max_gib: number("max_gib")?,
        again: input.is_on("again"),
    })
}
