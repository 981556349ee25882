//! Drafting and submitting.

use chrono::NaiveDate;

use super::{Approval, approve, must_build, must_own, must_review};
use crate::{Actor, Entry, Event, Facts, Moment, Refusal, ReviewFrequency, Status, Terms};

/// A term that is left out keeps the value that the table's draft has.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    /// The id to use if this starts a new certification.
    pub new_id: String,
    pub status: Status,
    pub review_frequency: Option<ReviewFrequency>,
    pub notes: Option<Option<String>>,
    pub expiry_date: Option<Option<NaiveDate>>,
}

pub(super) fn request(facts: &Facts, request: Request, actor: &Actor, moment: Moment) -> Result<Vec<Event>, Refusal> {
    match request.status {
        Status::Draft | Status::PendingReview => must_build(facts, actor, "ask for a certification")?,
        Status::Certified => must_own(facts, actor, "certify a table without a request")?,
        Status::Deprecated => must_review(facts, actor, "deprecate it")?,
        Status::Revoked => {
            let message = "a certification is revoked by its own route, with a reason".to_owned();
            return Err(Refusal::Invalid { field: "status", message });
        }
    }
    let newest = facts.dataset.certification.as_ref();
    let live = newest.filter(|own| !own.status.has_ended());
    let clash = match request.status {
        Status::Deprecated => newest.filter(|own| own.status == Status::Deprecated),
        _ => live.filter(|own| own.status != Status::Draft),
    };
    if let Some(own) = clash {
        let message =
            format!("{} is already {} as {}", facts.dataset.fqn, own.status.name().replace('_', " "), own.cert_id);
        return Err(Refusal::conflict("already_exists", message));
    }

    let cert_id = live.map_or(request.new_id, |own| own.cert_id.clone());
    let kept = live.map(|own| own.terms.clone()).unwrap_or_default();
    let terms = Terms {
        review_frequency: request.review_frequency.unwrap_or(kept.review_frequency),
        notes: request.notes.clone().unwrap_or(kept.notes),
        expiry_date: request.expiry_date.unwrap_or(kept.expiry_date),
    };
    Ok(match request.status {
        Status::Deprecated => {
            let drafted = live.is_none().then(|| Event::Drafted { cert_id: cert_id.clone(), terms });
            drafted
                .into_iter()
                .chain([Event::Deprecated { cert_id, reason: request.notes.flatten(), replaced_by: None }])
                .collect()
        }
        Status::Certified => {
            let requested = Event::Requested { cert_id: cert_id.clone(), terms };
            let mut pending = facts.clone();
            pending.dataset.apply(&Entry {
                at: moment.now,
                actor: actor.email.clone(),
                table_fqn: None,
                event: requested.clone(),
            });
            [vec![requested], approve::approve(&pending, Approval { cert_id, ..Approval::default() }, actor, moment)?]
                .concat()
        }
        Status::PendingReview => vec![Event::Requested { cert_id, terms }],
        Status::Draft | Status::Revoked => vec![Event::Drafted { cert_id, terms }],
    })
}
