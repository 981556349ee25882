//! Verifies a bundle (a certificate with its proof) or an audit pack offline, and describes the result in plain words.

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_proof::{Bundle, Compromise, Pack, Statement, Verified, VerifiedPack, Verifier, VerifyError};
use hallmark_text::words;
use serde_json::error::Category;

/// How far a verifier's clock may be behind the server's.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(5);
/// The index of the badge's finding, for a genuine bundle.
const BADGE_FINDING: usize = 1;

/// Whether a check passed, and its message.
pub type Finding = (bool, String);

pub struct Verification {
    /// `None` unless the bundle is genuine.
    pub verified: Option<Verified>,
    /// What was certified, by whom and when.
    pub story: Vec<String>,
    pub findings: Vec<Finding>,
    pub is_of_wrong_key: bool,
}

/// Parses a bundle. An error is worded to follow the name of the file or field.
pub fn read_bundle(text: &str) -> Result<Bundle, String> {
    let unfit = |error: serde_json::Error| match error.classify() {
        _ if text.trim().is_empty() => "is not a bundle: it is empty".to_owned(),
        Category::Eof => "is not a bundle: it ends too early, so a part of it may be missing".to_owned(),
        Category::Data => "is not a bundle: it is JSON, but lacks a part that a bundle has".to_owned(),
        _ => format!("is not a bundle: it is not JSON, from line {} on", error.line()),
    };
    let json: serde_json::Value = serde_json::from_str(text).map_err(unfit)?;
    match json["format"].as_u64().filter(|format| *format != u64::from(Bundle::FORMAT)) {
        Some(format) => Err(format!("is a bundle of format {format}, which this Hallmark cannot read")),
        None => serde_json::from_value(json).map_err(unfit),
    }
}

/// Normalizes the whitespace of a saved checkpoint, and returns it with the log size that it claims.
pub fn kept_size(text: &str) -> Result<(String, u64), &'static str> {
    let note: String = text.trim().lines().map(|line| line.trim().to_owned() + "\n").collect();
    let size = note.lines().nth(1).and_then(|line| line.parse().ok()).filter(|_| note.contains("\n\n\u{2014} "));
    Ok((note, size.ok_or("is not a checkpoint, as /api/v1/log/checkpoint gives one")?))
}

impl Verification {
    /// As at the gate, a sign-off with nothing measured passes only with `allows_unmeasured`.
    pub fn of(bundle: &Bundle, key: &Verifier, now: DateTime<Utc>, allows_unmeasured: bool) -> Self {
        match bundle.verify(key) {
            Ok(valid) => {
                let mut findings = findings(&valid, key, bundle.index, now, allows_unmeasured);
                findings.extend(distrust(&valid.standing.compromised, key));
                findings.extend(
                    taint(&valid.standing.compromised, &valid.signer, valid.signed_at).map(|text| (false, text)),
                );
                Self { story: story(&valid.statement), findings, verified: Some(valid), is_of_wrong_key: false }
            }
            Err(flaw) => Self::refused(&flaw),
        }
    }

    /// A pack is a historical record: it stays valid whatever the state of the badges in it.
    pub fn of_pack(pack: &Pack, key: &Verifier) -> (Self, Option<VerifiedPack>) {
        let valid = match pack.verify(key) {
            Ok(valid) => valid,
            Err(flaw) => return (Self::refused(&flaw), None),
        };
        let (manifest, mut lines) = (&valid.manifest, Vec::new());
        for (place, statement) in &valid.certificates {
            let (index, entry) = &valid.entries[*place];
            let at = entry["at"].as_str().and_then(|at| at.parse().ok()).unwrap_or(manifest.made_at);
            lines.extend(story(statement));
            lines.extend(taint(&manifest.compromised, valid.keys.at(*index), at).map(|why| format!("Beware: {why}.")));
        }
        let made = format!("made for {} on {}", manifest.made_by, manifest.made_at.format("%Y-%m-%d %H:%M UTC"));
        let (entries, certificates) =
            (valid.entries.len(), words::counted(valid.certificates.len() as u64, "certificate"));
        let mut findings = vec![
            (true, format!("genuine: the audit pack of {}, {made}, and signed by {}", manifest.subject, key.name())),
            (true, format!("whole: {} files, with {certificates} and the texts behind their digests", pack.0.len())),
            (true, format!("each of its {entries} entries is in the log of {}", valid.checkpoint.size)),
        ];
        findings.extend(distrust(&manifest.compromised, key));
        if !manifest.withheld.is_empty() {
            let exhibits = words::counted(manifest.withheld.len() as u64, "exhibit");
            lines.push(format!("It leaves out the rows of {exhibits}, which {} may not see.", manifest.made_by));
        }
        (Self { verified: None, story: lines, findings, is_of_wrong_key: false }, Some(valid))
    }

