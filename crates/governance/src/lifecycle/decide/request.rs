//! Starts a certification: by request, by import, or by deprecating a replaced table.

use crate::ErrorCode;
use chrono::NaiveDate;

use super::{Approval, approve};
use crate::access::authorize::may_act_alone;
use crate::{
    Actor, Dossier, Event, Facts, Fqn, Moment, Refusal, ReviewFrequency, Right, Role, Status, Step, Terms, authorize,
};

/// A term that is left out keeps the value that the table's draft has.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    /// The id to use if this starts a new certification.
    pub new_id: String,
    pub status: Status,
    pub review_frequency: Option<ReviewFrequency>,
    pub notes: Option<Option<String>>,
    pub expiry_date: Option<Option<NaiveDate>>,
    pub pipeline_notes: Option<Option<String>>,
    pub known_limitations: Option<Option<String>>,
    pub replaces: Option<Vec<Fqn>>,
}

/// A status that a table has in another system.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Import {
    pub new_id: String,
    /// `draft`, `certified` or `deprecated`.
    pub status: Status,
    pub terms: Terms,
    pub certified_by: Option<String>,
    pub certified_on: Option<NaiveDate>,
    pub next_review_date: Option<NaiveDate>,
}

pub(super) fn request(facts: &Facts, request: Request, actor: &Actor, moment: Moment) -> Result<Vec<Event>, Refusal> {
    match request.status {
        Status::Draft | Status::PendingReview => authorize(actor, Right::Build(facts), "ask for a certification")?,
        Status::Certified => {
            authorize(actor, Right::Own(facts), "certify a table without a request")?;
            may_act_alone(facts, actor, "you would be making this request")?;
        }
        Status::Deprecated => authorize(actor, Right::Review(facts), "deprecate it")?,
        Status::Revoked => {
            return Err(Refusal::invalid("status", "a certification is revoked by its own route, with a reason"));
        }
    }
    let live = facts.dataset.live();
    match request.status {
        Status::Deprecated if facts.dataset.status() != Some(Status::Deprecated) => {}
        _ if live.map_or(request.status != Status::Deprecated, |cert| cert.status == Status::Draft) => {}
        _ => return Err(already_exists(facts)),
    }
    let cert_id = live.map_or(request.new_id, |cert| cert.cert_id.clone());
    let kept = live.map(|cert| cert.terms.clone()).unwrap_or_default();
    let terms = Terms {
        review_frequency: request.review_frequency.unwrap_or(kept.review_frequency),
        notes: request.notes.clone().unwrap_or(kept.notes),
        expiry_date: request.expiry_date.unwrap_or(kept.expiry_date),
        pipeline_notes: request.pipeline_notes.unwrap_or(kept.pipeline_notes),
        known_limitations: request.known_limitations.unwrap_or(kept.known_limitations),
        replaces: request.replaces.unwrap_or(kept.replaces),
    };
    if terms.replaces.iter().any(|other| other.key() == facts.dataset.fqn.key()) {
        return Err(Refusal::invalid("replaces", "a table cannot replace itself"));
    }
    Ok(match request.status {
        Status::Draft | Status::Revoked => vec![Event::Drafted { cert_id, terms }],
        Status::Deprecated => deprecation(facts, cert_id, terms, request.notes.flatten(), None),
        Status::PendingReview => vec![submission(facts, cert_id, terms, moment)?],
        Status::Certified => {
            let requested = submission(facts, cert_id.clone(), terms, moment)?;
            let pending = facts.with(requested.clone(), &actor.email, moment);
            [vec![requested], approve::approve(&pending, Approval { cert_id, ..Approval::default() }, actor, moment)?]
                .concat()
        }
    })
}

