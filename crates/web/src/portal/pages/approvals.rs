//! `/governance/approvals`: each pending decision, with its evidence and its form.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use hallmark_governance::{Status, Subject};
use hallmark_service::{
    Acceptance, Comparison, DatasetSummary, Decision, Error, Rejection, Renewal, Result, Review, Trial,
};

use crate::portal::address::Address;
use crate::portal::forms::certify;
use crate::portal::frame::Notice;
use crate::portal::parts::badge::BadgeStyle;
use crate::portal::parts::remedies::{proposal_path, review_path};
use crate::portal::parts::{
    Markup, checks, contract_path, count, diff, empty, entries, evidence, icon, lists, prose, sentence, table_link,
    table_path, terms,
};
use crate::portal::viewer::{Submitter, Viewer};
use crate::portal::{ErrorPage, PageResult};
use crate::problem::Problem;

const PATH: &str = "/governance/approvals";
const CARDS: usize = 8;
const MAX_CHECKS: usize = 60;

#[derive(Template)]
#[template(path = "pages/approvals.html")]
struct Approvals<'a> {
    viewer: &'a Viewer,
    /// Absent while one table is shown.
    filters: Option<Markup>,
    reviews: Vec<Review>,
    pager: Markup,
    /// Why the decision that was just sent was refused.
    problem: Option<&'a Problem>,
    /// The result of trying a proposal.
    trial: Option<Trial>,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    render(&viewer, None, None).await
}

pub(super) async fn decide(Submitter(viewer): Submitter) -> PageResult {
    let (app, input) = (&viewer.app, &viewer.input);
    let table = app.certification.certification(input.get("cert_id")).await?.certification.table_fqn.to_string();
    let mut trial = None;
    let outcome = match input.get("action") {
        "try" => app.contracts.try_proposal(&viewer.actor, &table).await.map(|tried| {
            let tone = if tried.report.outcome == hallmark_contract::Outcome::Passed { "green" } else { "amber" };
            let text =
                format!("Under the change: {}. Nothing was recorded.", checks::summary(&trial.insert(tried).report));
            Notice { tone, ..Notice::done(text) }
        }),
        "run" => app.runs.run_and_wait(&viewer.actor, &table).await.map(Notice::of_run),
        _ => match send(&viewer, &table).await {
            Ok(response) => return Ok(response),
            Err(error) => Err(error),
        },
    };
    // Show the review again in its current state, with the user's input.
    let outcome = outcome.map_err(Problem::from);
    let notice = outcome.as_ref().map_or_else(Notice::refused, Notice::clone);
    let path = if input.is_on("subject") { proposal_path(&table) } else { review_path(&table) };
    let address = Address::of(&path.parse().map_err(|_| ErrorPage::from(Error::invalid("cert_id", "it has no page")))?);
    render(&Viewer { address, notice: Some(notice), ..viewer.clone() }, outcome.as_ref().err(), trial).await
}

async fn send(viewer: &Viewer, table: &str) -> Result<Response> {
    let (app, actor, input) = (&viewer.app, &viewer.actor, &viewer.input);
    let (cert_id, action, reviewer_notes) =
        (input.text("cert_id"), input.text("action"), input.filled("reviewer_notes"));
    let subject = if input.get("subject") == "refresh" { Subject::Refresh } else { Subject::Contract };
    let given = input.pairs().filter_map(|(name, _)| Some((name.strip_prefix("answer.")?, name)));
    let answers = given.filter_map(|(question, name)| Some((question.to_owned(), input.changed(name)??))).collect();
    // The dates apply only to an approval, and must not make a rejection fail validation.
    let [next_review_date, expiry_date] =
        ["next_review_date", "expiry_date"].map(|name| input.filled(name).filter(|_| action != "reject"));
    let evidence = input.filled("evidence");
    let notice = match action.as_str() {
        "accept" => {
            let body = Acceptance { digest: Some(input.text("seen")), proposed_at: None, reviewer_notes };
            Notice::done(format!("The change to {table} is accepted."))
                .with_warnings(app.contracts.accept(actor, table, subject, body).await?.warnings)
        }
        "drop" => {
            app.contracts
                .drop_proposal(
                    actor,
                    table,
                    subject,
                    Rejection { reason: reviewer_notes, digest: Some(input.text("seen")), proposed_at: None },
                )
                .await?;
            Notice::done(format!("The change to {table} is dropped."))
        }
        "renew" => {
            let body = Renewal {
                reviewer_notes,
                answers,
                revision: Some(input.number("revision")?),
                evidence,
                next_review_date,
                expiry_date,
            };
            certify::notice(&app.certification.renew(actor, &cert_id, body).await?)
        }
        _ => {
            let revision = Some(input.number("revision")?);
            let body = Decision {
                cert_id,
                action,
                reviewer_notes,
                answers,
                revision,
                evidence,
                next_review_date,
                expiry_date,
            };
            certify::notice(&app.certification.decide(actor, body).await?)
        }
    };
    Ok(notice.then(PATH))
}

