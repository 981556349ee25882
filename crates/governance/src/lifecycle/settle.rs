//! Settling a table: finding the events that elapsed time and new runs cause, with no command from a user.

use std::borrow::Cow;

use hallmark_contract::Outcome;

use crate::evidence::lineage;
use crate::lifecycle::{incident, triggers};
use crate::{
    BadgeState, Certification, Entry, Event, Facts, Moment, Status, Step, Structure, Triggered, UnmetCode, Verdict,
    standing,
};

/// The next event to log. Apply it and call again, until there is none.
pub fn settle(facts: &Facts, moment: Moment) -> Option<Event> {
    verdict(facts)
        .or_else(|| transition(facts, moment))
        .or_else(|| evidence(facts))
        .or_else(|| lineage::next(facts))
        .or_else(|| incident::next(facts, moment))
        .or_else(|| badge(facts, moment))
}

impl Facts {
    /// The facts with every status change that is due applied, whether or not it has been logged yet.
    pub fn on(&self, moment: Moment) -> Cow<'_, Self> {
        let mut facts = Cow::Borrowed(self);
        while let Some(event) = transition(&facts, moment) {
            facts = Cow::Owned(facts.with(event, Entry::SYSTEM, moment));
        }
        facts
    }
}

fn transition(facts: &Facts, moment: Moment) -> Option<Event> {
    crate::access::deputy::next(&facts.dataset, moment).or_else(|| of_certification(facts, moment))
}

fn of_certification(facts: &Facts, moment: Moment) -> Option<Event> {
    let cert = facts.dataset.certification.as_ref()?;
    match cert.status {
        Status::Certified => of_certified(facts, cert, moment),
        Status::PendingReview if !cert.downgraded && !facts.is_provisional() => {
            // An error is retried and an expired SLA is rechecked at once, so neither is proof of a failure yet.
            let is_proof = |code| ![UnmetCode::RunError, UnmetCode::SlaLapsed].contains(&code);
            let unmet = facts.unmet(Step::Submit, moment).into_iter().find(|unmet| is_proof(unmet.code))?;
            Some(Event::Returned { cert_id: cert.cert_id.clone(), reason: unmet.message })
        }
        _ => None,
    }
}

fn of_certified(facts: &Facts, cert: &Certification, moment: Moment) -> Option<Event> {
    let (cert_id, today, found) = (cert.cert_id.clone(), moment.today(), triggers::triggers(facts, cert, moment));
    let is_outdated =
        |now: &&Triggered| cert.review.iter().any(|known| known.trigger == now.trigger && known.detail != now.detail);
    if let Some(Triggered { trigger, detail, .. }) = found.iter().find(is_outdated).cloned() {
        return Some(Event::ReviewUpdated { cert_id, trigger, detail });
    }
    let new = found.into_iter().find(|new| cert.review.iter().all(|known| known.trigger != new.trigger));
    let lapsed =
        cert.review.iter().chain(&new).filter(|cause| cause.grace_until < today).min_by_key(|cause| cause.grace_until);
    // If it both expired and missed its review, the earlier of the two applies.
    let expiry = cert
        .terms
        .expiry_date
        .filter(|expiry| *expiry < today && lapsed.is_none_or(|cause| *expiry <= cause.grace_until));
    Some(match (expiry, &new) {
        (Some(expiry_date), _) => Event::Expired { cert_id, expiry_date },
        (None, Some(cause)) => facts.review_opened(cert_id, cause.clone()),
        (None, None) => {
            let cause = lapsed?;
            facts.downgraded(cert_id, format!("It was not reviewed by {}: {}.", cause.grace_until, cause.detail), false)
        }
    })
}

fn verdict(facts: &Facts) -> Option<Event> {
    let run = facts.evidence.latest.as_ref()?;
    let failed = if run.outcome == Outcome::Failed { run.failed.clone() } else { Vec::new() };
    let (outcome, unreachable, provisional) = (run.outcome, run.origin.unreachable, run.origin.is_provisional());
    let is_logged = facts.dataset.logged_verdict.as_ref().is_some_and(|logged| {
        (logged.outcome, &logged.failed, logged.unreachable, logged.provisional)
            == (outcome, &failed, unreachable, provisional)
    });
    let verdict =
        Verdict { run: run.id.clone(), started_at: run.started_at, outcome, failed, unreachable, provisional };
    (!is_logged).then_some(Event::VerdictChanged { verdict })
}

/// An approval signs a snapshot, so a reviewer who saw a different one must review again.
fn evidence(facts: &Facts) -> Option<Event> {
    let (certification, run) = (facts.dataset.live()?, facts.evidence.conclusive.as_ref()?);
    let is_pending = certification.status == Status::PendingReview;
    // During a recertification, column changes are reported as its causes instead.
    let requested = certification
        .dossier
        .as_ref()
        .filter(|_| is_pending)
        .map(|dossier| Structure { schema: dossier.schema.clone(), definition: dossier.definition.clone() });
    let structure =
        Some(run.structure()).filter(|now| requested.is_some_and(|requested| requested.changes_to(now).is_some()));
    let has_changed = run.snapshot != certification.snapshot || structure.is_some();
    (has_changed && (is_pending || !certification.review.is_empty())).then(|| Event::EvidenceChanged {
        cert_id: certification.cert_id.clone(),
        run: run.id.clone(),
        snapshot: run.snapshot.clone(),
        structure,
    })
}

fn badge(facts: &Facts, moment: Moment) -> Option<Event> {
    let is_of_certified = |state| matches!(state, BadgeState::Certified | BadgeState::AtRisk);
    let badge = standing(facts, moment).badge;
    let (state, reasons) =
        (badge.state, badge.reasons.iter().map(|reason| reason.code.name().to_owned()).collect::<Vec<_>>());
    // A change between the other statuses is fully described by its own event.
    let is_new = match &facts.dataset.logged_badge {
        Some((logged, codes)) if is_of_certified(*logged) => (*logged, codes) != (state, &reasons),
        _ => is_of_certified(state),
    };
    is_new.then_some(Event::BadgeChanged { state, reasons })
}
