//! A dataset's status, stage and badge. Expiry and staleness are worked out here from the time, so a server that
//! has stopped running checks cannot leave a badge green.

use chrono::{DateTime, Utc};
use hallmark_contract::Outcome;
use hallmark_measure::words;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    Badge, BadgeState, Certification, Facts, Moment, Pillar, Pillars, Reason, ReasonClass, RunSummary, Status,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    pub certification: Option<Certification>,
    pub stage: Stage,
    pub badge: Badge,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Certified,
    Validated,
    Raw,
}

pub fn standing(facts: &Facts, moment: Moment) -> Standing {
    let certification = facts.dataset.certification.clone().map(|own| own.on(moment.today()));
    let status = certification.as_ref().map(|own| own.status);
    let certified = certification.as_ref().filter(|own| own.status == Status::Certified);
    let reasons = certified.map(|own| reasons(facts, own, moment)).unwrap_or_default();
    let run = facts.evidence.conclusive.as_ref();
    let stage = match status {
        Some(Status::Certified) => Stage::Certified,
        _ if status != Some(Status::Revoked) && run.is_some_and(|run| run.outcome == Outcome::Passed) => {
            Stage::Validated
        }
        _ => Stage::Raw,
    };
    let badge = Badge {
        state: if reasons.is_empty() {
            status.map_or(BadgeState::Uncertified, BadgeState::from)
        } else {
            BadgeState::AtRisk
        },
        measured: certified.map_or(run.is_some(), |own| own.approved_rules.is_some()),
        reasons,
        pillars: run.map(|run| pillars(run, moment.now)).unwrap_or_default(),
        policy: facts.policy.name.clone(),
    };
    Standing { certification, stage, badge }
}

fn reasons(facts: &Facts, certification: &Certification, moment: Moment) -> Vec<Reason> {
    let (dataset, now, mut reasons) = (&facts.dataset, moment.now, Vec::new());
    let mut add = |code, class, message: String, remedy| {
        let responsible = match class {
            ReasonClass::Data => dataset.steward.as_ref().or(dataset.owner.as_ref()),
            ReasonClass::Process => dataset.owner.as_ref(),
        };
        reasons.push(Reason { code, class, message, remedy, responsible: responsible.cloned() });
    };
    let is_measured = certification.approved_rules.is_some();
    match &facts.evidence.conclusive {
        Some(run) if run.outcome == Outcome::Failed => {
            add(
                "run_failed",
                ReasonClass::Data,
                format!("in the latest run, {}", run.failure()),
                "mend the data, and run the checks again",
            );
        }
        Some(run) if is_measured => {
            if !run.is_current(now) {
                let message = format!("no run has passed since {}", run.started_at.format("%Y-%m-%d %H:%M UTC"));
                add(
                    "no_recent_pass",
                    ReasonClass::Data,
                    message,
                    "run the checks, and mend whatever keeps them from running",
                );
            }
            if let Some(lapsed) = run.lapsed_at(now) {
                let message = format!("the freshness SLA lapsed {} ago", words::duration((now - lapsed).num_seconds()));
                add("sla_lapsed", ReasonClass::Data, message, "load the table, and run the checks again");
            }
        }
        None if is_measured => add(
            "no_recent_pass",
            ReasonClass::Data,
            "no run has passed under the rules in force".to_owned(),
            "run the checks",
        ),
        _ => {}
    }
    if is_measured && certification.approved_rules.as_deref() != dataset.rules() {
        let message = "the certificate was issued under rules that have since been replaced".to_owned();
        add("contract_changed", ReasonClass::Process, message, "renew the certification on a run that passes");
    }
    if let Some(due) = certification.next_review_date.filter(|due| *due < moment.today()) {
        add(
            "review_overdue",
            ReasonClass::Process,
            format!("its review was due on {due}"),
            "review the table, and renew its certification",
        );
    }
    reasons
}

fn pillars(run: &RunSummary, now: DateTime<Utc>) -> Pillars {
    let if_current = |pillar| if pillar == Pillar::Met && !run.is_current(now) { Pillar::NotMeasured } else { pillar };
    Pillars {
        quality: if_current(run.quality.into()),
        freshness: if run.lapsed_at(now).is_some() { Pillar::NotMet } else { if_current(run.freshness.into()) },
        lineage: Pillar::NotMeasured,
    }
}