async fn render(viewer: &Viewer, problem: Option<&Problem>, trial: Option<Trial>) -> PageResult {
    let (address, mut filters, mut pager) = (&viewer.address, None, Markup::default());
    let mut names: Vec<_> = address.query.filled("table_fqn").into_iter().collect();
    if names.is_empty() {
        let mut summaries = viewer.app.search.summaries().await?;
        summaries.retain(|summary| summary.awaits_decision());
        let is = |summary: &DatasetSummary, filter: &str| match filter {
            "mine" => summary
                .tasks_of(&viewer.actor)
                .any(|task| ["review", "recertification", "proposal"].contains(&task.kind)),
            "requests" => summary.dataset.status() == Some(Status::PendingReview),
            "recertifications" => summary.dataset.certified().is_some_and(|cert| !cert.review.is_empty()),
            "proposals" => summary.dataset.proposal.is_some() || summary.dataset.refresh_proposal.is_some(),
            _ => true,
        };
        let choices = [
            ("", "All"),
            ("mine", "Mine to decide"),
            ("requests", "Requests"),
            ("recertifications", "Recertifications"),
            ("proposals", "Proposed changes"),
        ];
        let choices = choices
            .map(|(name, words)| (name, words, Some(summaries.iter().filter(|summary| is(summary, name)).count())));
        filters = Some(lists::filters(address, "show", "What waits", choices));
        summaries.retain(|summary| is(summary, address.get("show")));
        summaries.sort_by_cached_key(|summary| (!is(summary, "mine"), summary.due.is_none(), summary.due));
        let shown;
        (shown, pager) = lists::page_of(address, summaries, CARDS);
        names = shown.iter().map(|summary| summary.name.clone()).collect();
    }
    let mut reviews = Vec::new();
    for name in names {
        reviews.extend(viewer.app.reviews.review(&viewer.actor, &name).await?);
    }
    let status = problem.map_or(StatusCode::OK, Problem::status);
    viewer.page_as(status, "Approvals", &Approvals { viewer, filters, reviews, pager, problem, trial }, None)
}

impl Approvals<'_> {
    /// The submitted value of a field in the decision form or, given a subject, in that proposal's form.
    fn input(&self, subject: &str, name: &str) -> Option<&str> {
        let input = &self.viewer.input;
        input.given(name).filter(|_| self.viewer.has_sent && input.get("subject") == subject)
    }

    fn answer<'a>(&'a self, review: &'a Review, question: &str) -> (&'a str, &'a str) {
        let certification = &review.request.certification;
        let kept =
            certification.answers.get(question).filter(|_| certification.keeps_answers()).map_or("", String::as_str);
        (kept, self.input("", &format!("answer.{question}")).unwrap_or(kept))
    }

    fn is_faulty(&self, field: &str) -> bool {
        self.problem.is_some_and(|problem| problem.field() == Some(field))
    }

    /// Whether there is a request or a recertification to decide, apart from any proposals.
    fn has_decision(&self, review: &Review) -> bool {
        let cert = &review.request.certification;
        let shows_proposals = self.viewer.address.get("show") == "proposals";
        review.proposals.is_empty() || (!shows_proposals && (!cert.review.is_empty() || self.filters.is_none()))
    }

    fn kind(&self, review: &Review) -> &'static str {
        let cert = &review.request.certification;
        match cert.status {
            Status::Certified if !self.has_decision(review) => "Proposed change",
            Status::Certified => "Recertification",
            _ if cert.downgraded => "Failed recertification",
            _ => "Request",
        }
    }

    fn due(review: &Review) -> Option<chrono::NaiveDate> {
        let tasks = review.detail.facts.tasks(review.detail.moment);
        tasks.into_iter().find(|task| ["review", "recertification"].contains(&task.kind))?.due
    }

    /// A proposal's name in the form, its author, and the digest or time that identifies it.
    fn proposal<'a>(review: &'a Review, subject: &Subject) -> (&'static str, &'a str, String) {
        match (subject, &review.detail.view.proposal, &review.detail.view.refresh_proposal) {
            (Subject::Contract, Some(proposal), _) => ("contract", &proposal.author, proposal.digest.clone()),
            (.., proposal) => (
                "refresh",
                proposal.as_ref().map_or("", |proposal| &proposal.author),
                proposal.as_ref().map(|proposal| proposal.at.to_rfc3339()).unwrap_or_default(),
            ),
        }
    }

    /// A caption that names the compared versions, and their diff.
    fn difference(compared: &Comparison) -> (String, Markup) {
        let number = compared.version.number;
        match &compared.earlier {
            Some((earlier, _)) if earlier.digest == compared.version.digest => {
                (format!("Version {number}, as at the last decision."), Markup::default())
            }
            Some((earlier, text)) => {
                let which = if earlier.was_judged { "at the last decision" } else { "before it" };
                (
                    format!(
                        "Version {number}, by {}, against version {}, the one {which}.",
                        compared.version.by, earlier.number
                    ),
                    diff::between(text, &compared.text),
                )
            }
            None => (
                format!(
                    "Version {number}, by {}. It is the first, so there is nothing to compare.",
                    compared.version.by
                ),
                Markup::default(),
            ),
        }
    }
}
