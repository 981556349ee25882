//! Computes a table's standing: its status, stage and badge. Expiry is computed here on each read, so a server that
//! has stopped running checks cannot leave a badge green.

use chrono::{DateTime, Utc};
use hallmark_contract::Outcome;
use hallmark_text::words;
use serde::Serialize;
use utoipa::ToSchema;

use crate::evidence::lineage;
use crate::{
    Badge, BadgeState, Certification, Facts, Moment, Pillar, Pillars, Reason, ReasonClass, ReasonCode, Status, Trigger,
    UpstreamFailure,
};

const RENEW: &str = "review the table, and renew its certification";

#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    pub certification: Option<Certification>,
    pub stage: Stage,
    pub trust: TrustLevel,
    pub badge: Badge,
    /// For a green badge, when it stops being green if nothing else happens.
    pub green_until: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Certified,
    Recommended,
    Validated,
    Raw,
}

/// How far a table can be trusted, from most to least. The gate, catalogs and the assistant all map from this value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TrustLevel {
    /// Green: certified on measured evidence, with no reason against it.
    Certified,
    /// Approved by a person, with nothing measured.
    SignedOff,
    /// Amber.
    AtRisk,
    /// Waiting for its owner's decision.
    Recommended,
    Uncertified,
    Deprecated,
    /// Revoked, and not certified since.
    Revoked,
}

impl Stage {
    pub const ALL: [Self; 4] = [Self::Certified, Self::Recommended, Self::Validated, Self::Raw];

    pub fn name(self) -> &'static str {
        ["certified", "recommended", "validated", "raw"][self as usize]
    }
}

pub fn standing(facts: &Facts, moment: Moment) -> Standing {
    let facts = &*facts.on(moment);
    let (certification, certified, run) =
        (facts.dataset.certification.clone(), facts.dataset.certified(), facts.evidence.conclusive.as_ref());
    let stage = match &certification {
        Some(cert) if cert.status == Status::Certified => Stage::Certified,
        Some(cert) if cert.status == Status::PendingReview && (cert.downgraded || cert.recommendation.is_some()) => {
            Stage::Recommended
        }
        _ if facts.dataset.is_revoked => Stage::Raw,
        _ if run.is_some_and(|run| run.outcome == Outcome::Passed) => Stage::Validated,
        _ => Stage::Raw,
    };
    let reasons = certified.map(|cert| reasons(facts, cert, moment)).unwrap_or_default();
    let status = facts.dataset.status().map_or(BadgeState::Uncertified, BadgeState::from);
    let green_until = certified.filter(|_| reasons.is_empty()).and_then(|cert| {
        let days =
            [cert.terms.expiry_date, cert.next_review_date].into_iter().flatten().filter_map(|day| moment.end_of(day));
        let run = run.filter(|_| cert.approved_rules.is_some());
        days.chain(run.map(|run| facts.cycles.two_after(run.started_at)))
            .chain(run.and_then(|run| run.fresh_until))
            .chain(run.and(facts.unmeasured_from()))
            .min()
    });
    let badge = Badge {
        state: if reasons.is_empty() { status } else { BadgeState::AtRisk },
        measured: certified.map_or(run.is_some(), |cert| cert.approved_rules.is_some()),
        changed: facts.watch.changed,
        reported_by: run.and_then(|run| run.origin.reported_by.clone()),
        imported: certified.is_some_and(|cert| cert.imported.is_some()),
        reasons,
        pillars: pillars(facts, moment.now),
        policy: certified.and_then(|cert| cert.policy.clone()).unwrap_or_else(|| facts.policy.name.clone()),
    };
    let trust = match badge.state {
        _ if badge.is_green() => TrustLevel::Certified,
        BadgeState::Certified => TrustLevel::SignedOff,
        BadgeState::AtRisk => TrustLevel::AtRisk,
        _ if stage == Stage::Recommended => TrustLevel::Recommended,
        BadgeState::Deprecated => TrustLevel::Deprecated,
        _ if facts.dataset.is_revoked => TrustLevel::Revoked,
        _ => TrustLevel::Uncertified,
    };
    Standing { certification, stage, trust, badge, green_until }
}

fn reasons(facts: &Facts, certification: &Certification, moment: Moment) -> Vec<Reason> {
    let dataset = &facts.dataset;
    let reason = |class, responsible: Option<&String>, (code, message, remedy)| Reason {
        code,
        class,
        message,
        remedy,
        responsible: responsible.cloned(),
        path: Vec::new(),
    };
    let data = of_data(facts, certification, moment.now)
        .into_iter()
        .map(|found| reason(ReasonClass::Data, dataset.responsible(), found));
    let owner =
        dataset.present(&dataset.owner).or(dataset.present(&dataset.steward)).map(|person| dataset.acting_for(person));
    data.chain(facts.lineage.upstream_failures.iter().map(of_upstream))
        .chain(
            of_process(facts, certification, moment)
                .into_iter()
                .map(|found| reason(ReasonClass::Process, owner, found)),
        )
        .collect()
}

fn of_upstream((trouble, path): &(UpstreamFailure, Vec<String>)) -> Reason {
    let (code, what, remedy) = match trouble.is_revoked {
        true => (ReasonCode::UpstreamRevoked, "was revoked", "have it certified again, or stop reading it"),
        false => (ReasonCode::UpstreamFailed, "fails its checks", "fix that table; this clears when it passes"),
    };
    let message = format!("the upstream table {} {what}{}", path[0], lineage::via(&path[1..path.len() - 1]));
    Reason {
        code,
        class: ReasonClass::Data,
        message,
        remedy,
        responsible: trouble.responsible.clone(),
        path: path.clone(),
    }
}

