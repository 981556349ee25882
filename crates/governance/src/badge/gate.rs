//! The gate: decides whether a pipeline may use a table now.

use chrono::{DateTime, NaiveDate, Utc};
use hallmark_contract::Snapshots;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{BadgeState, Facts, Moment, Policy, ReasonClass, ReasonCode, TrustLevel, standing};

/// An owner's permission for one consumer to use a table that the gate would stop.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Exception {
    /// The name under which the consumer calls the gate, in lower case.
    pub consumer: String,
    /// The only account that may call the gate under that name. An exception with none lets nobody through.
    pub account: Option<String>,
    pub reason: String,
    /// The last day on which the exception is valid.
    pub expires: NaiveDate,
    pub granted_by: String,
    pub granted_at: DateTime<Utc>,
}

/// Who is calling the gate, and whether they accept `process` reasons or an unmeasured table.
#[derive(Debug, Clone, Copy)]
pub struct Caller<'a> {
    pub consumer: &'a str,
    pub account: &'a str,
    pub allows_process: bool,
    pub allows_unmeasured: bool,
    /// The policy that a table's certificate must be under, unless it is under a stricter one.
    pub policy: Option<&'a Policy>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct GateResult {
    pub fqn: String,
    pub passed: bool,
    pub state: BadgeState,
    /// Whether the table, or one that its rules read, has changed since it was measured. Null if that is not known.
    pub changed: Option<bool>,
    /// Why the table is stopped, or would be without the exception.
    pub objections: Vec<Objection>,
    /// The exception that let the consumer use the table.
    pub exception: Option<Exception>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Objection {
    #[schema(value_type = String)]
    pub code: ReasonCode,
    pub message: String,
}

/// `present` has the current digests of every table that the rules read, or the reason why they are unknown. `signed`
/// is the policy as the table's certificate has it, which is needed only if the caller demands one.
pub fn gate(
    facts: &Facts,
    present: Result<&Snapshots, &str>,
    signed: Option<&Policy>,
    caller: Caller,
    moment: Moment,
) -> GateResult {
    let (standing, mut objections) = (standing(facts, moment), Vec::new());
    let (badge, mut object) = (standing.badge, |code, message| objections.push(Objection { code, message }));
    for reason in badge.reasons.iter().filter(|reason| reason.class == ReasonClass::Data || !caller.allows_process) {
        object(reason.code, reason.message.clone());
    }

    if let Some(demanded) = caller.policy.filter(|_| standing.trust <= TrustLevel::AtRisk)
        && !signed.is_some_and(|signed| signed.name == demanded.name || signed.is_as_strict_as(demanded))
    {
        object(
            ReasonCode::WeakerPolicy,
            format!("it was certified under `{}`, which asks for less than `{}`", badge.policy, demanded.name),
        );
    }
    match present {
        _ if standing.trust > TrustLevel::AtRisk => {
            let cert = standing.certification.filter(|cert| cert.status.has_ended() || cert.downgraded);
            let why = cert
                .as_ref()
                .and_then(|cert| cert.reason.as_ref())
                .map(|reason| format!(": {reason}"))
                .unwrap_or_default();
            let instead =
                cert.and_then(|cert| cert.replaced_by).map(|other| format!(" (use {other})")).unwrap_or_default();
            let since = if facts.dataset.is_revoked && badge.state != BadgeState::Revoked {
                ", since a revocation"
            } else {
                ""
            };
            object(
                ReasonCode::NotCertified,
                format!("it is {}{since}{why}{instead}", badge.state.name().replace('_', " ")),
            );
        }
        _ if caller.allows_unmeasured => {}
        _ if !badge.measured => object(ReasonCode::Unmeasured, "it was signed off with nothing measured".to_owned()),
        _ if badge
            .reasons
            .iter()
            .any(|reason| [ReasonCode::RunError, ReasonCode::SourceUnreachable].contains(&reason.code)) => {}
        Err(cause) => object(ReasonCode::SnapshotUnknown, format!("its present snapshot is not known: {cause}")),
        Ok(present) => {
            let change = facts
                .evidence
                .conclusive
                .as_ref()
                .map_or(Some("it has not been measured under its rules".to_owned()), |run| run.outdated_by(present));
            change
                .into_iter()
                .for_each(|change| object(ReasonCode::SnapshotChanged, format!("{change}; --measure measures it now")));
        }
    }
    let holds = |exception: &&Exception| {
        exception.consumer == caller.consumer
            && exception.expires >= moment.today()
            && exception.account.as_deref() == Some(caller.account)
    };
    let exception = facts.dataset.exceptions.iter().find(holds).filter(|_| !objections.is_empty()).cloned();
    GateResult {
        fqn: facts.dataset.fqn.to_string(),
        passed: objections.is_empty() || exception.is_some(),
        state: badge.state,
        changed: present
            .ok()
            .zip(facts.evidence.conclusive.as_ref())
            .map(|(present, run)| run.outdated_by(present).is_some())
            .or(badge.changed),
        objections,
        exception,
    }
}
