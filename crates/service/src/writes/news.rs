//! The topic, audience and text of the notice for each event.

use hallmark_contract::Outcome;
use hallmark_governance::{
    Actor, BadgeState, Dataset, Event, Facts, Moment, ReasonCode, Role, Subject, Trigger, may_review, standing,
};
use hallmark_store::Consumer;

use crate::tables::facts::SUBSCRIBER;
use crate::topic::Topic;

pub(crate) struct NoticeDraft {
    pub topic: Topic,
    pub audience: Vec<Audience>,
    pub text: String,
}

#[derive(Clone)]
pub(crate) enum Audience {
    Person(Option<String>),
    /// Its engineer, steward and owner.
    Team,
    /// Whoever may take its pending request's next step.
    Reviewers,
    StewardAndOwner,
    Owner,
    Admins,
    Subscribers,
    /// Its subscribers, accounts that have gated on it or queried it, and downstream owners.
    Consumers,
    /// The owners of the dashboards below it. Only [`tell`](crate::writes::transaction::WriteTransaction::tell) knows them.
    DashboardOwners,
    /// Everyone who may read its source.
    Readers,
}

impl Audience {
    pub fn includes(&self, actor: &Actor, facts: &Facts, consumers: &[Consumer], readers: Option<&[String]>) -> bool {
        let (dataset, mut uses) = (&facts.dataset, consumers.iter().filter(|consumer| consumer.account == actor.email));
        match self {
            Self::Person(email) => email.as_ref() == Some(&actor.email),
            Self::Team => actor.answers_for(dataset) || engineer(dataset) == Some(&actor.email),
            Self::Reviewers => may_review(facts, actor).is_ok(),
            Self::StewardAndOwner => actor.answers_for(dataset) || (dataset.owner.is_none() && actor.reviews(dataset)),
            Self::Owner => actor.owns(dataset),
            Self::Admins => actor.has(Role::Admin),
            Self::Subscribers => uses.any(|consumer| consumer.how == SUBSCRIBER),
            Self::Consumers => uses.next().is_some(),
            Self::DashboardOwners => false,
            Self::Readers => actor.is_reader(readers),
        }
    }
}