    fn refused(flaw: &VerifyError) -> Self {
        let words = match flaw {
            VerifyError::WrongKey(_) => format!("wrong key: {flaw}; it is another server's, or older than the key"),
            VerifyError::Forged(_) => format!("not genuine: {flaw}"),
            _ => format!("not genuine, but forged or damaged: {flaw}"),
        };
        Self {
            verified: None,
            story: Vec::new(),
            findings: vec![(false, words)],
            is_of_wrong_key: matches!(flaw, VerifyError::WrongKey(_)),
        }
    }

    /// Replaces the bundle's finding about the badge with a failure, based on the badge's current state.
    pub(crate) fn outdate_badge(&mut self, words: String) {
        self.findings[BADGE_FINDING] = (false, words);
    }

    pub fn is_measured(&self) -> bool {
        self.verified.as_ref().is_some_and(|bundle| bundle.standing.measured)
    }

    pub fn holds(&self) -> bool {
        self.findings.iter().all(|(holds, _)| *holds)
    }
}

fn findings(
    verified: &Verified,
    key: &Verifier,
    index: u64,
    now: DateTime<Utc>,
    allows_unmeasured: bool,
) -> Vec<Finding> {
    let standing = &verified.standing;
    let when = |at: DateTime<Utc>| at.format("%Y-%m-%d %H:%M UTC");
    let reasons: String = standing.reasons.iter().map(|reason| format!("; {}", reason.message)).collect();
    vec![
        (
            true,
            format!("genuine: signed by {}, and entry {index} in its log of {}", key.name(), verified.checkpoint.size),
        ),
        match (standing.state == "certified", standing.is_green()) {
            (true, true) => (true, "the badge is green".to_owned()),
            (true, false) => {
                (allows_unmeasured, "the badge is not green: it is a sign-off with nothing measured".to_owned())
            }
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

/// Anyone with a compromised key can sign anything, so verifying against it proves nothing.
fn distrust(compromised: &[Compromise], trusted: &Verifier) -> Option<Finding> {
    let words = "the key that you trust is marked as compromised; get the present one from someone whom you trust";
    compromised.iter().any(|mark| mark.key == trusted.to_string()).then(|| (false, words.to_owned()))
}

fn taint(compromised: &[Compromise], signer: &Verifier, at: DateTime<Utc>) -> Option<String> {
    let words = || format!("the certificate was signed by the key {}, which is compromised", hex::encode(signer.id()));
    compromised.iter().any(|mark| mark.taints(signer, at)).then(words)
}

fn story(statement: &Statement) -> Vec<String> {
    let facts = &statement.predicate;
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let signed = |step: &str| {
        format!("on {} by {}", text(&facts[step]["at"]).chars().take(10).collect::<String>(), text(&facts[step]["by"]))
    };
    let (is_alone, is_renewed) = (facts["acted_alone"] == true, facts["renewed"].is_object());
    let unjudged: Vec<_> = facts["unjudged"].as_array().into_iter().flatten().map(text).collect();
    let company = match (is_alone && !is_renewed, facts["requested"]["by"].as_str()) {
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
        Some(format!("{}  {}", statement.subject[0].name, text(&facts["cert_id"]))),
        facts["recommended"].is_object().then(|| format!("Recommended {}.", signed("recommended"))),
        Some(approval),
        is_renewed.then(|| format!("Renewed {}{}.", signed("renewed"), if is_alone { ", acting alone" } else { "" })),
        (!unjudged.is_empty())
            .then(|| format!("No rows, or too little history, to judge by: {}.", words::quoted(&unjudged))),
        facts["exemption"].as_str().map(|how| match how {
            "attested" => {
                "An admin attested that no row filter or mask hid data from its checks; the engine could not show it."
                    .to_owned()
            }
            _ => "The engine showed that no row filter or mask hid data from its checks.".to_owned(),
        }),
        facts["run"]["reported_by"]
            .as_str()
            .map(|by| format!("Its run was reported by {by}; the server did not measure it.")),
    ];
    let dismissals = dismissed.map(|one| {
        format!("{} dismissed {} as a false alarm: {}", text(&one["by"]), text(&one["run"]), text(&one["reason"]))
    });
    lines.into_iter().flatten().chain(dismissals).collect()
}