/// A code, a message and a remedy.
type ReasonParts = (ReasonCode, String, &'static str);

fn of_data(facts: &Facts, certification: &Certification, now: DateTime<Utc>) -> Vec<ReasonParts> {
    let mut found = Vec::new();
    let is_known_to_fail = facts.dataset.is_failing
        && facts.evidence.conclusive.as_ref().is_some_and(|run| run.outcome == Outcome::Failed);
    if let Some(run) = facts.evidence.latest.as_ref().filter(|run| run.origin.is_provisional() && !is_known_to_fail) {
        let fault = match run.outcome {
            Outcome::Failed => run.failure(),
            Outcome::Error => {
                format!("it could not be measured: {}", run.cause.as_deref().unwrap_or("nothing was measured"))
            }
            _ if run.anomalies.is_empty() => {
                format!("it has fallen to {}", words::counted(run.rows.unwrap_or(0), "row"))
            }
            _ => format!("{} found an anomaly", words::quoted(run.anomalies.keys())),
        };
        let message = format!("after a load that may be unfinished, {fault}");
        return vec![(
            ReasonCode::LoadFailing,
            message,
            "let the load finish, or fix the data; the server checks again by itself",
        )];
    }
    match &facts.evidence.conclusive {
        Some(run) if run.outcome == Outcome::Failed => {
            found.push((
                ReasonCode::RunFailed,
                format!("in the latest run, {}", run.failure()),
                "fix the data, and run the checks again",
            ));
        }
        _ if certification.approved_rules.is_none() => {}
        Some(run) if run.days_off == facts.dataset.days_off() => {
            if facts.cycles.two_after(run.started_at) < now {
                let message = format!("no run has passed since {}", run.started_at.format("%Y-%m-%d %H:%M UTC"));
                found.push((
                    ReasonCode::NoRecentPass,
                    message,
                    "run the checks, and fix whatever keeps them from running",
                ));
            }
            if let Some(lapsed) = run.lapsed_at(now) {
                let message = format!("the freshness SLA lapsed {} ago", words::duration((now - lapsed).num_seconds()));
                found.push((ReasonCode::SlaLapsed, message, "load the table, and run the checks again"));
            }
        }
        _ => found.push((
            ReasonCode::NoRecentPass,
            "no run has passed under the rules and schedule in force".to_owned(),
            "run the checks",
        )),
    }
    let is_unmeasured =
        certification.approved_rules.is_some() && facts.unmeasured_from().is_some_and(|from| from <= now);
    if let Some(run) = facts.evidence.latest.as_ref().filter(|_| is_unmeasured) {
        let cause = run.cause.as_deref().unwrap_or("nothing was measured");
        found.push(match run.origin.unreachable {
            true => (
                ReasonCode::SourceUnreachable,
                "it could not be measured: its source does not answer".to_owned(),
                "bring the source back; this clears when a run passes",
            ),
            false => (
                ReasonCode::RunError,
                format!("the latest run could not measure it: {cause}"),
                "fix the cause, and run the checks again",
            ),
        });
    }
    found
}

fn of_process(facts: &Facts, certification: &Certification, moment: Moment) -> Vec<ReasonParts> {
    let (dataset, mut found) = (&facts.dataset, Vec::new());
    if certification.approved_rules.as_deref().is_some_and(|approved| Some(approved) != dataset.rules()) {
        let message = "the certificate was issued under rules that have since been replaced".to_owned();
        found.push((ReasonCode::ContractChanged, message, "renew the certification on a run that passes"));
    }
    let triggered = certification.review.iter().filter(|cause| cause.trigger != Trigger::ReviewDate);
    found.extend(
        triggered
            .map(|cause| (ReasonCode::Review(cause.trigger), format!("a review is open: {}", cause.detail), RENEW)),
    );
    if let Some(due) = certification.next_review_date.filter(|due| *due < moment.today()) {
        found.push((ReasonCode::ReviewOverdue, format!("its review was due on {due}"), RENEW));
    }
    if let Some(owner) = dataset.owner.as_ref().filter(|owner| dataset.departed.contains(owner)) {
        found.push((ReasonCode::OwnerLeft, format!("its owner, {owner}, has left"), "have an admin name a new owner"));
    }
    found
}

fn pillars(facts: &Facts, now: DateTime<Utc>) -> Pillars {
    let lineage = facts.coverage().map_or(Pillar::NotMeasured, |coverage| {
        if coverage < facts.policy.min_coverage { Pillar::NotMet } else { Pillar::Met }
    });
    let Some(run) = &facts.evidence.conclusive else { return Pillars { lineage, ..Pillars::default() } };
    // A pass proves nothing if a later run could not read the table.
    let has_errored = facts.evidence.latest.as_ref().is_some_and(|latest| latest.outcome == Outcome::Error);
    let is_doubtful = has_errored || facts.cycles.two_after(run.started_at) < now;
    let if_sure = |pillar| if pillar == Pillar::Met && is_doubtful { Pillar::NotMeasured } else { pillar };
    Pillars {
        quality: if_sure(run.quality.into()),
        freshness: if run.lapsed_at(now).is_some() { Pillar::NotMet } else { if_sure(run.freshness.into()) },
        lineage,
    }
}