/// `before` is the table as it was before `event`. `ends_outage` says that its source has just come back.
pub(crate) fn of(
    event: &Event,
    before: &Dataset,
    facts: &Facts,
    ends_outage: bool,
    moment: Moment,
) -> Option<NoticeDraft> {
    use Audience::{Admins, Consumers, Owner, Person, Readers, Reviewers, StewardAndOwner, Subscribers, Team};
    let (dataset, latest) = (&facts.dataset, facts.evidence.latest.as_ref());
    let said =
        |label: &str, text: &Option<String>| text.as_ref().map(|text| format!(" {label}: {text}")).unwrap_or_default();
    let failure = || facts.evidence.conclusive.as_ref().map(|run| run.failure()).unwrap_or_default();
    let (topic, audience, text) = match event {
        Event::Requested { cert_id, terms, .. } => (
            Topic::ReviewWanted,
            vec![Reviewers],
            format!("{}{}", wanted(facts, cert_id, moment)?, said("Notes", &terms.notes)),
        ),
        Event::Recommended { cert_id, reviewer_notes, .. } => (
            Topic::ReviewWanted,
            vec![Reviewers],
            format!("Its steward recommends it. {}{}", wanted(facts, cert_id, moment)?, said("Notes", reviewer_notes)),
        ),
        Event::Rejected { cert_id, reviewer_notes } => {
            (Topic::Returned, vec![Team], format!("{cert_id} was rejected.{}", said("Notes", reviewer_notes)))
        }
        Event::Returned { cert_id, reason } => {
            (Topic::Returned, vec![Team], format!("{cert_id} went back to draft: {reason}."))
        }
        Event::Certified { is_renewal: false, policy, next_review_date, rules, .. }
            if facts.on(moment).dataset.certified().is_some() =>
        {
            let how = if rules.is_some() { "certified" } else { "signed off, with nothing measured," };
            (
                Topic::Certified,
                vec![Readers, Team],
                format!("It is {how} under the policy `{policy}`. Its next review is on {next_review_date}."),
            )
        }
        Event::ReviewOpened { cause, .. } => (
            Topic::Recertification,
            vec![StewardAndOwner],
            format!("Renew it by {}, or it is downgraded: {}.", cause.grace_until, cause.detail),
        ),
        Event::ReviewUpdated { trigger: Trigger::SchemaChange | Trigger::JobChange | Trigger::OriginChange | Trigger::LocationChange, detail, .. } => (Topic::Recertification, vec![StewardAndOwner], format!("Its open review has changed: {detail}.")),
Event::NotesCorrected { known_limitations, reason, .. } if before.live().is_some_and(|cert| cert.terms.known_limitations != *known_limitations) => (
    Topic::Certified,
    vec![Team, Consumers],
    format!("Its known limitations were corrected. Reason: {reason}{}", said("\nThey are now", known_limitations)),
),
Event::Downgraded { reason, .. } => {
            (Topic::Downgraded, vec![Team, Reviewers, Consumers], format!("It is no longer certified. {reason}"))
        }
        Event::Deprecated { reason, replaced_by, .. } => {
            let instead = replaced_by.as_ref().map(|other| format!(" Use {other} instead.")).unwrap_or_default();
            (Topic::Deprecated, vec![Team, Consumers], format!("It is deprecated.{instead}{}", said("Reason", reason)))
        }
        Event::Expired { expiry_date, .. } => {
            (Topic::Deprecated, vec![Team, Consumers], format!("Its certification expired after {expiry_date}."))
        }
        Event::Revoked { reason, expected_resolution, replaced_by, .. } => {
            let instead = replaced_by.as_ref().map(|other| format!("\nUse {other} instead.")).unwrap_or_default();
            let resolution = expected_resolution.as_deref().unwrap_or("none was given");
            (
                Topic::Revoked,
                vec![Team, Consumers],
                format!("Stop relying on it. The issue: {reason}\nExpected resolution: {resolution}{instead}"),
            )
        }
        Event::VerdictChanged { verdict } if verdict.provisional => return None,
Event::VerdictChanged { verdict } if verdict.unreachable => (
            Topic::SourceDown,
            vec![Team, Admins],
            "It cannot be measured. If it is certified, its badge turns amber unless the source is back in five minutes.".to_owned(),
        ),
        Event::VerdictChanged { verdict } if verdict.outcome == Outcome::Error => {
            (Topic::CheckError, vec![Team], latest?.cause.clone().unwrap_or_else(|| "Nothing was measured.".to_owned()))
        }
        Event::VerdictChanged { verdict } if ends_outage => {
            (Topic::SourceBack, vec![Team, Admins], format!("It was measured again, and {}.", verdict.outcome.name()))
        }
        Event::BadgeChanged { state, reasons } => return of_badge(*state, reasons, before, facts, ends_outage, moment),
        Event::IncidentOpened { incident_id, .. } => (
            Topic::Incident,
            vec![Team],
            format!("{incident_id} is open, and {} has it: {}.", dataset.responsible()?, failure()),
        ),
        Event::IncidentEscalated { incident_id, level } => {
            let audience = if *level == 1 { vec![Owner, Team] } else { vec![Admins, Owner] };
            (Topic::Escalated, audience, format!("Nobody has taken {incident_id} on: {}.", failure()))
        }
        Event::IncidentClosed { incident_id, run: Some(_), .. } => {
            let volunteer = before.incident.as_ref()?.acknowledged_by.clone();
            (Topic::Recovered, vec![Team, Person(volunteer)], format!("It passes again, and {incident_id} is closed."))
        }
        Event::ContractProposed { .. } => {
            (Topic::Proposal, vec![Owner], "A change to its rules waits for you.".to_owned())
        }
        Event::ScheduleProposed { .. } => {
            (Topic::Proposal, vec![Owner], "A change to its schedule waits for you.".to_owned())
        }
        Event::ProposalDropped { subject, reason } => {
            let author = match subject {
                Subject::Contract => before.proposal.clone()?.author,
                Subject::Refresh => before.refresh_proposal.clone()?.author,
            };
            (
                Topic::Proposal,
                vec![Person(Some(author))],
                format!("The proposal was dropped.{}", said("Reason", reason)),
            )
        }
        Event::ContractSet { author, rules, .. } if before.proposal.as_ref().is_some_and(|new| new.rules == *rules) => {
            (
                Topic::Proposal,
                vec![Person(Some(author.clone())), Subscribers],
                "The change to its rules was accepted.".to_owned(),
            )
        }
        Event::PeopleNamed { owner, steward } => {
            let new = [(owner, &before.owner), (steward, &before.steward)].into_iter().filter(|(new, old)| new != old);
            (
                Topic::Assigned,
                new.map(|(new, _)| Person(new.clone())).collect(),
                format!("It has new people.{}{}", said("Owner", owner), said("Steward", steward)),
            )
        }
        Event::DeputyNamed { person, deputy, from, until } => (
    Topic::Assigned,
    vec![Person(Some(deputy.clone())), Person(Some(person.clone()))],
    format!("{deputy} decides on it in the place of {person}, from {from} to {until}."),
),
Event::PersonLeft { email } if [&dataset.owner, &dataset.steward].contains(&&Some(email.clone())) => {
            (Topic::Assigned, vec![Admins, Team], format!("{email} has left, and it needs someone in their place."))
        }
        Event::ExceptionGranted { consumer, account, reason, expires } => (
            Topic::Exception,
            vec![Person(account.clone()), StewardAndOwner],
            format!("`{consumer}` may pass the gate up to {expires}: {reason}"),
        ),
        _ => return None,
    };
    Some(NoticeDraft { topic, audience, text })
}

