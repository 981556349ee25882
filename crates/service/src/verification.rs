//! What a bundle shows, in plain words. It needs no server.

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_proof::{Bundle, Verified, Verifier};

/// How far a verifier's clock may be behind the server's.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(5);

/// Whether something holds, and the words for it.
pub type Finding = (bool, String);

pub struct Verification {
    /// Only if it is genuine.
    pub verified: Option<Verified>,
    /// What was certified, by whom and when.
    pub story: Vec<String>,
    pub findings: Vec<Finding>,
}

/// The cause of a refusal follows the name of whatever held the text.
pub fn read_bundle(text: &str) -> Result<Bundle, String> {
    let unfit = |error: serde_json::Error| format!("is not a bundle: {error}");
    let json: serde_json::Value = serde_json::from_str(text).map_err(unfit)?;
    match json["format"].as_u64().filter(|format| *format != u64::from(Bundle::FORMAT)) {
        Some(format) => Err(format!("is a bundle of format {format}, which this Hallmark cannot read")),
        None => serde_json::from_value(json).map_err(unfit),
    }
}

impl Verification {
    pub fn of(bundle: &Bundle, key: &Verifier, now: DateTime<Utc>) -> Self {
        match bundle.verify(key) {
            Ok(own) => {
                Self { story: story(&own), findings: findings(&own, key, bundle.index, now), verified: Some(own) }
            }
            Err(flaw) => {
                Self { verified: None, story: Vec::new(), findings: vec![(false, format!("not genuine: {flaw}"))] }
            }
        }
    }

    pub fn is_measured(&self) -> bool {
        self.verified.as_ref().is_some_and(|own| own.standing.measured)
    }

    pub fn holds(&self) -> bool {
        self.findings.iter().all(|(holds, _)| *holds)
    }
}

fn findings(verified: &Verified, key: &Verifier, index: u64, now: DateTime<Utc>) -> Vec<Finding> {
    let standing = &verified.standing;
    let when = |at: DateTime<Utc>| at.format("%Y-%m-%d %H:%M UTC");
    let reasons: String = standing.reasons.iter().map(|reason| format!("; {}", reason.message)).collect();
    vec![
        (
            true,
            format!("genuine: signed by {}, and entry {index} in its log of {}", key.name(), verified.checkpoint.size),
        ),
        match (standing.is_green(), standing.measured) {
            (true, true) => (true, "the badge is green".to_owned()),
            (true, false) => (true, "it is certified, but as a sign-off with nothing measured".to_owned()),
            (false, _) => {
                (false, format!("the badge is not green: it is {}{reasons}", standing.state.replace('_', " ")))
            }
        },
        match now {
            _ if now > standing.valid_until => (
                false,
                format!("the badge's statement is out of date since {}; get a new bundle", when(standing.valid_until)),
            ),
            _ if now + CLOCK_SKEW < standing.issued_at => {
                (false, format!("the badge's statement was not made until {}", when(standing.issued_at)))
            }
            _ => (true, format!("the badge's statement is good until {}", when(standing.valid_until))),
        },
    ]
}

fn story(verified: &Verified) -> Vec<String> {
    let facts = &verified.statement.predicate;
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let signed = |step: &str| {
        format!("on {} by {}", text(&facts[step]["at"]).chars().take(10).collect::<String>(), text(&facts[step]["by"]))
    };
    let company = match (facts["acted_alone"] == true, facts["requested"]["by"].as_str()) {
        (true, _) => ", acting alone,".to_owned(),
        (false, Some(requester)) => format!(", at the request of {requester},"),
        (false, None) => String::new(),
    };
    let approval = match facts["imported"].is_object() {
        true => format!(
            "Imported by {} from another system, and not reviewed here.",
            text(&facts["imported"]["imported_by"])
        ),
        false => {
            format!("Approved {}{company} under the policy `{}`.", signed("approved"), text(&facts["policy"]["name"]))
        }
    };
    let dismissed = facts["dismissed"].as_array().into_iter().flatten();
    let lines = [
        Some(format!("{}  {}", verified.statement.subject[0].name, text(&facts["cert_id"]))),
        facts["recommended"].is_object().then(|| format!("Recommended {}.", signed("recommended"))),
        Some(approval),
        facts["renewed"].is_object().then(|| format!("Renewed {}.", signed("renewed"))),
        facts["run"]["reported_by"]
            .as_str()
            .map(|by| format!("Its run was reported by {by}; the server did not measure it.")),
    ];
    let dismissals = dismissed.map(|one| {
        format!("{} dismissed {} as a false alarm: {}", text(&one["by"]), text(&one["run"]), text(&one["reason"]))
    });
    lines.into_iter().flatten().chain(dismissals).collect()
}