pub(super) fn import(facts: &Facts, import: Import, actor: &Actor, moment: Moment) -> Result<Vec<Event>, Refusal> {
    if !actor.has(Role::Admin) {
        return Err(Refusal::forbidden("only an admin may import"));
    }
    // An import never overwrites a decision that was made here.
    match facts.dataset.certification.as_ref() {
        Some(cert) if cert.status == import.status || cert.imported.is_some() => return Ok(Vec::new()),
        Some(cert) if cert.status != Status::Draft || cert.requested_by.is_some() => return Err(already_exists(facts)),
        _ => {}
    }
    let Import { new_id, status, terms, certified_by, certified_on, next_review_date } = import;
    let (cert_id, today) = (facts.dataset.live().map_or(new_id, |cert| cert.cert_id.clone()), moment.today());
    if certified_on.is_some_and(|day| day > today) {
        return Err(Refusal::invalid("certified_on", "the day of its certification is in the future"));
    }
    Ok(match status {
        Status::Draft => vec![Event::Drafted { cert_id, terms }],
        Status::Deprecated => {
            deprecation(facts, cert_id, terms, Some("It was imported as deprecated.".to_owned()), None)
        }
        Status::Certified => {
            // A review that is long overdue is due today, so that it has its grace period.
            let due = next_review_date.unwrap_or(terms.review_frequency.after(certified_on.unwrap_or(today)));
            let next_review_date = due.clamp(today, crate::ReviewFrequency::Yearly.after(today));
            vec![Event::Imported { cert_id, terms, certified_by, certified_on, next_review_date }]
        }
        _ => return Err(Refusal::invalid("status", "an imported status is `certified`, `deprecated` or `draft`")),
    })
}

pub(super) fn supersede(facts: &Facts, new_id: String, by: Fqn, people: &[String]) -> Vec<Event> {
    if !facts.dataset.is_replaceable_by(people) || facts.dataset.status().is_some_and(Status::has_ended) {
        return Vec::new();
    }
    let cert_id = facts.dataset.live().map_or(new_id, |cert| cert.cert_id.clone());
    deprecation(
        facts,
        cert_id,
        Terms::default(),
        Some("Another table was certified in its place.".to_owned()),
        Some(by),
    )
}

pub(super) fn remove(facts: &Facts, actor: &Actor) -> Result<Vec<Event>, Refusal> {
    let dataset = &facts.dataset;
    let is_author = dataset
        .live()
        .and_then(|cert| cert.drafted_by.as_ref())
        .or(dataset.contract.as_ref().map(|contract| &contract.author))
        == Some(&actor.email);
    if !is_author && !actor.has(Role::Admin) {
        authorize(actor, Right::Review(facts), "remove a table that someone else entered")?;
    }
    if facts.is_in_source || dataset.was_certified || facts.evidence.latest.is_some() {
        let message =
            format!("{} is in a source, or has been measured or certified; deprecate it instead", dataset.fqn);
        return Err(Refusal::conflict(ErrorCode::WrongStatus, message));
    }
    let reason = Some("It was entered by mistake.".to_owned());
    let ended =
        dataset.live().map(|cert| Event::Deprecated { cert_id: cert.cert_id.clone(), reason, replaced_by: None });
    Ok(ended.into_iter().chain([Event::Removed {}]).collect())
}

fn submission(facts: &Facts, cert_id: String, terms: Terms, moment: Moment) -> Result<Event, Refusal> {
    let unmet = facts.unmet(Step::Submit, moment);
    if !unmet.is_empty() {
        return Err(Refusal::Unmet(unmet));
    }
    let run = facts.evidence.conclusive.as_ref();
    let dossier = Dossier {
        schema: run.map(|run| run.columns.clone()).unwrap_or_default(),
        definition: run.and_then(|run| run.definition.clone()),
        location: run.and_then(|run| run.origin.location.clone()),
        success_rate: facts.success(moment.now).rate(),
        known_limitations: terms.known_limitations.clone().or_else(|| facts.outline.as_ref()?.limitations.clone()),
    };
    Ok(Event::Requested { cert_id, terms, dossier, snapshot: run.and_then(|run| run.snapshot.clone()) })
}

fn deprecation(
    facts: &Facts,
    cert_id: String,
    terms: Terms,
    reason: Option<String>,
    replaced_by: Option<Fqn>,
) -> Vec<Event> {
    let drafted = facts.dataset.live().is_none().then(|| Event::Drafted { cert_id: cert_id.clone(), terms });
    drafted.into_iter().chain([Event::Deprecated { cert_id, reason, replaced_by }]).collect()
}

fn already_exists(facts: &Facts) -> Refusal {
    let existing = facts
        .dataset
        .certification
        .as_ref()
        .map(|cert| format!("{} as {}", cert.status.name().replace('_', " "), cert.cert_id));
    Refusal::conflict(
        ErrorCode::AlreadyExists,
        format!("{} is already {}", facts.dataset.fqn, existing.unwrap_or_default()),
    )
}