/// Notices for the authors of proposals that an event ended without a decision.
pub(crate) fn of_ended_proposals(event: &Event, before: &Dataset, after: &Dataset) -> Vec<NoticeDraft> {
    let cause = match event {
        Event::ContractProposed { .. } | Event::ScheduleProposed { .. } => "another has replaced it",
        _ if event.cert_id().is_some() => "the table is no longer certified",
        _ => return Vec::new(),
    };
    let authors = |dataset: &Dataset| {
        [
            dataset.proposal.as_ref().map(|rules| rules.author.clone()),
            dataset.refresh_proposal.as_ref().map(|schedule| schedule.author.clone()),
        ]
    };
    let kept = [("rules", "The contract's page has its text"), ("schedule", "Change History has it")];
    let ended =
        authors(before).into_iter().zip(authors(after)).zip(kept).filter(|((old, new), _)| old.is_some() && old != new);
    let news = |((author, _), (subject, place))| NoticeDraft {
        topic: Topic::Proposal,
        audience: vec![Audience::Person(author)],
        text: format!("Your proposal for its {subject} has ended, since {cause}. {place}."),
    };
    ended.map(news).collect()
}

fn of_badge(
    state: BadgeState,
    codes: &[String],
    before: &Dataset,
    facts: &Facts,
    ends_outage: bool,
    moment: Moment,
) -> Option<NoticeDraft> {
    // Nobody is told of a load that may be unfinished, and so nobody is told when it finishes well.
    let told = |state: BadgeState, codes: &[String]| {
        let others: Vec<_> = codes.iter().filter(|code| *code != ReasonCode::LoadFailing.name()).cloned().collect();
        (if others.is_empty() && !codes.is_empty() { BadgeState::Certified } else { state }, others)
    };
    if codes.iter().any(|code| code == ReasonCode::LoadFailing.name()) {
        return None;
    }
    let (was, old_codes) = before.logged_badge.as_ref().map(|(was, codes)| told(*was, codes))?;
    let is_down = facts.evidence.latest.as_ref().is_some_and(|run| run.origin.unreachable);
    let (topic, text) = match (was, state) {
        // One reason replacing another does not need a notice.
        (BadgeState::AtRisk, BadgeState::AtRisk) if codes.len() <= old_codes.len() => return None,
        (_, BadgeState::AtRisk) => {
            let reasons: Vec<_> =
                standing(facts, moment).badge.reasons.into_iter().map(|reason| reason.message).collect();
            let is_of_outage = is_down
                && codes.iter().any(|code| {
                    !old_codes.contains(code)
                        && ["source_unreachable", "sla_lapsed", "no_recent_pass"].contains(&code.as_str())
                });
            (
                if is_of_outage { Topic::SourceDown } else { Topic::AtRisk },
                format!("Its badge is amber: {}.", reasons.join("; ")),
            )
        }
        (BadgeState::AtRisk, BadgeState::Certified) => {
            let text = match standing(facts, moment).badge.is_green() {
                true => "Its badge turned green.",
                false => "It is signed off again, with nothing measured.",
            };
            (if ends_outage { Topic::SourceBack } else { Topic::Recovered }, text.to_owned())
        }
        _ => return None,
    };
    // A fault above the table has its own notice, which reaches every dashboard below.
    let of_others = [ReasonCode::UpstreamFailed.name(), ReasonCode::UpstreamRevoked.name()];
    let is_own = codes.iter().chain(&old_codes).any(|code| !of_others.contains(&code.as_str()));
    let audience =
        [Audience::Team, Audience::Subscribers].into_iter().chain(is_own.then_some(Audience::DashboardOwners));
    Some(NoticeDraft { topic, audience: audience.collect(), text })
}

fn wanted(facts: &Facts, cert_id: &str, moment: Moment) -> Option<String> {
    Some(format!(
        "{cert_id} waits for your decision, which is due on {}.",
        facts.decision_due(facts.dataset.live()?, moment)?
    ))
}

/// The table's engineer. The requester counts even after the certification ends, so that they hear of that.
fn engineer(dataset: &Dataset) -> Option<&String> {
    dataset.certification.as_ref().and_then(|cert| dataset.present(&cert.requested_by)).or(dataset.engineer())
}
