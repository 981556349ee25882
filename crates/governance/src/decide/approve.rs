//! Approving and renewing, under the `review` policy.

use chrono::NaiveDate;

use super::{current, must_own, must_review, unmoved};
use crate::{Actor, Certification, Event, Facts, Moment, Refusal, Status};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Approval {
    pub cert_id: String,
    pub reviewer_notes: Option<String>,
    /// The revision that the reviewer saw.
    pub revision: Option<u64>,
    /// A date earlier than the review frequency gives.
    pub next_review_date: Option<NaiveDate>,
    pub expiry_date: Option<NaiveDate>,
}

/// Whether `actor` may approve the table's pending request, the evidence aside; and if so, whether they act alone.
pub fn may_review(facts: &Facts, actor: &Actor) -> Result<bool, Refusal> {
    must_review(facts, actor, "approve a request")?;
    let pending = facts.dataset.certification.as_ref().filter(|own| own.status == Status::PendingReview);
    match pending {
        Some(own) if own.requested_by.as_ref() == Some(&actor.email) => alone(facts, actor, "you made this request"),
        Some(own) if own.rules_changed_by.contains(&actor.email) => {
            alone(facts, actor, "you changed the rules after this request")
        }
        _ => Ok(false),
    }
}

pub(super) fn approve(facts: &Facts, approval: Approval, actor: &Actor, moment: Moment) -> Result<Vec<Event>, Refusal> {
    let acted_alone = may_review(facts, actor)?;
    let certification = current(facts, &approval.cert_id, &[Status::PendingReview], "approved")?;
    certify(facts, certification, approval, actor, acted_alone, moment)
}

pub(super) fn renew(facts: &Facts, approval: Approval, actor: &Actor, moment: Moment) -> Result<Vec<Event>, Refusal> {
    must_review(facts, actor, "renew its certification")?;
    let certification = current(facts, &approval.cert_id, &[Status::Certified], "renewed")?;
    let changed = facts
        .dataset
        .contract
        .as_ref()
        .filter(|own| facts.is_measurable() && certification.approved_rules.as_ref() != Some(&own.rules));
    let acted_alone = match changed {
        Some(contract) => {
            must_own(facts, actor, "renew it under changed rules")?;
            contract.author == actor.email && alone(facts, actor, "you wrote the changed rules")?
        }
        // Renewing one's own lone approval is still one person's doing.
        None => certification.acted_alone && certification.certified_by.as_ref() == Some(&actor.email),
    };
    certify(facts, certification, approval, actor, acted_alone, moment)
}

/// Lets an owner, and only an owner, judge their own work, where the policy allows it.
pub(super) fn alone(facts: &Facts, actor: &Actor, involvement: &str) -> Result<bool, Refusal> {
    if actor.owns(&facts.dataset) && facts.policy.owner_alone {
        return Ok(true);
    }
    Err(Refusal::Forbidden {
        code: "second_person_needed",
        message: format!("{involvement}, so someone else must approve it"),
    })
}

fn certify(
    facts: &Facts,
    certification: &Certification,
    approval: Approval,
    actor: &Actor,
    acted_alone: bool,
    moment: Moment,
) -> Result<Vec<Event>, Refusal> {
    unmoved(certification, approval.revision)?;
    let (today, frequency) = (moment.today(), certification.terms.review_frequency);
    let next_review_date = approval.next_review_date.unwrap_or(frequency.after(today));
    if !(today..=frequency.after(today)).contains(&next_review_date) {
        let message = format!("a {} review must be from {today} to {}", frequency.name(), frequency.after(today));
        return Err(Refusal::Invalid { field: "next_review_date", message });
    }
    let unmet = facts.unmet(moment.now);
    if !unmet.is_empty() {
        return Err(Refusal::Unmet(unmet));
    }
    let run = facts.evidence.latest.as_ref().filter(|_| facts.is_measurable());
    let dataset = &facts.dataset;
    let named = dataset
        .owner
        .is_none()
        .then(|| Event::PeopleNamed { owner: Some(actor.email.clone()), steward: dataset.steward.clone() });
    let certified = Event::Certified {
        cert_id: approval.cert_id,
        reviewer_notes: approval.reviewer_notes,
        next_review_date,
        expiry_date: approval.expiry_date.or(certification.terms.expiry_date),
        policy: facts.policy.name.clone(),
        acted_alone,
        is_renewal: certification.status == Status::Certified,
        run: run.map(|run| run.id.clone()),
        rules: run.map(|run| run.rules.clone()),
    };
    Ok(named.into_iter().chain([certified]).collect())
}
